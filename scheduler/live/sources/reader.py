"""Reading one source, a document at a time."""

import asyncio
import logging
import time
from collections.abc import Sequence
from functools import partial
from math import inf

import xxhash

from scheduler.content.links import links_of
from scheduler.errors import InputError
from scheduler.fetch import robots
from scheduler.fetch.reply import Fault, Reply
from scheduler.fetch.transport import Request
from scheduler.inputs import sitemaps
from scheduler.inputs.sitemaps import ListedUrl
from scheduler.live.sources.documents import Document, Documents
from scheduler.live.sources.visitor_ids import Lister, VisitorIds
from scheduler.live.threads import in_background
from scheduler.live.visit.gateway import Gateway
from scheduler.results.values import counted
from scheduler.units import DAY, HOUR
from scheduler.urls import host_of, origin_of, try_normalise
from store.database import Database
from store.rows import NewPage
from store.sources import Source, add_found, save_reading

DEFAULT_DEPTH = 3
DEFAULT_LINKED_PAGES = 10_000
MAX_LINKED_PAGES = 100_000
DEFAULT_LISTED_PAGES = 1_000_000
MAX_SITEMAPS = 10_000
MAX_INDEX_DEPTH = 5

_PAGES_AT_ONCE = 4096
_PASSING = (Fault.TIMEOUT, Fault.CONNECTION, Fault.BROKEN, Fault.NO_ROBOTS)

log = logging.getLogger("recrawl")


class _UnreadableError(Exception):
    """A source's document could not be fetched."""

    def __init__(self, url: str, reply: Reply) -> None:
        super().__init__(f"{url}: {reply.detail or f'HTTP {reply.status}'}")
        self.passing = reply.fault in _PASSING or reply.status == 429 or reply.status >= 500


