"""The clocks of all hosts. The largest sites have one each, and the other pages share clock 0."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from scheduler.core.learning.clock import SLOT, WEEK, HostClock, round_length
from scheduler.core.learning.columns import GOLDEN, Singles, by_parts, grown, run_starts
from scheduler.core.learning.timetable import SLOTS
from scheduler.core.snapshot import Flags, Floats, Indexes
from scheduler.core.sorting import order_of_groups

_MOST_CLOCKS = 64  # bounds the time that a plan and a replay take
_MOST_SMALL = 32  # of them, so that there are some left for large sites that come later
_LARGE = 50  # pages
_REACH = np.geomspace(1 / 32, 16, 10)  # cycles
_NOTABLE_GAIN = 0.02  # cycles


class Clocks:
    """Gives each page its host's clock, and teaches each clock from the visits to its pages."""

    def __init__(self, cycle: float) -> None:
        self.cycle = cycle
        self.of_site = np.zeros(1, np.int64)
        self.running: dict[int, HostClock] = {}
        self._all: dict[int, HostClock] = {}
        self._leads = np.zeros((_MOST_CLOCKS + 1, SLOTS + 1))

    def grow(self, sizes: Indexes) -> None:
        """`sizes` are those of the sites."""
        self.of_site = grown(self.of_site, len(sizes))
        new = np.flatnonzero(self.of_site == 0)[1:]
        new = new[np.argsort(-sizes[new], kind="stable")]
        number = self.of_site.max() + 1 + np.arange(len(new))
        fits = number <= np.where(sizes[new] >= _LARGE, _MOST_CLOCKS, _MOST_SMALL)
        self.of_site[new[fits]] = number[fits]

    def set_cycle(self, cycle: float) -> None:
        self.cycle = cycle
        for number, clock in self._all.items():
            clock.set_cycle(cycle)
            self._publish(number)

    def passed(self, site: Indexes, start: Floats, end: Floats | float) -> Floats:
        """The time between the two on each site's clock, in cycles."""
        seconds: Floats = end - start
        if self.running:
            clock = self.of_site[site]
            seconds += self._lead(clock, end) - self._lead(clock, start)
        return seconds / self.cycle

    def _lead(self, clock: Indexes, time: Floats | float) -> Floats:
        position = np.fmax(np.mod(time, WEEK), 0) / SLOT  # 0 for NaN
        slot = np.minimum(position.astype(np.int64), SLOTS - 1)
        cell = clock * (SLOTS + 1) + slot
        low = self._leads.take(cell)
        return np.asarray(low + (position - slot) * (self._leads.take(cell + 1) - low))

    def learn(self, site: Indexes, stretches: Floats, changed: Flags, now: float) -> None:
        """`stretches` has rows for the start, the end and the page's changes a second."""
        numbers = self.of_site[site]
        order = order_of_groups(numbers)
        for rows in np.split(order, run_starts(numbers[order]))[1:]:
            number = int(numbers[rows[0]])
            if number not in self._all:
                # Staggered, so that no plan has all the rounds to score.
                first = round_length(self.cycle) * (1 - number * GOLDEN % 0.5)
                self._all[number] = HostClock(self.cycle, now + first)
            self._all[number].learn(stretches[:, rows], changed[rows], now)
            self._publish(number)

    def _publish(self, number: int) -> None:
        clock = self._all[number]
        self._leads[number] = clock.lead
        if clock.runs:
            self.running[number] = clock
        else:
            self.running.pop(number, None)

    def for_sites(self, figure: Callable[[HostClock], float], plain: float) -> Singles:
        """A figure for each site. It is `plain` where the clock keeps real time."""
        figures = np.full(_MOST_CLOCKS + 1, plain, np.float32)
        for number, clock in self.running.items():
            figures[number] = figure(clock)
        return figures[self.of_site]

    def reading(self, site: Indexes, checked_at: Floats, now: float) -> "ClockReading":
        def pace_so_far(part: slice) -> Singles:
            real = np.maximum(now - checked_at[part], 1e-9 * self.cycle) / self.cycle
            pace: Floats = self.passed(site[part], checked_at[part], now) / real
            return np.maximum(pace, 1e-6).astype(np.float32)

        if self.running:
            return ClockReading(self, site, now, by_parts(len(site), pace_so_far))
        return ClockReading(self, site, now, np.broadcast_to(np.float32(1), len(site)))

    def part(self, sites: Indexes) -> "Clocks":
        """Clocks that know nothing yet, for these sites alone."""
        part = Clocks(self.cycle)
        part.of_site = self.of_site[sites]
        return part

    def adopt(self, other: "Clocks") -> None:
        for number, clock in other._all.items():
            self._all[number] = clock
            self._publish(number)


