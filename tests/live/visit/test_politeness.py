import logging
import time
from datetime import datetime
from email.utils import formatdate

import pytest

from store.database import open_database
from store.schema import robots
from tests.live.crawling import (
    DB,
    answer,
    articles,
    crawling,
    gaps,
    in_turn,
    pages,
    until_more,
    until_states,
)
from tests.site import Site, html, until

ROBOTS = "/robots.txt"


def age_robots(seconds):
    with open_database(DB, create=False) as db, db.write() as connection:
        connection.execute(robots.update().values(fetched_at=robots.c.fetched_at - seconds))


async def test_a_throttling_host_is_paused_for_as_long_as_it_asks():
    def slow_clock(_):
        now = time.time() - 600
        dates = {
            "Date": formatdate(now, usegmt=True),
            "Retry-After": formatdate(now + 2, usegmt=True),
        }
        return answer(503, **dates)(_)

    refusals = [
        (answer(429, Retry_After="2"), 2),
        (slow_clock, 2),
        (answer(429, Retry_After="soon"), 1),
        (answer(503), 1),
    ]
    a, b, c, d = sites = [Site({"/": in_turn(refusal, html("Back"))}) for refusal, _ in refusals]
    async with a, b, c, d, crawling([site.url() for site in sites], host_concurrency=1):
        await until_states({site.url(): "ok" for site in sites})
    for site, (_, pause) in zip(sites, refusals, strict=True):
        assert gaps(site.log)[1] >= pause - 0.01


async def test_a_huge_pause_is_a_day_and_outlives_a_restart_while_other_hosts_go_on():
    async with Site({"/": answer(429, Retry_After="9" * 30)}) as busy, Site(articles(1)) as other:
        async with crawling(busy.url(), other.urls()):
            await until_states({busy.url(): "failing"})
        async with crawling(busy.url("/new")) as crawler:
            await until_more(other, "/0", 10)
            (paused,) = (await crawler.status())["paused_hosts"]
    assert [hit.path for hit in busy.log] == [ROBOTS, "/"]
    assert paused["host"] == busy.host
    assert 86300 < datetime.fromisoformat(paused["until"]).timestamp() - time.time() <= 86400


async def test_one_path_that_always_answers_503_backs_off_alone():
    site = Site({"/bad": answer(503, Retry_After="1")} | articles(99))
    async with site, crawling(site.urls(), budget="200/s", host_concurrency=1, probe_share=0):
        await until(lambda: len(site.hits("/bad")) >= 3, timeout=60)
    first, second, third = [i for i, hit in enumerate(site.log) if hit.path == "/bad"][:3]
    assert gaps(site.log)[first] >= 0.99
    assert {hit.path for hit in site.log[:second]} >= set(articles(99))
    assert third - second > 50
    assert {p["state"] for url, p in pages().items() if url != site.url("/bad")} == {"ok"}


@pytest.mark.parametrize(
    "rules",
    [
        "\ufeffUser-agent: *\r\nAllow: /\r\nDisallow: /private\r\nDisallow: /*.pdf$\r\n".encode(),
        "User-agent: *\nDisallow: /\nUser-agent: Recrawl\nDisallow: /p*e/\nDisallow: /*f$".encode(
            "utf-16"
        ),
    ],
    ids=["bom, allow first, wildcards", "utf-16, own group"],
)
async def test_robots_txt_is_obeyed(rules):
    states = {"/open": "ok", "/a.pdf?v": "ok", "/private/a": "disallowed", "/a.pdf": "disallowed"}
    site = Site({ROBOTS: rules} | {path: html(path) for path in states})
    async with site, crawling(site.urls()):
        await until_states({site.url(path): state for path, state in states.items()})
    assert {hit.path for hit in site.log} == {ROBOTS, "/open", "/a.pdf?v"}
    assert site.log[0].headers["User-Agent"].startswith("recrawl/")


async def test_no_page_is_fetched_until_a_failing_robots_txt_recovers():
    site = Site({ROBOTS: in_turn(500, 502, 500, 404)} | articles(3))
    async with site, crawling(site.urls()):
        await until_states(dict.fromkeys(site.urls(), "ok"))
    assert [hit.path == ROBOTS for hit in site.log[:5]] == [True] * 4 + [False]


async def test_robots_txt_is_reread_within_a_day_and_its_copy_stands_in_for_a_5xx():
    async with Site({ROBOTS: b"User-agent: *\nDisallow: /1"} | articles(3)) as site:
        async with crawling(site.urls()):
            await until_more(site, "/2", 2)
        age_robots(86400)
        site.pages[ROBOTS] = 500
        async with crawling():
            await until_more(site, "/2", 3)
        assert len(site.hits(ROBOTS)) >= 2
        assert not site.hits("/1")

        site.pages[ROBOTS] = b"User-agent: *\nDisallow: /2"
        visits = len(site.hits("/2"))
        async with crawling():
            await until_states({site.url("/2"): "disallowed"})
        assert len(site.hits("/2")) == visits


async def test_a_long_crawl_delay_is_announced_and_the_rest_is_spent_elsewhere(caplog):
    caplog.set_level(logging.INFO, "recrawl")
    async with (
        Site({ROBOTS: b"User-agent: *\nCrawl-delay: 10"}) as slow,
        Site(articles(5)) as other,
    ):
        many = [slow.url(f"/{number}") for number in range(10_000)]
        # By its share of the pages, the other host would get one visit in 20 seconds.
        async with crawling(many, other.urls(), budget="100/s", policy="optimal"):
            await until(lambda: len(other.log) > 60)
    (said,) = [line for line in caplog.messages if "Crawl-delay" in line]
    assert slow.host in said
    assert "8640/day" in said
    assert all(gap >= 9.99 for gap in gaps(slow.log))
