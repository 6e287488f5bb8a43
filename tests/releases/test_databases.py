"""What a release stored opens whole, and the crawl goes on from it."""

import json
import time

import pytest

from scheduler import Crawler
from tests.releases import stored, web
from tests.releases.driving import json_lines, printed
from tests.site import running, until

pytestmark = pytest.mark.parametrize("release", stored.RELEASES)


@pytest.fixture
def site(monkeypatch):
    with web.Web() as site:
        for name, value in site.environment.items():
            monkeypatch.setenv(name, value)
        yield site


@pytest.fixture
def kind(target):
    return "postgresql" if "://" in target else "sqlite"


@pytest.fixture(autouse=True)
def _an_hour_later(release, monkeypatch):
    """The stored pause lasts a day, so the date on which the tests run must not matter."""
    real = time.time
    shift = json.loads(stored.read(release, "sqlite.json"))["time"] + 3600 - real()
    monkeypatch.setattr(time, "time", lambda: real() + shift)


def answers(release, kind):
    """What the release said, less the times of two visits that were never to happen."""
    said = json.loads(stored.read(release, f"{kind}.json"))["answers"]
    for question, pages in said.items():
        for page in pages if question.startswith(("pages", "explain")) else ():
            if page["state"] == "disallowed" or page["url"].startswith(web.BUSY):
                del page["next_visit"]
    return said


def changed_answers(said, target):
    return [
        difference
        for question, then in said.items()
        for difference in stored.differences(then, stored.answer(question, target), question)
    ]


def test_the_recording_holds_every_kind_of_state(release):
    stored.restore(release, "crawl.db")
    rows = stored.read_rows("crawl.db")

    def notes(table):
        return {key for row in rows[table] for key in json.loads(row["notes"] or "{}")}

    states = {"new", "ok", "unstable", "failing", "suspect", "gone", "moved", "disallowed"}
    assert {row["state"] for row in rows["copies"]} >= states
    assert {row["tracked"] for row in rows["copies"]} == {True, False}
    assert {row["kind"] for row in rows["events"]} >= {"added", "changed", "gone", "moved"}
    assert notes("copies") >= {"masks", "order", "versions", "doubt"}
    assert any('"clock"' in (row["notes"] or "") for row in rows["copies"])
    assert notes("hosts") >= {"etag", "last_modified", "dates", "lastmod"}
    assert notes("hosts") >= {"noise", "content", "tests", "stand_ins"}
    assert {row["kind"] for row in rows["sources"] if row["notes"]} >= {"sitemap", "feed", "site"}
    facts = {row["name"] for row in rows["facts"] if row["value"]}
    assert facts >= {"settings", "run", "reserve", "webhook"}
    assert [row["finished_at"] is None for row in rows["experiments"]] == [False, True]
    assert all(rows[table] for table in ("robots", "probes", "periods", "visits", "bodies"))


def test_it_opens_in_place_with_every_row_and_answer(release, target, kind):
    stored.restore(release, target)
    rows = stored.read_rows(target)
    assert changed_answers(answers(release, kind), target) == []
    assert stored.lost_rows(rows, stored.read_rows(target)) == []


def test_it_is_copied_to_postgresql_whole(release, postgres_url):
    stored.restore(release, "crawl.db")
    rows = stored.read_rows("crawl.db")
    del rows["batches"]  # a writer's receipts, which mean nothing in another database
    printed("db", "copy", "crawl.db", postgres_url)
    assert stored.lost_rows(rows, stored.read_rows(postgres_url)) == []
    # With equal rows, the answers that draw on the whole crawl and one page's are enough.
    said = answers(release, "sqlite")
    some = {ask: then for ask, then in said.items() if "http" not in ask or web.EDITED in ask}
    assert changed_answers(some, postgres_url) == []


@pytest.mark.parametrize(
    ("damage", "table", "question"),
    [
        ("DELETE FROM visits WHERE verdict = 'unchanged'", "visits", f"explain {web.EDITED}"),
        ("UPDATE copies SET notes = NULL", "copies", f"show {web.EDITED} --text"),
        ("UPDATE hosts SET notes = NULL", "hosts", "status"),
        ("UPDATE events SET time = time + 1 WHERE id = 3", "events", "changes"),
        ("UPDATE probes SET fresh = NOT fresh", "probes", "ab --show 1"),
    ],
)
def test_damage_is_noticed(release, damage, table, question):
    stored.restore(release, "crawl.db")
    rows = stored.read_rows("crawl.db")
    stored.execute("crawl.db", damage)
    assert stored.lost_rows(rows, stored.read_rows("crawl.db")) == [table]
    assert changed_answers({question: answers(release, "sqlite")[question]}, "crawl.db")


