"""Freshness and age of pages that change as Poisson processes (Cho and Garcia-Molina, 2000).

`ratio` is r = change rate ÷ visit rate, from 0 to infinity. Ages are in visit intervals unless a
function says otherwise. The textbook's expressions cancel at small r, so they are rearranged here
around the tails of the exponential series, φₖ(r) = Σₙ (−r)ⁿ/(n+k)!.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

_SERIES_BELOW = 0.5
_PHI4_SERIES = [1 / math.factorial(n + 4) for n in reversed(range(13))]
_GAMMA_SERIES_BELOW = 0.25
_GAMMA_SERIES_TERMS = 30
_HUGE = 1e100  # stands in for infinity where that would give 0 × ∞


class Expected(NamedTuple):
    """The freshness and age that the formulas predict, averaged over pages."""

    freshness: float
    age: float


def freshness(ratio: ArrayLike, order: str = "fixed") -> Floats:
    """The share of the time that a copy is fresh."""
    r = np.asarray(ratio, dtype=np.float64)
    if order == "fixed":
        return _phi1(r)
    if order == "random":
        return _tails(r)[0] * (1 + _phi1(r))
    _require(order, "purely-random")
    return 1 / (1 + r)


def age(ratio: ArrayLike, order: str = "fixed") -> Floats:
    """A copy's mean age, in visit intervals."""
    r = np.minimum(np.asarray(ratio, dtype=np.float64), _HUGE)
    if order == "fixed":
        return r * _tails(r)[1]
    if order == "random":
        phi2, phi3, phi4 = _tails(r)
        return r * (phi3 / 2 + 2 * phi4 + phi2 * phi3)
    _require(order, "purely-random")
    return np.asarray(r / (1 + r))


def page_freshness(rate: ArrayLike, visit_rate: ArrayLike, order: str = "fixed") -> Floats:
    """`freshness` from the two rates. A page that never changes is fresh without any visit."""
    return freshness(_ratio(rate, visit_rate), order)


def page_age(rate: ArrayLike, visit_rate: ArrayLike, order: str = "fixed") -> Floats:
    """Mean age in the rates' unit of time: infinite for a page that changes and is not visited."""
    return _ratio(age(_ratio(rate, visit_rate), order), visit_rate)


def expected(
    rate: ArrayLike, visit_rate: ArrayLike, weight: ArrayLike | None = None, order: str = "fixed"
) -> Expected:
    """Means over pages, by weight, with age in the rates' unit of time. NaN if nothing counts."""
    rates, visit_rates, weights = np.broadcast_arrays(
        np.atleast_1d(rate), visit_rate, 1.0 if weight is None else weight
    )
    counts = weights > 0
    if not counts.any():
        return Expected(math.nan, math.nan)
    rates, visit_rates, weights = rates[counts], visit_rates[counts], weights[counts]
    weights = weights / weights.max()
    return Expected(
        float(np.average(page_freshness(rates, visit_rates, order), weights=weights)),
        float(np.average(page_age(rates, visit_rates, order), weights=weights)),
    )


def gamma_freshness(ratio: ArrayLike, spread: ArrayLike, policy: str = "uniform") -> Floats:
    """Freshness in fixed order when rates are gamma with standard deviation `spread` × mean."""
    r, d = _ratio_and_variance(ratio, spread)
    if policy == "proportional":
        return _phi1(r)
    _require(policy, "uniform")
    finite = np.minimum(r, _HUGE)
    shrink = _log1p_over(finite * d)
    return np.where(np.isinf(r), 0.0, shrink * _phi1(finite * shrink * (1 - d)))


def gamma_age(ratio: ArrayLike, spread: ArrayLike, policy: str = "uniform") -> Floats:
    """Age in fixed order under gamma rates, in cycles (1 ÷ the mean visit rate)."""
    r, d = _ratio_and_variance(ratio, spread)
    if policy == "proportional":
        return _ratio(age(r), np.maximum(1 - d, 0))
    _require(policy, "uniform")
    finite = np.minimum(r, _HUGE)
    shrink = _log1p_over(finite * d)
    once, twice = (shrink * _phi1(finite * shrink * (1 - k * d)) for k in (1, 2))
    # Two spellings of one integral: the first cancels near d = 1, and the second near d = 0.
    with np.errstate(all="ignore"):
        closed = 0.5 - np.where(
            d < 0.5, (1 - twice) / (finite * (1 - d)), once + (once - twice) / (finite * d)
        )
    small = finite * np.maximum(d, 1) < _GAMMA_SERIES_BELOW
    series = _gamma_age_series(np.where(small, r, 0.0), d)
    return np.where(small, series, np.where(np.isinf(r), 0.5, closed))


def change_gain(ratio: ArrayLike) -> Floats:
    """P(r) = 1 − (1+r)e⁻ʳ. One more visit buys a page P(r)/λ of freshness."""
    r = np.minimum(np.asarray(ratio, dtype=np.float64), _HUGE)
    gain: Floats = np.where(r < 1, r * r * (_phi1(r) - _tails(r)[0]), 1 - (1 + r) * np.exp(-r))
    return gain


def age_gain(ratio: ArrayLike) -> Floats:
    """r²/2 − P(r). One more visit takes this ÷ λ² off a page's age."""
    r = np.minimum(np.asarray(ratio, dtype=np.float64), _HUGE)
    phi2, phi3, _ = _tails(r)
    return np.asarray(r**3 * (phi2 - phi3))


def _phi1(z: Floats) -> Floats:
    """(1 − e⁻ᶻ)/z, for either sign of z."""
    return np.divide(-np.expm1(-z), z, out=np.ones(np.shape(z)), where=z != 0)


def _tails(r: Floats) -> tuple[Floats, Floats, Floats]:
    """φ₂, φ₃ and φ₄. The recurrence between them is stable downwards for small r, else upwards."""
    small = r < _SERIES_BELOW
    low, high = np.minimum(r, _SERIES_BELOW), np.maximum(r, _SERIES_BELOW)
    low4 = np.polyval(_PHI4_SERIES, -low)
    low3 = 1 / 6 - low * low4
    high2 = (1 - _phi1(high)) / high
    high3 = (0.5 - high2) / high
    return (
        np.where(small, 0.5 - low * low3, high2),
        np.where(small, low3, high3),
        np.where(small, low4, (1 / 6 - high3) / high),
    )


def _gamma_age_series(r: Floats, d: Floats) -> Floats:
    """The fixed order's series, with each power of r replaced by its gamma moment."""
    term = total = r / 6
    for n in range(1, _GAMMA_SERIES_TERMS):
        term = -term * r * (1 + n * d) / (n + 3)
        total = total + term
    return total


def _log1p_over(x: Floats) -> Floats:
    return np.divide(np.log1p(x), x, out=np.ones(np.shape(x)), where=x != 0)


def _ratio(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """top ÷ bottom, where 0 ÷ 0 is 0."""
    numerator = np.asarray(top, dtype=np.float64)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(numerator == 0, 0.0, numerator / np.asarray(bottom, dtype=np.float64))


def _ratio_and_variance(ratio: ArrayLike, spread: ArrayLike) -> tuple[Floats, Floats]:
    r, deviation = np.broadcast_arrays(np.asarray(ratio, float), np.asarray(spread, float))
    return r, deviation**2


def _require(name: str, last_choice: str) -> None:
    if name != last_choice:
        raise ValueError(f"no closed form for {name!r}")
