"""The documents that make up one source, and how often each is read for new pages. No I/O."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import inf
from typing import Any, Literal

import xxhash

from scheduler.fetch.reply import Validators
from scheduler.records import Routine

Role = Literal["robots", "listing", "page"]

_FIRST_RETRY = 30.0
_SLOWEST = 10  # times the usual interval
_DISTRUST = 5  # a date or a validator can put off a full read this many times, and no more


def key_of(url: str) -> int:
    """What the stored listings call a document."""
    return xxhash.xxh3_64_intdigest(url.encode()) >> 1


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
    dated: int = 0  # those of them that it dates, and that are ours
    etag: str | None = None  # the bytes, as Latin-1
    last_modified: str | None = None
    digest: str | None = None
    lastmod: float | None = None  # what its index says
    urgent: bool = False  # that date has moved
    cut_off: bool = False  # so a page that it lacks may not have left
    error: str | None = None
    failures: int = 0
    passing: bool = False  # the failure is of a kind that soon ends
    wait: float | None = None  # what Retry-After asks, once the error has repeated
    guessed: bool = False  # a sitemap at the usual place, which the site did not name

    def routine(self, usual: Routine) -> Routine:
        """`usual` is that of a sound sitemap or feed of this source."""
        growth = 2.0 ** min(self.failures - 1, 30)
        if self.failures and self.wait:
            wait = max(self.wait, min(_FIRST_RETRY * growth, usual.longest))
            return Routine(inf, wait, wait)
        if self.failures and self.passing:
            soonest = min(_FIRST_RETRY * growth, usual.longest * min(growth, 2))
            return Routine(usual.cycles * min(growth, 2), soonest)
        if self.failures:
            times = min(growth, _SLOWEST)
        elif self.role == "page":  # new pages are mostly linked from near the top
            times = min(1 + self.depth, _SLOWEST)
        else:
            times = _DISTRUST if self.lastmod else 1
        return Routine(usual.cycles * times, usual.longest * times, usual.shortest)

    def validators(self) -> Validators | None:
        if self.reads % _DISTRUST == 0 or self.urgent or self.failures:
            return None
        etag, date = (v.encode("latin-1") if v else None for v in (self.etag, self.last_modified))
        return Validators(etag, date) if etag or date else None

    def keep_validators(self, validators: Validators) -> None:
        self.etag, self.last_modified = (v.decode("latin-1") if v else None for v in validators)


class Documents:
    """The documents of one source, and those that have come and gone since anyone last looked."""

    def __init__(self, saved: dict[str, dict[str, Any]]) -> None:
        self.by_url = {url: Document(**values) for url, values in saved.items()}
        self.added = list(self.by_url)  # an empty deque would take 760 bytes for each host
        self.dropped: list[str] = []

    def to_json(self) -> dict[str, dict[str, Any]]:
        return {
            url: {
                name: value
                for name in Document.__slots__
                if (value := getattr(document, name)) or name == "private_ok"
            }
            for url, document in self.by_url.items()
        }

    def add(self, url: str, document: Document) -> None:
        self.by_url[url] = document
        self.added.append(url)

    def drop(self, urls: Iterable[str]) -> dict[str, Document]:
        """Forget these, and what they named. Returns them all."""
        gone, dropped = set(urls), dict[str, Document]()
        while gone:
            dropped |= {url: self.by_url.pop(url) for url in gone}
            gone = {url for url, document in self.by_url.items() if document.parent in gone}
        self.dropped += dropped
        return dropped

    def next_unread(self) -> str | None:
        """For a source's first read, which takes its documents in the order of their finding."""
        while self.added:
            document = self.by_url.get(self.added[0])
            if document and document.read_at is None:
                return self.added[0]
            del self.added[0]
        return None
