"""The first four cycles of a crawl that begins when its pages already have a past."""

import numpy as np
import pytest

from benchmarks.policy_traces import uniform_staleness
from scheduler.core.learning.first_dates import judge_first_dates
from scheduler.core.learning.hints import PageHints
from scheduler.core.policy_runner import PolicyRunner
from scheduler.lab.worlds import Underway, gamma_world
from scheduler.units import DAY, HOUR
from tests.core.policies.crawls import history, simulate, snapshot

pytestmark = pytest.mark.filterwarnings("error")
PAGES = 1500


def ratio(dates=None, *, dated=True):
    world = Underway(gamma_world(PAGES, 0.2 / DAY, 2), 100 * DAY)
    if dates is not None:
        world.changed_at_start = lambda: dates
    arm = simulate(world, "optimal", (0, 4 * DAY), last_modified=dated)
    return (1 - arm.truth.freshness) / uniform_staleness(world, DAY, 0, 4 * DAY)


def test_the_age_of_a_first_date_pays_from_the_first_cycle():
    assert ratio() < min(0.8, ratio(np.zeros(PAGES)) - 0.1)


@pytest.mark.parametrize("age", [0, 3 * HOUR, 15_000 * DAY])
def test_one_date_for_every_page_changes_nothing(age):
    assert ratio(np.full(PAGES, -age, float)) == ratio(np.zeros(PAGES))


def test_dates_of_a_cache_do_little_harm():
    assert ratio(-np.random.default_rng(0).random(PAGES) * DAY) < 1.03


def test_a_date_that_many_pages_share_is_no_change_of_their_own():
    date = np.concatenate([np.arange(20.0), np.arange(1, 11) * DAY, np.arange(10.0)])
    useful, own = judge_first_dates(np.repeat([0, 1], [30, 10]), date, 20 * DAY - date)
    assert useful.tolist() == [True] * 30 + [False] * 10
    assert own[:30].tolist() == [False] * 20 + [True] * 10


def test_first_dates_outlive_a_restart():
    hints, visits = PageHints(), history(np.zeros(100), 1, start=1.0)
    hints.add(range(100), None)
    hints.modified_at[:] = -np.geomspace(1, 300, 100) * DAY
    visits = visits._replace(time=visits.time * DAY, gap=visits.gap * DAY)
    runner = PolicyRunner("optimal", "freshness", hints=hints)
    runner.restore(np.arange(100), np.zeros(100, int), visits, 2 * DAY, DAY)
    state = snapshot(100, 2 * DAY, cycle=DAY, budget=100 / DAY, checked_at=visits.time)
    plan = runner.replan(state)
    assert plan.interval[-10:].mean() > 1.5 * plan.interval[:10].mean()
