"""A route of the API, declared by a function's signature and docstring."""

import asyncio
import inspect
import json
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple, get_origin, get_type_hints

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ConfigDict, ValidationError

from scheduler.errors import InputError
from scheduler.views.dashboard.exchange import read_body, require_text
from scheduler.views.dashboard.site import Site

_LONGEST_NAME = 60


class Asked(BaseModel):
    """What a request says: the query of a GET, or the JSON body of a POST."""

    # A misspelt field must not be passed over, or a selection would be wider than was meant.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Endpoint(NamedTuple):
    """A route. Its function takes `site` and `asked`, and runs in a thread unless it is async."""

    method: Literal["GET", "POST"]
    path: str
    function: Callable[[Site, Any], Any]
    refusals: tuple[tuple[int, str], ...] = ()  # statuses of its own, with their meanings

    @property
    def asked(self) -> type[Asked]:
        model: type[Asked] = get_type_hints(self.function)["asked"]
        return model

    @property
    def answer(self) -> Any:
        return get_type_hints(self.function)["return"]

    def handler(self, site: Site) -> Handler:
        model, function = self.asked, self.function

        async def handle(request: web.Request) -> web.Response:
            if self.method == "GET":
                asked = _from_query(model, request)
            else:
                asked = await asyncio.to_thread(_from_body, model, await read_body(request))
            if inspect.iscoroutinefunction(function):
                answer = await function(site, asked)
            else:
                answer = await asyncio.to_thread(function, site, asked)
            return await asyncio.to_thread(json_reply, answer)

        return handle


def json_reply(value: object, status: int = 200) -> web.Response:
    text = json.dumps(value, allow_nan=False, default=lambda record: record.to_json()) + "\n"
    return web.Response(text=text, status=status, content_type="application/json")


def _from_query(model: type[Asked], request: web.Request) -> Asked:
    """An empty parameter is one that was not given, as in the dashboard's own addresses."""
    require_text(request.query.values(), "the address")
    given: dict[str, object] = {}
    for name in set(request.query):
        field = model.model_fields.get(name)
        if values := [value for value in request.query.getall(name) if value]:
            is_list = field is not None and get_origin(field.annotation) is list
            given[name] = values if is_list or len(values) > 1 else values[0]
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise _explained(model, error) from None


def _from_body(model: type[Asked], body: bytes) -> Asked:
    try:
        asked = model.model_validate_json(body.removeprefix(b"\xef\xbb\xbf") or b"{}", strict=True)
    except ValidationError as error:
        raise _explained(model, error) from None
    require_text(_texts(asked.model_dump()), "the body")
    return asked


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts([*value, *value.values()])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)


def _explained(model: type[Asked], error: ValidationError) -> InputError:
    first = error.errors(include_url=False, include_input=False)[0]
    place = ".".join(map(str, first["loc"]))[:_LONGEST_NAME]
    message = first["msg"].removeprefix("Value error, ")
    if first["type"] == "extra_forbidden" and len(first["loc"]) == 1:
        known = ", ".join(field.alias or name for name, field in model.model_fields.items())
        return InputError(f"`{place}` is not known here; this route takes {known or 'nothing'}")
    if first["type"] in ("json_invalid", "model_type") and not place:
        return InputError(f"the body should be a JSON object ({message})")
    return InputError(f"`{place}`: {message[:1].lower()}{message[1:]}" if place else message)
