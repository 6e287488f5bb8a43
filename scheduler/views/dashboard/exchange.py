"""Reading requests and making replies, for the pages and the API alike."""

from collections.abc import Iterable, Mapping
from urllib.parse import parse_qsl

from aiohttp import web
from multidict import MultiDict

from scheduler.errors import InputError

LARGEST_BODY = 4 * 2**20

_FOR_PROGRAMS = ("/api/", "/healthz", "/metrics")
_MOST_FIELDS = 10_000


class RefusalError(Exception):
    """A request is answered with this status and message, as JSON or as a page."""

    def __init__(
        self, status: int, message: str, headers: Mapping[str, str] | None = None, **fields: object
    ) -> None:
        super().__init__(message)
        self.status, self.headers = status, dict(headers or {})
        self.json = {"error": message} | fields


def is_for_programs(request: web.Request) -> bool:
    return request.path.startswith(_FOR_PROGRAMS)


def way_to_root(request: web.Request) -> str:
    """Links are relative, so that the dashboard works under a proxy's prefix."""
    return "../" * (request.rel_url.raw_path.count("/") - 1) or "./"


async def read_body(request: web.Request, limit: int = LARGEST_BODY) -> bytes:
    too_large = RefusalError(413, f"the request is over {limit:,} bytes; send it in parts")
    if (request.content_length or 0) > limit:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.content.iter_any():
            body += chunk
            if len(body) > limit:
                raise too_large
    except (web.RequestPayloadError, ConnectionError):
        raise InputError("the request's body is cut short or wrongly encoded") from None
    return bytes(body)


async def read_form(request: web.Request, limit: int = LARGEST_BODY) -> MultiDict[str]:
    """The fields of a plain form, which has no files."""
    body = await read_body(request, limit)
    try:
        fields = parse_qsl(
            body.decode(), keep_blank_values=True, errors="strict", max_num_fields=_MOST_FIELDS
        )
    except ValueError:
        raise InputError(f"the form should be UTF-8, in at most {_MOST_FIELDS:,} fields") from None
    require_text((value for _, value in fields), "the form")
    return MultiDict(fields)


def require_text(values: Iterable[str], where: str) -> None:
    """A database takes neither a NUL nor half of a surrogate pair."""
    if any("\0" in value or value.encode(errors="replace").decode() != value for value in values):
        raise InputError(f"{where} holds something that is not text; remove it")


def html_reply(html: str, status: int = 200) -> web.Response:
    body = html.encode(errors="replace")
    return web.Response(body=body, status=status, content_type="text/html", charset="utf-8")


def see_other(relative: str) -> web.Response:
    """Where a form leads. `relative` is already quoted, and cannot lead to another site."""
    return web.Response(status=303, headers={"Location": f"./{relative}"})
