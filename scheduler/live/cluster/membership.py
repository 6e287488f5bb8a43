"""Which hosts this process crawls: all of them, unless several workers share the crawl."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

from scheduler.core.snapshot import Floats


class Share(NamedTuple):
    """One worker's fractions of the whole crawl. Its share of the probes goes by page weight."""

    visits: float = 1.0
    ceiling: float = 1.0


class HostHandler(Protocol):
    """What a run does when it is given hosts, or must give them up.

    Call these on the event loop, one at a time.
    """

    async def take_hosts(self, host_ids: Sequence[int] | None) -> None:
        """Load these hosts' copies (None: all) and start on them, after each host's delay."""

    async def give_up_hosts(self, host_ids: Sequence[int]) -> None:
        """Abandon their visits. On return none is in flight, and all results are submitted."""

    def lend(self, host_id: int) -> AbstractAsyncContextManager[None]:
        """Keep one turn on a held host free for another worker. May run beside the other calls."""

    async def take_back(self, host_ids: Collection[int]) -> None:
        """Loans of these hosts have ended. Heed what the borrowers stored. Likewise at any time."""

    def set_share(self, share: Share) -> None: ...

    def demand(self) -> Floats | None:
        """The latest `PolicyRunner.demand`, summed over the arms. None before the first plan."""


class Membership(Protocol):
    """This process's place in its crawl: which hosts it holds, and whether it leads."""

    @property
    def alone(self) -> bool:
        """No other worker can ever join, so nobody needs `demand`."""

    @property
    def leader(self) -> bool:
        """One worker reads new sources, sends the webhook and reports the time covered."""

    def holds(self, host_id: int) -> bool:
        """Asked before each request, so it must be quick."""

    async def borrow(self, host_id: int) -> bool:
        """May one request go to a host that is not held, for a redirect or a source?"""

    def give_back(self, host_id: int) -> None:
        """The borrowed request has ended."""

    async def run(self, handler: HostHandler) -> None:
        """Deal hosts to the handler until cancelled. An error here ends the crawl."""

    def leave(self) -> None:
        """Called on a thread at the end, when every result has been written."""


class SoleWorker:
    """The membership of a run that has its crawl to itself."""

    alone = leader = True

    def holds(self, host_id: int) -> bool:
        return True

    async def borrow(self, host_id: int) -> bool:
        return True

    def give_back(self, host_id: int) -> None:
        """Nothing is ever borrowed."""

    async def run(self, handler: HostHandler) -> None:
        handler.set_share(Share())
        await handler.take_hosts(None)
        await asyncio.Event().wait()

    def leave(self) -> None:
        """There is nobody to hand the hosts to."""
