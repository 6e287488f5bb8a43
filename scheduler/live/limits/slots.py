"""The slots of `--concurrency`, of which slow hosts can hold only a part.

A host is slow while its visits hold their slots for long, be it for the answer or for reading it.
Its requests then go through the slow lane. Hosts that turn slow give no warning, so when every slot
is taken and the lane is full, one of their requests is cut short and sent again through the lane.
A page that waits to be read cannot be cut short. It overfills the lane instead, and while the lane
is overfull, only the hosts that are known to be quick may go round it.
"""

import asyncio
from collections.abc import Awaitable, Callable
from itertools import takewhile
from typing import TypeVar

from scheduler.live.limits.allowance import Allowance, TryLaterError

T = TypeVar("T")

SLOW = 2.0  # seconds in a slot
_PROVEN = 5  # times that, in slow visits in a row, make a slow host; one hiccup does not
_LANE = 0.75  # of the slots


class Slots:
    """Counts the free slots, and knows which hosts are slow."""

    def __init__(self, size: int, now: Callable[[], float], on_free: Callable[[], None]) -> None:
        self.free, self.now, self.on_free = size, now, on_free
        self.lane = Allowance(max(int(size * _LANE), 1))
        self.slowness: dict[int, float] = {}  # by host, towards `_PROVEN`; 0 for a quick one
        self.overfilling = 0
        self.outside_lane: dict[Slot, None] = {}  # those at work, the oldest first

    def has_slow(self) -> bool:
        """Whether any that is outside the lane has turned out slow."""
        oldest = next(iter(self.outside_lane), None)
        return oldest is not None and oldest.since < self.now() - SLOW

    def make_room(self) -> None:
        """Call this when no slot is free, and a request could go."""
        slow_since = self.now() - SLOW
        slow = list(takewhile(lambda slot: slot.since < slow_since, self.outside_lane))
        surplus = [slot for slot in slow if not slot.try_lane()]
        for slot in surplus:  # the oldest is the least likely to be a mere hiccup
            if slot.cut_short():
                return
            slot.overfill_lane()

    def needs_lane(self, host: int, *, for_page: bool) -> bool:
        slowness = self.slowness.get(host)
        if self.overfilling and for_page:
            return slowness != 0
        return (slowness or 0) >= _PROVEN


class Slot:
    """One visit's or read's hold on a slot, which it leaves whenever it waits."""

    def __init__(self, slots: Slots, *, given: bool) -> None:
        """One that was `given` is counted by the dispatcher, from its task's start to its end."""
        self._slots, self._given, self._occupied = slots, given, given
        self.host, self.since = -1, 0.0  # while it is at work
        self._in_lane = self._overfills = self._used = self.was_cut = False
        self._scope: asyncio.Timeout | None = None

    def set_occupied(self, occupied: bool) -> None:
        self._slots.free -= occupied - self._occupied
        self._occupied = occupied

    def try_begin(self, host: int) -> bool:
        """Start to work for the host, unless that must wait for the lane."""
        slots = self._slots
        if self.host < 0:
            if (
                self.was_cut or slots.needs_lane(host, for_page=self._given)
            ) and not self.try_lane():
                return False
            self.host, self.since = host, slots.now()
            self.set_occupied(True)
            if not self._in_lane:
                slots.outside_lane[self] = None
        return True

    def try_lane(self) -> bool:
        self._in_lane = self._in_lane or self._slots.lane.try_take(1)
        if self._in_lane:
            self._slots.outside_lane.pop(self, None)
        return self._in_lane

    def overfill_lane(self) -> None:
        self._in_lane = self._overfills = True
        self._slots.overfilling += 1
        self._slots.lane.give_back(-1)
        del self._slots.outside_lane[self]

    async def wait_for_lane(self) -> None:
        if not self._in_lane:
            await self._slots.lane.take(1)
            self._in_lane = True

    async def unless_cut(self, work: Awaitable[T]) -> T:
        """Raises TryLaterError if the slot is needed for other hosts meanwhile."""
        try:
            async with asyncio.timeout(None) as self._scope:
                return await work
        except TimeoutError:
            if self._scope:
                raise
            raise TryLaterError from None
        finally:
            self._scope = None

    def cut_short(self) -> bool:
        if self._scope is None:
            return False
        self._scope.reschedule(0)
        self._scope, self.was_cut = None, True
        self._slots.slowness[self.host] = _PROVEN
        self.leave()
        return True

    def note_answer(self) -> None:
        self._used, self.was_cut = True, False

    def leave(self) -> None:
        """A place in the lane that has not been used yet is kept."""
        slots = self._slots
        if self.host >= 0:
            if (held := (slots.now() - self.since) / SLOW) > 1:
                slots.slowness[self.host] = slots.slowness.get(self.host, 0) + held
            elif self._used and self._given:  # robots.txt tells little of the pages
                slots.slowness[self.host] = 0
            slots.outside_lane.pop(self, None)
            self.host, self._used = -1, False
            self._leave_lane()
        self.set_occupied(False)
        slots.on_free()

    def close(self) -> None:
        self.leave()
        self._leave_lane()
        self.set_occupied(self._given)

    def _leave_lane(self) -> None:
        if self._in_lane:
            self._slots.overfilling -= self._overfills
            self._in_lane = self._overfills = False
            self._slots.lane.give_back(1)
