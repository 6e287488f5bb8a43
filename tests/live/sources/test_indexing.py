"""What `noindex` and canonical URLs do to found and to named pages."""

from aiohttp import web

from tests.live.crawling import crawling, events, pages, until_more, until_states
from tests.live.sources.found import offered, page, sitemap
from tests.site import Site


def robots(content, name="robots"):
    return f'<meta name="{name}" content="{content}">'


def canonical(url):
    return f'<link href="{url}" rel="Canonical">'


async def test_found_pages_that_say_noindex_are_left_out():
    hidden = {
        "/tag": page("A", robots("follow, NOINDEX")),
        "/none": page("B", robots("none")),
        "/us": page("C", robots("noindex", "Recrawl")),
        "/header": page("D", X_Robots_Tag="max-snippet: 5, noindex"),
        "/header-for-us": page("E", X_Robots_Tag="otherbot: nofollow, recrawl: noindex"),
    }
    shown = {
        "/other": page("F", robots("noindex", "otherbot")),
        "/header-for-other": page("G", X_Robots_Tag="otherbot: nofollow, noindex"),
        "/previews": page("H", robots("max-image-preview:none, noimageindex")),
        "/comment": page("I", f"<!-- {robots('noindex')} -->"),
    }
    site = Site(hidden | shown | {"/map.xml": sitemap(*hidden, *shown)})
    async with site, crawling(add={"sitemaps": [site.url("/map.xml")]}) as crawler:
        assert await offered(crawler, site) == shown.keys()
    assert {pages()[site.url(path)]["detail"] for path in hidden} == {"noindex"}


async def test_a_found_page_goes_with_noindex_and_comes_back_without_it():
    async with Site({"/a": page("A"), "/map.xml": sitemap("/a")}) as site:
        url = site.url("/a")
        async with crawling(add={"sitemaps": [site.url("/map.xml")]}) as crawler:
            await until_states({url: "ok"})
            site.pages["/a"] = page("A", X_Robots_Tag="noindex")
            await until_states({url: "gone"})
            await until_more(site, "/a")
            site.pages["/a"] = page("A")
            await until_states({url: "ok"})
            told = [(change.kind, change.reason) async for change in crawler.changes()]
    assert told == [("added", None), ("gone", "noindex"), ("added", None)]


async def test_a_named_page_is_kept_and_marked_even_if_it_was_found_first():
    def draft(request):
        if "If-None-Match" in request.headers:
            return web.Response(status=304)
        return page("Draft", robots("noindex"), ETag='"a"')(request)

    async with Site({"/a": draft, "/b": draft, "/map.xml": sitemap("/a", "/b")}) as site:
        first, second = site.url("/a"), site.url("/b")
        async with crawling(first, add={"sitemaps": [site.url("/map.xml")]}) as crawler:
            await until_states({first: "ok", second: "gone"})
            await crawler.add(second)
            await until_states({second: "ok"})
            await until_more(site, "/b", 3)
            assert await events(crawler, first) == await events(crawler, second) == ["added"]
    assert [page["detail"] for page in pages().values()] == ["noindex"] * 2


async def test_a_page_not_known_to_be_found_is_kept(local_story):
    """The first release did not store how it came by a page."""
    both = {"/a": page("A", robots("noindex")), "/b": page("C", canonical("/c")), "/c": page("C")}
    async with Site(both | {"/map.xml": sitemap(*both)}) as site:
        local_story.add(*map(site.url, both))
        async with crawling(add={"sitemaps": [site.url("/map.xml")]}):
            await until_more(site, "/map.xml", 2)
            await until_more(site, "/b", 2)
    assert [page["state"] for page in pages().values()] == ["ok"] * 3


async def test_found_pages_that_name_one_canonical_url_are_one_page():
    twins = {
        "/oars?from=menu": page("Oars", canonical("/oars")),
        "/print/oars": page("Oars", canonical("../oars"), "<p>Print</p>"),
        "/oars.php": page("Oars", Link='</a.css>; rel=preload, </oars>; rel="canonical"'),
    }
    others = {
        "/oars?page=2": page("Oars", canonical("/oars"), "<p>Spoon blades are back in stock.</p>"),
        "/keel": page("Keel", canonical("/oars")),
        "/dead": page("Dead", canonical("/missing")),
        "/one": page("Pair", canonical("/two")),
        "/two": page("Pair", canonical("/one")),
        "/named": page("Oars", canonical("/oars")),
    }
    site = Site(twins | others | {"/oars": page("Oars"), "/map.xml": sitemap(*twins, *others)})
    async with site:
        add = {"sitemaps": [site.url("/map.xml")]}
        async with crawling(site.url("/named"), add=add) as crawler:
            await until_states({site.url("/oars"): "ok"})
            assert await offered(crawler, site) == {"/oars", *others}
            await until_more(site, "/dead", 3)
    assert len(site.hits("/missing")) == 1
    details = {pages()[site.url(path)]["detail"] for path in twins}
    assert details == {f"duplicate of {site.url('/oars')}"}


async def test_a_page_that_becomes_a_duplicate_is_announced_as_gone():
    site = Site({"/a": page("A"), "/b": page("A"), "/map.xml": sitemap("/a", "/b")})
    async with site, crawling(add={"sitemaps": [site.url("/map.xml")]}) as crawler:
        await until_states({site.url("/a"): "ok", site.url("/b"): "ok"})
        site.pages["/b"] = page("A", canonical("/a"))
        await until_states({site.url("/b"): "gone"})
        await until_more(site, "/b", 2)
        told = [(c.kind, c.reason) async for c in crawler.changes() if c.url == site.url("/b")]
    assert told == [("added", None), ("gone", "duplicate")]


async def test_a_tag_addresses_the_crawler_by_its_user_agent():
    ours, theirs = (page("A", robots("noindex", name)) for name in ("yardbot", "recrawl"))
    site = Site({"/a": ours, "/b": theirs, "/map.xml": sitemap("/a", "/b")})
    async with site, crawling(add={"sitemaps": [site.url("/map.xml")]}, user_agent="YardBot/2"):
        await until_states({site.url("/a"): "gone", site.url("/b"): "ok"})
