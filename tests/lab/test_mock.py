import asyncio
import csv
import json
import re
import signal
import subprocess
import time
from contextlib import asynccontextmanager
from email.utils import parsedate_to_datetime
from pathlib import Path
from urllib.request import urlopen

import aiohttp
import pytest
from selectolax.lexbor import LexborHTMLParser

from scheduler.errors import InputError, RecrawlError
from scheduler.lab.mock import Habits, Mock, site
from scheduler.lab.worlds import Events, Trace, gamma_world
from tests.command import COMMAND


@asynccontextmanager
async def serving(world=None, **habits):
    world = world or gamma_world(12, 0, hosts=2)
    async with Mock(world, Habits(**habits)) as mock, aiohttp.ClientSession() as session:

        async def get(target, headers=None):
            url = mock.url(target) if isinstance(target, int) else target
            async with session.get(url, headers=headers) as reply:
                return reply.status, reply.headers, await reply.text()

        yield mock, get


def main_text(html):
    return LexborHTMLParser(html).css_first("main").text()


async def freshness_from_now(mock):
    since = mock.now()
    await asyncio.sleep(0.002)
    return round(mock.truth(since).freshness, 6)


def offline(world=None, **habits):
    answering = site.MockSite(world or gamma_world(12, 0, hosts=2), Habits(**habits), seed=0)
    answering.origins = ["http://a", "http://b"]
    answering.started_at = 1_700_000_000.0
    return answering


async def test_each_page_is_on_its_own_hosts_port():
    async with serving() as (mock, get):
        first, second = mock.site.origins
        assert (await get(f"{first}/pages/2.html"))[0] == 200
        for missing in (f"{second}/pages/2.html", f"{first}/pages/12.html", f"{first}/x"):
            assert (await get(missing))[0] == 404
        assert f"Sitemap: {second}/sitemap.xml" in (await get(f"{second}/robots.txt"))[2]
        sitemap = (await get(f"{second}/sitemap.xml"))[2]
        assert re.findall("<loc>(.*?)</loc>", sitemap) == mock.urls[1::2]
        assert (await get(f"{second}/"))[2].count('href="/pages/') == 6
        assert [(each.host, each.page, each.status) for each in mock.log][:2] == [
            (0, 2, 200),
            (1, None, 404),
        ]


async def test_every_edit_gives_new_content_and_some_alter_one_digit():
    async with serving() as (mock, get):
        texts = []
        for _ in range(30):
            texts.append(main_text((await get(0))[2]))
            assert main_text((await get(0))[2]) == texts[-1]
            mock.edit(0)
    assert len(set(texts)) == 30
    assert sum(a != b for a, b in zip(texts[0], texts[1], strict=True)) == 1


def test_pages_change_exactly_when_the_world_says():
    answering = offline(Trace(2, Events.of([0, 1, 0], [5, 6, 20_000])))
    bodies = [answering.answer(0, "/pages/0.html", {}, t).body for t in (0, 4.99, 5, 19_999, 2e4)]
    assert bodies[0] == bodies[1] != bodies[2] == bodies[3] != bodies[4]


async def test_the_truth_agrees_with_what_a_client_sees():
    async with serving(gamma_world(20, 20, 1, hosts=2)) as (mock, get):
        copies, same = {}, []
        for turn in range(600):
            page, body = turn % 20, (await get(turn % 20))[2]
            if page in copies:
                same.append(copies[page] == body)
            copies[page] = body
        told = json.loads((await get(f"{mock.truth_url}?blocks=5"))[2])
        assert (await get(f"{mock.truth_url}?since=nan"))[0] == 400

    changes, last, expected = mock.world.changes(0, mock.now()), {}, []
    held = stale = 0.0
    visits = [(each.page, each.time) for each in mock.log]
    for page, now in visits + [(page, told["until_s"]) for page in range(20)]:
        if page in last:
            missed = changes.between(last[page], now)
            first = missed.time[missed.page == page].min(initial=now)
            expected.append(first == now)
            held, stale = held + now - last[page], stale + now - first
        last[page] = now
    assert same == expected[:580]
    assert told["freshness"] == pytest.approx(1 - stale / held)
    assert (told["requests"], len(told["series"])) == (600, 5)


@pytest.mark.parametrize(
    ("habits", "given", "echo", "honest"),
    [
        ({"validators": "etag"}, "ETag", "If-None-Match", True),
        ({"validators": "last-modified"}, "Last-Modified", "If-Modified-Since", True),
        ({"stuck_etag": 1}, "ETag", "If-None-Match", False),
        ({"lying_dates": 1}, "Last-Modified", "If-Modified-Since", False),
    ],
)
async def test_a_false_304_refreshes_nothing(habits, given, echo, honest):
    async with serving(**habits) as (mock, get):
        asking = {echo: (await get(1))[1][given]}
        assert (await get(1, asking))[0] == 304
        mock.edit(1)
        assert await freshness_from_now(mock) == 0
        assert (await get(1, asking))[0] == (200 if honest else 304)
        assert await freshness_from_now(mock) == honest
        await get(1)
        assert await freshness_from_now(mock) == 1


def test_an_honest_date_never_hides_a_second_change_in_the_same_second():
    answering = offline(Trace(1, Events.of([0, 0], [5.2, 5.6])), validators="last-modified")
    date = answering.answer(0, "/pages/0.html", {}, 5.3).headers["Last-Modified"]
    asking = {"If-Modified-Since": date}
    assert [answering.answer(0, "/pages/0.html", asking, t).status for t in (5.4, 7)] == [304, 200]


