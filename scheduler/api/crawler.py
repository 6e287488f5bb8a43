"""`Crawler`: a crawl in a database, for asyncio programs."""

import asyncio
import os
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from functools import partial
from itertools import islice
from typing import Any, Self, TypedDict, TypeVar, Unpack

from scheduler.actions.add import Added, add
from scheduler.actions.alerts import AlertTrial, send_samples
from scheduler.actions.before_fetching import check_settings
from scheduler.actions.check import check
from scheduler.actions.import_log import Imported, import_logs
from scheduler.actions.pause import pause, resume
from scheduler.actions.preview import preview as preview_adding
from scheduler.actions.remove import remove
from scheduler.actions.run import run
from scheduler.actions.sync.mirror import Synced, sync
from scheduler.actions.tickets.answers import parse_answers
from scheduler.actions.tickets.exchange import next_tickets, record
from scheduler.content.sections import Section, split_sections
from scheduler.errors import InputError
from scheduler.inputs.named_pages import read_sources
from scheduler.live.progress import Progress
from scheduler.live.threads import in_background
from scheduler.results.changes import stream_changes
from scheduler.results.diff import Diff, diff_page
from scheduler.results.documents import page_markdown
from scheduler.results.errors import public_errors
from scheduler.results.explain import Explanation, explain
from scheduler.results.pages import PageInfo, list_pages, stored_body
from scheduler.results.sections import section_finder
from scheduler.results.selection import OneOrMany, Selection, url_test
from scheduler.results.status import read_status
from scheduler.results.stored import StoredCrawl
from scheduler.results.text import compared_text
from scheduler.results.tickets import DEFAULT_COUNT, DEFAULT_LIFE, Recorded, Ticket
from scheduler.results.types import Change, Checked, OnceSummary, Status
from scheduler.rules import RuleBook
from scheduler.units import parse_duration
from scheduler.urls import normalise

T = TypeVar("T")
Duration = str | float | timedelta
Source = str | os.PathLike[str]

_PAGES_AT_ONCE = 1000
_NOT_OPTIONS = {
    "duration": "give it to run()",
    "serve": "run `recrawl serve` beside it",
    "log_format": 'set up the logger "recrawl"',
}


class Options(TypedDict, total=False):
    """The flags of `recrawl run`. A duration may also be seconds; a rate is always text."""

    budget: str | None
    policy: str | None
    objective: str | None
    order: str | None
    sync_points: str | None
    sync_period: Duration | None
    save_up: Duration | None
    first_pass: str | None
    find_sitemaps: str | None
    max_rate: str | None
    address_rate: str | None
    address_rate_private: bool | None
    host_delay: Duration | None
    host_concurrency: int | None
    max_interval: Duration | None
    probe_share: float | None
    seed: int | None
    concurrency: int | None
    user_agent: str | None
    timeout: Duration | None
    max_size: str | int | None
    compare: str | None
    allow_private: bool | None
    hosts: Mapping[str, Mapping[str, Any]] | None
    rules: Sequence[Mapping[str, Any]] | None
    keep_visits: int | None
    keep_versions: int | None
    keep_events: int | None
    lease: Duration | None
    webhook: str | None
    webhook_secret: str | None
    alerts: Sequence[Mapping[str, Any]] | None
    browser: str | None
    browser_sandbox: bool | None
    browser_skip: str | Sequence[str] | None


