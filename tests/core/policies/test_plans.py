"""What holds for the plans of every policy."""

from dataclasses import replace
from math import inf

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.core.policies import POLICIES
from scheduler.core.policy_runner import THRESHOLDS, PolicyRunner
from scheduler.model.allocation import allocate
from scheduler.model.closed_forms import expected
from tests.core.policies.crawls import evidence, history, rows, snapshot

pytestmark = pytest.mark.filterwarnings("error")
every_policy = pytest.mark.parametrize("policy", POLICIES)
both_objectives = pytest.mark.parametrize("objective", ["freshness", "age"])
RATE = np.random.default_rng(1).gamma(0.5, 2, 60)
HOST = np.arange(60) % 3


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    policy=st.sampled_from(list(POLICIES)),
    objective=st.sampled_from(["freshness", "age"]),
    seed=st.integers(0, 10**6),
    known=st.booleans(),
    pace=st.sampled_from([0, 1e-6, 0.1, 1, 30, 1e4]),
    max_interval=st.sampled_from([0.5, 1, 3, 10, inf]),
    savings=st.sampled_from([0, 3]),
)
def test_a_plan_spends_the_budget_within_caps_and_bounds(
    policy, objective, seed, known, pace, max_interval, savings
):
    random = np.random.default_rng(seed)
    pages, hosts = int(random.integers(1, 80)), int(random.integers(1, 9))
    rate = pace * random.gamma(0.5, 2, pages) ** random.integers(2)
    host, active = random.integers(hosts, size=pages), random.random(pages) < 0.9
    active[0] = True
    cap = random.choice([0.05, 0.5, 2, inf], hosts) * pages / hosts
    weight = random.choice([0, 1e-6, 1, 1, 1, 1e6], pages) * random.choice([0, 1, 1, 1])
    state = snapshot(
        pages, 4.0, history(rate, 4, seed), host=host, host_cap=cap, weight=weight, active=active
    )
    state = replace(state, max_interval=max_interval, savings=savings, savings_limit=savings * 2)

    plan = PolicyRunner(policy, objective, rate if known else None).replan(state)

    spent, sizes = np.bincount(host, 1 / plan.interval, hosts), np.bincount(host, active, hosts)
    assert spent.sum() == pytest.approx(min(pages, cap[sizes > 0].sum()), rel=0.01)
    assert (spent <= cap * (1 + 1e-6)).all()
    assert np.isinf(plan.due[~active]).all()
    wait = (plan.due - state.checked_at)[active]
    assert ((wait >= -1e-6) & (wait <= max_interval * (1 + 1e-9))).all()
    if sizes.sum() / max_interval <= pages:
        affordable = active & (sizes / max_interval <= cap)[host]
        assert (plan.interval[affordable] <= max_interval * (1 + 1e-6)).all()
    assert 0 <= plan.planned_freshness <= 1 + 1e-6
    assert 0 <= plan.predicted_freshness <= 1 + 1e-6
    assert plan.predicted_age >= 0
    assert plan.valid_for > 0
    assert ((plan.change_chance >= 0) & (plan.change_chance <= 1)).all()


@both_objectives
@pytest.mark.parametrize("policy", ["uniform", "proportional", "optimal"])
def test_known_rates_give_the_textbook_allocation_and_its_closed_forms(policy, objective):
    weight, cap = 1 + np.arange(60) % 4.0, np.array([8, inf, 50])
    limits = {"weight": weight, "host": HOST, "host_cap": cap, "max_interval": 12.0}
    plan = PolicyRunner(policy, objective, RATE).replan(snapshot(60, **limits))
    best = allocate(RATE, 60, policy=policy, objective=objective, **limits).visit_rate
    assert 1 / plan.interval == pytest.approx(best, rel=0.03, abs=0.02)
    freshness, age = expected(RATE, 1 / plan.interval, weight)
    assert plan.planned_freshness == pytest.approx(freshness, abs=0.001)
    assert plan.planned_age == pytest.approx(age, rel=0.005)


def test_on_what_it_has_learnt_optimal_plans_best_and_proportional_worst():
    state = snapshot(60, 30.0, history(RATE, 30))
    plans = {name: PolicyRunner(name, "freshness").replan(state) for name in POLICIES}
    ranking = sorted(plans, key=lambda name: plans[name].planned_freshness)
    assert ranking[-1] == "optimal"
    assert ranking.index("proportional") < ranking.index("uniform")
    youngest = PolicyRunner("optimal", "age").replan(state).planned_age
    assert youngest < min(plan.planned_age for plan in plans.values())


