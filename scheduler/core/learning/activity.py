"""Each site's activity: bulk edits that change a share of its pages, whatever their own rates.

Time is cut into ticks. An edit may fall on any tick, and adds a hazard of one of a few sizes to
every page whose gap spans that tick. The ticks are grouped in blocks with at most one edit each,
so the posterior over a block's edit is exact given the other blocks. Recent blocks stay open and
are revised in turn as visits come in. When a block closes, its edit counts towards how often the
site makes edits of that size.
"""

from typing import NamedTuple, Self

import numpy as np

from scheduler.core.learning.columns import Singles, grown
from scheduler.core.snapshot import Flags, Indexes

TICKS = 32  # in a cycle
BLOCK = 8  # ticks
BLOCKS = 8  # open at once

_SIZES = np.array([0.04, 0.15, 0.5, 1.4, 4.0], np.float32)
_FIRST_GUESS = np.array([0.01, 0.005, 0.003, 0.003, 0.003])  # edits a cycle
_CRAWL_STRENGTH = 10.0  # cycles' worth of weight that the first guess has for the crawl
_SITE_STRENGTH = 20.0  # and that the crawl has for a site
_MEMORY = 200.0  # cycles
_UNKNOWN = 2**40  # a tick after all others
_FLOOR = 1e-4  # of a gap's other hazard, so that one change never proves an edit


class Spans(NamedTuple):
    """Gaps, as the ticks from `first` up to but not including `end`."""

    site: Indexes
    first: Indexes
    end: Indexes
    hazard: Singles  # from all causes but the open blocks

    def of(self, rows: Flags) -> "Spans":
        return Spans(self.site[rows], self.first[rows], self.end[rows], self.hazard[rows])

    def plus(self, other: "Spans") -> "Spans":
        return Spans(
            np.append(self.site, other.site),
            np.append(self.first, other.first),
            np.append(self.end, other.end),
            np.append(self.hazard, other.hazard),
        )


