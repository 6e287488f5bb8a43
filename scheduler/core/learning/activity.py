"""The activity of groups of pages: bulk edits that change a share of them, whatever their rates.

Time is cut into ticks. An edit may fall on any tick, and adds a hazard of one of a few sizes to
every page whose gap spans that tick. The ticks are grouped in blocks with at most one edit each,
so the posterior over a block's edit is exact given the other blocks. Recent blocks stay open and
are revised in turn as visits come in. When a block closes, its edit counts towards how often the
group has edits of that size. Group 0 holds the pages that belong to none, and has no edits.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scheduler.core.learning.columns import WHOLE, Singles, grown
from scheduler.core.snapshot import Flags, Indexes

TICKS = 32  # in a cycle

_BLOCK = 8  # ticks
_BLOCKS = 8  # open at once
_WINDOW = _BLOCK * _BLOCKS
_SIZES = np.array([0.1, 0.25, 0.6, 1.5, 4.0], np.float32)
_HIT = -np.expm1(-_SIZES)  # the share of pages that an edit of each size changes
_FIRST_GUESS = np.array([0.02, 0.01, 0.006, 0.006, 0.006])  # edits a cycle
_CRAWL_STRENGTH = 5.0  # cycles' worth of weight that the first guess has for the crawl
_GROUP_STRENGTH = 10.0  # and that the crawl has for a group
_MEMORY = 200.0  # cycles
_FLOOR = 1e-4  # of a gap's other hazard, so that one change never proves an edit
_RULED_OUT = 2e-4  # a hazard at which a block needs no last look
_UNKNOWN = 2**40  # a tick after all others


class Spans(NamedTuple):
    """Gaps with a change, as the ticks from `first` up to but not including `end`."""

    group: Indexes
    first: Indexes
    end: Indexes
    hazard: Singles  # from all causes but the open blocks

    def of(self, rows: Flags) -> "Spans":
        at = rows.nonzero()[0]
        return Spans(self.group[at], self.first[at], self.end[at], self.hazard[at])

    def plus(self, other: "Spans") -> "Spans":
        return Spans(
            np.concatenate((self.group, other.group)),
            np.concatenate((self.first, other.first)),
            np.concatenate((self.end, other.end)),
            np.concatenate((self.hazard, other.hazard)),
        )


class Activity:
    """The bulk edits that each group of pages has had, and how often it has them."""

    def __init__(self, tick: int) -> None:
        """`tick` is the first that is still to come."""
        self._tick = tick
        self._start = _window_start(tick)
        self._turn = 0
        # Tables have a column for each group.
        self._total = np.zeros((_WINDOW + 1, 1), np.float32)  # hazard before each open tick
        self._quiet = np.zeros((_WINDOW + 1, 1), np.int32)  # steps in the count of unchanged gaps
        self._edits = np.zeros((len(_SIZES), 1), np.float32)
        self._watched = np.zeros(1, np.float32)  # cycles
        self._unscheduled = np.ones(1, np.float32)
        self.group = none = np.zeros(0, np.int64)
        self._changes = Spans(none, none, none, np.zeros(0, np.float32))
        # For each page: the first tick since its last visit, and the hazard of the closed blocks.
        self._since, self._closed = none, np.zeros(0, np.float32)

    def regroup(self, group: NDArray[Any]) -> None:
        self.group = group
        self.sizes = np.bincount(group, minlength=len(self._watched)).astype(np.float32)
        self._since = grown(self._since, len(group), _UNKNOWN)
        self._closed = grown(self._closed, len(group))
        self._total = grown(self._total, len(self.sizes), axis=1)
        self._quiet = grown(self._quiet, len(self.sizes), axis=1)
        self._edits = grown(self._edits, len(self.sizes), axis=1)
        self._watched = grown(self._watched, len(self.sizes))
        self._unscheduled = grown(self._unscheduled, len(self.sizes), 1)
        self._set_frequencies()

    def set_unscheduled(self, share: Singles) -> None:
        """For each group, the share of its edits that its clock does not account for."""
        self._unscheduled[:] = share[: len(self._unscheduled)]

    def rescaled(self, factor: float) -> "Activity":
        """From tick 0, for ticks `factor` times as long. The open blocks are closed as they are."""
        fresh = Activity(0)
        fresh._closed = self.pending(WHOLE)
        # On another scale altogether, what was an edit looks like a steady rate, or the reverse.
        if 1 / 8 < factor < 8:
            fresh._edits, fresh._watched = self._edits, self._watched / np.float32(factor)
        fresh.regroup(self.group)
        return fresh

    def _set_frequencies(self) -> None:
        crawl = self._edits.sum(axis=1) + _CRAWL_STRENGTH * _FIRST_GUESS
        crawl *= _GROUP_STRENGTH / (self._watched.sum() + _CRAWL_STRENGTH)
        frequency = (self._edits + crawl[:, None]) / (self._watched + _GROUP_STRENGTH)
        frequency *= self._unscheduled
        frequency[:, 0] = 0
        self._log_odds = np.log(frequency / TICKS + 1e-20).astype(np.float32)[:, None]
        # The changes a cycle that edits bring to each of a group's pages: expected, and so far.
        self.rate: Singles = (_HIT @ frequency).astype(np.float32)
        self.seen_rate: Singles = _HIT @ self._edits / (self._watched + 1) * self._unscheduled

    def advance(self, tick: int) -> None:
        """Move on until `tick` is the first that is still to come."""
        while self._tick < tick:
            if self._tick == self._start + _WINDOW:
                self._close_block()
                self._skip_idle_blocks(tick)
            at = self._tick - self._start
            count = min(tick - self._tick, _WINDOW - at)
            ahead = np.minimum(np.arange(1, _WINDOW + 1 - at, dtype=np.float32), count)
            self._total[at + 1 :] += ahead[:, None] * (self.rate / TICKS)
            self._tick += count

    def _skip_idle_blocks(self, tick: int) -> None:
        idle = _window_start(tick) - self._start
        if idle > 0 and not len(self._changes.group) and not self._quiet.any():
            ticks = np.maximum(self._start + idle - np.maximum(self._since, self._start), 0)
            self._closed += ticks * (self.seen_rate / TICKS)[self.group]
            self._start += idle
            self._tick += idle

    def _close_block(self) -> None:
        end, fade = self._start + _BLOCK, np.float32(1 - _BLOCK / TICKS / _MEMORY)
        watched = np.abs(self._quiet[:_BLOCK]).sum(axis=0) > 0
        watched[self._changes.group[self._changes.first < end]] = True
        self._edits = self._edits * fade
        if self._total[_BLOCK].max() > _RULED_OUT:
            self._edits += self._revise(0).sum(axis=1) * watched
        self._watched = self._watched * fade + watched * np.float32(_BLOCK / TICKS)
        self._set_frequencies()

        pages = (self._since < end).nonzero()[0]
        self._closed[pages] += self.open(self.group[pages], self._since[pages], end)
        rows = self._changes = self._changes.of(self._changes.end > end)
        rows.hazard[:] += self.open(rows.group, np.minimum(rows.first, end), end)
        self._start = end
        self._total[:-_BLOCK] = self._total[_BLOCK:] - self._total[_BLOCK]
        self._total[-_BLOCK:] = self._total[-_BLOCK - 1]
        self._quiet[_BLOCK] += self._quiet[:_BLOCK].sum(axis=0, dtype=np.int32)
        self._quiet[:-_BLOCK] = self._quiet[_BLOCK:]
        self._quiet[-_BLOCK:] = 0

    def _cells(self, group: Indexes, tick: Indexes | int) -> Indexes:
        cells: Indexes = np.maximum(tick - self._start, 0) * len(self._watched) + group
        return cells

    def open(self, group: Indexes, first: Indexes, end: Indexes | int) -> Singles:
        """The hazard of the open blocks."""
        total: Singles = self._total.take(self._cells(group, end))
        total -= self._total.take(self._cells(group, first))
        return np.maximum(total, 0)

    def closed(self, page: Indexes, first: Indexes, end: Indexes) -> Singles:
        """The hazard of the closed blocks. Several gaps of one page share it by their lengths."""
        ticks = np.maximum(np.minimum(end, self._start) - first, 0)
        share = ticks / np.maximum(self._start - self._since[page], np.maximum(ticks, 1))
        return np.multiply(self._closed[page], share, dtype=np.float32)

    def pending(self, pages: slice) -> Singles:
        """The hazard since each page's last visit."""
        since = np.minimum(self._since[pages], self._tick)
        return self._closed[pages] + self.open(self.group[pages], since, self._tick)

    def visited(self, page: Indexes | slice, tick: Indexes) -> None:
        """`tick` is the first after each page's last visit."""
        self._closed[page] *= self._since[page] >= tick
        self._since[page] = tick

    def learn(self, unchanged: tuple[Indexes, Indexes, Indexes], changed: Spans) -> None:
        """The unchanged gaps come as their groups, first ticks and end ticks."""
        group, first, end = unchanged
        quiet, counts = self._quiet.reshape(-1), (group > 0).astype(np.int32)
        np.add.at(quiet, self._cells(group, first), counts)
        np.add.at(quiet, self._cells(group, end), -counts)
        spanning = (changed.group > 0) & (changed.end > np.maximum(changed.first, self._start))
        self._changes = self._changes.plus(changed.of(spanning))

        # The blocks in which the gaps end take in the news, and the older ones take turns to catch
        # up. The earliest goes first, or a later one would claim its edit and start a false sweep.
        newest = (self._tick - 1 - self._start) // _BLOCK
        earliest = min(int(end.min(initial=self._tick)), int(changed.end.min(initial=self._tick)))
        oldest = max(min((earliest - 1 - self._start) // _BLOCK, newest - 1), 0)
        for block in range(oldest, newest + 1):
            self._revise(block)
        if oldest:
            self._turn += 1
            self._revise(self._turn % oldest)

    def _revise(self, block: int) -> Singles:
        """Work out a block's posterior anew: the chance of an edit, by size, tick and group."""
        groups, low, total = len(self._watched), block * _BLOCK, self._total
        start = self._start + low
        ticks = min(_BLOCK, self._tick - start)
        rows = self._changes
        rows = rows.of((rows.first < start + ticks) & (rows.end > start))
        wide_first, wide_end = (
            self._cells(rows.group, rows.first),
            self._cells(rows.group, rows.end),
        )
        first = np.maximum(wide_first, rows.group + low * groups)
        end = np.minimum(wide_end, rows.group + (low + ticks) * groups)
        others = total.take(wide_end) - total.take(end) + total.take(first) - total.take(wide_first)
        odds = np.exp(np.minimum(np.maximum(others, 0) + rows.hazard, 30)) - (1 - _FLOOR)
        gain = np.log(1 + _HIT[:, None] / odds).astype(np.float64).ravel()

        # Each gap's log-likelihood ratio counts for every tick that it spans.
        plane = (ticks + 1) * groups
        cells = len(_SIZES) * plane
        origin = np.arange(-low * groups, cells - low * groups, plane)[:, None]
        steps = np.bincount((origin + first).ravel(), gain, cells)
        steps = steps - np.bincount((origin + end).ravel(), gain, cells)
        score = steps.reshape(len(_SIZES), -1, groups)[:, :ticks].cumsum(axis=1, dtype=np.float32)
        unchanged = self._quiet[: low + ticks].cumsum(axis=0, dtype=np.float32)[low:]
        score += self._log_odds - _SIZES[:, None, None] * unchanged

        best = score.reshape(-1, groups).max(axis=0, initial=0)
        chance: Singles = np.exp(np.maximum(score - best, -40))
        chance /= chance.reshape(-1, groups).sum(axis=0) + np.exp(-best)
        hit = (_HIT @ chance.reshape(len(_SIZES), -1)).reshape(ticks, groups)
        after = -np.log1p(-hit[::-1].cumsum(axis=0)[::-1])  # hazard from each tick to the end
        total[low + ticks :] += total[low] + after[0] - total[low + ticks]
        total[low + 1 : low + ticks] = total[low + ticks] - after[1:]
        return chance

    def adopt(self, other: "Activity", pages: Indexes) -> None:
        """Take over what `other`, at the same tick, knows of `pages` and of their groups."""
        groups = np.zeros(len(other.sizes), np.int64)
        groups[other.group] = self.group[pages]
        self._since[pages], self._closed[pages] = other._since, other._closed
        self._total[:, groups], self._quiet[:, groups] = other._total, other._quiet
        self._edits[:, groups], self._watched[groups] = other._edits, other._watched
        kept = self._changes.of(~np.isin(self._changes.group, groups, kind="table"))
        self._changes = kept.plus(other._changes._replace(group=groups[other._changes.group]))
        self._set_frequencies()


def _window_start(tick: int) -> int:
    return (-(-tick // _BLOCK) - _BLOCKS) * _BLOCK
