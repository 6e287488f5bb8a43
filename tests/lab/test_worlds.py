from itertools import pairwise

import numpy as np
import pytest
from scipy import stats

from scheduler.errors import InputError
from scheduler.lab.worlds import (
    Accelerated,
    Events,
    SyntheticWorld,
    Trace,
    gamma_rates,
    gamma_world,
)

KINDS = [{}, {"bulk": 0.5}, {"spells": 3}, {"drift": 5}, {"bulk": 0.3, "spells": 2, "drift": 4}]


def rows(events):
    return sorted(zip(events.page.tolist(), events.time.tolist(), strict=True))


def counts(world, start, end):
    return np.bincount(world.changes(start, end).page, minlength=world.pages)


@pytest.mark.parametrize("kind", KINDS)
def test_changes_do_not_depend_on_the_windows_asked_for_or_their_order(kind):
    world = gamma_world(40, 1, 2, hosts=3, seed=7, **kind)
    windows = list(pairwise([0, 0.001, 3.3, 3.3, 17, 29.99, 30]))
    pieces = [world.changes(*window) for window in reversed(windows)]
    whole = gamma_world(40, 1, 2, hosts=3, seed=7, **kind).changes(0, 100).between(0, 30)
    assert len(whole.page) > 500
    assert rows(Events.join(*pieces)) == rows(whole)


def test_a_page_changes_alike_whatever_the_other_pages_are():
    def second_page(rates, seed):
        page, time = SyntheticWorld(rates, seed=seed).changes(0, 50)
        return sorted(time[page == 1])

    assert second_page([1, 2], 3) == second_page([9, 2, 5, 0], 3) != second_page([1, 2], 4)


def test_gaps_are_exponential_and_pages_independent():
    page, time = SyntheticWorld([2.0, 2.0, 0.0, 1e-320], seed=1).changes(0, 10_000)
    assert set(page) == {0, 1}
    assert stats.kstest(np.diff(np.sort(time[page == 0])), "expon", (0, 0.5)).pvalue > 0.01
    assert stats.kstest(np.diff(np.sort(time)), "expon", (0, 0.25)).pvalue > 0.01


@pytest.mark.parametrize("spread", [0, 0.3, 1, 2, 3])
def test_a_few_hundred_pages_have_the_stated_mean_and_spread(spread):
    rates = gamma_rates(250, 4.0, spread, seed=1)
    assert rates.mean() == pytest.approx(4.0)
    assert rates.std() / rates.mean() == pytest.approx(spread, rel=0.02)
    assert abs(stats.spearmanr(np.arange(250), rates + 1e-12 * (np.arange(250) % 2))[0]) < 0.15


@pytest.mark.parametrize("kind", KINDS)
def test_no_departure_alters_the_mean_rate(kind):
    world = gamma_world(200, 1, 1, hosts=50, seed=2, **kind)
    assert world.rates.mean() == pytest.approx(1)
    assert counts(world, 0, 1000).mean() / 1000 == pytest.approx(1, rel=0.03)


def test_bulk_edits_hold_their_share_of_changes_and_stay_on_one_host():
    world = gamma_world(200, 1, 1, hosts=2, seed=2, bulk=0.4)
    page, time = world.changes(0, 500)
    _, edit, size = np.unique(time, return_inverse=True, return_counts=True)
    assert (size[edit] > 1).mean() == pytest.approx(0.4, abs=0.03)
    assert set(np.bincount(edit, world.host[page]) / size) == {0, 1}


def test_a_hosts_pages_are_busy_together():
    page, time = gamma_world(200, 1, hosts=2, seed=2, spells=5).changes(0, 1000)
    first, same, other = (np.histogram(time[page % 4 == k], 1000)[0] for k in (0, 2, 1))
    assert np.corrcoef(first, same)[0, 1] > 0.9
    assert abs(np.corrcoef(first, other)[0, 1]) < 0.2


def test_drifting_rates_last_a_while_and_are_then_forgotten():
    world = gamma_world(1000, 1, 1, seed=2, drift=200)
    early = counts(world, 0, 10)
    assert np.corrcoef(early, counts(world, 10, 20))[0, 1] > 0.75
    assert abs(np.corrcoef(early, counts(world, 500, 510))[0, 1]) < 0.1
    assert world.known_rates(10) == pytest.approx(early / 10)


def test_an_accelerated_trace():
    trace = Trace(3, Events.of([1, 0, 1], [30, 20, 10]))
    assert trace.known_rates(20).tolist() == [0.05, 0.05, 0]
    fast = Accelerated(trace, 10)
    assert rows(fast.changes(1, 3)) == [(0, 2), (1, 3)]
    assert fast.end == 3


@pytest.mark.parametrize(
    "wrong",
    [
        {"pages": 0},
        {"spread": -1},
        {"spread": float("nan")},
        {"hosts": 11},
        {"bulk": 1.5},
        {"drift": 0},
        {"mean_rate": -1},
    ],
)
def test_an_impossible_world_is_refused(wrong):
    with pytest.raises(InputError):
        gamma_world(**{"pages": 10, "mean_rate": 1} | wrong)
