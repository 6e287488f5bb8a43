"""Reading one source, a document at a time."""

import asyncio
import json
import logging
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from math import inf
from typing import NamedTuple

import xxhash

from scheduler.content.links import links_of
from scheduler.errors import InputError
from scheduler.fetch import robots
from scheduler.fetch.reply import Fault, Reply, own_status, retry_after
from scheduler.fetch.transport import Request
from scheduler.inputs import sitemaps
from scheduler.inputs.scope import Scope
from scheduler.inputs.sitemaps import ListedUrl
from scheduler.live.sources.dates import compare_dates
from scheduler.live.sources.documents import Document, Documents, key_of
from scheduler.live.sources.unlisted import UnlistedPages, confirmed_until
from scheduler.live.sources.visitor_ids import Lister, VisitorIds
from scheduler.live.threads import in_background
from scheduler.live.visit.gateway import Gateway
from scheduler.live.visit.permits import HeldPermits
from scheduler.records import Routine
from scheduler.results.values import counted
from scheduler.units import DAY, HOUR
from scheduler.urls import host_of, origin_of, try_normalise
from store.database import Database
from store.listings import KnownPage, find_pages, listed_in
from store.rows import CRAWL_ARM, NewPage
from store.sources import FOUND, Source, SourceEditedError, add_found, save_listings, save_readings

DEFAULT_DEPTH = 3
DEFAULT_LINKED_PAGES = 10_000
MAX_LINKED_PAGES = 100_000
DEFAULT_LISTED_PAGES = 1_000_000
MAX_SITEMAPS = 10_000
MAX_INDEX_DEPTH = 5

_SITEMAP, _FEED = Routine(1 / 2, DAY), Routine(1 / 4, HOUR)
_SIGNALS_ONLY = Routine(10, inf)
_EVERYTHING = Scope({})
_MOST_WORK = 0.1  # the share of the time that one source may keep a processor busy
_PAGES_AT_ONCE = 4096
_PASSING = (Fault.TIMEOUT, Fault.CONNECTION, Fault.BROKEN, Fault.NO_ROBOTS)

log = logging.getLogger("recrawl")


class _BadReplyError(Exception):
    """A source's document could not be fetched."""

    def __init__(self, url: str, reply: Reply) -> None:
        super().__init__(f"{url}: {reply.detail or f'HTTP {reply.status}'}")
        self.passing = reply.fault in _PASSING or reply.status == 429 or reply.status >= 500


@dataclass(slots=True)
class DocumentNews:
    """What one read of a document showed. Pages are by id."""

    dated: list[int] = field(default_factory=list)
    moves: list[tuple[int, float]] = field(default_factory=list)
    dropped: list[int] = field(default_factory=list)  # it lists them no longer
    redated: list[str] = field(default_factory=list)  # the sitemaps whose dates in it moved
    found: int = 0  # new pages
    failed: bool = False
    routine: Routine | None = None


class _Read(NamedTuple):
    """One read of one document, while it is under way."""

    url: str
    document: Document
    permits: HeldPermits | None  # None in a source's first read, which is free
    news: DocumentNews