async def resume(target, site, said):
    """Crawl on, edit one page, and crawl some more. Give the new events and the extra fetches."""
    visits = {page["url"]: page["visits"] for page in said["pages"]}
    live = [page["url"] for page in said["pages"] if page["state"] in ("ok", "unstable")]
    live = [url for url in live if not url.startswith(web.BUSY)]
    async with Crawler(target, budget="60/s", webhook=f"{site.url}/hook") as crawler:

        async def news():
            return [each async for each in crawler.changes(after=said["changes"][-1]["id"])]

        async def the_edit_was_delivered():
            edits = [each.id for each in await news() if each.url == web.EDITED]
            return edits and site.messages and site.messages[-1][1]["data"]["id"] >= edits[-1]

        async with running(crawler):
            await until(lambda: all(site.hits[url] >= 3 for url in live), 90)
            hits = site.hits.copy()
            site.edited = True
            await until(the_edit_was_delivered, 90)
        events = [(each.kind, each.url) for each in await news()]
    now = {page["url"]: page["visits"] for page in json_lines("pages", "--db", target)}
    # The edited page is rightly tested again, and the end may cut one visit to any page short.
    quiet = [url for url in web.NOISY if url != web.EDITED and hits[url]]
    return events, [url for url in quiet if site.hits[url] > now[url] - visits[url] + 1]


async def test_a_resumed_run_reports_only_what_is_new(release, target, kind, site):
    stored.restore(release, target)
    said = answers(release, kind)
    facts = {row["name"]: row["value"] for row in stored.read_rows(target)["facts"]}
    events, tested_again = await resume(target, site, said)

    assert events == [("added", web.NEW), ("changed", web.EDITED)]
    assert tested_again == []
    unsent = range(facts["webhook"]["after"] + 1, said["changes"][-1]["id"] + 3)
    assert len(unsent) > 2
    assert [message["data"]["id"] for _, message in site.messages] == list(unsent)
    assert not any(url.startswith(web.BUSY) or url == web.REMOVED for url in site.hits)
    states = {page["url"]: page["state"] for page in json_lines("pages", "--db", target)}
    assert states == {page["url"]: page["state"] for page in said["pages"]} | {web.NEW: "ok"}


async def test_forgotten_noise_is_noticed(release, site):
    stored.restore(release, "crawl.db")
    stored.execute("crawl.db", "UPDATE copies SET notes = NULL")
    _, tested_again = await resume("crawl.db", site, answers(release, "sqlite"))
    assert tested_again


def test_a_run_takes_up_the_remembered_settings_and_the_reserve(release, site):
    def facts():
        return {row["name"]: row["value"] for row in stored.read_rows("crawl.db")["facts"]}

    stored.restore(release, "crawl.db")
    # Larger than the hour's pause could make it, so that a forgotten reserve shows.
    larger = "json_set(value, '$.size', 30.0, '$.unspent', 30.0)"
    stored.execute("crawl.db", f"UPDATE facts SET value = {larger} WHERE name = 'reserve'")
    before = facts()
    printed("run", "--duration", "1s", "--db", "crawl.db")
    [status] = json_lines("status", "--db", "crawl.db")
    assert (status["policy"], status["budget_per_day"]) == ("uniform", pytest.approx(600 * 24))
    assert facts()["run"]["started_at"] > before["run"]["started_at"]
    [account] = [row for row in stored.read_rows("crawl.db")["accounts"] if row["arm"] == 0]
    assert account["time"] > before["reserve"]["time"]
    assert account["reserve"] >= 30


def test_the_same_command_finishes_the_unfinished_test(release, target, kind, site):
    stored.restore(release, target)
    probes = {"probes": stored.read_rows(target)["probes"]}
    [then] = answers(release, kind)["ab --show 2"]
    [now] = json_lines(*stored.UNFINISHED_TEST, "--db", target)
    assert (now["id"], now["created"]) == (2, then["created"])
    assert now["finished"] and not then["finished"]
    assert now["elapsed_s"] > then["elapsed_s"] > 0
    assert stored.lost_rows(probes, stored.read_rows(target)) == []
