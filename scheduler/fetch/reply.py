"""The result of asking a server for a URL."""

import re
from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

from scheduler.units import DAY
from scheduler.urls import try_normalise

REDIRECTS = frozenset({301, 302, 303, 307, 308})
# The detail of a Fault.CONNECTION that says nothing about the page: the request met a kept
# connection as the server closed it. Connections to that host are not kept again.
DROPPED = "the server closed a kept connection"


class Validators(NamedTuple):
    """A server's own validators, to be echoed byte for byte."""

    etag: bytes | None
    last_modified: bytes | None


class Fault(StrEnum):
    """Why there is no usable response."""

    TIMEOUT = "timeout"
    CONNECTION = "connection"  # DNS, TLS, refused, reset
    BROKEN = "broken"  # cut off, undecodable, or not HTTP
    TOO_LARGE = "too-large"
    REFUSED = "refused"  # a private address or another scheme, named by a public host
    REDIRECTS = "redirects"  # a loop, or too many hops
    DISALLOWED = "disallowed"  # by robots.txt
    NO_ROBOTS = "no-robots"  # robots.txt is unreachable, so nothing may be fetched


class Reply(NamedTuple):
    """A server's answer to one request, or the fault that stood in its way."""

    url: str  # the URL that answered
    status: int  # 0 with a fault
    headers: Mapping[str, str]  # case-insensitive
    body: bytes  # whole, with its Content-Encoding undone
    validators: Validators
    fault: Fault | None = None
    detail: str = ""  # the fault, in a few words
    private: bool = False  # it came from a private, loopback or link-local address
    moved_to: str | None = None  # where the unbroken run of 301s and 308s from the first URL led
    further: int = 0  # how many more requests it took to render
    forward: tuple[str, str] | None = None  # the first page that only forwarded, and its target
    moved_by: int = 0  # the status of the first of the redirects to `moved_to`
    hash: bytes | None = None  # another crawler's, in place of the body
    plain: bool = False  # it has been searched, and neither forwards nor says `noindex`


def failure(url: str, fault: Fault, detail: str) -> Reply:
    return Reply(url, 0, {}, b"", Validators(None, None), fault, detail)


def retry_after(headers: Mapping[str, str], now: float) -> float | None:
    """The seconds that Retry-After asks for, at most a day. None if it is absent or junk."""
    text = headers.get("Retry-After", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]*)?", text):
        return min(float(text), DAY)
    if (until := http_date(text)) is None:
        return None
    # The date is on the server's clock, which may be wrong.
    return min(max(until - (http_date(headers.get("Date")) or now), 0.0), DAY)


def is_throttling(reply: Reply) -> bool:
    """Whether the server asks for fewer requests. Some say so with a 403 and a Retry-After."""
    if reply.status < 400 or reply.status in (404, 410):
        return False
    return reply.status in (429, 503) or bool(retry_after(reply.headers, 0.0))


def own_status(last_error: str | None, failures: int) -> int | None:
    """The status in a URL's last error, if that may be its own trouble and not its host's."""
    if not (status := re.fullmatch(r"HTTP (\d+)", last_error or "")):
        return None
    # A 429 is about the crawler's rate, so it takes one more to blame the URL.
    return int(status[1]) if status[1] != "429" or failures > 1 else None


def redirect_target(reply: Reply) -> str | None:
    """Where a redirect leads. None if it is no redirect, or names no http or https URL."""
    location = reply.headers.get("Location") if reply.status in REDIRECTS else None
    if not location:
        return None
    # Browsers escape the bytes of the header, whatever their encoding.
    escaped = re.sub(r"[\udc80-\udcff]+", lambda m: quote(m[0], errors="surrogateescape"), location)
    return try_normalise(escaped, reply.url)


def http_date(value: str | bytes | None) -> float | None:
    return _parse_date(value) if value and len(value) < 60 else None


@lru_cache(maxsize=256)
def _parse_date(value: str | bytes) -> float | None:
    try:
        date = parsedate_to_datetime(value if isinstance(value, str) else value.decode("latin-1"))
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError, IndexError):
        return None
