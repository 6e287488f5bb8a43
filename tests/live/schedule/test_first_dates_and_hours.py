"""What a live crawl learns from first dates, and from its stored history after a restart."""

import time
from email.utils import formatdate
from functools import partial

import numpy as np
from aiohttp import web

from scheduler import Crawler
from scheduler.results.explain import explain
from scheduler.settings import Settings
from scheduler.units import DAY, HOUR
from store.database import open_database
from tests.live.crawling import DB, QUICK, articles, crawling, pages
from tests.site import Site, html, running, until
from tests.story import Story


def dated(date, _):
    headers = {"Last-Modified": formatdate(date, usegmt=True)}
    return web.Response(text=html("Text"), content_type="text/html", headers=headers)


async def test_first_dates_shape_the_first_plan_and_that_of_the_next_run():
    def spread():
        intervals = [pages()[url]["interval_s"] for url in site.urls()]
        return all(intervals) and intervals[-1] / intervals[0]

    dates = time.time() - np.geomspace(DAY, 300 * DAY, 12)
    options = {"policy": "optimal", "budget": "12/day", "probe_share": 0}
    async with Site({f"/{n}": partial(dated, date) for n, date in enumerate(dates)}) as site:
        async with crawling(*site.urls(), **options):
            await until(lambda: all(page["visits"] for page in pages().values()))
        assert spread() > 2
        async with Crawler(DB, **QUICK | options | {"budget": "24/day"}) as crawler:
            before = pages()[site.urls()[0]]["interval_s"]
            async with running(crawler):
                await until(lambda: pages()[site.urls()[0]]["interval_s"] < 0.8 * before)
        assert spread() > 2


async def test_explain_tells_of_the_hour_that_a_restarted_run_finds_in_the_history():
    def why():
        with open_database(DB, create=False) as db:
            return explain(db, site.urls()[0], Settings())["why"]

    start, random = (time.time() // DAY - 16) * DAY, np.random.default_rng(0)
    async with Site(articles(8)) as site:
        with open_database(DB, create=True) as db:
            story, rows = Story(db), []
            story.write = lambda *items: rows.extend(items)
            for url in site.urls():
                last = None
                for story.now in start + (random.uniform(0.2, 0.8, 28) * DAY).cumsum():
                    edition = (story.now - 14.2 * HOUR) // DAY
                    story.sees_no_change(url) if edition == last else story.sees(
                        url, b"%d" % edition
                    )
                    last = edition
            Story(db).write(*rows)
        options = QUICK | {"policy": "optimal", "budget": "8/day"}
        async with Crawler(DB, **options) as crawler, running(crawler):
            await until(lambda: "host's clock" in why())
    assert "to 14:30 UTC" in why() or "to 15:00 UTC" in why()


async def test_explain_tells_of_a_period_that_one_page_keeps():
    def why(url):
        with open_database(DB, create=False) as db:
            return explain(db, url, Settings())["why"]

    now, random = time.time(), np.random.default_rng(0)
    async with Site(articles(4)) as site:
        still, regular = site.urls()[:2]
        with open_database(DB, create=True) as db:
            story, rows = Story(db), []
            story.write = lambda *items: rows.extend(items)
            for url in site.urls():
                last = None
                for story.now in now - (random.uniform(0.6, 1.2, 80) * DAY).cumsum()[::-1]:
                    edition = (story.now - now) // (3.3 * DAY) if url == regular else 0
                    if edition == last:
                        story.sees_no_change(url)
                    else:
                        story.sees(url, b"%d" % edition)
                    last = edition
            Story(db).write(*rows)
        options = QUICK | {"policy": "optimal", "budget": "4/day"}
        async with Crawler(DB, **options) as crawler, running(crawler):
            await until(lambda: "changes regularly, every 3 d" in why(regular))
    assert "regularly" not in why(still)
