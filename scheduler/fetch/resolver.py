"""Looking up host names, each on a thread of its own.

In asyncio's small shared pool, a few dead name servers would hold up every other look-up, the
database's reads, and the end of the program.
"""

import asyncio
import socket
import threading
from concurrent.futures import Future
from typing import Any

from aiohttp.abc import AbstractResolver, ResolveResult

_NUMERIC = socket.AI_NUMERICHOST | socket.AI_NUMERICSERV


class Resolver(AbstractResolver):
    """Looks up each host name on a thread of its own."""

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        found: Future[list[Any]] = Future()
        found.set_running_or_notify_cancel()  # so that a timeout leaves it open for the thread

        def look_up() -> None:
            try:
                found.set_result(socket.getaddrinfo(host, port, family, socket.SOCK_STREAM))
            except (OSError, UnicodeError) as error:
                found.set_exception(error)

        threading.Thread(target=look_up, name="recrawl-dns", daemon=True).start()
        return [
            ResolveResult(
                hostname=host, host=ip, port=port, family=kind, proto=proto, flags=_NUMERIC
            )
            for kind, _, proto, _, (ip, *_) in await asyncio.wrap_future(found)
        ]

    async def close(self) -> None:
        """The threads end by themselves."""
