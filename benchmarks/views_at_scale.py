"""How long the report and each view of the dashboard take on a large crawl.

    python -m benchmarks.views_at_scale [--pages 100000] [--hosts 500] [--db FILE]

The crawl is made up, and stored through the crawler's own writer: a month of periods, and for
each page a few visits and versions. Half of its URLs have Cyrillic in them, which is the slowest to
search. Some pages have tags, some fail, and each tenth host has a sitemap. With --db it is kept
there, and used again next time. The report is timed as a whole command. Each view is timed over
HTTP, as the dashboard's first answer to it, so only the titles and tags that an earlier view has
read come from a cache. The exit status is 1 if a target is missed.
"""

import argparse
import asyncio
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote, urlencode

import numpy as np
import xxhash
from aiohttp.test_utils import TestClient, TestServer

from scheduler.model.allocation import allocate
from scheduler.model.closed_forms import expected
from scheduler.results.stored import store_rules
from scheduler.units import DAY
from scheduler.views.dashboard.query import ROWS
from scheduler.views.dashboard.server import REFRESH, make_app
from scheduler.views.dashboard.site import Site
from scheduler.views.panels import PANELS
from store.database import open_database
from store.facts import set_fact
from store.pages import add_pages
from store.rows import Copy, Estimate, HostUpdate, NewPage, Period, Version, VisitRecord
from store.run.batch import Item
from store.run.writer import Writer
from store.sources import NewSource, add_sources

REPORT_TARGET, VIEW_TARGET = 10.0, 1.0
PERIODS = 1000  # about what retention leaves of a long crawl
SPAN = 30 * DAY
TAGS = {0: "prices", 3: "docs,prices"}
TOKEN = "a token for the benchmark alone"


def url_of(page: int, host: int) -> str:
    folder = quote("каталог/чайники-и-посуда") if page % 2 else "catalogue"
    return f"https://www.site-{host}.example/{folder}/section-{page % 97}/item-{page}.html"


def build(target: str, pages: int, hosts: int) -> None:
    random = np.random.default_rng(0)
    now, budget = time.time(), pages / DAY
    share = 1 / np.arange(1, hosts + 1)  # a few large hosts, and many small ones
    host = np.sort(random.choice(hosts, pages, p=share / share.sum()))
    rate = random.gamma(0.5, 2 / DAY, pages) + 0.01 / DAY
    visit_rate = allocate(rate, 0.95 * budget, max_interval=10 * DAY).visit_rate
    new = (
        NewPage(url_of(page, h), f"www.site-{h}.example", tags=TAGS.get(page % 10))
        for page, h in enumerate(host)
    )
    host_ids = np.unique(host, return_inverse=True)[1] + 1
    with open_database(target, create=True) as db, Writer(db) as writer:
        add_pages(db, new, now - SPAN)
        run = {"policy": "optimal", "objective": "freshness", "budget": budget, "cycle": DAY}
        set_fact(db, "run", run | {"started_at": now - SPAN})
        for page in range(pages):
            writer.submit_all(
                _page(page + 1, int(host_ids[page]), rate[page], 1 / visit_rate[page], now)
            )
            if writer.full:
                writer.flush()
        for host_id, load in enumerate(np.bincount(host_ids, visit_rate)[1:], 1):
            writer.submit(HostUpdate(host_id, int(load * SPAN), int(load * SPAN / 500), 1.0))
        writer.submit(HostUpdate(9, paused_until=now + DAY, failing_since=now, failure="timed out"))
        names = [f"www.site-{h}.example" for h in range(0, hosts, 10)]
        add_sources(db, [NewSource(f"https://{n}/sitemap.xml", n, "sitemap") for n in names])
        store_rules(db, [{"match": "*/section-7/*", "tags": "sale", "exclude": "div.related"}])
        writer.submit_all(_periods(budget, *expected(rate, visit_rate), now, random))


def _page(page: int, host: int, rate: float, interval: float, now: float) -> Iterator[Item]:
    rate, interval = float(rate), float(interval)
    last = now - interval * (page * 0.618 % 1)
    for number, verdict in enumerate(("first", "unchanged", "changed"), 1):
        when, kept = last - (3 - number) * interval, 1 + (verdict == "changed")
        price = f"In stock. The price is {page % 90 + kept} euros."
        body = f"<title>Item {page}</title><h1>Item {page}</h1><p>{price}".encode()
        copy = Copy("ok", version=kept, visits=number, changes=kept - 1, checked_at=when)
        if kept > 1:
            copy = copy._replace(changed_at=when)
        if page % 50 == 0 and number == 3:
            copy = copy._replace(state="failing", detail="HTTP 500", failures=1)
        version = Version(xxhash.xxh3_128_digest(body), body, "text/html", "[]")
        event = {"first": "added", "changed": "changed"}.get(verdict)
        yield VisitRecord(
            arm=0,
            page_id=page,
            host_id=host,
            copy=copy,
            next_visit=when + interval,
            time=when,
            verdict=verdict,
            gap=interval if number > 1 else None,
            change_age=None,
            status=200 if event else 304,
            probe=False,
            version=version if event else None,
            event=event,
        )
    yield Estimate(0, page, rate, interval, last + interval)


