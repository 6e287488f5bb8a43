import json
import math
import time

import pytest

from scheduler.results.explain import explain
from scheduler.settings import Settings
from store.facts import set_fact
from store.running import run_lock
from tests.story import START, A, html

HOUR = 3600.0
RUN = {"policy": "optimal", "objective": "freshness", "cycle": HOUR}


def test_it_tells_the_history_what_is_ignored_and_what_is_trusted(story, cli):
    story.sees(A, html("Price 10"))
    story.sees_no_change(A)
    story.loses(A, "failing", "HTTP 500", 500)
    story.sees(A, html("Price 12", "Updated 3 minutes ago"))
    story.plans(A, 1 / 300, HOUR, START + HOUR)
    story.host("a.test", notes=json.dumps({"etag": -3, "last_modified": 3}))
    set_fact(story.db, "run", RUN)

    page = cli("explain", A, "--json").json

    assert cli("pages", "--json").json.items() <= page.items()
    assert [(visit["verdict"], visit["gap_s"], visit["status"]) for visit in page["history"]] == [
        ("first", None, 200),
        ("unchanged", 60, 304),
        ("failed", None, 500),
        ("changed", 120, 200),
    ]
    assert [version["number"] for version in page["versions"]] == [1, 2]
    assert page["versions"][0]["size"] == len(html("Price 10"))
    assert (page["trust"]["etag"], page["trust"]["last_modified"]) == ("distrusted", "trusted")
    assert any("3 minutes ago" in line for line in page["ignored"])
    text = " ".join(cli("explain", A).out.split())
    assert page["why"] in text and "3 2023-11-14T22:15:20Z - 500 failed" in text
    (warning,) = cli("status", "--json").json["warnings"]
    assert warning["code"] == "validators-distrusted" and "a.test" in warning["message"]


def test_the_reason_agrees_with_the_next_visit(local_story):
    def why(gap):
        local_story.plans(A, 1 / HOUR, HOUR, seen + gap)
        return explain(local_story.db, A, Settings())["why"]

    seen = local_story.now
    local_story.sees(A, html("first"))
    set_fact(local_story.db, "run", RUN)
    assert "a visit every 1 h" in why(HOUR) and "This time" not in why(HOUR)
    assert "due 30 min after its last visit, since first revisits" in why(HOUR / 2)


def test_the_rate_has_an_interval_that_narrows_with_the_evidence(local_story, cli):
    def rate():
        return cli("explain", A, "--json").json["rate"]

    local_story.sees(A, html("first"))
    assert rate() is None
    local_story.sees(A, html("second"))
    assert rate()["high_per_day"] is None and "or more" in cli("explain", A).out
    for _ in range(3):
        local_story.sees_no_change(A)
    early = rate()
    for number in range(16):
        local_story.sees_no_change(A) if number % 4 else local_story.sees(A, html(number))
        local_story.now -= 60
        local_story.loses(A, "failing")  # no evidence
    late = rate()

    # Five changes in twenty gaps of a minute.
    assert late["per_day"] == pytest.approx(-math.log(15.5 / 20.5) * 1440)
    assert early["low_per_day"] < late["low_per_day"] < late["per_day"]
    assert late["per_day"] < late["high_per_day"] < early["high_per_day"]


@pytest.mark.parametrize(
    ("policy", "changes_a_cycle", "cycles", "reason"),
    [
        ("optimal", 1, 0.5, "a visit every 30 min"),
        ("optimal", 1, 0.5, "buys more than most"),
        ("optimal", 0.01, 4, "it seldom changes"),
        ("optimal", 30, 4, "would soon be stale again"),
        ("optimal", 30, 10, "--max-interval"),
        ("uniform", 30, 1, "equally often"),
        ("nutch", 1, 2, "shortens the interval"),
    ],
)
def test_the_reason_fits_the_plan(local_story, policy, changes_a_cycle, cycles, reason):
    local_story.sees(A, html("a"))
    local_story.plans(A, changes_a_cycle / HOUR, cycles * HOUR, START + cycles * HOUR)
    set_fact(local_story.db, "run", RUN | {"policy": policy})
    why = explain(local_story.db, A, Settings())["why"]
    assert reason in why and ("--max-interval" in why) == (cycles == 10)


def test_an_even_share_is_among_the_pages_that_are_kept_fresh(story):
    others = [f"https://a.test/{n}" for n in range(5)]
    for url in (A, *others[:3]):
        story.sees(url, html(url))
    for url, state in zip(others, ("failing", "gone", "moved", "failing", "gone"), strict=True):
        story.loses(url, state)
    story.plans(A, 1 / HOUR, HOUR / 3, START + HOUR / 3)
    set_fact(story.db, "run", RUN | {"pages": 6})
    why = explain(story.db, A, Settings())["why"]
    assert "would be one every 20 min" in why and "about the average" in why


def test_the_reason_names_what_holds_a_page_up(local_story, cli):
    def why():
        cli("explain", A)
        return cli("explain", A, "--json").json["why"]

    local_story.add(A)
    assert "no copy yet" in why() and "No run is going" in why()
    for state, reason in [
        ("failing", "failed"),
        ("suspect", "may not have been the page"),
        ("gone", "gone"),
        ("moved", "moved"),
        ("disallowed", "robots.txt"),
    ]:
        local_story.loses(A, state)
        assert reason in why()
    local_story.host("a.test", delay=10.0, paused_until=time.time() + HOUR)
    with run_lock(local_story.db):
        assert "paused until" in why() and "delay of 10 s" in why() and "No run" not in why()
