"""Values computed apart from this code, in 100-digit arithmetic or by a generic optimiser.

Those under "published" are from Cho and Garcia-Molina's tables.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binom

from scheduler.api.theory import allocate, estimate_rate, expected_age, expected_freshness
from scheduler.model import estimators

REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text())
ALLOCATIONS = {
    "uniform": {"policy": "uniform"},
    "proportional": {"policy": "proportional"},
    "optimal_freshness": {"objective": "freshness"},
    "optimal_age": {"objective": "age"},
}


def cases(section):
    return pytest.mark.parametrize("case", REFERENCE[section]["cases"])


def check(section, actual, wanted):
    tolerance = {key: REFERENCE[section].get(key, 0) for key in ("rtol", "atol")}
    assert_allclose(actual, np.array(wanted, dtype=float), **tolerance)


@cases("sync_orders")
@pytest.mark.parametrize("order", ["fixed", "random", "purely-random"])
def test_orders(case, order):
    pair = [form(case["r"], order=order) for form in (expected_freshness, expected_age)]
    check("sync_orders", pair, case[order.replace("-", "_")])


@cases("gamma")
@pytest.mark.parametrize("policy", ["uniform", "proportional"])
def test_gamma_rates(case, policy):
    options = {"spread": case["delta2"] ** 0.5, "policy": policy}
    pair = [form(case["r"], **options) for form in (expected_freshness, expected_age)]
    check("gamma", pair, case[policy])


@pytest.mark.parametrize("name", ALLOCATIONS)
@pytest.mark.parametrize("section", ["five_element", "weighted"])
def test_allocations(section, name):
    given = REFERENCE[section]
    found = allocate(
        given["lambda"], given["budget"], weights=given.get("weight"), **ALLOCATIONS[name]
    )
    check(section, found.visit_rates, given["expected"][name]["f"])
    check(section, [found.freshness, found.age], given["expected"][name]["freshness_age"])


@pytest.mark.parametrize("objective", ["freshness", "age"])
def test_published_five_pages(objective):
    published = REFERENCE["five_element"]["published"]
    found = allocate([1, 2, 3, 4, 5], 5, objective=objective).visit_rates
    assert_allclose(found, published[f"f_{objective}"], atol=published["atol"])


def test_host_cap():
    given = REFERENCE["host_cap"]
    found = allocate(given["lambda"], given["budget"], hosts=given["host"], host_caps=given["cap"])
    check("host_cap", found.visit_rates, given["f"])
    assert found.capped_hosts == ("a",)


def real_web(name):
    given = REFERENCE["real_web"]
    sizes = np.rint(100 * np.array(given["share"])).astype(int)
    rates = np.repeat(1 / np.array(given["change_interval_days"]), sizes)
    return allocate(rates, 100 / given["mean_refetch_interval_days"], **ALLOCATIONS[name]), sizes


@pytest.mark.parametrize("name", ALLOCATIONS)
def test_real_web(name):
    found, sizes = real_web(name)
    wanted = REFERENCE["real_web"]["expected"][name]
    check("real_web", found.visit_rates, np.repeat(wanted["f"], sizes))
    check("real_web", [found.freshness, found.age], wanted["freshness_age"])


@pytest.mark.parametrize("policy", ["uniform", "proportional", "optimal"])
def test_published_real_web(policy):
    published = REFERENCE["real_web"]["published"]
    names = ("optimal_freshness", "optimal_age") if policy == "optimal" else (policy, policy)
    freshness, age = published[policy]
    assert real_web(names[0])[0].freshness == pytest.approx(
        freshness, abs=published["atol_freshness"]
    )
    assert real_web(names[1])[0].age == pytest.approx(age, rel=published["rtol_age"])


@cases("estimator_bias_reduced")
def test_bias_reduced(case):
    visits, changes = case["n"], case["X"]
    direct = estimators.bias_reduced(visits, changes, 3.0)
    by_gaps = estimate_rate([3.0] * visits, np.arange(visits) < changes)
    check("estimator_bias_reduced", [3 * direct, 3 * by_gaps], [case["lambda_times_I"]] * 2)


@cases("estimator_bias_reduced_mean")
def test_mean_of_bias_reduced(case):
    changes = np.arange(case["n"] + 1)
    chances = binom.pmf(changes, case["n"], 1 - np.exp(-case["r"]))
    mean = chances @ estimators.bias_reduced(case["n"], changes)
    check("estimator_bias_reduced_mean", mean / case["r"], case["mean_ratio_bias_reduced"])


@cases("estimator_irregular_mle")
def test_maximum_likelihood(case):
    changed = [True] * len(case["changed"]) + [False] * len(case["unchanged"])
    found = estimate_rate(case["changed"] + case["unchanged"], changed, method="maximum-likelihood")
    check("estimator_irregular_mle", found, case["lambda"])


@cases("estimator_last_modified")
def test_last_modified(case):
    visits, changes, each = case["N"], case["X"], case["T"] / case["N"]
    history = [each] * visits, np.arange(visits) < changes
    for method, name in (("bias-reduced", "corrected"), ("maximum-likelihood", "naive")):
        found = estimate_rate(*history, change_ages=[each] * visits, method=method)
        check("estimator_last_modified", found, case[name])


@cases("estimator_last_modified_mean")
def test_mean_of_last_modified(case):
    ages = np.random.default_rng(0).exponential(1 / case["r"], (200_000, case["N"]))
    found = estimators.last_modified(case["N"], (ages < 1).sum(1), np.minimum(ages, 1).sum(1))
    check("estimator_last_modified_mean", found.mean() / case["r"], case["mean_ratio_corrected"])
