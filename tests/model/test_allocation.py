import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from scheduler.model.allocation import POLICIES, allocate, demand_at
from scheduler.model.budget import Problem
from scheduler.model.closed_forms import age_gain, change_gain, expected

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:scheduler")


def examples(count):
    return settings(max_examples=count, derandomize=True, deadline=None, database=None)


def around_one(decades):
    """Whole numbers make ties likely."""
    return st.integers(1, 4).map(float) | st.floats(-decades, decades).map(lambda x: 10**x)


@st.composite
def problems(draw, decades=6, most_pages=12, zeros=True):
    size = draw(st.integers(1, most_pages))
    number = around_one(decades)
    maybe_zero = number | st.just(0.0) if zeros else number

    def column(values, size=size):
        return np.array(draw(st.lists(values, min_size=size, max_size=size)))

    weight = column(maybe_zero)
    weight[0] = weight[0] or 1
    return Problem(
        rate=column(maybe_zero),
        weight=weight,
        host=column(st.integers(0, 2)),
        host_cap=column(st.just(math.inf) | maybe_zero, 3),
        policy=draw(st.sampled_from(POLICIES)),
        objective=draw(st.sampled_from(["freshness", "age"])),
        max_interval=draw(st.just(math.inf) | number),
    )


def cost(problem, visit_rate):
    freshness, age = expected(problem.rate, visit_rate, problem.weight)
    return 1 - freshness if problem.objective == "freshness" else age


def floors(problem, budget):
    even = replace(problem, policy="uniform").allocate(budget).visit_rate
    return np.minimum(1 / problem.max_interval, even)


def no_worse(problem, better, worse):
    return cost(problem, better) <= cost(problem, worse) * (1 + 1e-6) + 1e-12


@examples(300)
@given(problems(), around_one(6))
def test_spends_the_budget_within_caps_and_bounds(problem, budget):
    visit_rate = problem.allocate(budget).visit_rate
    possible = problem.host_cap[np.unique(problem.host)].sum()
    assert visit_rate.sum() == pytest.approx(min(budget, possible), rel=1e-8, abs=0)
    assert (np.bincount(problem.host, visit_rate, 3) <= problem.host_cap * (1 + 1e-8)).all()
    assert (visit_rate >= floors(problem, budget) * (1 - 1e-9)).all()


@examples(60)
@given(problems(decades=0.7, most_pages=5, zeros=False), around_one(0.7))
def test_matches_a_generic_optimiser(problem, budget):
    problem = replace(problem, policy="optimal")
    start = replace(problem, policy="uniform").allocate(budget).visit_rate
    limits = [(np.ones(len(start)), budget)]
    limits += [(problem.host == h, cap) for h, cap in enumerate(problem.host_cap) if cap < math.inf]
    generic = minimize(
        lambda f: cost(problem, f) / cost(problem, start),
        start,
        method="SLSQP",
        bounds=[(max(least, 1e-9), None) for least in floors(problem, budget)],
        constraints=[
            {"type": "ineq", "fun": lambda f, row=row, most=most: most - row @ f}
            for row, most in limits
        ],
        options={"ftol": 1e-12, "maxiter": 300},
    )
    ours = cost(problem, problem.allocate(budget).visit_rate)
    assert ours == pytest.approx(cost(problem, generic.x), rel=1e-5)


@examples(150)
@given(problems(), around_one(6))
def test_uniform_is_never_worse_than_proportional(problem, budget):
    # The theorem is for pages of equal weight that all change, without limits.
    rate = problem.rate + 1e-6
    problem = replace(problem, rate=rate, weight=np.ones(len(rate)))
    uniform, proportional = (allocate(rate, budget, policy=p).visit_rate for p in POLICIES[:2])
    assert no_worse(problem, uniform, proportional)


@examples(150)
@given(problems(), around_one(6))
def test_optimal_is_never_worse_than_either(problem, budget):
    *others, optimal = (replace(problem, policy=p).allocate(budget).visit_rate for p in POLICIES)
    assert all(no_worse(problem, optimal, other) for other in others)


@examples(150)
@given(problems(decades=3), around_one(3), st.sampled_from([1 / 86400, 7.0, 1e9]))
def test_the_unit_of_time_changes_nothing(problem, budget, unit):
    scaled = replace(
        problem,
        rate=problem.rate * unit,
        host_cap=problem.host_cap * unit,
        max_interval=problem.max_interval / unit,
    )
    found = scaled.allocate(budget * unit).visit_rate / unit
    assert_allclose(found, problem.allocate(budget).visit_rate, rtol=1e-5, atol=1e-6 * budget)


