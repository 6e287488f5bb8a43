"""Real runs, in processes of their own: read while they go, and ended in every way."""

import asyncio
import json
import random
import resource
import signal
import sqlite3
import subprocess
from collections import defaultdict
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from aiohttp import web
from standardwebhooks import Webhook

from scheduler.lab.mock import Habits, Mock
from scheduler.lab.worlds import SyntheticWorld
from tests.command import COMMAND
from tests.notify.receiver import SECRET, Receiver
from tests.results.warcs import verified_records
from tests.site import Site, html, until

RUN = ("run", "--budget", "60/s", "--host-delay", "0")
PATIENCE = 90


@pytest.fixture
def start(monkeypatch):
    """Starts the real command. Its output goes to NAME.out and NAME.err, by its first word."""
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    processes = []

    def start(name, *arguments, **options):
        with Path(f"{name}.out").open("w") as out, Path(f"{name}.err").open("w") as err:
            command = [*COMMAND, name, *arguments]
            processes.append(subprocess.Popen(command, stdout=out, stderr=err, **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


def followed():
    *whole_lines, _ = Path("changes.out").read_text().split("\n")
    return [json.loads(line) for line in whole_lines]


async def ended(process):
    await until(lambda: process.poll() is not None, PATIENCE)
    return process.returncode


def assert_whole(cli):
    """The file is sound, and feed, copies and versions tell one story."""
    with closing(sqlite3.connect("recrawl.db")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert connection.execute("PRAGMA foreign_key_check").fetchall() == []
    feed = cli("changes").rows
    assert [event["id"] for event in feed] == list(range(1, len(feed) + 1))
    told = defaultdict(list)
    for event in feed:
        told[event["url"]].append((event["kind"], event["version"]))
    for page in cli("pages", "--json").rows:
        changes = [("changed", number + 2) for number in range(page["changes"])]
        assert told[page["url"]] == ([("added", 1), *changes] if page["last_visit"] else [])
    return feed


async def test_sigkill_loses_and_doubles_nothing_that_was_published(cli, start, monkeypatch):
    moments = random.Random(7)
    monkeypatch.setenv("RECRAWL_KEEP_VERSIONS", "1000")
    monkeypatch.setenv("RECRAWL_WEBHOOK_SECRET", SECRET)
    world = SyntheticWorld(np.array([4.0] * 6 + [0.0] * 14))
    closed = Site({"/": lambda _: web.Response(status=429, headers={"Retry-After": "3600"})})
    async with Mock(world, Habits(validators="etag")) as mock, closed, Receiver() as receiver:
        monkeypatch.setenv("RECRAWL_WEBHOOK", receiver.url)
        cli("add", *mock.urls, closed.url())
        start("changes", "--follow")

        for _ in range(3):
            published = len(cli("changes").rows)
            run = start(*RUN)
            await until(lambda n=published: len(followed()) > n + 20, PATIENCE)
            await until(lambda: cli("status", "--json").json["paused_hosts"], PATIENCE)
            await asyncio.sleep(moments.uniform(0, 0.4))
            run.kill()
            await ended(run)
            seen = followed()
            assert assert_whole(cli)[: len(seen)] == seen
            assert not cli("status", "--json").json["running"]

        # Too short to learn the rates anew. On a busy machine, one may end before its first plan.
        for _ in range(3):
            assert await ended(start(*RUN, "--duration", "500ms")) == 0
            rates = [page["change_rate_per_day"] for page in cli("pages", "--json").rows]
            if None not in rates[:20]:
                break
        assert min(rates[:6]) > 3 * max(rates[6:20])

        published = len(cli("changes").rows)
        run = start(*RUN)
        await until(lambda: any(post.id > published for post in receiver.accepted), PATIENCE)
        run.terminate()
        assert await ended(run) == 0

    feed = assert_whole(cli)
    await until(lambda: len(followed()) >= len(feed))
    assert followed() == feed
    assert len(closed.hits("/")) == 1

    posted = [Webhook(SECRET).verify(post.body, post.headers)["data"] for post in receiver.accepted]
    assert all(after["id"] <= before["id"] + 1 for before, after in pairwise(posted))
    assert list({event["id"]: event for event in posted}.values())[:published] == feed[:published]

    cli("export", "--warc", "all.warc.gz")
    payloads = defaultdict(list)
    for record in verified_records("all.warc.gz"):
        if record.http:
            payloads[record.fields["WARC-Target-URI"]].append(record.payload)
    assert sum(map(len, payloads.values())) == len(feed)
    assert all(old != new for bodies in payloads.values() for old, new in pairwise(bodies))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM], ids=lambda each: each.name)
async def test_a_signal_stops_a_run_cleanly_although_page_and_webhook_hang(
    cli, start, monkeypatch, ending
):
    pages = {f"/{number}": html(f"Page {number}") for number in range(5)}
    async with Site(pages | {"/hangs": lambda _: asyncio.Event().wait()}) as site, Receiver() as r:
        r.answers = ["hang"]
        monkeypatch.setenv("RECRAWL_WEBHOOK", r.url)
        monkeypatch.setenv("RECRAWL_TIMEOUT", "1h")
        run = start(*RUN, *site.urls())
        await until(lambda: r.posts and all(len(site.hits(path)) > 2 for path in pages), PATIENCE)
        run.send_signal(ending)
        assert await ended(run) == 0

    assert "Traceback" not in Path("run.err").read_text()
    assert len(assert_whole(cli)) == 5
    status = cli("status", "--json").json
    assert not status["running"]
    assert len(site.log) - 6 <= status["requests"]["total"] <= len(site.log) + 6


async def test_a_full_disk_stops_the_run_with_the_cause_and_the_next_run_goes_on(cli, start):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))

    noise = random.Random(3)
    async with Site({f"/{number}": b"GIF89a" for number in range(10)}) as site:
        cli("add", *site.urls())
        start("changes", "--follow")
        run = start(*RUN, preexec_fn=small_disk)
        await until(lambda: len(followed()) == 10, PATIENCE)
        site.pages = dict.fromkeys(site.pages, lambda _: b"GIF89a" + noise.randbytes(50_000))
        assert await ended(run) == 1
        log = Path("run.err").read_text()
        assert "disk" in log.splitlines()[-1] and "Traceback" not in log
        published = len(assert_whole(cli))

        run = start(*RUN)
        await until(lambda: len(followed()) > published + 10, PATIENCE)
        run.terminate()
        assert await ended(run) == 0
    seen = followed()
    assert assert_whole(cli)[: len(seen)] == seen


