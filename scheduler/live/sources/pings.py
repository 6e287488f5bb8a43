"""Gives the planner the changes that sites have announced, as signals of a source that pushes."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from math import inf

from scheduler.core.signals.reads import PUSHED
from scheduler.core.signals.scores import Score, TrackRecord
from scheduler.live.poll import Poll
from scheduler.live.schedule.dispatcher import Dispatcher
from scheduler.live.schedule.pages import ABSENT
from scheduler.live.threads import in_background
from scheduler.records import ReadOutcome
from store.database import Database
from store.errors import TransientStoreError
from store.listings import SourceRecord, load_record
from store.rows import CRAWL_ARM
from store.tickets.pings import PingedHost, pinged_hosts, pinged_pages, save_records

_LOOK_EVERY, _SAVE_EVERY = 1.0, 10.0
_CREDIT = 18.0  # true signals that a new source is given, since it has shown the token


@dataclass(slots=True)
class _PingSource:
    """One host's pings, as the planner has them."""

    host: PingedHost  # as far as it has been heard
    document: int
    record: TrackRecord
    saved: SourceRecord | None


class PingFollower:
    """Passes on the pings for this worker's hosts, and stores how true they have proved."""

    def __init__(
        self,
        db: Database,
        dispatcher: Dispatcher,
        *,
        loading: Callable[[], bool],
        on_news: Callable[[], None],
    ) -> None:
        self._db, self._dispatcher, self._loading, self._on_news = db, dispatcher, loading, on_news
        self._planner, self._clock, self._pages, self._hosts, self._membership = dispatcher.schedule
        self._sources: dict[int, _PingSource] = {}  # by id
        self._pinged_hosts = Poll(db, pinged_hosts)
        self._looking = asyncio.Lock()
        self._saved_at = -inf

    async def run(self) -> None:
        while True:
            with contextlib.suppress(TransientStoreError):
                await self.look()
                if self._clock.now() > self._saved_at + _SAVE_EVERY:
                    await self._save()
            await asyncio.sleep(_LOOK_EVERY + len(self._sources) / 1000)

    async def look(self) -> None:
        if self._pages.arm_ids[0] != CRAWL_ARM or not self._planner.heeds_signals(0):
            return
        async with self._looking:
            for host in await self._pinged_hosts.answer():
                source, ours = self._sources.get(host.source_id), self._is_ours(host)
                if source and not ours:
                    self._planner.drop_document(0, self._sources.pop(host.source_id).document)
                elif ours and not self._loading():
                    await (self._hear(source, host) if source else self._open(host))

    async def finish(self) -> None:
        """Changes that the last visits found unannounced count against their sources too."""
        with contextlib.suppress(TransientStoreError):
            if self._sources:
                await self.look()
            await self._save()

    def _is_ours(self, host: PingedHost) -> bool:
        return host.host_id in self._hosts.by_id and self._membership.holds(host.host_id)

    async def _open(self, host: PingedHost) -> None:
        planner, index = self._planner, self._pages.index
        saved = await in_background(partial(load_record, self._db, CRAWL_ARM, host.source_id))
        pinged = await in_background(partial(pinged_pages, self._db, host, 0.0))
        record = TrackRecord(precision=Score(hits=_CREDIT))
        if saved:
            record = TrackRecord(**{name: Score(**s) for name, s in saved.notes["scores"].items()})
        source, now = planner.add_source(0, record), self._clock.now()
        document = planner.add_document(0, source, self._hosts.by_id[host.host_id], PUSHED, now)
        pages = {page: one for one in pinged if (page := index(one.page_id)) != ABSENT}
        planner.list_pages(0, document, pages, [page for page in pages if pages[page].unvisited])
        self._sources[host.source_id] = _PingSource(host, document, record, saved)
        self._on_news()

    async def _hear(self, source: _PingSource, host: PingedHost) -> None:
        """Silence is heard too, since it vouches for the pages."""
        planner, index, pinged = self._planner, self._pages.index, []
        if host.pinged_at > source.host.pinged_at:
            load = partial(pinged_pages, self._db, host, source.host.pinged_at)
            pinged, source.host = await in_background(load), host
        now, listed = self._clock.now(), len(planner.arms[0].listings.page)
        moves = {
            page: min(one.time, now) for one in pinged if (page := index(one.page_id)) != ABSENT
        }
        planner.list_pages(0, source.document, moves)
        planner.record_read(0, source.document, ReadOutcome(now, list(moves.items())))
        if len(planner.arms[0].listings.page) > listed:  # only a plan can weigh their signals
            planner.replan_at = -inf
            self._on_news()
        if moves:
            self._dispatcher.wake()

    async def _save(self) -> None:
        self._saved_at, changed = self._clock.now(), []
        for source in self._sources.values():
            host, record = source.host, source.record
            scores = record.recall.earned, record.precision.earned
            notes = {"scores": asdict(record)}
            row = SourceRecord(CRAWL_ARM, host.source_id, host.url, *scores, None, notes)
            if row != source.saved:
                changed.append((source, row))
        if changed:
            await in_background(partial(save_records, self._db, [row for _, row in changed]))
        for source, row in changed:
            source.saved = row
