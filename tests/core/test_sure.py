"""Pages with a sure interval, in the plan and in the planner."""

from dataclasses import replace

import numpy as np
import pytest

from scheduler.core.policies import POLICIES
from scheduler.core.policy_runner import PolicyRunner
from scheduler.model.closed_forms import expected
from scheduler.records import Verdict
from tests.core.driver import drive, make_planner, times
from tests.core.policies.crawls import history, snapshot

every_policy = pytest.mark.parametrize("policy", POLICIES)


@every_policy
@pytest.mark.parametrize("count", [10, 40])
def test_the_policy_leaves_them_out_and_the_freshness_counts_them(policy, count):
    rate, sure = np.linspace(0.1, 3, 40), np.where(np.arange(40) < count, 0.25, 0.0)
    state = replace(snapshot(40, 4.0, history(rate, 4, 1)), sure=sure)
    plan = PolicyRunner(policy, "freshness", rate).replan(state)
    assert (plan.interval[:count] == 0.25).all()
    assert (1 / plan.interval[count:]).sum() == pytest.approx(state.budget * (count < 40), rel=1e-3)
    freshness, _ = expected(rate, 1 / plan.interval, np.ones(40))
    assert plan.planned_freshness == pytest.approx(freshness, abs=1e-3)


def sure_planner(every, pages=50, budget=1.0, **options):
    """Page 0 has a sure interval, on top of the others' budget."""
    planner = make_planner(pages, budget, **options)
    planner.set_every(0, every, 0.0)
    return planner


@every_policy
def test_it_holds_under_every_policy_and_costs_the_others_nothing(policy):
    visits = drive(sure_planner(2.0, policy=policy), 400)
    assert np.diff(times(visits, page=0)) == pytest.approx(2.0)
    assert len(visits) - len(times(visits, page=0)) == pytest.approx(400, abs=2)


@pytest.mark.parametrize("budget", [0.13, 0.31, 0.45, 5])
def test_others_on_its_host_delay_it_by_half_a_delay_at_most(budget):
    visits = drive(sure_planner(2.0, budget=budget, host_delay=1), 600)
    assert np.diff(times(visits, page=0)).max() <= 2.5 + 1e-6
    assert np.diff(times(visits)).min() >= 1 - 1e-6
    assert len(visits) - len(times(visits, page=0)) >= 0.95 * 600 * min(budget, 0.5)


@pytest.mark.parametrize("verdict", [Verdict.FAILED, Verdict.GONE])
def test_trouble_does_not_lengthen_it(verdict):
    visits = drive(sure_planner(2.0), 100, lambda v: verdict if v.page == 0 else Verdict.UNCHANGED)
    assert np.diff([*times(visits, page=0), 100]).max() <= 2 + 1e-6


def test_a_visit_that_waits_on_its_host_does_not_hold_it_up():
    planner = sure_planner(2.0, host_delay=1)
    planner.set_waiting(0, True)
    assert [(visit.page, visit.time) for visit in drive(planner, 7)] == [(0, 2), (0, 4), (0, 6)]


def test_frequent_visits_reserve_no_more_than_one_test_for_noise_needs():
    planner = sure_planner(1.0, budget=0.001)
    assert not any(planner.sure.can_afford_more(0, float(now)) for now in range(100))
    assert planner.needed_reserve == 6


def test_a_page_goes_back_to_the_policy():
    planner = sure_planner(2.0)
    drive(planner, 20)
    planner.set_every(0, None, 20.0)
    assert len(times(drive(planner, 220, start=20.0), page=0)) in (3, 4, 5)


@pytest.mark.parametrize(("unspent", "at_once"), [(0, 0), (4, 4), (100, 10)])
def test_after_a_stop_only_what_has_accrued_goes_at_once(unspent, at_once):
    planner = make_planner(10, 0.001)
    for page in range(10):
        planner.set_every(page, 60.0, 1000.0)
    planner.start(1000.0, unspent)
    visits = times(drive(planner, 1061, start=1000.0))
    assert (np.count_nonzero(visits < 1059), np.count_nonzero(visits > 1059)) == (at_once, 10)
