"""A quick crawl in the test's folder, and what its user would see of it."""

from contextlib import asynccontextmanager
from itertools import pairwise

from aiohttp import web

from scheduler import Crawler
from scheduler.results.pages import list_pages
from store.database import open_database
from tests.site import html, running, until

DB = "recrawl.db"
QUICK = {"budget": "60/s", "host_delay": 0, "policy": "uniform", "seed": 1}


@asynccontextmanager
async def crawling(*given, db=DB, add=None, **options):
    async with Crawler(db, **QUICK | options) as crawler:
        await crawler.add(*given, **add or {})
        async with running(crawler):
            yield crawler


def pages(db=DB):
    with open_database(db, create=False) as database:
        return {page["url"]: page for page in list_pages(database)}


async def until_states(states, db=DB):
    """Wait until each of these URLs is in its state."""
    await until(lambda: states.items() <= {u: p["state"] for u, p in pages(db).items()}.items())


async def until_more(server, path, count=1):
    target = len(server.hits(path)) + count
    await until(lambda: len(server.hits(path)) >= target)


async def events(crawler, url):
    return [change.kind async for change in crawler.changes() if change.url == url]


def articles(count):
    return {f"/{number}": html(f"Article {number}") for number in range(count)}


def answer(status, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda _: web.Response(status=status, headers=headers)


def in_turn(*answers):
    """Each answer once, and the last from then on."""
    waiting = list(answers)

    def next_answer(request):
        page = waiting.pop(0) if len(waiting) > 1 else waiting[0]
        return page(request) if callable(page) else page

    return next_answer


def gaps(hits):
    return [later.time - earlier.time for earlier, later in pairwise(hits)]
