"""A start goes on from what was learnt, as far as the history bears that out."""

import asyncio
from contextlib import asynccontextmanager
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest
from sqlalchemy import func, select

from scheduler import Crawler
from scheduler.core.planner import Planner
from scheduler.core.policy_runner import PolicyRunner
from scheduler.live.cluster.membership import SoleWorker
from scheduler.live.schedule import learnt
from scheduler.live.schedule import pages as page_table
from scheduler.live.schedule.hosts import HostTable
from scheduler.live.schedule.loader import PageLoader
from scheduler.live.schedule.pages import PageTable
from scheduler.live.schedule.replan_loop import ReplanLoop
from scheduler.live.schedule.state import Schedule
from scheduler.live.statistics import RunCounts
from scheduler.records import Outcome, Verdict
from scheduler.rules import RuleBook
from scheduler.settings import make_settings
from scheduler.units import DAY, HOUR
from store.database import open_database
from store.errors import StoreError
from store.pages import add_pages, remove_pages
from store.rows import NewPage
from store.run.learnt import SnapshotLabel, discard_learning, write_snapshot
from store.run.writer import Writer
from store.schema import copies, learning, learning_pieces, workers
from tests.live.crawling import DB, QUICK, articles, pages
from tests.site import Site, html, running, until
from tests.store.builders import NOW, stored_pages, visit

PAGES, HOSTS = 60, 3
ALL = {1, 2, 3}


class World:
    """Pages with a stored history, and runs on them that make no request."""

    def __init__(self, db, monkeypatch):
        self.db, self.now = db, NOW
        self.pages = stored_pages(db, PAGES, HOSTS)
        self.relearnt, self.caught_up = set(), 0  # by the latest run: host ids, and visits
        self._visits, self._random = {}, Random(1)
        restore, catch_up = PolicyRunner.restore, PolicyRunner.catch_up

        def restoring(runner, pages, host, *rest):
            self.relearnt |= {self.schedule.hosts.ids[one] for one in host[pages]}
            restore(runner, pages, host, *rest)

        def catching_up(runner, host, active, evidence, cycle):
            self.caught_up += len(evidence.page)
            catch_up(runner, host, active, evidence, cycle)

        monkeypatch.setattr(PolicyRunner, "restore", restoring)
        monkeypatch.setattr(PolicyRunner, "catch_up", catching_up)
        self.visit(self.pages, times=6)

    def visit(self, pages, *, times=1, tell=False, store=True):
        """Each within a day. With `tell`, the latest run makes the visits."""
        with Writer(self.db) as writer:
            for page in pages * times:
                self.now += DAY / PAGES
                number, last = self._visits.get(page.id, (0, None))
                changed = self._random.random() < (page.id % 4) ** 2 / 12
                verdict = "first" if not last else "changed" if changed else "unchanged"
                if tell:
                    index = self.schedule.pages.index(page.id)
                    self.schedule.planner.arms[0].record(index, Outcome(Verdict(verdict), self.now))
                if store:
                    self._visits[page.id] = number + 1, self.now
                    gap = last and self.now - last
                    record = visit(page, number + 1, time=self.now, verdict=verdict, gap=gap)
                    writer.submit(record._replace(copy=record.copy._replace(checked_at=self.now)))

    @asynccontextmanager
    async def run(self, hosts=None, *, killed=False, cycle=DAY, in_bulk=True, **options):
        settings = make_settings({"host_delay": 0, "probe_share": 0} | options)
        self.relearnt, self.caught_up, self.interim_plans = set(), 0, 0
        clock = SimpleNamespace(now=lambda: self.now)
        planner = Planner(settings, self.now, budget=PAGES / cycle, cycle=cycle)

        def note_plan():
            self._plan = planner.last_plan.arms[0].plan
            self.interim_plans += self._plan is None

        with Writer(self.db) as self.writer:
            table = PageTable([0], RuleBook(settings), self.writer if in_bulk else None)
            known = HostTable(planner, clock, self.writer, settings)
            self.schedule = Schedule(planner, clock, table, known, SoleWorker())
            self.loader, counts = PageLoader(self.db, self.schedule), RunCounts([0], self.now)
            self._loop = ReplanLoop(
                self.schedule, self.loader, self.writer, counts, on_plan=note_plan, advice=None
            )
            await self.loader.take_hosts(hosts, self.now)
            async with asyncio.TaskGroup() as group:
                task = group.create_task(self._loop.run())
                yield
                task.cancel()
            await self._loop.finish(save=not killed)

    async def plan(self):
        """Each page's rate, interval and due time, by its id."""
        await self._loop.plan_now()
        await self._loop._thread.run(lambda: None)  # a snapshot may be on its way
        figures = np.column_stack([self._plan.rate, self._plan.interval, self._plan.due - NOW])
        found = np.full((PAGES + 10, 3), np.nan)
        found[self.schedule.pages.page_ids] = np.where(figures[:, :1] >= 0, figures, np.nan)
        return found

    async def restart(self, *hosts, **options):
        async with self.run(*hosts, **options):
            return await self.plan()

    async def relearn(self, **options):
        self.execute(learning.delete())
        return await self.restart(**options)

    def execute(self, statement):
        with self.db.write() as connection:
            connection.execute(statement)


