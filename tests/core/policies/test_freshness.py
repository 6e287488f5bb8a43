"""What `optimal` achieves through the real planner, on worlds with a cycle of one day."""

from dataclasses import replace
from statistics import geometric_mean

import numpy as np
import pytest

from scheduler.core.policy_runner import PolicyRunner
from scheduler.lab.traces import read_trace
from scheduler.lab.worlds import gamma_world
from scheduler.units import DAY
from tests.core.policies.crawls import evidence, history, simulate, snapshot


def staleness(world, policy, start=10, end=25, **options):
    return 1 - simulate(world, policy, (start * DAY, end * DAY), **options).truth.freshness


def test_it_wins_most_of_the_gap_to_known_rates_and_beats_the_baselines():
    world = gamma_world(300, 1 / DAY, 2, hosts=3)
    rivals = ("uniform", "nutch", "stormcrawler", "optimal-point")
    found = {name: staleness(world, name, 15, 35) for name in ("optimal", *rivals)}
    best = staleness(world, "optimal", 15, 35, known_rates=True)
    assert found["uniform"] - found["optimal"] > 0.7 * (found["uniform"] - best)
    assert all(found["optimal"] < found[name] for name in rivals)


@pytest.mark.parametrize(("ratio", "hosts"), [(0.3, 1), (1, 80), (4, 1)])
def test_with_equal_rates_it_is_as_good_as_uniform(ratio, hosts):
    world = gamma_world(400, ratio / DAY, 0, hosts=hosts)
    assert staleness(world, "optimal", 0, 20) < 1.025 * staleness(world, "uniform", 0, 20)


def test_it_keeps_its_lead_when_rates_drift():
    world = gamma_world(400, 1 / DAY, 2, drift=20 * DAY)
    assert staleness(world, "optimal", 15, 35) < 0.94 * staleness(world, "uniform", 15, 35)


def test_it_lowers_age_when_asked_to():
    world, edges = gamma_world(300, 1 / DAY, 2), (8 * DAY, 20 * DAY)
    age = simulate(world, "optimal", edges, objective="age").truth.age
    assert age < 0.75 * simulate(world, "uniform", edges).truth.age


def test_savings_pay_on_a_bursty_host_and_are_never_overdrawn():
    world, edges = gamma_world(200, 0.2 / DAY, 1.5, bulk=0.6, seed=1), (5 * DAY, 30 * DAY)
    saving = simulate(world, "optimal", edges, save_up=3 * DAY)
    assert 1 - saving.truth.freshness < 0.8 * staleness(world, "optimal", 5, 30)
    assert 0.85 * 200 * 30 < saving.requests <= 200 * 30


@pytest.mark.parametrize("last_modified", [False, True])
def test_at_a_steady_pace_the_budget_follows_edits_from_host_to_host(last_modified):
    world = gamma_world(400, 0.2 / DAY, 1, hosts=8, bulk=0.7)
    followed = staleness(world, "optimal", 5, 20, last_modified=last_modified)
    assert followed < 0.8 * staleness(world, "optimal", 5, 20, known_rates=True)


@pytest.mark.parametrize("departure", [{}, {"bulk": 0.4}, {"spells": DAY}, {"drift": 10 * DAY}])
def test_predicted_freshness_is_close_to_the_truth(departure):
    world = gamma_world(400, 0.7 / DAY, 1.5, hosts=8, **departure)
    arm = simulate(world, "optimal", (5 * DAY, 20 * DAY))
    time, _, predicted = np.array([one for one in arm.forecasts if one.time >= 5 * DAY]).T
    mean = np.average(predicted, weights=np.diff(time, append=20 * DAY))
    assert mean == pytest.approx(arm.truth.freshness, abs=0.02)


def test_pages_that_cannot_be_visited_do_not_hold_up_the_others():
    replanner, host = PolicyRunner("optimal", "freshness"), np.arange(200) % 2
    state = snapshot(200, 10.0, history(np.full(200, 0.3), 10), host=host, budget=100.0)
    plan, checked_at = replanner.replan(state), state.checked_at.copy()
    random = np.random.default_rng(0)
    for now in 10 + np.arange(1, 25) / 4:  # host 1 is down
        page = np.argsort(np.where(host == 0, plan.due, np.inf))[:25]
        visits = evidence(page, now, now - checked_at[page], random.random(25) < 0.26)
        checked_at[page] = now
        plan = replanner.replan(replace(state, now=now, evidence=visits, checked_at=checked_at))
    assert 15 <= np.count_nonzero(plan.due[host == 0] <= now + 0.25) <= 35


def test_it_beats_uniform_on_real_sites(shared):
    ratios = []
    for name in ("peps", "ota-policies", "endoflife"):
        world = read_trace(shared / "traces" / f"{name}.csv.gz")
        monthly = {"start": 90, "end": 730, "budget": world.pages / (30 * DAY)}
        saving = staleness(world, "optimal", save_up=90 * DAY, **monthly)
        ratios.append(saving / staleness(world, "uniform", **monthly))
    assert max(ratios) < 1.02
    assert geometric_mean(ratios) < 0.72
