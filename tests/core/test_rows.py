"""Visits to a host in a row: hosts of 100 pages, on the default delay."""

import numpy as np
import pytest

from scheduler.core.rows import KEPT_OPEN
from scheduler.lab import simulator
from scheduler.lab.worlds import Events, gamma_world
from scheduler.records import HostHealth, Outcome, Permit, Verdict
from scheduler.settings import Settings
from scheduler.units import DAY
from tests.core.driver import drive, make_planner, times


def connections(visits):
    last, count = {}, 0
    for visit in visits:
        count += visit.time - last.get(visit.host, -np.inf) > KEPT_OPEN
        last[visit.host] = visit.time
    return count


@pytest.mark.parametrize(("hosts", "budget"), [(10, 1000 / DAY), (50, 2.0)])
def test_a_third_as_many_connections_within_the_delay_and_the_budget(hosts, budget):
    planner = make_planner(100 * hosts, budget, hosts=hosts, host_delay=1, probe_share=0.05)
    visits = drive(planner, end := 6000 / budget)
    assert connections(visits) <= len(visits) / 3
    assert min(np.diff(times(visits, host=host)).min() for host in range(hosts)) >= 1 - 1e-9
    assert (np.arange(1, len(visits) + 1) <= budget * times(visits) + 1e-3).all()
    assert len(visits) >= 0.997 * budget * end


@pytest.mark.parametrize(
    ("pages", "options"),
    [
        (1000, {"host_delay": 0}),
        (1000, {"host_delay": 10}),  # no connection would last
        (20, {"host_delay": 1}),  # no other page is nearly due
    ],
)
def test_otherwise_the_pace_stays_even(pages, options):
    planner = make_planner(pages, 0.01, hosts=10, **options)
    for page in range(pages):
        planner.arms[0].checked_at[page] = 100.0 * (page - pages)
    assert np.diff(times(drive(planner, 50_000))[40:]) == pytest.approx(100, abs=0.01)


def test_a_short_run_saves_up_for_no_row():
    planner = make_planner(1000, 0.01, hosts=10, host_delay=1)
    assert np.diff(times(drive(planner, 5000))) == pytest.approx(100, abs=0.01)


def in_mid_row():
    planner, now = make_planner(1000, 0.01, hosts=10, host_delay=1), 20_000.0
    drive(planner, now)
    while not planner.permits.rows.line.waiting:
        for permit in planner.take(now := planner.wake_at(now)):
            planner.release(permit, now, took=0.0)
            planner.record(permit, Outcome(Verdict.UNCHANGED, now))
    [(host, line)] = planner.permits.rows.line.waiting.items()
    return planner, now, host, [page for _, page in line]


def test_a_page_that_is_dropped_while_lined_up_costs_nothing():
    planner, now, _, followers = in_mid_row()
    tokens = planner.arms[0].pacer.tokens
    for page in followers:
        planner.drop(page)
    assert planner.take(now + 1) == []
    assert planner.arms[0].pacer.tokens == pytest.approx(tokens + len(followers), abs=0.02)


def test_a_pause_calls_the_row_off_and_its_pages_go_afterwards():
    planner, now, host, followers = in_mid_row()
    planner.note_health(host, HostHealth.THROTTLED, now, retry_after=3000)
    assert not any(planner.arms[0].busy)
    later = drive(planner, now + 5000, start=now)
    assert times(later, host=host).min() >= now + 3000
    assert set(followers) <= {visit.page for visit in later}
    assert len(later) >= 50


def test_a_run_from_cron_also_goes_host_by_host():
    world, batches = gamma_world(3000, 1 / DAY, hosts=30, seed=1), []
    simulator.run(
        world,
        Settings(policy="uniform", max_rate=2.0),
        (0, 1.5 * DAY),
        once_every=DAY,
        on_copies=lambda _, visits: batches.append(visits),
    )
    visits = [
        Permit(p, world.host[p], 0, None, t, True)
        for p, t in zip(*Events.join(*batches), strict=True)
    ]
    assert len(visits) > 2900
    assert connections(visits) <= len(visits) / 3


def test_copies_stay_as_fresh_and_probes_still_tell_how_fresh():
    world = gamma_world(1000, 1 / DAY, 1.0, hosts=10, seed=1)
    runs = [
        simulator.run(
            world,
            Settings(host_delay=delay, probe_share=0.2, seed=1),
            (2 * DAY, 30 * DAY),
            known_rates=True,
        )
        for delay in (0, 1)
    ]
    alone, in_rows = (1 - run.arms[0].truth.freshness for run in runs)
    assert in_rows <= 1.02 * alone
    answers = [probe.fresh for probe in runs[1].probes if probe.time > 2 * DAY]
    assert None not in answers
    assert 1 - np.mean(answers) == pytest.approx(in_rows, abs=3 * 0.5 / len(answers) ** 0.5)
