import asyncio
import json
import sys
import time
from collections import defaultdict
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from scheduler import Crawler
from tests.live.conftest import later  # noqa: F401
from tests.live.crawling import DB, articles, pages
from tests.site import Site, html, running, until
from tests.unserved import NOWHERE
from tests.views.api.client import BEARER, TOKEN, serving

URL = f"{NOWHERE}/page"

# It writes down each batch of tickets, and then answers it, unless it is told to hang.
CLIENT = """
import json, sys, time, urllib.request
api, token, log, hangs = sys.argv[1:]

def post(path, body):
    headers = {"Authorization": "Bearer " + token}
    request = urllib.request.Request(api + path, json.dumps(body).encode(), headers)
    return json.load(urllib.request.urlopen(request))

while True:
    tickets = post("next", {"count": 5, "expires": "2s"})
    with open(log, "a") as file:
        file.writelines(json.dumps(ticket) + "\\n" for ticket in tickets)
    time.sleep(100 if tickets and hangs else 0.05)
    post("record", [{"ticket": one["ticket"], "status": 200, "hash": "h"} for one in tickets])
"""


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def tickets_in(log):
    lines = Path(log).read_text().split("\n")[:-1] if Path(log).exists() else []
    return [json.loads(line) for line in lines]


async def test_four_clients_of_which_one_is_killed(target, monkeypatch):
    monkeypatch.setenv("RECRAWL_BUDGET", "20/s")
    monkeypatch.setenv("RECRAWL_HOST_DELAY", "0")
    urls = [f"{NOWHERE}/{number}" for number in range(40)]
    async with Crawler(target) as crawler, serving(target) as api:
        await crawler.add(urls)

        def client(log, hangs=""):
            given = str(api.client.make_url("/api/")), TOKEN, log, hangs
            return asyncio.create_subprocess_exec(sys.executable, "-Sc", CLIENT, *given)

        began, clients = time.time(), [await client("killed", "yes")]
        try:
            lost = await until(lambda: tickets_in("killed"))
            clients += [await client(log) for log in "abc"]
            clients[0].kill()
            await until(lambda: time.time() > seconds(lost[0]["expires"]))
            await until(lambda: min(page["visits"] for page in pages(target).values()) >= 2)
        finally:
            for process in clients:
                if process.returncode is None:
                    process.kill()
                await process.wait()
        visited = {url: (await crawler.explain(url))["history"] for url in urls}

    given = [*lost, *(ticket for log in "abc" for ticket in tickets_in(log))]
    assert all(map(tickets_in, "abc"))
    assert len({ticket["ticket"] for ticket in given}) == len(given)
    by_url = defaultdict(list)
    for ticket in sorted(given, key=lambda ticket: ticket["not_before"]):
        by_url[ticket["url"]].append(ticket)
    for url, tickets in by_url.items():
        times = [visit["time"] for visit in visited[url]]
        for one, following in pairwise(tickets):
            answered = any(one["not_before"] <= at <= following["not_before"] for at in times)
            assert answered or following["not_before"] >= one["expires"]
    paid = sorted(
        seconds(ticket["not_before"])
        for url, tickets in by_url.items()
        for ticket in tickets
        if ticket["not_before"] > min(visit["time"] for visit in visited[url])
    )
    assert len(paid) >= len(urls)
    assert all(number <= 20 * (at - began) for number, at in enumerate(paid, 1))


async def test_a_body_comes_in_the_request_and_never_from_the_servers_files(api):
    Path("secret.txt").write_text("secret")
    async with Crawler(DB) as crawler:
        await crawler.add(URL)
        (ticket,) = await api.post("/api/next", count=5)
        for name in ("body_file", "BODY_FILE"):
            answer = {"ticket": ticket["ticket"], "status": 200, name: "secret.txt"}
            assert "body_base64" in (await api.post("/api/record", 400, answers=[answer]))["error"]
        got = {"status": 200, "body_base64": "/wA=", "headers": {"Content-Length": 2}}
        recorded = await api.post("/api/record", **ticket | got)
        assert recorded == [{"ticket": ticket["ticket"], "url": URL, "verdict": "first"}]
        assert await crawler.body(URL) == b"\xff\0"


async def test_the_dashboard_asks_for_no_run_while_the_crawl_is_on_tickets(api):
    async with Crawler(DB) as crawler:
        await crawler.add(URL)

    async def shown(path):
        reply = await api.client.get(path, params={"url": URL}, headers=BEARER)
        assert reply.status == 200
        return await reply.text()

    assert "until a run starts" in await shown("/page")
    await api.post("/api/next")
    for text in (await shown("/page"), await shown("/pages")):
        assert "on tickets" in text and "recrawl run" not in text and "a run starts" not in text


async def test_bad_requests_are_refused(api):
    async with Crawler(DB) as crawler:
        await crawler.add(URL)
    await api.post("/api/next", 400, count=0)
    await api.post("/api/next", 400, expires="soon")
    await api.post("/api/record", 400, answers=[{"ticket": "a", "status": 200}])
    await api.post("/api/ping", 400, host="127.0.0.1", urlList=["mailto:a"])
    await api.post("/api/ping", 422, host="example.com", urlList=[URL])


def pinging(api, *urls):
    return api.post("/api/ping", host="127.0.0.1", key="unused", urlList=urls)


async def test_a_pinged_page_gets_the_next_ticket_that_is_paid_for(api, later):  # noqa: F811
    urls = [f"{NOWHERE}/{number}" for number in range(50)]
    async with Crawler(DB, host_delay=0, probe_share=0) as crawler:
        await crawler.add(urls)
        await crawler.record(one | {"status": 200, "hash": "a"} for one in await crawler.next())
        assert await pinging(api, urls[30], urls[40], URL) == {"tracked": 2, "ignored": 1}
        assert await crawler.next() == []
        await crawler.close()
        later(86400 / 50 * 2.5)
        assert {ticket["url"] for ticket in await crawler.next()} == {urls[30], urls[40]}
        await crawler.close()
        (source,) = (await crawler.status())["sources"]
        assert (source["kind"], source["precision"] > 0.8) == ("ping", True)


async def test_a_run_follows_a_ping(api):
    options = {"budget": "4/s", "host_delay": 0, "max_rate": "500/s", "find_sitemaps": "off"}
    async with Site(articles(120)) as site, Crawler(DB, probe_share=0, **options) as crawler:
        await crawler.add(site.urls())
        async with running(crawler):
            await until(lambda: len(site.log) > 121)
            before, site.pages["/110"] = len(site.log), html("Edited")
            await pinging(api, site.url("/110"))
            await until(lambda: len(site.hits("/110")) == 2)
    assert len(site.log) - before < 40  # in turn, it would wait for over 100 others
