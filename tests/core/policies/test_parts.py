"""A large crawl is planned a part at a time."""

import numpy as np
import pytest

from scheduler.core.learning import columns
from scheduler.core.planner import Planner
from scheduler.lab import simulator
from scheduler.lab.sitemaps import SitemapQuality
from scheduler.lab.worlds import gamma_world
from scheduler.settings import Settings
from scheduler.units import DAY

FIGURES = ("planned_freshness", "planned_age", "coming_freshness", "valid_for")


@pytest.mark.parametrize("sitemaps", [None, SitemapQuality(0.8, 0.8)])
def test_a_plan_in_parts_is_the_plan_of_the_whole(monkeypatch, sitemaps):
    planners, replan = [], Planner.replan
    monkeypatch.setattr(Planner, "replan", lambda p, now: planners.append(p) or replan(p, now))
    world = gamma_world(200, 0.5 / DAY, 1.5, hosts=8, bulk=0.3)
    settings = Settings(host_delay=DAY / 30, save_up=DAY, seed=0)
    simulator.run(world, settings, (0, 4 * DAY), sitemaps=sitemaps)
    planner = planners[0]
    for page in (0, 70, 71, 199):
        planner.drop(page)
    replan(planner, 4 * DAY)
    whole = replan(planner, 4 * DAY).arms[0].plan

    monkeypatch.setattr(columns, "MANY_PAGES", 100)
    monkeypatch.setattr(columns, "_PART", 48)
    in_parts = replan(planner, 4 * DAY).arms[0].plan

    assert np.isfinite(whole.due).sum() == 196
    for name in ("due", "interval", "rate", *FIGURES):
        np.testing.assert_allclose(getattr(in_parts, name), getattr(whole, name), rtol=1e-4)
