"""`check`, `pause` and `resume`, over real HTTP, with and without a run going."""

import asyncio
import json
from contextlib import nullcontext

import pytest

from scheduler import Crawler, InputError
from store.checks import open_checks
from store.database import open_database
from tests.live.crawling import DB, answer, articles, crawling, events, gaps, pages
from tests.site import Site, html, running, until

IDLE = {"budget": "1/day", "host_delay": 0, "max_rate": "2000/s", "probe_share": 0}


def verdicts(site, checked):
    return {page["url"].removeprefix(site.url("")): page["verdict"] for page in checked}


async def test_three_edits_among_500_pages_are_reported_exactly(recrawl):
    async with Site(articles(500)) as site, Crawler(DB, **IDLE) as crawler:
        await crawler.run(site.urls(), once=True)
        edited = ["/7", "/250", "/499"]
        site.pages |= {path: html(f"Rewritten at {path}") for path in edited}
        done = await asyncio.to_thread(recrawl, "check", "--all", "--json")
        found = verdicts(site, map(json.loads, done.stdout.splitlines()))
        assert found == dict.fromkeys(site.pages, "unchanged") | dict.fromkeys(edited, "changed")
        changed = [change.url async for change in crawler.changes() if change.kind == "changed"]
        assert sorted(changed) == sorted(map(site.url, edited))
        requests = (await crawler.status())["requests"]
    assert (requests["checks"], requests["paid"]) == (500, 0)


@pytest.mark.parametrize("with_a_run", [False, True])
async def test_a_check_visits_the_selected_pages_and_no_others(target, with_a_run):
    async with Site(articles(6)) as site, Crawler(target, **IDLE) as crawler:
        await crawler.run(site.urls(), once=True)
        site.pages |= {"/1": html("Article 1, with news"), "/2": 410, "/4": html("Not asked for")}
        site.log.clear()
        async with running(crawler) if with_a_run else nullcontext(), Crawler(target) as other:
            await until(lambda: not with_a_run or is_running(crawler))
            checked = await other.check(map(site.url, ["/0", "/1", "/2"]))
        assert verdicts(site, checked) == {"/0": "unchanged", "/1": "changed", "/2": "gone"}
        assert {hit.path for hit in site.log} == {"/0", "/1", "/2"}
        assert await events(crawler, site.url("/1")) == ["added", "changed"]


async def is_running(crawler):
    return (await crawler.status())["running"]


async def test_a_check_obeys_robots_txt_and_gives_a_new_page_its_state():
    robots = b"User-agent: *\nDisallow: /2\nCrawl-delay: 0.3\n"
    async with Site(articles(4) | {"/robots.txt": robots}) as site, Crawler(DB, **IDLE) as crawler:
        await crawler.add(site.urls())
        progress = []
        checked = await crawler.check(
            match=["*/0", "*/1", "*/2"], on_progress=lambda *counts: progress.append(counts)
        )
    assert verdicts(site, checked) == {"/0": "ok", "/1": "ok", "/2": "disallowed"}
    assert [hit.path for hit in site.log] == ["/robots.txt", "/0", "/1"]
    assert min(gaps(site.log)) >= 0.3
    assert (progress[0], progress[-1]) == ((0, 3), (3, 3))


async def test_a_check_does_not_wait_for_a_host_that_asks_for_an_hour():
    async with Site(articles(3)) as site, Crawler(DB, **IDLE, host_concurrency=1) as crawler:
        await crawler.run(site.urls(), once=True)
        site.pages = dict.fromkeys(site.pages, answer(429, Retry_After="3600"))
        site.log.clear()
        checked = await crawler.check(all=True)
    assert {page["verdict"] for page in checked} == {"failing"}
    assert "its host is paused until" in checked[-1]["detail"]
    assert len(site.log) == 1


async def test_a_check_goes_on_alone_when_the_run_that_had_it_stops():
    async with Site(articles(8)) as site, Crawler(DB, **IDLE | {"host_delay": 0.15}) as crawler:
        await crawler.run(site.urls(), once=True)
        site.log.clear()
        async with running(crawler):
            await until(lambda: is_running(crawler))
            checking = asyncio.create_task(crawler.check(all=True))
            await until(lambda: site.log)
        assert [page["verdict"] for page in await checking] == ["unchanged"] * 8
    assert min(gaps(site.log)) >= 0.15


