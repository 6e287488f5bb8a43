"""Which of the pages that a source leads to are kept."""

import json
import secrets

import pytest
from aiohttp import web

from tests.live.crawling import answer, crawling, pages, until_states
from tests.live.sources.found import links, offered, page, sitemap
from tests.site import Site, html, until


class AnyVisitor(dict):
    """A site's pages, which are the same whatever visitor's id is in the path."""

    def get(self, path, default):
        names = [name for name in ("oars", "keel") if name in path]
        return super().get(f"/{names[0]}" if names else path, default)


@pytest.mark.parametrize(
    "form", ["/{0};jsessionid={1}", "/{0}?visit={1}", "/{0};v={1}", "/{1}/{0}"]
)
async def test_links_that_differ_for_each_visitor_are_one_page(form):
    def menu(title):
        def answer(_):
            visitor = secrets.token_hex(12)
            return title + links(*(form.format(name, visitor) for name in ("oars", "keel")))

        return answer

    async with Site() as site:
        site.pages = AnyVisitor({path: menu(path) for path in ("/", "/oars", "/keel")})
        async with crawling(add={"sites": [site.url()]}) as crawler:
            await until(lambda: len(site.hits("/")) > 12)
            assert await offered(crawler, site) == {"/", "/oars", "/keel"}


async def test_an_id_that_names_a_page_is_kept_though_its_link_rotates():
    def home(_):
        path = f"/item?id={secrets.token_hex(8)}1"
        site.pages[path] = html(f"All about {path}")
        return links(path)

    site = Site({"/": home, "/item": html("Choose an item")})
    async with site, crawling(add={"sites": [site.url()]}):
        await until(lambda: len(pages()) >= 3)
    assert site.url("/item") not in pages()


async def test_a_sitemap_at_the_usual_place_is_used_though_robots_txt_names_none():
    site = Site({"/": links(), "/sitemap.xml": sitemap("/keel"), "/keel": page("Keel")})
    async with site, crawling(add={"sites": [site.url()]}):
        await until_states({site.url("/keel"): "ok"})


@pytest.mark.parametrize("there", [404, html("Not found"), answer(500)])
async def test_links_are_followed_without_a_word_where_there_is_no_such_sitemap(there, caplog):
    site = Site({"/": links("/keel"), "/sitemap.xml": there, "/keel": page("Keel")})
    async with site, crawling(add={"sites": [site.url()]}):
        await until_states({site.url("/keel"): "ok"})
    assert "sitemap" not in caplog.text


async def test_a_json_feed_and_a_feed_in_its_servers_charset():
    feed = {"version": "https://jsonfeed.org/version/1.1", "items": [{"id": "1", "url": "/a"}]}
    rss = "<rss><item><link>/д</link></item></rss>".encode("koi8-r")
    feeds = {
        "/feed.json": json.dumps(feed).encode(),
        "/feed.rss": lambda _: web.Response(body=rss, content_type="text/xml", charset="koi8-r"),
    }
    site = Site(feeds | {"/a": page("A"), "/%D0%B4": page("D")})
    async with site, crawling(add={"feeds": [site.url(path) for path in feeds]}):
        await until_states({site.url("/a"): "ok", site.url("/%D0%B4"): "ok"})
