"""Logged fetches as they are stored, and what they say about changes.

A fetch is kept as it was logged, and is compared with the one before only when it is read. So
logs may come in any order, and may overlap.
"""

import re
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_digest

from store.run.evidence import StoredEvidence

KEPT_FETCHES = 1000  # of each page, the latest
FETCH = np.dtype([("time", "<f8"), ("told", "u1"), ("mark", "<u8")])  # 17 bytes, as stored

_HEX = re.compile(r"[0-9a-fA-F]+").fullmatch


class Told(IntEnum):
    """What a logged fetch tells of its page. Of two at one moment, the higher is kept."""

    FAILED = 0
    GONE = 1  # or moved for good
    NOTHING = 2  # it brought the page, and the log does not say whether that had changed
    SAME = 3
    ETAG = 4
    CHANGED = 5
    HASH = 6


def hash_mark(text: str) -> bytes:
    """The eight bytes that stand for another crawler's hash."""
    text = text.strip()
    return xxh3_64_digest((text.lower() if _HEX(text) else text).encode(errors="replace"))


class Fetches(NamedTuple):
    """Logged fetches of several pages, sorted by page and time."""

    page: NDArray[np.int64]
    rows: NDArray[Any]  # of FETCH

    @classmethod
    def unpack(cls, pages: Sequence[int], packed: Sequence[bytes]) -> Self:
        counts = np.array([len(data) // FETCH.itemsize for data in packed], np.int64)
        return cls(np.array(pages, np.int64).repeat(counts), np.frombuffer(b"".join(packed), FETCH))

    def pack(self) -> dict[int, bytes]:
        data, ends = self.rows.tobytes(), np.flatnonzero(self._is_last())
        cuts = [0, *((ends + 1) * FETCH.itemsize).tolist()]
        pages = self.page[ends].tolist()
        return {page: data[a:b] for page, a, b in zip(pages, cuts, cuts[1:], strict=False)}

    def of(self, chosen: NDArray[Any]) -> "Fetches":
        return Fetches(self.page[chosen], self.rows[chosen])

    def merged(self, others: "Fetches") -> tuple["Fetches", int]:
        """These and `others`, which need not be sorted, and how many of those were new."""
        both = Fetches(np.append(self.page, others.page), np.concatenate([self.rows, others.rows]))
        order = np.lexsort((both.rows["mark"], both.rows["told"], both.rows["time"], both.page))
        both = both.of(order)
        ends = np.flatnonzero(both._is_last() | (np.diff(both.rows["time"], append=0) != 0))
        known = np.diff((order < len(self.page)).cumsum()[ends], prepend=0) > 0
        kept = _among_latest(both.page[ends], KEPT_FETCHES)
        return both.of(ends[kept]), int(np.count_nonzero(kept & ~known))

    def latest(self, count: int) -> "Fetches":
        return self.of(_among_latest(self.page, count))

    def living_pages(self) -> NDArray[np.int64]:
        """Those that were there when their server last gave a clear answer."""
        last = self.of(self.rows["told"] != Told.FAILED).latest(1)
        living: NDArray[np.int64] = last.page[last.rows["told"] != Told.GONE]
        return living

    def evidence(self) -> StoredEvidence:
        """A row for each fetch that shows whether its page had changed since the one before."""
        clear = self.of(self.rows["told"] != Told.FAILED)
        told = clear.rows["told"]
        # A hash can be held against an older one, but a verdict is about the very last fetch.
        verdict = (told == Told.SAME) | (told == Told.CHANGED)
        page, rows = clear.of((told != Told.NOTHING) | np.roll(verdict, -1))
        time, told, mark = rows["time"], rows["told"], rows["mark"]

        follows = np.diff(page, prepend=-1) == 0
        follows &= np.roll(told, 1) != Told.GONE
        # The latest earlier fetch that may have brought other content.
        anchors = np.where((told != Told.SAME) | ~follows, np.arange(len(page)), 0)
        anchor = np.roll(np.maximum.accumulate(anchors), 1)
        compared = ((told == Told.HASH) | (told == Told.ETAG)) & (told[anchor] == told)
        changed = (told == Told.CHANGED) | (compared & (mark[anchor] != mark))
        telling = follows & (compared | (told == Told.SAME) | (told == Told.CHANGED))
        gap = np.diff(time, prepend=0)
        undated = np.full(np.count_nonzero(telling), np.nan)
        return StoredEvidence(
            page[telling], time[telling], gap[telling], changed[telling], undated, undated
        )

    def _is_last(self) -> NDArray[np.bool_]:
        return np.asarray(np.diff(self.page, append=-1) != 0)


def _among_latest(page: NDArray[np.int64], count: int) -> NDArray[np.bool_]:
    return np.asarray(np.searchsorted(page, page, "right") - np.arange(len(page)) <= count)
