import asyncio
import signal
from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest
from aiohttp import web
from sqlalchemy import func, select, text

from scheduler import Crawler
from scheduler.lab.mock import Mock
from scheduler.lab.worlds import gamma_world
from store.bodies import read_version
from store.schema import copies, events, hosts, pages, periods
from tests.live.cluster.fleet import Fleet, one_worker_and_three
from tests.postgres import postgres_server
from tests.site import Site, html, until

PATIENCE = 90


def too_soon(mock, delay):
    """The times of requests that followed another to their host within `delay`, as it saw them."""
    times = defaultdict(list)
    for request in mock.log:
        times[request.host].append(request.time)
    return [b for arrivals in times.values() for a, b in pairwise(arrivals) if b - a < delay]


async def settled(fleet, *processes):
    await until(lambda: fleet.settled(*processes), PATIENCE)


async def changes_on_every_host(fleet):
    """Wait until a new event has been published for each."""
    [[last]] = fleet.query(select(func.coalesce(func.max(events.c.id), 0)))
    busy = select(pages.c.host_id).join(events).where(events.c.id > last).distinct()
    await until(lambda: len(fleet.query(busy)) == len(fleet.query(select(hosts))), PATIENCE)


async def test_workers_come_and_go_within_the_delay_and_the_budget(postgres_url):
    budget, window = 40, 6
    async with Mock(gamma_world(120, 0.3, 1.0, hosts=12, seed=1)) as mock:
        with Fleet(postgres_url, mock.urls, f"--budget {budget}/s --host-delay 100ms") as fleet:
            [first] = fleet.start()
            await settled(fleet, first)
            await until(lambda: len({r.page for r in mock.log}) > 120, PATIENCE)
            copied = mock.now()

            others = fleet.start(2)
            await settled(fleet, first, *others)
            assert [len(fleet.hosts_of(process)) for process in fleet.processes] == [4, 4, 4]
            # A busy machine can only lower the pace, so it gets several tries; too much fails.
            for _ in range(8):
                since = mock.now()
                await asyncio.sleep(window)
                spent = sum(since <= request.time < since + window for request in mock.log)
                if spent >= 0.95 * budget * window:
                    break
            assert spent == pytest.approx(budget * window, rel=0.05)

            await fleet.stop(first)
            assert first not in fleet.members()
            await settled(fleet, *others)
            await changes_on_every_host(fleet)
            await fleet.stop()

            assert too_soon(mock, 0.1) == []
            paid = [request.time for request in mock.log if request.time > copied]
            assert len(paid) <= 1.01 * budget * (paid[-1] - copied)
            [[counted]] = fleet.query(select(func.sum(hosts.c.requests)))
            assert counted == pytest.approx(len(mock.log), abs=12)  # some end in mid-request
            [[covered]] = fleet.query(select(func.sum(periods.c.covered)))
            assert window < covered < mock.now()


async def test_a_kill_a_freeze_and_a_restart_lose_and_double_no_event(postgres_url):
    flags = "--budget 40/s --host-delay 50ms --lease 3s --policy uniform --keep-versions 1000"
    async with Mock(gamma_world(36, 2.0, 0.0, hosts=6, seed=2)) as mock:
        with Fleet(postgres_url, mock.urls, flags) as fleet:
            published = []

            def read_feed():
                after = published[-1].id if published else 0
                published.extend(
                    fleet.query(select(events).where(events.c.id > after).order_by(events.c.id))
                )

            await settled(fleet, *fleet.start(3))
            await changes_on_every_host(fleet)
            await settled(fleet, *fleet.processes)
            killed, frozen, steady = fleet.members()  # both victims lead in their turn

            read_feed()
            killed.kill()
            killed.wait()
            await settled(fleet, frozen, steady)
            await changes_on_every_host(fleet)

            await freeze_while_writing(fleet, frozen)
            read_feed()
            await settled(fleet, steady)
            await changes_on_every_host(fleet)
            woken = mock.now()
            frozen.send_signal(signal.SIGCONT)
            await until(lambda: "were refused" in fleet.log(frozen), PATIENCE)
            await settled(fleet, frozen, steady)
            rejoined = mock.now()

            for outage in (0, 3.5):  # shorter and longer than a lease
                read_feed()
                await asyncio.to_thread(postgres_server().stop)
                try:
                    await asyncio.sleep(outage)
                    heard = len(mock.log)
                    await asyncio.sleep(outage / 7)
                    assert len(mock.log) == heard
                finally:
                    await asyncio.to_thread(postgres_server().start)
                await changes_on_every_host(fleet)
                await settled(fleet, frozen, steady)
            await fleet.stop()
            assert not any("Traceback" in fleet.log(process) for process in fleet.processes)

            read_feed()
            assert fleet.query(select(events).order_by(events.c.id)) == published
            assert [event.id for event in published] == list(range(1, len(published) + 1))
            for page_id, latest in fleet.query(select(copies.c.page_id, copies.c.version)):
                numbers = [event.version for event in published if event.page_id == page_id]
                assert numbers == list(range(1, latest + 1))
                bodies = [read_version(fleet.db, 0, page_id, number).body for number in numbers]
                assert len(set(bodies)) == len(bodies)
            # A request that was frozen on its way out leaves on waking, between two of another's.
            early = too_soon(mock, 0.05)
            assert len(early) <= 2 and all(woken < time < rejoined for time in early)


