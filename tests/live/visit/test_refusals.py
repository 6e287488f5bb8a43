"""Servers and proxies that turn a request away."""

import pytest

from scheduler.live.sources import documents
from tests.live.crawling import answer, articles, crawling, gaps, in_turn, until_more, until_states
from tests.site import Site, html, until


@pytest.mark.parametrize("refusal", [answer(407), answer(403, Retry_After="1")])
async def test_a_refused_robots_txt_does_not_allow_everything(refusal):
    site = Site({"/robots.txt": refusal, "/": html("Home")})
    async with site, crawling(site.url()):
        await until_states({site.url(): "failing"})
        await until_more(site, "/robots.txt")
    assert not site.hits("/")


@pytest.mark.parametrize("status", [403, 500])
async def test_retry_after_pauses_the_host_whatever_the_error(status):
    site = Site(articles(3))
    site.pages["/0"] = in_turn(answer(status, Retry_After="1"), html("Back"))
    async with site, crawling(site.urls(), host_concurrency=1):
        await until_states(dict.fromkeys(site.urls(), "ok"))
    assert gaps(site.log)[site.log.index(site.hits("/0")[0])] >= 0.99


@pytest.mark.parametrize(("status", "pauses"), [(503, 1), (429, 2)])
async def test_one_path_that_always_refuses_stops_pausing_its_host(status, pauses):
    site = Site(articles(5) | {"/0": answer(status, Retry_After="1")})
    async with site, crawling(site.urls(), host_concurrency=1, probe_share=0):
        await until(lambda: len(site.hits("/0")) >= pauses + 3)
    refusals = [site.log.index(hit) for hit in site.hits("/0")]
    waits = [gaps(site.log)[index] for index in refusals[:-1]]
    assert min(waits[:pauses]) >= 0.99 > min(waits[pauses:])
    assert min(gaps(site.hits("/0"))) >= 0.99


async def test_a_sitemap_that_always_refuses_stops_pausing_its_host(monkeypatch):
    monkeypatch.setattr(documents, "_FIRST_RETRY", 0.05)
    site = Site(articles(5))
    async with site:
        given = site.urls()
        site.pages["/map.xml"] = answer(503, Retry_After="1")
        source = {"sitemaps": [site.url("/map.xml")]}
        async with crawling(given, add=source, host_concurrency=1):
            await until(lambda: len(site.hits("/map.xml")) >= 4)
    refusals = site.hits("/map.xml")
    assert min(gaps(site.log)[site.log.index(hit)] for hit in refusals[:-1]) < 0.99
    assert min(gaps(refusals)) >= 0.99


async def test_a_host_that_refuses_every_page_is_paused_every_time():
    site = Site(dict.fromkeys(articles(2), answer(503, Retry_After="0.3")))
    async with site, crawling(site.urls(), host_concurrency=1):
        await until(lambda: len(site.log) >= 8)
    assert min(gaps(site.log[1:])) >= 0.29