def test_lying_hosts_say_now_or_1980():
    answering = offline(lying_dates=1)
    always_now, frozen = (answering.answer(h, f"/pages/{h}.html", {}, 50).headers for h in (0, 1))
    assert parsedate_to_datetime(always_now["Last-Modified"]).timestamp() == 1_700_000_050
    assert "1980" in frozen["Last-Modified"]
    assert b"<lastmod>1980-" in answering.answer(1, "/sitemap.xml", {}, 50).body


async def test_noise_reaches_the_main_content_and_is_no_change():
    async with serving(noise=0.5) as (mock, get):
        differing = {
            page
            for page in range(12)
            if len({main_text((await get(page))[2]) for _ in range(4)}) > 1
        }
        assert differing == mock.site.noisy_pages
        assert len(differing) == 6
        assert mock.truth().freshness == 1


async def test_alternating_pages():
    async with serving(alternating=1) as (mock, get):
        a, b, a_again, b_again = [(await get(0))[2] for _ in range(4)]
        mock.edit(0)
        assert a == a_again != b == b_again
        assert (await get(0))[2] not in (a, b)


@pytest.mark.parametrize(("habit", "status"), [("soft_404", 200), ("outages", 503)])
def test_trouble_comes_and_goes_and_refreshes_nothing(habit, status):
    answering = offline(**{habit: 1})
    answers = [answering.answer(0, "/pages/0.html", {}, second + 0.5) for second in range(120)]
    troubled = [second for second, answer in enumerate(answers) if not answer.current]
    assert troubled == [*range(50, 60), *range(110, 120)]
    assert {answers[second].status for second in troubled} == {status}


def test_a_host_over_its_limit_says_how_long_to_wait():
    answering = offline(rate_limit=0.2, crawl_delay=0.05)
    assert b"Crawl-delay: 0.05\n" in answering.answer(0, "/robots.txt", {}, 0).body
    refused = answering.answer(0, "/pages/0.html", {}, 1.5)
    assert (refused.status, refused.headers["Retry-After"]) == (429, "4")
    assert answering.answer(1, "/pages/1.html", {}, 1.5).status == 200
    assert answering.answer(0, "/pages/0.html", {}, 5.5).status == 200


def test_errors_come_at_their_share():
    answering = offline(errors=0.2)
    statuses = [answering.answer(0, "/pages/0.html", {}, 0).status for _ in range(2000)]
    assert statuses.count(500) == pytest.approx(400, abs=50)


def test_a_large_host_has_a_sitemap_index_and_several_pages_of_links(monkeypatch):
    monkeypatch.setattr(site, "SITEMAP_URLS", 4)
    monkeypatch.setattr(site, "INDEX_LINKS", 4)
    answering = offline()

    def count(path, text):
        return answering.answer(0, path, {}, 0).body.count(text)

    assert count("/sitemap.xml", b"<sitemap>") == 2
    assert [count(f"/sitemap-{part}.xml", b"<url>") for part in range(3)] == [4, 2, 0]
    assert (count("/", b"/index-1.html"), count("/index-1.html", b"/pages/")) == (1, 2)


async def test_latency_and_page_size():
    async with serving(latency=0.1, page_size=30_000) as (_, get):
        start = time.monotonic()
        assert len((await get(0))[2]) == pytest.approx(30_000, rel=0.03)
        assert time.monotonic() - start >= 0.05


async def test_a_port_in_use_is_explained():
    async with serving() as (mock, _):
        port = int(mock.site.origins[0].rpartition(":")[2])
        with pytest.raises(RecrawlError, match=f"port {port}: Address already in use"):
            await Mock(gamma_world(1, 0), port=port).__aenter__()


@pytest.mark.parametrize(
    "wrong", [{"noise": 2}, {"errors": float("nan")}, {"validators": "all"}, {"trouble_for": 60}]
)
def test_impossible_habits_are_refused(wrong):
    with pytest.raises(InputError):
        Habits(**wrong)


def test_the_command_serves_a_trace_at_speed_and_sums_up_when_stopped():
    Path("trace.csv").write_text("page,time\na,3600\nb,\n")
    flags = "--trace trace.csv --speed 1e6 --validators etag --json"
    files = "--urls urls.txt --truth truth.csv --log log.csv"
    command = [*COMMAND, "mock", "--duration", "100s", *flags.split(), *files.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        try:
            assert b"Serving 2 pages" in server.stderr.readline()
            time.sleep(0.01)
            urls = Path("urls.txt").read_text().split()
            tags = []
            for url in urls:
                with urlopen(url, timeout=30) as reply:
                    tags.append(reply.headers["ETag"])
        finally:
            server.send_signal(signal.SIGINT)
        summary = json.loads(server.stdout.read())
    assert server.returncode == 0
    assert tags == ['"0-0-1"', '"0-1-0"']
    assert (summary["freshness"], summary["requests"], summary["statuses"]) == (1, 2, {"200": 2})
    assert [row["url"] for row in csv.DictReader(Path("log.csv").read_text().splitlines())] == urls
    assert Path("truth.csv").read_text().splitlines()[-1].endswith(",1.0,0.0")


def test_the_command_will_not_overwrite_its_input(recrawl):
    Path("trace.csv").write_text("page,time\na,1\n")
    done = recrawl("mock", "--trace", "trace.csv", "--truth", "trace.csv", status=2)
    assert "named twice" in done.stderr
    assert Path("trace.csv").read_text() == "page,time\na,1\n"
