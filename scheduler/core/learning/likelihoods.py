"""The largest thing that is learnt of a page: the likelihood of each rate on the grid."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scheduler.core.learning.columns import MANY_PAGES, Singles, chunks
from scheduler.core.snapshot import Indexes

_LOST_BITS = 15  # of a float32. With its sign they leave 16, which are exact to 0.2%.


class Likelihoods:
    """A row of positive numbers for each page. A large crawl keeps them in half the space."""

    def __init__(self, cells: int) -> None:
        self._rows: NDArray[Any] = np.ones((0, cells), np.float32)

    def __len__(self) -> int:
        """There may be rows to spare."""
        return len(self._rows)

    def grow(self, pages: int) -> None:
        if pages > (have := len(self._rows)):
            old = Likelihoods(0)
            old._rows, shape = self._rows, (max(pages, have * 9 // 8), self._rows.shape[1])
            self._rows = np.empty(shape, np.uint16 if pages > MANY_PAGES else np.float32)
            self._reset(slice(have, None))
            for part in chunks(have):
                rows = old.take(part)
                self.put(slice(part.start, part.start + len(rows)), rows)

    def borrow(self, pages: int) -> "Likelihoods":
        """The first rows, reset, in the same memory."""
        part = Likelihoods(0)
        part._rows = self._rows[:pages]
        part._reset(slice(None))
        return part

    def _reset(self, pages: slice) -> None:
        self.put(pages, np.ones(1, np.float32))

    def take(self, pages: Indexes | slice) -> Singles:
        rows = self._rows[pages].copy() if isinstance(pages, slice) else self._rows.take(pages, 0)
        if rows.dtype == np.float32:
            return rows
        return np.asarray(np.left_shift(rows, _LOST_BITS, dtype=np.uint32)).view(np.float32)

    def put(self, pages: Indexes | slice, rows: Singles) -> None:
        if self._rows.dtype == np.float32:
            self._rows[pages] = rows
        else:
            bits = rows.astype(np.float32, copy=False).view(np.uint32)
            self._rows[pages] = (bits + (1 << _LOST_BITS - 1)) >> _LOST_BITS
