"""Bulk edits at two levels: each site's own, and those that small hosts have in common.

Small hosts often share a platform, an owner or a working week, and none of them has enough pages
to show it alone.
"""

from typing import NamedTuple

import numpy as np

from scheduler.core.learning.activity import Activity, Spans
from scheduler.core.learning.columns import Singles
from scheduler.core.learning.sites import Sites
from scheduler.core.snapshot import Flags, Indexes

_TO_NOTICE = 4.0  # visits that it takes to notice an edit
_SLIGHT = 0.05  # the share of bulk changes in edits too small to sweep for


class Gaps(NamedTuple):
    """Stretches of pages' time, as the ticks from `first` up to but not including `end`."""

    page: Indexes
    first: Indexes
    end: Indexes

    def of(self, rows: Flags) -> "Gaps":
        return Gaps(self.page[rows], self.first[rows], self.end[rows])


class Exposure(NamedTuple):
    """What bulk edits mean for each page."""

    rate: Singles  # to be expected
    seen_rate: Singles  # so far
    creep: Singles  # the part of the rate that acts like a steady one
    hazard: Singles  # since the last visit
    reach: Singles  # the pages that an edit puts in doubt


class Edits:
    """The model of bulk edits: each site's own, and those that small hosts share."""

    def __init__(self, tick: int) -> None:
        """`tick` is the first that is still to come."""
        self.tick = tick
        self._levels: dict[str, Activity] = {}

    def grow(self, sites: Sites) -> None:
        for name, group in (("shared", sites.shared), ("own", sites.of_page)):
            if name not in self._levels and group.any():
                self._levels[name] = Activity(self.tick)
            if name in self._levels:
                self._levels[name].regroup(group)

    def advance(self, tick: int) -> None:
        self.tick = max(self.tick, tick)
        for level in self._levels.values():
            level.advance(tick)

    def set_unscheduled(self, share: Singles) -> None:
        """For each site, the share of its edits that its clock does not account for."""
        if "own" in self._levels:
            self._levels["own"].set_unscheduled(share)

    def rescale(self, factor: float) -> None:
        """Start again from tick 0, with ticks `factor` times as long."""
        self.tick = 0
        self._levels = {name: level.rescaled(factor) for name, level in self._levels.items()}

    def hazard(self, gaps: Gaps) -> Singles:
        total = np.zeros(len(gaps.page), np.float32)
        for level in self._levels.values():
            total += level.closed(*gaps)
            total += level.open(level.group[gaps.page], gaps.first, gaps.end)
        return total

    def learn(self, unchanged: Gaps, changed: Gaps, hazard: Singles) -> Singles:
        """`hazard` is that of the changed gaps, from all causes. Returns how much it has risen."""
        rise = np.zeros(len(hazard), np.float32)
        for _, level in sorted(self._levels.items(), reverse=True):  # the shared one first
            group = level.group[changed.page]
            before = level.open(group, changed.first, changed.end)
            others = np.maximum(hazard + rise - before, 0)
            level.learn(
                (level.group[unchanged.page], unchanged.first, unchanged.end),
                Spans(group, changed.first, changed.end, others),
            )
            # A lone change must not be explained by the edit that it alone suggests.
            backing = 1 - 1 / np.bincount(group)[group]
            rise += (level.open(group, changed.first, changed.end) - before) * backing
        return rise

    def visited(self, page: Indexes | slice, tick: Indexes) -> None:
        """`tick` is the first after each page's last visit."""
        for level in self._levels.values():
            level.visited(page, tick)

    def seen_rate(self, page: Indexes) -> Singles:
        total = np.zeros(len(page), np.float32)
        for level in self._levels.values():
            total += level.seen_rate.take(level.group[page])
        return total

    def exposure(self, pages: slice, own_rate: Singles) -> Exposure:
        rate, seen_rate, creep, hazard, reach = (
            np.zeros(len(own_rate), np.float32) for _ in range(5)
        )
        for level in self._levels.values():
            group = level.group[pages].astype(np.intp, copy=False)
            part, size = level.rate.take(group), level.sizes.take(group)
            # An edit that is seen brings a sweep whatever was planned, so it is no reason to visit
            # sooner. What counts is the part that goes unseen, or is slight for this page.
            unseen = _TO_NOTICE / np.maximum(size, 1) + _SLIGHT
            rate += part
            seen_rate += level.seen_rate.take(group)
            creep += part * np.minimum(unseen + own_rate, 1)
            hazard += level.pending(pages)
            reach += part * size
        return Exposure(rate, seen_rate, creep, hazard, reach / (rate + np.float32(1e-20)))

    def adopt(self, other: "Edits", pages: Indexes) -> None:
        """Take over what `other`, at the same tick, knows of `pages`."""
        for name, level in other._levels.items():
            self._levels[name].adopt(level, pages)
