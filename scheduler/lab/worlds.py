"""Worlds: pages, and the times at which they change. Time starts at 0.

A page's changes follow from the seed and the page alone. Any window can be asked for, in any
order, and always gives the same answer.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from scheduler.core.snapshot import Floats, Indexes
from scheduler.errors import InputError
from scheduler.lab import draws

MAX_PAGES = 10_000_000
MAX_SPREAD = 100.0

_WINDOW_EVENTS, _MOST_WINDOWS = 200_000, 100  # bound the search for the latest changes
_MOST_SKIPPED = 1e12  # changes, beyond which times are too coarse

BUSY_SHARE = 0.2  # of a host's spells
BUSY_PACE = 4.0  # times the mean rate
QUIET_PACE = (1 - BUSY_SHARE * BUSY_PACE) / (1 - BUSY_SHARE)
BULK_REACH = (0.1, 0.9)  # the least and the most of a host's pages that a bulk edit touches


class Events(NamedTuple):
    """Changes, or the taking of copies: one to a row, in any order."""

    page: Indexes
    time: Floats

    @staticmethod
    def of(page: ArrayLike = (), time: ArrayLike = ()) -> "Events":
        return Events(np.array(page, dtype=np.int64), np.array(time, dtype=np.float64))

    @staticmethod
    def join(*parts: "Events") -> "Events":
        return Events(
            np.concatenate([part.page for part in parts]),
            np.concatenate([part.time for part in parts]),
        )

    def between(self, start: float, end: float) -> "Events":
        inside = (self.time > start) & (self.time <= end)
        return Events(self.page[inside], self.time[inside])


class World(ABC):
    """Pages, and the times at which they change.

    `rates` holds each page's long-run mean of changes a second. Hosts count from 0.
    """

    end = math.inf  # nothing is known of later times
    names: Sequence[str] | None = None  # the pages' URLs or paths

    def __init__(self, rates: ArrayLike, host: ArrayLike | None, weight: ArrayLike | None) -> None:
        self.rates: Floats = np.asarray(rates, dtype=np.float64)
        self.pages = len(self.rates)
        self.host: Indexes = np.asarray(np.zeros(self.pages) if host is None else host, np.int64)
        self.weight: Floats = np.asarray(np.ones(self.pages) if weight is None else weight, float)
        if not self.pages:
            raise InputError("the world has no pages; give it at least one")
        if not (np.isfinite(self.rates) & (self.rates >= 0)).all():
            raise InputError("change rates must be finite and at least 0")
        if not self.rates.shape == self.host.shape == self.weight.shape:
            raise InputError("give one host and one weight for each page")
        if not ((np.isfinite(self.weight) & (self.weight >= 0)).all() and self.weight.any()):
            raise InputError("weights must be finite and at least 0, and one must be above 0")
        self.hosts = int(self.host.max()) + 1
        self.pace = float(self.rates.sum())  # events drawn for each second; it sizes the windows

    @property
    def recorded(self) -> bool:
        return self.end < math.inf

    @abstractmethod
    def changes(self, start: float, end: float) -> Events:
        """The changes after `start`, up to and including `end`."""

    def changed_at_start(self) -> Floats:
        """When each page had last changed, at time 0."""
        return np.zeros(self.pages)

    def known_rates(self, duration: float) -> Floats:
        """What a policy that knows the rates is told: by default, their means in hindsight."""
        return np.bincount(self.changes(0, duration).page, minlength=self.pages) / duration


class SyntheticWorld(World):
    """A world of Poisson changes at given rates, unless one of three departures is asked for.

    `bulk` is the share of all changes that come in edits of many of a host's pages at once.
    `spells` is the mean length of a host's busy and quiet spells.
    `drift` is the mean time after which a page takes on the rate of a page drawn at random.
    None of them alters the world's mean rate.
    """

    def __init__(
        self,
        rates: ArrayLike,
        *,
        seed: int = 0,
        host: ArrayLike | None = None,
        weight: ArrayLike | None = None,
        bulk: float = 0.0,
        spells: float | None = None,
        drift: float | None = None,
    ) -> None:
        super().__init__(rates, host, weight)
        if not 0 <= bulk <= 1:
            raise InputError(f"bulk: {bulk} is not a share; give a number from 0 to 1")
        for name, length in (("spells", spells), ("drift", drift)):
            if length is not None and not 0 < length < math.inf:
                raise InputError(f"{name}: should be a duration above 0")
        self._seed, self._spells, self._drift = seed, spells, drift
        self._own_rates = self.rates * (1 - bulk)
        self._host_sizes = np.bincount(self.host)
        self._by_host = np.argsort(self.host, kind="stable")
        self._bulk_rates = (
            bulk * np.bincount(self.host, self.rates) / np.maximum(self._host_sizes, 1)
        )
        lasting = np.full(self.pages, self._own_rates.mean()) if drift else self._own_rates
        self.rates = lasting + self._bulk_rates[self.host]
        self.pace += self.pages / drift if drift else 0.0

    def changes(self, start: float, end: float) -> Events:
        return Events.join(self._own_changes(start, end), self._bulk_edits(start, end))

    def known_rates(self, duration: float) -> Floats:
        return super().known_rates(duration) if self._drift else self.rates

    def _keys(self, purpose: str, numbers: Indexes) -> draws.Keys:
        return draws.subkeys(draws.seed_key(self._seed, purpose), numbers)

    def _own_changes(self, start: float, end: float) -> Events:
        page = np.arange(self.pages)
        keys, rates = self._keys("changes", page), self._own_rates
        starts, ends = np.full(self.pages, float(start)), np.full(self.pages, float(end))
        if self._drift:
            clocks = self._keys("drift", page)
            first = draws.spell_at(clocks, starts, self._drift)
            last = draws.spell_at(clocks, ends, self._drift)
            page, spell = draws.ranges(first, last - first + 1)
            keys = draws.subkeys(keys[page], spell)
            model = (draws.uniform(keys) * self.pages).astype(np.int64)
            rates = rates[np.where(spell == 0, page, model)]
            starts = np.maximum(start, draws.spell_start(clocks[page], spell, self._drift))
            ends = np.minimum(end, draws.spell_start(clocks[page], spell + 1, self._drift))
        if not self._spells:
            rows, times, _ = draws.poisson_events(keys, rates, starts, ends)
            return Events(page[rows], times)

        # Draw at the busy pace, and thin out what falls in quiet spells.
        rows, times, keys = draws.poisson_events(keys, rates * BUSY_PACE, starts, ends)
        page = page[rows]
        spell = draws.spell_at(self._keys("spells", self.host[page]), times, self._spells)
        busy = draws.uniform(draws.subkeys(self._keys("busy", self.host[page]), spell)) < BUSY_SHARE
        kept = busy | (draws.uniform(draws.subkeys(keys, 0)) < QUIET_PACE / BUSY_PACE)
        return Events(page[kept], times[kept])

    def _bulk_edits(self, start: float, end: float) -> Events:
        least, most = BULK_REACH
        host, times, keys = draws.poisson_events(
            self._keys("bulk", np.arange(self.hosts)),
            self._bulk_rates / ((least + most) / 2),
            start,
            end,
        )
        reach = least + (most - least) * draws.uniform(draws.subkeys(keys, 0))
        offsets = np.cumsum(self._host_sizes) - self._host_sizes
        edit, places = draws.ranges(offsets[host], self._host_sizes[host])
        page = self._by_host[places]
        touched = draws.uniform(draws.subkeys(keys[edit], page + 1)) < reach[edit]
        return Events(page[touched], times[edit[touched]])


class Trace(World):
    """A world that replays recorded changes, and ends with the last unless `end` is given."""

    def __init__(
        self,
        pages: int,
        changes: Events,
        *,
        host: ArrayLike | None = None,
        weight: ArrayLike | None = None,
        end: float | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        self.names = names
        order = np.argsort(changes.time, kind="stable")
        self._changes = Events(changes.page[order], changes.time[order])
        self.end = float(changes.time.max(initial=0)) if end is None else end
        super().__init__(np.bincount(changes.page, minlength=pages) / (self.end or 1), host, weight)

    def changes(self, start: float, end: float) -> Events:
        window = slice(*np.searchsorted(self._changes.time, (start, end), side="right"))
        return Events(self._changes.page[window], self._changes.time[window])


class Accelerated(World):
    """Another world, played `speed` times as fast."""

    def __init__(self, world: World, speed: float) -> None:
        if not 0 < speed < math.inf:
            raise InputError(f"speed: {speed} should be a number above 0")
        super().__init__(world.rates * speed, world.host, world.weight)
        self._world, self._speed, self.names = world, speed, world.names
        self.end, self.pace = world.end / speed, world.pace * speed

    def changes(self, start: float, end: float) -> Events:
        # The margin keeps rounding from moving a change across the window's edge.
        wide = self._world.changes(start * self._speed * (1 - 1e-9), end * self._speed * (1 + 1e-9))
        return Events(wide.page, wide.time / self._speed).between(start, end)


class Underway(World):
    """Another world, from `start` on. What went before shows only in the pages' dates."""

    def __init__(self, world: World, start: float) -> None:
        if not 0 <= start < world.end:
            raise InputError("start: the trace has no change after that; start earlier")
        if start * world.pace > _MOST_SKIPPED:
            raise InputError("start: that is too far into the world; check its unit")
        super().__init__(world.rates, world.host, world.weight)
        self._world, self._start, self.names = world, start, world.names
        self.end, self.pace = world.end - start, world.pace

    def changes(self, start: float, end: float) -> Events:
        # The margin keeps rounding from moving a change across the window's edge.
        wide = self._world.changes(
            (start + self._start) * (1 - 1e-9), (end + self._start) * (1 + 1e-9)
        )
        return Events(wide.page, wide.time - self._start).between(start, end)

    def changed_at_start(self) -> Floats:
        """A page that has not changed since its world began dates from then."""
        latest, end = np.zeros(self.pages), self._start
        step = max(_WINDOW_EVENTS, self.pages) / (self.pace + 1e-300)
        for _ in range(_MOST_WINDOWS):
            np.maximum.at(latest, *self._world.changes(max(end - step, 0), end))
            if (end := end - step) <= 0 or latest.all():
                break
        return np.maximum(latest, end) - self._start

    def known_rates(self, duration: float) -> Floats:
        steady = self._world.known_rates(self._start + duration) is self._world.rates
        return self.rates if steady else super().known_rates(duration)


