"""Stable orders, several times faster than `argsort` gives them.

numpy sorts plain integers with vector instructions, so each key carries its row in its low bits.
"""

import numpy as np
from numpy.typing import NDArray

from scheduler.core.learning.columns import narrow, parts
from scheduler.core.snapshot import Indexes

_FEW = 500  # rows, below which the packing costs more than it saves
_SPARE_BITS = 29  # of a float64 that holds a float32


def order_of_groups(group: Indexes) -> Indexes:
    """The stable order of numbers from 0 to 2³¹."""
    if len(group) < _FEW:
        return group.argsort(kind="stable")
    bits = len(group).bit_length()
    return _sorted_rows(np.left_shift(group, bits, dtype=np.int64), bits)


def order_of(values: NDArray[np.floating], within: Indexes | None = None) -> Indexes:
    """The stable order of `values`, or of the groups `within` and then of each one's values."""
    if len(values) < _FEW:
        order = values.argsort(kind="stable")
    else:
        bits = len(values).bit_length()
        keys = np.add(values, 0.0, dtype=np.float64).view(np.int64)  # −0.0 becomes 0.0
        for part in parts(len(keys)):  # so that negative floats rise as integers too
            keys[part] ^= (keys[part] >> 63) & (2**63 - 1)
        keys &= -1 << bits
        order = narrow(_sorted_rows(keys, bits), len(keys))
        del keys
        # Only values that differ in the lost bits are out of place, which timsort mends quickly.
        if values.dtype != np.float32 or bits > _SPARE_BITS:
            order = order[values[order].argsort(kind="stable")]
    return order if within is None else order[order_of_groups(within[order])]


def _sorted_rows(keys: Indexes, bits: int) -> Indexes:
    for part in parts(len(keys)):
        keys[part] |= np.arange(*part.indices(len(keys)))
    keys.sort()
    keys &= (1 << bits) - 1
    return keys
