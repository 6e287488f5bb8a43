"""The adviser, on simulated crawls whose remedies are known."""

import numpy as np
import pytest

from scheduler.core import advice
from scheduler.core.advice import Adviser
from scheduler.lab import simulator
from scheduler.lab.sitemaps import SitemapQuality
from scheduler.lab.worlds import Events, Trace
from scheduler.settings import Settings
from scheduler.units import HOUR

PAGES, CYCLE, CYCLES = 100, HOUR, 16


def world(rate, edits=(), host=None):
    """Pages with their own changes a cycle, and edits of them all at the given cycles."""
    random, end = np.random.default_rng(1), CYCLES * CYCLE
    page = np.arange(PAGES).repeat(random.poisson(np.full(PAGES, rate) * CYCLES))
    own = Events(page, random.uniform(0, end, len(page)))
    bulk = [Events(np.arange(PAGES), np.full(PAGES, at * CYCLE)) for at in edits]
    return Trace(PAGES, Events.join(own, *bulk), host=host, end=end)


def crawl(trace, cycles=CYCLES, sitemaps=None, once_every=None, **options):
    """The true staleness after the first cycles, and the remedies by code."""
    settings = Settings(**{"budget": PAGES / CYCLE, "host_delay": 0, "seed": 0} | options)
    adviser, edges = Adviser(2 * CYCLE), (cycles * CYCLE / 4, cycles * CYCLE)
    (arm,) = simulator.run(
        trace, settings, edges, adviser=adviser, sitemaps=sitemaps, once_every=once_every
    ).arms
    return 1 - arm.truth.freshness, {one.code: one for one in adviser.remedies}


def left(remedy):
    return remedy.after / remedy.before


def test_saving_up_is_advised_for_bulk_edits_until_it_is_done():
    trace = world(0.01, edits=(1.3, 5.4, 9.1, 13.2))
    steady, before = crawl(trace)
    saved, after = crawl(trace, save_up=3 * CYCLE)
    assert left(before["save-up"]) == pytest.approx(saved / steady, abs=0.2)
    assert "save-up" not in after
    assert "save-up" not in crawl(trace, once_every=CYCLE / 2)[1]


def test_a_larger_budget_and_a_sitemap_bring_what_was_said():
    trace = world(0.3)
    plain, told = crawl(trace)
    assert told.keys() == {"raise-budget", "add-sitemap"}
    doubled, _ = crawl(trace, budget=2 * PAGES / CYCLE)
    assert left(told["raise-budget"]) == pytest.approx(doubled / plain, abs=0.1)
    signalled, later = crawl(trace, sitemaps=SitemapQuality())
    assert left(told["add-sitemap"]) == pytest.approx(signalled / plain, abs=0.2)
    assert "add-sitemap" not in later


def test_optimal_is_advised_only_where_rates_differ():
    trace = world(np.where(np.arange(PAGES) < 15, 0.8, 0.002))
    uniform, told = crawl(trace, policy="uniform")
    assert left(told["use-optimal"]) == pytest.approx(crawl(trace)[0] / uniform, abs=0.2)
    assert "use-optimal" not in crawl(world(0.3), policy="uniform")[1]


def test_a_slow_host_is_named_and_more_budget_is_not_advised():
    trace = world(0.5, host=(np.arange(PAGES) >= 10).astype(np.int64))
    _, told = crawl(trace, budget=3 * PAGES / CYCLE, host_delay=CYCLE / 90)
    assert told["lower-delay"].host == 1
    assert "raise-budget" not in told


def test_nothing_is_said_on_thin_evidence():
    assert not crawl(world(0.5), cycles=3)[1]
    assert not crawl(world(0.005))[1]


def test_a_sample_of_the_pages_gives_the_same_advice(monkeypatch):
    trace = world(0.3)
    _, whole = crawl(trace, cycles=8)
    monkeypatch.setattr(advice, "_SAMPLE", PAGES // 3)
    _, sampled = crawl(trace, cycles=8)
    assert whole and {code: left(one) for code, one in sampled.items()} == pytest.approx(
        {code: left(one) for code, one in whole.items()}, abs=0.05
    )
