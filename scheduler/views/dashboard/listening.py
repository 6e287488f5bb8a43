"""Where the dashboard listens, the names it answers to, and its token. Imports nothing slow."""

import errno
import ipaddress
import os
import re
import socket
from collections.abc import Iterable
from typing import NamedTuple

from scheduler.errors import InputError

TOKEN_VARIABLE = "RECRAWL_TOKEN"

_LOOPBACK = "127.0.0.1"
_HOST = r"\[[0-9a-f:.]+\]|[a-z0-9_.-]+"
_ADDRESS = re.compile(rf"(?:({_HOST})?:)?([0-9]{{1,5}})")
_AUTHORITY = re.compile(rf"({_HOST})(?::[0-9]*)?")


class Address(NamedTuple):
    """The host and port that the dashboard listens on."""

    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(text: str) -> Address:
    """`HOST:PORT`, or on loopback `:PORT` or `PORT`."""
    match = _ADDRESS.fullmatch(text.strip().lower().removeprefix("http://").removesuffix("/"))
    if not match or int(match[2]) > 65535:
        raise InputError(
            f"{text!r} is not an address to serve on; write it like 127.0.0.1:8080 or 8080"
        )
    return Address((match[1] or _LOOPBACK).strip("[]"), int(match[2]))


def listen(address: Address) -> socket.socket:
    try:
        found = socket.getaddrinfo(*address, type=socket.SOCK_STREAM)
    except (socket.gaierror, UnicodeError):
        raise InputError(
            f"cannot serve on {address}: no such host; use an address of this machine"
        ) from None
    # IPv4 first, since that is where most clients look for "localhost".
    family, *_, place = min(found, key=lambda choice: choice[0] != socket.AF_INET)
    try:
        return socket.create_server(place, family=family)
    except OSError as error:
        cause = {
            errno.EADDRINUSE: "the port is in use; choose another, or 0 for any free one",
            errno.EACCES: "you may not use that port; choose one above 1023",
        }.get(error.errno or 0, f"{os.strerror(error.errno or 0)}; use an address of this machine")
        raise InputError(f"cannot serve on {address}: {cause}") from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    reachable = {"0.0.0.0": _LOOPBACK, "::": "::1"}.get(host, host)
    return f"http://{Address(reachable, port)}/"


def allowed_names(address: Address, further: Iterable[str]) -> frozenset[str]:
    """Each of `further` may be a list with commas, as an environment variable holds it."""
    names = {"localhost", address.host.rstrip(".")}
    for text in filter(None, re.split(r"[,\s]+", ",".join(further))):
        name = _name_in(text)
        if name is None:
            raise InputError(f"--allow-host {text!r} is not a host name; write it like crawler.lan")
        names.add(name)
    return frozenset(names)


def is_allowed(host_header: str, names: frozenset[str]) -> bool:
    """A web page can point its own name at this machine (DNS rebinding), and then read whatever
    answers to that name. It cannot do so with an IP address, so those always pass.
    """
    name = _name_in(host_header)
    return name is not None and (name in names or _is_ip_address(name))


def given_token() -> str | None:
    """Only from the environment: other users can read flags, and settings are remembered."""
    text = os.environ.get(TOKEN_VARIABLE, "")
    token = text.strip()
    if text and not (token and token.isascii() and token.isprintable()):
        raise InputError(
            f"{TOKEN_VARIABLE} should be one line of ASCII, which is all that a header can carry; "
            "`openssl rand -hex 16` makes one"
        )
    return token or None


def _name_in(authority: str) -> str | None:
    match = _AUTHORITY.fullmatch(authority.lower())
    return match[1].strip("[]").rstrip(".") if match else None


def _is_ip_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
