"""Brings stored pages into a run: at its start, on taking over hosts, and when they are edited."""

import asyncio
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import numpy as np

from scheduler.live.schedule.dates import note_first_date
from scheduler.live.schedule.pages import ABSENT
from scheduler.live.schedule.state import Schedule
from scheduler.live.threads import in_background
from scheduler.live.visit.indexing import is_left_out
from scheduler.records import StoredCopy
from store.database import Database
from store.rows import CRAWL_ARM, KEPT_FRESH, Copy, Page, State
from store.run import loading
from store.run.loading import COPY, INTERVAL, NEXT_VISIT, PAGE, TRACKED

_AT_ONCE = 2000  # between two turns of the event loop
_HEAD_START = range(200_000, 250_000)  # pages loaded so far
_HOST_ID, _WEIGHT = Page._fields.index("host_id"), Page._fields.index("weight")
_URL, _LASTMOD = Page._fields.index("url"), Page._fields.index("lastmod")
_URL, _EVERY = Page._fields.index("url"), Page._fields.index("every")
_FOLLOW_THE_PLAN = (State.NEW.value, State.OK.value, State.UNSTABLE.value)  # the rest back off
_TROUBLED = (State.FAILING.value, State.SUSPECT.value)
_PERSISTENT_FAILURES = 3
_LONGEST_HOLD_CYCLES = 10
_CLOCKS_APART = 60.0  # those of two workers

Row = tuple[Any, ...]