class Crawler:
    """A crawl, stored in `db`: a file or a SQLAlchemy URL, created when pages are first added.

    An option that is not given comes from RECRAWL_*, then from the file `config` (recrawl.toml),
    then from the crawl's last run. Bad input raises InputError; other failures, RecrawlError.
    """

    def __init__(
        self, db: Source | None = None, *, config: Source | None = None, **options: Unpack[Options]
    ) -> None:
        for name in options.keys() & _NOT_OPTIONS:
            raise InputError(f"{name} is not an option of Crawler; {_NOT_OPTIONS[name]}")
        self._crawl = StoredCrawl(_path(db), _path(config), options)
        check_settings(self._crawl.settings_over({}))
        self._stop: asyncio.Event | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close the database's connections. A later call opens them again."""
        await _in_thread(self._crawl.close)

    async def add(
        self,
        *sources: Source | Iterable[Source],
        sitemaps: Iterable[str] = (),
        feeds: Iterable[str] = (),
        sites: Iterable[str] = (),
        depth: int | None = None,
        max_pages: int | None = None,
        weight: float | None = None,
        every: Duration | None = None,
        tags: str | Iterable[str] = (),
        select: str | None = None,
        sections: Iterable[str] = (),
        include: Iterable[str] = (),
        exclude: Iterable[str] = (),
        strip_params: Iterable[str] = (),
        drop_unlisted: bool | None = None,
        preview: bool = False,
    ) -> Added:
        """Track URLs, and those in files. Nothing is fetched, and a running crawl notices.

        `sitemaps`, `feeds`, `sites` and `sections` are URLs that `run` keeps rereading for pages.
        A `preview` reads them now, stores nothing, and gives the `urls` that would be added.
        """
        named = await asyncio.to_thread(
            read_sources,
            _flat(sources),
            sitemaps=_flat([sitemaps]),
            feeds=_flat([feeds]),
            sites=_flat([sites]),
            depth=depth,
            max_pages=max_pages,
            weight=weight,
            every=every if every is None or isinstance(every, str) else f"{_seconds(every)}s",
            tags=_flat([tags]),
            select=select,
            sections=_flat([sections]),
            include=_flat([include]),
            exclude=_flat([exclude]),
            strip_params=_flat([strip_params]),
            drop_unlisted=drop_unlisted,
        )
        with public_errors():
            if preview:
                return await preview_adding(self._crawl, named)
            return await in_background(partial(add, self._crawl, named))

    async def remove(
        self,
        *sources: Source | Iterable[Source],
        sites: Iterable[str] = (),
        host: str | None = None,
        match: str | Iterable[str] = (),
        tag: str | Iterable[str] = (),
        unlisted: bool = False,
        announce: bool = False,
    ) -> int:
        """Stop tracking pages, sitemaps, feeds or `sites`, and keep what is stored.

        Returns how many pages. Those that a source brought stay tracked. With `announce`, each
        gets a `gone` event.
        """
        named = await asyncio.to_thread(read_sources, _flat(sources), sites=_flat([sites]))
        selection = Selection.of(None, host, match, tag)
        work = partial(remove, self._crawl, named, selection, unlisted=unlisted, announce=announce)
        return (await _in_thread(work)).pages

    async def import_log(self, *logs: Source | Iterable[Source]) -> Imported:
        """Learn change rates from another crawler's logs, and track their pages.

        A log is a file of CSV or JSON Lines. Importing it again changes nothing.
        """
        with public_errors():
            return await in_background(partial(import_logs, self._crawl, _flat(logs)))

    async def run(
        self,
        *sources: Source | Iterable[Source],
        once: bool = False,
        duration: Duration | None = None,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> OnceSummary | None:
        """Crawl until `stop`, cancellation or the end of `duration`, from where it last stopped.

        Any `sources` are added first, and their bad lines logged to the logger "recrawl".
        `on_progress` is called a few times a second, on the event loop, and once at the end.

        With `once`, it spends the budget that has accrued and returns what it did, or None if
        another run is going.
        """
        if self._stop is not None:
            raise InputError("this crawler is already running; stop it first")
        stop = self._stop = asyncio.Event()
        try:
            with public_errors():
                return await run(
                    self._crawl,
                    _flat(sources),
                    once=once,
                    stop=stop,
                    on_progress=on_progress,
                    duration=duration,
                )
        finally:
            self._stop = None

    def stop(self) -> None:
        """Have `run` store what it has and return. Call it on the event loop."""
        if self._stop is not None:
            self._stop.set()

    async def check(
        self,
        *urls: str | Iterable[str],
        host: str | None = None,
        match: OneOrMany = None,
        tag: OneOrMany = None,
        all: bool = False,
        on_progress: Callable[[int, int], None] | None = None,
    ) -> list[Checked]:
        """Visit the selected pages now, outside the budget, and give each one's verdict.

        `on_progress` is told how many pages are done, and of how many.
        """
        selection = Selection.of(_flat(urls), host, match, tag, all)
        with public_errors():
            return await check(self._crawl, selection, on_progress=on_progress)

    async def next(
        self, count: int = DEFAULT_COUNT, *, expires: Duration = DEFAULT_LIFE
    ) -> list[Ticket]:
        """Tickets for your own fetcher: up to `count` pages that are due and paid for.

        Each lasts for `expires` after its `not_before`. Nothing is fetched, so robots.txt is the
        fetcher's duty. The crawl stays loaded between calls, until `close`.
        """
        with public_errors():
            return await next_tickets(self._crawl, count, _seconds(expires))

    async def record(
        self, *answers: Mapping[str, Any] | Iterable[Mapping[str, Any]]
    ) -> list[Recorded]:
        """Say what was fetched: `ticket`, `status`, and `hash`, `body` or `body_file`.

        `headers` and `time` are optional. If one of the answers is malformed, none is recorded.
        """
        given = [a for one in answers for a in ([one] if isinstance(one, Mapping) else one)]
        checked = await asyncio.to_thread(parse_answers, given, files=True)
        with public_errors():
            return await record(self._crawl, checked)

    async def pause(
        self,
        *urls: str | Iterable[str],
        host: str | None = None,
        match: OneOrMany = None,
        tag: OneOrMany = None,
        all: bool = False,
    ) -> int:
        """Send no requests to the selected pages. Returns how many were not paused before."""
        selection = Selection.of(_flat(urls), host, match, tag, all)
        return await _in_thread(lambda: pause(self._crawl, selection)["pages"])

    async def resume(
        self,
        *urls: str | Iterable[str],
        host: str | None = None,
        match: OneOrMany = None,
        tag: OneOrMany = None,
        all: bool = False,
    ) -> int:
        """Visit the selected pages again. Returns how many were paused."""
        selection = Selection.of(_flat(urls), host, match, tag, all)
        return await _in_thread(lambda: resume(self._crawl, selection)["pages"])

    async def changes(
        self,
        *,
        after: int | None = None,
        follow: bool = False,
        sections: bool = False,
        match: str | Iterable[str] = (),
        tag: str | Iterable[str] = (),
    ) -> AsyncIterator[Change]:
        """The change feed past the id `after`. With `follow`, it waits for more for ever.

        With `sections`, each change says which sections of its page it adds and removes. `match`
        and `tag` leave out the changes of other pages.
        """
        db = await _in_thread(lambda: self._crawl.db)
        only = await _in_thread(lambda: url_test(self._crawl, match, tag))
        find = await _in_thread(lambda: section_finder(self._crawl)) if sections else None
        with public_errors():
            async for change in stream_changes(db, after=after, follow=follow, only=only):
                yield await asyncio.to_thread(find, change) if find else change

    async def sync(
        self, directory: Source, *, format: str = "markdown", follow: bool = False
    ) -> Synced:
        """Mirror the crawl in a folder, as "markdown", "text" or "raw", and say what that took.

        With `follow`, it keeps the folder in step until it is cancelled.
        """
        stop = threading.Event()
        passes = sync(self._crawl, os.fspath(directory), format, follow=follow, stop=stop)
        work = asyncio.ensure_future(in_background(lambda: deque(passes, maxlen=1)))
        try:
            with public_errors():
                return (await asyncio.shield(work))[0]
        finally:
            stop.set()
            await asyncio.wait([work])  # so that the folder is free once this returns

    async def status(self, *, since: Duration | None = None) -> Status:
        """What `recrawl status --json` prints."""
        seconds = None if since is None else _seconds(since)
        return await _in_thread(lambda: read_status(self._crawl.db, since=seconds))

    async def test_alerts(self) -> list[AlertTrial]:
        """Send a sample to each alert, and say how each fared."""
        return await send_samples(self._crawl.settings_over({}))

    async def pages(
        self,
        *,
        state: str | Iterable[str] = (),
        host: str | None = None,
        search: str | None = None,
        match: str | Iterable[str] = (),
        tag: str | Iterable[str] = (),
        sort: str = "id",
        reverse: bool = False,
        limit: int | None = None,
    ) -> AsyncIterator[PageInfo]:
        """Each page as `recrawl pages --json` prints it, and with the same filters."""
        crawl = self._crawl
        found = await _in_thread(
            lambda: list_pages(
                crawl.db,
                states=_flat([state]),
                host=host,
                search=search,
                match=match,
                tag=tag,
                rules=RuleBook(crawl.settings()),
                sort=sort,
                descending=reverse,
                limit=limit,
            )
        )
        while batch := await _in_thread(lambda: list(islice(found, _PAGES_AT_ONCE))):
            for page in batch:
                yield page

    async def explain(self, url: str) -> Explanation:
        """What `recrawl explain --json` prints: the page's history, rate and rules."""
        return await _in_thread(lambda: explain(self._crawl.db, url, self._crawl.settings()))

    async def diff(
        self, url: str, *, version: int | None = None, against: int | None = None, context: int = 3
    ) -> Diff:
        """What `recrawl diff --json` prints: the change that made `version`, or the last one.

        With `against`, it starts from that version, and not from the one before.
        """
        crawl = self._crawl
        return await _in_thread(
            lambda: diff_page(
                crawl.db, url, crawl.settings(), version=version, against=against, context=context
            )
        )

    async def body(self, url: str, *, version: int | None = None) -> bytes:
        """The page's stored bytes: the latest, or those of a change's `version`."""
        return await _in_thread(lambda: stored_body(self._crawl.db, url, version=version))

    async def text(self, url: str, *, version: int | None = None) -> str:
        """The text that is compared: by default the main content, without its noise."""
        crawl = self._crawl
        return await _in_thread(
            lambda: compared_text(crawl.db, url, crawl.settings(), version=version)
        )

    async def sections(self, url: str, *, version: int | None = None) -> list[Section]:
        """The page's Markdown in parts to embed, with the ids that `changes` gives them."""
        return split_sections(normalise(url), await self.markdown(url, version=version))

    async def markdown(self, url: str, *, version: int | None = None) -> str:
        """The main content as Markdown, with nothing masked."""
        crawl = self._crawl
        return await _in_thread(lambda: page_markdown(crawl.db, url, crawl.settings(), version))


def _flat(items: Iterable[Any]) -> list[Any]:
    return [
        one for item in items for one in ([item] if isinstance(item, str | os.PathLike) else item)
    ]


def _seconds(duration: Duration) -> float:
    if isinstance(duration, timedelta):
        return duration.total_seconds()
    return parse_duration(duration) if isinstance(duration, str) else duration


def _path(name: Source | None) -> str | None:
    return None if name is None else os.fspath(name)


async def _in_thread(work: Callable[[], T]) -> T:
    with public_errors():
        return await asyncio.to_thread(work)
