"""Two workers in this process, with pages that redirect to a host which one of them holds."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

from aiohttp import web

from scheduler import Crawler
from tests.live.crawling import answer, gaps
from tests.site import Site, html, running, until

OPTIONS = {"budget": "30/s", "host_delay": 0.05, "policy": "uniform", "lease": "20s"}


class Scene(NamedTuple):
    target: Site
    others: list  # the sites that redirect to it
    workers: dict  # by user agent

    def holder(self):
        own = self.target.hits("/own")
        return own[-1].headers["User-Agent"] if own else None

    def hops(self, sites, path):
        """The requests of the worker that does not hold the target."""
        hits = [hit for site in sites for hit in site.hits(path)]
        return [hit for hit in hits if hit.headers["User-Agent"] != self.holder()]


@asynccontextmanager
async def two_workers(url, pages):
    async with AsyncExitStack() as stack:
        target = await stack.enter_async_context(Site({"/own": html("Own")} | pages))
        away = {"/away": answer(302, Location=target.url("/landing"))}
        others = [await stack.enter_async_context(Site(away)) for _ in range(3)]
        workers = {}
        for name in ("one", "two"):
            workers[name] = await stack.enter_async_context(
                Crawler(url, user_agent=name, **OPTIONS)
            )
        await workers["one"].add([target.url("/own"), *(site.url("/away") for site in others)])
        for worker in workers.values():
            await stack.enter_async_context(running(worker))
        scene = Scene(target, others, workers)
        await until(lambda: scene.holder() and scene.hops([target], "/landing"), 60)
        yield scene


async def test_a_retry_after_on_a_borrowed_turn_pauses_the_host_for_its_holder(postgres_url):
    told = []

    def refuse_the_borrower(request):
        if request.headers["User-Agent"] == scene.holder():
            return html("Landed")
        told.append(len(scene.target.log))
        return web.Response(status=429, headers={"Retry-After": "600"})

    async with two_workers(postgres_url, {"/landing": html("Landed")}) as scene:
        scene.target.pages["/landing"] = refuse_the_borrower
        await until(lambda: told)
        await asyncio.sleep(1.5)  # the holder would have had thirty turns
    assert told == [len(scene.target.log)]


async def test_a_borrower_that_becomes_the_holder_waits_out_the_crawl_delay(postgres_url):
    pages = {"/landing": html("Landed"), "/robots.txt": b"User-agent: *\nCrawl-delay: 1\n"}
    async with two_workers(postgres_url, pages) as scene:
        target, log = scene.target, scene.target.log

        def holder_has_just_asked_while_the_other_waits():
            waiting = len(scene.hops(scene.others, "/away")) > len(scene.hops([target], "/landing"))
            return len(log) > seen and log[-1].headers["User-Agent"] == scene.holder() and waiting

        seen = len(log)
        await until(holder_has_just_asked_while_the_other_waits)
        scene.workers[scene.holder()].stop()
        seen = len(log)
        await until(lambda: len(log) > seen + 1)
    assert min(gaps(log)) >= 1
