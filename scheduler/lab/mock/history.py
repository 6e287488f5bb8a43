"""What the mock knows: each page's version now, and how fresh its client's copies have been."""

import math
from array import array
from dataclasses import dataclass

import numpy as np

from scheduler.core.snapshot import Floats, Indexes
from scheduler.errors import InputError
from scheduler.lab.truth import Ledger, Truth
from scheduler.lab.worlds import Events, World

MAX_CHANGE_RATE = 200_000  # a second, over all pages
_OLD_BLOCKS = 2000


class Versions:
    """Plays a world's changes as time passes."""

    def __init__(self, world: World) -> None:
        if (rate := world.pace) > MAX_CHANGE_RATE:
            raise InputError(
                f"the pages would change {rate:,.0f} times a second, and the mock can follow "
                f"{MAX_CHANGE_RATE:,}; lower the rates or the speed"
            )
        self.number = [0] * world.pages
        self.changed_at = [-86400.0] * world.pages
        self.changed_before = [-math.inf] * world.pages
        self._world = world
        self._stride = min(3600.0, max(world.pages, 2000) / max(rate, 1e-9))
        self._drawn_until = 0.0
        self._coming: list[tuple[float, int]] = []  # the soonest last

    def catch_up(self, now: float) -> None:
        while True:
            while self._coming and self._coming[-1][0] <= now:
                self.change(*self._coming.pop())
            if now <= self._drawn_until:
                return
            start, self._drawn_until = self._drawn_until, self._drawn_until + self._stride
            page, time = self._world.changes(start, self._drawn_until)
            self._coming = sorted(zip(time.tolist(), page.tolist(), strict=True), reverse=True)

    def change(self, time: float, page: int) -> None:
        self.number[page] += 1
        self.changed_before[page], self.changed_at[page] = self.changed_at[page], time


@dataclass(frozen=True, slots=True)
class Window:
    """The true freshness and the number of requests in a stretch of time."""

    truth: Truth
    requests: int


class RequestHistory:
    """The mock's record of requests, from which it works out the truth.

    Keeps about `limit` recent events. Older ones are folded into blocks of exact sums.
    """

    def __init__(self, world: World, limit: int = 400_000) -> None:
        self._world, self._limit = world, limit
        self._ledger = Ledger(world.weight, fresh_at_start=False)
        self._change_rate = world.pace
        self._times = array("d")  # of requests
        self._copied = array("q")  # for each request, the page that it got a copy of, or -1
        self._edits = Events.of()
        self._old = Truth.empty()
        self._old_requests: Indexes = np.zeros(1, dtype=np.int64)  # up to each old edge

    def note_request(self, time: float, copied: int | None) -> None:
        self._times.append(time)
        self._copied.append(-1 if copied is None else copied)

    def note_edit(self, time: float, page: int) -> None:
        self._edits = Events.join(self._edits, Events.of([page], [time]))

    def window(self, since: float, until: float, blocks: int) -> Window:
        """Exact for any recent window. An end in the folded past moves to a nearby block edge."""
        folded = self._ledger.now
        wanted = np.linspace(since, until, blocks + 1)
        truth, counts = self._old, self._old_requests
        if until > folded:
            edges = np.unique(np.append(folded, wanted[wanted > folded]))
            truth = truth.then(self._ledger.peek(*self._events(until), edges))
            counts = np.append(counts, self._requests_until(edges[1:]))
        kept = _nearest(truth.edges, wanted)
        return Window(truth.regroup(kept), int(counts[kept[-1]] - counts[kept[0]]))

    def tidy(self, now: float) -> None:
        """Fold the older half of the recent events, if they have grown too many."""
        folded = self._ledger.now
        if len(self._times) + (now - folded) * self._change_rate <= self._limit:
            return
        until = (folded + now) / 2
        edges = np.linspace(folded, until, 101)
        old = self._old.then(self._ledger.advance(*self._events(until), edges))
        counts = np.append(self._old_requests, self._requests_until(edges[1:]))
        done = counts[-1] - self._old_requests[-1]
        del self._times[:done], self._copied[:done]
        self._edits = self._edits.between(until, math.inf)
        kept = _nearest(old.edges, np.linspace(0, until, _OLD_BLOCKS + 1))
        self._old, self._old_requests = old.regroup(kept), counts[kept]

    def _events(self, until: float) -> tuple[Events, Events]:
        changes = self._world.changes(self._ledger.now, until)
        page, time = Events.of(self._copied, self._times)
        copies = (page >= 0) & (time <= until)
        edits = self._edits.between(-math.inf, until)
        return Events.join(changes, edits), Events(page[copies], time[copies])

    def _requests_until(self, times: Floats) -> Indexes:
        recent = np.searchsorted(np.array(self._times), times, side="right")
        return recent + int(self._old_requests[-1])


def _nearest(edges: Floats, times: Floats) -> Indexes:
    return np.unique(np.interp(times, edges, np.arange(len(edges))).round().astype(np.int64))
