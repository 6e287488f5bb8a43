"""Looking up host names, each on a thread of its own.

In asyncio's small shared pool, a few dead name servers would hold up every other look-up, the
database's reads, and the end of the program.
"""

import asyncio
import socket
import threading
from concurrent.futures import Future

from aiohttp.abc import AbstractResolver, ResolveResult

_NUMERIC = socket.AI_NUMERICHOST | socket.AI_NUMERICSERV


class Resolver(AbstractResolver):
    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        found: Future[list[ResolveResult]] = Future()
        found.set_running_or_notify_cancel()  # so that a timeout leaves it open for the thread
        arguments = (found, host, port, family)
        threading.Thread(target=_look_up, args=arguments, name="recrawl-dns", daemon=True).start()
        return await asyncio.wrap_future(found)

    async def close(self) -> None:
        """The threads end by themselves."""


def _look_up(found: Future[list[ResolveResult]], host: str, port: int, family: int) -> None:
    try:
        answers = socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        found.set_exception(error)
        return
    found.set_result(
        [
            ResolveResult(
                hostname=host,
                host=str(address[0]),
                port=port,
                family=kind,
                proto=proto,
                flags=_NUMERIC,
            )
            for kind, _, proto, _, address in answers
        ]
    )
