"""Hosts that publish on a schedule. A cycle is a day, and the first 12 are left out."""

import numpy as np
import pytest

from benchmarks.policy_clocks import Schedule, scheduled_world
from benchmarks.policy_traces import uniform_staleness
from scheduler.core.learning.clock import SLOT, WEEK, HostClock
from scheduler.core.policy_runner import PolicyRunner
from scheduler.lab import simulator
from scheduler.lab.sitemaps import SitemapQuality
from scheduler.settings import Settings
from scheduler.units import DAY, HOUR
from tests.core.policies.crawls import evidence, simulate, snapshot

pytestmark = pytest.mark.filterwarnings("error")
PAGES = 60


def ratio(schedule, start=12, end=20, seed=0, **options):
    world, edges = scheduled_world(schedule, PAGES, end * DAY, seed), (start * DAY, end * DAY)
    staleness = 1 - simulate(world, "optimal", edges, **options).truth.freshness
    return staleness / uniform_staleness(world, DAY, *edges)


def visits_to(schedule, days, gap=(0.3, 1.0)):
    """Each page is visited after gaps drawn at random, in days."""
    page, time = scheduled_world(schedule, PAGES, days * DAY).changes(0, days * DAY)
    gaps = np.random.default_rng(0).uniform(*gap, (PAGES, round(days / gap[0]))) * DAY
    times = gaps.cumsum(axis=1)
    counts = [np.searchsorted(time[page == one], times[one]) for one in range(PAGES)]
    kept, changed = times < days * DAY, np.diff(counts, prepend=0) > 0
    return evidence(kept.nonzero()[0], times[kept], gaps[kept], changed[kept])


def restored(visits, days):
    runner = PolicyRunner("optimal", "freshness")
    runner.restore(np.arange(PAGES), np.zeros(PAGES, int), visits, days * DAY, DAY)
    return runner


def test_the_hour_is_found_though_every_daily_visit_finds_a_change():
    assert ratio(Schedule(hours=(14.3,)), save_up=3 * DAY) < 0.3


def test_dates_give_the_hour_within_days():
    assert ratio(Schedule(hours=(3.1,)), 5, 9, save_up=3 * DAY, last_modified=True) < 0.3


def test_at_a_steady_pace_the_lively_pages_go_first_after_a_publication():
    assert ratio(Schedule(hours=(5.6,), chances=(0.4, 0.8))) < 0.7


def test_pages_that_change_at_every_publication_are_not_given_up():
    assert ratio(Schedule(hours=(14.3,))) < 1.03


def test_an_honest_sitemap_does_not_undo_the_clock_of_pages_that_change_at_every_publication():
    world, edges = scheduled_world(Schedule(hours=(14.3,)), PAGES, 40 * DAY), (30 * DAY, 40 * DAY)
    settings = Settings(budget=PAGES / DAY, save_up=3 * DAY, host_delay=0, probe_share=0, seed=0)
    (arm,) = simulator.run(world, settings, edges, sitemaps=SitemapQuality()).arms
    assert 1 - arm.truth.freshness < 0.5 * uniform_staleness(world, DAY, *edges)


def test_a_shift_of_the_hour_is_followed():
    shifted = Schedule(hours=(7,), shift=3)  # one run hangs on the day that finds the new hour
    assert np.mean([ratio(shifted, 20, 26, seed, save_up=3 * DAY) for seed in range(2)]) < 0.4


def test_a_restart_recovers_the_hours_and_the_weekdays():
    # Time 0 is a Thursday, so days 2 and 3 are the weekend.
    schedule = Schedule(hours=(9.2, 16.2), days=(0, 1, 4, 5, 6), chances=(2, 2), jitter=0)
    hours = restored(visits_to(schedule, 35), 35).publishing_hours()[0]
    assert hours.quiet_days == [5, 6]
    for (start, end), hour in zip(hours.busy, schedule.hours, strict=True):
        assert end - 240 <= start <= hour * 60 <= end


def test_pages_are_due_after_the_publication_and_not_before():
    visits, due = visits_to(Schedule(hours=(9.2,), jitter=0), 20), []
    runner = restored(visits, 20)
    for hour in (8.5, 9.6):
        now, checked_at = 20 * DAY + hour * HOUR, np.full(PAGES, 19.99 * DAY)
        savings = {"savings": 1.0 * PAGES, "savings_limit": 3.0 * PAGES, "checked_at": checked_at}
        plan = runner.replan(snapshot(PAGES, now, cycle=DAY, budget=PAGES / DAY, **savings))
        due.append(np.mean(plan.due <= now + 0.5 * HOUR))
    assert due[0] < 0.2
    assert due[1] > 0.75


def test_changes_at_all_hours_and_one_bulk_edit_make_no_timetable():
    visits = visits_to(Schedule(hours=(), background=0.3), 30)
    edited = (visits.time - visits.gap < 25.4 * DAY) & (visits.time >= 25.4 * DAY)
    assert restored(visits._replace(changed=visits.changed | edited), 30).publishing_hours() == {}


def test_a_clock_keeps_real_time_over_a_week_however_many_visits_teach_it():
    clock, random = HostClock(DAY, DAY), np.random.default_rng(0)
    for day in range(1, 9):
        end = day * DAY + random.random(30_000) * DAY
        start = end - random.random(len(end)) * DAY
        changed = (end - 2.2 * SLOT) // DAY > (start - 2.2 * SLOT) // DAY
        clock.learn(np.array([start, end, np.full(len(end), 3 / DAY)]), changed, (day + 1) * DAY)
    assert clock.hours().busy == [[60, 90]]
    assert np.ptp(clock.time(np.array([5.0, 5.0 + WEEK]))) == pytest.approx(WEEK)
    assert np.ptp(clock.time(np.array([2 * SLOT, 3 * SLOT]))) > 0.8 * DAY