class ClockReading(NamedTuple):
    """What the hosts' clocks mean for the active pages at one moment. Times are in cycles."""

    clocks: Clocks
    site: Indexes
    now: float
    pace_so_far: Singles  # since each page's last visit

    def of(self, pages: Indexes | slice) -> "ClockReading":
        return ClockReading(self.clocks, self.site[pages], self.now, self.pace_so_far[pages])

    @property
    def running(self) -> bool:
        """If not, all keep real time."""
        return bool(self.clocks.running)

    @property
    def idle(self) -> Singles:
        return self._for_pages(lambda clock: clock.idle, 0)

    def _for_pages(self, figure: Callable[[HostClock], float], plain: float) -> Singles:
        if not self.running:
            return np.full(len(self.site), plain, np.float32)
        return self.clocks.for_sites(figure, plain)[self.site]

    def pace(self, horizon: float) -> Singles:
        """The mean pace of each page's clock over the time to come."""
        span = horizon * self.clocks.cycle
        ends = self.now + np.array([0, span])
        return self._for_pages(lambda clock: np.ptp(clock.time(ends)) / span + 1e-6, 1)

    def passed(self, start: Floats, end: Floats) -> Floats:
        """The time on the pages' clocks between two moments, which are counted from now."""
        if not self.running:
            return end - start
        start, end = self.now + start * self.clocks.cycle, self.now + end * self.clocks.cycle
        return self.clocks.passed(self.site, start, end)

    def log_stretch(self, log_wait: Singles) -> Singles:
        """How much longer a wait for the next change really is, given its mean on the clock."""
        table = np.zeros((_MOST_CLOCKS + 1, len(_REACH)), np.float32)
        for number, clock in self.clocks.running.items():
            table[number] = np.log(clock.stretch(self.now, _REACH))
        position = (log_wait + np.log(2 / _REACH[0])) / np.log(_REACH[1] / _REACH[0])
        position = np.clip(position, 0, len(_REACH) - 1.001).astype(np.float32)
        whole = np.floor(position)
        cell = self.clocks.of_site[self.site] * len(_REACH) + whole.astype(np.int64)
        low = table.take(cell)
        return np.asarray(low + (position - whole) * (table.take(cell + 1) - low))

    def gain(self, within: float) -> Singles:
        """The most that each page's clock is about to gain on real time."""
        return self._for_pages(lambda clock: clock.greatest_gain(self.now, within)[1], 0)

    def next_publication(self, within: float) -> float | None:
        """The time until the first host has finished publishing, if one will have by then."""
        gains = (one.greatest_gain(self.now, within) for one in self.clocks.running.values())
        ends = [time for time, gain in gains if gain > _NOTABLE_GAIN and time <= within]
        return min(ends, default=None)

    @property
    def burst_share(self) -> Singles:
        """The share of each page's changes that come in publications."""
        return self._for_pages(lambda clock: clock.burst_share, 0)

    @property
    def bursts(self) -> Singles:
        """How many publications a cycle has."""
        return self._for_pages(lambda clock: clock.bursts, 0)

    def distinct(self, rate: Singles) -> Singles:
        """The share of each rate that is left, if a page changes only once in a publication."""
        share = self.burst_share
        return np.asarray(1 - share + np.minimum(share, self.bursts / rate))