@pytest.fixture
def world(db, monkeypatch):
    return World(db, monkeypatch)


@pytest.fixture
def local_world(monkeypatch):
    with open_database(DB, create=True) as db:
        yield World(db, monkeypatch)


def assert_rates_near(plan, other):
    """As near as two ways through one history come."""
    assert np.array_equal(np.isnan(plan), np.isnan(other))
    assert np.nanmedian(np.abs(np.log(plan[:, 0] / other[:, 0]))) < 0.1


async def test_a_restart_gives_the_very_plan_that_going_on_gives(world):
    async with world.run():
        await world.plan()
        assert world.relearnt == ALL
        world.visit(world.pages[::2], tell=True)
        going_on = await world.plan()
    np.testing.assert_array_equal(await world.restart(), going_on)
    assert (world.relearnt, world.caught_up) == (set(), 0)
    assert_rates_near(going_on, await world.relearn())


async def test_after_a_kill_only_the_visits_since_are_learnt(world, monkeypatch):
    async with world.run(killed=True):
        await world.plan()
        monkeypatch.setattr(learnt, "_WORTH_STORING", 1.0)
        world.visit(world.pages[:20], times=2, tell=True)
        going_on = await world.plan()
    restarted = await world.restart()
    assert (world.relearnt, world.caught_up) == (set(), 40)
    np.testing.assert_allclose(restarted[:, 0], going_on[:, 0], rtol=1e-5)
    np.testing.assert_allclose(restarted[:, 1], going_on[:, 1], rtol=0.02)


@pytest.mark.parametrize("visited_again", [False, True])
async def test_a_host_is_relearnt_if_a_visit_that_was_learnt_is_not_stored(
    local_world, visited_again
):
    world = local_world
    async with world.run():
        await world.plan()
        world.visit(world.pages[1:20], tell=True)
        world.visit(world.pages[:1], tell=True, store=False)
    world.visit(world.pages[:1] * visited_again)
    await world.restart()
    assert (world.relearnt, world.caught_up) == ({world.pages[0].host_id}, 0)


async def test_pages_may_be_added_and_removed_between_runs(world):
    await world.restart()
    remove_pages(world.db, [page.url for page in world.pages[:5]])
    add_pages(world.db, [NewPage(f"http://h{n}.test/new", f"h{n}.test") for n in (0, 9)], NOW)
    world.visit(stored_pages(world.db, 0)[PAGES:], times=2)
    plan = await world.restart()
    assert (world.relearnt, world.caught_up) == ({4}, 1)  # the new host has nothing to go on from
    assert np.flatnonzero(plan[:, 0] > 0).tolist() == list(range(6, PAGES + 3))
    assert_rates_near(plan, await world.relearn())

    add_pages(world.db, [NewPage(world.pages[0].url, "h0.test")], NOW)
    await world.restart()
    assert world.relearnt == {1}  # the snapshot lacks that page's history


