"""All on loopback: the classifier is told that 127.0.0.1 is public and 127.0.0.2 is private."""

import pytest

from tests.live.crawling import answer, crawling, pages, until_states
from tests.raw_server import RawServer, response
from tests.site import Site, html, until

PAGE = response(html("Inside").encode(), b"Content-Type: text/html")


@pytest.fixture
async def inside(monkeypatch):
    monkeypatch.setattr("scheduler.fetch.addresses.is_private", lambda ip: ip != "127.0.0.1")
    server = RawServer(dict.fromkeys(["/given", "/hop", "/listed"], PAGE), "127.0.0.2")
    try:
        await server.__aenter__()
    except OSError:
        pytest.skip("this system has only one loopback address")
    yield server
    await server.__aexit__()


def name_it_in_every_way(public, inside):
    index = f"<sitemapindex><sitemap><loc>{inside.url('/child')}</loc></sitemap></sitemapindex>"
    public.pages = {
        "/robots.txt": f"Sitemap: {inside.url('/map')}\nSitemap: /list\nSitemap: /index".encode(),
        "/list": inside.url("/listed").encode(),
        "/index": index.encode(),
        "/redirect": answer(302, Location=inside.url("/hop")),
    }


async def test_a_public_host_cannot_send_the_crawler_inside(inside):
    async with Site() as public:
        name_it_in_every_way(public, inside)
        given = [public.url("/redirect"), inside.url("/given")]  # so a connection is in the pool
        async with crawling(given, add={"sites": [public.url()]}) as crawler:
            refused = [public.url("/redirect"), inside.url("/listed")]
            await until_states(dict.fromkeys(refused, "failing") | {inside.url("/given"): "ok"})

            async def both_sitemaps_refused():
                failing = (await crawler.status())["failing_sources"]
                return failing and "--allow-private (and 1 more)" in failing[0]["error"]

            await until(both_sitemaps_refused)
    assert all("--allow-private" in pages()[url]["detail"] for url in refused)
    assert {head.split()[1] for head in inside.heads} == {b"/robots.txt", b"/given"}


async def test_allow_private_lifts_the_guard(inside):
    async with Site() as public:
        name_it_in_every_way(public, inside)
        async with crawling(
            public.url("/redirect"), add={"sites": [public.url()]}, allow_private=True
        ):
            await until_states({public.url("/redirect"): "ok", inside.url("/listed"): "ok"})
            await until(lambda: inside.hits("/map") and inside.hits("/child"))


async def test_a_private_site_may_name_private_addresses():
    async with Site({"/a": html("A")}) as third, Site() as second, Site() as first:
        first.pages["/robots.txt"] = f"Sitemap: {second.url('/map')}".encode()
        second.pages["/map"] = third.url("/a").encode()
        async with crawling(add={"sites": [first.url()]}):
            await until_states({third.url("/a"): "ok"})
