"""Budget set aside for the further requests of a visit: hops, robots.txt and tests for noise.

On a slow budget they would each wait minutes or hours, and a short run would end first, every
time. The reserve grows to what visits have needed, out of budget that has been earned, and is
refilled before the next visit starts. So spend never runs ahead of the budget.
"""

import asyncio
from typing import NamedTuple

from scheduler.core.planner import Planner
from scheduler.live.clock import Clock
from store.database import Database
from store.facts import get_fact, set_fact

_FACT = "reserve"
_SLOW = 0.2  # requests a second
_LEAST_GROWTH = 2
_FROM_DOWNTIME, _LARGEST = 12.0, 60.0
_LOOK_EVERY = 0.5


class Savings(NamedTuple):
    """Where a run left off."""

    time: float
    unspent: float  # requests earned, in the reserve or not
    size: float


class Reserve:
    """A full reserve is `_size` requests beside the pacer's tokens. Those below 0 are its gap."""

    def __init__(self, planner: Planner, clock: Clock) -> None:
        self._planner, self._clock = planner, clock
        self._pacer = planner.arms[0].pacer
        self._size = 0.0

    @property
    def in_use(self) -> bool:
        return self._planner.budget < _SLOW and len(self._planner.arms) == 1

    async def draw(self, requests: int) -> None:
        """Pay for so many requests, as soon as they have been earned."""
        if not self.covers(requests):
            grown = min(self._size + max(requests, _LEAST_GROWTH), _LARGEST)
            self._pacer.tokens -= grown - self._size
            self._size = grown
            while not self.covers(requests):
                await asyncio.sleep(_LOOK_EVERY)
        self._pacer.tokens -= requests

    def covers(self, requests: int) -> bool:
        self._pacer.advance(self._clock.now())
        return self._pacer.tokens + self._size >= requests * self._pacer.enough

    def resume(self, saved: Savings | None, last_paid: float, now: float) -> None:
        """What --save-up kept stays. Downtime fills the reserve, and earns one visit at most."""
        if saved is None or saved.time < last_paid:  # the last run was killed, or kept nothing
            saved = Savings(last_paid, 0.0, 0.0)
        pacer = self._pacer
        unspent = saved.unspent + max(now - saved.time, 0.0) * self._planner.budget
        kept = min(max(saved.unspent - saved.size, 0.0), pacer.savings_limit)
        pacer.tokens = min(unspent - saved.size, pacer.full - pacer.savings_limit + kept)
        self._size = max(saved.size, min(unspent - pacer.tokens, _FROM_DOWNTIME))

    def savings(self) -> Savings:
        self._pacer.advance(now := self._clock.now())
        return Savings(now, self._pacer.tokens + self._size, self._size)


def load_savings(db: Database) -> Savings | None:
    stored = get_fact(db, _FACT)
    return Savings(**stored) if stored else None


def store_savings(db: Database, savings: Savings | None) -> None:
    set_fact(db, _FACT, savings._asdict() if savings else {})