@examples(80)
@given(problems(decades=2), st.floats(0.01, 0.999))
def test_the_budget_for_a_target_is_the_least_that_reaches_it(problem, target):
    budget = problem.budget_for(target)
    if math.isinf(budget):
        assert problem.expected(1e12).freshness < target
        return
    assert problem.expected(budget).freshness >= target - 1e-7
    sizes = np.bincount(problem.host, minlength=3)
    if budget > np.minimum(sizes / problem.max_interval, problem.host_cap).sum():
        assert problem.expected(budget * 0.99).freshness < target


@pytest.mark.parametrize("objective", ["freshness", "age"])
def test_among_many_pages_no_visit_would_gain_more_elsewhere(objective):
    for seed in range(25):
        random = np.random.default_rng(seed)
        rate = np.ceil(100 * random.gamma(0.5, 10 ** random.uniform(-1, 2), 1000)) / 100
        weight, host = random.choice([0.3, 1, 2], 1000), random.integers(20, size=1000)
        pages = {"weight": weight, "host": host, "host_cap": random.uniform(6, 150, 20)}
        visit_rate, _, capped = allocate(rate, 1000, objective=objective, max_interval=10, **pages)
        ratio = rate / visit_rate
        gain = change_gain(ratio) if objective == "freshness" else age_gain(ratio) / rate
        gain *= weight / rate
        can_move = (host[:, None] == host) | ~capped[host]
        can_move &= (visit_rate > 0.1001)[:, None]
        assert (gain / gain[:, None])[can_move].max() < 1 + 1e-6


def test_pages_that_tie_at_the_cut_off_share_alike():
    found = allocate([1, 500, 500, 500], 25).visit_rate
    assert_allclose(found[1:], (25 - found[0]) / 3)
    assert found[0] == pytest.approx(demand_at([1], 1 / 500)[0], rel=1e-5)


def test_pages_of_no_use_get_only_what_the_others_cannot_take():
    pages = {"weight": [1, 1, 0], "host": [0, 1, 1]}
    assert_allclose(allocate([1, 0, 1], 3, **pages, host_cap=[9, 9]).visit_rate, [3, 0, 0])
    assert_allclose(allocate([1, 0, 1], 3, **pages, host_cap=[2, 9]).visit_rate, [2, 0.5, 0.5])


def test_a_floor_beyond_the_budget_or_a_cap_is_shared_evenly():
    assert_allclose(allocate([1, 2, 90], 1.5, max_interval=1).visit_rate, 0.5)
    found = allocate([1, 90, 1], 4, host=[0, 0, 1], host_cap=[1, 9], max_interval=1)
    assert_allclose(found.visit_rate, [0.5, 0.5, 3])
    assert found.capped.tolist() == [True, False]


def test_no_pages_no_budget_and_infinite_rates():
    assert allocate([], 1).visit_rate.tolist() == []
    assert allocate([1, 2], 0).visit_rate.tolist() == [0, 0]
    assert_allclose(allocate([1, math.inf], 1).visit_rate, [1, 0])
    assert_allclose(allocate([math.inf] * 2, 1, objective="age").visit_rate, 0.5)


@pytest.mark.parametrize("objective", ["freshness", "age"])
def test_the_demand_at_the_threshold_is_the_allocation(objective):
    random = np.random.default_rng(0)
    rate = random.gamma(0.5, 2, 40_000)
    pages = {
        "objective": objective,
        "weight": random.uniform(0.5, 2, len(rate)),
        "host": random.integers(200, size=len(rate)),
        "host_cap": random.uniform(10, 600, 200),
        "max_interval": 10,
    }
    found = allocate(rate, len(rate), **pages)
    assert 0.1 < found.capped.mean() < 0.9
    assert found.visit_rate.sum() == pytest.approx(len(rate), rel=1e-10)
    assert (np.bincount(pages["host"], found.visit_rate) <= pages["host_cap"] + 1e-9).all()
    assert_allclose(demand_at(rate, found.threshold, **pages), found.visit_rate, atol=1e-4)


def test_freshness_by_budget():
    problem = Problem(
        np.full(2, 2.0), np.ones(2), np.zeros(2, int), np.array([math.inf]), "uniform"
    )
    found = [problem.expected(budget).freshness for budget in (0, 4, 40)]
    assert_allclose(found, [0, 1 - math.exp(-1), 10 * (1 - math.exp(-0.1))])


def test_a_huge_first_bid_does_not_drown_the_floors_of_the_others():
    found = allocate([1e30, 1, 1, 1, 1], 2, policy="proportional", max_interval=10)
    assert_allclose(found.visit_rate, [1.6, 0.1, 0.1, 0.1, 0.1])
    assert found.threshold == pytest.approx(1e30 / 1.6)
