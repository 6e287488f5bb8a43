"""Helpers for arrays that have a row for each page or host."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Singles = NDArray[np.float32]

GOLDEN = 0.6180339887498949  # its multiples, less their whole parts, are spread most evenly
MANY_PAGES = 250_000  # beyond which memory counts for more than the last bit of speed

WHOLE = slice(None)
_PART = 65_536  # pages; with fewer, a plan spends longer waiting for Python's lock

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


def real_type(pages: int) -> Any:
    """For a column that may be rounded in a large crawl."""
    return np.float32 if pages > MANY_PAGES else np.float64


def chunks(length: int, size: int = 8192) -> Iterator[slice]:
    """Pieces whose temporaries stay in the processor's cache, however large the crawl."""
    return (slice(start, start + size) for start in range(0, length, size))


def parts(pages: int) -> Iterator[slice]:
    """The whole of a small crawl, or a large one in pieces, so that its temporaries stay small."""
    return iter([WHOLE]) if pages <= MANY_PAGES else chunks(pages, _PART)


def columns_by_parts(
    pages: int, compute: Callable[[slice], Sequence[NDArray[Any]]]
) -> Sequence[NDArray[Any]]:
    """What `compute` gives for each of the `parts`, joined. It may leave pages out."""
    if pages <= MANY_PAGES:
        return compute(WHOLE)
    columns: list[NDArray[Any]] = []
    end = 0
    for pieces in map(compute, parts(pages)):
        columns = columns or [np.empty(pages, piece.dtype) for piece in pieces]
        start, end = end, end + len(pieces[0])
        for column, piece in zip(columns, pieces, strict=True):
            column[start:end] = piece
    return [column[:end] for column in columns]


def by_parts(pages: int, compute: Callable[[slice], NDArray[_Kind]]) -> NDArray[_Kind]:
    return columns_by_parts(pages, lambda part: [compute(part)])[0]


def of_rows(values: NDArray[np.float64] | float, rows: Any) -> NDArray[np.float64] | float:
    """For a column in whose place one value may stand."""
    return values[rows] if isinstance(values, np.ndarray) else values


def fraction(values: NDArray[Any]) -> NDArray[np.float64]:
    """`values % 1`, which takes several times as long."""
    return np.asarray(values - np.floor(values))


def run_starts(keys: NDArray[np.integer]) -> NDArray[np.intp]:
    """Where each run of equal keys begins."""
    begins = np.ones(len(keys), dtype=bool)
    begins[1:] = keys[1:] != keys[:-1]
    return begins.nonzero()[0]
