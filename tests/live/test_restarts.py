"""The budget and the delays hold from run to run: over kills, and a clock that is set back."""

import asyncio
import time
from contextlib import asynccontextmanager

import pytest

from scheduler import Crawler
from scheduler.units import DAY, HOUR
from store.accounts import Account, Debit, Terms, debit, read_account
from store.database import open_database
from store.rows import CRAWL_ARM
from tests.command import COMMAND
from tests.live.crawling import DB, answer, articles, gaps, pages
from tests.site import Site, until

QUICK = {"host_delay": 0, "policy": "uniform", "probe_share": 0}


def with_delay(seconds, count=3):
    return articles(count) | {"/robots.txt": f"User-agent: *\nCrawl-delay: {seconds}\n".encode()}


@asynccontextmanager
async def killed(*flags):
    process = await asyncio.create_subprocess_exec(*COMMAND, "run", *flags)
    try:
        yield
    finally:
        process.kill()
        await process.wait()


async def test_a_kill_just_after_a_request_does_not_shorten_the_crawl_delay():
    async with Site(with_delay(2.5)) as site, Crawler(DB, budget="9/s", **QUICK) as crawler:
        await crawler.add(site.urls())
        await crawler.run(duration=0.3)
        async with killed():
            await until(lambda: len(site.log) > 1)
        await crawler.check(site.url("/2"))
    assert min(gaps(site.log)) >= 2.5


async def test_a_kill_loses_no_accrued_budget_but_the_requests_that_were_sent(target, later):
    async def hang(_):
        await asyncio.sleep(60)

    options = QUICK | {"budget": "6/h", "host_concurrency": 1, "lease": 1}
    async with Site(articles(20)) as site, Crawler(target, **options) as crawler:
        later(-HOUR)
        await crawler.run(site.urls(), once=True)
        later(HOUR)
        site.log.clear()
        site.pages = dict.fromkeys(site.pages, hang)
        async with killed("--once", "--db", target):
            await until(lambda: site.log)
        site.pages = articles(20)
        await until(lambda: crawler.run(once=True))
    assert len(site.log) == 6


async def test_savings_outlast_a_stop_on_either_database(target, later):
    options = QUICK | {"budget": "1/h", "save_up": "20h", "max_interval": 0.01, "max_rate": "99/s"}
    async with Site(articles(1)) as site, Crawler(target, **options) as crawler:
        await crawler.run(site.urls(), once=True)
        site.log.clear()
        later(8.5 * HOUR)
        for _ in range(2):
            await crawler.run(
                duration=20,
                on_progress=lambda p: len(site.log) >= 8 and p.copies and crawler.stop(),
            )
    assert len(site.log) == 8


async def test_short_runs_reach_a_host_whose_delay_is_longer_than_their_rests(later):
    async with Site(with_delay(600)) as site, Crawler(DB, budget="1/s", **QUICK) as crawler:
        await crawler.add(site.urls())
        await crawler.run(duration=20, on_progress=lambda p: p.requests and crawler.stop())
        reached = []
        for _ in range(5):
            later(250)
            await crawler.run(duration=0.5)
            reached.append(len(site.log) - 1)
    assert reached == [0, 0, 1, 1, 1]


@pytest.mark.parametrize("delay", [0.1, 600])
async def test_a_run_with_the_clock_a_day_ahead_stops_no_later_one(later, delay):
    async with Site(with_delay(delay, 1)) as site, Crawler(DB, budget="9/h", **QUICK) as crawler:
        await crawler.add(site.urls())

        async def runs(count):
            for _ in range(count):
                await crawler.run(duration=0.6)
                later(700)

        later(DAY)
        await runs(2)
        assert site.hits("/0")
        site.log.clear()
        later(-DAY)
        await runs(4)
    assert site.hits("/0")


async def test_a_pause_that_was_stored_with_the_clock_ahead_keeps_its_length(later):
    async with (
        Site({"/0": answer(429, Retry_After="100")}) as site,
        Crawler(DB, budget="1/s", **QUICK) as crawler,
    ):
        later(DAY)
        await crawler.run(site.urls(), once=True)
        site.pages = articles(1)
        later(-DAY)
        assert (await crawler.check(all=True))[0]["verdict"] == "failing"
        later(101)
        assert (await crawler.check(all=True))[0]["verdict"] == "ok"


async def test_a_copy_dated_in_the_future_is_not_taken_for_the_freshest(later):
    async with Site(articles(3)) as site, Crawler(DB, budget="1/h", **QUICK) as crawler:
        await crawler.run(site.urls(), once=True)
        later(10 * DAY)
        await crawler.check(site.url("/0"))
        later(-10 * DAY)
        for _ in range(4):
            await crawler.run(once=True)
            later(HOUR)
    assert pages()[site.url("/0")]["visits"] > 2


def test_an_account_grows_to_its_limit_and_shrinks_with_a_lower_budget():
    terms = Terms(rate=2.0, most=100.0)
    assert Account(0.0, -4.0).at(10, terms).unspent == 16
    assert Account(0.0).at(1e6, terms).unspent == 100
    assert Account(0.0, 80.0, rate=20.0).at(0, terms).unspent == 8
    assert Account(50.0, 3.0).at(10, terms).unspent == 3


def test_debits_add_up_in_the_stored_account(target):
    with open_database(target, create=True) as db:
        now = time.time()
        assert read_account(db, CRAWL_ARM, now).unspent == 0
        for requests in (7, 5, -2):
            with db.write() as connection:
                debit(connection, Debit(CRAWL_ARM, now + 10, Terms(2.0, 100.0), requests))
        assert read_account(db, CRAWL_ARM, now + 10).unspent == pytest.approx(10)


async def test_turns_given_before_the_crawl_delay_was_known_do_not_break_it():
    async with Site(with_delay(0.3, 6)) as site, Crawler(DB, max_rate="20/s", **QUICK) as crawler:
        await crawler.add(site.urls())
        await crawler.check(site.url("/0"))
        await crawler.check(all=True)
    assert min(gaps(site.log)) >= 0.3
