"""The visit rate that each page asks for at a threshold μ. Demand never rises with μ."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Protocol, Self

import numpy as np

from scheduler.model.closed_forms import Floats, age_gain, change_gain
from scheduler.model.roots import Flags

_BLOCK = 16384  # pages at a time, so that the temporaries stay in the processor's cache
_TABLE_STEP = 1 / 1024
_TABLE_START, _TABLE_END = -48.0, 24.0


class Demand(Protocol):
    """The visit rate that each page asks for, which falls as the threshold rises."""

    def at(self, log_threshold: Floats | float) -> Floats: ...

    def of(self, pages: Flags) -> Self: ...


@dataclass(frozen=True, slots=True)
class CurveDemand:
    """A demand in which page i asks for exp(scaleᵢ − curve(log μ + offsetᵢ)) visits."""

    curve: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]  # of the curve; a rough one will do
    scale: Floats
    offset: Floats

    def at(self, log_threshold: Floats | float) -> Floats:
        result = self.offset + log_threshold
        for start in range(0, len(result), _BLOCK):
            block = slice(start, start + _BLOCK)
            np.exp(self.scale[block] - self.curve(result[block]), out=result[block])
        return result

    def guess(self, visit_rate: float) -> float:
        """A log μ at which a typical page asks for roughly `visit_rate`."""
        sample = slice(None, None, len(self.scale) // 1000 + 1)
        return float(
            np.median(self.inverse(self.scale[sample] - np.log(visit_rate)) - self.offset[sample])
        )

    def of(self, pages: Flags) -> Self:
        return replace(self, scale=self.scale[pages], offset=self.offset[pages])


def share_demand(share: Floats) -> CurveDemand:
    """f = share/μ, for positive shares."""
    return CurveDemand(np.positive, np.positive, np.log(share), np.zeros(len(share)))


def optimal_demand(rate: Floats, weight: Floats, objective: str) -> CurveDemand:
    """The f at which one more visit gains exactly μ, for positive rates and weights."""
    log_rate, log_weight = np.log(rate), np.log(weight)
    if objective == "freshness":
        return CurveDemand(
            _log_ratio_for_freshness, _rough_freshness_gain, log_rate, log_rate - log_weight
        )
    if objective == "age":
        return CurveDemand(_log_ratio_for_age, _rough_age_gain, log_rate, 2 * log_rate - log_weight)
    raise ValueError(f"no such objective: {objective!r}")


def _rough_freshness_gain(log_ratio: Floats) -> Floats:
    # No round number: bisecting from one lands on the cut-off, where rounding would split a tie.
    return np.minimum(2 * log_ratio - 1, -1 / np.e)


def _rough_age_gain(log_ratio: Floats) -> Floats:
    return np.minimum(3 * log_ratio, 2 * log_ratio) - 1


def _log_ratio_for_freshness(log_gain: Floats) -> Floats:
    """log r where P(r) is the gain; infinite from a gain of 1, where a page is given up."""
    stretched = np.log(-np.log1p(-np.exp(np.clip(log_gain, -700, -1e-15))))
    log_ratio = _look_up(_freshness_table(), np.maximum(stretched, log_gain))
    log_ratio[log_gain >= 0] = np.inf
    return log_ratio


def _log_ratio_for_age(log_gain: Floats) -> Floats:
    return _look_up(_age_table(), log_gain)


@cache
def _freshness_table() -> tuple[Floats, Floats]:
    """Indexed by log(−log(1 − P)), which has no pole at the cut-off."""

    def stretched_gain(r: Floats) -> Floats:
        return np.where(r < 1, -np.log1p(-change_gain(np.minimum(r, 1))), r - np.log1p(r))

    return _inverse_table(stretched_gain)


@cache
def _age_table() -> tuple[Floats, Floats]:
    return _inverse_table(age_gain)


def _inverse_table(gain: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
    """log r as a line in each cell of an even grid of log gain. Good to about one part in 10⁸."""
    grid = np.arange(_TABLE_START, _TABLE_END, _TABLE_STEP)
    log_ratio = np.linspace(-26, 26, 2048)
    for _ in range(2):  # the first pass puts the second one's nodes almost on the grid
        log_ratio = np.interp(grid, np.log(gain(np.exp(log_ratio))), log_ratio)
        log_ratio = np.concatenate([[-26], log_ratio, [26]])
    slopes = np.diff(log_ratio[1:-1])
    return log_ratio[1:-2] - np.arange(len(slopes)) * slopes, slopes


def _look_up(table: tuple[Floats, Floats], log_gain: Floats) -> Floats:
    """Beyond the table both gains are powers of r, so its end slopes carry on."""
    intercepts, slopes = table
    position = (log_gain - _TABLE_START) * (1 / _TABLE_STEP)
    cell = np.clip(position, 0, len(slopes) - 1).astype(np.intp)
    return intercepts.take(cell) + position * slopes.take(cell)
