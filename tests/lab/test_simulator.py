"""The real planner in virtual time, against the closed forms. A cycle is one day."""

import numpy as np
import pytest

from scheduler.lab import simulator
from scheduler.lab.truth import Ledger
from scheduler.lab.worlds import Events, SyntheticWorld, gamma_world
from scheduler.measure.freshness import measured_freshness
from scheduler.model import closed_forms
from scheduler.settings import Settings
from scheduler.units import DAY, HOUR


def run(world, days, *, warmup=0, options=None, **settings):
    settings = Settings(
        **{"policy": "uniform", "host_delay": 0, "probe_share": 0, "seed": 1} | settings
    )
    return simulator.run(world, settings, (warmup * DAY, days * DAY), **options or {})


def visits(world, days, *, options=None, **settings):
    batches = []
    options = (options or {}) | {"on_copies": lambda _, copies: batches.append(copies)}
    result = run(world, days, options=options, **settings)
    return Events.join(*batches), result


@pytest.mark.parametrize("order", ["fixed", "random", "purely-random"])
def test_each_order_meets_its_closed_form(order):
    truth = run(gamma_world(2000, 1 / DAY), 45, warmup=6, order=order).arms[0].truth
    assert truth.freshness == pytest.approx(closed_forms.freshness(1, order), abs=0.005)
    assert truth.age / DAY == pytest.approx(closed_forms.age(1, order), rel=0.03)


@pytest.mark.parametrize(("policy", "spread"), [("uniform", 2), ("proportional", 0.5)])
def test_gamma_rates_meet_their_closed_forms(policy, spread):
    world = gamma_world(2000, 1 / DAY, spread)
    (arm,) = run(world, 40, warmup=10, policy=policy, options={"known_rates": True}).arms
    expected = closed_forms.gamma_freshness(1, spread, policy)
    assert arm.truth.freshness == pytest.approx(expected, abs=0.005)
    assert arm.truth.age / DAY == pytest.approx(closed_forms.gamma_age(1, spread, policy), rel=0.03)
    assert arm.requests == pytest.approx(2000 * 40, abs=1)


@pytest.mark.parametrize(
    ("sync_points", "early_share"), [("even", 0), ("mostly-start", 0.8), ("start", 1)]
)
def test_sync_points_place_the_same_visits(sync_points, early_share):
    (_, time), _ = visits(gamma_world(200, 1 / DAY), 5, sync_points=sync_points)
    assert np.bincount((time // DAY).astype(int)) == pytest.approx([200] * 5, abs=1)
    assert (time % DAY < 60).mean() == pytest.approx(early_share, abs=0.01)


def test_several_rounds_at_the_start_of_a_period_are_worth_one():
    world = gamma_world(500, 0.5 / DAY)
    (arm,) = run(world, 40, sync_points="start", sync_period=2 * DAY).arms
    assert arm.truth.freshness == pytest.approx(closed_forms.freshness(1, "fixed"), abs=0.01)


def test_the_ceiling_and_the_host_delay_hold():
    world = gamma_world(100, 1 / DAY, hosts=4)
    (page, time), _ = visits(world, 3, sync_points="start", max_rate=0.1, host_delay=60)
    assert len(time) == 300
    assert np.diff(time).min() == pytest.approx(10)
    assert min(np.diff(time[world.host[page] == host]).min() for host in range(4)) > 59.999


def test_a_ceiling_below_the_budget_wins():
    assert run(gamma_world(100, 1 / DAY), 4, max_rate=1 / HOUR).arms[0].requests <= 96


@pytest.mark.parametrize("last_modified", [False, True])
def test_stages_change_nothing(monkeypatch, last_modified):
    world = gamma_world(30, 1 / DAY, 2)
    arguments = {"policy": "optimal", "options": {"last_modified": last_modified}}
    whole, _ = visits(world, 10, **arguments)
    monkeypatch.setattr(simulator, "_STAGE_EVENTS", 1)
    staged, result = visits(world, 10, **arguments)
    assert np.array_equal(whole, staged)
    exact = Ledger(world.weight, fresh_at_start=True).advance(
        world.changes(0, 10 * DAY), whole, (0, 10 * DAY)
    )
    assert result.arms[0].truth.age == pytest.approx(exact.age)


def test_arms_share_the_probes_and_spend_alike():
    world = gamma_world(100, 1 / DAY, 2)
    options = {"policies": ("uniform", "proportional"), "known_rates": True}
    result = run(world, 30, probe_share=0.3, options=options)
    for index, arm in enumerate(result.arms):
        fresh = [probe.fresh for probe in result.probes if probe.arm == index]
        assert np.mean(fresh) == pytest.approx(arm.truth.freshness, abs=0.03)
        assert arm.requests == pytest.approx(3000, rel=0.01)
    assert result.arms[0].truth.freshness > result.arms[1].truth.freshness + 0.05


@pytest.mark.parametrize("policy", ["uniform", "optimal"])
def test_the_probes_interval_holds_the_truth_in_95_percent_of_runs(policy):
    # Told these rates, `optimal` never visits the fast pages, which hold 60% of the weight.
    rates, weight = np.tile([0.4, 0.8, 1.5, 40], 15) / DAY, np.tile([1, 1, 2, 6], 15)
    held = 0
    for seed in range(300):
        world = SyntheticWorld(rates, weight=weight, seed=seed)
        result = run(
            world, 3, policy=policy, probe_share=0.3, seed=seed, options={"known_rates": True}
        )
        fresh = [probe.fresh for probe in result.probes]
        measured = measured_freshness(*(fresh.count(each) for each in (True, False, None)))
        held += measured.low <= result.arms[0].truth.freshness <= measured.high
    assert 0.92 <= held / 300 <= 0.98

    (page, _), _ = visits(world, 3, policy=policy, options={"known_rates": True})
    assert (page % 4 == 3).any() == (policy == "uniform")
