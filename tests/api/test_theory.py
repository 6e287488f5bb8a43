import doctest
import math

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from scheduler.api import theory
from scheduler.api.theory import allocate, estimate_rate, expected_age, expected_freshness
from scheduler.errors import InputError
from scheduler.model.estimators import maximum_likelihood_by_page


def test_the_examples_in_the_docstrings():
    assert doctest.testmod(theory) == (0, 4)


def test_many_pages_at_once_with_some_dates_maximise_the_likelihood():
    random = np.random.default_rng(1)
    page = random.integers(6, size=300)
    gap = random.lognormal(0, 1.5, 300)
    age = random.exponential(1 / np.geomspace(0.1, 5, 6)[page])
    changed, dated = age < gap, random.random(300) < 0.4
    found = maximum_likelihood_by_page(page, gap, changed, np.where(dated, age, np.nan), pages=7)

    def misfit(rate, rows):
        if_changed = np.where(dated, np.log(rate) - rate * age, np.log(-np.expm1(-rate * gap)))
        return -np.where(changed, if_changed, -rate * gap)[rows].sum()

    best = [minimize_scalar(misfit, bounds=(1e-3, 50), args=(page == p,)).x for p in range(6)]
    assert found[:6] == pytest.approx(best, rel=1e-3)
    assert math.isnan(found[6])


def test_a_lone_dated_change_is_not_a_rate_of_zero():
    assert estimate_rate([4], [True], change_ages=[2]) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: expected_freshness(-1), "ratio cannot be -1"),
        (lambda: expected_freshness(math.nan), "ratio cannot be nan"),
        (lambda: expected_age("1"), "ratio cannot be '1'"),
        (lambda: expected_age(1, order="sorted"), "fixed, random, purely-random"),
        (lambda: expected_age(1, policy="optimal"), "uniform, proportional"),
        (lambda: expected_age(1, spread=math.inf), "from 0 to 1000"),
        (lambda: expected_age(1, spread=1, order="random"), "no closed form"),
        (lambda: allocate([], 1), "empty"),
        (lambda: allocate([1, math.nan], 1), r"rates\[1\] is nan"),
        (lambda: allocate([[1]], 1), "flat sequence"),
        (lambda: allocate(["fast"], 1), "flat sequence"),
        (lambda: allocate([1], math.inf), "budget cannot be inf"),
        (lambda: allocate([1], 1, weights=[1, 2]), "2 entries; give 1"),
        (lambda: allocate([1], 1, weights=[0]), "every weight is 0"),
        (lambda: allocate([1], 1, hosts=["a", "b"]), "2 entries; give 1"),
        (lambda: allocate([1], 1, hosts=["a"], host_caps={"b": 1}), "'b', which is not in hosts"),
        (lambda: allocate([1], 1, hosts=["a"], host_caps={"a": -1}), "the cap of 'a'"),
        (lambda: allocate([1], 1, max_interval=0), "max_interval is 0"),
        (lambda: estimate_rate([], []), "at least one"),
        (lambda: estimate_rate([0], [True]), "none may be 0"),
        (lambda: estimate_rate([1], [3]), "True and False"),
        (lambda: estimate_rate([1], [True], change_ages=[2]), "within its gap"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("formula", [expected_freshness, expected_age])
@pytest.mark.parametrize("spread", [0, 0.5])
def test_the_closed_forms_take_arrays(formula, spread):
    ratios = [[0, 0.5], [2, 30]]
    singly = [[formula(ratio, spread=spread) for ratio in row] for row in ratios]
    assert formula(ratios, spread=spread).tolist() == singly
    assert type(singly[0][0]) is float
    for bad in ([1, -1], [math.nan], ["x"], [[1], [1, 2]]):
        with pytest.raises(ValueError, match="ratio"):
            formula(bad)
