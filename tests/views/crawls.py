"""Stored crawls whose figures are known, and a dashboard in a thread."""

import asyncio
import json
import threading
import time
from contextlib import contextmanager
from dataclasses import asdict

from aiohttp.test_utils import TestServer

from scheduler.measure.design import Design
from scheduler.views.dashboard.server import make_app
from scheduler.views.dashboard.site import Site
from store.experiments import create_experiment, finish_experiment
from store.facts import set_fact
from store.pages import add_pages
from store.rows import Copy, Estimate, HostUpdate, NewPage, Page, Period, Probe
from store.run import loading
from store.run.writer import Writer
from tests.store.builders import copy_rows, new_pages, visit

MARKUP = "<img src=x onerror=alert(1)>\"'</title></textarea><script>alert(2)</script>"
HOSTILE_URL = "http://h0.test/quote'onmouseover='alert(3)'&lt;b&gt;?a=`b`&c"
PAGES = 60
PERIODS = 20
HOUR = 3600.0


def body(price, extra=""):
    escaped = extra.replace("&", "&amp;").replace("<", "&lt;")
    return f"<title>Shop {escaped}</title><p>The price is {price} euros.<p>Note {escaped}".encode()


def fill(db, pages=PAGES):
    """Twenty hours of a crawl, in which 150 of 200 probes were fresh.

    Page 0 has changed. Page 1 has markup in its URL, title and text. Page 2 fails, with markup
    in its error. Page 3 has moved to a script. Host 1 is paused and host 2 has a stuck ETag.
    """
    now = time.time()
    start = now - PERIODS * HOUR
    new = new_pages(pages, hosts=3)
    new[1] = NewPage(HOSTILE_URL, "h0.test")
    add_pages(db, new, start)
    stored = [Page(*row[loading.PAGE]) for row in copy_rows(db)]
    host_of = {page.url.split("/")[2]: page.host_id for page in stored}
    run = {"policy": "optimal", "objective": "freshness", "budget": 100 / HOUR, "cycle": 2160.0}
    set_fact(db, "run", run | {"started_at": start})
    with Writer(db, gather=0) as writer:
        for number, page in enumerate(stored):
            writer.submit(visit(page, 1, body(10), time=start))
            writer.submit(Estimate(0, page.id, (1 + number) / 20 / HOUR, HOUR / 2, now + HOUR))
        later = {"time": now - 60, "next_visit": now + HOUR}
        writer.submit(visit(stored[0], 2, body(11), **later))
        writer.submit(visit(stored[1], 2, body(10, MARKUP), **later))
        failing = Copy("failing", MARKUP, version=1, visits=2, failures=1)
        writer.submit(visit(stored[2], 2, copy=failing, verdict="failed", gap=None, **later))
        moved = Copy("moved", "javascript:alert(4)", version=1, visits=2)
        writer.submit(visit(stored[3], 2, copy=moved, verdict="moved", event="moved", **later))
        writer.submit(HostUpdate(host_of["h0.test"], 1200, 0, 1.0))
        writer.submit(HostUpdate(host_of["h1.test"], 200, 30, 90.0, now + 10 * HOUR))
        writer.submit(HostUpdate(host_of["h2.test"], 600, notes=json.dumps({"etag": -3})))
        writer.submit_all(period(start + hour * HOUR, 7 + hour % 2) for hour in range(PERIODS))
    return db


def period(start, fresh, probes=10, arm=0, length=HOUR):
    made = Period(arm, start, start + length, length, exposure=length)
    made.visit_requests, made.probe_requests, made.paid_requests = 90, probes, 90 + probes
    made.probes_fresh, made.probes_stale, made.changes = fresh, probes - fresh, 30
    made.planned_sum, made.predicted_sum = 0.8 * length, 0.76 * length
    made.planned_age_sum = made.predicted_age_sum = 300 * length
    made.calibration = [[9, 0.9 * tenth + 0.45, tenth * 2 // 3] for tenth in range(10)]
    return made


def add_test(db, *, finished=True, policies=("proportional", "uniform"), metric="freshness"):
    """An A/B test in which the last arm is fresh in 90% of the probes, and the others in 60%."""
    design = Design(
        policies=list(policies),
        metric=metric,
        budget=1.0,
        warmup=0.0,
        duration=1000.0,
        seed=0,
        pages=47,
        effective_pages=47,
        probe_rate=1.0,
        load=2.0,
        settings={},
        command="",
    )
    test = create_experiment(db, asdict(design), policies, new_pages(47), time.time())
    with Writer(db, gather=0) as writer:
        for arm in test.arms:
            tenths = 9 if arm == test.arms[-1] else 6
            for number in range(1000):
                fresh = number % 10 < tenths
                writer.submit(Probe(arm, number, number, number % 47, fresh, 0, 5.0 * (not fresh)))
            writer.submit_all(period(1e9 + 100 * n, 10 * tenths, 100, arm, 100) for n in range(10))
    return finish_experiment(db, test, time.time()) if finished else test


@contextmanager
def dashboard(target, refresh=0.3, token=None):
    """Yields its URL."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    with Site(str(target), None, refresh, token) as site:
        server = TestServer(make_app(site, frozenset()))
        try:
            asyncio.run_coroutine_threadsafe(server.start_server(), loop).result()
            yield str(server.make_url("/"))
        finally:
            for step in (server.close(), loop.shutdown_default_executor()):
                asyncio.run_coroutine_threadsafe(step, loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()