@every_policy
@both_objectives
def test_the_unit_and_the_origin_of_time_change_nothing(policy, objective):
    def plan_in(unit, origin):
        visits = history(RATE, 8, edits=[7.6])
        visits = visits._replace(time=origin + visits.time * unit, gap=visits.gap * unit)
        state = snapshot(60, origin + 8 * unit, visits, host=HOST, cycle=unit, budget=60 / unit)
        state = replace(state, host_cap=np.array([9, inf, inf]) / unit, max_interval=10 * unit)
        plan = PolicyRunner(policy, objective).replan(replace(state, savings=20, savings_limit=90))
        times = [*(plan.due - origin), *plan.interval, plan.valid_for, plan.planned_age]
        return [*np.divide(times, unit), *plan.rate * unit, plan.predicted_freshness]

    # Only the search for the hour knows of the calendar, and it sets long cycles apart.
    for unit, other in ((0.1, 1.0), (3e7, 1e8)):
        assert plan_in(unit, 1.8e9) == pytest.approx(plan_in(other, 0.0), rel=0.002)


@every_policy
def test_replanning_on_unchanged_input_changes_nothing(policy):
    replanner = PolicyRunner(policy, "freshness")
    state = snapshot(60, 8.0, history(RATE, 8, edits=[7.6]), host=HOST)
    first = replanner.replan(state)
    for _ in range(3):
        again = replanner.replan(replace(state, evidence=evidence()))
        assert np.array_equal(again.due, first.due)
        assert np.array_equal(again.rate, first.rate)


@every_policy
def test_pages_and_hosts_come_and_go(policy):
    replanner = PolicyRunner(policy, "freshness")
    assert replanner.replan(snapshot(0)).valid_for > 0
    idle = replanner.replan(snapshot(5, active=np.zeros(5, bool)))
    assert np.isinf(idle.due).all()
    assert not replanner.demand().any()
    unknown = replanner.replan(snapshot(5))
    assert np.isnan(unknown.rate).all()
    assert unknown.interval == pytest.approx(1)

    state = snapshot(60, 20.0, history(RATE, 20), host=np.arange(60) // 5)
    before = replanner.replan(state)
    quiet = replace(state, evidence=evidence())
    assert np.isinf(replanner.replan(replace(quiet, active=np.arange(60) < 7)).due[7:]).all()
    assert np.isinf(replanner.replan(replace(quiet, budget=0.0)).due).all()
    assert np.array_equal(replanner.replan(quiet).rate, before.rate)


@every_policy
def test_workers_that_meet_on_the_ladder_share_the_budget_as_one_would(policy):
    rate, host = np.append(RATE / 20, RATE), np.arange(120) // 60
    day, visits = 86400.0, history(rate, 20)
    visits = visits._replace(time=visits.time * day, gap=visits.gap * day)
    state = snapshot(120, 20 * day, visits, host=host, cycle=day, budget=120 / day)
    state = replace(state, max_interval=10 * day)
    alone = np.bincount(host, 1 / PolicyRunner(policy, "freshness").replan(state).interval)

    curves = []
    for mine in (host == 0, host == 1):
        worker, own = PolicyRunner(policy, "freshness"), rows(visits, mine[visits.page])
        worker.replan(replace(state, active=mine, evidence=own, budget=60 / day))
        curves.append(worker.demand())
        assert len(curves[-1]) == len(THRESHOLDS)
        assert (np.diff(curves[-1]) <= 0).all()
    shares = [np.interp(-state.budget, -sum(curves), curve) for curve in curves]
    assert shares == pytest.approx(alone, abs=0.02 * state.budget)


@pytest.mark.parametrize(
    ("policy", "changed", "interval"),
    [
        ("nutch", [1, 1, 0], 1.0),  # 0.8 × 0.8 × 1.4, but a whole cycle has passed unchanged
        ("nutch", [0, 1, 1], 1.4 * 0.8 * 0.8),
        ("nutch", [0, 0, 0, 0, 0], 3),
        ("stormcrawler", [1, 0, 0], (1 + 1 / 24) / 2 * 1.5 * 1.5),
        ("stormcrawler", [0] * 8, 14),
    ],
)
def test_the_baselines_follow_their_rules(policy, changed, interval):
    visits = evidence([0] * len(changed), np.arange(len(changed)) + 1, 1.0, changed)
    plan = PolicyRunner(policy, "freshness").replan(snapshot(2, len(changed), visits))
    assert plan.interval[0] / plan.interval[1] == pytest.approx(interval)


def test_optimal_point_is_the_textbook_on_bias_reduced_estimates():
    visits = history(RATE, 10)
    changes = np.bincount(visits.page, visits.changed)
    best = allocate(-np.log((10 - changes + 0.5) / 10.5), 60, max_interval=10).visit_rate
    plan = PolicyRunner("optimal-point", "freshness").replan(
        snapshot(60, 10, visits, max_interval=10)
    )
    assert 1 / plan.interval == pytest.approx(best, abs=0.03)
