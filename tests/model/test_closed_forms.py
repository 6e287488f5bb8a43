"""The forms against the textbook's own expressions in 120-digit arithmetic, and at their limits."""

import math
from decimal import Decimal, localcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose

from scheduler.model import closed_forms as forms

RATIOS = np.concatenate([np.geomspace(1e-9, 1e6, 61), [0.2499, 0.2501, 0.4999, 0.5001]])
HALF = Decimal("0.5")

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def _many_digits():
    with localcontext(prec=120):
        yield


def textbook(r, order):
    q = (1 - (-r).exp()) / r
    return {
        "fixed": (q, HALF - 1 / r + q / r),
        "random": ((1 - q * q) / r, Decimal(1) / 3 + (HALF - 1 / r) ** 2 - (q / r) ** 2),
        "purely-random": (1 / (1 + r), r / (1 + r)),
    }[order]


@pytest.mark.parametrize("order", ["fixed", "random", "purely-random"])
def test_orders_keep_their_digits(order):
    wanted = np.array([textbook(Decimal(r), order) for r in RATIOS], dtype=float).T
    assert_allclose([forms.freshness(RATIOS, order), forms.age(RATIOS, order)], wanted, rtol=1e-13)


@pytest.mark.parametrize(
    "spread", [1e-8, 0.01, 0.5, 0.7071, 0.5**0.5, 0.7072, 1 - 1e-12, 1, 1 + 1e-7, 2, 30]
)
def test_gamma_forms_keep_their_digits_through_the_singular_spreads(spread):
    d = Decimal(spread) ** 2 + Decimal("1e-40")

    def uniform(r):
        power = (1 + r * d) ** (1 - 1 / d)
        last = (1 - power * (1 + r * d)) / (r * r * (1 - d) * (1 - 2 * d))
        return (1 - power) / (r * (1 - d)), HALF - 1 / (r * (1 - d)) + last

    wanted = np.array([uniform(Decimal(r)) for r in RATIOS], dtype=float).T
    found = [forms.gamma_freshness(RATIOS, spread), forms.gamma_age(RATIOS, spread)]
    assert_allclose(found, wanted, rtol=1e-10)


def test_gains_keep_their_digits():
    ratios = [Decimal(r) for r in RATIOS]
    gains = [1 - (1 + r) * (-r).exp() for r in ratios]
    assert_allclose(forms.change_gain(RATIOS), np.array(gains, dtype=float), rtol=1e-13)
    wanted = [r * r / 2 - gain for r, gain in zip(ratios, gains, strict=True)]
    assert_allclose(forms.age_gain(RATIOS), np.array(wanted, dtype=float), rtol=1e-13)


@pytest.mark.parametrize(
    ("order", "most"), [("fixed", 0.5), ("random", 7 / 12), ("purely-random", 1)]
)
def test_limits_of_the_orders(order, most):
    assert forms.freshness([0, math.inf], order).tolist() == [1, 0]
    assert_allclose(forms.age([0, math.inf], order), [0, most])


@pytest.mark.parametrize("spread", [0, 0.5, 1, 3])
def test_limits_under_gamma_rates(spread):
    assert forms.gamma_freshness([0, math.inf], spread).tolist() == [1, 0]
    assert forms.gamma_age([0, math.inf], spread).tolist() == [0, 0.5]
    assert forms.gamma_age(0, spread, "proportional") == 0


def test_no_spread_is_equal_rates():
    assert_allclose(forms.gamma_freshness(RATIOS, 0), forms.freshness(RATIOS), rtol=1e-13)
    assert_allclose(forms.gamma_age(RATIOS, 0), forms.age(RATIOS), rtol=1e-12)


def test_pages_that_never_change_or_are_never_visited():
    rates, visit_rates = [0, 0, 2, 2], [0, 1, 0, math.inf]
    assert forms.page_freshness(rates, visit_rates).tolist() == [1, 1, 0, 1]
    assert forms.page_age(rates, visit_rates).tolist() == [0, 0, math.inf, 0]
    assert forms.expected(rates, visit_rates, [1, 1, 0, 1]) == (1, 0)
    assert forms.expected(rates, visit_rates) == (0.75, math.inf)
