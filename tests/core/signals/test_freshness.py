"""Sitemaps of every quality, in the simulator. Time is in cycles."""

from functools import cache

import numpy as np
import pytest

from scheduler.core.planner import Planner
from scheduler.lab import simulator
from scheduler.lab.sitemaps import SitemapQuality
from scheduler.lab.worlds import SyntheticWorld, gamma_world
from scheduler.settings import Settings
from tests.core.policies.crawls import predicted_staleness

PAGES, CYCLES = 200, 30
WORLD = gamma_world(PAGES, 0.2, 1.5)
HONEST = SitemapQuality()


def run(sitemaps, world=WORLD, policies=(), **options):
    defaults = {"budget": PAGES, "max_rate": 1e9, "host_delay": 0, "probe_share": 0, "seed": 0}
    settings = Settings(**defaults | options)
    return simulator.run(world, settings, (5, 18, CYCLES), sitemaps=sitemaps, policies=policies)


@cache
def crawled(sitemaps):
    return run(sitemaps).arms[0]


def staleness(sitemaps):
    """Over the whole run, and over its last two fifths."""
    arm = crawled(sitemaps)
    assert arm.requests <= PAGES * CYCLES
    return np.array([1 - arm.truth.freshness, 1 - arm.truth.block_freshness[-1]])


@pytest.fixture
def planners(monkeypatch):
    made = []

    def keep(*given, **options):
        made.append(Planner(*given, **options))
        return made[-1]

    monkeypatch.setattr(simulator, "Planner", keep)
    return made


def test_an_honest_sitemap_ends_most_staleness():
    assert staleness(HONEST)[0] < 0.1 * staleness(None)[0]


def test_a_poor_sitemap_still_helps():
    assert staleness(SitemapQuality(0.5, 0.2))[0] < staleness(None)[0]


@pytest.mark.parametrize(
    "sitemaps", [HONEST, SitemapQuality(0.5, 0.2), SitemapQuality(lie="now", lie_after=0)]
)
def test_the_prediction_allows_for_what_a_sitemap_is_worth(sitemaps):
    predicted = predicted_staleness(crawled(sitemaps), 5, CYCLES)
    assert 0.8 < predicted / staleness(sitemaps)[0] < 1.25


@pytest.mark.parametrize("lie", ["now", "frozen"])
@pytest.mark.parametrize("after", [0, 15])
def test_a_lying_sitemap_loses_its_say_even_without_probes(lie, after):
    assert staleness(SitemapQuality(lie=lie, lie_after=after))[1] < 1.1 * staleness(None)[1]


@pytest.mark.parametrize(("recall", "precision"), [(1, 1), (0.7, 1), (0.5, 0.2)])
def test_recall_precision_and_the_pages_rates_are_learnt_without_bias(planners, recall, precision):
    run(SitemapQuality(recall, precision))
    (arm,) = planners[0].arms
    (record,) = arm.reads.records
    assert record.recall.usual == pytest.approx(recall, abs=0.07)
    assert record.precision.usual == pytest.approx(precision, abs=0.05)
    for pages in np.array_split(np.argsort(WORLD.rates), [0, PAGES * 9 // 10])[1:]:
        assert arm.plan.rate[pages].mean() == pytest.approx(WORLD.rates[pages].mean(), rel=0.3)


def test_savings_are_kept_for_the_bulk_edits_that_a_sitemap_tells_of():
    world = gamma_world(PAGES, 0.15, 1.0, bulk=0.8)
    steady, saved = (1 - run(HONEST, world, save_up=s).arms[0].truth.freshness for s in (0, 3))
    assert saved < 0.25 * steady


def test_signals_cut_age_too():
    without, honest = (run(one, objective="age").arms[0].truth.age for one in (None, HONEST))
    assert honest < 0.2 * without


def test_pages_too_fast_to_keep_are_left_out_of_an_overloaded_budget():
    world = gamma_world(PAGES, 3.0, 2.0)
    without, honest = (run(one, world).arms[0].truth.freshness for one in (None, HONEST))
    assert honest > without + 0.08


def test_a_sitemap_does_no_harm_on_a_host_too_slow_even_for_the_longest_interval():
    world = SyntheticWorld(WORLD.rates, host=np.maximum(np.arange(PAGES) - 150, 0))
    settings = Settings(budget=PAGES, max_rate=1e9, host_delay=0.1, probe_share=0, seed=0)
    without, honest = (
        simulator.run(world, settings, (3, 6), sitemaps=one).arms[0] for one in (None, HONEST)
    )
    assert honest.truth.freshness > without.truth.freshness - 0.02


def test_each_arm_of_a_test_pays_for_its_own_reads_and_the_probes_stay_blind():
    result = run(SitemapQuality(0.7), policies=["uniform", "optimal"], probe_share=0.3)
    for index, arm in enumerate(result.arms):
        fresh = [probe.fresh for probe in result.probes if probe.arm == index and probe.time > 5]
        assert np.mean(fresh) == pytest.approx(arm.truth.freshness, abs=0.015)
        assert PAGES * CYCLES - 10 <= arm.requests <= PAGES * CYCLES
    assert 1 - result.arms[1].truth.freshness < 0.6 * (1 - result.arms[0].truth.freshness)
