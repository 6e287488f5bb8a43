"""Pages that lead elsewhere by a refresh, a frame, a cookie or a session id."""

import secrets

import pytest
from aiohttp import web

from scheduler.content import compare_rules
from scheduler.live.visit import redirects
from scheduler.results.pages import stored_body
from scheduler.results.stored import StoredCrawl
from tests.live.crawling import DB, answer, crawling, events, pages, until_more, until_states
from tests.site import Site, html, until

PROSE = html("The yard repairs wooden boats through the winter. " * 10)


def refresh(content):
    return f'<META HTTP-EQUIV=Refresh CONTENT="{content}">'


FORWARDS = {
    "/at-once": refresh("0; url=/target") + PROSE,
    "/notice": refresh("5;URL='target'") + html("We have moved."),
    "/no-scripts": f"<head><noscript>{refresh('0, /target')}</noscript></head>",
    "/base": '<base href="/target">' + refresh("0.5; url=#top"),
    "/header": answer(200, Refresh="0; url=/target"),
    "/frameset": '<frameset><frame src="/target"><frame src="about:blank"><noframes>Old</noframes>',
    "/iframe": '<title>Yard</title><div><iframe src="/target">No frames?</iframe></div>',
    "/no-room": '<frameset rows="100%,*"><frame src="/target"><frame src="/blank"></frameset>',
    "/in-layout": refresh("3; url=/target") + f"<nav>{'Boats ' * 80}</nav><p>We have moved.",
    "/two-steps": refresh("0;url=/frameset"),
}
STAYS = {
    "/timer": refresh("900; url=/target") + html("Your session"),
    "/slide": refresh("5; url=/target") + PROSE,
    "/reload": refresh("0") + html("Scores"),
    "/itself": refresh("0; url=/itself") + html("Scores"),
    "/fallback": f"<head><noscript>{refresh('0; url=/target')}</noscript></head>" + PROSE,
    "/comment": f"<!-- {refresh('0; url=/target')} -->" + html("Draft"),
    "/app": refresh("0; url=mailto:a@b.test") + html("Write to us"),
    "/frames": '<frameset><frame src="/menu"><frame src="/target"></frameset>',
    "/video": '<h1>A launch</h1><iframe src="/target"></iframe>',
    "/tracker": '<div id="app"></div><iframe src="/target" width="0" height="0"></iframe>',
    "/source.txt": lambda _: web.Response(text=refresh("0; url=/target")),
}


async def test_a_page_that_only_forwards_is_followed_and_its_edits_are_seen():
    async with Site(FORWARDS | STAYS) as site:
        given = site.urls()
        site.pages["/target"] = html("Closed on Monday.")
        async with crawling(given) as crawler:
            await until_states(dict.fromkeys(given, "ok"))
            site.pages["/target"] = edited = html("Closed on Thursday.")
            await until(lambda: all(pages()[site.url(path)]["changes"] for path in FORWARDS))
            for path in FORWARDS:
                assert await events(crawler, site.url(path)) == ["added", "changed"]
                assert await crawler.body(site.url(path)) == edited.encode()
            for path in STAYS:
                assert b"Closed" not in await crawler.body(site.url(path)), path
    assert pages().keys() == set(given)


async def test_a_forwarding_page_that_was_stored_is_replaced_without_an_event(monkeypatch):
    site = Site(FORWARDS | {"/turned": refresh("0; url=/old")})
    async with site:
        given = site.urls()
        site.pages["/target"] = target = html("Closed on Monday.")
        with monkeypatch.context() as first_release:
            first_release.setattr(redirects, "forwarding_target", lambda *_: None)
            first_release.setattr(compare_rules, "FINGERPRINT_VERSION", 1)
            async with crawling(given):
                await until_states(dict.fromkeys(given, "ok"))
        site.pages["/turned"] = refresh("0; url=/target")
        async with crawling(given) as crawler:
            with StoredCrawl(DB) as crawl:
                await until(lambda: {stored_body(crawl.db, u) for u in given} == {target.encode()})
            changed = [change.url async for change in crawler.changes() if change.kind != "added"]
            assert changed == [site.url("/turned")]


async def test_a_refresh_obeys_robots_txt():
    rules = b"User-agent: *\nDisallow: /private"
    site = Site({"/robots.txt": rules, "/": refresh("0; url=/private")})
    async with site, crawling(site.url()):
        await until_states({site.url(): "disallowed"})
    assert not site.hits("/private")


@pytest.mark.parametrize("status", [301, 302])
async def test_cookies_last_for_one_visits_hops_and_keep_to_their_scope(status):
    def page(request):
        seen = "seen=a:1" in request.headers.get("Cookie", "")
        return PROSE if seen else answer(status, Location="/gate")(request)

    def gate(_):
        cookies = ["seen=a:1; Path=/", "narrow=1; Path=/gate", "safe=1; Secure", "old=1; Max-Age=0"]
        lines = [("Set-Cookie", cookie) for cookie in [*cookies, "far=1; Domain=localhost"]]
        return web.Response(status=302, headers=[("Location", away), *lines])

    async with Site({"/page": page, "/gate": gate}) as site, Site() as other:
        away = other.url().replace("127.0.0.1", "localhost")
        other.pages["/"] = answer(302, Location=site.url("/page"))
        async with crawling(site.url("/page")) as crawler:
            await until_more(site, "/page", 8)
            assert await events(crawler, site.url("/page")) == ["added"]
    assert [page["state"] for page in pages().values()] == ["ok"]
    assert [hit.headers.get("Cookie") for hit in site.hits("/page")[:6]] == [None, "seen=a:1"] * 3
    assert not any("Cookie" in hit.headers for hit in other.log)


@pytest.mark.parametrize(
    "form", ["/hours;jsessionid={}", "/hours?PHPSESSID={}", "/hours?visit={}", "/{}/hours"]
)
async def test_a_redirect_to_a_new_session_id_is_no_move(form):
    day = "Monday"

    def to_new_session(_):
        path = form.format(secrets.token_hex(12))
        site.pages[path] = lambda _: html(f"The yard is closed on {day}.")
        return web.Response(status=301, headers={"Location": path})

    async with Site({"/hours": to_new_session}) as site, crawling(site.url("/hours")) as crawler:
        await until_more(site, "/hours", 4)
        day = "Thursday"
        await until(lambda: pages()[site.url("/hours")]["changes"])
        await until_more(site, "/hours", 3)
        assert await events(crawler, site.url("/hours")) == ["added", "changed"]
    assert [page["state"] for page in pages().values()] == ["ok"]
