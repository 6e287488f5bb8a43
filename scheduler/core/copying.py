"""Copies of the planner's columns, made quickly in memory that was got ready beforehand.

The first touch of fresh memory costs many times the copy itself: at a million pages on a virtual
machine, a tenth of a second for one plan. Another thread can pay that in place of the event loop.
`python -m benchmarks.copying` shows that this pays: 3 ms for the loop, against up to 90 ms.
"""

from array import array
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scheduler.core.learning.columns import chunks


def doubles(values: NDArray[np.float64]) -> "array[float]":
    """A copy whose items Python reads quickly. Other threads can run while it is made."""
    column = array("d")
    for part in chunks(len(values), 65_536):
        column.frombytes(values[part].tobytes())
    return column


class Copier:
    """Copies columns into memory that another thread has already touched."""

    def __init__(self, rows: int = 0, columns: int = 0) -> None:
        """Get memory ready for so many columns of eight-byte values. Any others are just copied."""
        self._ready = [np.ones(rows) for _ in range(columns)]

    def copy(self, column: "array[Any]") -> NDArray[Any]:
        if not self._ready or len(self._ready[-1]) != len(column):
            return np.array(column)
        result = self._ready.pop().view(column.typecode)
        result[:] = np.frombuffer(column, column.typecode)
        return result
