"""One source as the planner has it: its documents, the pages that they date, and its record."""

import asyncio
from collections import defaultdict
from dataclasses import asdict
from functools import partial
from math import inf
from typing import Any

from scheduler.core.signals.reads import NEVER_READ, NO_DOCUMENT
from scheduler.core.signals.scores import Score, TrackRecord
from scheduler.detect.trust import note_lastmod_record
from scheduler.live.schedule.pages import ABSENT
from scheduler.live.schedule.state import Schedule
from scheduler.live.sources.document_read import DocumentNews
from scheduler.live.sources.documents import key_of
from scheduler.live.sources.reader import SourceReader
from scheduler.live.threads import in_background
from scheduler.live.visit.permits import HeldPermits
from scheduler.records import ReadOutcome
from scheduler.results.values import finite
from scheduler.urls import host_of
from store.database import Database
from store.listings import SourceRecord, dated_pages
from store.sources import FOUND, Source

_AT_ONCE = 2000  # pages, between two turns of the event loop
_MOST_UNANNOUNCED = 1000  # pages kept for each document from one run to the next


class PlannedSource:
    """Tells one arm of the planner about a source, and makes the reads that it permits."""

    def __init__(
        self,
        schedule: Schedule,
        arm: int,
        reader: SourceReader,
        stored: SourceRecord | None,
        owners: dict[int, "PlannedSource"],
    ) -> None:
        """It enters itself in the arm's `owners`, under the number of each of its documents."""
        self._schedule, self._planner, self._owners = schedule, schedule.planner, owners
        self.arm, self.reader = arm, reader
        notes = stored.notes if stored else {}
        scores = {name: Score(**score) for name, score in notes.get("scores", {}).items()}
        self._record = TrackRecord(**scores)
        self._unannounced: dict[str, list[int]] = notes.get("unannounced", {})
        self._source = self._planner.add_source(arm, self._record)
        self._urls: dict[int, str] = {}  # by the planner's number for each document
        self._numbers: dict[str, int] = {}
        # Page ids. A new page reaches the planner a moment after the read that found it.
        self._waiting: defaultdict[str, list[int]] = defaultdict(list)
        self._signalled: dict[int, bool] = {}  # a third of the size of a set, when empty
        self._closed = False

    async def open(self, db: Database, *, lists_pages: bool) -> None:
        self.reader.documents.added.extend(self.reader.documents.by_url)
        await self._follow_documents()
        if lists_pages and self._planner.heeds_signals(self.arm):
            load = partial(dated_pages, db, self.reader.arm_id, self.reader.source.id)
            stored = await in_background(load)
            for url in list(self._numbers):
                self._waiting[url], signalled = stored.get(key_of(url), ([], []))
                self._signalled |= dict.fromkeys(signalled, True)
            await self.list_waiting_pages()

    @property
    def is_only_a_search(self) -> bool:
        """Nobody gave it and it dates no page, so only a read of it can bring anything to store."""
        return self.reader.source.kind == FOUND and not self._dates_pages

    @property
    def _dates_pages(self) -> bool:
        return any(document.dated for document in self.reader.documents.by_url.values())

    def close(self) -> None:
        self._closed = True
        for url in list(self._numbers):
            self._drop(url)

    def _drop(self, url: str) -> None:
        if (number := self._numbers.pop(url, None)) is not None:
            del self._urls[number], self._owners[number]
            self._waiting.pop(url, None)
            self._planner.drop_document(self.arm, number)

    async def _follow_documents(self) -> None:
        documents, planner = self.reader.documents, self._planner
        while documents.dropped:
            self._drop(documents.dropped.pop())
        while documents.added and not self._closed:
            url = documents.added.pop(0)
            host = await self._schedule.hosts.find(host_of(url))
            document = documents.by_url.get(url)
            if document and url not in self._numbers and not self._closed:
                read_at = document.read_at if document.read_at and not document.urgent else None
                index = self._numbers.get(document.parent or "") if document.lastmod else None
                number = self._numbers[url] = planner.add_document(
                    self.arm,
                    self._source,
                    host,
                    self.reader.routine(document),
                    min(read_at or NEVER_READ, self._schedule.clock.now()),
                    NO_DOCUMENT if index is None else index,
                )
                self._urls[number], self._owners[number] = url, self

    async def list_waiting_pages(self) -> None:
        """Those that this worker holds by now."""
        for url in list(self._waiting):
            await self._list_pages(url, self._waiting.pop(url, []))

    async def _list_pages(self, url: str, page_ids: list[int]) -> None:
        index = self._schedule.pages.index
        unannounced = set(self._unannounced.get(url, ()))
        for start in range(0, len(page_ids), _AT_ONCE):
            if url not in self._numbers:
                return
            part = {page_id: index(page_id) for page_id in page_ids[start : start + _AT_ONCE]}
            if absent := [page_id for page_id, page in part.items() if page == ABSENT]:
                self._waiting[url] += absent
                part = {page_id: page for page_id, page in part.items() if page != ABSENT}
            if part:
                signalled = [page for one, page in part.items() if self._signalled.pop(one, False)]
                found = [part[page_id] for page_id in part.keys() & unannounced]
                number = self._numbers[url]
                self._planner.list_pages(self.arm, number, part.values(), signalled, found)
            await asyncio.sleep(0)

    async def read(self, number: int, permits: HeldPermits) -> bool:
        """False if another read has just found that the document is no longer the source's."""
        if (url := self._urls[number]) not in self.reader.documents.by_url:
            return False
        asked_at = self._schedule.clock.now()
        news = await self.reader.read(url, permits)
        if news.dated and self._planner.heeds_signals(self.arm):
            self._waiting.pop(url, None)
            await self._list_pages(url, news.dated)
        self._unannounced.pop(url, None)
        await self._follow_documents()
        dropped = map(self._schedule.pages.index, news.dropped)
        self._planner.unlist_pages(self.arm, number, [page for page in dropped if page != ABSENT])
        self._planner.record_read(self.arm, number, self._outcome(news, asked_at))
        return True

    def _outcome(self, news: DocumentNews, asked_at: float) -> ReadOutcome:
        weight, index = self.reader.source.weight, self._schedule.pages.index
        moves = ((index(page_id), time) for page_id, time in news.moves)
        return ReadOutcome(
            time=asked_at,
            moves=[move for move in moves if move[0] != ABSENT],
            dated={self._numbers[url] for url in news.redated if url in self._numbers},
            found=news.found * (1.0 if weight is None else weight),
            failed=news.failed,
            routine=news.routine,
        )

    def to_store(self) -> tuple[Source, SourceRecord]:
        planner, record, page_ids = self._planner, self._record, self._schedule.pages.page_ids
        intervals = (planner.read_interval(self.arm, number) for number in self._urls)
        interval = finite(min(intervals, default=inf))
        source = self.reader.to_store(interval)
        unannounced = {
            url: [page_ids[page] for page in pages[:_MOST_UNANNOUNCED]]
            for number, url in self._urls.items()
            if (pages := planner.unannounced(self.arm, number))
        }
        notes: dict[str, Any] = {"scores": asdict(record), "unannounced": unannounced}
        if not self.reader.is_the_crawls:
            notes["reading"] = source.notes
        heeded = self._dates_pages and planner.heeds_signals(self.arm)
        if heeded and self.reader.is_the_crawls:
            self._show_standing(source.home_id)
        return source, SourceRecord(
            arm=self.reader.arm_id,
            source_id=source.id,
            url=self.reader.shown_url,
            recall=record.recall.earned if heeded else None,
            precision=record.precision.earned if heeded else None,
            interval=interval,
            notes=notes,
        )

    def _show_standing(self, host_id: int | None) -> None:
        hosts, score = self._schedule.hosts, self._record.precision
        if host_id in hosts.by_id:
            signals = score.hits + score.misses
            note_lastmod_record(hosts.notes[hosts.by_id[host_id]], score.earned, signals)
