import math
import time

import pytest
from scipy.stats import binomtest

from scheduler.results.status import read_status
from scheduler.results.types import Status
from store.facts import set_fact
from store.pages import remove_pages
from store.running import run_lock
from store.schema import sources
from tests.story import START, A, B, C, html

RUN = {
    "policy": "optimal",
    "objective": "freshness",
    "budget": 5000 / 86400,
    "cycle": 51.84,
    "reachable": None,
    "started_at": START,
}


def codes(story):
    return [warning["code"] for warning in read_status(story.db)["warnings"]]


def test_the_figures_are_those_of_all_periods_together(story, cli):
    story.sees(A, html("a"))
    story.loses(B, "failing", "timeout")
    story.add(C, "https://removed.test/")
    remove_pages(story.db, ["https://removed.test/"])
    set_fact(story.db, "run", RUN)
    requests = {"visit_requests": 30, "probe_requests": 10, "paid_requests": 41}
    story.period(
        START, START + 100, **requests, first_requests=3, other_requests=2, changes=4,
        probes_fresh=50, probes_stale=10, age_low_sum=100.0, age_high_sum=500.0,
        exposure=100.0, planned_sum=90.0, predicted_sum=70.0, predicted_age_sum=400.0,
    )  # fmt: skip
    story.period(
        START + 400, START + 700, **requests, not_modified=7, errors=1, changes=5,
        probes_fresh=30, probes_stale=10, age_low_sum=100.0, age_high_sum=400.0,
        exposure=300.0, planned_sum=210.0, predicted_sum=250.0, planned_age_sum=math.inf,
    )  # fmt: skip

    status = cli("status", "--json").json

    assert status == read_status(story.db)
    assert list(status) == list(Status.__annotations__)
    assert (status["pages"], status["hosts"], status["changes"]) == (3, 2, 9)
    assert {k: n for k, n in status["states"].items() if n} == {"new": 1, "ok": 1, "failing": 1}
    assert status["requests"] == {
        "total": 85, "first": 3, "visits": 60, "probes": 20, "other": 2,
        "rendering": 0,
        "paid": 82, "checks": 0, "not_modified": 7, "errors": 1,
    }  # fmt: skip
    low, high = binomtest(80, 100).proportion_ci(method="wilson")
    assert status["freshness"] == pytest.approx(
        {"planned": 0.75, "predicted": 0.8, "measured": 0.8, "low": low, "high": high}
        | {"probes": 100, "failed_probes": 0}
    )
    assert list(status["age"].values()) == [None, 1.0, 2.0, 9.0]
    assert (status["budget_per_day"], status["pace_per_day"]) == (5000, 82 / 400 * 86400)
    assert status["time"] == {
        "start": "2023-11-14T22:13:20.000Z",
        "end": "2023-11-14T22:25:00.000Z",
        "covered_s": 400,
        "not_covered_s": 300,
    }
    assert status["warnings"] == []
    text = " ".join(cli("status").out.split())
    assert "80.0% fresh (95% interval 71.1% to 86.7%; 100 probes)" in text
    assert "freshness 75.0% 80.0% 80.0% age - 1 s between 2 s and 9 s" in text
    assert "5 min of it is not covered" in text


def test_a_crawl_that_has_not_run_claims_nothing(story, cli):
    story.add(A)
    status = cli("status", "--json").json
    assert set(status["freshness"].values()) == {None, 0}
    assert (status["pages"], status["requests"]["total"], status["running"]) == (1, 0, False)
    assert "recrawl run" in cli("status").out


def test_since_leaves_out_older_periods_and_counts_the_time_since_the_stop(local_story, cli):
    now = time.time()
    local_story.add(A)
    local_story.period(now - 9000, now - 8000, visit_requests=100, probes_stale=50)
    local_story.period(now - 3000, now - 2000, visit_requests=7, probes_fresh=50)

    hour = cli("status", "--json", "--since", "1h").json
    assert (hour["requests"]["total"], hour["freshness"]["measured"]) == (7, 1)
    assert hour["time"]["not_covered_s"] == pytest.approx(2600, abs=1)
    minute = cli("status", "--json", "--since", "1m").json
    assert (minute["freshness"]["measured"], minute["time"]["not_covered_s"]) == (None, 60)
    assert cli("status", "--json", "--since", "900000d").json["freshness"]["measured"] == 0.5


def test_the_pace_is_that_of_the_latest_run(local_story):
    local_story.period(START - 100, START - 50, paid_requests=5000)
    local_story.period(START, START + 864, paid_requests=50)
    set_fact(local_story.db, "run", RUN)
    assert read_status(local_story.db)["pace_per_day"] == 5000


def test_it_knows_whether_a_run_is_going(local_story):
    with run_lock(local_story.db):
        assert read_status(local_story.db)["running"]
    assert not read_status(local_story.db)["running"]


@pytest.mark.parametrize(
    ("fresh", "stale", "unknown", "expected"),
    [
        (900, 100, 0, []),
        (6, 2, 0, []),  # too few probes to tell
        (700, 300, 0, ["model-disagrees"]),
        (1000, 0, 0, ["model-disagrees"]),
        (450, 50, 500, ["probes-failing"]),
    ],
)
def test_warnings_about_the_measurement(local_story, fresh, stale, unknown, expected):
    probes = {"probes_fresh": fresh, "probes_stale": stale, "probes_unknown": unknown}
    local_story.period(START, START + 1, exposure=1.0, predicted_sum=0.9, **probes)
    assert codes(local_story) == expected


def test_what_is_broken_is_named(story, cli):
    story.loses(A, "suspect", "the same short page as 30 others")
    story.add(C)
    story.host("a.test", paused_until=4_000_000_000.0)
    story.host("b.test:8443", paused_until=time.time() - 1)
    source = {"url": "https://a.test/map.xml", "kind": "sitemap", "error": "HTTP 500"}
    with story.db.write() as connection:
        connection.execute(sources.insert().values(host_id=1, **source))
    set_fact(story.db, "run", RUN | {"reachable": 1000 / 86400})

    status = read_status(story.db)

    assert status["paused_hosts"] == [{"host": "a.test", "until": "2096-10-02T07:06:40.000Z"}]
    assert status["failing_sources"] == [source]
    assert codes(story) == ["suspect-pages", "budget-unspent"]
    text = " ".join(cli("status").out.split())
    for part in ("a.test until 2096", "map.xml: HTTP 500", "1000/day of a budget of 5000/day"):
        assert part in text


@pytest.mark.parametrize(
    ("run", "said"),
    [
        ({"budget": 0.1, "probe_share": 0.05}, "a probe about every 3 min 20 s"),
        ({"budget": 5, "probe_share": 0.05, "reachable": 1}, "a probe about every 20 s"),
        ({"probe_share": 0}, "not measured: there were no probes"),
    ],
)
def test_a_crawl_without_a_probe_yet_says_when_one_will_come(local_story, cli, run, said):
    local_story.sees(A, html("a"))
    set_fact(local_story.db, "run", RUN | run)
    assert said in " ".join(cli("status").out.split())
