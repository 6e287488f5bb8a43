"""Servers whose validators and dates mislead."""

import time
from email.utils import formatdate

import pytest
from aiohttp import web

from scheduler.results.status import read_status
from scheduler.units import format_time
from store.database import open_database
from tests.live.crawling import DB, crawling, until_more
from tests.live.watching import explained, until_events
from tests.site import Site, html, until

ASKS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


def validated(text, header, value, *, honours=True):
    def answer(request):
        now = value() if callable(value) else value
        if honours and request.headers.get(ASKS[header]) == now:
            return web.Response(status=304)
        return web.Response(text=html(text), content_type="text/html", headers={header: now})

    return answer


@pytest.mark.parametrize(
    ("header", "value", "subject"),
    [
        ("ETag", '"stuck"', "etag"),
        ("Last-Modified", "Mon, 02 Jan 2012 00:00:00 GMT", "last_modified"),
    ],
)
async def test_a_validator_that_hides_an_edit_is_caught_and_never_sent_again(
    header, value, subject
):
    site = Site({path: validated("Price: $10", header, value) for path in ("/a", "/b")})
    async with site, crawling(site.urls(), probe_share=0) as crawler:
        await until(lambda: any(ASKS[header] in hit.headers for hit in site.hits("/b")))
        site.pages["/a"] = validated("Price: $11", header, value)
        await until_events(crawler, site.url("/a"), "added", "changed")
        await until_more(site, "/b")
        caught = len(site.log)
        await until_more(site, "/b", 3)
    assert not any(ASKS[header] in hit.headers for hit in site.log[caught:])
    assert explained(site.url("/b"))["trust"][subject] == "distrusted"


async def test_a_date_frozen_in_1980_hides_nothing():
    frozen = "Tue, 01 Jan 1980 00:00:00 GMT"
    site = Site({"/": validated("Price: $10", "Last-Modified", frozen)})
    async with site, crawling(site.urls()) as crawler:
        await until_more(site, "/", 3)
        site.pages["/"] = validated("Price: $11", "Last-Modified", frozen)
        await until_events(crawler, site.url(), "added", "changed")
    assert not any("If-Modified-Since" in hit.headers for hit in site.log)


async def test_every_probe_is_unconditional():
    site = Site({"/": validated("Price: $10", "ETag", '"1"')})
    async with site, crawling(site.urls(), probe_share=0.4):
        await until_more(site, "/", 30)
    history = explained(site.url())["history"]
    assert {visit["status"] for visit in history if visit["probe"]} == {200}
    assert 304 in {visit["status"] for visit in history}


async def test_a_slow_clocks_own_date_is_echoed_byte_for_byte():
    slow = time.strftime("%A, %d-%b-%y %H:%M:%S GMT", time.gmtime(time.time() - 600))
    site = Site({"/": validated("Price: $10", "Last-Modified", slow)})
    async with site, crawling(site.urls()):
        await until_more(site, "/", 8)
    assert {hit.headers.get("If-Modified-Since") for hit in site.hits("/")} == {None, slow}


async def test_on_a_200_the_body_decides():
    site = Site({"/": validated("Price: $10", "ETag", '"old"', honours=False)})
    async with site, crawling(site.urls()) as crawler:
        await until_more(site, "/", 3)
        site.pages["/"] = validated("Price: $11", "ETag", '"old"', honours=False)
        await until_events(crawler, site.url(), "added", "changed")
        assert await crawler.text(site.url()) == "Price: $11"


async def test_a_last_modified_that_is_always_now_makes_no_change_and_hides_none():
    def now():
        return formatdate(usegmt=True)

    site = Site({"/": validated("Price: $10", "Last-Modified", now)})
    async with site, crawling(site.urls()) as crawler:
        await until_more(site, "/", 10)
        site.pages["/"] = validated("Price: $11", "Last-Modified", now)
        await until_events(crawler, site.url(), "added", "changed")
    assert explained(site.url())["trust"]["dates"] != "trusted"


def sitemap(site, dates):
    def answer(_):
        rows = "".join(
            f"<url><loc>{site.url(path)}</loc><lastmod>{format_time(date())}</lastmod></url>"
            for path, date in dates.items()
        )
        return (
            f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{rows}</urlset>'.encode()
        )

    return answer


async def test_a_lastmod_that_is_always_now_loses_trust_and_one_that_never_moves_stops_no_visit():
    paths = [f"/{number}" for number in range(4)]
    async with Site(dict.fromkeys(paths, html("Price: $10"))) as site:
        dates = dict.fromkeys(paths, time.time) | {"/0": lambda: 1e9}
        site.pages["/sitemap.xml"] = sitemap(site, dates)
        async with crawling(
            add={"sitemaps": [site.url("/sitemap.xml")]}, policy="optimal"
        ) as crawler:
            await until_events(crawler, site.url("/0"), "added")
            await until(lambda: explained(site.url("/0"))["trust"]["lastmod"] == "distrusted")
            site.pages["/0"] = html("Price: $11")
            await until_events(crawler, site.url("/0"), "added", "changed")
    visits = [len(site.hits(path)) for path in paths]
    assert max(visits[1:]) <= 3 * visits[0] + 3


@pytest.mark.parametrize(
    "validator", [{"ETag": '"one"'}, {"Last-Modified": "Mon, 02 Mar 2020 09:00:00 GMT"}]
)
async def test_status_names_a_host_that_never_answers_304(validator):
    def page(honest):
        def answer(request):
            if honest and {"If-None-Match", "If-Modified-Since"} & set(request.headers):
                return web.Response(status=304)
            return web.Response(text="Tides", headers=validator)

        return answer

    async with Site({"/": page(False)}) as deaf, Site({"/": page(True)}) as honest:
        async with crawling([deaf.url(), honest.url()]):
            await until(lambda: min(len(deaf.hits("/")), len(honest.hits("/"))) > 12)
        with open_database(DB, create=False) as db:
            told = {each["code"]: each["message"] for each in read_status(db)["warnings"]}
    assert deaf.host in told["validators-ignored"]
    assert honest.host not in told["validators-ignored"]