class PageLoader:
    """Reads pages and copies from the database into the planner and the run's tables."""

    def __init__(self, db: Database, schedule: Schedule) -> None:
        self.db = db
        self._planner, self._clock, self._pages, self._hosts, _ = schedule
        self._arm_ids = schedule.pages.arm_ids
        self._all_hosts = False
        self._held: set[int] = set()  # host ids
        self.lock = asyncio.Lock()  # held while the planner's pages are incomplete
        self.to_replay: set[int] = set()  # hosts whose history the policies have not seen

    async def take_hosts(self, host_ids: Sequence[int] | None, quiet_since: float) -> None:
        """Nobody has sent these hosts a request after `quiet_since`."""
        async with self.lock:
            self._all_hosts = host_ids is None
            self._held.update(host_ids or ())
            rows = await in_background(partial(loading.load_hosts, self.db, host_ids))
            for number, row in enumerate(rows, 1):
                self._hosts.wait_after_others(self._hosts.enter(row), row, quiet_since)
                if number % _AT_ONCE == 0:
                    await asyncio.sleep(0)
            await self._read(host_ids=host_ids)

    async def give_up_hosts(self, host_ids: Collection[int]) -> None:
        async with self.lock:
            self._held.difference_update(host_ids)
            hosts = [self._hosts.by_id[one] for one in host_ids if one in self._hosts.by_id]
            pages = np.flatnonzero(np.isin(self._planner.host_of_each_page(), hosts)).tolist()
            for number, page in enumerate(pages, 1):
                self._drop(page)
                self._pages.forget(page)
                if number % _AT_ONCE == 0:
                    await asyncio.sleep(0)
            self.to_replay.difference_update(hosts)

    async def read_edits(self, after_revision: int) -> None:
        async with self.lock:
            await self._read(after_revision=after_revision)

    async def _read(self, **which: Any) -> None:
        # The first arm comes last, because its rows ask for the first copies that all arms get.
        for arm, arm_id in reversed(list(enumerate(self._arm_ids))):
            chunks = loading.copy_rows(self.db, arm_id, chunk=_AT_ONCE, **which)
            while rows := await in_background(partial(next, chunks, None)):
                if not self._all_hosts:
                    rows = [row for row in rows if row[_HOST_ID] in self._held]
                if unknown := {row[_HOST_ID] for row in rows} - self._hosts.by_id.keys():
                    for host in await in_background(partial(loading.load_hosts, self.db, unknown)):
                        if host.id not in self._hosts.by_id:
                            self._hosts.enter(host)
                self._apply(arm, rows)

    def _apply(self, arm: int, rows: list[Row]) -> None:
        planner, pages, now = self._planner, self._pages, self._clock.now()
        if new := [row for row in rows if row[TRACKED] and pages.index(row[0]) == ABSENT]:
            hosts = [self._hosts.by_id[row[_HOST_ID]] for row in new]
            weights, urls = [row[_WEIGHT] for row in new], [row[_URL] for row in new]
            planner.add_pages(np.array(hosts), np.array(weights), urls=urls)
            pages.append([row[0] for row in new])
            for host in hosts:
                self._hosts.notes[host].pages += 1
        for row in rows:
            page = pages.index(row[0])
            if not row[TRACKED]:
                if page != ABSENT:
                    self._drop(page)
                continue
            if not pages.has_copy(arm, page):
                pages.put_copy(arm, page, row[COPY])
                if arm:  # a retry of this arm's may start before the first arm is read
                    pages.put_page(page, row[PAGE])
                self._take_up(arm, page, Copy._make(row[COPY]), row, now)
            elif not planner.is_tracked(page) or _is_wanted_back(pages.copy(arm, page), row):
                self._take_up(arm, page, pages.copy(arm, page), row, now)
            if arm == 0:
                pages.put_page(page, row[PAGE])
                if not planner.is_tracked(page):
                    self._hosts.notes[planner.host_of(page)].pages += 1
                self._track(page, row, now)
        if planner.last_plan is None and len(pages.page_ids) in _HEAD_START:
            # A large crawl takes a while to load, and meanwhile has these to be getting on with.
            planner.queue_overdue((pages.index(row[0]) for row in rows if row[TRACKED]), now)

    def _track(self, page: int, row: Row, now: float) -> None:
        book, weight, every = self._pages.rules, row[_WEIGHT], row[_EVERY] or None
        if book.weights or book.intervals:
            rules = book.for_url(row[_URL])
            weight, every = rules.weight_or(weight), every or rules.every
        self._planner.track(page, weight)
        if self._arm_ids[0] == CRAWL_ARM and (every or self._planner.sure.every):
            moved = row[COPY][0] == State.MOVED
            self._planner.set_every(page, None if moved else every, now)

    def _drop(self, page: int) -> None:
        if self._planner.is_tracked(page):
            self._planner.drop(page)
            self._hosts.notes[self._planner.host_of(page)].pages -= 1

    def _take_up(self, arm: int, page: int, copy: Copy, row: Row, now: float) -> None:
        planner, state, retry_at = self._planner, copy.state, None
        if state not in _FOLLOW_THE_PLAN:
            # A restart often follows a repair, so only lasting trouble keeps its backoff.
            hopeful = (
                state == State.DISALLOWED
                or _is_wanted_back(copy, row)
                or (state in _TROUBLED and copy.failures < _PERSISTENT_FAILURES)
            )
            latest = now if hopeful else now + _LONGEST_HOLD_CYCLES * planner.cycle
            retry_at = min(row[NEXT_VISIT] or now, latest)  # an overdue one keeps its place
        checked_at = copy.checked_at and min(copy.checked_at, now)
        if checked_at and copy.checked_at and copy.checked_at > now + _CLOCKS_APART:
            # The clock has been set back, so its age is unknown.
            checked_at, retry_at = None, now - planner.cycle
        active = checked_at is not None and state in KEPT_FRESH
        stored = StoredCopy(checked_at, active, row[INTERVAL], copy.failures, retry_at)
        planner.load_copy(arm, page, stored)
        if active:
            note_first_date(planner, page, row[_LASTMOD], copy)
        if checked_at is None:
            if arm == 0 and retry_at is None:
                planner.want_first(page)
        elif copy.visits > 1:
            self.to_replay.add(planner.host_of(page))


def _is_wanted_back(copy: Copy, row: Row) -> bool:
    """A found page was left out, and the user has named it since."""
    return is_left_out(copy) and not Page._make(row[PAGE]).found
