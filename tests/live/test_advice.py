"""Advice, from a real run to `status`."""

import asyncio
import itertools

from aiohttp import web

from scheduler.results.status import read_status
from store.database import open_database
from store.facts import get_fact, set_fact
from tests.live.crawling import DB, articles, crawling
from tests.site import Site, until


def advice():
    with open_database(DB, create=False) as db:
        return {one["code"]: one["message"] for one in read_status(db)["advice"]}


def busy_site(pages):
    """Each page has a new text at every third visit."""

    def page():
        visits = itertools.count()
        return lambda _: web.Response(text="The tide is " + "very " * (next(visits) // 3) + "high")

    return Site({f"/{number}": page() for number in range(pages)})


async def test_status_names_the_host_whose_delay_is_the_limit(cli):
    async with busy_site(10) as site:
        async with crawling(site.urls(), host_delay="20ms", budget="200/s", probe_share=0):
            await until(lambda: len(site.log) > 170)  # asking for the status would slow the run
            await until(lambda: "lower-delay" in advice())
        told = advice()
        assert site.host in told["lower-delay"] and "by about" in told["lower-delay"]
        assert "raise-budget" not in told
    assert "The delay between requests holds back" in (await asyncio.to_thread(cli, "status")).out

    with open_database(DB, create=False) as db:
        run = get_fact(db, "run")
        for other in ({"policy": "optimal"}, {"cycle": 2 * run["cycle"]}):
            set_fact(db, "run", run | other)
            assert read_status(db)["advice"] == []


async def test_a_run_that_finds_nothing_to_advise_takes_back_what_was_said():
    async with Site(articles(5)) as site:
        async with crawling(site.urls()):
            await until(lambda: len(site.log) > 10)
        with open_database(DB, create=False) as db:
            stored = {
                "policy": "uniform",
                "cycle": 5 / 60,
                "remedies": [["raise-budget", 0.46, 0, ""]],
            }
            set_fact(db, "advice", stored)
        assert advice() == {
            "raise-budget": "Twice the budget, 120/s, would cut staleness by about 50%."
        }
        async with crawling():
            await until(lambda: not advice())
