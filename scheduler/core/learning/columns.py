"""Helpers for arrays that have a row for each page or host."""

from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Singles = NDArray[np.float32]

GOLDEN = 0.6180339887498949  # its multiples, less their whole parts, are spread most evenly
MANY_PAGES = 250_000  # beyond which memory counts for more than the last bit of speed

_Kind = TypeVar("_Kind", bound=np.generic)


def grown(column: NDArray[_Kind], length: int, fill: float = 0, axis: int = 0) -> NDArray[_Kind]:
    """The column, with `fill` appended along `axis` up to `length`."""
    have = column.shape[axis]
    if length <= have:
        return column
    shape = (*column.shape[:axis], length, *column.shape[axis + 1 :])
    result = np.full(shape, fill, column.dtype)
    result[(slice(None),) * axis + (slice(have),)] = column
    return result


def narrow(indexes: NDArray[np.integer], pages: int) -> NDArray[np.int64]:
    """For use as indexes: in half the space in a large crawl, though numpy is then slower."""
    small: Any = np.int32 if pages > MANY_PAGES else np.int64
    return indexes.astype(small, copy=False)


def chunks(length: int, size: int = 8192) -> Iterator[slice]:
    """Pieces whose temporaries stay in the processor's cache, however large the crawl."""
    return (slice(start, start + size) for start in range(0, length, size))


def run_starts(keys: NDArray[np.integer]) -> NDArray[np.intp]:
    """Where each run of equal keys begins."""
    begins = np.ones(len(keys), dtype=bool)
    begins[1:] = keys[1:] != keys[:-1]
    return begins.nonzero()[0]
