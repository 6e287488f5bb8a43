"""Hosts that hang hold only a part of the slots."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from scheduler.live.limits import slots
from tests.live.crawling import articles, crawling, pages, until_states
from tests.site import Site, html, until


@pytest.mark.parametrize("hanging", ["/page", "/robots.txt"])
async def test_quick_hosts_go_on_while_more_hosts_hang_than_there_are_slots(hanging, monkeypatch):
    monkeypatch.setattr(slots, "SLOW", 0.4)
    recovered = asyncio.Event()

    async def hang(request):
        await recovered.wait()
        return html("At last") if request.path == "/page" else 404

    async with AsyncExitStack() as stack:
        slow = [Site({"/page": html("At last"), hanging: hang}) for _ in range(12)]
        quick = [Site(articles(3)) for _ in range(2)]
        for site in slow + quick:
            await stack.enter_async_context(site)
        urls = [url for site in slow + quick for url in site.urls()]
        async with crawling(urls, concurrency=8, timeout="1h", max_rate="500/s"):
            await until(lambda: all(site.hits(hanging) for site in slow))
            goal = sum(len(site.log) for site in quick) + 30
            await until(lambda: sum(len(site.log) for site in quick) >= goal)
            # Six stay in the lane, and no other is asked again before it has a place there.
            assert sum(len(site.hits(hanging)) for site in slow) == len(slow)
            recovered.set()
            await until_states(dict.fromkeys(urls, "ok"))
    assert {page["detail"] for page in pages().values()} == {None}


async def test_no_request_is_cut_short_while_nothing_else_wants_its_slot(monkeypatch):
    monkeypatch.setattr(slots, "SLOW", 0.05)

    async def late(_):
        await asyncio.sleep(0.4)
        return html("Late")

    async with AsyncExitStack() as stack:
        sites = [await stack.enter_async_context(Site({"/": late})) for _ in range(4)]
        urls = [site.url() for site in sites]
        async with crawling(urls, concurrency=4, budget="1/hour"):
            await until_states(dict.fromkeys(urls, "ok"))
    assert [len(site.hits("/")) for site in sites] == [1] * 4
