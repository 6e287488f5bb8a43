"""Pages that are edited together. Time is in days, which are cycles."""

import numpy as np
import pytest

from scheduler.core.learning.hints import PageHints
from scheduler.core.learning.kin import Kin
from scheduler.lab.worlds import Events, Trace, gamma_world
from scheduler.units import DAY
from tests.core.policies.crawls import simulate

pytestmark = pytest.mark.filterwarnings("error")
FOLDERS, FILES, DAYS = 30, 10, 12
URLS = [f"https://a.example/docs/{d:02}/{d:02}-{f}" for d in range(FOLDERS) for f in range(FILES)]


def staleness(world, urls):
    world.names = urls
    return 1 - simulate(world, "optimal", (5 * DAY, DAYS * DAY)).truth.freshness


def edited_in_groups(seed):
    random = np.random.default_rng(seed)
    count = round(0.15 * FOLDERS * DAYS)
    page = random.integers(FOLDERS, size=count)[:, None] * FILES + np.arange(FILES)
    time = (random.random(count) * DAYS * DAY).repeat(FILES)
    return Trace(len(URLS), Events(page.ravel(), time))


def leads_after_a_change(urls, host, changed):
    hints, kin = PageHints(), Kin()
    hints.add(range(len(urls)), urls)
    kin.grow(np.array(host), hints.place, hints.name)
    one = np.ones(1, np.float32)
    kin.learn(np.array([changed]), one, one, one, np.ones(len(urls), np.float32))
    return kin.leads > 0


def test_one_change_sends_visits_to_its_section_and_to_its_namesakes():
    worlds = [edited_in_groups(seed) for seed in range(2)]  # one run alone is off by up to a fifth
    translations = [f"https://a.example/{f}/{d}.html" for d in range(FOLDERS) for f in range(FILES)]
    without = [staleness(world, None) for world in worlds]
    assert staleness(worlds[0], URLS) < 0.6 * without[0]
    assert sum(staleness(world, translations) for world in worlds) < 0.75 * sum(without)


def test_kin_that_foretell_nothing_do_no_harm():
    world, urls = gamma_world(1500, 0.3 / DAY, 1.5), [f"docs/{page:04}" for page in range(1500)]
    assert staleness(world, urls) < 1.03 * staleness(world, None)


def test_kin_go_by_the_path_whatever_the_order_of_adding_and_keep_to_their_host():
    paths = ["en/guide/b/", "zh/guide/b/index.html", "en/news/x", "en/guide/a", "en/guide/c"]
    urls = [f"https://a.example/{path}" for path in paths] + ["https://b.example/en/guide/b/"]
    leads = leads_after_a_change(urls, [0, 0, 0, 0, 0, 1], changed=0)
    assert leads[0].tolist() == [False, False, False, True, True, False]  # next to it
    assert leads[-1].tolist() == [False, True, False, False, False, False]  # of its name
    assert not leads[:, 5].any()


def test_any_url_has_a_place():
    urls = ["https://a.example", "x", "https://a.example/" + "é/" * 500, "https://a.example/\udcff"]
    assert leads_after_a_change(urls, [0] * 4, changed=0).any()
