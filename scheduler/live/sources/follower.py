"""Which sources this worker follows. The planner says when each of their documents is read.

A new source's first read is the leader's. It is free, and as quick as politeness allows. After it,
the source belongs to the worker that holds the host of its pages, or to the leader if it has none.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable
from functools import partial
from math import inf

from scheduler.live.poll import Poll
from scheduler.live.schedule.dispatcher import Dispatcher
from scheduler.live.sources.planned import PlannedSource
from scheduler.live.sources.reader import SourceReader
from scheduler.live.threads import in_background
from scheduler.live.visit.gateway import Gateway
from scheduler.live.visit.permits import HeldPermits
from scheduler.records import Permit, RunKind
from scheduler.urls import origin_of
from store.database import Database
from store.errors import TransientStoreError
from store.rows import CRAWL_ARM
from store.sources import (
    SourceEditedError,
    SourceState,
    StoredSource,
    find_sources,
    load_sources,
    save_readings,
    source_states,
)

FEWEST_PAGES_TO_SEARCH = 20  # on a host, for its sitemap to repay the search

_PAGES_FOR_A_DOCUMENT = 10  # of a source that is read for its signals alone
_FEWEST_DOCUMENTS = 4
_AT_ONCE = 16  # first reads
_LOADED_AT_ONCE, _OPENED_AT_ONCE = 100, 10
_TICK, _IDLE_TICK = 0.1, 0.5
_LOOK_EVERY = 1.0  # for sources that were added, edited, removed or handed over


class SourceFollower:
    """Keeps this worker's sources in the planner, makes their reads, and stores what is learnt."""

    def __init__(
        self,
        db: Database,
        dispatcher: Dispatcher,
        gateway: Gateway,
        *,
        search: bool,
        visits_all_in: float,
        loading: Callable[[], bool],
        on_news: Callable[[], None],
    ) -> None:
        """With `search`, hosts' own sitemaps are looked for. `on_news` may bring a new plan.

        A sitemap is of no use on a host whose pages all get their one visit, in `visits_all_in`.
        While pages are `loading` into the planner, no source is taken up.
        """
        self._loading, self._visits_all_in = loading, visits_all_in
        self._db, self._dispatcher, self._gateway = db, dispatcher, gateway
        self._schedule, self._on_news = dispatcher.schedule, on_news
        self._arm_ids = self._schedule.pages.arm_ids
        self._ordinary = self._arm_ids[0] == CRAWL_ARM
        heeds = self._schedule.planner.heeds_signals
        self._arms = [arm for arm in range(len(self._arm_ids)) if self._ordinary or heeds(arm)]
        self._search = search and any(map(heeds, self._arms))
        self._states = Poll(db, lambda db: source_states(db, self._arm_ids[0]))
        self._parsing = asyncio.Lock()
        self._first_reads: dict[int, asyncio.Task[SourceReader]] = {}  # by source id
        self._planned: dict[int, list[PlannedSource]] = {}  # one for each arm
        self._owners: list[dict[int, PlannedSource]] = [{} for _ in self._arm_ids]  # by document
        self._unsaved: dict[PlannedSource, float] = {}  # since when
        self._found: dict[int, int] = {}  # source ids, by host id
        self._large_hosts: list[int] = []  # ids
        self._page_counts = (0, 0)
        self.first_reads_done = asyncio.Event()  # each source has been read, or has failed

    async def run(self) -> None:
        looked_at = -inf
        try:
            while True:
                with contextlib.suppress(TransientStoreError):
                    due = time.monotonic() >= looked_at + _LOOK_EVERY
                    if await self._end_first_reads():
                        due, looked_at = True, -inf
                    due |= len(self._schedule.pages.page_ids) != self._page_counts[0]
                    if due and not self._loading():
                        looked_at = time.monotonic()
                        await self._notice_pages()
                        await self._look()
                        await self._save(all_now=False)
                if self._first_reads:
                    tasks = self._first_reads.values()
                    await asyncio.wait(tasks, timeout=_TICK, return_when=asyncio.FIRST_COMPLETED)
                else:
                    awaits_pages = self._loading() or not self._page_counts[0]
                    await asyncio.sleep(_TICK if awaits_pages else _IDLE_TICK)
        finally:
            for task in self._first_reads.values():
                task.cancel()
            await asyncio.gather(*self._first_reads.values(), return_exceptions=True)

    async def finish(self) -> None:
        """Store what the visits have shown of each source, once they have ended."""
        planned = (one for sources in self._planned.values() for one in sources)
        self._unsaved |= {one: -inf for one in planned if not one.is_only_a_search}
        with contextlib.suppress(TransientStoreError):
            await self._save(all_now=True)

    async def read(self, permit: Permit) -> None:
        """Make the read that the planner has permitted. However it ends, the planner hears."""
        planner = self._schedule.planner
        permits, recorded = HeldPermits(self._dispatcher, permit), False
        source = self._owners[permit.arm].get(permit.page)
        try:
            if source and await source.read(permit.page, permits):
                recorded = True
                self._note_news(source)
        except (SourceEditedError, TransientStoreError):
            if source:  # the next look loads it again, if it is still there
                self._close(source.reader.source.id)
        finally:
            permits.close()
            if not recorded:
                planner.abandon_read(permit)

    def _note_news(self, source: PlannedSource) -> None:
        if source in self._planned.get(source.reader.source.id, ()):
            self._unsaved.setdefault(source, time.monotonic())
        self._on_news()

    async def _notice_pages(self) -> None:
        planner, _, pages, hosts, _ = self._schedule
        counts = len(pages.page_ids), planner.count_pages()[0]
        if counts == self._page_counts:
            return
        self._page_counts = counts
        if self._search:
            self._large_hosts = [
                hosts.ids[host]
                for host, notes in enumerate(hosts.notes)
                if notes.pages >= FEWEST_PAGES_TO_SEARCH
                and notes.pages * hosts.delay(host) >= self._visits_all_in
            ]
        for sources in list(self._planned.values()):
            for source in sources:
                await source.list_waiting_pages()

    async def _end_first_reads(self) -> bool:
        """Whether any has ended."""
        ended = [source_id for source_id, task in self._first_reads.items() if task.done()]
        for source_id in ended:
            with contextlib.suppress(SourceEditedError, TransientStoreError):
                await self._load([source_id], self._first_reads.pop(source_id).result())
        return bool(ended)

    async def _look(self) -> None:
        membership = self._schedule.membership
        states = await self._states.answer()
        new = {s.id for s in states if self._ordinary and s.read_at is None}
        wanted = {s.id for s in states if s.id not in new and self._is_ours(s)}
        wanted |= await self._found_sources(states)
        leaving = [source_id for source_id in self._planned if source_id not in wanted]
        if leaving:
            await self._save(all_now=True)
        for source_id in leaving:
            self._close(source_id)
        if not membership.leader:
            new.clear()
            while self._first_reads:
                self._first_reads.popitem()[1].cancel()
        if self._arms:
            for source_id in sorted(new - self._planned.keys() - self._first_reads.keys()):
                if len(self._first_reads) < _AT_ONCE:
                    await self._load([source_id])
            waiting = sorted(wanted - self._planned.keys() - self._first_reads.keys())
            for start in range(0, len(waiting), _LOADED_AT_ONCE):
                if start and self._schedule.planner.kind is RunKind.STEADY:
                    await asyncio.sleep(_TICK)  # thousands would slow the visits and the first plan
                await self._load(waiting[start : start + _LOADED_AT_ONCE])
        if membership.leader and not self._first_reads and not new - self._planned.keys():
            self.first_reads_done.set()

    def _is_ours(self, source: SourceState) -> bool:
        membership = self._schedule.membership
        return membership.leader if source.home_id is None else membership.holds(source.home_id)

    async def _found_sources(self, given: list[SourceState]) -> set[int]:
        """One for each large host of ours that no given sitemap or site speaks for."""
        spoken_for = {i for s in given if s.kind != "feed" for i in (s.host_id, s.home_id)}
        holds = self._schedule.membership.holds
        hosts = [i for i in self._large_hosts if i not in spoken_for and holds(i)]
        if unknown := [host_id for host_id in hosts if host_id not in self._found]:
            find = partial(find_sources, self._db, self._arm_ids[0], unknown, _robots_url)
            self._found |= await in_background(find)
        return {self._found[host_id] for host_id in hosts if host_id in self._found}

    async def _load(self, ids: list[int], reader: SourceReader | None = None) -> None:
        """Many at a time, since a large crawl has a found source for most of its hosts."""
        loaded = await in_background(partial(load_sources, self._db, ids, self._arm_ids))
        if gone := set(ids).difference(stored.source.id for stored in loaded):
            self._found = {host: one for host, one in self._found.items() if one not in gone}
        for number, stored in enumerate(loaded, 1):
            await self._open(stored, reader)
            if number % _OPENED_AT_ONCE == 0:
                await asyncio.sleep(0)

    async def _open(self, stored: StoredSource, reader: SourceReader | None) -> None:
        """Give the source to each arm, or begin its first read. `reader` has just ended that."""
        source, source_id = stored.source, stored.source.id
        host = self._schedule.hosts.by_id.get(source.home_id or source.host_id)
        pages = 0 if host is None else self._schedule.hosts.notes[host].pages
        most = _FEWEST_DOCUMENTS + pages // _PAGES_FOR_A_DOCUMENT
        opened = []
        for arm in self._arms:
            arm_id = self._arm_ids[arm]
            own, record = source, stored.records.get(arm_id)
            if not self._ordinary:
                fresh = {"private_ok": source.notes.get("private_ok", True)}
                own = source._replace(notes=record.notes.get("reading", fresh) if record else fresh)
            one = reader or SourceReader(self._db, self._gateway, self._parsing, own, arm_id, most)
            if one.on_first_read:
                self._first_reads[source_id] = asyncio.create_task(_read_first(one))
                return
            opened.append(PlannedSource(self._schedule, arm, one, record, self._owners[arm]))
        self._planned[source_id] = opened
        try:
            for planned in opened:
                await planned.open(self._db, lists_pages=stored.lists_pages)
                if not planned.is_only_a_search:
                    self._note_news(planned)
        except TransientStoreError:
            self._close(source_id)
            raise
        self._on_news()

    def _close(self, source_id: int) -> None:
        for source in self._planned.pop(source_id, ()):
            source.close()
            self._unsaved.pop(source, None)
        self._on_news()

    async def _save(self, *, all_now: bool) -> None:
        now = inf if all_now else time.monotonic()
        due = [
            s for s, since in self._unsaved.items() if since + s.reader.rest_between_saves <= now
        ]
        if due:
            readings = [source.to_store() for source in due]
            for source in due:
                del self._unsaved[source]
            edited = await in_background(partial(save_readings, self._db, readings))
            for source_id in edited:
                self._close(source_id)


async def _read_first(reader: SourceReader) -> SourceReader:
    await reader.read_first()
    return reader


def _robots_url(page_url: str) -> str:
    return f"{origin_of(page_url)}/robots.txt"
