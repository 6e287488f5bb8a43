"""Which pages a source brings, the preview of that, and the pages that leave it."""

from pathlib import Path

import pytest

from scheduler import Crawler
from scheduler.inputs.scope import Scope, folder_of, scope_options
from tests.live.crawling import DB, QUICK, crawling, events, until_more
from tests.site import Site, html, until


def links(*paths):
    return html("".join(f'<a href="{path}">Link {path}</a>' for path in paths))


def sitemap(site, paths, *, entry="url", root="urlset"):
    listed = "".join(f"<{entry}><loc>{site.url(path)}</loc></{entry}>" for path in paths)
    return f"<{root}>{listed}</{root}>".replace("&", "&amp;").encode()


async def tracked(crawler, site):
    return sorted([page["url"].removeprefix(site.url("")) async for page in crawler.pages()])


async def until_tracked(crawler, site, paths):
    async def agrees():
        return await tracked(crawler, site) == sorted(paths)

    await until(agrees)


async def until_copied(crawler, count):
    async def done():
        return (await crawler.status())["states"]["ok"] >= count

    await until(done)


async def kept_warning(crawler):
    found = (await crawler.status())["warnings"]
    return "".join(warning["message"] for warning in found if warning["code"] == "unlisted-kept")


@pytest.mark.parametrize(
    ("path", "folder"),
    [("/docs", "/docs/"), ("/3.11/?a=b/c", "/3.11/"), ("/docs/index.html", "/docs/"), ("/", "/")],
)
def test_the_folder_of_a_section(path, folder):
    assert folder_of(f"https://a.org{path}") == folder


def test_parameters_are_stripped_and_the_rest_is_left_as_written():
    scope = Scope(scope_options([], [], ["UTM_*,sid", "f[x]"]))
    assert scope.respelt("https://a.org/?utm_a=1&q=a%20b+c&SID&f%5Bx%5D=2&side=1") == (
        "https://a.org/?q=a%20b+c&side=1"
    )
    assert scope.respelt("https://a.org/x?sid=1") == "https://a.org/x"


async def test_a_section_by_links_asks_for_nothing_outside_it():
    pages = {
        "/docs/": links("/docs/list?sid=1", "/docs/old/a", "/docs-old/", "/"),
        "/docs/list": links("/docs/a.html?sid=2", "/docs/a.html?sid=3", "/shop/b.html"),
        "/docs/a.html": html("A"),
    }
    add = {"include": "*.html", "exclude": "*/old/*", "strip_params": "sid"}
    async with Site(pages) as site:
        async with crawling(add=add | {"sections": site.url("/docs/")}) as crawler:
            await until_copied(crawler, 1)
        assert await tracked(crawler, site) == ["/docs/a.html"]
    assert {hit.path for hit in site.log} <= {*pages, "/robots.txt", "/sitemap.xml"}


async def test_a_preview_stores_nothing_and_agrees_with_the_run():
    async with Site({f"/{path}": html(path) for path in ("docs", "docs/a", "docs/b", "c")}) as site:
        site.pages["/map.xml"] = sitemap(site, list(site.pages))
        site.pages["/robots.txt"] = f"Sitemap: {site.url('/map.xml')}".encode()
        section = {"sections": site.url("/docs/")}
        async with Crawler(DB, **QUICK) as crawler:
            first = await crawler.add(**section, exclude="*/b", preview=True)
            assert not Path(DB).exists()
            assert {hit.path for hit in site.log} == {"/robots.txt", "/map.xml"}
        async with crawling(add=section | {"exclude": "*/b"}) as crawler:
            await until_tracked(crawler, site, ["/docs", "/docs/a"])
        assert first.urls == (site.url("/docs"), site.url("/docs/a"))
        assert (first.added, first.sources) == (2, 1)

        again = await crawler.add(sites=site.url("/docs/"), preview=True)  # the exclusion stays
        assert (again.urls, again.known, again.sources) == ((site.url("/c"),), 2, 0)


async def test_a_page_that_leaves_is_dropped_and_comes_back(target):
    async with Site({f"/{n}": html(n) for n in range(4)}) as site:
        paths = list(site.pages)
        site.pages["/map.xml"] = sitemap(site, paths)
        add = {"sitemaps": site.url("/map.xml"), "drop_unlisted": True}
        async with crawling(add=add, db=target) as crawler:
            await until_copied(crawler, 4)
            site.pages["/map.xml"] = sitemap(site, paths[1:])
            await until_tracked(crawler, site, paths[1:])
            site.pages["/map.xml"] = sitemap(site, paths)
            await until_tracked(crawler, site, paths)
            await until_more(site, "/0", 2)
        told = [(c.kind, c.reason, c.version) async for c in crawler.changes(match="*/0")]
        await crawler.close()
    assert told == [("added", None, 1), ("gone", "unlisted", 1), ("added", None, 1)]


async def test_a_source_that_fails_is_cut_off_or_shrinks_drops_nothing():
    async with Site({f"/{n}": html(n) for n in range(6)}) as site:
        paths = list(site.pages)
        site.pages["/map.xml"] = sitemap(site, paths)
        async with crawling(
            add={"sitemaps": site.url("/map.xml"), "drop_unlisted": True}
        ) as crawler:
            await until_copied(crawler, 6)
            for broken in (404, sitemap(site, paths)[:-30], sitemap(site, paths[:2])):
                site.pages["/map.xml"] = broken
                await until_more(site, "/map.xml", 2)
                assert await tracked(crawler, site) == paths
            assert "has lost 4 of its 6 pages" in await kept_warning(crawler)
            assert await crawler.remove(unlisted=True, announce=True) == 4
            assert (await tracked(crawler, site), await kept_warning(crawler)) == (paths[:2], "")


async def test_a_page_that_moves_to_another_sitemap_of_the_index_stays():
    async with Site({f"/{n}": html(n) for n in range(5)}) as site:
        site.pages["/a.xml"], site.pages["/b.xml"] = (
            sitemap(site, ["/0", "/1", "/2"]),
            sitemap(site, ["/3", "/4"]),
        )
        site.pages["/i.xml"] = sitemap(
            site, ["/a.xml", "/b.xml"], entry="sitemap", root="sitemapindex"
        )
        async with crawling(add={"sitemaps": site.url("/i.xml"), "drop_unlisted": True}) as crawler:
            await until_copied(crawler, 5)
            site.pages["/a.xml"], site.pages["/b.xml"] = (
                sitemap(site, ["/0"]),
                sitemap(site, ["/2", "/3", "/4"]),
            )
            await until_tracked(crawler, site, ["/0", "/2", "/3", "/4"])
        assert await events(crawler, site.url("/2")) == ["added"]


def test_site_hints_at_section_and_what_cannot_work_is_refused(cli):
    assert "--section https://a.org/docs/" in cli("add", "--site", "a.org/docs/").err
    assert not cli("add", "--site", "a.org").err
    assert "--feed" in cli("add", "--feed", "a.org/rss", "--drop-unlisted", status=2).err
    assert "'*/docs/*'" in cli("add", "--site", "a.org", "--include", "/docs/*", status=2).err
    added = cli("add", "a.org/a?sid=1", "a.org/b", "--exclude", "*/b", "--strip-param", "sid")
    assert "1 left out" in added.out
    assert [row["url"] for row in cli("pages", "--json").rows] == ["https://a.org/a"]
