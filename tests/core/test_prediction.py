"""The freshness that a plan predicts. Time is in cycles."""

from math import inf

import numpy as np
import pytest

from benchmarks.policy_clocks import Schedule, scheduled_world
from scheduler.core import prediction
from scheduler.core.policy_runner import PolicyRunner
from scheduler.lab import simulator
from scheduler.lab.sitemaps import SitemapQuality
from scheduler.settings import Settings
from scheduler.units import DAY
from tests.core.policies.crawls import predicted_staleness, snapshot

pytestmark = pytest.mark.filterwarnings("error")
PAGES = 2000


def plan_after_downtime(savings, **given):
    """Every copy is stale, and stays fresh for long once it is visited."""
    state = snapshot(PAGES, 1e4, savings=savings, savings_limit=savings, **given)
    return PolicyRunner("uniform", "freshness", np.full(PAGES, 0.01)).replan(state)


@pytest.mark.parametrize(
    ("savings", "cap", "swept"),
    [(0, inf, 1 / 8), (PAGES / 2, inf, 5 / 8), (PAGES, inf, 1), (PAGES, PAGES * 2, 1 / 4)],
)
def test_the_mean_while_a_plan_stands_counts_the_visits_that_it_can_make(savings, cap, swept):
    plan = plan_after_downtime(savings, host_cap=np.array([cap]))
    assert (plan.valid_for, plan.predicted_freshness) == pytest.approx((1 / 4, 0), abs=1e-3)
    assert plan.coming_freshness == pytest.approx(swept, abs=0.02)
    assert plan.coming_age == pytest.approx(plan.predicted_age * (1 - swept), abs=200)


def test_a_sample_of_a_large_crawl_goes_by_weight(monkeypatch):
    weight = np.where(np.arange(PAGES) % 100, 1.0, 100.0)
    given = {"weight": weight, "checked_at": np.where(weight > 1, 1e4, 0.0)}
    whole = plan_after_downtime(0, **given)
    monkeypatch.setattr(prediction, "_MOST_PAGES", PAGES // 4)
    sampled = plan_after_downtime(0, **given)
    assert whole.predicted_freshness == pytest.approx(0.5, abs=0.01)
    assert sampled.predicted_freshness == pytest.approx(whole.predicted_freshness, abs=0.03)
    assert sampled.coming_freshness == pytest.approx(whole.coming_freshness, abs=0.03)


def test_the_sweep_that_savings_make_after_a_signal_is_foreseen():
    edges, errors = (12 * DAY, 20 * DAY), []
    settings = Settings(save_up=3 * DAY, host_delay=0, probe_share=0, seed=0)
    for hour in (9.1, 14.3, 20.6):  # one run of eight publications is off by up to 0.08 by chance
        world = scheduled_world(Schedule(hours=(hour,)), 100, edges[1])
        (arm,) = simulator.run(world, settings, edges, sitemaps=SitemapQuality()).arms
        errors.append(predicted_staleness(arm, *edges) - (1 - arm.truth.freshness))
    assert np.mean(errors) == pytest.approx(0, abs=0.04)
