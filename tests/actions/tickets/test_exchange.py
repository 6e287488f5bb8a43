"""`next` and `record`, with no run going. No test here has a server: nothing may be fetched."""

import asyncio
import time
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import pytest

from scheduler import Crawler, InputError
from scheduler.live.schedule.loader import PageLoader
from tests.live.crawling import DB, events, pages
from tests.site import html, until
from tests.unserved import ELSEWHERE, NOWHERE

URL = f"{NOWHERE}/page"
QUICK = {"budget": "200/s", "host_delay": 0, "probe_share": 0}
HTML = {"Content-Type": "text/html"}


def urls(count, origin=NOWHERE):
    return [f"{origin}/{number}" for number in range(count)]


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def same(tickets):
    return [{"ticket": ticket["ticket"], "status": 200, "hash": "same"} for ticket in tickets]


async def visit(crawler, **answer):
    """The only page's next ticket, and the verdict on this answer to it."""
    (ticket,) = await until(crawler.next)
    (recorded,) = await crawler.record({"ticket": ticket["ticket"], "status": 200} | answer)
    assert (recorded["ticket"], recorded["url"]) == (ticket["ticket"], ticket["url"])
    return ticket, recorded["verdict"]


@pytest.fixture
async def crawler():
    async with Crawler(DB, **QUICK) as crawler:
        await crawler.add(URL)
        yield crawler


async def test_a_body_is_judged_as_a_run_would_judge_it(target):
    async with Crawler(target, **QUICK) as crawler:
        await crawler.add(URL)
        Path("page.html").write_text(html("Closed for good"))
        with_script = html("Open on Mondays") + "<script>track(17)</script>"
        answers = [{"body": html("Open on Mondays")}, {"body": with_script.encode()}]
        answers.append({"body_file": "page.html"})
        verdicts = [(await visit(crawler, headers=HTML, **one))[1] for one in answers]
        assert verdicts == ["first", "unchanged", "changed"]
        assert await events(crawler, URL) == ["added", "changed"]
        assert await crawler.text(URL) == "Closed for good"


@pytest.mark.parametrize("headers", [{}, {"content-type": "text/html; charset=latin-1"}])
async def test_a_body_given_as_text_keeps_its_letters_whatever_the_page_declares(crawler, headers):
    await visit(crawler, headers=headers, body='<meta charset="latin-1"><p>Café</p>')
    assert await crawler.text(URL) == "Café"


async def test_a_hash_is_taken_at_its_word_and_never_held_against_a_body(crawler):
    answers = [{"hash": "AB"}, {"hash": "ab"}, {"hash": "cd"}, {"body": "Text"}, {"hash": "cd"}]
    verdicts = [(await visit(crawler, **one))[1] for one in [*answers, {"hash": "ef"}]]
    assert verdicts == ["first", "unchanged", "changed", "first", "first", "changed"]
    feed = [(change.kind, change.version) async for change in crawler.changes(sections=True)]
    assert feed == [("added", None), ("changed", None), ("added", 1), ("changed", None)]


@pytest.mark.parametrize("content", [{"hash": "a"}, {"body": "Text"}])
async def test_validators_come_back_as_headers_and_a_304_then_counts(crawler, content):
    first, _ = await visit(crawler, headers={"etag": '"v1"', "Set-Cookie": "id=1"}, **content)
    second, verdict = await visit(crawler, status=304)
    assert (first["headers"], second["headers"]) == ({}, {"If-None-Match": '"v1"'})
    assert verdict == "unchanged"


@pytest.mark.parametrize(
    ("answer", "state", "detail"),
    [
        ({"status": 410}, "gone", "HTTP 410"),
        ({"status": 304}, "failing", "HTTP 304"),
        ({"status": 0, "error": "timed out"}, "failing", "timed out"),
        ({"status": None, "error": "disallowed"}, "disallowed", "robots.txt disallows it"),
        ({"body": bytes(10_000_001)}, "failing", "the body is larger than 10,000,000 bytes"),
    ],
)
async def test_an_answer_without_a_page_sets_the_state(crawler, answer, state, detail):
    await visit(crawler, **answer)
    assert (pages()[URL]["state"], pages()[URL]["detail"]) == (state, detail)


async def test_an_answer_that_comes_twice_late_or_unasked_changes_nothing(target):
    async with Crawler(target, **QUICK | {"budget": "1/day"}) as crawler:
        await crawler.add(URL)
        (lost,) = await crawler.next(expires="50ms")
        (again,) = await until(crawler.next)
        assert seconds(again["not_before"]) >= seconds(lost["expires"])
        answers = [{"ticket": one["ticket"], "status": 200, "body": "A"} for one in (lost, again)]
        answers += [answers[1] | {"body": "B"}, answers[1] | {"ticket": "no\0ne"}]
        verdicts = [one["verdict"] for one in await crawler.record(answers)]
        assert verdicts == ["late", "first", "duplicate", "unknown"]
        await crawler.close()
        verdicts = [one["verdict"] for one in await crawler.record(answers)]
        assert verdicts == ["late", "duplicate", "duplicate", "unknown"]
        assert (await crawler.body(URL), pages(target)[URL]["visits"]) == (b"A", 1)


