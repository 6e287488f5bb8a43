"""True freshness and age, exactly, from when pages changed and when copies of them were taken."""

import copy
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from scheduler.core.snapshot import Floats, Indexes
from scheduler.core.sorting import order_of
from scheduler.lab.worlds import Events


@dataclass(frozen=True, slots=True)
class Truth:
    """The exact freshness and age of a crawl's copies.

    Integrals over time and over pages, by weight, for each block between two `edges`.

    A page counts from its first copy on. Means are NaN where no page has one.
    """

    edges: Floats
    held: Floats  # of 1
    stale: Floats  # of 1 while the copy is stale
    aged: Floats  # of the copy's age

    @staticmethod
    def empty() -> "Truth":
        """No block yet, at time 0."""
        return Truth(np.zeros(1), np.zeros(0), np.zeros(0), np.zeros(0))

    @property
    def freshness(self) -> float:
        return 1 - self._mean(self.stale)

    @property
    def age(self) -> float:
        return self._mean(self.aged)

    @property
    def block_freshness(self) -> Floats:
        return 1 - self.stale / np.where(self.held > 0, self.held, np.nan)

    @property
    def block_age(self) -> Floats:
        return self.aged / np.where(self.held > 0, self.held, np.nan)

    def then(self, later: "Truth") -> "Truth":
        """These blocks, followed by those that start where they end."""
        return Truth(
            np.concatenate([self.edges, later.edges[1:]]),
            np.concatenate([self.held, later.held]),
            np.concatenate([self.stale, later.stale]),
            np.concatenate([self.aged, later.aged]),
        )

    def regroup(self, kept: Indexes) -> "Truth":
        """The same, with only the edges at these rising indexes."""

        def sums(values: Floats) -> Floats:
            return np.add.reduceat(values[: kept[-1]], kept[:-1]) if len(kept) > 1 else values[:0]

        return Truth(self.edges[kept], sums(self.held), sums(self.stale), sums(self.aged))

    def _mean(self, integrals: Floats) -> float:
        held = self.held.sum()
        return float(integrals.sum() / held) if held > 0 else math.nan


class Ledger:
    """Follows one copy of each page through time, in steps of any length."""

    def __init__(self, weight: Floats, *, fresh_at_start: bool) -> None:
        self.now = 0.0
        self._weight = weight
        self._held_since = np.full(len(weight), 0.0 if fresh_at_start else np.inf)
        self._missed = Events.of()  # for each stale copy, the first change that it lacks

    def advance(self, changes: Events, copies: Events, edges: ArrayLike) -> Truth:
        """Move on to the last edge, given every event from `now` until then.

        The first edge may lie after `now`, to leave out a warm-up. A copy holds the changes made
        up to and including the instant at which it was taken.
        """
        edges = np.asarray(edges, dtype=np.float64)
        self.now = float(edges[-1])
        self._held_since = self._held_since.copy()
        np.minimum.at(self._held_since, copies.page, copies.time)

        page, start, end = self._stale_spans(Events.join(self._missed, changes), copies)
        self._missed = Events(page[np.isinf(end)], start[np.isinf(end)])
        stale, aged = _integrate(start, end, self._weight[page], edges)
        held, _ = _integrate(
            self._held_since, np.full_like(self._weight, np.inf), self._weight, edges
        )
        return Truth(edges, held, np.minimum(stale, held), aged)

    def peek(self, changes: Events, copies: Events, edges: ArrayLike) -> Truth:
        """What `advance` would give, without moving on."""
        return copy.copy(self).advance(changes, copies, edges)

    def _stale_spans(self, changes: Events, copies: Events) -> tuple[Indexes, Floats, Floats]:
        """Each runs from the first change that a copy missed to the next copy, or to infinity."""
        counts = changes.time > self._held_since[changes.page]
        page, time = Events.join(Events(changes.page[counts], changes.time[counts]), copies)
        order = order_of(time, within=page)  # stable, so at a tie the change comes first
        page, time, is_change = page[order], time[order], order < counts.sum()

        continues = np.zeros(len(page) + 1, dtype=bool)
        continues[1:-1] = page[1:] == page[:-1]
        repeats = np.zeros_like(continues)
        repeats[1:-1] = continues[1:-1] & is_change[1:] & is_change[:-1]
        first = np.flatnonzero(is_change & ~repeats[:-1])
        after = np.flatnonzero(is_change & ~repeats[1:]) + 1
        end = np.where(continues[after], np.append(time, np.inf)[after], np.inf)
        return page[first], time[first], end


def _integrate(start: Floats, end: Floats, weight: Floats, edges: Floats) -> tuple[Floats, Floats]:
    """For each block, the weighted integrals of 1 and of t − start over the spans."""
    blocks = len(edges) - 1
    low, high = np.maximum(start, edges[0]), np.minimum(end, edges[-1])
    seen = low < high
    start, low, high, weight = start[seen], low[seen], high[seen], weight[seen]
    first = np.searchsorted(edges, low, side="right") - 1
    last = np.searchsorted(edges, high, side="left") - 1

    # A span is a part of its first block, a part of its last, and the whole blocks in between.
    split = np.minimum(high, edges[first + 1])
    plain, aged = np.zeros(blocks), np.zeros(blocks)
    for block, left, right in ((first, low, split), (last, np.maximum(split, edges[last]), high)):
        mass = weight * (right - left)
        plain += np.bincount(block, mass, blocks)
        aged += np.bincount(block, mass * ((left + right) / 2 - start), blocks)

    long = last > first + 1

    def covering(values: Floats) -> Floats:
        joins = np.bincount(first[long] + 1, values[long], blocks)
        return np.cumsum(joins - np.bincount(last[long], values[long], blocks), dtype=np.float64)

    widths, middles = np.diff(edges), (edges[:-1] + edges[1:]) / 2 - edges[0]
    cover = np.where(covering(np.ones_like(weight)) > 0, covering(weight), 0)
    plain += widths * cover
    aged += widths * (cover > 0) * (middles * cover - covering(weight * (start - edges[0])))
    return plain, aged
