"""Student's intervals over independent repeats: seeds, or long blocks of time."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from scheduler.measure.freshness import CONFIDENCE


class Interval(NamedTuple):
    """A mean with its confidence interval."""

    mean: float
    low: float  # NaN where the repeats cannot say: fewer than two, or one that is not finite
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


def mean_interval(
    values: ArrayLike, *, comparisons: int = 1, confidence: float = CONFIDENCE
) -> Interval:
    """With several `comparisons`, all their intervals hold at once (Bonferroni)."""
    sample = np.asarray(values, dtype=np.float64)
    with np.errstate(invalid="ignore"):
        mean = float(sample.mean()) if len(sample) else math.nan
    if len(sample) < 2 or not math.isfinite(mean):
        return Interval(mean, math.nan, math.nan)
    error = float(sample.std(ddof=1)) / math.sqrt(len(sample))
    half = critical_value(len(sample) - 1, comparisons, confidence) * error
    return Interval(mean, mean - half, mean + half)


def paired_interval(
    a: ArrayLike, b: ArrayLike, *, comparisons: int = 1, confidence: float = CONFIDENCE
) -> Interval:
    """The mean of b − a, where a[i] and b[i] met the same world."""
    with np.errstate(invalid="ignore"):
        differences = np.asarray(b, dtype=np.float64) - np.asarray(a, dtype=np.float64)
    return mean_interval(differences, comparisons=comparisons, confidence=confidence)


def critical_value(freedom: float, comparisons: int = 1, confidence: float = CONFIDENCE) -> float:
    """How many standard errors wide each side of an interval is."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - (1 - confidence) / (2 * comparisons)))
