from dataclasses import replace

import numpy as np
import pytest

from scheduler.core.learning.history import rate_interval
from scheduler.core.learning.outlook import FAR, NEAR, Outlook
from scheduler.core.policies import POLICIES
from scheduler.core.policy_runner import PolicyRunner
from scheduler.model.closed_forms import age_gain, change_gain, gamma_age, gamma_freshness
from tests.core.policies.crawls import evidence, history, rows, snapshot, teach

pytestmark = pytest.mark.filterwarnings("error")
RATE = np.random.default_rng(2).gamma(0.5, 1, 200)


def learner():
    return PolicyRunner("optimal", "freshness")


@pytest.mark.parametrize("mean", [1e-4, 0.05, 1, 4])
@pytest.mark.parametrize("spread", [0.3, 1, 2.5])
def test_an_outlook_agrees_with_the_gamma_that_it_stands_for(mean, spread):
    def single(value):
        return np.float32([value])

    variance = spread**2
    near, far = (single(np.log1p(mean * variance * t) / variance) for t in (NEAR, FAR))
    outlook, gap = Outlook.matching(near, far), single(1.5)
    staleness = 1 - gamma_freshness(1.5 * mean, spread)
    assert outlook.mean_staleness(gap) == pytest.approx(staleness, rel=0.03)
    assert outlook.mean_age(gap) == pytest.approx(1.5 * gamma_age(1.5 * mean, spread), rel=0.03)
    rates = np.random.default_rng(0).gamma(1 / variance, mean * variance, 100_000) + 1e-30
    for objective, gain, power in (("freshness", change_gain, 1), ("age", age_gain, 2)):
        worth = outlook.log_worth(gap, objective)
        assert np.exp(worth) == pytest.approx(np.mean(gain(1.5 * rates) / rates**power), rel=0.05)
        assert np.exp(outlook.log_interval(worth, objective)) == pytest.approx(1.5, rel=0.02)


def test_rates_are_learnt_and_chances_of_a_change_are_calibrated():
    visits = history(RATE, 60)
    plan = learner().replan(snapshot(200, 60.0, visits))
    assert np.corrcoef(plan.rate, RATE)[0, 1] > 0.9
    assert np.median(plan.rate[RATE > 0.2] / RATE[RATE > 0.2]) == pytest.approx(1, abs=0.12)
    for low, high in ((0, 0.1), (0.1, 0.4), (0.4, 0.7), (0.7, 1)):
        alike = (plan.change_chance >= low) & (plan.change_chance < high)
        assert visits.changed[alike].mean() == pytest.approx(
            plan.change_chance[alike].mean(), abs=0.03
        )


def test_rates_far_below_one_a_cycle_are_told_apart():
    rate, replanner = np.repeat([1e-5, 2e-3], 50), learner()
    visits = history(rate * 8, 500)
    visits = visits._replace(time=visits.time * 8, gap=visits.gap * 8)
    replanner.restore(np.arange(100), np.zeros(100, int), visits, 4000.0, 1.0)
    plan = replanner.replan(snapshot(100, 4000.0))
    slow, fast = np.median(plan.rate.reshape(2, 50), axis=1)
    assert 1e-3 < fast < 4e-3
    assert slow < fast / 2


def test_dates_tell_rates_at_which_every_visit_finds_a_change():
    rate, visits = np.repeat([5.0, 25.0], 20), history(np.full(40, 99), 30)
    ages = np.random.default_rng(0).exponential(1 / rate[visits.page])
    plan = learner().replan(snapshot(40, 30.0, visits._replace(change_age=ages, changed=ages < 1)))
    assert [plan.rate[:20].mean(), plan.rate[20:].mean()] == pytest.approx([5, 25], rel=0.15)


def test_a_new_page_is_expected_to_be_like_its_host():
    host = np.arange(102) % 2
    plan = learner().replan(snapshot(102, 10.0, history(0.02 + host[:100], 10), host=host))
    assert plan.rate[101] > 4 * plan.rate[100]


def test_a_page_that_wakes_up_or_goes_quiet_is_relearnt():
    before, after = RATE.copy(), RATE.copy()
    before[:10], after[:10], before[10:20], after[10:20] = 0, 2, 2, 0
    replanner = learner()
    replanner.replan(snapshot(200, 60.0, history(before, 60)))
    plan = replanner.replan(snapshot(200, 70.0, history(after, 10, seed=1, start=60.0)))
    assert np.median(plan.rate[:10]) > 1
    assert np.median(plan.rate[10:20]) < 0.2


