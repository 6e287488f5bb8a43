"""What one page's own visits say about its change rate, with nothing borrowed from other pages."""

from math import inf, nan
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from scheduler.model.estimators import maximum_likelihood

_DROP = 1.9207  # of the log-likelihood at the ends of a 95% interval
_NOTHING_SEEN = 2.9957  # changes expected where seeing none has a chance of 5%
_TELLING_CHANGES = 2


class RateInterval(NamedTuple):
    """A page's estimated change rate, with the ends of its confidence interval."""

    rate: float
    low: float
    high: float


def is_guess(visits: int, changes: int) -> bool:
    """Whether a page's rate rests on other pages and on dates more than on its own visits.

    If every revisit found a change, they set no upper bound.
    """
    return not _TELLING_CHANGES <= changes < visits - 1


def rate_interval(
    gap: ArrayLike, changed: ArrayLike, change_age: ArrayLike | None = None
) -> RateInterval:
    """The bias-reduced rate, and a 95% likelihood interval; all NaN without a visit.

    `change_age` is NaN where no trusted date tells it. `high` is infinite if every visit found an
    undated change.
    """
    gaps, found = np.asarray(gap, dtype=np.float64), np.asarray(changed, dtype=bool)
    ages = np.full(len(gaps), nan) if change_age is None else np.asarray(change_age, np.float64)
    gaps, found, ages = gaps[gaps > 0], found[gaps > 0], ages[gaps > 0]
    if not len(gaps):
        return RateInterval(nan, nan, nan)
    if not found.any():
        return RateInterval(0.0, 0.0, _NOTHING_SEEN / float(gaps.sum()))

    dated = found & ~np.isnan(ages)
    quiet = gaps[~found].sum() + np.clip(ages, 0, gaps)[dated].sum()
    rate = maximum_likelihood(gaps, found, ages, reduce_bias=True)
    rates = min(rate, 1e6 / gaps.min()) * np.geomspace(1e-4, 1e4, 4001)
    score = np.log(-np.expm1(-np.outer(rates, gaps[found & ~dated]))).sum(axis=1)
    score += dated.sum() * np.log(rates) - quiet * rates
    inside = rates[score >= score.max() - _DROP]
    return RateInterval(rate, float(inside[0]), float(inside[-1]) if quiet else inf)
