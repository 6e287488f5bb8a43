"""The token: what it protects, the login, and the limit on wrong tries."""

import re
import socket
import sqlite3
from contextlib import closing

import pytest
from lxml import html
from playwright.async_api import async_playwright

from scheduler.views.dashboard import credentials
from scheduler.views.dashboard.credentials import Credentials
from scheduler.views.dashboard.exchange import RefusalError
from tests.chromium import find_chromium
from tests.site import Site
from tests.views.api.client import BEARER, TOKEN, serving

PAGE = "http://h0.test/0"
WRONG = {"Authorization": f"Bearer {TOKEN[:-1]}"}
FOREIGN = (
    {"Origin": "https://other.test"},
    {"Origin": "http://127.0.0.1:1"},
    {"Origin": "null"},
    {"Origin": ""},
    {"Sec-Fetch-Site": "cross-site"},
    {"Sec-Fetch-Site": "same-site"},
)


def routes(api, *, writing):
    """From the router, so that a new route is tried without being listed."""
    return [
        (route.method, re.sub(r"\{.*?\}", "pause", route.resource.canonical))
        for route in api.client.app.router.routes()
        if (route.method not in ("GET", "HEAD")) == writing
    ]


async def write(api, method, path, headers):
    body = {"json": {"all": True}} if path.startswith("/api/") else {"data": {"url": PAGE}}
    reply = await api.client.request(method, path, headers=headers, allow_redirects=False, **body)
    return reply.status


async def log_in(api, token=TOKEN, headers=None, **fields):
    form = {"token": token, **fields}
    return await api.client.post("/login", data=form, headers=headers, allow_redirects=False)


def contents():
    with closing(sqlite3.connect("recrawl.db")) as connection:
        return list(connection.iterdump())