def gamma_rates(pages: int, mean_rate: float, spread: float, seed: int = 0) -> Floats:
    """Gamma-distributed rates, shuffled. `spread` is standard deviation ÷ mean; 0 for equal rates.

    Each page gets the mean of one of `pages` equally likely slices of the distribution. So the
    mean is exact, and the spread close, even for a few hundred pages.
    """
    if not 1 <= pages <= MAX_PAGES:
        raise InputError(f"pages: {pages} should be from 1 to {MAX_PAGES:,}")
    if not 0 <= spread <= MAX_SPREAD:
        raise InputError(f"spread: {spread} should be from 0 (equal rates) to {MAX_SPREAD:g}")
    if spread < 1e-4:
        return np.full(pages, float(mean_rate))
    from scipy import special

    shape = spread**-2
    cuts = special.gammaincinv(shape, np.arange(pages + 1) / pages)
    shares = np.maximum(np.diff(special.gammainc(shape + 1, cuts)), 0)
    rates: Floats = np.random.default_rng(seed).permutation(mean_rate * pages * shares)
    return rates


def gamma_world(
    pages: int,
    mean_rate: float,
    spread: float = 0.0,
    *,
    hosts: int = 1,
    seed: int = 0,
    bulk: float = 0.0,
    spells: float | None = None,
    drift: float | None = None,
) -> SyntheticWorld:
    """Pages with gamma rates, dealt to the hosts in turn."""
    rates = gamma_rates(pages, mean_rate, spread, seed)
    return SyntheticWorld(
        rates, seed=seed, host=deal_hosts(pages, hosts), bulk=bulk, spells=spells, drift=drift
    )


def deal_hosts(pages: int, hosts: int) -> Indexes:
    if not 1 <= hosts <= pages:
        raise InputError(f"hosts: {hosts} should be from 1 to the number of pages, {pages}")
    return np.arange(pages) % hosts


def number_hosts(names: Sequence[str]) -> Indexes:
    """Each page's host, numbered in order of first appearance."""
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], dtype=np.int64)
