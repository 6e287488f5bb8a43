"""Random draws addressed by key, so that no draw depends on which others were made."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scheduler.core.snapshot import Floats, Indexes

Keys = NDArray[np.uint64]

_POISSON_CDF = np.cumsum([math.exp(-1) / math.factorial(count) for count in range(17)])


def seed_key(seed: int, purpose: str) -> Keys:
    sequence = np.random.SeedSequence([seed, *purpose.encode()])
    return sequence.generate_state(1, np.uint64).astype(np.uint64)


def subkeys(keys: Keys, numbers: ArrayLike) -> Keys:
    """The numbered outputs of SplitMix64 generators that start at `keys`."""
    steps = np.atleast_1d(numbers).astype(np.uint64) + np.uint64(1)
    mixed = keys + steps * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


def uniform(keys: Keys) -> Floats:
    """One number in [0, 1) for each key."""
    return (keys >> np.uint64(11)) * 2.0**-53


def ranges(first: Indexes, counts: Indexes) -> tuple[Indexes, Indexes]:
    """For each row, `count` whole numbers from `first` on: the rows and the numbers."""
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, np.arange(len(rows)) + (first - np.cumsum(counts) + counts)[rows]


def poisson_events(
    keys: Keys, rates: Floats, start: Floats | float, end: Floats | float
) -> tuple[Indexes, Floats, Keys]:
    """The events in (start, end] of one Poisson process for each key: rows, times and keys.

    Time is cut into cells that expect one event each, and a cell's events follow from its number.
    So any window can be drawn without drawing what came before it.
    """
    first = np.floor(rates * start).astype(np.int64)
    last = np.floor(rates * end).astype(np.int64)
    rows, cells = ranges(first, np.where((rates > 0) & (last >= first), last - first + 1, 0))
    cell_keys = subkeys(keys[rows], cells)
    counts = np.searchsorted(_POISSON_CDF, uniform(cell_keys), side="right")
    cell_of, numbers = ranges(np.zeros_like(counts), counts)
    event_keys = subkeys(cell_keys[cell_of], numbers)
    rows = rows[cell_of]
    with np.errstate(over="ignore"):  # a rate next to 0 puts its first event at infinity
        times = (cells[cell_of] + uniform(event_keys)) / rates[rows]
    inside = (times > np.broadcast_to(start, rates.shape)[rows]) & (
        times <= np.broadcast_to(end, rates.shape)[rows]
    )
    return rows[inside], times[inside], event_keys[inside]


def spell_start(keys: Keys, spells: Indexes, length: float) -> Floats:
    """Spell k starts at a random time between k − 1 and k lengths, so spell 0 covers time 0."""
    return (spells - uniform(subkeys(keys, spells))) * length


def spell_at(keys: Keys, times: Floats, length: float) -> Indexes:
    spells = np.floor(times / length).astype(np.int64) + 1
    return spells - (times <= spell_start(keys, spells, length))