async def test_every_command_works_during_a_run(cli, start, target, monkeypatch):
    monkeypatch.setenv("RECRAWL_DB", target)

    def feed():
        return [(event["url"], event["kind"]) for event in followed()]

    async with Site({"/a": html("Price 10"), "/b": html("Other"), "/c": html("Later")}) as site:
        a, b, c = site.urls()
        cli("add", a, b)
        run = start(*RUN)
        start("changes", "--follow")
        await until(lambda: len(feed()) == 2 and len(site.hits("/a")) > 3, PATIENCE)

        site.pages["/a"] = html("Price 12")
        await until(lambda: (a, "changed") in feed())
        cli("remove", b)
        cli("add", c)
        await until(lambda: (c, "added") in feed())
        site.pages["/b"] = html("Unseen")
        before = len(site.log)
        await until(lambda: len(site.log) > before + 30)
        await until(lambda: cli("status", "--json").json["changes"])

        status = cli("status", "--json").json
        assert (status["running"], status["pages"], status["changes"]) == (True, 2, 1)
        assert (status["policy"], status["budget_per_day"]) == ("optimal", 60 * 86400)
        assert [page["url"] for page in cli("pages", "--json").rows] == [a, c]
        assert cli("show", a).out == html("Price 12")
        assert cli("diff", a, "--json").json["lines"][1:] == ["-Price 10", "+Price 12"]
        assert cli("explain", a, "--json").json["changes"] == 1
        assert cli("explain", b, "--json").json["state"] == "removed"
        cli("export", "--warc", "a.warc", "--trace", "t.csv")
        payloads = {record.payload.decode() for record in verified_records("a.warc")}
        assert payloads == {html("Price 10"), html("Price 12"), html("Later")}

        run.terminate()
        assert await ended(run) == 0
    assert sorted(feed()) == [(a, "added"), (a, "changed"), (b, "added"), (c, "added")]
    assert not cli("status", "--json").json["running"]