class SourceReader:
    """Reads one source's documents, and adds the pages that they list.

    `parsing` is shared by all sources, so that one large document is unpacked at a time.
    """

    def __init__(
        self, db: Database, gateway: Gateway, source: Source, parsing: asyncio.Lock
    ) -> None:
        self._db, self._gateway, self._parsing = db, gateway, parsing
        self._documents = Documents(source.notes.pop("documents", {}))
        if not any(
            d.listed or (d.role == "page" and d.digest) for d in self._documents.by_url.values()
        ):
            # It has never given a page, so whoever has mended it need not wait for a retry.
            self._documents, source = Documents({}), source._replace(read_at=None)
        self.source = source
        self._added: int = source.notes.get("added", 0)
        self._scope: list[str] = source.notes.get("hosts", [host_of(source.url)])
        self._ids = VisitorIds(source.notes.get("visitor_ids", {}))
        self._saved_at = -inf
        self._said: set[str] = set()
        if not self._documents.by_url and source.kind == "site":
            self._documents.put(f"{origin_of(source.url)}/robots.txt", Document("robots", True))
        elif not self._documents.by_url:
            self._documents.put(source.url, Document("listing", True))

    @property
    def on_first_read(self) -> bool:
        return self.source.read_at is None

    def due(self) -> float:
        return self._next()[0]

    async def read_next(self) -> None:
        """Read the document that is most due. SourceEditedError if `add` or `remove` came first."""
        url = self._next()[1]
        document = self._documents.by_url[url]
        added_before, error_before = self._added, document.error
        try:
            if document.role == "robots":
                await self._read_robots(url, document)
            elif document.role == "listing":
                await self._read_listing(url, document)
            else:
                await self._read_page(url, document)
        except (_UnreadableError, InputError) as error:
            document.error, document.failures = str(error), document.failures + 1
            document.passing = isinstance(error, _UnreadableError) and error.passing
        else:
            document.error, document.failures = None, 0
        document.read_at, document.reads, document.urgent = time.time(), document.reads + 1, False
        if url in self._documents.by_url:
            self._documents.put(url, document)

        if self.source.kind == "site" and document.role != "page":
            self._choose_sitemaps_or_links()
        error_changed = document.error != error_before and _matters(document)
        if error_changed and document.error:
            log.warning("Source: %s", document.error)
        first_read_ends = self.on_first_read and self.due() > -inf
        if first_read_ends:
            log.info("Read %s: %s added", self.source.url, counted(self._added, "page"))
        elif self._added > added_before and not self.on_first_read:
            log.info("Read %s: %s", url, counted(self._added - added_before, "new page"))
        if first_read_ends or not self.on_first_read:
            self.source = self.source._replace(read_at=document.read_at)
        # Saving takes time in proportion to the documents, so a large source saves less often.
        pause = len(self._documents.by_url) // 100 / 10
        if first_read_ends or error_changed or time.monotonic() >= self._saved_at + pause:
            await asyncio.to_thread(self._save, max(self.due(), time.time()))

    def _next(self) -> tuple[float, str]:
        cycle = self._gateway.cycle
        # A feed drops its older entries, so it cannot wait as long.
        interval = min(cycle / 4, HOUR) if self.source.kind == "feed" else min(cycle / 2, DAY)
        return self._documents.next_due(interval)

    def _save(self, next_read: float) -> None:
        errors = [d.error for d in self._documents.by_url.values() if d.error and _matters(d)]
        error = errors[0] if errors else None
        if len(errors) > 1:
            error = f"{error} (and {len(errors) - 1:,} more)"
        notes = {
            "added": self._added,
            "hosts": self._scope,
            "visitor_ids": self._ids.tested,
            "documents": self._documents.to_json(),
        }
        save_reading(self._db, self.source._replace(next_read=next_read, error=error, notes=notes))
        self._saved_at = time.monotonic()

    async def _fetch(self, url: str, document: Document, max_size: int | None) -> Reply | None:
        """None if the document is as it was when it was last read."""
        validators = document.validators()
        request = Request(url, validators, document.private_ok, max_size)
        reply = await self._gateway.get(request, paid=not self.on_first_read)
        if reply.status == 304 and validators:
            return None
        if not 200 <= reply.status < 300:
            raise _UnreadableError(url, reply)
        if reply.url == url:
            document.keep_validators(reply.validators)
        return None if xxhash.xxh3_64_hexdigest(reply.body) == document.digest else reply

    async def _read_robots(self, url: str, document: Document) -> None:
        rules = await self._gateway.rules(url, private_ok=True)
        if isinstance(rules, Reply):
            raise _UnreadableError(url, rules)
        named = [ListedUrl(link) for text in rules.sitemaps if (link := try_normalise(text, url))]
        private = False
        known = self._documents.by_url
        if any(host_of(e.url) != host_of(url) and e.url not in known for e in named):
            # Only a private site may name private addresses, and only its reply shows that.
            request = Request(url, private_ok=True, max_size=robots.MAX_SIZE)
            private = (await self._gateway.get(request, paid=not self.on_first_read)).private
        usual = f"{origin_of(url)}/sitemap.xml"
        self._set_sitemaps(url, document, named or [ListedUrl(usual)], private)
        if usual in known and known[usual].parent == url:
            known[usual].guessed = not named

    async def _read_listing(self, url: str, document: Document) -> None:
        if (reply := await self._fetch(url, document, sitemaps.MAX_SIZE)) is None:
            return
        private = document.private_ok and reply.private
        async with self._parsing:
            listing = await in_background(partial(_listing_in, reply))
            await self._learn_ids(reply, listing.pages, lambda r: _listing_in(r).pages, private)
            listing.pages = [ListedUrl(self._ids.strip(link), date) for link, date in listing.pages]
            await self._add(listing.pages, private, self.source.max_pages or DEFAULT_LISTED_PAGES)
        if listing.problems:
            more = len(listing.problems) - 1
            self._say(listing.problems[0] + f" (and {more:,} more)" * (more > 0))
        self._set_sitemaps(url, document, listing.sitemaps, private)
        document.listed, document.digest = len(listing.pages), xxhash.xxh3_64_hexdigest(reply.body)

    def _set_sitemaps(
        self, url: str, index: Document, named: Sequence[ListedUrl], private: bool
    ) -> None:
        documents = self._documents
        if not named and index.role == "listing" and index.digest is None:
            return
        dates = dict(named)
        documents.drop(u for u, d in documents.by_url.items() if d.parent == url and u not in dates)
        for child_url, lastmod in dates.items():
            if child := documents.by_url.get(child_url):  # this also ends any loop of indexes
                if child.parent == url and lastmod != child.lastmod:
                    child.urgent, child.lastmod = lastmod is not None, lastmod
                    documents.put(child_url, child)
            elif index.depth >= MAX_INDEX_DEPTH:
                self._say(f"{url}: skipped what it names, as indexes nest {MAX_INDEX_DEPTH} deep")
            elif len(documents.by_url) > MAX_SITEMAPS:
                self._say(f"{self.source.url}: skipped the sitemaps after {MAX_SITEMAPS:,}")
            else:
                given = index.role == "robots" and host_of(child_url) == host_of(url)
                child = Document("listing", private or given, url, index.depth + 1, lastmod=lastmod)
                child.guessed = index.guessed
                documents.put(child_url, child)

    def _choose_sitemaps_or_links(self) -> None:
        documents = self._documents.by_url
        named = [document for document in documents.values() if not document.guessed]
        if any(document.listed for document in named):
            self._documents.drop(url for url, d in documents.items() if d.role == "page")
        elif self.source.url not in documents and not any(
            d.read_at is None or (d.failures and d.passing) for d in named
        ):
            self._documents.put(self.source.url, Document("page", True))

    async def _read_page(self, url: str, document: Document) -> None:
        if (reply := await self._fetch(url, document, None)) is None:
            return
        private = document.private_ok and reply.private
        limit = min(self.source.max_pages or DEFAULT_LINKED_PAGES, MAX_LINKED_PAGES)
        depth = DEFAULT_DEPTH if self.source.depth is None else self.source.depth
        seen = {url}
        if document.depth == 0:  # a site often lives at another name, such as www.
            self._scope = list(dict.fromkeys(map(host_of, (url, reply.url))))
            start = reply.moved_to or url
            await self._add([ListedUrl(start)], private or start == url, limit, found=False)
            seen = {url, start}
        if document.depth < depth and host_of(reply.url) in self._scope:
            links = await self._links(reply, private)
            links = [link for link in links if link not in seen]
            links = [link for link in links if link not in self._documents.by_url]
            await self._add([ListedUrl(link) for link in links], private, limit)
            if document.depth + 1 < depth and self._added < limit:
                for link in links[: max(0, limit - len(self._documents.by_url))]:
                    self._documents.put(link, Document("page", private, None, document.depth + 1))
        document.digest = xxhash.xxh3_64_hexdigest(reply.body)
        if self._added >= limit:  # their links could add nothing
            self._documents.drop(
                u for u, d in self._documents.by_url.items() if d.role == "page" and d.depth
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

        await self._ids.learn(reply, entries, listed, fetch)

    async def _add(
        self, entries: Sequence[ListedUrl], private_ok: bool, limit: int, *, found: bool = True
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
            if left_out:
                self._say(f"{self.source.url}: stopped at {limit:,} pages; see --max-pages")

    def _say(self, message: str) -> None:
        if message not in self._said and len(self._said) < 100:
            self._said.add(message)
            log.warning("Source: %s", message)


def _listing_in(reply: Reply) -> sitemaps.Listing:
    return sitemaps.parse_listing(reply.body, reply.url, reply.headers.get("Content-Type"))


def _links_in(reply: Reply) -> list[ListedUrl]:
    return list(map(ListedUrl, links_of(reply.body, reply.headers.get("Content-Type"), reply.url)))


def _matters(document: Document) -> bool:
    """A broken link is the crawl's to report, and not a fault of the source."""
    return not document.guessed and (document.role != "page" or document.depth == 0)
