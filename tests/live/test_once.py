"""`run --once` over real HTTP, as from cron."""

import asyncio
import json
import time

import pytest

from scheduler import Crawler
from scheduler.units import DAY, HOUR
from tests.live.crawling import DB, answer, articles, gaps, pages
from tests.site import Site, html, running, until

QUICK = {"host_delay": 0, "max_rate": "1000/s"}


def edit(site, paths, words="revised"):
    site.pages |= {path: html(f"Article {path[1:]}, {words}") for path in paths}


@pytest.mark.parametrize(("budget", "cycle"), [("30/h", HOUR), (None, DAY)])
async def test_a_run_a_cycle_later_reports_nearly_all_of_30_edits(target, later, budget, cycle):
    async with Site(articles(30)) as site, Crawler(target, budget=budget, **QUICK) as crawler:
        first = await crawler.run(site.urls(), once=True)
        assert (first["requests"], first["paid"]) == (31, 0)
        edit(site, site.pages)
        later(cycle)
        site.log.clear()
        done = await crawler.run(once=True)
        changed = [change async for change in crawler.changes() if change.kind == "changed"]
    assert done["changes"] == len(changed) >= 28
    assert done["paid"] == len(site.log) == 30


@pytest.mark.parametrize(("budget", "searches"), [("30/day", 0), ("15/day", 1)])
async def test_a_sitemap_is_looked_for_only_if_pages_must_be_left_out(later, budget, searches):
    async with Site(articles(30)) as site, Crawler(DB, budget=budget, **QUICK) as crawler:
        await crawler.run(site.urls(), once=True)
        later(DAY)
        await crawler.run(once=True)
    assert len(site.hits("/sitemap.xml")) == searches


async def test_the_default_budget_pays_for_a_daily_page_and_its_robots_txt(target, later):
    async with Site(articles(1)) as site, Crawler(target, **QUICK) as crawler:
        await crawler.add(site.urls(), every="1d")
        for gap in (0, DAY - 60, DAY + 60, DAY - 60):
            later(gap)
            await crawler.run(once=True)
    assert [hit.path for hit in site.log] == ["/robots.txt", "/0"] * 4


async def test_sure_pages_that_cannot_wait_for_the_next_run_go_first(later, caplog):
    async with Site(articles(15)) as site, Crawler(DB, budget="6/h", **QUICK) as crawler:
        site.pages["/3"] = 404
        for path, every in {"/0": "30min", "/1": "90min", "/2": "2h", "/3": "1h"}.items():
            await crawler.add(site.url(path), every=every)
        await crawler.run(site.urls(), once=True)
        assert len(site.hits("/3")) == 1
        for expected in (["/0", "/1", "/3"], ["/0", "/1", "/2", "/3"]) * 2:
            later(HOUR)
            site.log.clear()
            await crawler.run(once=True)
            paths = [hit.path for hit in site.log]
            assert sorted(paths[: len(expected)]) == expected
            assert len(paths) == len(set(paths))
            assert ("/2" in paths) == ("/2" in expected)
    assert len(paths) > len(expected)  # once the reserve is full, the other pages have their turn
    assert "too seldom for a sure interval of 30 min" in caplog.text


async def test_twenty_runs_back_to_back_keep_the_budget_and_the_crawl_delay():
    robots = b"User-agent: *\nCrawl-delay: 0.25\n"
    async with (
        Site(articles(2) | {"/robots.txt": robots}) as slow,
        Site(articles(30)) as quick,
        Crawler(DB, budget="12/s", policy="uniform", **QUICK) as crawler,
    ):
        began = time.monotonic()
        await crawler.run(slow.urls(), quick.urls(), once=True)
        free = len(slow.log), len(quick.log)
        for _ in range(20):
            await crawler.run(once=True)
    paid = sorted(hit.time for hit in slow.log[free[0] :] + quick.log[free[1] :])
    assert len(paid) >= 32 and len(slow.log) > free[0]
    assert all(number <= 12 * (at - began) for number, at in enumerate(paid, 1))
    assert min(gaps(slow.log)) >= 0.25


async def test_a_page_gets_one_visit_and_what_is_left_is_kept(later):
    async with Site(articles(5)) as site, Crawler(DB, budget="8/h", **QUICK) as crawler:
        await crawler.run(site.urls(), once=True)
        later(HOUR)
        done = await crawler.run(once=True)
        assert (done["visits"], done["unspent"]) == (5, 3)
        assert {page["visits"] for page in pages().values()} == {2}
        assert (await crawler.run(once=True))["visits"] == 3
        assert (await crawler.run(once=True))["requests"] == 0


async def test_the_budget_goes_to_the_pages_that_change(later):
    async with Site(articles(24)) as site, Crawler(DB, budget="8/h", **QUICK) as crawler:
        await crawler.run(site.urls(), once=True)
        lively = ["/3", "/11", "/20"]
        for run in range(18):
            edit(site, lively * (run % 2), "abcdefghijklmnopqr"[run] * 4)
            later(HOUR)
            if run == 10:
                site.log.clear()
            await crawler.run(once=True)
    visits = {path: len(site.hits(path)) for path in site.pages}
    quiet = [count for path, count in visits.items() if path not in lively]
    assert min(visits[path] for path in lively) >= 2 * sum(quiet) / len(quiet)


