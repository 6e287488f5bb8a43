"""The result of asking a server for a URL."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple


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
    url: str  # the URL that answered
    status: int  # 0 with a fault
    headers: Mapping[str, str]  # case-insensitive
    body: bytes  # whole, with its Content-Encoding undone
    validators: Validators
    fault: Fault | None = None
    detail: str = ""  # the fault, in a few words
    private: bool = False  # it came from a private, loopback or link-local address
    moved_to: str | None = None  # where the unbroken run of 301s and 308s from the first URL led


def failure(url: str, fault: Fault, detail: str) -> Reply:
    return Reply(url, 0, {}, b"", Validators(None, None), fault, detail)
