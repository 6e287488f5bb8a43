"""`Crawler`: a crawl in a database, for asyncio programs."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any, Self, TypedDict, Unpack

from scheduler import config as configuration
from scheduler.actions.add import Batch, read_sources, store_batch, with_credentials
from scheduler.actions.checks import check_settings, warn_of_missed_hosts
from scheduler.actions.remove import remove_batch
from scheduler.errors import InputError, RecrawlError
from scheduler.live.crawl import crawl
from scheduler.live.progress import Progress
from scheduler.live.threads import in_background, until_first_ends
from scheduler.results import pages
from scheduler.results.changes import stream_changes
from scheduler.results.status import read_status
from scheduler.results.text import compared_text
from scheduler.results.types import Change, Status
from scheduler.settings import Settings
from scheduler.units import parse_duration
from store.database import Database, open_database
from store.errors import StoreError, UnusableDatabaseError
from store.facts import get_fact, set_fact
from store.rows import CRAWL_ARM
from store.run import loading
from store.running import run_lock
from store.sources import has_sources

log = logging.getLogger("recrawl")

Duration = str | float | timedelta
Source = str | os.PathLike[str]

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
    max_rate: str | None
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
    keep_visits: int | None
    keep_versions: int | None
    keep_events: int | None
    lease: Duration | None
    webhook: str | None
    webhook_secret: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Added:
    added: int
    known: int
    rejected: int
    sources: int  # sitemaps, feeds and sites that were not followed before
    problems: tuple[str, ...]  # why lines were rejected


class Crawler:
    """A crawl, stored in `db`: a file or a SQLAlchemy URL, created when pages are first added.

    An option that is not given comes from RECRAWL_*, then from the file `config` (recrawl.toml),
    then from the crawl's last run. Bad input raises InputError; other failures, RecrawlError.
    """

    def __init__(
        self, db: Source | None = None, *, config: Source | None = None, **options: Unpack[Options]
    ) -> None:
        self._config = None if config is None else os.fspath(config)
        self._options: dict[str, Any] = dict(options)
        for name in self._options.keys() & _NOT_OPTIONS:
            raise InputError(f"{name} is not an option of Crawler; {_NOT_OPTIONS[name]}")
        check_settings(configuration.load_settings(self._options, self._config, fetching=False))
        self._target = configuration.database_target(
            None if db is None else os.fspath(db), self._config
        )
        self._db: Database | None = None
        self._opening = asyncio.Lock()
        self._credentials: dict[str, tuple[str, str]] = {}
        self._stop: asyncio.Event | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close the database's connections. A later call opens them again."""
        db, self._db = self._db, None
        if db is not None:
            await asyncio.to_thread(db.close)

    async def add(
        self,
        *sources: Source | Iterable[Source],
        sitemaps: Iterable[str] = (),
        feeds: Iterable[str] = (),
        sites: Iterable[str] = (),
        depth: int | None = None,
        max_pages: int | None = None,
        weight: float | None = None,
    ) -> Added:
        """Track URLs, and those in files. Nothing is fetched, and a running crawl notices.

        `sitemaps`, `feeds` and `sites` are URLs that `run` keeps rereading for pages.
        """
        batch = await asyncio.to_thread(
            read_sources,
            _flat(sources),
            sitemaps=_flat([sitemaps]),
            feeds=_flat([feeds]),
            sites=_flat([sites]),
            depth=depth,
            max_pages=max_pages,
            weight=weight,
        )
        if not batch.pages and not batch.sources:
            return Added(added=0, known=0, rejected=0, sources=0, problems=())
        with _public_errors():
            return await self._store(await self._database(create=True), batch)

    async def remove(self, *sources: Source | Iterable[Source], sites: Iterable[str] = ()) -> int:
        """Stop tracking pages, sitemaps, feeds or `sites`, and keep what is stored.

        Returns how many pages. Those that a source brought stay tracked.
        """
        batch = await asyncio.to_thread(read_sources, _flat(sources), sites=_flat([sites]))
        with _public_errors():
            return (await asyncio.to_thread(remove_batch, await self._database(), batch)).pages

    async def run(
        self,
        *sources: Source | Iterable[Source],
        duration: Duration | None = None,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> None:
        """Crawl until `stop`, cancellation or the end of `duration`, from where it last stopped.

        Any `sources` are added first, and their bad lines logged to the logger "recrawl".
        `on_progress` is called a few times a second, on the event loop, and once at the end.
        """
        if self._stop is not None:
            raise InputError("this crawler is already running; stop it first")
        given = self._options | {"duration": duration}
        check_settings(configuration.load_settings(given, self._config))
        stop = self._stop = asyncio.Event()
        try:
            with _public_errors(), ExitStack() as locks:
                prepared = await until_first_ends(
                    [self._prepare(_flat(sources), given, locks), stop.wait()]
                )
                if isinstance(prepared, Settings):
                    db = await self._database()
                    await crawl(db, prepared, stop=stop, on_progress=on_progress)
        finally:
            self._stop = None

    def stop(self) -> None:
        """Have `run` store what it has and return. Call it on the event loop."""
        if self._stop is not None:
            self._stop.set()

    async def changes(
        self, *, after: int | None = None, follow: bool = False
    ) -> AsyncIterator[Change]:
        """The change feed past the id `after`. With `follow`, it waits for more for ever."""
        with _public_errors():
            async for change in stream_changes(await self._database(), after=after, follow=follow):
                yield change

    async def status(self, *, since: Duration | None = None) -> Status:
        """What `recrawl status --json` prints."""
        if isinstance(since, str):
            since = parse_duration(since)
        elif isinstance(since, timedelta):
            since = since.total_seconds()
        with _public_errors():
            return await asyncio.to_thread(read_status, await self._database(), since=since)

    async def body(self, url: str, *, version: int | None = None) -> bytes:
        """The page's stored bytes: the latest, or those of a change's `version`."""
        with _public_errors():
            db = await self._database()
            return await asyncio.to_thread(pages.stored_body, db, url, version=version)

    async def text(self, url: str, *, version: int | None = None) -> str:
        """The text that is compared: by default the main content, without its noise."""
        with _public_errors():
            db = await self._database()
            return await asyncio.to_thread(
                lambda: compared_text(
                    db, url, self._settings(db, self._options, fetching=False), version=version
                )
            )

    async def _database(self, *, create: bool = False) -> Database:
        async with self._opening:
            if self._db is None:
                self._db = await asyncio.to_thread(open_database, self._target, create=create)
            return self._db

    def _settings(self, db: Database, given: Mapping[str, Any], *, fetching: bool) -> Settings:
        remembered = get_fact(db, "settings")
        return configuration.load_settings(given, self._config, remembered, fetching=fetching)

    async def _store(self, db: Database, batch: Batch) -> Added:
        self._credentials |= batch.credentials
        counts = await in_background(partial(store_batch, db, batch, time.time()))
        return Added(**counts._asdict(), problems=tuple(batch.messages()))

    async def _prepare(
        self, sources: list[Source], given: Mapping[str, Any], locks: ExitStack
    ) -> Settings:
        batch = await in_background(partial(read_sources, sources))
        db = await self._database(create=bool(sources))
        locks.enter_context(run_lock(db))
        for problem in (await self._store(db, batch)).problems:
            log.warning("%s", problem)
        return await in_background(partial(self._begin_run, db, given))

    def _begin_run(self, db: Database, given: Mapping[str, Any]) -> Settings:
        settings = self._settings(db, given, fetching=True)
        if not loading.totals(db, CRAWL_ARM).pages and not has_sources(db):
            raise InputError("the crawl has no pages; add some, as in `recrawl run urls.txt`")
        warn_of_missed_hosts(db, settings)
        set_fact(db, "settings", configuration.worth_remembering(settings))
        return with_credentials(settings, self._credentials)


def _flat(items: Iterable[Any]) -> list[Any]:
    return [
        one for item in items for one in ([item] if isinstance(item, str | os.PathLike) else item)
    ]


@contextmanager
def _public_errors() -> Iterator[None]:
    try:
        yield
    except UnusableDatabaseError as error:
        raise InputError(str(error)) from error
    except StoreError as error:
        raise RecrawlError(str(error)) from error