class SourceReader:
    """Reads one source's documents for one arm, and stores the pages and dates that they list.

    Only the crawl's own sources add pages. For an A/B test, or where the source was found and not
    given, `most_documents` is what the pages already tracked can repay. `parsing` is shared by all
    sources, so that one large document is unpacked at a time.
    """

    def __init__(
        self,
        db: Database,
        gateway: Gateway,
        parsing: asyncio.Lock,
        source: Source,
        arm_id: int = CRAWL_ARM,
        most_documents: int = MAX_SITEMAPS,
    ) -> None:
        self._db, self._gateway, self._parsing, self.arm_id = db, gateway, parsing, arm_id
        self.is_the_crawls = arm_id == CRAWL_ARM
        self._adds_pages = self.is_the_crawls and source.kind != FOUND
        self._most_documents = MAX_SITEMAPS if self._adds_pages else most_documents
        self.documents = Documents(source.notes.get("documents", {}))
        if self._adds_pages and not any(
            d.listed or (d.role == "page" and d.digest) for d in self.documents.by_url.values()
        ):
            # It has never given a page, so whoever has mended it need not wait for a retry.
            self.documents, source = Documents({}), source._replace(read_at=None)
        if not source.notes.get("listings"):  # the release stored none, so all must be read whole
            for document in self.documents.by_url.values():
                if document.listed:
                    document.digest = document.etag = document.last_modified = None
        self.source = source._replace(notes={})
        self._added: int = source.notes.get("added", 0)
        self._scope: list[str] = source.notes.get("hosts", [host_of(source.url)])
        self._ids = VisitorIds(source.notes.get("visitor_ids", {}))
        self._work = 0.0  # processor seconds that its sitemaps take to unpack, all told
        self._work_by_url: dict[str, float] = {}
        self._said: tuple[str, ...] = ()
        self._wanted = Scope(json.loads(source.scope)) if source.scope else _EVERYTHING
        drops = self._wanted.drop_unlisted and self._adds_pages
        self._unlisted = UnlistedPages(db, source) if drops else None
        private_ok = self._private_ok = source.notes.get("private_ok", source.kind != FOUND)
        if not self.documents.by_url:
            if source.kind in ("site", FOUND):
                robots_url = f"{origin_of(source.url)}/robots.txt"
                self.documents.add(robots_url, Document("robots", private_ok))
            else:
                self.documents.add(source.url, Document("listing", private_ok))

    @property
    def on_first_read(self) -> bool:
        return self._adds_pages and self.source.read_at is None

    @property
    def shown_url(self) -> str:
        """Nobody named a source that was found, so it goes by its first sitemap."""
        sitemaps = (url for url, d in self.documents.by_url.items() if d.depth == 1)
        return next(sitemaps, self.source.url) if self.source.kind == FOUND else self.source.url

    def routine(self, document: Document) -> Routine:
        # A feed drops its older entries, so it cannot wait as long.
        usual = _FEED if self.source.kind == "feed" else _SITEMAP
        usual = usual if self._adds_pages else _SIGNALS_ONLY
        return document.routine(usual._replace(shortest=self._work / _MOST_WORK))

    async def read_first(self) -> None:
        """Read the whole source, for free. SourceEditedError if `add` or `remove` came first."""
        saved_at = time.monotonic()
        while url := self.documents.next_unread():
            await self.read(url, None)
            if time.monotonic() >= saved_at + self.rest_between_saves:
                await self._save()
                saved_at = time.monotonic()
        self.source = self.source._replace(read_at=time.time())
        await self._save()
        log.info("Read %s: %s added", self.source.url, counted(self._added, "page"))

    async def _save(self) -> None:
        if await asyncio.to_thread(save_readings, self._db, [(self.to_store(), None)]):
            raise SourceEditedError

    @property
    def rest_between_saves(self) -> float:
        """Saving takes time in proportion to the documents, so a large source saves less often."""
        return len(self.documents.by_url) / 1000

    async def read(self, url: str, permits: HeldPermits | None) -> DocumentNews:
        document, news = self.documents.by_url[url], DocumentNews()
        read, error_before = _Read(url, document, permits, news), document.error
        try:
            if document.role == "robots":
                await self._read_robots(read)
            elif document.role == "listing":
                await self._read_listing(read)
            else:
                await self._read_page(read)
        except (_BadReplyError, InputError) as error:
            document.error, document.failures = str(error), document.failures + 1
            document.passing = isinstance(error, _BadReplyError) and error.passing
        else:
            document.error, document.failures = None, 0
        document.read_at, document.reads, document.urgent = time.time(), document.reads + 1, False
        news.failed, news.routine = document.failures > 0, self.routine(document)

        if self._adds_pages and self.source.kind == "site" and document.role != "page":
            self._choose_sitemaps_or_links()
        if self._adds_pages and document.error not in (None, error_before) and _matters(document):
            log.warning("Source: %s", document.error)
        if self._unlisted and document.role != "page":
            until = confirmed_until(self.documents.by_url)
            self._added = max(self._added - await asyncio.to_thread(self._unlisted.drop, until), 0)
        if not self.on_first_read:
            self.source = self.source._replace(read_at=document.read_at)
            if news.found:
                log.info("Read %s: %s", url, counted(news.found, "new page"))
        return news

    def to_store(self, interval: float | None = None) -> Source:
        documents = self.documents.by_url.values() if self._adds_pages else ()
        errors = [d.error for d in documents if d.error and _matters(d)]
        error = errors[0] if errors else None
        if len(errors) > 1:
            error = f"{error} (and {len(errors) - 1:,} more)"
        notes = {
            "added": self._added,
            "hosts": self._scope,
            "visitor_ids": self._ids.tested,
            "documents": self.documents.to_json(),
            "listings": True,
            "private_ok": self._private_ok,
        }
        read_at = self.source.read_at
        next_read = read_at + interval if read_at and interval else None
        return self.source._replace(next_read=next_read, error=error, notes=notes)

    async def _send(
        self, request: Request, permits: HeldPermits | None, usual_error: int | None = None
    ) -> Reply:
        if permits:
            return await self._gateway.fetch(request, permits, own_status=usual_error)
        return await self._gateway.get(request, paid=False)

    async def _fetch(self, read: _Read, max_size: int | None) -> Reply | None:
        """None if the document is as it was when it was last read."""
        url, document = read.url, read.document
        validators = document.validators()
        request = Request(url, validators, document.private_ok, max_size, optional=document.guessed)
        usual_error = own_status((document.error or "").removeprefix(f"{url}: "), document.failures)
        document.wait, asked_at = None, time.monotonic()
        reply = await self._send(request, read.permits, usual_error)
        if reply.status == usual_error and (wait := retry_after(reply.headers, time.time())):
            # Its host may not be paused. The planner counts from the permit, a moment earlier.
            document.wait = wait + time.monotonic() - asked_at + 1
        if reply.status == 304 and validators:
            return None
        if not 200 <= reply.status < 300:
            raise _BadReplyError(url, reply)
        if xxhash.xxh3_64_hexdigest(reply.body) != document.digest:
            return reply
        _keep(read, reply)
        return None

    async def _read_robots(self, read: _Read) -> None:
        url, document, permits, _ = read
        if permits:  # the file has a cache, which asks for a permit of its own
            permits.give_up_turn()
        rules = await self._gateway.rules(url, private_ok=document.private_ok)
        if isinstance(rules, Reply):
            raise _BadReplyError(url, rules)
        named = [ListedUrl(link) for text in rules.sitemaps if (link := try_normalise(text, url))]
        if self.source.kind == FOUND:  # nobody has asked for requests to any other host
            named = [entry for entry in named if host_of(entry.url) == host_of(url)]
        private = False
        known = self.documents.by_url
        if any(host_of(e.url) != host_of(url) and e.url not in known for e in named):
            # Only a private site may name private addresses, and only its reply shows that.
            request = Request(url, private_ok=True, max_size=robots.MAX_SIZE)
            private = (await self._send(request, permits)).private
        usual = f"{origin_of(url)}/sitemap.xml"
        await self._set_sitemaps(read, named or [ListedUrl(usual)], private)
        if usual in known and known[usual].parent == url:
            known[usual].guessed = not named

    async def _read_listing(self, read: _Read) -> None:
        if (reply := await self._fetch(read, sitemaps.MAX_SIZE)) is None:
            return
        private = read.document.private_ok and reply.private
        async with self._parsing:
            listing, work = await in_background(partial(_timed_listing_in, reply))
            self._work += work - self._work_by_url.get(read.url, 0.0)
            self._work_by_url[read.url] = work
            await self._learn_ids(reply, listing.pages, lambda r: _listing_in(r).pages, private)
            listing.pages = [ListedUrl(self._ids.strip(link), date) for link, date in listing.pages]
            wanted = await in_background(partial(self._wanted.among, listing.pages))
            await self._note_pages(read, wanted, private)
        if listing.problems:
            more = len(listing.problems) - 1
            self._say(listing.problems[0] + f" (and {more:,} more)" * (more > 0))
        await self._set_sitemaps(read, listing.sitemaps, private)
        read.document.listed, read.document.cut_off = len(wanted), listing.cut_off
        _keep(read, reply)

    async def _note_pages(
        self, read: _Read, entries: Sequence[ListedUrl], private_ok: bool = False
    ) -> None:
        """Add the pages that are new, and find whose dates have moved and which have left."""
        known = await self._find(entries)
        new = [e for e in entries if e.url not in known or known[e.url].document is None]
        if new and self._adds_pages:
            await self._add(read, new, private_ok, self.source.max_pages or DEFAULT_LISTED_PAGES)
            known |= await self._find(new)
        await asyncio.to_thread(self._store_dates, read, entries, known)
        if known and self.source.home_id is None:
            ((home_id, _),) = Counter(page.host_id for page in known.values()).most_common(1)
            self.source = self.source._replace(home_id=home_id)

    async def _find(self, entries: Sequence[ListedUrl]) -> dict[str, KnownPage]:
        urls = [entry.url for entry in entries]
        return await asyncio.to_thread(find_pages, self._db, self.arm_id, self.source.id, urls)

    def _store_dates(
        self, read: _Read, entries: Sequence[ListedUrl], known: dict[str, KnownPage]
    ) -> None:
        key, news, dates = key_of(read.url), read.news, dict[str, float | None]()
        for url, lastmod in entries:
            if url in known and (lastmod or 0) >= (dates.get(url) or 0):
                dates[url] = lastmod
        listed = ((known[url], date) for url, date in dates.items())
        changed, news.dated, news.moves = compare_dates(key, listed, time.time())
        if self.source.kind != "feed":  # whose older entries drop off, and may come back
            stored = listed_in(self._db, self.arm_id, self.source.id, key)
            news.dropped = list(stored - {page.id for page in known.values()})
        if changed or news.dropped:
            save_listings(
                self._db,
                self.arm_id,
                self.source,
                changed,
                news.dropped,
                drop_unlisted=bool(self._unlisted),
            )
        read.document.dated = sum(date is not None for date in dates.values())

    async def _set_sitemaps(self, read: _Read, named: Sequence[ListedUrl], private: bool) -> None:
        url, index, documents = read.url, read.document, self.documents
        if not named and index.role == "listing" and index.digest is None:
            return
        dates = dict(named)
        left = [u for u, d in documents.by_url.items() if d.parent == url and u not in dates]
        for gone, document in documents.drop(left).items():
            await self._note_pages(_Read(gone, document, None, DocumentNews()), [])
        for child_url, lastmod in dates.items():
            if child := documents.by_url.get(child_url):  # this also ends any loop of indexes
                if child.parent == url and lastmod != child.lastmod:
                    child.lastmod = lastmod
                    if lastmod is not None and (self._adds_pages or child.dated):
                        child.urgent = True
                        read.news.redated.append(child_url)
            elif index.depth >= MAX_INDEX_DEPTH:
                self._say(f"{url}: skipped what it names, as indexes nest {MAX_INDEX_DEPTH} deep")
            elif len(documents.by_url) > self._most_documents:
                self._say(f"{self.source.url}: skipped the sitemaps after {MAX_SITEMAPS:,}")
            elif self.source.kind != FOUND or host_of(child_url) == host_of(url):
                given = index.role == "robots" and host_of(child_url) == host_of(url)
                private_ok = private or (given and index.private_ok)
                child = Document("listing", private_ok, url, index.depth + 1, lastmod=lastmod)
                child.guessed = index.guessed
                documents.add(child_url, child)

    def _choose_sitemaps_or_links(self) -> None:
        documents = self.documents.by_url
        named = [document for document in documents.values() if not document.guessed]
        if any(document.listed for document in named):
            self.documents.drop(url for url, d in documents.items() if d.role == "page")
        elif self.source.url not in documents and not any(
            d.read_at is None or (d.failures and d.passing) for d in named
        ):
            self.documents.add(self.source.url, Document("page", True))

    async def _read_page(self, read: _Read) -> None:
        url, document = read.url, read.document
        if (reply := await self._fetch(read, None)) is None:
            return
        private = document.private_ok and reply.private
        limit = min(self.source.max_pages or DEFAULT_LINKED_PAGES, MAX_LINKED_PAGES)
        depth = DEFAULT_DEPTH if self.source.depth is None else self.source.depth
        seen = {url}
        if document.depth == 0:  # a site often lives at another name, such as www.
            self._scope = list(dict.fromkeys(map(host_of, (url, reply.url))))
            start = reply.moved_to or url
            first = self._wanted.among([ListedUrl(start)])
            await self._add(read, first, private or start == url, limit, found=False)
            if not self._wanted.may_pass(reply.url):
                self._say(f"{url} leads to {reply.url}, which is outside what was asked for")
            seen = {url, start}
        if document.depth < depth and host_of(reply.url) in self._scope:
            links = self._wanted.to_follow(await self._links(reply, private))
            links = [link for link in links if link not in seen]
            links = [link for link in links if link not in self.documents.by_url]
            await self._add(read, self._wanted.among([*map(ListedUrl, links)]), private, limit)
            if document.depth + 1 < depth and self._added < limit:
                for link in links[: max(0, limit - len(self.documents.by_url))]:
                    self.documents.add(link, Document("page", private, None, document.depth + 1))
        _keep(read, reply)
        if self._added >= limit:  # their links could add nothing
            self.documents.drop(
                u for u, d in self.documents.by_url.items() if d.role == "page" and d.depth
            )

    async def _links(self, reply: Reply, private: bool) -> list[str]:
        entries = await in_background(partial(_links_in, reply))
        entries = [entry for entry in entries if host_of(entry.url) in self._scope]
        await self._learn_ids(reply, entries, _links_in, private)
        links = dict.fromkeys(self._ids.strip(entry.url) for entry in entries)
        rules = await self._gateway.rules(reply.url, private_ok=private)
        origin = origin_of(reply.url)
        return [
            link
            for link in links
            if isinstance(rules, Reply) or origin_of(link) != origin or rules.allows(link)
        ]

    async def _learn_ids(
        self, reply: Reply, entries: list[ListedUrl], listed: Lister, private_ok: bool
    ) -> None:
        async def fetch(url: str) -> Reply:
            request = Request(url, private_ok=private_ok)
            return await self._gateway.get(request, paid=not self.on_first_read)

        if self._adds_pages:
            await self._ids.learn(reply, entries, listed, fetch)

    async def _add(
        self,
        read: _Read,
        entries: Sequence[ListedUrl],
        private_ok: bool,
        limit: int,
        *,
        found: bool = True,
    ) -> None:
        for start in range(0, len(entries), _PAGES_AT_ONCE):
            pages = [
                NewPage(url, host_of(url), self.source.weight, private_ok, lastmod, found=found)
                for url, lastmod in entries[start : start + _PAGES_AT_ONCE]
            ]
            room = max(0, limit - self._added)
            added, left_out = await asyncio.to_thread(
                add_found, self._db, self.source, pages, time.time(), room
            )
            self._added += added
            read.news.found += added
            if left_out:
                self._say(f"{self.source.url}: stopped at {limit:,} pages; see --max-pages")

    def _say(self, message: str) -> None:
        if self._adds_pages and message not in self._said and len(self._said) < 100:
            self._said += (message,)
            log.warning("Source: %s", message)


def _listing_in(reply: Reply) -> sitemaps.Listing:
    return sitemaps.parse_listing(reply.body, reply.url, reply.headers.get("Content-Type"))


def _timed_listing_in(reply: Reply) -> tuple[sitemaps.Listing, float]:
    started = time.thread_time()
    return _listing_in(reply), time.thread_time() - started


def _links_in(reply: Reply) -> list[ListedUrl]:
    return list(map(ListedUrl, links_of(reply.body, reply.headers.get("Content-Type"), reply.url)))


def _keep(read: _Read, reply: Reply) -> None:
    """Only once all that the reply says is stored, or else a read cut short would lose it."""
    read.document.digest = xxhash.xxh3_64_hexdigest(reply.body)
    if reply.url == read.url:
        read.document.keep_validators(reply.validators)


def _matters(document: Document) -> bool:
    """A broken link is the crawl's to report, and not a fault of the source."""
    return not document.guessed and (document.role != "page" or document.depth == 0)
