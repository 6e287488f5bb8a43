"""A real spider with the add-on, in a process of its own."""

import asyncio
import json
import sys
from pathlib import Path

from aiohttp import web

from scheduler import Crawler
from tests.live.crawling import DB, answer, events, in_turn, pages
from tests.site import Site, html, until

SPIDER = """
import scrapy

class Shop(scrapy.Spider):
    name = "shop"
    custom_settings = {
        "ADDONS": {"scheduler.scrapy.Addon": 0},
        "RECRAWL_OPTIONS": {"budget": "30/s", "host_delay": "30ms", "policy": "uniform"},
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
    }

    async def start(self):
        yield scrapy.Request(self.site + "/price", self.parse_price, cb_kwargs={"unit": "EUR"})
        for path in ("/tagged", "/old", "/private"):
            yield scrapy.Request(self.site + path)

    def parse_price(self, response, unit):
        yield {"price": response.css("p::text").get() + " " + unit}
        yield response.follow("/linked", meta=response.meta)

    def parse(self, response):
        yield {"url": response.url}
"""


def tagged(request):
    status = 304 if request.headers.get("If-None-Match") == '"v1"' else 200
    return web.Response(status=status, text="Tagged", headers={"ETag": '"v1"'})


async def slow_robots(_):
    await asyncio.sleep(0.3)  # so that all the first requests wait for it together
    return web.Response(text="User-agent: *\nDisallow: /private")


def start(site, *settings):
    Path("shop.py").write_text(SPIDER)
    command = ["runspider", "shop.py", "-a", f"site={site.url('')}", "-o", "items.jsonl"]
    return asyncio.create_subprocess_exec(
        sys.executable, "-m", "scrapy", *command, "--logfile", "log.txt", *settings
    )


async def test_a_broken_policy_closes_the_spider():
    Path("broken.py").write_text("class Broken:\n    def shares(self, pages): return None")
    options = {"budget": "30/s", "host_delay": 0, "policy": "broken:Broken"}
    async with Site({"/tagged": tagged}) as site:
        settings = f"RECRAWL_OPTIONS={json.dumps(options)}", "CLOSESPIDER_TIMEOUT=60"
        spider = await start(site, *(f"--set={setting}" for setting in settings))
        await spider.wait()
    log = Path("log.txt").read_text()
    assert "ERROR: the policy broken:Broken returned None" in log
    assert "'finish_reason': 'recrawl_error'" in log and "Traceback" not in log


async def test_a_spider_fetches_what_is_due_and_recrawl_learns_what_it_got():
    served = {
        "/robots.txt": slow_robots,
        "/price": in_turn(html("30"), html("30"), html("25")),
        "/tagged": tagged,
        "/old": answer(302, Location="/new"),
        **{path: html(path) for path in ("/new", "/linked", "/private", "/added")},
    }
    async with Site(served) as site, Crawler(DB) as crawler:
        await crawler.add(site.url("/added"))
        spider = await start(site)
        try:
            await until(lambda: min(len(site.hits(p)) for p in ("/price", "/tagged")) >= 4, 60)
        finally:
            spider.terminate()
            await spider.wait()
        assert (spider.returncode, "ERROR" in Path("log.txt").read_text()) == (0, False)
        assert await events(crawler, site.url("/price")) == ["added", "changed"]
        assert await crawler.text(site.url("/old")) == "/new"
        assert (await crawler.status())["requests"]["not_modified"] > 0

    stored = {url.removeprefix(site.url("")): page for url, page in pages().items()}
    assert (stored.pop("/private")["state"], site.hits("/private")) == ("disallowed", [])
    # The end may come between a redirect and its target.
    assert len(site.hits("/old")) - stored.pop("/old")["visits"] in (0, 1)
    assert {path: page["visits"] for path, page in stored.items()} == {
        path: len(site.hits(path)) for path in ("/added", "/price", "/tagged")
    }
    assert len(site.hits("/linked")) == 1
    items = [json.loads(line) for line in Path("items.jsonl").read_text().splitlines()]
    assert {item["price"] for item in items if "price" in item} == {"30 EUR", "25 EUR"}