@pytest.fixture
def crawl(crawl, monkeypatch):
    """Should a check ever get past the guard, its requests would end at this test's own port."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        monkeypatch.setenv("all_proxy", f"http://127.0.0.1:{reserved.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1,box")
        yield crawl


async def test_no_route_writes_without_the_token_or_from_another_origin(crawl, api):
    before, writing = contents(), routes(api, writing=True)
    some = ("/api/remove", "/api/next", "/api/record", "/api/ping", "/do/ignore", "/logout")
    assert {("POST", path) for path in some} < set(writing)
    name = next(iter((await log_in(api)).cookies))
    (cookie,) = (f"{name}={each.value}" for each in api.client.session.cookie_jar)
    api.client.session.cookie_jar.clear()
    for method, path in writing:
        for headers in ({}, WRONG, {"Cookie": f"{name}={TOKEN}"}, {"Authorization": TOKEN}):
            assert await write(api, method, path, headers) == 401, (path, headers)
        assert await write(api, method, f"{path}?token={TOKEN}", {}) == 401
        for origin in FOREIGN:
            for proof in (BEARER, {"Cookie": cookie}):
                assert await write(api, method, path, proof | origin) == 403, (path, origin)
    async with serving("recrawl.db", token=None) as reading:
        for method, path in routes(reading, writing=True):
            for headers in ({}, BEARER, {"Authorization": "Bearer "}):
                assert await write(reading, method, path, headers) == 403, path
        assert (await reading.client.get("/login")).status == 404
    assert contents() == before

    assert await write(api, "POST", "/api/pause", {"Cookie": cookie}) == 200
    assert contents() != before


async def test_only_the_health_check_and_the_login_answer_without_it(crawl, api):
    for method, path in [
        *routes(api, writing=False),
        ("GET", "/a/b"),
        ("GET", "/healthz/../pages"),
    ]:
        reply = await api.client.request(method, path)
        assert reply.status == (200 if path in ("/healthz", "/login") else 401), path
        assert "h0.test" not in await reply.text()
        assert ("WWW-Authenticate" in reply.headers) == (reply.status == 401)
    for path in ("/pages", "/metrics", "/static/style.css"):
        assert (await api.client.get(path, headers=BEARER)).status == 200


async def test_a_proxy_may_change_the_name_or_the_scheme(crawl, api):
    for headers in (
        {"Origin": "https://crawl.test", "Sec-Fetch-Site": "same-origin"},
        {"Origin": "https://box", "Host": "box:443"},
        {"Origin": "http://box:81", "Host": "BOX:81"},
        {"Origin": "http://crawl.test:81", "X-Forwarded-Host": "crawl.test:81, inner"},
    ):
        assert await write(api, "POST", "/api/pause", BEARER | headers) == 200, headers


async def test_a_login_lasts_until_the_logout(crawl, api):
    assert (await log_in(api, "wrong")).status == 401
    assert not api.client.session.cookie_jar
    ((name, cookie),) = (await log_in(api, f" {TOKEN} ")).cookies.items()
    assert (cookie["httponly"], cookie["samesite"], cookie["secure"]) == (True, "Lax", "")
    assert TOKEN not in cookie.value
    assert (await api.client.get("/api/pages")).status == 200
    assert (await api.client.post("/logout")).url.path == "/login"
    assert not api.client.session.cookie_jar
    kept = await api.client.get("/api/pages", headers={"Cookie": f"{name}={cookie.value}"})
    assert kept.status == 401

    (cookie,) = (
        await log_in(api, headers={"Origin": "https://box", "Host": "box"})
    ).cookies.values()
    assert cookie["secure"]


async def test_a_login_leads_on_to_what_was_asked_and_never_elsewhere(crawl, api):
    page = html.fromstring(await (await api.client.get("/charts/x?q=%3Cb%3E+%2B")).text())
    assert (page.forms[0].action, page.forms[0].fields["next"]) == (
        "../login",
        "charts/x?q=%3Cb%3E+%2B",
    )
    for onward in ("charts/x?q=%3Cb%3E+%2B", "//other.test", "https://other.test", "\\a\r\nb: c"):
        location = (await log_in(api, next=onward)).headers["Location"]
        assert re.fullmatch(r"\./[\w/?=%+.]+", location)
    assert (await log_in(api, next="a" * 2**18)).status == 413


async def test_wrong_tries_are_limited_but_a_login_goes_on(crawl, api):
    ((name, cookie),) = (await log_in(api)).cookies.items()
    api.client.session.cookie_jar.clear()
    for guess in range(5):
        assert (await log_in(api, f"form {guess}")).status == 401
        await api.send("get", "/api/pages", 401, headers={"Authorization": f"Bearer {guess}"})
    refused = await log_in(api)
    assert (refused.status, "try again in" in await refused.text()) == (429, True)
    assert 0 < int(refused.headers["Retry-After"]) <= 60
    await api.send("get", "/api/pages", 429)
    await api.send("get", "/api/pages", 200, headers={"Cookie": f"{name}={cookie.value}"})
    await api.send("get", "/api/pages", 200, headers=BEARER | {"X-Forwarded-For": "192.0.2.1"})


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def guess(known, times, peer, forwarded_for=""):
    for number in range(times):
        assert not known.is_token(f"{peer} {forwarded_for} {number}", peer, forwarded_for)


def is_shut_out(known, *sender):
    try:
        return not known.is_token(TOKEN, *sender)
    except RefusalError:
        return True


def test_the_limit_ends_after_a_minute_however_often_it_is_met():
    known = Credentials(TOKEN, clock := Clock())
    guess(known, 10, "2001:db8::1")
    for clock.now in (0, 30, 59.9):
        assert is_shut_out(known, "2001:db8::2")
        assert not is_shut_out(known, "2001:db8:1::1")
    clock.now = 60
    assert not is_shut_out(known, "2001:db8::1")


def test_the_right_token_wins_no_tries_back_and_an_old_one_uses_only_one():
    known = Credentials(TOKEN, Clock())
    for _ in range(200):
        assert not known.is_token("last month's", "192.0.2.1")
    guess(known, 8, "192.0.2.1")
    assert not is_shut_out(known, "192.0.2.1")
    assert not known.is_token("the tenth", "::ffff:192.0.2.1")
    assert is_shut_out(known, "192.0.2.1")


def test_invented_addresses_give_no_more_than_a_hundred_tries():
    known = Credentials(TOKEN, Clock())
    for number in range(10):
        assert not is_shut_out(known, "192.0.2.1", "198.51.100.200")
        guess(known, 10, "192.0.2.1", f"198.51.100.{number}")
    assert is_shut_out(known, "192.0.2.1", "198.51.100.200")


def test_what_is_kept_is_bounded_and_logins_end():
    known = Credentials(TOKEN, clock := Clock())
    for number in range(credentials.MOST_GUESSERS):
        guess(known, 1, f"2001:db8:{number:x}::")
    assert len(known._guesses) == credentials.MOST_GUESSERS
    keys = [known.log_in() for _ in range(credentials.MOST_LOGINS + 1)]
    assert [known.is_logged_in(key) for key in keys[:2]] == [False, True]
    clock.now = credentials.LOGIN_LASTS
    assert not known.is_logged_in(keys[-1])


async def test_a_browser_logs_in_and_another_port_cannot_use_its_login(crawl, api):
    """To loopback it sends Sec-Fetch-Site, and to a name without TLS only Origin."""
    before, port = contents(), api.client.port
    arguments = ["--host-resolver-rules=MAP box 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    async with async_playwright() as playwright, Site() as other:
        browser = await playwright.chromium.launch(executable_path=find_chromium(), args=arguments)
        tab = await browser.new_page()
        for name in ("127.0.0.1", "box"):
            await tab.goto(asked := f"http://{name}:{port}/hosts?q=h1")
            assert await tab.evaluate("document.styleSheets.length") == 1
            await tab.fill("[name=token]", TOKEN)
            async with tab.expect_navigation() as shown:
                await tab.keyboard.press("Enter")
            assert ((await shown.value).status, tab.url) == (200, asked)
            assert await tab.evaluate("document.cookie") == ""

            # As text, this form's one field is a JSON body.
            other.pages["/"] = (
                f"<form method=post enctype=text/plain action=http://{name}:{port}/api/pause>"
                """<input name='{"match": ["*", "*' value='"]}'><button>Win</button></form>"""
            )
            await tab.goto(other.url().replace("127.0.0.1", name))
            async with tab.expect_navigation() as shown:
                await tab.click("button")
            assert (await shown.value).status == 403
        await browser.close()
    assert contents() == before
