import re

import numpy as np
import pytest

from scheduler import InputError, simulate
from scheduler.lab.mock.habits import Habits
from scheduler.lab.mock.site import MockSite
from scheduler.lab.sitemaps import DateMoves, SitemapQuality
from scheduler.lab.worlds import Events, gamma_world

WORLD = gamma_world(200, 1.0, 1.0, hosts=2)


def test_dates_move_with_the_recall_and_precision_asked_for_in_any_window():
    moves = DateMoves(WORLD, SitemapQuality(0.5, 0.2), 0)
    changed, moved = WORLD.changes(0, 50).time, moves.changes(0, 50).time
    assert np.isin(changed, moved).mean() == pytest.approx(0.5, abs=0.02)
    assert np.isin(moved, changed).mean() == pytest.approx(0.2, abs=0.01)
    assert sorted(Events.join(moves.changes(0, 7), moves.changes(7, 50)).time) == sorted(moved)


@pytest.mark.parametrize(("lie", "moved_later"), [("frozen", 0), ("now", 100)])
def test_the_mocks_sitemap_is_honest_until_it_lies(lie, moved_later):
    site = MockSite(WORLD, Habits(sitemaps=SitemapQuality(lie=lie, lie_after=2)), 0)
    site.origins, site.started_at = ["http://a", "http://b"], 1e9
    dates = [
        np.array(re.findall(b"<lastmod>(.*?)<", site.answer(0, "/sitemap.xml", {}, now).body))
        for now in (0, 1, 3, 3.01)
    ]
    changed = np.isin(np.flatnonzero(WORLD.host == 0), WORLD.changes(0, 1).page)
    assert ((dates[0] != dates[1]) == changed).all()
    assert (dates[2] != dates[3]).sum() == moved_later


def test_reads_count_as_requests_and_uniform_makes_none():
    options = {"policies": ["uniform", "optimal"], "pages": 100, "mean_rate": "0.2/day"}
    options |= {"duration": "12d", "seeds": 1}
    without, honest = simulate(**options), simulate(**options, sitemap_recall=1)
    assert honest.results[0] == without.results[0]
    assert honest.results[1].requests == without.results[1].requests
    assert honest.results[1].freshness > without.results[1].freshness + 0.03
    assert honest.world.endswith("with sitemaps of recall 1 and precision 1")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sitemap_recall": 1.5}, "sitemap-recall: 1.5 should be from 0 to 1"),
        ({"sitemap_recall": float("nan")}, "sitemap-recall: nan"),
        ({"sitemap_precision": 0}, "use --sitemap-lie now"),
        ({"sitemap_lie": "often"}, "should be now or frozen"),
        ({"sitemap_lie_after": "1d"}, "needs --sitemap-lie"),
    ],
)
def test_an_impossible_sitemap_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        simulate(**options)
