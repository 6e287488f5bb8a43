import asyncio
import gzip
import time

import pytest
import xxhash
from aiohttp import web

from scheduler import Crawler, InputError
from scheduler.live.sources.documents import Document, Documents
from scheduler.records import Routine
from store.database import open_database
from store.schema import pages as pages_table
from tests.live.crawling import (
    DB,
    QUICK,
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


def listing(root, entry, urls, lastmod=""):
    entries = (
        f"<{entry}><loc><![CDATA[{url}]]></loc><lastmod>{lastmod}</lastmod></{entry}>"
        for url in urls
    )
    return f"<{root}>{''.join(entries)}</{root}>".encode()


def sitemap(site, *paths, lastmod=""):
    return listing("urlset", "url", map(site.url, paths), lastmod)


def index(site, *paths, lastmod=""):
    return listing("sitemapindex", "sitemap", map(site.url, paths), lastmod)


def with_etag(body, etag=None):
    headers = {"ETag": etag or f'"{xxhash.xxh64_hexdigest(body)}"'}

    def page(request):
        known = request.headers.get("If-None-Match") == headers["ETag"]
        return web.Response(status=304 if known else 200, body=body, headers=headers)

    return page


def links(*targets):
    return html("".join(f'<a href="{target}">link</a>' for target in targets))


def tracked(site):
    return {url.removeprefix(site.url("")) for url in pages()}


async def until_read(caplog):
    await until(
        lambda: any(line.endswith(("page added", "pages added")) for line in caplog.messages)
    )


@pytest.fixture(autouse=True)
def _log_progress(caplog):
    caplog.set_level("INFO", "recrawl")


async def test_an_index_with_every_kind_of_child(caplog):
    async with Site(articles(5)) as site:
        entities = b'<!DOCTYPE urlset [<!ENTITY a "4">]>' + sitemap(site, "/3")
        entities = entities.replace(b"</urlset>", b"<url><loc>/&a;</loc></url></urlset>")
        children = {
            "/plain.xml": sitemap(site, "/0"),
            "/packed.xml": gzip.compress(sitemap(site, "/1")),
            "/text.gz": site.url("/2").encode("utf-16"),
            "/entities.xml": entities,
            "/missing.xml": 404,
            "/soft-404.xml": html("Not found"),
            "/bomb.xml": gzip.compress(b"<urlset>") + gzip.compress(b" " * 2**20) * 60,
            "/deep-1": index(site, "/deep-2"),
        }
        site.pages |= children | {"/index": index(site, "/index", *children)}
        site.pages |= {f"/deep-{n}": index(site, f"/deep-{n + 1}") for n in range(2, 9)}
        async with crawling(add={"sitemaps": [site.url("/index")]}) as crawler:
            await until_read(caplog)
            await until_states({site.url(f"/{n}"): "ok" for n in range(4)})
        (failing,) = (await crawler.status())["failing_sources"]
        await crawler.close()
    assert tracked(site) == {"/0", "/1", "/2", "/3"}
    assert failing["error"].endswith("/missing.xml: HTTP 404 (and 2 more)")
    for cause in ("soft-404.xml is not a sitemap", "50 MiB", "holds an entity", "nest 5 deep"):
        assert cause in caplog.text
    assert site.hits("/deep-5")
    assert not site.hits("/deep-6")


async def test_rereads_find_new_pages_and_dates_and_leave_removed_pages_out():
    def lastmod():
        with open_database(DB, create=False) as db, db.read() as connection:
            return {row.url: row.lastmod for row in connection.execute(pages_table.select())}

    async with Site(articles(3)) as site:
        site.pages["/map"] = with_etag(sitemap(site, "/0", "/1", lastmod="2024-01-01"))
        async with crawling(add={"sitemaps": [site.url("/map")], "weight": 2}) as crawler:
            await until_more(site, "/map", 3)
            assert "If-None-Match" in site.hits("/map")[1].headers
            await crawler.remove(site.url("/1"))
            site.pages["/map"] = with_etag(sitemap(site, "/0", "/1", "/2", lastmod="2024-01-02"))
            await until_states({site.url("/2"): "ok"})
    assert {url: page["weight"] for url, page in pages().items()} == {
        site.url("/0"): 2,
        site.url("/2"): 2,
    }
    assert lastmod()[site.url("/0")] == 1704153600


async def test_a_feed_with_a_stuck_etag_that_is_added_and_removed_during_a_run():
    def feed(path):
        return with_etag(f'<feed><entry><link href="{path}"/></entry></feed>'.encode(), '"stuck"')

    site = Site(articles(3) | {"/feed": feed("/1")})
    async with site, crawling(site.url("/0")) as crawler:
        await until_more(site, "/0")
        await crawler.add(feeds=[site.url("/feed")])
        await until_states({site.url("/1"): "ok"})
        site.pages["/feed"] = feed("/2")
        await until_states({site.url("/2"): "ok"})

        await crawler.remove(site.url("/feed"))
        await until(lambda: "/feed" not in [hit.path for hit in site.log[-40:]])
    assert tracked(site) == {"/0", "/1", "/2"}


async def test_rereads_keep_to_a_tenth_of_the_budget_and_a_restart_reads_nothing_for_free(caplog):
    async with Site(articles(1)) as site:
        children = {f"/map-{n}": sitemap(site, "/0") for n in range(10)}
        site.pages |= children | {"/map": index(site, *children)}
        async with crawling(add={"sitemaps": [site.url("/map")]}):
            await until_read(caplog)
        site.log.clear()
        started = time.monotonic()
        async with crawling(budget="40/s"):
            await until(lambda: sum(hit.path.startswith("/map") for hit in site.log) > 4)
    rereads = [hit for hit in site.log if hit.path.startswith("/map")]
    assert len(rereads) <= 4 * (time.monotonic() - started) + 1
    assert len(site.log) <= 40 * (time.monotonic() - started) + 1


async def test_a_site_is_read_from_the_sitemaps_in_its_robots_txt(caplog):
    async with Site(articles(9) | {"/": links("/8")}) as site:
        site.pages["/robots.txt"] = f"Sitemap: {site.url('/a')}\nSitemap: /b".encode()
        site.pages |= {"/a": sitemap(site, "/0", "/1"), "/b": sitemap(site, "/1", "/2", "/3")}
        async with crawling(add={"sites": [site.url()], "max_pages": 3}):
            await until_read(caplog)
    assert tracked(site) == {"/0", "/1", "/2"}
    assert len(site.hits("/robots.txt")) == 1
    assert "stopped at 3 pages" in caplog.text


async def test_a_site_without_a_sitemap_is_walked_politely_to_a_depth(caplog):
    async with Site() as site, Site() as other:
        site.pages = {
            "/robots.txt": b"User-agent: *\nDisallow: /private\nSitemap: /missing.xml",
            "/": links("/a/", "/a/#top", "/private", other.url(), "logo.png", "/broken"),
            "/a/": links("b", "/"),
            "/a/b": links("/too-deep"),
        }
        async with crawling(add={"sites": [site.url()], "depth": 2}, host_delay="30ms"):
            await until_read(caplog)
            assert tracked(site) == {"/", "/a/", "/a/b", "/broken"}
            site.pages["/"] = links("/new")
            await until(lambda: "/new" in tracked(site))
    assert min(gaps(site.log)) >= 0.029
    assert other.log == site.hits("/private") == []


async def test_a_walk_follows_the_site_to_its_real_host_and_stops_at_the_limit(caplog):
    endless = {f"/{n}": links(f"/{2 * n}", f"/{2 * n + 1}") for n in range(1, 100)}
    async with Site(endless) as real, Site() as alias:
        alias.pages["/"] = answer(301, Location=real.url("/1"))
        async with crawling(add={"sites": [alias.url()], "depth": 9, "max_pages": 6}):
            await until_read(caplog)
    assert tracked(real) == {f"/{n}" for n in range(1, 7)}


async def test_a_crawl_that_stays_empty_says_why_and_tries_again_on_the_next_run():
    async with Site(articles(1)) as site:
        async with Crawler(DB, **QUICK | {"budget": "10/day"}) as crawler:
            await crawler.add(sitemaps=[site.url("/map")])
            with pytest.raises(InputError, match="/map: HTTP 404"):
                await crawler.run()
        site.pages["/map"] = sitemap(site, "/0")
        async with crawling(budget="10/day"):
            await until_states({site.url("/0"): "ok"})


async def test_a_child_is_reread_at_once_when_its_date_in_the_index_moves():
    async with Site(articles(2)) as site:
        children = {f"/map-{n}": sitemap(site, "/0") for n in range(40)}
        first = index(site, *children, lastmod="2024-01-01")
        before, _, after = first.rpartition(b"2024-01-01")

        async def slowly(_):  # or a busy machine may reread them all before the index is unpacked
            await asyncio.sleep(0.2)
            return children["/map-0"]

        site.pages |= {path: in_turn(page, slowly) for path, page in children.items()} | {
            "/map": in_turn(first, before + b"2024-01-02" + after),
            "/map-39": in_turn(children["/map-39"], sitemap(site, "/1")),
        }
        async with crawling(add={"sitemaps": [site.url("/map")]}, budget="200/s"):
            await until_states({site.url("/1"): "ok"})
    assert all(hit.time > site.hits("/map-39")[1].time for hit in site.hits("/map-38")[1:])


def test_documents_are_due_in_step_with_the_cycle_and_survive_saving():
    documents = Documents({})
    documents.add("index", Document("listing", True, read_at=100.0))
    documents.add("dated", Document("listing", False, "index", 1, read_at=50.0, lastmod=1.0))
    documents = Documents(documents.to_json())
    assert documents.by_url["index"].routine(Routine(0.5, 100)) == Routine(0.5, 100)
    assert documents.by_url["dated"].routine(Routine(0.5, 100)) == Routine(2.5, 500)
    assert not documents.by_url["dated"].private_ok
