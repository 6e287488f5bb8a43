"""The true freshness over time, as the mock saves it."""

import math

import numpy as np

from scheduler.errors import InputError
from scheduler.inputs.tables import open_table, quoted
from scheduler.views.inputs import Series


def read_truth(path: str) -> Series:
    rows: list[tuple[float, float]] = []
    with open_table(path, ("time", "freshness")) as table:
        for line, (time, freshness) in table:
            if not freshness:
                continue
            share = table.number(freshness, line, "freshness")
            if share > 1:
                raise table.error(line, f"freshness {quoted(freshness)} is above 1; give a share")
            rows.append((table.time(time, line, "time"), share))
    if not rows:
        raise InputError(f"{table.name} has no freshness in it; give a file that `mock` saved")
    times, values = zip(*sorted(rows), strict=True)
    return Series(times, values)


def thinned(series: Series, start: float, end: float, most: int) -> Series:
    """The part from `start` to `end` as at most `most` means, each in the middle of its time."""
    times, values = np.asarray(series.times, dtype=float), np.asarray(series.values, dtype=float)
    if times.size > 1:
        gaps = np.diff(times)
        times = times - np.concatenate([gaps[:1], gaps]) / 2
    inside = (times >= start) & (times <= end) & np.isfinite(values)
    if not inside.any():
        return Series((), ())
    rows = np.column_stack([times, values])[inside]
    size = math.ceil(len(rows) / most)
    groups = [rows[first : first + size] for first in range(0, len(rows), size)]
    return Series(*np.array([group.mean(axis=0) for group in groups]).T.tolist())
