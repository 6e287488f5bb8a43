"""The pool of connections: it guards private addresses and keeps few idle sockets."""

import socket
import sys
from collections import OrderedDict
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection

from scheduler.fetch import addresses
from scheduler.fetch.lenient import LenientHandler
from scheduler.fetch.resolver import Resolver

MAX_IDLE = 256
_OTHER_FILES = 64  # the database, the dashboard, look-ups, and sockets that are closing
_KEEP_ALIVE = 15.0
_DNS_CACHE = 300


@dataclass(slots=True)
class Exchange:
    """What one request asks of its connection, and learns from it."""

    private_ok: bool
    keep_alive: bool
    raw_headers: bytes  # whole lines, which aiohttp itself cannot send
    more_follow: bool
    private: bool = False
    reused: bool = False
    refused: bool = False


# aiohttp has no argument that would carry this from a request to its socket.
current: ContextVar[Exchange] = ContextVar("exchange")


class PrivateAddressError(OSError):
    """A request that may not reach a private address was about to."""


def socket_allowance(concurrency: int) -> tuple[int, int]:
    """How many connections may be busy, and how many idle, within the limit on open files."""
    if sys.platform != "win32":
        import resource

        if (limit := resource.getrlimit(resource.RLIMIT_NOFILE)[0]) != resource.RLIM_INFINITY:
            room = max(limit - _OTHER_FILES, limit // 4)
            busy = max(1, min(concurrency, room * 2 // 3))
            return busy, min(MAX_IDLE, (room - busy) // 2)
    return concurrency, MAX_IDLE


class Pool(aiohttp.TCPConnector):
    """The connections that requests share, which guards private addresses and keeps few idle."""

    def __init__(self, max_idle: int, **options: Any) -> None:
        # No limit: the planner decides what is in flight, and waiting here would eat the deadline.
        super().__init__(
            limit=0,
            resolver=Resolver(),
            keepalive_timeout=_KEEP_ALIVE,
            ttl_dns_cache=_DNS_CACHE,
            socket_factory=_guarded_socket,
            **options,
        )
        handler: type[ResponseHandler] = LenientHandler
        self._factory = partial(handler, loop=self._loop)
        self._max_idle = max_idle
        self._private: WeakKeyDictionary[ResponseHandler, bool] = WeakKeyDictionary()
        self._idle: OrderedDict[ResponseHandler, None] = OrderedDict()

    async def addresses_of(self, name: str, port: int) -> list[str]:
        """From the same cache that connections use."""
        return [answer["host"] for answer in await self._resolve_host(name, port)]

    async def connect(self, req: Any, traces: Any, timeout: Any) -> Connection:
        connection = await super().connect(req, traces, timeout)
        exchange, protocol = current.get(), connection.protocol
        assert protocol is not None
        private = self._private.get(protocol)
        if private is None:
            peer = protocol.transport and protocol.transport.get_extra_info("peername")
            private = self._private[protocol] = not peer or addresses.is_private(peer[0])
        else:
            exchange.reused = True
            self._idle.pop(protocol, None)
        connection.add_callback(
            lambda: self._rest(protocol, exchange.reused or exchange.more_follow)
        )
        if private and not exchange.private_ok:  # opened for a page that the user gave
            exchange.refused = True
            connection.release()
            raise PrivateAddressError
        exchange.private = private
        if not exchange.keep_alive:
            protocol.force_close()
        if exchange.raw_headers and protocol.transport:
            protocol.transport = _HeaderAdder(protocol, exchange.raw_headers)  # type: ignore[assignment]
        return connection

    def _rest(self, protocol: ResponseHandler, wanted: bool) -> None:
        idle = self._idle
        while idle and not next(iter(idle)).is_connected():
            idle.popitem(last=False)
        if len(idle) >= self._max_idle and not wanted:
            # Evicting another would leave its remains in aiohttp's pool, thousands at a time.
            protocol.force_close()
        elif not protocol.should_close:
            idle[protocol] = None
            if len(idle) > self._max_idle:
                idle.popitem(last=False)[0].abort()


def _guarded_socket(address_info: aiohttp.AddrInfoType) -> socket.socket:
    """Sees each resolved address before a packet goes to it."""
    family, kind, protocol, _, address = address_info
    exchange = current.get()
    if not exchange.private_ok and addresses.is_private(address[0]):
        exchange.refused = True
        raise PrivateAddressError
    return socket.socket(family, kind, protocol)


class _HeaderAdder:
    """Stands in for a socket's transport, to add header lines to the next request.

    aiohttp drops the bytes of a header that are not UTF-8, and has no hook before it writes. A
    page with such an ETag would never get a 304. No other request comes this way.
    """

    def __init__(self, protocol: ResponseHandler, lines: bytes) -> None:
        assert protocol.transport is not None
        self._protocol, self._transport, self._lines = protocol, protocol.transport, lines

    def write(self, head: bytes) -> None:
        self._protocol.transport = self._transport
        self._transport.write(head.replace(b"\r\n", b"\r\n" + self._lines, 1))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)
