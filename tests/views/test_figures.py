"""The numbers and words behind the charts."""

import math
import re

import numpy as np
import pytest

from scheduler.model.closed_forms import freshness
from scheduler.results.figures import CrawlFigures, budget_curves
from scheduler.results.status import read_status
from scheduler.results.stored import StoredCrawl
from scheduler.settings import Settings
from scheduler.views import history, summary, wording
from scheduler.views.charts import timelines
from scheduler.views.charts.learning import _gamma_per_decade
from scheduler.views.inputs import Series
from scheduler.views.truth import thinned
from store.facts import set_fact
from store.pages import add_pages, remove_pages
from store.reads import overview
from store.reads.estimates import RateSample, StoredRate, sample_rates
from store.rows import NewPage
from tests.views.crawls import HOUR, fill, period


def test_the_timeline_and_calibration_keep_every_count(db):
    fill(db)
    slots = overview.timeline(db, 5)
    assert [slot.probes_fresh for slot in slots] == [30] * 5
    assert [slot.ended_at - slot.started_at for slot in slots] == pytest.approx([4 * HOUR] * 5)
    assert overview.calibration(db)[3] == pytest.approx([180, 20 * 3.15, 40])
    assert overview.timeline(db, 5, ended_after=slots[-1].ended_at) == []


def test_a_sample_is_spread_over_hosts_and_has_only_pages_that_are_kept_fresh(db):
    fill(db, pages=600)
    remove_pages(db, ["http://h0.test/0"])
    sample = sample_rates(db, 200)
    assert sample.out_of == 598  # one was removed, and one has moved
    _, sizes = np.unique([page.host for page in sample.pages], return_counts=True)
    assert sizes == pytest.approx([67] * 3, abs=8)
    assert sample == sample_rates(db, 200)


def test_the_outlook_of_a_sample_is_that_of_all_pages():
    def uniform(delay):
        sample = RateSample(
            [StoredRate("u", 0.01, 1.0, "h", delay)] * 10, [], {"h": 1000}, 1000, True
        )
        return budget_curves(sample, 10.0, Settings(host_delay=0), Settings(host_delay=0))

    assert uniform(None).at("uniform", 1) == pytest.approx(freshness(1))
    assert uniform(None).at("optimal", 2) == pytest.approx(freshness(0.5))
    assert uniform(0.1).at("uniform", 8) == pytest.approx(freshness(1))  # the host's cap holds it


@pytest.mark.parametrize(
    "chosen", [{}, {"order": "random", "probe_share": 0.2, "objective": "age", "host_delay": 200}]
)
def test_the_chart_of_budgets_and_plan_give_the_same_freshness(empty, cli, chosen):
    fill(empty)
    add_pages(empty, [NewPage(f"http://new.test/{n}", "new.test") for n in range(9)], 1.0)
    set_fact(empty, "settings", chosen)
    with StoredCrawl() as crawl:
        curves = CrawlFigures(crawl.db, read_status(crawl.db), crawl.settings()).budget_curves()
    for factor in (0.5, 1, 4):
        plan = cli("plan", "--budget", f"{100 * factor}/hour", "--json").json
        assert plan["pages_without_estimate"] == 9
        for each in plan["policies"]:
            assert curves.at(each["policy"], factor) == pytest.approx(each["freshness"], abs=1e-9)


def test_the_fitted_gamma_has_the_given_mean_and_spread():
    logs = np.linspace(-12, 3, 30_001)
    mass = _gamma_per_decade(10**logs, shape=1.5**-2) * (logs[1] - logs[0])
    assert [mass @ 10 ** (power * logs) for power in range(3)] == pytest.approx(
        [1, 1, 1 + 1.5**2], rel=1e-3
    )


def test_lines_break_where_the_crawler_was_down():
    periods = [period(hour * HOUR, 9 if hour < 10 else 5) for hour in (*range(6), *range(14, 20))]
    curve = history.measured_curve(periods)
    assert [value for value in curve.values if not math.isnan(value)] == [0.9] * 3 + [0.5] * 3
    assert math.isnan(curve.values[3])
    assert curve.times[2:5] == [6 * HOUR, 6 * HOUR, 14 * HOUR]
    assert not [bar for bar in history.spends(periods) if bar.start < 10 * HOUR < bar.end]


def test_workers_overlapping_periods_are_spent_once():
    periods = [period(start, 5, length=100) for start in range(0, 1000, 50)]
    bars = history.spends(periods)
    assert sum(bar.visits for bar in bars) == 20 * 90
    assert [bar.start for bar in bars[1:]] == [bar.end for bar in bars[:-1]]
    assert bars[10].visits / (bars[10].end - bars[10].start) == 90 / 50


def test_first_copies_are_cut_off_only_where_they_would_flatten_the_visits():
    def highest_label(visits):
        chart = timelines.spending([timelines.Spend(0, 10, visits, 0, 0, 8000)], budget=10)
        return max(map(int, re.findall(r">(\d+)</text>", chart.svg)))

    assert (highest_label(visits=0), highest_label(visits=100)) == (800, 20)


def test_a_series_is_thinned_to_means_in_the_middle_of_their_time():
    assert thinned(Series([1, 2, 3, 4, 5], [1, 0, 1, 1, 0]), 0, 4, 2) == ([1, 3], [0.5, 1])


@pytest.mark.parametrize(
    ("change", "headline", "detail"),
    [
        ({}, "was 75.0% fresh", "The model agrees: it predicts 76.0%."),
        ({"running": True}, "has been 75.0% fresh", "200 random probes"),
        ({"warnings": [{"code": "model-disagrees"}]}, "75.0%", "The model disagrees"),
        ({"freshness": {"low": 0.3, "high": 0.95}}, "between 30.0% and 95.0%", "more will narrow"),
        ({"freshness": {"measured": None}}, "about 76.0% fresh, by the model", "No probe"),
        ({"freshness": {"measured": None, "predicted": None}}, "too early", "revisited"),
        ({"states": {"ok": 8, "new": 50}}, "copy of 9 pages", "50 more pages is still to come"),
        ({"states": {"ok": 0, "failing": 0, "gone": 59}}, "No page is being kept", "reasons"),
    ],
)
def test_the_answer_claims_no_more_than_is_known(crawl, change, headline, detail):
    status = read_status(crawl)
    for key, value in change.items():
        status[key] = status[key] | value if isinstance(value, dict) else value
    answer = summary.answer(status)
    assert headline in answer.headline
    assert detail in answer.detail


def test_what_is_broken_is_named(crawl):
    assert [notice.text for notice in summary.notices(read_status(crawl))[-2:]] == [
        "1 page could not be fetched at the last try.",
        "Requests to h1.test are paused.",
    ]


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (wording.duration(59.9), "1 minute"),
        (wording.duration(9000), "2.5 hours"),
        (wording.duration(math.inf), "unbounded"),
        (wording.duration_range(0, 5400), "0 to 1.5 hours"),
        (wording.duration_range(30, 5400), "30 seconds to 1.5 hours"),
        (wording.every(1), "every day"),
        (wording.every(0), "never"),
        (wording.pace(5000), "5,000/day"),
        (wording.pace(100_000), "100,000/day"),
        (wording.pace(2 * 86400), "2/s"),
        (wording.points(-0.0042, signed=True), "−0.42"),
        (wording.relative(-170), "3 minutes ago"),
        (wording.percent(math.nan), "–"),
        (wording.sentence("http://a.test/ is not here"), "http://a.test/ is not here."),
    ],
)
def test_wording(shown, expected):
    assert shown == expected
