"""The wait for each page's next change, in three numbers.

If a page's rate is gamma distributed, that wait has the density m·(1 + w·k·t)^(−1/w). Here m is
the mean rate, k sets the scale of time, and the shape w runs from 0 (the rate is known) to 1
(hardly anything is). All that planning needs is an integral of this density, read from a table,
so a plan costs a few operations for each page however fine the grid of rates is.
"""

from functools import cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from scheduler.core.learning.columns import Singles, chunks
from scheduler.core.snapshot import Flags, Floats, Indexes
from scheduler.settings import Objective

NEAR, FAR = 0.35, 3.0  # the gaps, in cycles, at which an outlook matches the posterior

_SHAPES = 128
_CELLS = 1024
_LOG_TIME = np.linspace(-9.0, 16.0, _CELLS + 1)
_AT_ONCE = 65_536
_NEVER = 1e4  # a log time


class Outlook(NamedTuple):
    """The distribution of the wait for each page's next change."""

    log_rate: Singles  # m
    log_scale: Singles  # k
    row: NDArray[np.uint8]  # w, as its row in every table

    @classmethod
    def known(cls, rate: Floats) -> Self:
        log_rate = np.log(np.clip(rate, 1e-12, 1e12)).astype(np.float32)
        return cls(log_rate, log_rate, np.zeros(len(rate), np.uint8))

    @classmethod
    def matching(cls, near: Singles, far: Singles) -> Self:
        """From the hazards (−log of the chance of no change) over NEAR and over FAR."""
        doubts, reaches = _doubt_table()
        cell = ((far / near - 1) * (_CELLS / (FAR / NEAR - 1))).astype(np.int32)
        doubt = doubts.take(cell, mode="clip")
        rate = near / reaches.take(cell, mode="clip")
        scale = rate + doubt
        row = (doubt / scale * (_SHAPES - 1) + 0.5).astype(np.uint8)
        return cls(np.log(rate), np.log(scale), row)

    def of(self, pages: Flags | Indexes | slice) -> Self:
        return type(self)(self.log_rate[pages], self.log_scale[pages], self.row[pages])

    def slowed(self, factor: Singles) -> Self:
        shift = np.log(factor)
        return type(self)(self.log_rate + shift, self.log_scale + shift, self.row)

    def stale_chance(self, gap: Singles) -> Singles:
        return np.minimum(np.exp(self._integral("stale", 1, gap)), 1)

    def age(self, gap: Singles) -> Singles:
        return np.exp(self._integral("age", 2, gap))

    def mean_staleness(self, interval: Singles) -> Singles:
        staleness: Singles = np.minimum(self.age(interval) / interval, 1)
        return staleness

    def mean_age(self, interval: Singles) -> Singles:
        age: Singles = np.exp(self._integral("total age", 3, interval) - np.log(interval))
        return age

    def log_worth(self, gap: Singles, objective: Objective) -> Singles:
        """The threshold at which `gap` is the best interval: the posterior mean of U."""
        return self._integral(f"{objective} gain", POWER[objective] + 1, gap)

    def log_interval(self, log_worth: Singles, objective: Objective) -> Singles:
        """The inverse of `log_worth`; huge where no visit is ever worth that much."""
        scaled = log_worth - self.log_rate + (POWER[objective] + 1) * self.log_scale
        return _inverse_table(f"{objective} gain").at(self.row, scaled) - self.log_scale

    def _integral(self, name: str, order: int, gap: Singles) -> Singles:
        scaled = _table(name).at(self.row, np.log(gap) + self.log_scale)
        return scaled + self.log_rate - order * self.log_scale


# A threshold is a time for freshness, and a time squared for age.
POWER: dict[Objective, int] = {"freshness": 1, "age": 2}


class _ShapeTable:
    """A tabulated function for each shape, linear within a cell and beyond the grid's ends."""

    def __init__(self, grid: Floats, values: Floats) -> None:
        self._start, self._density = float(grid[0]), float(1 / (grid[1] - grid[0]))
        self._values = values[:, :-1].astype(np.float32).ravel()
        self._slopes = np.diff(values).astype(np.float32).ravel()

    def at(self, row: NDArray[np.uint8], x: Singles) -> Singles:
        result = np.empty(len(x), np.float32)
        for part in chunks(len(x), _AT_ONCE):
            position = (x[part] - self._start) * self._density
            whole = np.minimum(np.maximum(np.floor(position), 0), _CELLS - 1)
            cell = (whole + row[part] * np.float32(_CELLS)).astype(np.intp)
            result[part] = self._values.take(cell) + (position - whole) * self._slopes.take(cell)
        return result


@cache
def _log_integrals() -> dict[str, Floats]:
    # Starting far below the table makes the part that is left out vanish.
    step = _LOG_TIME[1] - _LOG_TIME[0]
    time = np.exp(_LOG_TIME[0] + step * np.arange(-_CELLS // 2, _CELLS + 1))
    shape = np.linspace(1e-9, 1, _SHAPES)[:, None]

    def integral(values: Floats) -> Floats:
        # Exact wherever the values follow a power of time.
        heights = values * time + 1e-300
        growth = np.diff(np.log(heights), prepend=np.log(heights[:, :1])) + 1e-12
        return np.cumsum(step * heights * -np.expm1(-growth) / growth, axis=1)

    density = np.exp(-np.log1p(shape * time) / shape)
    stale = integral(density)
    age = integral(stale)
    integrals = {
        "stale": stale,
        "age": age,
        "total age": integral(age),
        "freshness gain": integral(time * density),
        "age gain": integral(time * stale),
    }
    return {name: np.log(values[:, -_CELLS - 1 :]) for name, values in integrals.items()}


@cache
def _table(name: str) -> _ShapeTable:
    return _ShapeTable(_LOG_TIME, _log_integrals()[name])


@cache
def _inverse_table(name: str) -> _ShapeTable:
    rows = _log_integrals()[name]
    grid = np.linspace(rows[:, 0].max(), min(rows.max(), 20.0), _CELLS + 1)
    values = np.array([np.interp(grid, row, _LOG_TIME, right=_NEVER) for row in rows])
    return _ShapeTable(grid, values)


@cache
def _doubt_table() -> tuple[Singles, Singles]:
    """By the ratio of the two hazards: w·k, and the near hazard for each unit of m."""
    doubt = np.geomspace(1e3, 1e-5, 4096)
    ratios = 1 + (np.arange(_CELLS) + 0.5) * (FAR / NEAR - 1) / _CELLS
    doubt = np.interp(ratios, np.log1p(doubt * FAR) / np.log1p(doubt * NEAR), doubt)
    return doubt.astype(np.float32), (np.log1p(doubt * NEAR) / doubt).astype(np.float32)
