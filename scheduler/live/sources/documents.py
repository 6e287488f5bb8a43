"""The documents that make up one source, and when each is due. No I/O."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from math import inf
from typing import Any, Literal

from scheduler.fetch.reply import Validators

Role = Literal["robots", "listing", "page"]

_FIRST_RETRY = 30.0
_SLOWEST = 10  # times the usual interval
_DISTRUST = 5  # a date or a validator can put off a full read this many times, and no more


@dataclass(slots=True)
class Document:
    """A robots.txt that names sitemaps, a sitemap or feed, or a page whose links are followed."""

    role: Role
    private_ok: bool
    parent: str | None = None
    depth: int = 0
    read_at: float | None = None
    reads: int = 0
    listed: int = 0  # pages
    etag: str | None = None  # the bytes, as Latin-1
    last_modified: str | None = None
    digest: str | None = None
    lastmod: float | None = None  # what its index says
    urgent: bool = False  # that date has moved
    error: str | None = None
    failures: int = 0
    passing: bool = False  # the failure is of a kind that soon ends
    guessed: bool = False  # a sitemap at the usual place, which the site did not name

    def due(self, interval: float) -> float:
        if self.read_at is None or self.urgent:
            return -inf
        if self.failures:
            growth = 2.0 ** min(self.failures - 1, 30)
            if self.passing:
                return self.read_at + min(min(_FIRST_RETRY, interval) * growth, 2 * interval)
            return self.read_at + interval * min(growth, _SLOWEST)
        if self.role == "page":  # new pages are mostly linked from near the top
            return self.read_at + interval * min(1 + self.depth, _SLOWEST)
        return self.read_at + interval * (_DISTRUST if self.lastmod else 1)

    def validators(self) -> Validators | None:
        if self.reads % _DISTRUST == 0 or self.urgent or self.failures:
            return None
        etag, date = (v.encode("latin-1") if v else None for v in (self.etag, self.last_modified))
        return Validators(etag, date) if etag or date else None

    def keep_validators(self, validators: Validators) -> None:
        self.etag, self.last_modified = (v.decode("latin-1") if v else None for v in validators)


class Documents:
    """The documents of one source, in the order in which they fall due."""

    def __init__(self, saved: dict[str, dict[str, Any]]) -> None:
        self.by_url = {url: Document(**values) for url, values in saved.items()}
        # Each document has an entry at its due time. Entries with any other time are out of date.
        self._heap: list[tuple[float, int, str]] = []
        self._order = count()
        self._interval: float | None = None

    def to_json(self) -> dict[str, dict[str, Any]]:
        return {
            url: {
                name: value
                for name in Document.__slots__
                if (value := getattr(document, name)) or name == "private_ok"
            }
            for url, document in self.by_url.items()
        }

    def put(self, url: str, document: Document) -> None:
        """Add a document, or note that its due time has changed."""
        self.by_url[url] = document
        if self._interval is not None:
            heapq.heappush(self._heap, (document.due(self._interval), next(self._order), url))

    def drop(self, urls: Iterable[str]) -> None:
        """Forget these, and what they named."""
        gone = set(urls)
        while gone:
            for url in gone:
                del self.by_url[url]
            gone = {url for url, document in self.by_url.items() if document.parent in gone}

    def next_due(self, interval: float) -> tuple[float, str]:
        if self._interval is None or not 0.9 * interval <= self._interval <= 1.1 * interval:
            self._interval, self._heap = interval, []
            for url, document in self.by_url.items():
                self.put(url, document)
        while True:  # the first document is never dropped, so the heap cannot run out
            due, _, url = self._heap[0]
            if url in self.by_url and self.by_url[url].due(self._interval) == due:
                return due, url
            heapq.heappop(self._heap)
