"""Adding the pages that a source names, as far as its scope and its limit allow."""

import asyncio
import json
import logging
import time
from collections.abc import Sequence

from scheduler.inputs.scope import Scope
from scheduler.inputs.sitemaps import ListedUrl
from scheduler.live.sources.document_read import DocumentRead
from scheduler.live.sources.visitor_ids import VisitorIds
from scheduler.urls import host_of
from store.database import Database
from store.rows import NewPage
from store.sources import Source, add_found

_EVERYTHING = Scope({})
_PAGES_AT_ONCE = 4096
_MOST_WARNINGS = 100

log = logging.getLogger("recrawl")


class PageIntake:
    """Which pages one source may add, and how many it has added."""

    __slots__ = ("_db", "_said", "added", "hosts", "ids", "wanted")

    def __init__(self, db: Database, source: Source) -> None:
        self._db = db
        self.added: int = source.notes.get("added", 0)
        self.hosts: list[str] = source.notes.get("hosts", [host_of(source.url)])  # for links
        self.ids = VisitorIds(source.notes.get("visitor_ids", {}))
        self.wanted = Scope(json.loads(source.scope)) if source.scope else _EVERYTHING
        self._said: tuple[str, ...] = ()

    async def add(
        self,
        read: DocumentRead,
        entries: Sequence[ListedUrl],
        private_ok: bool,
        limit: int,
        *,
        found: bool = True,
    ) -> None:
        source = read.source
        for start in range(0, len(entries), _PAGES_AT_ONCE):
            pages = [
                NewPage(url, host_of(url), source.weight, private_ok, lastmod, found=found)
                for url, lastmod in entries[start : start + _PAGES_AT_ONCE]
            ]
            room = max(0, limit - self.added)
            added, left_out = await asyncio.to_thread(
                add_found, self._db, source, pages, time.time(), room
            )
            self.added += added
            read.news.found += added
            if left_out:
                self.warn(f"{source.url}: stopped at {limit:,} pages; see --max-pages")

    def warn(self, message: str) -> None:
        if message not in self._said and len(self._said) < _MOST_WARNINGS:
            self._said += (message,)
            log.warning("Source: %s", message)
