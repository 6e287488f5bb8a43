import asyncio
from contextlib import aclosing
from datetime import UTC, datetime

from scheduler.results import changes
from scheduler.results.browsing.feed import read_feed
from scheduler.results.changes import iterate_changes, stream_changes
from scheduler.results.types import Change
from store.database import open_database
from store.run.retention import Retention
from tests.postgres import postgres_server
from tests.story import START, A, B, C, Story, html


def ids(printed):
    return [row["id"] for row in printed.rows]


def test_the_feed_has_each_kind_of_event_and_resumes_after_an_id(story, cli):
    story.sees(A, html("a"))
    story.sees_no_change(A)
    story.sees(A, html("b"))
    story.loses(A, "gone")
    story.loses(B, "moved", C)

    assert [tuple(row.values()) for row in cli("changes").rows] == [
        (1, "2023-11-14T22:13:20.000Z", A, "added", 1, None, None),
        (2, "2023-11-14T22:15:20.000Z", A, "changed", 2, None, None),
        (3, "2023-11-14T22:16:20.000Z", A, "gone", 2, None, "http"),
        (4, "2023-11-14T22:17:20.000Z", B, "moved", None, C, None),
    ]
    assert ids(cli("changes", "--after", 2)) == [3, 4]
    assert ids(cli("changes", "--after", 0, "--limit", 1, "--follow")) == [1]
    assert ids(cli("changes", "--after", 4)) == []
    assert [row.change.id for row in read_feed(story.db, 2)] == [4, 3]


def test_a_cursor_that_retention_has_passed_is_an_error(story, cli):
    story.keep = Retention(keep_events=2)
    for number in range(5):
        story.sees(A, html(number))

    assert ids(cli("changes")) == ids(cli("changes", "--after", 3)) == [4, 5]
    for after in (0, 2):
        error = cli("changes", "--after", after, status=2).err
        assert f"changes {after + 1} to 3 are no longer kept" in error


def test_a_cursor_beyond_the_feed_is_pointed_out(story, cli, caplog):
    story.sees(A, html("a"))
    assert ids(cli("changes", "--after", 10**30)) == []
    assert "the feed ends at 1" in caplog.text


def test_a_reader_that_does_not_follow_ends_although_the_feed_grows(local_story):
    local_story.sees(A, html("a"))
    seen = []
    for change in iterate_changes(local_story.db):
        seen.append(change.id)
        local_story.sees(A, html(change.id))
        assert len(seen) < 5
    assert seen == [1]


async def test_a_follower_gets_what_comes_later(story, monkeypatch):
    monkeypatch.setattr(changes, "POLL_INTERVAL", 0.01)
    async with aclosing(stream_changes(story.db, follow=True)) as feed:
        waiting = asyncio.ensure_future(anext(feed))
        await asyncio.sleep(0.05)
        assert not waiting.done()
        story.sees(A, html("a"))
        assert await waiting == Change(
            id=1, time=datetime.fromtimestamp(START, UTC), url=A, kind="added", version=1
        )


async def test_a_follower_outlasts_a_restart_of_postgresql(postgres_url):
    server = postgres_server()
    with open_database(postgres_url, create=True) as db:
        story = Story(db)
        story.sees(A, html("a"))
        async with aclosing(stream_changes(db, follow=True)) as feed:
            assert (await anext(feed)).id == 1
            server.stop()
            try:
                waiting = asyncio.ensure_future(anext(feed))
                await asyncio.sleep(0.3)
            finally:
                server.start()
            story.sees(A, html("b"))
            assert (await waiting).id == 2
