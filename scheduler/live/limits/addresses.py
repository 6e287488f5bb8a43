"""The ceiling on the requests to one address, however many host names lead to it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from math import inf
from weakref import WeakValueDictionary

from scheduler.fetch import addresses
from scheduler.live.schedule.state import Schedule
from scheduler.settings import Settings
from scheduler.units import format_rate

log = logging.getLogger("recrawl")

LookUp = Callable[[str], Awaitable[list[str]]]  # a URL's addresses; none if that fails

_USUAL_RATE = 10.0
_WAIT_WORTH_TELLING = 1.0


class AddressCeiling:
    """Spaces the requests to each public address. One counts against every address of its host.

    A request is first called, for which it waits in line without a slot. Since it may still be
    held up after that, it is spaced once more just before it is sent.
    """

    def __init__(self, schedule: Schedule, settings: Settings, look_up: LookUp) -> None:
        self._hosts, self._clock, self._look_up = schedule.planner.hosts, schedule.clock, look_up
        self._rate, self._private_too = settings.address_rate, settings.address_rate_private
        self.share = 1.0  # this worker's
        self._next_call: dict[str, float] = {}
        self._next_send: dict[str, float] = {}
        self._lines: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._told: set[str] = set()

    def applies_to(self, host: int) -> bool:
        return self._gap(host) > 0

    async def limited_addresses(self, url: str) -> list[str]:
        found = await self._look_up(url)
        return [one for one in found if self._private_too or not addresses.is_private(one)]

    def try_call(self, limited: Sequence[str], host: int) -> bool:
        """If the request cannot be called at once, `wait_for_call`."""
        if limited and (min(limited) in self._lines or self._wait(limited) > 0):
            return False
        self._book(self._next_call, limited, host)
        return True

    async def wait_for_call(self, limited: Sequence[str], host: int) -> None:
        address, began = min(limited), self._clock.now()
        async with (_line := self._lines.setdefault(address, asyncio.Lock())):
            while (wait := self._wait(limited)) > 0:
                await asyncio.sleep(wait)
            self._book(self._next_call, limited, host)
        if self._clock.now() - began > _WAIT_WORTH_TELLING and address not in self._told:
            self._told.add(address)
            rate = format_rate(1 / (self._gap(host) * self.share))
            log.info("the hosts at %s are held to %s in all; see --address-rate", address, rate)

    def book_sending(self, limited: Sequence[str], host: int) -> float:
        """The seconds until the request may be sent."""
        return self._book(self._next_send, limited, host)

    def _gap(self, host: int) -> float:
        """The usual ceiling never slows a host that has its address to itself."""
        if self._rate:
            return 1 / (self._rate * self.share)
        return min(1 / (_USUAL_RATE * self.share), self._hosts.delay[host])

    def _wait(self, limited: Sequence[str]) -> float:
        tables = (self._next_call, self._next_send)
        return max(table.get(one, -inf) for table in tables for one in limited) - self._clock.now()

    def _book(self, table: dict[str, float], limited: Sequence[str], host: int) -> float:
        if not limited:
            return 0.0
        now = self._clock.now()
        time = max(now, *(table.get(one, now) for one in limited))
        table.update(dict.fromkeys(limited, time + self._gap(host)))
        return time - now
