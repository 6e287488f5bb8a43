"""Pages that go, hosts that fail, and answers that are not the page."""

import asyncio
import time

import pytest

from scheduler.units import format_time
from tests.live.crawling import answer, crawling, events, in_turn, pages, until_states
from tests.live.watching import explained, until_events, until_visits
from tests.site import Site, html, until

TEXT = "Lanterns, ladders and linen, packed by hand and sent from the harbour each morning. " * 3


def catalogue(count):
    return {f"/{number}": html(f"Item {number}. {TEXT}") for number in range(count)}


async def test_a_410_or_a_repeated_404_is_one_gone_event_and_the_copy_stays():
    site = Site(good := catalogue(5))
    async with site, crawling(urls := site.urls(), probe_share=0) as crawler:
        await until_visits(urls, 1)
        site.pages |= {"/0": 410, "/1": 404, "/2": in_turn(404, good["/2"])}
        await until_states({urls[0]: "gone", urls[1]: "gone"})
        before = len(site.hits("/1"))
        await until_visits(urls[2:], 20)
        assert len(site.hits("/1")) - before <= 5
        published = [await events(crawler, url) for url in urls[:3]]
        assert published == [["added", "gone"], ["added", "gone"], ["added"]]
        assert await crawler.body(urls[0]) == good["/0"].encode()
        assert (await crawler.status())["states"]["gone"] == 2


async def hang(_):
    await asyncio.sleep(5)


def reset(request):
    request.transport.abort()
    return 200


@pytest.mark.parametrize("trouble", [500, hang, reset])
async def test_an_outage_is_neither_unchanged_nor_gone_and_ends_unaided(trouble):
    budget, site = 40, Site(good := catalogue(4))
    async with site, crawling(urls := site.urls(), budget=f"{budget}/s", timeout=0.5) as crawler:
        await until_visits(urls, 1)
        site.pages = dict.fromkeys(good, trouble)
        await until(lambda: any(page["state"] == "failing" for page in pages().values()))
        began = time.time()
        await asyncio.sleep(10 * len(urls) / budget)
        ended, back = time.time(), time.monotonic()
        site.pages = good
        await until_states(dict.fromkeys(urls, "ok"))
        await until_visits(urls, 3)
        assert [await events(crawler, url) for url in urls] == [["added"]] * 4

    during = {
        visit["verdict"]
        for url in urls
        for visit in explained(url)["history"]
        if format_time(began + 0.2) < visit["time"] < format_time(ended)
    }
    assert during <= {"failed"}
    after = [hit.time for hit in site.log if hit.time > back]
    assert len(after) <= budget * (after[-1] - back) + 8  # the missed visits are not made up


@pytest.mark.parametrize(
    "stand_in",
    [
        lambda request: f"<h1>Not found</h1><p>No page is at {request.path}</p>",
        lambda _: f"<title>Just a moment...</title><p>Reference {time.time_ns():x}</p>",
        "<p>Sivua ei löydy</p>",
        404,
    ],
    ids=["soft 404", "challenge", "another language", "404"],
)
async def test_a_host_that_turns_is_suspect_from_its_first_page(stand_in):
    site = Site(good := catalogue(6))
    async with site, crawling(urls := site.urls(), budget="30/s", probe_share=0.3) as crawler:
        await until_visits(urls, 2)
        site.pages = dict.fromkeys(good, stand_in)
        await until_states(dict.fromkeys(urls, "suspect"))
        held = len(explained(urls[0])["history"])
        await until_visits(urls, 1)
        assert (await crawler.status())["states"]["suspect"] == 6
        since = explained(urls[0])["history"][held - 1 :]
        assert {(visit["verdict"], visit["gap_s"]) for visit in since} == {("suspect", None)}
        assert await crawler.body(urls[0]) == good["/0"].encode()

        site.pages = good
        await until_states(dict.fromkeys(urls, "ok"))
        assert [await events(crawler, url) for url in urls] == [["added"]] * 6


async def test_a_confirmed_301_moves_the_page_without_a_change():
    site = Site(catalogue(2))
    async with site, crawling(site.url("/0")) as crawler:
        await until_events(crawler, site.url("/0"), "added")
        site.pages["/0"] = answer(301, Location="/1")
        await until_events(crawler, site.url("/0"), "added", "moved")
        await until_events(crawler, site.url("/1"), "added")


async def test_40000_nested_tags_are_read_and_an_edit_among_them_is_found():
    site = Site({"/": "<div>" * 40_000 + "Price: $10"})
    async with site, crawling(site.urls(), budget="10/s") as crawler:
        await until_events(crawler, site.url(), "added")
        site.pages["/"] = site.pages["/"].replace("$10", "$11")
        await until_events(crawler, site.url(), "added", "changed")
        assert await crawler.text(site.url()) == "Price: $11"
