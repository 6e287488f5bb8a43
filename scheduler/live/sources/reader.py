"""Reading one source, a document at a time."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from math import inf

from scheduler.errors import InputError
from scheduler.fetch import robots
from scheduler.fetch.reply import Reply
from scheduler.fetch.transport import Request
from scheduler.inputs import sitemaps
from scheduler.inputs.sitemaps import ListedUrl
from scheduler.live.sources.dates import compare_dates
from scheduler.live.sources.document_read import BadReplyError, DocumentNews, DocumentRead
from scheduler.live.sources.documents import Document, Documents, key_of
from scheduler.live.sources.intake import PageIntake
from scheduler.live.sources.links import choose_sitemaps_or_links, follow_links
from scheduler.live.sources.unlisted import UnlistedPages, confirmed_until
from scheduler.live.threads import in_background
from scheduler.live.visit.gateway import Gateway
from scheduler.live.visit.permits import HeldPermits
from scheduler.records import Routine
from scheduler.results.values import counted
from scheduler.units import DAY, HOUR
from scheduler.urls import host_of, origin_of, try_normalise
from store.database import Database
from store.listings import KnownPage, find_pages, listed_in
from store.rows import CRAWL_ARM
from store.sources import FOUND, Source, SourceEditedError, save_listings, save_readings

DEFAULT_LISTED_PAGES = 1_000_000
MAX_SITEMAPS = 10_000
MAX_INDEX_DEPTH = 5

_SITEMAP, _FEED = Routine(1 / 2, DAY), Routine(1 / 4, HOUR)
_SIGNALS_ONLY = Routine(10, inf)
_MOST_WORK = 0.1  # the share of the time that one source may keep a processor busy

log = logging.getLogger("recrawl")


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
        self._intake = PageIntake(db, source)
        self._work = 0.0  # processor seconds that its sitemaps take to unpack, all told
        self._work_by_url: dict[str, float] = {}
        drops = self._intake.wanted.drop_unlisted and self._adds_pages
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
        log.info("Read %s: %s added", self.source.url, counted(self._intake.added, "page"))

    async def _save(self) -> None:
        if await asyncio.to_thread(save_readings, self._db, [(self.to_store(), None)]):
            raise SourceEditedError

    @property
    def rest_between_saves(self) -> float:
        """Saving takes time in proportion to the documents, so a large source saves less often."""
        return len(self.documents.by_url) / 1000

    async def read(self, url: str, permits: HeldPermits | None) -> DocumentNews:
        document, news = self.documents.by_url[url], DocumentNews()
        read = DocumentRead(self.source, url, document, self._gateway, permits, news)
        error_before = document.error
        try:
            if document.role == "robots":
                await self._read_robots(read)
            elif document.role == "listing":
                await self._read_listing(read)
            else:
                await follow_links(read, self.documents, self._intake)
        except (BadReplyError, InputError) as error:
            document.error, document.failures = str(error), document.failures + 1
            document.passing = isinstance(error, BadReplyError) and error.passing
        else:
            document.error, document.failures = None, 0
        document.read_at, document.reads, document.urgent = time.time(), document.reads + 1, False
        news.failed, news.routine = document.failures > 0, self.routine(document)

        if self._adds_pages and self.source.kind == "site" and document.role != "page":
            choose_sitemaps_or_links(self.source, self.documents)
        if self._adds_pages and document.error not in (None, error_before) and _matters(document):
            log.warning("Source: %s", document.error)
        if self._unlisted and document.role != "page":
            until = confirmed_until(self.documents.by_url)
            dropped = await asyncio.to_thread(self._unlisted.drop, until)
            self._intake.added = max(self._intake.added - dropped, 0)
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
            "added": self._intake.added,
            "hosts": self._intake.hosts,
            "visitor_ids": self._intake.ids.tested,
            "documents": self.documents.to_json(),
            "listings": True,
            "private_ok": self._private_ok,
        }
        read_at = self.source.read_at
        next_read = read_at + interval if read_at and interval else None
        return self.source._replace(next_read=next_read, error=error, notes=notes)

    async def _read_robots(self, read: DocumentRead) -> None:
        url, document, permits = read.url, read.document, read.permits
        if permits:  # the file has a cache, which asks for a permit of its own
            permits.give_up_turn()
        rules = await self._gateway.rules(url, private_ok=document.private_ok)
        if isinstance(rules, Reply):
            raise BadReplyError(url, rules)
        named = [ListedUrl(link) for text in rules.sitemaps if (link := try_normalise(text, url))]
        if self.source.kind == FOUND:  # nobody has asked for requests to any other host
            named = [entry for entry in named if host_of(entry.url) == host_of(url)]
        private = False
        known = self.documents.by_url
        if any(host_of(e.url) != host_of(url) and e.url not in known for e in named):
            # Only a private site may name private addresses, and only its reply shows that.
            request = Request(url, private_ok=True, max_size=robots.MAX_SIZE)
            private = (await read.send(request)).private
        usual = f"{origin_of(url)}/sitemap.xml"
        await self._set_sitemaps(read, named or [ListedUrl(usual)], private)
        if usual in known and known[usual].parent == url:
            known[usual].guessed = not named

    async def _read_listing(self, read: DocumentRead) -> None:
        if (reply := await read.fetch(sitemaps.MAX_SIZE)) is None:
            return
        intake, private = self._intake, read.document.private_ok and reply.private
        async with self._parsing:
            listing, work = await in_background(partial(_timed_listing_in, reply))
            self._work += work - self._work_by_url.get(read.url, 0.0)
            self._work_by_url[read.url] = work
            if self._adds_pages:
                fetch = partial(read.fetch_other, private_ok=private)
                await intake.ids.learn(reply, listing.pages, _pages_in, fetch)
            listing.pages = [
                ListedUrl(intake.ids.strip(link), date) for link, date in listing.pages
            ]
            wanted = await in_background(partial(intake.wanted.among, listing.pages))
            await self._note_pages(read, wanted, private)
        if listing.problems:
            more = len(listing.problems) - 1
            self._warn(listing.problems[0] + f" (and {more:,} more)" * (more > 0))
        await self._set_sitemaps(read, listing.sitemaps, private)
        read.document.listed, read.document.cut_off = len(wanted), listing.cut_off
        read.keep(reply)

    async def _note_pages(
        self, read: DocumentRead, entries: Sequence[ListedUrl], private_ok: bool = False
    ) -> None:
        """Add the pages that are new, and find whose dates have moved and which have left."""
        known = await self._find(entries)
        new = [e for e in entries if e.url not in known or known[e.url].document is None]
        if new and self._adds_pages:
            limit = self.source.max_pages or DEFAULT_LISTED_PAGES
            await self._intake.add(read, new, private_ok, limit)
            known |= await self._find(new)
        await asyncio.to_thread(self._store_dates, read, entries, known)
        if known and self.source.home_id is None:
            ((home_id, _),) = Counter(page.host_id for page in known.values()).most_common(1)
            self.source = self.source._replace(home_id=home_id)

    def _warn(self, message: str) -> None:
        if self._adds_pages:  # nobody has asked for the others
            self._intake.warn(message)

    async def _find(self, entries: Sequence[ListedUrl]) -> dict[str, KnownPage]:
        urls = [entry.url for entry in entries]
        return await asyncio.to_thread(find_pages, self._db, self.arm_id, self.source.id, urls)

    def _store_dates(
        self, read: DocumentRead, entries: Sequence[ListedUrl], known: dict[str, KnownPage]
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

    async def _set_sitemaps(
        self, read: DocumentRead, named: Sequence[ListedUrl], private: bool
    ) -> None:
        url, index, documents = read.url, read.document, self.documents
        if not named and index.role == "listing" and index.digest is None:
            return
        dates, warn = dict(named), self._warn
        left = [u for u, d in documents.by_url.items() if d.parent == url and u not in dates]
        for gone, document in documents.drop(left).items():
            emptied = read._replace(url=gone, document=document, permits=None, news=DocumentNews())
            await self._note_pages(emptied, [])
        for child_url, lastmod in dates.items():
            if child := documents.by_url.get(child_url):  # this also ends any loop of indexes
                if child.parent == url and lastmod != child.lastmod:
                    child.lastmod = lastmod
                    if lastmod is not None and (self._adds_pages or child.dated):
                        child.urgent = True
                        read.news.redated.append(child_url)
            elif index.depth >= MAX_INDEX_DEPTH:
                warn(f"{url}: skipped what it names, as indexes nest {MAX_INDEX_DEPTH} deep")
            elif len(documents.by_url) > self._most_documents:
                warn(f"{self.source.url}: skipped the sitemaps after {MAX_SITEMAPS:,}")
            elif self.source.kind != FOUND or host_of(child_url) == host_of(url):
                given = index.role == "robots" and host_of(child_url) == host_of(url)
                private_ok = private or (given and index.private_ok)
                child = Document("listing", private_ok, url, index.depth + 1, lastmod=lastmod)
                child.guessed = index.guessed
                documents.add(child_url, child)


def _listing_in(reply: Reply) -> sitemaps.Listing:
    return sitemaps.parse_listing(reply.body, reply.url, reply.headers.get("Content-Type"))


def _pages_in(reply: Reply) -> list[ListedUrl]:
    return _listing_in(reply).pages


def _timed_listing_in(reply: Reply) -> tuple[sitemaps.Listing, float]:
    started = time.thread_time()
    return _listing_in(reply), time.thread_time() - started


def _matters(document: Document) -> bool:
    """A broken link is the crawl's to report, and not a fault of the source."""
    return not document.guessed and (document.role != "page" or document.depth == 0)
