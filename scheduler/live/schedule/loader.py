"""Brings stored pages into a run: at its start, on taking over hosts, and when they are edited."""

import asyncio
from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from itertools import compress
from math import inf
from typing import Any

import numpy as np

from scheduler.core.learning.columns import chunks
from scheduler.core.snapshot import Indexes
from scheduler.live.schedule.dates import note_first_date
from scheduler.live.schedule.learnt import Learning, LearningCache
from scheduler.live.schedule.pages import ABSENT
from scheduler.live.schedule.state import Schedule
from scheduler.live.threads import in_background
from scheduler.live.visit.indexing import is_left_out
from scheduler.records import StoredCopy
from store.database import Database
from store.logs.evidence import hosts_with_logs
from store.reads.matching import RuledValues
from store.rows import CRAWL_ARM, KEPT_FRESH, Copy, Host, Page, State
from store.run import loading
from store.run.loading import COPY, INTERVAL, NEXT_VISIT, PAGE, TRACKED
from store.run.sound_copies import PageClues, SoundCopies, SoundCopyReader, last_page_id

_AT_ONCE = 2000  # between two turns of the event loop
_IN_BULK = 10_000
_SLOW_LOAD = 5.0  # seconds, after which some pages get a head start
_HEAD_START = 50_000  # pages
_HOST_ID, _WEIGHT = Page._fields.index("host_id"), Page._fields.index("weight")
_LASTMOD = Page._fields.index("lastmod")
_URL, _EVERY = Page._fields.index("url"), Page._fields.index("every")
_FOLLOW_THE_PLAN = (State.NEW.value, State.OK.value, State.UNSTABLE.value)  # the rest back off
_TROUBLED = (State.FAILING.value, State.SUSPECT.value)
_PERSISTENT_FAILURES = 3
_LONGEST_HOLD_CYCLES = 10
_CLOCKS_APART = 60.0  # those of two workers

Row = tuple[Any, ...]


