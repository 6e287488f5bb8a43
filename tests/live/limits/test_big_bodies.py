"""Big pages are bounded in bytes, and hold up neither small pages nor a stop."""

import asyncio
import gzip
import threading
from contextlib import AsyncExitStack

import pytest
from aiohttp import web

from scheduler import Crawler
from scheduler.detect.comparison import ReplyComparison
from scheduler.live.limits import big_bodies, slots
from scheduler.live.limits.allowance import Allowance
from tests.live.crawling import DB, QUICK, crawling, pages, until_more, until_states
from tests.site import Site, html, until

BIG = html("A long story. " * 90_000).encode()
MIDDLING = html("A short story. " * 4000)  # also read on a thread


@pytest.fixture
def reading(monkeypatch):
    """Big pages take until `may_end` to read. `in_hand` are those that have been fetched."""

    class Reading:
        may_end = threading.Event()
        in_hand, threads = set(), set()

    work = ReplyComparison.work

    async def slow_work(self, size, function):
        def slowly():
            Reading.threads.add(threading.current_thread())
            Reading.may_end.wait()
            return function()

        if size < 1_000_000:
            return await work(self, size, function)
        Reading.in_hand.add(self.held.page.url)
        return await work(self, size, slowly)

    monkeypatch.setattr(ReplyComparison, "work", slow_work)
    yield Reading
    Reading.may_end.set()


def packed(_):
    headers = {"Content-Encoding": "gzip", "Content-Type": "text/html"}
    return web.Response(body=gzip.compress(BIG), headers=headers)


@pytest.mark.parametrize("big", [BIG.decode(), packed], ids=["plain", "compressed"])
async def test_small_pages_go_on_while_big_ones_fill_their_room(big, reading, monkeypatch):
    monkeypatch.setattr(big_bodies, "IN_HAND", 2 * len(BIG))
    changing = {"/small": lambda request: f"{MIDDLING}<!-- {id(request)} -->"}
    async with AsyncExitStack() as stack:
        sites = [await stack.enter_async_context(Site({"/big": big} | changing)) for _ in range(5)]
        urls = [url for site in sites for url in site.urls()]
        async with crawling(urls, concurrency=4, max_interval="1h"):
            await until(lambda: all(site.hits("/big") for site in sites))
            goals = [len(site.hits("/small")) + 3 for site in sites]
            await until(
                lambda: all(len(s.hits("/small")) >= n for s, n in zip(sites, goals, strict=True))
            )
            assert 1 <= len(reading.in_hand) <= 2
            assert len(reading.threads) == 1
            reading.may_end.set()
            await until_states(dict.fromkeys(urls, "ok"))


async def test_a_host_of_big_pages_has_at_most_two_broken_off(reading, monkeypatch):
    monkeypatch.setattr(big_bodies, "IN_HAND", len(BIG))
    site, other = Site({f"/{n}": BIG.decode() for n in range(8)}), Site({"/": html("Small")})
    async with site, other, crawling([*site.urls(), other.url()], host_concurrency=1):
        await until(lambda: reading.in_hand)
        await until_more(other, "/", 20)
        assert sum(len(site.hits(path)) for path in site.pages) <= 3


async def test_pages_that_wait_to_be_read_leave_slots_to_quick_hosts(monkeypatch):
    monkeypatch.setattr(slots, "SLOW", 0.3)
    waiting, read = [], ReplyComparison.read

    async def read_when_told(self, reply):
        if b"story" in reply.body:
            waiting.append(told := asyncio.Event())
            await told.wait()
        return await read(self, reply)

    monkeypatch.setattr(ReplyComparison, "read", read_when_told)
    async with AsyncExitStack() as stack:
        quick = await stack.enter_async_context(Site({"/": html("Small")}))
        sites = [await stack.enter_async_context(Site({"/": MIDDLING})) for _ in range(12)]
        async with crawling(quick.url(), concurrency=4, max_rate="500/s") as crawler:
            await until_more(quick, "/", 2)
            await crawler.add([site.url() for site in sites])
            await until(lambda: len(waiting) == 4)
            await asyncio.sleep(0.5)
            waiting[0].set()
            await until_more(quick, "/", 10)
            assert len(waiting) == 4


async def test_a_stop_does_not_wait_for_a_page_that_is_being_read(reading):
    async with Site({"/": BIG.decode()}) as site, Crawler(DB, **QUICK) as crawler:
        run = asyncio.create_task(crawler.run(site.urls()))
        await until(lambda: reading.threads)
        crawler.stop()
        await run
    assert all(thread.daemon for thread in reading.threads)  # nor does the end of the program
    assert pages()[site.url()]["visits"] == 0


async def test_an_allowance_serves_in_order_and_loses_nothing_to_a_cancelled_wait():
    allowance = Allowance(10)
    assert allowance.try_take(25)  # a lone taker
    first, second, third = (asyncio.create_task(allowance.take(n)) for n in (8, 8, 1))
    await asyncio.sleep(0)
    allowance.give_back(25)
    assert not allowance.try_take(1)  # it would fit, but others wait
    first.cancel()  # after it was served
    await asyncio.gather(second, third)
    assert allowance.try_take(1) and not allowance.try_take(1)
