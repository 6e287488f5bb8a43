"""The mathematics, for programs: closed forms, allocation and rate estimates.

Rates and times are plain numbers in any one unit: with rates a day, times are days. Every
function raises `InputError`, which is a `ValueError`, for input that it cannot use.
"""

import math
import sys
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, cast, get_args, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scheduler.errors import InputError
from scheduler.model import allocation, closed_forms, estimators
from scheduler.model.closed_forms import Floats

Order = Literal["fixed", "random", "purely-random"]
Objective = Literal["freshness", "age"]
SimplePolicy = Literal["uniform", "proportional"]
Policy = Literal["uniform", "proportional", "optimal"]
Many = Sequence[Any] | NDArray[Any]

_WIDEST_SPREAD = 1000


@dataclass(frozen=True, slots=True, kw_only=True)
class Allocation:
    """A visit rate for each page, in the order given, and what to expect of it in fixed order."""

    visit_rates: tuple[float, ...]
    freshness: float
    age: float  # infinite if a page that changes is never visited
    capped_hosts: tuple[Hashable, ...]  # those that are visited as fast as their caps allow


@overload
def expected_freshness(
    ratio: float, *, order: Order = ..., spread: float = ..., policy: SimplePolicy = ...
) -> float: ...
@overload
def expected_freshness(
    ratio: Many, *, order: Order = ..., spread: float = ..., policy: SimplePolicy = ...
) -> Floats: ...
def expected_freshness(
    ratio: float | Many,
    *,
    order: Order = "fixed",
    spread: float = 0.0,
    policy: SimplePolicy = "uniform",
) -> float | Floats:
    """The share of the time that a copy is fresh, at `ratio` changes for each visit.

    With a `spread` (standard deviation ÷ mean), rates follow a gamma distribution, `ratio` is the
    mean change rate ÷ the mean visit rate, and `policy` shares out the visits in fixed order.
    A list or array of ratios gives an array of the same shape.

    >>> round(expected_freshness(1), 3)
    0.632
    """
    ratios = _model_ratios(ratio, order, spread, policy)
    if spread:
        return _as_given(closed_forms.gamma_freshness(ratios, spread, policy))
    return _as_given(closed_forms.freshness(ratios, order))


@overload
def expected_age(
    ratio: float, *, order: Order = ..., spread: float = ..., policy: SimplePolicy = ...
) -> float: ...
@overload
def expected_age(
    ratio: Many, *, order: Order = ..., spread: float = ..., policy: SimplePolicy = ...
) -> Floats: ...
def expected_age(
    ratio: float | Many,
    *,
    order: Order = "fixed",
    spread: float = 0.0,
    policy: SimplePolicy = "uniform",
) -> float | Floats:
    """A copy's mean age in cycles (1 ÷ the mean visit rate). See `expected_freshness`.

    It is infinite for `proportional` with a spread of 1 or more.

    >>> expected_age(1, order="purely-random")
    0.5
    """
    ratios = _model_ratios(ratio, order, spread, policy)
    if spread:
        return _as_given(closed_forms.gamma_age(ratios, spread, policy))
    return _as_given(closed_forms.age(ratios, order))


def allocate(
    rates: ArrayLike,
    budget: float,
    *,
    policy: Policy = "optimal",
    objective: Objective = "freshness",
    weights: ArrayLike | None = None,
    hosts: Sequence[Hashable] | None = None,
    host_caps: Mapping[Any, float] | None = None,
    max_interval: float | None = None,
) -> Allocation:
    """Share `budget` visits per unit of time among pages that change at `rates`.

    `hosts` names each page's host, and `host_caps` gives the highest visit rate of those that have
    one; the caps may leave part of the budget unspent. No page waits longer than `max_interval`,
    as far as the budget and the caps allow. Only `optimal` heeds `weights` and `objective`.

    >>> [round(f, 2) for f in allocate([1, 2, 3, 4, 5], 5).visit_rates]
    [1.15, 1.36, 1.35, 1.14, 0.0]
    """
    _choose("policy", policy, Policy)
    _choose("objective", objective, Objective)
    rate = _numbers("rates", rates)
    if not len(rate):
        raise InputError("rates is empty; give one for each page")
    weight = np.ones(len(rate)) if weights is None else _numbers("weights", weights, len(rate))
    if not weight.any():
        raise InputError("every weight is 0; give some page more")
    if max_interval is not None and not _number("max_interval", max_interval, math.inf):
        raise InputError("max_interval is 0; give a longer one, or None")
    if hosts is not None and len(hosts) != len(rate):
        raise InputError(f"hosts has {len(hosts)} entries; give {len(rate)}, one for each page")

    numbers: dict[Hashable, int] = {}
    host = None if hosts is None else [numbers.setdefault(name, len(numbers)) for name in hosts]
    cap = np.full(len(numbers), math.inf)
    for name, most in (host_caps or {}).items():
        if name not in numbers:
            raise InputError(f"host_caps names {name!r}, which is not in hosts; add or drop it")
        cap[numbers[name]] = _number(f"the cap of {name!r}", most, math.inf)

    result = allocation.allocate(
        rate,
        _number("budget", budget),
        policy=policy,
        objective=objective,
        weight=weight,
        host=host,
        host_cap=cap,
        max_interval=max_interval or math.inf,
    )
    freshness, age = closed_forms.expected(rate, result.visit_rate, weight)
    return Allocation(
        visit_rates=tuple(result.visit_rate.tolist()),
        freshness=freshness,
        age=age,
        capped_hosts=tuple(name for name, number in numbers.items() if result.capped[number]),
    )