async def freeze_while_writing(fleet, process):
    """Stop a worker at the worst moment: with results in hand, inside their transaction."""
    theirs = select(pages.c.id).where(pages.c.host_id.in_(fleet.hosts_of(process)))
    waiting = text(
        "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND application_name = :name"
    ).bindparams(name=fleet.members()[process].session)
    with fleet.db.write() as connection:
        connection.execute(select(copies).where(copies.c.page_id.in_(theirs)).with_for_update())
        await until(lambda: fleet.query(waiting), PATIENCE)
        process.send_signal(signal.SIGSTOP)


async def test_redirects_sources_and_the_webhook_across_workers(postgres_url):
    delivered = []

    async def receive(request):
        delivered.append(await request.read())
        return 200

    async with Site() as one, Site() as two, Site({"/": receive}) as receiver:
        for site, other in ((one, two), (two, one)):
            away = {"Location": other.url("/landing")}
            site.pages = {f"/{number}": html(number) for number in range(3)}
            site.pages["/away"] = lambda _, away=away: web.Response(status=302, headers=away)
        urls = one.urls() + two.urls()
        one.pages["/landing"] = two.pages["/landing"] = html("landed")
        one.pages["/"] = two.pages["/"] = html('<a href="/linked">more</a>')
        one.pages["/linked"] = two.pages["/linked"] = html("linked")
        flags = f"--budget 50/s --host-delay 100ms --policy uniform --webhook {receiver.url()}"

        with Fleet(postgres_url, urls, flags) as fleet:
            await settled(fleet, *fleet.start(2))
            async with Crawler(postgres_url) as crawler:
                await crawler.add(sites=[one.url(), two.url()])
            await until(lambda: len(delivered) >= len(urls) + 4, PATIENCE)
            goal = max(len(site.hits("/landing")) for site in (one, two)) + 3
            await until(lambda: all(len(s.hits("/landing")) >= goal for s in (one, two)), PATIENCE)
            await fleet.stop()
            assert fleet.query(select(copies.c.state).distinct()) == [("ok",)]
        assert len(delivered) == len(set(delivered)) == len(urls) + 4
        for site in (one, two):
            assert min(b.time - a.time for a, b in pairwise(site.log)) >= 0.1


@pytest.mark.timeout(400)
async def test_three_workers_keep_pages_as_fresh_as_one():
    size = {"pages": 200, "budget": 100, "warmup": 5, "seed": 3}
    async with one_worker_and_three(postgres_server(), **size) as next_cycle:
        # On a busy machine, only cycles in which both crawls have been keeping pace are compared.
        cycles, compared = [], []
        while len(compared) < 12:
            assert len(cycles) < 120, [cycle.spent for cycle in cycles]
            cycles.append(await next_cycle())
            if all(min(cycle.spent) > 0.93 for cycle in cycles[-2:]):
                compared.append(cycles[-1])
    one, three = np.mean([cycle.freshness for cycle in compared], axis=0)
    assert three == pytest.approx(one, abs=0.02)
    assert np.mean([cycle.spent[1] for cycle in compared]) == pytest.approx(1, abs=0.05)
    least, _, most = np.mean([cycle.shares for cycle in compared], axis=0)
    assert most > 2 * least