class Activity:
    def __init__(self, tick: int) -> None:
        """`tick` is the first that is still to come."""
        self.tick = tick
        self._start = _window_start(tick)
        self._turn, self._learnt_to = 0, tick
        window = BLOCK * BLOCKS
        # Tables have a column for each site.
        self._total = np.zeros((window + 1, 1), np.float32)  # hazard before each open tick
        self._quiet = np.zeros((window + 1, 1), np.int32)  # steps in the count of unchanged gaps
        self._edits = np.zeros((len(_SIZES), 1), np.float32)
        self._watched = np.zeros(1, np.float32)  # cycles
        none = np.zeros(0, np.int64)
        self._changes = Spans(none, none, none, np.zeros(0, np.float32))
        # For each page: the first tick since its last visit, and the hazard of the closed blocks.
        self._since = np.zeros(0, np.int64)
        self._closed = np.zeros(0, np.float32)
        self._set_frequencies()

    def grow(self, pages: int, sites: int) -> None:
        self._since = grown(self._since, pages, _UNKNOWN)
        self._closed = grown(self._closed, pages)
        if sites > len(self._watched):
            self._total = grown(self._total, sites, axis=1)
            self._quiet = grown(self._quiet, sites, axis=1)
            self._edits = grown(self._edits, sites, axis=1)
            self._watched = grown(self._watched, sites)
            self._set_frequencies()

    def restarted(self, tick: int, site: Indexes) -> "Activity":
        """For ticks of another length. Only the hazard that the pages have met is kept."""
        fresh = Activity(tick)
        fresh.grow(len(site), len(self._watched))
        fresh._closed = self.pending(site)
        return fresh

    def _set_frequencies(self) -> None:
        crawl = (self._edits.sum(axis=1) + _CRAWL_STRENGTH * _FIRST_GUESS) / (
            self._watched.sum() + _CRAWL_STRENGTH
        )
        frequency = (self._edits + _SITE_STRENGTH * crawl[:, None]) / (
            self._watched + _SITE_STRENGTH
        )
        self._log_odds = np.log(frequency / TICKS + 1e-12).astype(np.float32)
        # The changes a cycle that bulk edits bring to each of a site's pages.
        self.rate: Singles = (-np.expm1(-_SIZES) @ frequency).astype(np.float32)

    def advance(self, tick: int, site: Indexes) -> None:
        """Move on until `tick` is the first that is still to come."""
        while self.tick < tick:
            if self.tick == self._start + BLOCK * BLOCKS:
                self._close_block(site)
                self._skip_idle_blocks(tick, site)
            at = self.tick - self._start
            count = min(tick - self.tick, BLOCK * BLOCKS - at)
            ahead = np.minimum(np.arange(1, len(self._total) - at, dtype=np.float32), count)
            self._total[at + 1 :] += ahead[:, None] * (self.rate / TICKS)
            self.tick += count

    def _skip_idle_blocks(self, tick: int, site: Indexes) -> None:
        idle = _window_start(tick) - self._start
        if idle > 0 and not len(self._changes.site) and not self._quiet.any():
            ticks = np.clip(self._start + idle - np.maximum(self._since, self._start), 0, None)
            self._closed += ticks * (self.rate / TICKS)[site]
            self._start += idle
            self.tick += idle

    def _close_block(self, site: Indexes) -> None:
        fade = np.float32(1 - BLOCK / TICKS / _MEMORY)
        watched = np.count_nonzero(self._quiet[:BLOCK], axis=0) > 0
        watched[self._changes.site[self._changes.first < self._start + BLOCK]] = True
        self._edits = self._edits * fade + self._revise(0) * watched
        self._watched = self._watched * fade + watched * np.float32(BLOCK / TICKS)
        self._set_frequencies()

        end = self._start + BLOCK
        self._closed += self._between(site, np.minimum(self._since, end), end)
        rows = self._changes.of(self._changes.end > end)
        closed = self._between(rows.site, np.minimum(rows.first, end), end)
        self._changes = rows._replace(hazard=rows.hazard + closed)
        self._start = end
        self._total[:-BLOCK] = self._total[BLOCK:] - self._total[BLOCK]
        self._total[-BLOCK:] = self._total[-BLOCK - 1]
        self._quiet[BLOCK] += self._quiet[:BLOCK].sum(axis=0, dtype=np.int32)
        self._quiet[:-BLOCK] = self._quiet[BLOCK:]
        self._quiet[-BLOCK:] = 0

    def _cells(self, site: Indexes, tick: Indexes | int) -> Indexes:
        cells: Indexes = np.maximum(tick - self._start, 0) * len(self._watched) + site
        return cells

    def _between(self, site: Indexes, first: Indexes, end: Indexes | int) -> Singles:
        total: Singles = self._total.take(self._cells(site, end))
        total -= self._total.take(self._cells(site, first))
        return np.maximum(total, 0)

    def closed(self, page: Indexes, first: Indexes) -> Singles:
        """The hazard of the closed blocks, for gaps of these pages that begin at `first`."""
        return self._closed[page] * (first < self._start)

    def open(self, spans: Spans) -> Singles:
        """The hazard of the open blocks."""
        return self._between(spans.site, spans.first, spans.end)

    def pending(self, site: Indexes) -> Singles:
        """For every page, the hazard since its last visit."""
        return self._closed + self._between(site, np.minimum(self._since, self.tick), self.tick)

    def visited(self, page: Indexes | slice, tick: Indexes) -> None:
        """`tick` is the first after each page's last visit."""
        self._closed[page] *= self._since[page] >= tick
        self._since[page] = tick

    def learn(self, unchanged: Spans, changed: Spans) -> None:
        quiet = self._quiet.reshape(-1)
        np.add.at(quiet, self._cells(unchanged.site, unchanged.first), np.int32(1))
        np.add.at(quiet, self._cells(unchanged.site, unchanged.end), np.int32(-1))
        spanning = changed.end > np.maximum(changed.first, self._start)
        self._changes = self._changes.plus(changed.of(spanning))

        # The newest blocks take in the news, and the older ones take turns to catch up.
        newest = (self.tick - 1 - self._start) // BLOCK
        recent = min(max(newest - (self._learnt_to - 1 - self._start) // BLOCK, 1) + 1, BLOCKS)
        self._turn, self._learnt_to = self._turn + 1, self.tick
        for back in range(recent):
            self._revise(newest - back)
        if recent < BLOCKS:
            self._revise(newest - recent - self._turn % (BLOCKS - recent))

    def _revise(self, block: int) -> Singles:
        """Work out a block's posterior anew. Returns the chance of an edit of each size."""
        sites, low = len(self._watched), block * BLOCK
        start = self._start + low
        ticks = min(BLOCK, self.tick - start)
        rows = self._changes
        rows = rows.of((rows.first < start + ticks) & (rows.end > start))
        first, end = np.maximum(rows.first, start), np.minimum(rows.end, start + ticks)
        others = np.maximum(self.open(rows) - self._between(rows.site, first, end), 0) + rows.hazard
        gain = np.log(
            1 - np.expm1(-_SIZES)[:, None] / np.expm1(np.minimum(others + _FLOOR, 30))
        ).ravel()

        # Each gap's log-likelihood ratio counts for every tick that it spans.
        plane = (ticks + 1) * sites
        origin = np.arange(0, len(_SIZES) * plane, plane)[:, None] + (rows.site - start * sites)
        steps = np.bincount((origin + first * sites).ravel(), gain, len(_SIZES) * plane)
        steps = steps - np.bincount((origin + end * sites).ravel(), gain, len(_SIZES) * plane)
        score = steps.reshape(len(_SIZES), -1, sites)[:, :ticks].cumsum(axis=1).astype(np.float32)
        unchanged = self._quiet[: low + ticks].cumsum(axis=0)[low:].astype(np.float32)
        score += self._log_odds[:, None] - _SIZES[:, None, None] * unchanged

        best = np.maximum(score.max(axis=(0, 1)), 0)
        chance = np.exp(np.maximum(score - best, -40))
        chance /= chance.sum(axis=(0, 1)) + np.exp(-best)
        hit = (-np.expm1(-_SIZES) @ chance.reshape(len(_SIZES), -1)).reshape(ticks, sites)
        after = -np.log1p(-hit[::-1].cumsum(axis=0)[::-1])  # hazard from each tick to the end
        total = self._total
        total[low + ticks :] += total[low] + after[0] - total[low + ticks]
        total[low + 1 : low + ticks] = total[low + ticks] - after[1:]
        result: Singles = chance.sum(axis=1)
        return result

    def adopt(self, other: Self, pages: Indexes, sites: Indexes) -> None:
        """Take over what `other`, at the same tick, knows of `pages` and of `sites`."""
        self._since[pages], self._closed[pages] = other._since, other._closed
        self._total[:, sites], self._quiet[:, sites] = other._total, other._quiet
        self._edits[:, sites], self._watched[sites] = other._edits, other._watched
        kept = self._changes.of(~np.isin(self._changes.site, sites))
        self._changes = kept.plus(other._changes._replace(site=sites[other._changes.site]))
        self._set_frequencies()


def _window_start(tick: int) -> int:
    return (-(-tick // BLOCK) - BLOCKS) * BLOCK
