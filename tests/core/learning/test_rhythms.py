"""Pages with a period of their own. A cycle is a day."""

import numpy as np
import pytest

from benchmarks.policy_clocks import Periods, periodic_world
from benchmarks.policy_traces import uniform_staleness
from scheduler.core.learning.hints import PageHints
from scheduler.core.learning.learner import Learner
from scheduler.units import DAY, HOUR
from tests.core.policies.crawls import evidence, predicted_staleness, simulate

pytestmark = pytest.mark.filterwarnings("error")
PAGES, END = 200, 60 * DAY
HALF = periodic_world(Periods(2, 4, regular=0.5), PAGES, END + 5 * DAY)


def changes_of_each(world):
    page, time = world.changes(0, world.end)
    return [np.sort(time[page == one]) for one in range(PAGES)]


def believed(changes, dated=False):
    """The beats that are learnt from visits at random gaps, and each page's last visit."""
    gaps = np.random.default_rng(0).uniform(0.5, 1.2, (PAGES, 120)) * DAY
    times = gaps.cumsum(axis=1)
    counts = np.array([np.searchsorted(*pair) for pair in zip(changes, times, strict=True)])
    latest = np.array([one[count - 1] for one, count in zip(changes, counts, strict=True)])
    kept, changed = times < END, np.diff(counts, prepend=0) > 0
    ages = np.where(changed & dated, times - latest, np.nan)[kept]
    visits = evidence(kept.nonzero()[0], times[kept], gaps[kept], changed[kept], ages)
    learner, last = Learner(END, DAY, PageHints()), (times * kept).max(axis=1)
    learner.restore(np.arange(PAGES), np.zeros(PAGES, int), visits, END)
    return learner.beliefs(last, slice(None)).beats, last


@pytest.mark.parametrize(("dated", "error"), [(False, 4 * HOUR), (True, HOUR)])
def test_a_restart_finds_the_regular_pages_their_periods_and_next_changes(dated, error):
    changes = changes_of_each(HALF)
    beats, last = believed(changes, dated)
    assert beats.regular[:100].mean() > 0.8
    assert beats.regular[100:].mean() < 0.03
    found = np.flatnonzero(beats.regular[:100])
    periods = [np.diff(changes[page]).mean() / DAY for page in found]
    assert beats.period[found] == pytest.approx(periods, rel=0.03)
    coming = np.array([changes[page][changes[page] > last[page]][0] for page in found])
    assert np.median(np.abs(last[found] + beats.next[found] * DAY - coming)) < error


def test_a_page_that_stops_is_no_longer_believed():
    stopped = [one[one < END - 10 * DAY] for one in changes_of_each(HALF)]
    beats, _ = believed(stopped)
    assert beats is None or beats.regular.mean() < 0.02


def test_regular_pages_are_visited_just_after_they_change():
    edges = 30 * DAY, 40 * DAY
    world = periodic_world(Periods(1.5, 3), 40, edges[1])
    arm = simulate(world, "optimal", edges)
    staleness = 1 - arm.truth.freshness
    assert staleness < 0.5 * uniform_staleness(world, DAY, *edges)
    assert predicted_staleness(arm, *edges) == pytest.approx(staleness, abs=0.03)
