"""Probes: Poisson times, a page at random by weight, and each copy scored as it stood then."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from random import Random

import numpy as np

from scheduler.core.snapshot import Floats
from scheduler.records import Outcome, ProbeResult, Verdict

_STALE = {Verdict.UNCHANGED: False, Verdict.CHANGED: True, Verdict.GONE: True}

_ROOM = 2.0


@dataclass(slots=True)
class _PendingProbe:
    """A probe that has been drawn and has no result yet."""

    time: float
    deadline: float
    checked_at: Sequence[float]  # for each arm
    overtaken: list[bool]  # an arm's own visit found a change while the probe waited


class Probes:
    """Draws the random visits that measure freshness, and scores them."""

    def __init__(self, random: Random, share: float, last_number: int) -> None:
        self.next_at = inf
        self.number = last_number  # of the latest result
        self.pending: dict[int, _PendingProbe] = {}
        self.results: list[ProbeResult] = []
        self._random = random
        self._rate = 0.0
        self._weights = np.zeros(0)
        self._share = share
        self._room = inf

    def note_take(self, requests: int, behind: bool) -> None:
        """A driver that cannot keep up with the budget still gives probes only their share.

        They go first, so otherwise they would crowd out the visits.
        """
        if not behind:
            self._room = inf
        else:
            self._room = min(self._room, _ROOM) + requests * self._share

    def has_room(self) -> bool:
        if self._room < 1:
            return False
        self._room -= 1
        return True

    def configure(self, rate: float, cumulative_weights: Floats, now: float) -> None:
        if not rate:
            self.next_at = inf
        elif not self._rate:
            self.next_at = now + self._random.expovariate(rate)
        elif self.next_at > now:
            self.next_at = now + (self.next_at - now) * self._rate / rate
        self._rate, self._weights = rate, cumulative_weights

    def draw(self) -> int:
        self.next_at += self._random.expovariate(self._rate)
        point = self._random.random() * self._weights[-1]
        return int(self._weights.searchsorted(point, side="right"))

    def begin(self, page: int, now: float, deadline: float, checked_at: Sequence[float]) -> None:
        self.pending[page] = _PendingProbe(now, deadline, checked_at, [False] * len(checked_at))

    def overtake(self, page: int, arm: int) -> None:
        if drawn := self.pending.get(page):
            drawn.overtaken[arm] = True

    def finish(self, page: int, outcome: Outcome) -> None:
        drawn = self.pending.pop(page)
        self.number += 1
        for arm, checked_at in enumerate(drawn.checked_at):
            stale = _STALE.get(outcome.verdict) if outcome.stale is None else outcome.stale[arm]
            if stale is not None and drawn.overtaken[arm]:
                stale = True
            if stale and outcome.time > drawn.deadline:
                stale = None  # the change may well have come after the draw
            low = high = 0.0
            if stale:
                high = drawn.time - checked_at
                if outcome.change_age is not None:
                    low = min(max(outcome.change_age - (outcome.time - drawn.time), 0.0), high)
            fresh = None if stale is None else not stale
            self.results.append(ProbeResult(self.number, drawn.time, page, arm, fresh, low, high))
