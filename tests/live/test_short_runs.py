"""Runs of a moment, an hour apart, as from cron, on a budget of a request an hour."""

import asyncio
import itertools
import time
from types import SimpleNamespace

import pytest

from scheduler import Crawler
from scheduler.core.plan_job import PlanJob
from scheduler.live import clock
from scheduler.live.sources import follower, reader
from scheduler.units import HOUR
from store.accounts import read_account
from store.database import open_database
from store.rows import CRAWL_ARM
from tests.detect.desk import article
from tests.live.crawling import DB, answer, events, pages
from tests.live.watching import explained
from tests.site import Site, html, running, until

OPTIONS = {"budget": "1/h", "host_delay": 0, "policy": "uniform", "probe_share": 0, "seed": 1}


@pytest.fixture
def cron(monkeypatch):
    class Cron:
        hours = 0

        async def start(self, site, url):
            async with Crawler(DB, **OPTIONS) as crawler:
                await crawler.add(url)
                async with running(crawler):
                    await until(lambda: pages()[url]["state"] == "ok")
            site.log.clear()

        async def until(self, site, condition, *, every=1):
            """Give the events, once a run has met the condition."""
            for attempt in range(25):
                self.hours += every
                async with Crawler(DB, **OPTIONS) as crawler:
                    await crawler.run(duration=0.3 + 0.1 * attempt)  # for a busy machine
                    assert len(site.log) <= self.hours
                    if condition(page := next(iter(pages().values()))):
                        return await events(crawler, page["url"])
            pytest.fail("no run finished its visit")

    cron = Cron()
    later = SimpleNamespace(**vars(time) | {"time": lambda: time.time() + cron.hours * HOUR})
    for module in (clock, follower, reader):
        monkeypatch.setattr(module, "time", later)
    return cron


async def test_a_change_is_published_although_its_noise_test_costs_more_requests(cron):
    async with Site({"/": html("Open on Mondays")}) as site:
        await cron.start(site, site.url())
        site.pages["/"] = html("Closed for good")
        assert await cron.until(site, lambda page: page["changes"]) == ["added", "changed"]


async def test_noise_is_learnt_from_fetches_that_one_run_makes_back_to_back(cron):
    count = itertools.count(1000)
    async with Site({"/": lambda _: article(f"Kävijöitä: {next(count)}")}) as site:
        await cron.start(site, site.url())
        assert await cron.until(site, lambda page: page["visits"] > 1, every=2) == ["added"]
    assert any("differs at every request" in line for line in explained(site.url())["ignored"])


async def test_a_redirect_is_followed_to_its_end(cron):
    async with Site({"/": answer(302, Location="/there"), "/there": html("Here")}) as site:
        await cron.start(site, site.url())
        assert await cron.until(site, lambda page: page["visits"] > 1) == ["added"]


async def test_a_daily_run_rereads_robots_txt_and_still_makes_its_visit(cron):
    async with Site({"/": html("The page")}) as site:
        await cron.start(site, site.url())
        await cron.until(site, lambda page: page["visits"] > 1, every=24)
    assert [hit.path for hit in site.log] == ["/robots.txt", "/"]


async def test_saved_up_budget_outlasts_a_restart_and_is_spent_once(cron):
    saving = OPTIONS | {"policy": "optimal", "save_up": "20h"}
    async with Site({"/": html("The page")}) as site:
        await cron.start(site, site.url())
        async with Crawler(DB, **saving) as crawler:

            def pass_time(progress):
                if progress.copies:
                    cron.hours = 8.5
                if site.log:
                    crawler.stop()

            await crawler.run(on_progress=pass_time, duration=30)
        assert len(site.log) == 1
        async with Crawler(DB, **saving, max_interval=0.01, max_rate="100/s") as crawler:
            async with running(crawler):
                await until(lambda: len(site.log) >= 8)
            await crawler.run(duration=0.5)
        assert len(site.log) == 8


async def test_an_ab_test_leaves_the_crawls_savings_alone(recrawl):
    async with Site({"/": html("The page")}) as site:
        with open_database(DB, create=True) as db:
            saved = read_account(db, CRAWL_ARM, time.time())
            flags = (
                "--policy uniform,optimal --budget 9/s --host-delay 0 --save-up 1h --duration 2s"
            )
            await asyncio.to_thread(recrawl, "ab", site.url(), "--db", DB, *flags.split())
            assert site.hits("/") and read_account(db, CRAWL_ARM, time.time()) == saved


@pytest.mark.parametrize("planning", [0, 0.6], ids=["planned first", "read first"])
async def test_each_run_rereads_its_sitemap_and_still_makes_its_visit(cron, planning, monkeypatch):
    plan = PlanJob.run
    monkeypatch.setattr(PlanJob, "run", lambda job: time.sleep(planning) or plan(job))
    async with Site({"/": html("The page")}) as site:
        site.pages["/map.txt"] = site.url()
        async with Crawler(DB) as crawler:
            await crawler.add(sitemaps=[site.url("/map.txt")])
        await cron.start(site, site.url())
        for _ in range(4):
            cron.hours += 13  # robots.txt is due at every other run
            site.log.clear()
            async with Crawler(DB, **OPTIONS) as crawler, running(crawler):
                await until(lambda: {"/", "/map.txt"} <= {hit.path for hit in site.log}, timeout=10)
