"""The OpenAPI document, made from the routes' own declarations."""

import inspect
from collections.abc import Sequence
from functools import cache, reduce
from operator import or_
from types import UnionType
from typing import (
    Any,
    NotRequired,
    TypedDict,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

from pydantic import Field, TypeAdapter, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode

from scheduler.settings import VERSION
from scheduler.views.dashboard.api.endpoint import Endpoint
from scheduler.views.dashboard.exchange import LARGEST_BODY
from scheduler.views.dashboard.guard import OPEN_PATHS

Json = dict[str, Any]

_OF_ANY = {
    400: "The request cannot be used as it is, and nothing has changed. Malformed HTTP, or an "
    "address of over 64 KiB, is refused in plain text.",
    401: "The token is missing or wrong.",
    403: "The host's name is not allowed, or a POST came from another site or to a server that "
    "has no token.",
    429: "Too many wrong tokens. `Retry-After` has the seconds to wait.",
    503: "The database is missing or cannot be reached.",
}
_OF_A_POST = {413: f"The body is over {LARGEST_BODY:,} bytes."}
_ABOUT = (
    "If the server was started with RECRAWL_TOKEN, each request needs that as a Bearer token. "
    "Otherwise it only reads, for anyone. Times are ISO 8601 in UTC. Answers may gain fields."
)


class ErrorAnswer(TypedDict):
    """The cause and the remedy, in words that may change."""

    error: str
    next_after: NotRequired[int]


class _Untitled(GenerateJsonSchema):
    """A field's title would only repeat its name."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


@cache
def document(endpoints: Sequence[Endpoint]) -> Json:
    kinds: list[tuple[object, JsonSchemaMode, Any]] = [("error", "serialization", ErrorAnswer)]
    kinds += [(each, "serialization", each.answer) for each in endpoints]
    kinds += [(each, "validation", each.asked) for each in endpoints if each.method == "POST"]
    schemas, shared = TypeAdapter.json_schemas(
        [(key, mode, TypeAdapter(_for_pydantic(kind))) for key, mode, kind in kinds],
        ref_template="#/components/schemas/{model}",
        schema_generator=_Untitled,
    )
    error = _as_json(schemas["error", "serialization"])

    def refusals(meanings: dict[int, str]) -> Json:
        found = {str(code): {"description": meanings[code], **error} for code in sorted(meanings)}
        found["400"]["content"] = error["content"] | {"text/plain": {}}
        return found

    paths: dict[str, Json] = {}
    for each in endpoints:
        summary, _, rest = (inspect.getdoc(each.function) or "").partition("\n\n")
        answer = {"description": "Done.", **_as_json(schemas[each, "serialization"])}
        own = dict(each.refusals) | (_OF_A_POST if each.method == "POST" else {})
        operation: Json = {
            "operationId": each.function.__name__,
            "summary": summary,
            **({"description": rest} if rest else {}),
            **({"security": []} if each.path in OPEN_PATHS else {}),
            "responses": {"200": answer, **refusals(_OF_ANY | own)},
        }
        if each.method == "POST":
            operation["requestBody"] = {"required": True, **_as_json(schemas[each, "validation"])}
        else:
            operation["parameters"] = _parameters(each)
        paths.setdefault(each.path, {})[each.method.lower()] = operation
    text: Json = {"text/plain": {}, "application/openmetrics-text": {}}
    paths["/metrics"] = {
        "get": {
            "operationId": "metrics",
            "summary": "The crawl's figures for Prometheus.",
            "responses": {"200": {"description": "Done.", "content": text}, **refusals(_OF_ANY)},
        }
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "recrawl", "version": VERSION, "description": _ABOUT},
        "servers": [{"url": ".."}],  # from this document's own address, so under any prefix
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": shared["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _as_json(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}


def _parameters(endpoint: Endpoint) -> list[Json]:
    whole = endpoint.asked.model_json_schema(schema_generator=_Untitled)
    parameters = []
    for name, schema in whole["properties"].items():
        if schema.get("default", ...) is None:  # an address has no way to say null
            del schema["default"]
            schema |= schema.pop("anyOf")[0]
        for text in (schema, schema.get("items", {})):
            text.pop("minLength", None)  # an empty parameter counts as not given
        place = {"name": name, "in": "query", "required": name in whole.get("required", ())}
        parameters.append(place | {"description": schema.pop("description", ""), "schema": schema})
    return parameters


def _for_pydantic(kind: Any) -> Any:
    """Pydantic refuses the standard library's TypedDict before Python 3.12."""
    if is_typeddict(kind):
        return _model_of(kind)
    origin = get_origin(kind)
    if origin in (Union, UnionType):
        return reduce(or_, map(_for_pydantic, get_args(kind)))
    if origin in (list, dict, tuple):
        return origin[tuple(map(_for_pydantic, get_args(kind)))]
    return kind


@cache
def _model_of(kind: Any) -> Any:
    fields: Json = {
        name: (
            _for_pydantic(hint),
            ... if name in kind.__required_keys__ else Field(default_factory=object),
        )
        for name, hint in get_type_hints(kind).items()
    }
    return create_model(kind.__name__, __doc__=kind.__doc__, **fields)
