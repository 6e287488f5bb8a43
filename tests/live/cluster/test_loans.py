"""Two workers in this process: one holds a host, to which a page of the other's redirects."""

import asyncio
from contextlib import asynccontextmanager

from scheduler import Crawler
from tests.live.crawling import answer, gaps
from tests.site import Site, html, running, until

OPTIONS = {"budget": "30/s", "host_delay": 0.05, "policy": "uniform", "probe_share": 0}


def hits_of(worker, site):
    return [hit for hit in site.log if hit.headers["User-Agent"] == worker]


@asynccontextmanager
async def two_workers(url, target):
    """Gives the holder, once the borrower has been redirected."""
    async with (
        Site({"/own": html("Own")}) as other,
        Crawler(url, user_agent="holder", **OPTIONS) as holder,
        Crawler(url, user_agent="borrower", **OPTIONS) as borrower,
    ):
        await holder.add([target.url("/1"), target.url("/2")])
        async with running(holder):
            await until(lambda: target.log)
            await holder.add(other.url("/own"))
            async with running(borrower):
                await until(lambda: hits_of("borrower", other))
                turns = len(target.log)
                await until(lambda: len(target.log) > turns)  # so that a whole delay lies ahead
                other.pages["/own"], seen = answer(302, Location=target.url("/to")), len(other.log)
                await until(lambda: len(other.log) > seen)
                yield holder


async def test_a_retry_after_on_a_borrowed_turn_pauses_the_host_for_its_holder(postgres_url):
    pages = {"/1": html("One"), "/2": html("Two"), "/to": answer(429, Retry_After="600")}
    async with Site(pages) as target, two_workers(postgres_url, target):
        await until(lambda: target.hits("/to"))
        await asyncio.sleep(1.5)  # the holder would have had twenty turns
    assert target.log[-1:] == target.hits("/to") == hits_of("borrower", target)


async def test_a_borrower_that_becomes_the_holder_waits_out_the_crawl_delay(postgres_url):
    pages = {"/robots.txt": b"User-agent: *\nCrawl-delay: 2\n"}
    async with Site(pages) as target, two_workers(postgres_url, target) as holder:
        holder.stop()
        await until(lambda: target.hits("/to"))
    assert min(gaps(target.log)) >= 2