class PageLoader:
    """Reads pages and copies from the database into the planner and the run's tables."""

    def __init__(self, db: Database, schedule: Schedule, *, hopeful: bool = True) -> None:
        """One that is `hopeful` has pages tried at once whose trouble may be over."""
        self.db, self._hopeful = db, hopeful
        self._planner, self._clock, self._pages, self._hosts, _ = schedule
        self._arm_ids = schedule.pages.arm_ids
        self._all_hosts = False
        self._held: set[int] = set()  # host ids
        self.lock = asyncio.Lock()  # held while the planner's pages are incomplete
        self.to_replay: set[int] = set()  # hosts whose history the policies have not seen
        self.cache = LearningCache(db, schedule)
        self._slow_from, self._head_start = inf, _HEAD_START

    async def take_hosts(self, host_ids: Sequence[int] | None, quiet_since: float) -> None:
        """Hold `lock`. Nobody has sent these hosts a request after `quiet_since`."""
        self._all_hosts = host_ids is None
        self._held.update(host_ids or ())
        rows = await in_background(partial(loading.load_hosts, self.db, host_ids))
        learning = None
        if not self._pages.page_ids:
            learning = await in_background(partial(self.cache.read, host_ids))
        if learning:
            rows = await in_background(partial(self._in_order_of, learning, rows))
        for number, row in enumerate(rows, 1):
            host = self._hosts.enter(row)
            if self._all_hosts or row.id in self._held:
                self._hosts.wait_after_others(host, row, quiet_since)
            if number % _AT_ONCE == 0:
                await asyncio.sleep(0)
        if learning:
            self._resume(learning)
        del learning, rows
        self._slow_from = self._clock.now() + _SLOW_LOAD
        if self._all_hosts and self._pages.reads_on_demand and len(self._arm_ids) == 1:
            await self._read_in_bulk()
        else:
            await self._read(host_ids=host_ids)
        await self._note_imports(host_ids=host_ids)

    def _in_order_of(self, learning: Learning, rows: list[Host]) -> list[Host]:
        """Its hosts, whether they are held or not, and then the other rows."""
        ids, by_id = learning.host_ids.tolist(), {row.id: row for row in rows}
        by_id |= {row.id: row for row in loading.load_hosts(self.db, {*ids} - by_id.keys())}
        return [*(by_id.pop(host_id) for host_id in ids if host_id in by_id), *by_id.values()]

    def _resume(self, learning: Learning) -> None:
        """Go on from what an earlier run has learnt, unless its indexes now mean other hosts."""
        if np.array_equal(self._hosts.ids[: len(learning.host_ids)], learning.host_ids):
            self._planner.resume(learning.runner)
            self._pages.append(learning.page_ids)
            self.cache.note_resumed()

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
            await self._note_imports(after_revision, None if self._all_hosts else self._held)

    async def _note_imports(
        self, after_revision: int = 0, host_ids: Collection[int] | None = None
    ) -> None:
        """A host with an imported log has a history, even before any visit."""
        if self._arm_ids[0] == CRAWL_ARM:
            logged = await in_background(partial(hosts_with_logs, self.db, after_revision))
            held = self._hosts.by_id.keys() & logged
            if host_ids is not None:
                held.intersection_update(host_ids)
            self.to_replay.update(self._hosts.by_id[one] for one in held)

    async def _read(self, **which: Any) -> None:
        # The first arm comes last, because its rows ask for the first copies that all arms get.
        for arm, arm_id in reversed(list(enumerate(self._arm_ids))):
            parts = loading.copy_rows(self.db, arm_id, chunk=_AT_ONCE, **which)
            while rows := await in_background(partial(next, parts, None)):
                if not self._all_hosts:
                    rows = [row for row in rows if row[_HOST_ID] in self._held]
                await self._enter_hosts({row[_HOST_ID] for row in rows})
                self._apply(arm, rows)

    async def _enter_hosts(self, host_ids: set[int]) -> None:
        if unknown := [one for one in host_ids if one not in self._hosts.by_id]:
            for host in await in_background(partial(loading.load_hosts, self.db, unknown)):
                if host.id not in self._hosts.by_id:
                    self._hosts.enter(host)

    async def _read_in_bulk(self) -> None:
        """As `_read` does for all pages, but with no Python object for a page that is known."""
        book = self._pages.rules
        rules = RuledValues(book.weights, book.intervals)
        reader = SoundCopyReader(self.db, self._arm_ids[0], rules, self._clock.now())
        known_until, _ = self._planner.arms[0].runner.reach(0)
        last = await in_background(partial(last_page_id, self.db))
        count = partial(loading.count_tracked, self.db, self._arm_ids[0], None)
        self._planner.expect_pages(await in_background(count))
        coming = in_background(partial(reader.read, range(_IN_BULK)))
        for end in range(_IN_BULK, last + _IN_BULK + 1, _IN_BULK):
            sound, others = await coming
            if end <= last:  # read while these are taken up
                coming = in_background(partial(reader.read, range(end, end + _IN_BULK)))
            await self._enter_hosts(set(sound.host_id.tolist()))
            pages = self._pages.indexes(sound.page_id)
            known = (pages != ABSENT) & (pages < len(known_until))
            known[known] = np.isfinite(known_until[pages[known]])
            self._take_up_sound(SoundCopies._make(column[known] for column in sound))
            await asyncio.sleep(0)
            new = np.flatnonzero(~known)
            for part in chunks(len(new), _AT_ONCE):
                some = SoundCopies._make(column[new[part]] for column in sound)
                self._add_sound(
                    some, await in_background(partial(reader.clues, some.page_id.tolist()))
                )
                self._take_up_sound(some)
            if others:
                await self._read(page_ids=others)

    def _add_sound(self, sound: SoundCopies, clues: list[PageClues]) -> None:
        new = self._pages.indexes(sound.page_id) == ABSENT
        urls = [one.url for one in compress(clues, new.tolist())]
        self._planner.add_pages(self._hosts_of(sound)[new], sound.weight[new], urls=urls)
        self._pages.append(sound.page_id[new])
        for page, one in zip(self._pages.indexes(sound.page_id).tolist(), clues, strict=True):
            note_first_date(self._planner, page, one.lastmod, one)

    def _take_up_sound(self, sound: SoundCopies) -> None:
        pages, hosts = self._pages.indexes(sound.page_id), self._hosts_of(sound)
        self._pages.load_on_demand(0, pages)
        self._planner.load_sound_copies(pages, sound.weight, sound.checked_at, sound.interval)
        self.to_replay.update(hosts[sound.visits > 1].tolist())
        notes = self._hosts.notes
        for host, count in Counter(hosts.tolist()).items():
            notes[host].pages += count
        self._give_head_start(pages.tolist())

    def _hosts_of(self, sound: SoundCopies) -> Indexes:
        return np.fromiter(map(self._hosts.by_id.__getitem__, sound.host_id.tolist()), np.int64)

    def _give_head_start(self, loaded: list[int]) -> None:
        """A large crawl takes a while to load, and meanwhile has these to be getting on with."""
        now = self._clock.now()
        if self._planner.last_plan is None and now > self._slow_from and self._head_start > 0:
            self._head_start -= len(loaded)
            self._planner.queue_overdue(loaded, now)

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
                pages.load_copy(arm, page, row[COPY])
                if arm:  # a retry of this arm's may start before the first arm is read
                    pages.load_page(page, row[PAGE])
                self._take_up(arm, page, Copy._make(row[COPY]), row, now)
            elif not planner.is_tracked(page) or _is_wanted_back(pages.copy(arm, page), row):
                self._take_up(arm, page, pages.copy(arm, page), row, now)
            if arm == 0:
                pages.load_page(page, row[PAGE])
                if not planner.is_tracked(page):
                    self._hosts.notes[planner.host_of(page)].pages += 1
                self._track(page, row, now)
        self._give_head_start([pages.index(row[0]) for row in rows if row[TRACKED]])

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
            passing = state in _TROUBLED and copy.failures < _PERSISTENT_FAILURES
            repaired = self._hopeful and (passing or state == State.DISALLOWED)
            hopeful = repaired or _is_wanted_back(copy, row)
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
