"""Point estimates of a change rate, from visits that show whether a page changed, not how often."""

import numpy as np
from numpy.typing import ArrayLike

from scheduler.model.closed_forms import Floats

_TOLERANCE = 1e-12
_MOST_STEPS = 100


def bias_reduced(visits: ArrayLike, changes: ArrayLike, interval: ArrayLike = 1.0) -> Floats:
    """From equal gaps. Finite even when every visit found a change."""
    n, x = np.asarray(visits, dtype=np.float64), np.asarray(changes, dtype=np.float64)
    return np.log1p(x / (n - x + 0.5)) / np.asarray(interval, dtype=np.float64)


def last_modified(visits: ArrayLike, changes: ArrayLike, quiet_time: ArrayLike) -> Floats:
    """From trusted dates, corrected for bias.

    `quiet_time` adds up the gaps without a change and the ages of the changes that were found.
    """
    n, x = np.asarray(visits, dtype=np.float64), np.asarray(changes, dtype=np.float64)
    with np.errstate(divide="ignore", invalid="ignore"):
        corrected = x - 1 - x / (n * np.log1p(-x / n))
        return np.where(x > 0, corrected / np.asarray(quiet_time, dtype=np.float64), 0.0)


def maximum_likelihood(
    gap: ArrayLike,
    changed: ArrayLike,
    change_age: ArrayLike | None = None,
    *,
    reduce_bias: bool = False,
) -> float:
    """One page's rate from gaps of any length. See `maximum_likelihood_by_page`."""
    page = np.zeros(np.shape(gap), dtype=np.intp)
    rates = maximum_likelihood_by_page(
        page, gap, changed, change_age, pages=1, reduce_bias=reduce_bias
    )
    return float(rates[0])


def maximum_likelihood_by_page(
    page: ArrayLike,
    gap: ArrayLike,
    changed: ArrayLike,
    change_age: ArrayLike | None = None,
    *,
    pages: int,
    reduce_bias: bool = False,
) -> Floats:
    """Each page's rate from rows of visits in any order; NaN for a page without any.

    `change_age` is the time since the latest change where a trusted date tells, else NaN. The
    estimate is infinite where every visit found an undated change, unless `reduce_bias` adds half
    an unchanged gap of the mean length. For equal gaps that is exactly `bias_reduced`.
    """
    index, gaps = np.asarray(page, dtype=np.intp), np.asarray(gap, dtype=np.float64)
    found = np.asarray(changed, dtype=bool)
    ages = np.full(len(gaps), np.nan) if change_age is None else np.asarray(change_age, float)
    informative = gaps > 0
    dated = informative & found & ~np.isnan(ages)
    undated = informative & found & ~dated

    def by_page(rows: ArrayLike) -> Floats:
        return np.bincount(index, np.asarray(rows, dtype=np.float64), pages).astype(np.float64)

    visits, dated_changes, changes = by_page(informative), by_page(dated), by_page(dated | undated)
    quiet = by_page(np.where(dated, np.clip(ages, 0, gaps), np.where(found, 0, gaps)))
    if reduce_bias:
        quiet += 0.5 * by_page(np.where(dated, 0, gaps)) / np.maximum(visits, 1)

    result = np.where(visits == 0, np.nan, np.where(changes == 0, 0.0, np.inf))
    solvable = (changes > 0) & (quiet > 0)
    rows = undated & solvable[index]
    result[solvable] = _likeliest(
        (np.cumsum(solvable) - 1)[index[rows]], gaps[rows], dated_changes[solvable], quiet[solvable]
    )
    return result


def _likeliest(page: ArrayLike, gap: Floats, dated: Floats, quiet: Floats) -> Floats:
    """Solve Σ t/(e^(λt) − 1) + dated/λ = quiet, over the gaps t with an undated change.

    The left side is log-convex and the start is below the root, so Newton's steps on its
    logarithm rise to the root and never overshoot.
    """
    index, pages = np.asarray(page, dtype=np.intp), len(quiet)
    changes = dated + np.bincount(index, minlength=pages)
    rate: Floats = changes / (quiet + np.bincount(index, gap, pages) / 2)
    for _ in range(_MOST_STEPS):
        x = np.clip(rate[index] * gap, 1e-300, 700)
        share = x / np.expm1(x)
        score = dated + np.bincount(index, share, pages)
        slope = dated + np.bincount(index, share * (share + x), pages)
        step = np.log(score / (rate * quiet)) * score / slope
        rate = rate * (1 + step)
        if not (np.abs(step) > _TOLERANCE).any():
            break
    return rate