def _periods(
    budget: float, freshness: float, age: float, now: float, random: np.random.Generator
) -> Iterator[Period]:
    length = SPAN / PERIODS
    chances = np.arange(0.05, 1, 0.1)
    for start in (now - SPAN + length * np.arange(PERIODS)).tolist():
        probes = int(random.poisson(0.05 * budget * length))
        fresh, visits = int(random.binomial(probes, freshness)), round(0.95 * budget * length)
        changes = random.binomial(visits // 10, chances)
        period = Period(0, start, start + length, length, exposure=length)
        period.visit_requests, period.probe_requests = visits, probes
        period.paid_requests, period.changes = visits + probes, int(changes.sum())
        period.probes_fresh, period.probes_stale = fresh, probes - fresh
        period.age_high_sum = 2 * age * probes
        period.planned_sum = period.predicted_sum = freshness * length
        period.planned_age_sum = period.predicted_age_sum = age * length
        period.calibration = np.column_stack(
            [np.full(10, visits // 10), visits // 10 * chances, changes]
        ).tolist()
        yield period


def time_report(target: str, folder: Path) -> tuple[float, float, int]:
    """Wall time, CPU time and size."""
    output = folder / "report.html"
    command = [sys.executable, "-m", "scheduler.cli", "report", "--db", target, "-o", str(output)]
    started = time.perf_counter()
    subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, output.stat().st_size


async def time_views(target: str) -> float:
    """Prints each view's times, and returns the longest wall time."""
    slowest = 0.0
    with Site(target, None, REFRESH, TOKEN) as site:
        site.warm_up().join()  # as it has by the time that a reader has opened the browser
        middle = site.status(None)["pages"] // ROWS // 2
        page = urlencode({"url": url_of(0, 0)})
        searches = (
            "item-77",
            "nothing",
            "O'Brien",
            "ЧАЙНИКИ и посуда",
            "москва",
            url_of(1, 0) + "#top",
        )
        paths = (
            *("", "?since=7d", "api/status", "metrics"),
            *(f"charts/{name}" for name in PANELS),
            *(f"{view}?{urlencode({'q': q})}" for view in ("pages", "changes") for q in searches),
            *("pages", "pages?host=www.site-0.example", "pages?tag=sale", "pages?state=failing"),
            *(
                "changes",
                "changes?host=www.site-0.example",
                "changes?tag=docs",
                "changes?kind=gone",
            ),
            *(f"pages?sort={sort}&part={middle}" for sort in ("url", "rate", "next", "changed")),
            "pages?tag=sale&q=посуда&sort=rate",
            *(f"api/pages?sort=url&offset={middle * ROWS}&limit=1000", "api/changes?tag=nothing"),
            *("api/changes?limit=1000", f"api/page?{page}", f"api/diff?{page}"),
            *(f"page?{page}", f"markdown?{page}", f"ignore?{page}&line=3"),
            f"ignore?{page}&by=text&text=price&where=host",
            *("hosts", "sources", "rules", "experiments", "add"),
        )
        server = TestServer(make_app(site, frozenset()))
        async with TestClient(server, headers={"Authorization": f"Bearer {TOKEN}"}) as client:
            for path in paths:
                await asyncio.sleep(REFRESH / 2)  # what views share has expired by then
                wall, cpu = time.perf_counter(), time.process_time()
                await (await client.get(f"/{path}", raise_for_status=True)).read()
                wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
                print(f"{wall:6.2f} {cpu:6.2f}  /{unquote(path)[:70]}", flush=True)
                slowest = max(slowest, wall)
    return slowest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--pages", type=int, default=100_000)
    parser.add_argument("--hosts", type=int, default=500)
    parser.add_argument("--db", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        database = arguments.db or Path(folder, "crawl.db")
        if not database.exists():
            build(str(database), arguments.pages, arguments.hosts)
        wall, cpu, size = time_report(str(database), Path(folder))
        print("wall s  CPU s")
        print(f"{wall:6.2f} {cpu:6.2f}  recrawl report ({size / 1000:.0f} kB)")
        slowest = asyncio.run(time_views(str(database)))
    sys.exit(wall >= REPORT_TARGET or slowest >= VIEW_TARGET)


if __name__ == "__main__":
    main()