def estimate_rate(
    gaps: ArrayLike,
    changed: ArrayLike,
    *,
    change_ages: Sequence[float | None] | None = None,
    method: Literal["bias-reduced", "maximum-likelihood"] = "bias-reduced",
) -> float:
    """A page's change rate, from the gap before each visit and whether the visit found a change.

    The gaps may differ. `change_ages` gives, for each visit, the time since the latest change
    where a trusted Last-Modified tells it, else None. `maximum-likelihood` is infinite when every
    visit found a change of unknown age; `bias-reduced` is always finite, and closer on few visits.

    >>> round(estimate_rate([6, 4, 3, 7], [1, 0, 1, 0], method="maximum-likelihood"), 3)
    0.133
    """
    _choose("method", method, Literal["bias-reduced", "maximum-likelihood"])
    gap = _numbers("gaps", gaps)
    if not len(gap) or not gap.all():
        raise InputError("gaps must hold at least one time, and none may be 0")
    found = _numbers("changed", changed, len(gap))
    if not np.isin(found, (0, 1)).all():
        raise InputError("changed must hold only True and False")
    age = np.full(len(gap), math.nan)
    if change_ages is not None:
        given = _numbers("change_ages", [0 if a is None else a for a in change_ages], len(gap))
        dated = np.array([a is not None for a in change_ages]) & (found == 1)
        if (given[dated] > gap[dated]).any() or not given[dated].all():
            raise InputError("a change's age must be above 0 and within its gap; else give None")
        age[dated] = given[dated]

    reduce_bias = method == "bias-reduced"
    # The correction for dated changes gives 0 for a lone visit, which plainly saw a change.
    if reduce_bias and len(gap) > 1 and found.any() and not np.isnan(age[found == 1]).any():
        quiet_time = np.where(found == 1, age, gap).sum()
        return float(estimators.last_modified(len(gap), found.sum(), quiet_time))
    return estimators.maximum_likelihood(gap, found, age, reduce_bias=reduce_bias)


def _model_ratios(ratio: float | Many, order: str, spread: float, policy: str) -> Floats:
    _choose("order", order, Order)
    _choose("policy", policy, SimplePolicy)
    if _number("spread", spread, _WIDEST_SPREAD) and order != "fixed":
        raise InputError(f"a spread has no closed form in {order} order; use fixed, or simulate it")
    if isinstance(ratio, str | bytes) or not isinstance(ratio, Iterable):
        return np.asarray(_number("ratio", cast(float, ratio), math.inf))
    try:
        ratios = np.asarray(ratio, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError("ratio must be a number, or an array of numbers") from None
    for bad in ratios[~(ratios >= 0)][:1]:
        raise InputError(f"ratio cannot hold {bad}; give numbers that are 0 or more")
    return ratios


def _as_given(values: Floats) -> float | Floats:
    return values if np.ndim(values) else float(values)


def _choose(name: str, value: str, choices: object) -> None:
    if value not in get_args(choices):
        raise InputError(f"{name} cannot be {value!r}; choose from {', '.join(get_args(choices))}")


def _number(name: str, value: float, most: float = sys.float_info.max) -> float:
    if not isinstance(value, Real) or not 0 <= value <= most:
        limit = f"from 0 to {most}" if most < sys.float_info.max else "that is 0 or more"
        raise InputError(f"{name} cannot be {value!r}; give a number {limit}")
    return float(value)


def _numbers(name: str, values: ArrayLike, length: int | None = None) -> Floats:
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        array = None
    if array is None or array.ndim != 1:
        raise InputError(f"{name} must be a flat sequence of numbers")
    if length is not None and len(array) != length:
        raise InputError(f"{name} has {len(array)} entries; give {length}")
    if len(bad := np.flatnonzero(~(np.isfinite(array) & (array >= 0)))):
        raise InputError(f"{name}[{bad[0]}] is {array[bad[0]]}; give a finite number, 0 or more")
    return array
