"""The API's actions, on a server that has no run beside it."""

import asyncio
import gzip
import io
from pathlib import Path

import pytest

from scheduler.views.dashboard.exchange import LARGEST_BODY
from store.checks import open_checks
from store.sources import source_kinds
from tests.site import Site, html
from tests.story import A, B, C
from tests.views.api.client import BEARER, serving


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setenv("RECRAWL_HOST_DELAY", "0")
    monkeypatch.setenv("RECRAWL_MAX_RATE", "100/s")


async def states(api):
    return {page["url"]: page["state"] for page in (await api.get("/api/pages"))["pages"]}


async def test_a_page_from_adding_to_removal(target):
    pages = {"/a": html("It costs ten euros."), "/b": html("Open on Mondays.")}
    async with Site(pages) as site, serving(target, refresh=600) as api:
        a, b = site.urls()
        added = await api.post("/api/add", urls=[a, b, a, "ftp://x"], tags="shop", weight=2)
        assert len(added.pop("problems")) == 1
        assert added == {"added": 2, "known": 1, "rejected": 1, "sources": 0}
        assert site.log == []
        assert len((await api.post("/api/check", tag="shop"))["pages"]) == 2
        assert (await api.get("/api/status"))["states"]["ok"] == 2

        site.pages["/a"] = html("It is sold out for good.")
        checks = await asyncio.gather(*(api.post("/api/check", urls=[url]) for url in (a, b)))
        assert [found["pages"][0]["verdict"] for found in checks] == ["changed", "unchanged"]
        assert "+It is sold out for good." in (await api.get("/api/diff", url=a))["lines"]

        assert await api.post("/api/pause", match="*/a") == {"pages": 1, "already": 0}
        assert await states(api) == {a: "paused", b: "ok"}
        assert (await api.get("/api/status"))["states"]["ok"] == 1  # not the cached one
        assert await api.post("/api/resume", host=site.host) == {"pages": 1, "already": 1}

        removed = await api.post("/api/remove", urls=[a, C], announce=True)
        assert (removed["removed"], removed["problems"]) == (1, [f"{C} is not tracked"])
        assert (await api.get("/api/changes"))["changes"][-1]["reason"] == "removed"
        assert await states(api) == {b: "ok"}
        assert (await api.post("/api/remove", all=True))["removed"] == 1
        assert await states(api) == {}


async def test_a_check_gives_up_after_its_wait_and_leaves_nothing_asked(empty, api):
    async with Site({"/": lambda _: asyncio.sleep(60)}) as site:
        await api.post("/api/add", urls=[site.url()])
        assert await api.post("/api/check", all=True, wait_s=0.01) == {"pages": [], "unvisited": 1}
    assert open_checks(empty) == {}


async def test_sources_are_followed_and_dropped(empty, api):
    sitemap, docs = "https://a.test/map.xml", "https://a.test/docs/"
    added = await api.post("/api/add", sitemaps=[sitemap], sections=[docs], exclude=["*.pdf"])
    assert (added["sources"], source_kinds(empty)) == (2, {sitemap: "sitemap", docs: "site"})
    assert (await api.post("/api/remove", urls=[sitemap]))["sources"] == 1
    assert (await api.post("/api/remove", sites=[docs]))["sources"] == 1
    assert source_kinds(empty) == {}


async def test_a_login_in_a_url_is_dropped_and_never_shown(empty, api):
    added = await api.post("/api/add", urls=["https://ann:hunter2@a.test/one"])
    assert "login for a.test was not stored" in added["problems"][0]
    assert "hunter2" not in str(added)
    assert await states(api) == {A: "new"}


async def test_nothing_that_is_sent_is_taken_for_a_file(local_story, api):
    local_story.add(A)
    for name in ("urls.txt", "list", "c.test"):
        Path(name).write_text(f"{A}\n{B}\n")
    for name in ("urls.txt", "./list", f"{Path.cwd()}/list", f"file://{Path.cwd()}/list", "-"):
        for path, field in (("add", "urls"), ("add", "sitemaps"), ("remove", "urls")):
            present = await api.post(f"/api/{path}", 400, **{field: [name]})
            assert A not in present["error"]
    assert await states(api) == {A: "new"}
    await api.post("/api/add", urls=["c.test"])
    assert await states(api) == {A: "new", "https://c.test/": "new"}


async def test_a_bad_body_gets_its_cause_and_changes_nothing(local_story, api):
    local_story.add(A, B)
    for path, body, cause in (
        ("add", b"", "nothing to add"),
        ("add", b"urls=https://a.test/", "should be a JSON object"),
        ("add", b'["https://a.test/"]', "should be a JSON object"),
        ("add", b"[" * 100_000, "should be a JSON object"),
        ("add", b'{"urls": ["\xff"]}', "should be a JSON object"),
        ("add", b'{"urls": "https://a.test/"}', "`urls`: input should be a valid array"),
        ("add", b'{"urls": ["https://c.test/", 3]}', "`urls.1`: input should be a valid string"),
        ("add", b'{"urls": ["https://c.test/"], "weight": NaN}', "`weight`"),
        ("add", b'{"urls": ["https://c.test/"], "every": "often"}', "is not a duration"),
        ("add", b'{"urls": ["https://c.test/"], "select": "[["}', "select"),
        ("add", b'{"urls": ["https://c.test/"], "tags": "\\u0000"}', "not text"),
        ("remove", b"{}", "name some pages: `urls`"),
        ("remove", b'{"all": "false"}', "`all`: input should be a valid boolean"),
        ("remove", b'{"host": "a.test", "urls": []}', "`urls` is empty"),
        ("remove", b'{"host": "a.test", "urls": [" "]}', ""),
        ("remove", b'{"host": "a.test", "tag": ","}', "the tag is empty"),
        ("remove", b'{"host": "a.test", "macth": "*/one"}', "`macth` is not known here"),
        ("pause", b'{"urls": ["https://a.test/one", "https://c.test/"]}', "is not tracked"),
        ("pause", b'{"host": "c.test"}', "no tracked page is selected"),
        ("check", b'{"all": true, "wait_s": 0}', "`wait_s`"),
    ):
        assert cause in (await api.send("post", f"/api/{path}", 400, data=body))["error"], body[:80]
    assert await states(api) == {A: "new", B: "new"}


async def test_a_body_over_the_limit_is_refused_however_it_comes(empty, api):
    body = b'{"urls": ["https://a.test/one"]}'.ljust(LARGEST_BODY + 1)

    async def in_chunks():
        yield body

    packed = {"data": gzip.compress(body), "headers": BEARER | {"Content-Encoding": "gzip"}}
    for request in ({"data": io.BytesIO(body)}, {"data": in_chunks()}, packed):
        assert "4,194,304 bytes" in (await api.send("post", "/api/add", 413, **request))["error"]
    assert await states(api) == {}
    body = body[:-1]
    assert (await api.send("post", "/api/add", 200, data=in_chunks()))["added"] == 1