async def test_a_cancelled_check_is_withdrawn_from_the_run():
    async with Site(articles(40)) as site, Crawler(DB, **IDLE) as crawler:
        await crawler.run(site.urls(), once=True)
        site.log.clear()
        async with Crawler(DB, host_delay=0.2) as slow, running(slow):
            await until(lambda: is_running(slow))
            checking = asyncio.create_task(crawler.check(all=True))
            await until(lambda: site.log)
            checking.cancel()
            await asyncio.wait([checking])
            await asyncio.sleep(1.5)
            seen = len(site.log)
            await asyncio.sleep(0.6)
            assert len(site.log) == seen < 40
    with open_database(DB, create=False) as db:
        assert not open_checks(db)


async def test_a_paused_page_gets_no_request_until_it_is_resumed(target):
    async with Site(articles(3)) as site, crawling(site.urls(), db=target) as crawler:
        paused = site.url("/1")
        await until(lambda: pages(target)[paused]["visits"])
        assert await crawler.pause(paused) == 1
        await until(lambda: len(site.log) > 12 and "/1" not in [h.path for h in site.log[-12:]])
        seen, status = len(site.hits("/1")), await crawler.status()
        assert (status["pages"], status["states"]["paused"], status["states"]["ok"]) == (3, 1, 2)
        assert (pages(target)[paused]["state"], pages(target)[paused]["next_visit"]) == (
            "paused",
            None,
        )
        assert b"Article 1" in await crawler.body(paused)
        site.pages["/1"] = html("Edited meanwhile")
        await crawler.add(paused)
        assert verdicts(site, await crawler.check(all=True))["/1"] == "paused"
        assert len(site.hits("/1")) == seen

        assert await crawler.resume(host=site.host) == 1
        await until(lambda: pages(target)[paused]["changes"])


async def test_a_paused_page_counts_in_no_freshness_figure(recrawl):
    edits = iter(range(10**6))
    busy = {"/busy": lambda _: html(" ".join("abcdefghij"[int(d)] for d in str(next(edits))))}
    async with Site(articles(2) | busy) as site, Crawler(DB, **IDLE) as crawler:
        await crawler.run(site.urls(), once=True)
        await crawler.pause(match="*/busy")
        async with crawling(probe_share=0.5) as fast:

            async def probed():
                return (await fast.status())["freshness"]["probes"] > 20

            await until(probed)
        assert (await crawler.status())["freshness"]["measured"] == 1
    assert len(site.hits("/busy")) == 1
    planned = await asyncio.to_thread(recrawl, "plan", "--budget", "1/s", "--json")
    assert "/busy" not in planned.stdout and site.url("/0") in planned.stdout


def test_the_commands_say_what_they_did(local_story, cli):
    first, second = "https://example.com/a", "https://example.com/docs/b"
    local_story.add(first, second)
    assert cli("pause", "--match", "*/docs/*").out == "Paused 1 page.\n"
    assert [page["url"] for page in cli("pages", "--state", "paused", "--json").rows] == [second]
    assert [page["url"] for page in cli("pages", "--state", "new", "--json").rows] == [first]
    assert "It is paused" in cli("explain", second).out
    assert cli("pause", "--all", "--json").json == {"paused": 1, "already": 1}
    assert "2 paused" in cli("status").out
    assert cli("resume", first).out == "Resumed 1 page.\n"
    cli("remove", second)
    cli("add", second)
    assert cli("resume", "--all").out == "Resumed 0 pages (2 not paused).\n"
    for command in ("check", "pause", "resume"):
        assert "name some pages" in cli(command, status=2).err
        assert "is not tracked" in cli(command, "https://example.com/typo", status=2).err


async def test_a_crawl_with_every_page_paused_still_runs():
    async with Site(articles(1)) as site, Crawler(DB, **IDLE) as crawler:
        await crawler.add(site.urls())
        await crawler.pause(all=True)
        assert (await crawler.run(once=True))["requests"] == 0
        async with running(crawler):
            await asyncio.sleep(0.5)
            await crawler.resume(all=True)
            await until(lambda: site.hits("/0"))


async def test_an_ab_test_refuses_a_check(recrawl):
    async with Site(articles(2)) as site, Crawler(DB, **IDLE) as crawler:
        await crawler.add(site.urls())
        (ticket,) = await crawler.next(1)
        flags = "--policy uniform,optimal --budget 9/s --host-delay 0 --duration 3s"
        test = asyncio.create_task(asyncio.to_thread(recrawl, "ab", "--db", DB, *flags.split()))
        await until(lambda: site.log)
        with pytest.raises(InputError, match="an A/B test is running"):
            await crawler.check(all=True)
        with pytest.raises(InputError, match="an A/B test is running"):
            await crawler.next()
        assert (await crawler.record(ticket | {"status": 410}))[0]["verdict"] == "pending"
        await test
        await crawler.next()
        assert (await crawler.explain(ticket["url"]))["state"] == "gone"