def rewrite_history(world):
    with world.db.write() as connection:
        discard_learning(connection)


def flip_a_bit(world):
    with world.db.read() as connection:
        piece = bytearray(connection.scalar(select(func.max(learning_pieces.c.data))))
    last = learning_pieces.c.data == bytes(piece)
    piece[len(piece) // 2] ^= 1
    world.execute(learning_pieces.update().where(last).values(data=bytes(piece)))


SPOILT = {
    "a bit is flipped": flip_a_bit,
    "a piece is lost": lambda w: w.execute(
        learning_pieces.delete().where(learning_pieces.c.number)
    ),
    "it is no zstd": lambda w: w.execute(learning_pieces.update().values(data=b"text")),
    "its digest differs": lambda w: w.execute(learning.update().values(digest=b"other")),
    "it was cut short": lambda w: w.execute(learning.update().values(digest=None)),
    "it is from the future": lambda w: w.execute(learning.update().values(time=w.now + HOUR)),
    "history is rewritten": rewrite_history,
    "most pages are gone": lambda w: remove_pages(w.db, [page.url for page in w.pages[15:]]),
    "other code": lambda _: setattr(learnt, "VERSION", "other"),
    "another policy": lambda _: {"policy": "nutch"},
    "another objective": lambda _: {"objective": "age"},
    "another budget": lambda _: {"cycle": 3 * DAY},
}


@pytest.mark.parametrize("cause", SPOILT)
async def test_a_snapshot_that_does_not_fit_is_not_used(local_world, cause, monkeypatch):
    monkeypatch.setattr(learnt, "VERSION", learnt.VERSION)
    await local_world.restart()
    options = SPOILT[cause](local_world)
    options = options if isinstance(options, dict) else {}
    plan = await local_world.restart(**options)
    assert local_world.relearnt == ALL
    np.testing.assert_array_equal(plan, await local_world.relearn(**options))


async def test_a_run_stores_nothing_once_the_history_is_rewritten_under_it(local_world):
    async with local_world.run():
        await local_world.plan()
        rewrite_history(local_world)
        local_world.visit(local_world.pages, tell=True)
    await local_world.restart()
    assert local_world.relearnt == ALL


async def test_a_host_that_moves_between_workers_is_caught_up_or_relearnt(world):
    await world.restart()
    world.visit(world.pages[:6])
    async with world.run([1]):  # it joins, and starts from the other worker's snapshot
        await world.plan()
        assert (world.relearnt, world.caught_up) == (set(), 2)
        await world.loader.take_hosts([2], world.now)
        await world.plan()
        assert (world.relearnt, world.caught_up) == (set(), 4)

        world.visit([page for page in world.pages if page.host_id == 3], times=2)
        await world.plan()
        await world.loader.take_hosts([3], world.now)  # its visits are too old to be learnt late
        plan = await world.plan()
        assert (world.relearnt, world.caught_up) == ({3}, 4)
    assert_rates_near(plan, await world.relearn())


def test_the_database_keeps_one_snapshot_for_each_running_worker(db, target):
    def sessions():
        with db.read() as connection:
            assert connection.scalar(select(func.count()).select_from(learning_pieces)) <= 45
            return sorted(connection.execute(select(learning.c.session, learning.c.time)))

    def cut_short():
        yield b"piece"
        raise StoreError("killed")

    with open_database(target, create=False) as other:
        write_snapshot(other, SnapshotLabel("v", 1, 1, [1]), [b"piece"] * 20)
    row = {"name": "w", "arms": [0], "started_at": 0, "expires_at": 1e12}
    with db.write() as connection:
        connection.execute(workers.insert().values(session=other.session, **row))
    for time in (2, 3):
        write_snapshot(db, SnapshotLabel("v", time, 1, [2]), [b"piece"] * 20)
    for time in (4, 5):
        with pytest.raises(StoreError):
            write_snapshot(db, SnapshotLabel("v", time, 1, [2]), cut_short())
    others = [] if db.is_sqlite else [(other.session, 1)]
    assert sessions() == sorted([*others, (db.session, 3), (db.session, 5)])

    with db.write() as connection:
        connection.execute(workers.delete())
    write_snapshot(db, SnapshotLabel("v", 6, 1, [2]), [b"piece"])
    assert sessions() == [(db.session, 6)]


async def test_loading_in_bulk_gives_what_loading_each_row_gives(local_world):
    world = local_world
    add_pages(world.db, [NewPage(world.pages[7].url, "h1.test", 0.1 + 0.2)], NOW)
    add_pages(world.db, [NewPage(world.pages[8].url, "h2.test", every=HOUR)], NOW)
    odd = [
        {"state": "gone"},
        {"state": "failing", "failures": 1},
        {"state": "unstable", "interval": 1234.5},
        {"checked_at": NOW + 1000 * DAY},
        {"paused": True},
        {"tracked": False},
        {"state": "new", "checked_at": None, "visits": 0},
    ]
    for page_id, values in enumerate(odd, 1):
        world.execute(copies.update().where(copies.c.page_id == page_id).values(values))
    rules = [{"match": "*/2*", "weight": 1 / 3}, {"match": "*/3?", "every": "2h"}]
    rules.append({"match": "*/41", "every": "3h"})

    async def loaded(**how):
        async with world.run(rules=rules, killed=True, **how):
            planner, _, table, hosts, _ = world.schedule
            arm, found = planner.arms[0], {}
            retry_at = [arm.retry_at.get(page, np.nan) for page in range(len(arm.active))]
            columns = (planner._weight, arm.checked_at, arm.interval, retry_at, arm.active)
            for page, page_id in enumerate(table.page_ids):
                rows = table.page(page), table.copy(0, page), hosts.ids[planner.host_of(page)]
                found[page_id] = [*rows, *(one[page] for one in columns), page in arm.sure_due]
            return repr((sorted(found.items()), [notes.pages for notes in hosts.notes]))

    assert await loaded(in_bulk=True) == await loaded(in_bulk=False)


def test_a_copy_that_is_not_held_stays_in_memory_until_it_is_stored(local_world, monkeypatch):
    monkeypatch.setattr(page_table, "_MOST_HELD", 2)
    monkeypatch.setattr(page_table, "_WRITTEN_AT_ONCE", 3)
    writer = SimpleNamespace(db=local_world.db, progress=(0, 0))
    table = PageTable([0], RuleBook(make_settings({})), writer)
    table.append([page.id for page in local_world.pages])

    def put(pages, stored):
        for page in pages:
            table.put_copy(0, page, table.copy(0, page)._replace(visits=99))
            writer.progress = page + 1, (page + 1) * stored
        return [page for page in range(PAGES) if table.copy(0, page).visits == 99]

    assert put(range(30), stored=False) == list(range(30))
    held = put(range(30, PAGES), stored=True)
    assert {0, 1, PAGES - 1} <= set(held) <= {0, 1, *range(PAGES - 6, PAGES)}


async def test_a_second_crawl_relearns_nothing_and_reads_its_rows_on_demand(monkeypatch):
    monkeypatch.setattr(page_table, "_MOST_HELD", 1)
    async with Site(articles(4)) as site, Crawler(DB, **QUICK) as crawler:
        await crawler.add(site.urls())
        async with running(crawler):
            await until(lambda: all(page["visits"] > 3 for page in pages().values()))
        monkeypatch.delattr(PolicyRunner, "restore")
        site.pages["/3"] = html("Rewritten")
        async with running(crawler):
            await until(lambda: pages()[site.url("/3")]["changes"])
    assert [page["changes"] for page in pages().values()] == [0, 0, 0, 1]


async def test_only_a_start_that_must_relearn_makes_a_plan_by_the_stored_intervals(world):
    for interim_plans in (1, 0):
        async with world.run():
            await world.plan()
        assert world.interim_plans == interim_plans
        world.visit(world.pages[:5])
