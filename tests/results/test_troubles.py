import time

from scheduler.results.explain import explain
from scheduler.results.pages import list_pages
from scheduler.results.status import kept_fresh, read_status
from scheduler.results.stored import StoredCrawl, store_rules
from scheduler.rules import RuleBook
from scheduler.settings import Settings
from scheduler.units import format_time
from store.running import run_lock
from tests.story import START, A, B, C, html
from tests.views.crawls import add_test


def test_status_counts_the_pages_without_a_copy_and_names_the_hosts_that_are_down(story, cli):
    story.sees(A, html("a"))
    story.loses(A, "failing", "HTTP 500")
    story.loses(B, "gone")
    story.loses(C, "failing", "connection refused")
    story.add("https://a.test/new", "https://a.test/paused")
    cli("pause", "https://a.test/paused")
    until = time.time() + 3600
    story.host("a.test", failing_since=START, failure="HTTP 500")
    story.host("b.test:8443", failing_since=START, failure="connection refused", paused_until=until)

    status = read_status(story.db)

    lacking = {state: count for state, count in status["without_copy"].items() if count}
    assert lacking == {"new": 1, "failing": 1, "gone": 1, "paused": 1}
    assert kept_fresh(status) == 1
    (down,) = status["down_hosts"]
    assert list(down.values()) == [
        *("b.test:8443", format_time(START), "connection refused", format_time(until))
    ]
    text = " ".join(cli("status").out.split())
    assert "1 of the 5 with a copy" in text and "connection refused; next try in " in text
    page = explain(story.db, C, Settings())
    assert page["next_visit"] == format_time(until) and "(connection refused)" in page["why"]


def test_pages_that_have_ended_sort_last_and_keep_their_rates(story):
    barred = "https://a.test/barred"
    for rate, url in enumerate((A, B, C, barred), 1):
        story.sees(url, html("text"))
        story.plans(url, rate, 60.0, START)
    story.loses(B, "gone", status=404)
    story.loses(C, "moved", A, status=200)
    story.loses(barred, "disallowed")

    live, *ended = list_pages(story.db, sort="rate", descending=True)

    assert (live["url"], live["interval_s"]) == (A, 60)
    assert all(page["change_rate_per_day"] > live["change_rate_per_day"] for page in ended)
    assert [page["next_visit"] is None for page in ended] == [False, False, True]


def test_status_says_when_what_runs_is_a_test(local_story):
    def warnings():
        return [warning["code"] for warning in read_status(local_story.db)["warnings"]]

    local_story.sees(A, html("a"))
    add_test(local_story.db, finished=False)
    assert warnings() == []
    with run_lock(local_story.db):
        assert warnings() == ["test-running"]
        local_story.period(time.time(), time.time() + 1)
        assert warnings() == []


def test_a_stored_rule_adds_to_what_the_file_leaves_out(local_story, tmp_path):
    (tmp_path / "recrawl.toml").write_text('[[rules]]\nmatch = "*"\nignore = "a"\nexclude = "p"')
    store_rules(local_story.db, [{"match": A, "ignore": "b"}, {"match": "*", "ignore": "c"}])
    with StoredCrawl() as crawl:
        rules = RuleBook(crawl.settings()).for_url(A)
    assert (rules.ignore, rules.exclude) == (("a", "b", "c"), ("p",))
