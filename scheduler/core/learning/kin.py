"""Pages that tend to be edited together: a section's, and those with one name in several folders.

A page's kin are its host's pages within a few distances of it in order of URL, and its namesakes,
such as its other versions and translations. For each of these circles a page has a *lead*: a
running mean of how many were found changed, in time that its own last visit does not cover.
What a lead is worth is learnt in `blend.py`.
"""

import numpy as np
from numpy.typing import NDArray

from scheduler.core.learning.columns import Singles, chunks, grown, narrow
from scheduler.core.learning.hints import PLACE_BYTES
from scheduler.core.snapshot import Floats, Indexes
from scheduler.core.sorting import order_of_groups

_CIRCLES = ((1, 2.0), (4, 4.0), (16, 8.0), (64, 16.0))  # distance, and visits that a mean spans
CIRCLES = len(_CIRCLES) + 1
_SECTION = 4  # the distance within which pages have a say in each other's rates


class Kin:
    """Each page's place among its host's pages, and the leads that their visits give it."""

    def __init__(self) -> None:
        self.leads = np.zeros((CIRCLES, 0), np.float32)
        self._order = np.zeros(0, np.int64)
        self._named = False

    def grow(self, host: Indexes, place: NDArray[np.bytes_], name: NDArray[np.uint32]) -> None:
        self.leads = grown(self.leads, len(host), axis=1)
        self._named = bool(name.any())
        if not self._named:
            return
        # The old order makes the sort quick.
        order = np.append(self._order, np.arange(len(self._order), len(host)))
        keys = np.empty(len(host), [("host", ">u4"), ("place", place.dtype)])
        for part in chunks(len(host)):
            keys["host"][part], keys["place"][part] = host[order[part]], place[order[part]]
        order = order[keys.view(f"S{4 + PLACE_BYTES}").argsort(kind="stable")]
        del keys
        self._order = narrow(order, len(host))
        self._rank = np.empty(len(host), np.int32)
        self._rank[self._order] = np.arange(len(host))
        sizes = np.bincount(host)
        self._end = np.where(name > 0, sizes.cumsum()[host], self._rank + 1).astype(np.int32)
        self._first = np.where(name > 0, self._end - sizes[host], self._rank).astype(np.int32)

        # Namesakes are numbered from 1. Pages that have none get 0.
        order = order_of_groups((name >> 1).astype(np.int64))
        order = order[order_of_groups(host[order])]
        same = (np.diff(name[order]) == 0) & (np.diff(host[order]) == 0) & (name[order[1:]] > 0)
        follows, followed = np.append(False, same), np.append(same, False)
        self._namesakes = np.empty(len(host), np.int32)
        self._namesakes[order] = (followed & ~follows).cumsum() * (follows | followed)
        self._spans = np.clip(np.sqrt(np.bincount(self._namesakes)), 1.5, 16).astype(np.float32)

    def learn(
        self, page: Indexes, gap: Singles, news: Singles, telling: Singles, elapsed: Singles
    ) -> None:
        """Each visit counts by how `telling` it is, and `news` is as much if it found a change.

        `elapsed` is the time since every page's last visit.
        """
        if not self._named:
            return
        tallies = (news, telling, news / gap, telling / gap)
        rank, namesakes = self._rank[page], self._namesakes[page]
        # For each rank, how many of the pages before it were visited; and the sums over those.
        visited = np.zeros(len(elapsed) + 1, np.int32)
        visited[rank + 1] = 1
        slot = visited.cumsum(out=visited)[rank]
        before = np.zeros((visited[-1] + 1, len(tallies)))
        among = np.zeros((len(self._spans), len(tallies)), np.float32)
        for column, tally in enumerate(tallies):
            before[1:, column] = np.bincount(slot, tally).cumsum()
            among[1:, column] = np.bincount(namesakes, tally, len(among))[1:]
        for part in chunks(len(elapsed), 24_576):
            for leads, (distance, span) in zip(self.leads, _CIRCLES, strict=False):
                first, end = map(visited.take, self._around(part, distance))
                sums = (before.take(end, axis=0) - before.take(first, axis=0)).astype(np.float32)
                _move(leads[part], sums, span, elapsed[part])
            group = self._namesakes[part]
            _move(self.leads[-1, part], among.take(group, 0), self._spans[group], elapsed[part])
        self.leads[:, page] = 0

    def _around(self, pages: slice, distance: int) -> tuple[Indexes, Indexes]:
        rank = self._rank[pages]
        first = np.maximum(rank - distance, self._first[pages], dtype=np.int64)
        return first, np.minimum(rank + distance + 1, self._end[pages], dtype=np.int64)

    def of_section(self, rate: Singles) -> Singles:
        """The typical rate of each page's neighbours, or its own if it has none."""
        if not self._named:
            return rate
        root = np.sqrt(rate)
        before: Floats = np.append(0, root[self._order].cumsum(dtype=np.float64))
        first, end = self._around(slice(None), _SECTION)
        others = end - first - 1
        mean = (before[end] - before[first] - root) / np.maximum(others, 1)
        return np.where(others > 0, mean**2, rate).astype(np.float32)


def _move(leads: Singles, sums: Singles, span: Singles | float, elapsed: Singles) -> None:
    # Of a gap longer than the page's own, only a part is after the page's last visit.
    news, telling = (
        np.maximum(np.minimum(sums[:, i], sums[:, i + 2] * elapsed), 0) for i in (0, 1)
    )
    leads[:] = (leads * span + news) / (span + telling)
