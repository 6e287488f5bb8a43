"""One host's clock, which runs fast when the host publishes and nearly stands still in between.

A page's rate is counted on its host's clock. Over a whole week the clock keeps real time.
Times are seconds here, and the week starts wherever time 0 falls.
"""

from typing import NamedTuple

import numpy as np

from scheduler.core.learning.timetable import DAY_SLOTS, SLOTS, Timetable
from scheduler.core.snapshot import Flags, Floats
from scheduler.units import DAY, MINUTE

WEEK = 7 * DAY
SLOT = WEEK / SLOTS

_EDGES: Floats = np.linspace(0, WEEK, SLOTS + 1, dtype=np.float64)
_MOST_CHANGES = 512  # scored in one round
_MOST_WAITING = 20_000  # rows that are held before they are folded in
_SLIGHT_LEAD = 0.02  # cycles
_SLIGHT_PACE = 0.15
_BURST = 6.0  # a pace at which the changes of a slot are one publication
_AHEAD = np.append(0, np.geomspace(1 / 256, 32, 400))  # cycles
_SPREAD = (np.arange(32) + 0.5) / 32
_BUSY_HOUR, _QUIET_DAY = 2.0, 0.5  # paces that are worth telling a user of
_FIRST_WEEKDAY = 3  # Unix time began on a Thursday


class PublishingHours(NamedTuple):
    """A host's timetable in round figures, if its times are Unix times."""

    busy: list[list[int]]  # from and to, in minutes after midnight UTC
    quiet_days: list[int]  # Monday is 0


class HostClock:
    """Learns one host's timetable a round at a time, and tells the time by it."""

    def __init__(self, cycle: float, first_round_ends: float) -> None:
        self.lead = np.zeros(SLOTS + 1)  # over real time, at the start of each slot
        self._timetable = Timetable()
        self._round_ends = first_round_ends
        self._waiting: list[Floats] = []
        self._waiting_rows = 0
        self._quiet = np.zeros(SLOTS)
        self._changes = np.zeros((3, 0))
        self._stride = 1  # one change in so many is kept
        self._count = 0
        self.set_cycle(cycle)

    def set_cycle(self, cycle: float) -> None:
        self._cycle, pace = cycle, self._timetable.pace
        lead = np.append(0, (pace - 1).cumsum()) * SLOT
        # Whether it differs enough from real time to matter.
        self.runs = bool(np.ptp(lead) > _SLIGHT_LEAD * cycle and np.ptp(pace) > _SLIGHT_PACE)
        self.lead = lead * self.runs
        # The share of the time in which nothing is to be expected for a while.
        span = cycle / 8
        passing = (self.time(_EDGES[1:] + span) - self.time(_EDGES[1:])) / span
        self.idle = float(1 - np.minimum(passing, 1).mean())
        # The share of the changes that come in publications, and how many of those a cycle has.
        burst = (pace > _BURST) & (cycle > DAY / _BURST)
        self.burst_share = float(pace @ burst) / SLOTS
        self.bursts = np.count_nonzero(burst & ~np.roll(burst, 1)) * cycle / WEEK

    def time(self, real: Floats) -> Floats:
        return real + np.interp(real % WEEK, _EDGES, self.lead)

    def hours(self) -> PublishingHours:
        pace = self._timetable.pace.reshape(7, DAY_SLOTS)
        busy = pace.mean(axis=0) > _BUSY_HOUR
        starts, ends = (np.flatnonzero(busy & ~np.roll(busy, step)) for step in (1, -1))
        ends = np.roll(ends, -int(busy[0] and busy[-1])) + 1  # a run may go over midnight
        minutes = np.column_stack([starts, ends]) * round(SLOT / MINUTE)
        quiet = np.roll(pace.mean(axis=1) < _QUIET_DAY, _FIRST_WEEKDAY)
        return PublishingHours(minutes.tolist(), np.flatnonzero(quiet).tolist())

    def learn(self, stretches: Floats, changed: Flags, now: float) -> None:
        """`stretches` has rows for the start, the end and the page's rate."""
        self._waiting.append(np.vstack([stretches, changed]))
        self._waiting_rows += len(changed)
        if self._waiting_rows > _MOST_WAITING or now >= self._round_ends:
            self._fold_in()
        if now >= self._round_ends:
            self._end_round(now)

    def _fold_in(self) -> None:
        rows = np.hstack(self._waiting)
        self._waiting, self._waiting_rows = [], 0
        start, end, rate = rows[:3, rows[3] == 0]
        self._quiet += _total_spent(end, rate) - _total_spent(start, rate)
        changes = rows[:3, rows[3] > 0]
        self._changes = np.hstack(
            [self._changes, changes[:, -self._count % self._stride :: self._stride]]
        )
        self._count += changes.shape[1]
        while self._changes.shape[1] > _MOST_CHANGES:
            self._changes, self._stride = self._changes[:, ::2], self._stride * 2

    def _end_round(self, now: float) -> None:
        start, end, rate = self._changes
        hazard = rate * (_spent(end) - _spent(start))
        quiet = np.maximum(self._quiet, 0) / self._stride
        self._timetable.learn(np.column_stack([quiet, hazard]).astype(np.float32))
        self._quiet, self._changes = np.zeros(SLOTS), np.zeros((3, 0))
        self._stride, self._count = 1, 0
        self._round_ends = now + round_length(self._cycle)
        self.set_cycle(self._cycle)

    def stretch(self, now: float, reach: Floats) -> Floats:
        """How much longer than on the clock a wait really is, if it is anywhere up to `reach`."""
        clock = self.time(now + _AHEAD * self._cycle)
        real = np.interp(np.outer(reach, _SPREAD), (clock - clock[0]) / self._cycle, _AHEAD)
        return np.asarray(real.mean(axis=1) * 2 / reach)

    def greatest_gain(self, now: float, within: float) -> tuple[float, float]:
        """When the clock will have gained most on real time, and how much. All are in cycles."""
        within = min(within * self._cycle, WEEK)
        real = np.append(now, (now // SLOT + 1 + np.arange(within // SLOT + 1)) * SLOT)
        lead = self.time(real) - real
        best = int(lead.argmax())
        return (real[best] - now) / self._cycle, (lead[best] - lead[0]) / self._cycle


def round_length(cycle: float) -> float:
    """It takes a cycle for the visits to tell of one moment."""
    return max(cycle, DAY)


def _spent(time: Floats) -> Floats:
    """The seconds spent in each slot until each time."""
    weeks, rest = np.divmod(time, WEEK)
    return np.asarray(weeks * SLOT + np.clip(rest - _EDGES[:-1, None], 0, SLOT))


def _total_spent(time: Floats, weight: Floats) -> Floats:
    """`_spent(time) @ weight`, without the table."""
    slots, part = np.divmod(time, SLOT)
    weeks, slot = np.divmod(slots.astype(np.int64), SLOTS)
    whole = weeks @ weight + weight.sum() - np.bincount(slot, weight, SLOTS).cumsum()
    return np.asarray(whole * SLOT + np.bincount(slot, weight * part, SLOTS))