@pytest.mark.parametrize("dated", [False, True])
def test_a_bulk_edit_makes_its_host_due_and_inflates_no_page(dated):
    host, rate = np.arange(200) % 2, RATE / 20
    visits = history(rate, 21)
    hit = (host[visits.page] == 0) & (visits.time > 20)
    ages = np.where(hit & dated, visits.time - 20, np.nan)
    edited = visits._replace(changed=visits.changed | hit, change_age=ages)
    savings = {"host": host, "savings": 300.0, "savings_limit": 600.0}

    plan, checked_at = teach(learner(), rows(edited, visits.time < 20.125), 200, 0.125, **savings)
    unvisited, due = checked_at < 20, plan.due <= 20.125 + plan.valid_for
    assert due[unvisited & (host == 0)].mean() > 0.95
    assert due[unvisited & (host == 1)].mean() < 0.6
    assert plan.predicted_freshness == pytest.approx(0.55, abs=0.12)

    calm, after = (learner().replan(snapshot(200, 21.0, v, host=host)) for v in (visits, edited))
    assert np.median((after.rate - calm.rate)[host == 0]) < 0.01


def test_small_hosts_learn_of_an_edit_from_each_other():
    visits = history(RATE / 20, 11, edits=[10])
    plan, _ = teach(learner(), rows(visits, visits.time < 10.25), 200, host=np.arange(200) // 5)
    assert plan.predicted_freshness < 0.45


@pytest.mark.parametrize("policy", POLICIES)
def test_restoring_matches_learning_as_the_visits_came(policy):
    host = np.minimum(np.arange(200) // 70, 1)
    visits = history(RATE / 3, 16, edits=[4.2, 9.7, 15.6])
    live, checked_at = teach(PolicyRunner(policy, "freshness"), visits, 200, host=host)

    replanner = PolicyRunner(policy, "freshness")
    replanner.replan(snapshot(200, 16.0, history(RATE[::-1], 16), host=host))  # to be forgotten
    visits = rows(visits, np.argsort(visits.page, kind="stable"))
    for mine in (host == 0, host == 1):
        replanner.restore(np.flatnonzero(mine), host, rows(visits, mine[visits.page]), 16.0, 1.0)
    restored = replanner.replan(snapshot(200, 16.0, host=host, checked_at=checked_at))

    assert np.median(np.abs(np.log(restored.rate / live.rate))) < 0.15
    assert np.median(np.abs(np.log(restored.interval / live.interval))) < 0.1
    assert restored.planned_freshness == pytest.approx(live.planned_freshness, abs=0.03)
    assert restored.predicted_freshness == pytest.approx(live.predicted_freshness, abs=0.04)
    assert restored.predicted_freshness < 0.75  # the last edit is still being swept up


@pytest.mark.parametrize("cycle", [1e-3, 0.1, 20])
@pytest.mark.parametrize("restart", [False, True])
def test_what_was_learnt_outlives_a_change_of_budget(cycle, restart):
    visits = history(RATE, 30)
    state, replanner = snapshot(200, 30.0, visits), learner()
    before = replanner.replan(state)
    if restart:
        replanner, visits = learner(), rows(visits, np.argsort(visits.page, kind="stable"))
        replanner.restore(np.arange(200), state.host, visits, 30.0, cycle)
    after = replanner.replan(replace(state, evidence=evidence(), cycle=cycle, budget=200 / cycle))
    telling = (RATE > 0.2) & (RATE < 2)
    assert np.corrcoef(np.log(after.rate[telling]), np.log(before.rate[telling]))[0, 1] > 0.7
    assert (1 / after.interval).sum() == pytest.approx(200 / cycle)


def test_a_long_downtime_leaves_copies_stale_and_rates_intact():
    replanner = learner()
    state = snapshot(200, 30.0, history(RATE + 0.05, 30), max_interval=10.0)
    before = replanner.replan(state)
    after = replanner.replan(replace(state, now=1e7, evidence=evidence()))
    assert after.predicted_freshness < 0.01
    assert (after.due < 1e7).all()
    assert after.rate == pytest.approx(before.rate, abs=0.01)


@pytest.mark.parametrize("dated", [False, True])
def test_the_interval_of_one_page_holds_its_rate(dated):
    random, held = np.random.default_rng(3), []
    for _ in range(200):
        gap, age = random.uniform(0.2, 2, 30), random.exponential(1 / 0.7, 30)
        _, low, high = rate_interval(gap, age < gap, age if dated else None)
        held.append(low <= 0.7 <= high)
    assert 0.91 <= np.mean(held) <= 0.985


def test_the_interval_is_open_where_the_visits_cannot_close_it():
    assert rate_interval([2, 8], [0, 0]) == pytest.approx((0, 0, 0.3), abs=0.001)
    rate, low, high = rate_interval([1] * 5, [1] * 5)
    assert (low < rate, high) == (True, np.inf)
    assert np.isnan(rate_interval([], [])).all()
