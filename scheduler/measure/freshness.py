"""Freshness and age as random probes measured them."""

import math
from statistics import NormalDist
from typing import NamedTuple

CONFIDENCE = 0.95
# With enough probes any model is provably off. A smaller error than this is not worth a warning.
NEGLIGIBLE_ERROR = 0.01


class Measured(NamedTuple):
    """The freshness that probes found, with its 95% interval."""

    freshness: float  # the share of fresh among the probes that did not fail; NaN without any
    low: float  # NaN without any probe
    high: float
    probes: int  # failed ones included
    unknown: int


class AgeBounds(NamedTuple):
    """The least and the most that the copies' mean age can be, by the probes."""

    low: float
    high: float


def measured_freshness(
    fresh: int, stale: int, unknown: int = 0, *, confidence: float = CONFIDENCE
) -> Measured:
    """Wilson's interval, with failed probes stale at the low end and fresh at the high end.

    Failures need not be random (a host may fail just when it is being edited), so nothing is
    assumed about them.
    """
    probes = fresh + stale + unknown
    if not probes:
        return Measured(math.nan, math.nan, math.nan, 0, 0)
    return Measured(
        fresh / (fresh + stale) if fresh + stale else math.nan,
        wilson(fresh, probes, confidence)[0],
        wilson(fresh + unknown, probes, confidence)[1],
        probes,
        unknown,
    )


def measured_age(age_low_sum: float, age_high_sum: float, known: int) -> AgeBounds:
    """Mean age over the `known` probes that did not fail, where a fresh copy counts as 0.

    These are bounds, not a confidence interval: a probe seldom learns when the first missed
    change came.
    """
    if not known:
        return AgeBounds(math.nan, math.nan)
    return AgeBounds(age_low_sum / known, age_high_sum / known)


def disagrees(predicted: float, measured: Measured) -> bool:
    """Whether the prediction is outside the interval, and off by enough to matter."""
    outside = predicted < measured.low or predicted > measured.high
    return outside and abs(predicted - measured.freshness) > NEGLIGIBLE_ERROR


def wilson(successes: float, trials: float, confidence: float = CONFIDENCE) -> tuple[float, float]:
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    centre = (successes + z * z / 2) / (trials + z * z)
    half = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4) / (trials + z * z)
    return (centre - half if successes > 0 else 0.0, centre + half if successes < trials else 1.0)