async def test_a_ticket_outlives_the_process_that_gave_it(crawler):
    (ticket,) = await crawler.next()
    await crawler.close()
    assert await crawler.next() == []
    await crawler.close()
    fetched_at = seconds(ticket["not_before"]) + 0.002
    await crawler.record(ticket | {"status": 200, "hash": "a", "time": fetched_at})
    assert seconds(pages()[URL]["last_visit"]) == pytest.approx(fetched_at, abs=0.002)


async def test_a_page_that_was_paused_meanwhile_takes_no_answer_and_gets_no_ticket(crawler):
    tickets = await crawler.next()
    await crawler.pause(URL)
    assert [one["verdict"] for one in await crawler.record(same(tickets))] == ["late"]
    assert await crawler.next() == []


async def test_a_hosts_turns_are_spaced_over_calls_and_restarts(target):
    async with Crawler(target, host_delay="5s") as crawler:
        await crawler.add(urls(200), urls(2, ELSEWHERE))
        tickets = await crawler.next(5)
        assert sum(f"{ELSEWHERE}/" in ticket["url"] for ticket in tickets) == 2
        tickets += await crawler.next(3)
        await crawler.close()
        tickets += await crawler.next(1000)
    turns = [seconds(one["not_before"]) for one in tickets if f"{NOWHERE}/" in one["url"]]
    assert [round(later - earlier, 2) for earlier, later in pairwise(turns)] == [5] * len(turns[1:])
    assert 590 < turns[-1] - time.time() <= 600
    assert {round(seconds(t["expires"]) - seconds(t["not_before"])) for t in tickets} == {600}


async def test_a_host_that_asks_for_a_pause_gets_it():
    async with Crawler(DB, **QUICK) as crawler:
        await crawler.add(urls(2))
        (ticket,) = await crawler.next(1)
        asked_at = time.time()
        await crawler.record(ticket | {"status": 429, "headers": {"Retry-After": "120"}})
        assert all(seconds(one["not_before"]) > asked_at + 119 for one in await crawler.next())
        assert len((await crawler.status())["paused_hosts"]) == 1


async def test_budget_accrues_between_calls_and_is_spent_once(later):
    async with Crawler(DB, budget="240/day", host_delay=0, probe_share=0) as crawler:
        await crawler.add(urls(50))
        await crawler.record(same(await crawler.next()))
        assert await crawler.next() == []
        await crawler.close()
    later(3 * 3600 + 60)
    async with Crawler(DB) as crawler:  # with the budget that is remembered
        first = await crawler.next(20)
        await crawler.close()
        second = await crawler.next(20)
        assert (len(first), len(second), await crawler.next(20)) == (20, 10, [])
        await crawler.record(same(first + second))
        assert (await crawler.status())["pace_per_day"] == pytest.approx(240, rel=0.03)


async def test_a_disallowed_page_keeps_its_backoff_from_call_to_call(later):
    async def offered_after(days):
        later(days * 86400)
        async with Crawler(DB, host_delay=0) as crawler:
            await crawler.add(URL)
            tickets = await crawler.next()
            await crawler.record(one | {"error": "disallowed"} for one in tickets)
            return len(tickets)

    assert [await offered_after(days) for days in (0, 3, 8, 3)] == [1, 0, 1, 0]


async def test_an_imported_log_stands_for_the_first_copies():
    day = 86400
    rows = [f"{url},{time.time() - ago * day},h" for url in urls(30) for ago in (3, 2, 1.01)]
    Path("log.csv").write_text("\n".join(["url,time,hash", *rows]))
    async with Crawler(DB, budget="10/day", host_delay=0, probe_share=0) as crawler:
        await crawler.import_log("log.csv")
        tickets = await crawler.next()
        assert len(tickets) == 10
        await crawler.close()
        answers = [one | {"status": 200, "hash": h} for one, h in zip(tickets, "hx", strict=False)]
        assert [one["verdict"] for one in await crawler.record(answers)] == ["unchanged", "changed"]


async def test_sure_intervals_and_probes_are_among_the_tickets():
    async with Crawler(DB, **QUICK | {"probe_share": 0.4}) as crawler:
        await crawler.add(urls(100))
        await crawler.add(URL, every="200ms")

        async def enough():
            await crawler.record(same(await crawler.next()))
            probes = (await crawler.status())["requests"]["probes"]
            return probes >= 5 and pages()[URL]["visits"] >= 3

        await until(enough)
        assert (await crawler.status())["freshness"]["measured"] == 1


async def test_clients_share_one_planner_which_is_loaded_once(target, monkeypatch):
    loads, load = [], PageLoader.take_hosts
    monkeypatch.setattr(PageLoader, "take_hosts", lambda *given: loads.append(1) or load(*given))
    clients = [Crawler(target, budget="1/day", host_delay=0) for _ in range(3)]
    await clients[0].add(urls(60))
    taken = await clients[0].next(6)
    for _ in range(3):
        for tickets in await asyncio.gather(*(client.next(6) for client in clients)):
            taken += tickets
    assert (sorted(ticket["url"] for ticket in taken), len(loads)) == (sorted(urls(60)), 1)
    await clients[0].close()
    assert {one["verdict"] for one in await clients[1].record(same(taken))} == {"first"}
    for client in clients:
        await client.close()


@pytest.mark.parametrize("wrong", [{"count": 0}, {"count": "5"}, {"expires": 0}, {"expires": "x"}])
async def test_a_bad_order_is_refused(crawler, wrong):
    with pytest.raises(InputError):
        await crawler.next(**wrong)