async def test_visits_that_redirect_are_not_begun_beyond_what_can_be_finished(later):
    hops = {f"/r{n}": answer(302, Location=f"/{n}") for n in range(20)}
    async with Site(articles(20) | hops) as site, Crawler(DB, budget="20/h", **QUICK) as crawler:
        await crawler.run(map(site.url, hops), once=True)
        later(HOUR)
        assert (await crawler.run(once=True))["paid"] == 20
    assert sum(page["visits"] - 1 for page in pages().values()) >= 9


async def test_a_run_beside_another_does_nothing(target, caplog):
    async with Site(articles(6)) as site, Crawler(target, host_delay=0.2) as crawler:
        first = asyncio.create_task(crawler.run(site.urls(), once=True))
        await until(lambda: site.log)
        async with Crawler(target) as second:
            assert await second.run(once=True) is None
        assert (await first)["requests"] == len(site.log) == 7
    assert "so this run does nothing" in caplog.text


async def test_a_host_that_is_down_is_left_for_a_later_run(later, caplog):
    async with (
        Site(articles(4)) as down,
        Site(articles(4)) as up,
        Crawler(DB, budget="8/h", host_concurrency=1, **QUICK) as crawler,
    ):
        await crawler.run(down.urls(), up.urls(), once=True)
        down.pages = dict.fromkeys(down.pages, answer(503, Retry_After="600"))
        later(HOUR)
        assert (await crawler.run(once=True))["visits"] == 5
    assert f"too long to wait: {down.host}" in caplog.text


async def test_sources_are_read_first_and_their_new_pages_copied(target, later):
    async with Site(articles(3)) as site, Crawler(target, budget="3/h", **QUICK) as crawler:
        site.pages["/map.txt"] = f"{site.url('/0')}\n{site.url('/1')}".encode()
        await crawler.add(sitemaps=[site.url("/map.txt")])
        await crawler.run(once=True)
        assert [page["state"] for page in pages(target).values()] == ["ok", "ok"]
        site.pages["/map.txt"] += f"\n{site.url('/2')}".encode()
        later(4 * HOUR)
        site.log.clear()
        await crawler.run(once=True)
    assert site.log[0].path == "/map.txt"
    assert sorted(hit.path for hit in site.log[1:]) == ["/0", "/1", "/2"]


async def test_status_gives_the_pace_over_the_time_between_runs(later, recrawl):
    async with Site(articles(20)) as site, Crawler(DB, budget="10/h", **QUICK) as crawler:
        await crawler.run(site.urls(), once=True)
        for run in range(4):
            edit(site, ["/1", "/2", "/3"], "abcd"[run] * 5)
            later(HOUR)
            await crawler.run(once=True)
        status = await crawler.status()
        assert status["pace_per_day"] == pytest.approx(240, rel=0.06)
        assert status["freshness"]["measured"] is None
        assert 0.5 < status["freshness"]["predicted"] < 0.97
        (said,) = [one["message"] for one in status["warnings"] if one["code"] == "runs-once"]
        assert "about every 1 h" in said and "cover the time between" in said

        await crawler.run(duration=0.2)
        assert "runs-once" not in [one["code"] for one in (await crawler.status())["warnings"]]


async def test_a_short_plain_run_points_to_once_and_leaves_it_the_budget(later, caplog):
    async with Site(articles(20)) as site, Crawler(DB, budget="20/day", **QUICK) as crawler:
        await crawler.add(site.urls())
        async with running(crawler):
            await until(lambda: all(page["visits"] for page in pages().values()))
        assert "--once" not in caplog.text
        later(DAY / 2)
        await crawler.run(duration=0.5)
        assert "use `recrawl run --once`" in caplog.text
        await crawler.run(once=True)
    assert len(site.log) == 21 + 10


async def test_the_command_prints_a_summary(recrawl):
    async with Site(articles(3)) as site:
        flags = ["run", "--once", "--host-delay", "0"]
        done = await asyncio.to_thread(recrawl, *flags, *site.urls())
        assert done.stdout.startswith("Revisited 0 of 3 pages in ")
        done = await asyncio.to_thread(recrawl, *flags, "--budget", "1000/s", "--json")
    assert json.loads(done.stdout)["visits"] == 3


async def test_a_run_hands_over_its_events_before_it_ends():
    received = []

    async def receive(request):
        received.append((await request.json())["type"])
        return 204

    async with (
        Site(articles(3)) as site,
        Site({"/hook": receive}) as receiver,
        Crawler(DB, webhook=receiver.url("/hook"), **QUICK) as crawler,
    ):
        await crawler.run(site.urls(), once=True)
        assert received == ["page.added"] * 3
        edit(site, ["/1"])
        await crawler.check(all=True)
    assert received[3:] == ["page.changed"]


async def test_a_page_that_failed_is_tried_again_by_a_later_run(later):
    async with Site(articles(6)) as site, Crawler(DB, budget="2/h", **QUICK) as crawler:
        good, site.pages["/0"] = site.pages["/0"], 500
        await crawler.run(site.urls(), once=True)
        site.pages["/0"] = good
        later(HOUR)
        await crawler.run(once=True)
    assert pages()[site.url("/0")]["state"] == "ok"
