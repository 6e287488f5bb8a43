"""The API's reading routes give the JSON of the commands."""

import asyncio

from scheduler.views.dashboard.api import reading
from store.run.retention import Retention
from tests.story import A, B, C, html
from tests.views.api.client import serving


def tell(story):
    story.sees(A, html("One"))
    story.sees(B, html("Two"))
    story.sees(A, html("One", "and more"))
    story.sees(C, html("Three"))
    story.loses(B, "gone", status=404)
    story.sees(A, html("One", "and less"))
    story.plans(A, 1 / 3600, 1800, story.now)


async def test_the_answers_are_those_of_the_commands(story, target, cli):
    tell(story)

    async def printed(*words):
        return await asyncio.to_thread(cli, *words)

    async with serving(target, token=None) as api:
        found = await api.get("/api/pages")
        rows = (await printed("pages", "--json")).rows
        assert found == {"pages": rows, "total": 3, "next_offset": None}
        found = await api.get("/api/pages", state="OK,gone", host="a.test", sort="url", reverse=1)
        assert ([page["url"] for page in found["pages"]], found["total"]) == ([B, A], 2)
        found = await api.get("/api/pages", match=["*/two", "*/three"], search="b.test", tag="")
        assert ([page["url"] for page in found["pages"]], found["total"]) == ([C], 1)

        rows = (await printed("changes", "--sections")).rows
        found = await api.get("/api/changes", sections="true")
        assert found == {"changes": rows, "next_after": 6, "more": False}
        assert await api.get("/api/page", url=A) == (await printed("explain", A, "--json")).json
        assert await api.get("/api/diff", url=A) == (await printed("diff", A, "--json")).json
        first = await api.get("/api/diff", url=A, version=2, context=0)
        assert first["lines"][1:] == ["+and more"]
        whole = await api.get("/api/diff", url=A, against=1, context=0)
        assert whole["lines"][1:] == ["+and less"]
        assert (await api.get("/api/status", unknown=1))["pages"] == 3
        assert await api.get("/healthz") == {"ok": True, "running": False}


async def test_pages_are_paged_to_the_end(crawl, api):
    urls, offset = [], 0
    while offset is not None:
        found = await api.get("/api/pages", limit=20, offset=offset, sort="weight")
        urls, offset = urls + [page["url"] for page in found["pages"]], found["next_offset"]
        assert (len(found["pages"]), found["total"]) == (20, 60)
    assert len(set(urls)) == 60


async def test_the_cursor_gives_each_change_once_whatever_the_filter(crawl, api, monkeypatch):
    async def followed(**query):
        ids, found = [], {"next_after": 0, "more": True}
        while found["more"]:
            found = await api.get("/api/changes", after=found["next_after"], **query)
            ids += [change["id"] for change in found["changes"]]
            assert len(found["changes"]) <= query["limit"]
        assert found["next_after"] == 63
        return ids

    every = (await api.get("/api/changes"))["changes"]
    monkeypatch.setattr(reading, "MOST_ROWS", 4)
    monkeypatch.setattr(reading, "_MOST_SCANNED", 12)
    for limit in (3, 21):
        assert await followed(limit=limit) == list(range(1, 64))
        for end in ("0", "59"):
            wanted = [change["id"] for change in every if change["url"].endswith(end)]
            assert await followed(limit=limit, match=f"*{end}") == wanted != []
    rare = await api.get("/api/changes", match="*/59")
    assert rare == {"changes": [], "next_after": 12, "more": True}


async def test_a_cursor_that_retention_has_passed_is_told_where_to_go_on(local_story, api):
    local_story.keep = Retention(keep_events=2)
    tell(local_story)
    oldest = (await api.get("/api/changes"))["changes"][0]["id"]
    passed = await api.get("/api/changes", 410, after=0)
    assert passed["next_after"] == oldest - 1 > 0
    assert (await api.get("/api/changes", after=passed["next_after"]))["changes"][0]["id"] == oldest


async def test_an_empty_crawl_has_empty_lists_and_a_missing_one_is_not_made(api, request):
    assert "recrawl.db" in (await api.get("/api/pages", 503))["error"]
    assert "recrawl.db" not in (await api.get("/healthz", 503))["error"]
    request.getfixturevalue("empty")
    assert await api.get("/api/pages") == {"pages": [], "total": 0, "next_offset": None}
    assert await api.get("/api/changes") == {"changes": [], "next_after": 0, "more": False}


async def test_a_bad_query_gets_its_cause(crawl, api):
    for path, query, status, cause in (
        ("/api/pages", {"limit": 1001}, 400, "`limit`: input should be less than or equal to 1000"),
        ("/api/pages", {"limit": [1, 2]}, 400, "`limit`"),
        ("/api/pages", {"offset": "9" * 30}, 400, "`offset`"),
        (
            "/api/pages",
            {"hots": "a"},
            400,
            "`hots` is not known here; this route takes state, host",
        ),
        ("/api/pages", {"state": "sleepy"}, 400, "is not a state"),
        ("/api/pages", {"sort": "size"}, 400, "cannot sort by"),
        ("/api/pages", {"search": "\0"}, 400, "not text"),
        ("/api/pages", {"match": ["*"] * 51}, 400, "at most 50"),
        ("/api/changes", {"after": -1}, 400, "`after`"),
        ("/api/changes", {"match": "docs/*"}, 400, "can match no URL"),
        ("/api/page", {}, 400, "`url`: field required"),
        ("/api/page", {"url": "ftp://a.test/"}, 400, "ftp"),
        ("/api/page", {"url": A}, 404, "is not in this crawl"),
        ("/api/diff", {"url": "http://h0.test/0", "version": 2**40}, 404, "kept: 1 to 2"),
        ("/api/diff", {"url": "http://h0.test/6"}, 404, "has not changed"),
    ):
        assert cause in (await api.get(path, status, **query))["error"], query
