"""Running a crawl: take the lock, add what was named, settle the settings, and fetch."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

from scheduler.actions.add import add
from scheduler.actions.alerts import check_alerts
from scheduler.actions.before_fetching import check_settings, warn_of_missed_hosts, with_logins
from scheduler.config import file_mark
from scheduler.content.markup import check_selectors
from scheduler.errors import InputError
from scheduler.fetch.browser.transport import check_browser
from scheduler.inputs.named_pages import read_sources
from scheduler.inputs.text_files import FileName
from scheduler.live.poll import Poll
from scheduler.live.progress import Progress
from scheduler.live.run import crawl as fetch_pages
from scheduler.live.threads import in_background, until_first_ends
from scheduler.plugins import check_policy
from scheduler.records import RunKind
from scheduler.results.stored import StoredCrawl, stored_rules
from scheduler.results.types import OnceSummary
from scheduler.settings import Settings
from store.errors import AlreadyRunningError
from store.reads.totals import is_empty
from store.running import run_lock

log = logging.getLogger("recrawl")


async def run(
    crawl: StoredCrawl,
    sources: Sequence[FileName] = (),
    *,
    once: bool = False,
    may_be_empty: bool = False,
    stop: asyncio.Event | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    **options: object,
) -> OnceSummary | None:
    """Crawl until `stop`, cancellation or the end of the duration. `options` are for this run.

    With `once` it also ends when the accrued budget is spent, and says what it did. It does
    nothing if another run is going, since that one spends the budget. With `may_be_empty`, a crawl
    that is missing or has no pages is no error: the run waits for pages to be added.
    """
    check_settings(chosen := crawl.settings_over({}, fetching=True, **options))
    check_browser(chosen)
    check_policy(chosen.policy)
    stop, kind = stop or asyncio.Event(), RunKind.ONCE if once else RunKind.STEADY
    try:
        with ExitStack() as locks:
            # Reading a large file takes a while, and must not delay a stop.
            prepare = _prepare(crawl, sources, options, locks, may_be_empty)
            settings = await until_first_ends([prepare, stop.wait()])
            if not isinstance(settings, Settings):
                return None
            done = await fetch_pages(
                crawl.db,
                with_logins(settings, crawl.logins),
                kind=kind,
                stop=stop,
                on_progress=on_progress,
                source=_EditedSettings(crawl, options, settings, Poll(crawl.db, stored_rules)),
                may_be_empty=may_be_empty,
            )
    except AlreadyRunningError:
        if not once:
            raise
        log.warning("a crawl is already running on %s, so this run does nothing", crawl.db.name)
        return None
    return done if once else None


async def _prepare(
    crawl: StoredCrawl,
    sources: Sequence[FileName],
    options: dict[str, Any],
    locks: ExitStack,
    may_be_empty: bool,
) -> Settings:
    await check_alerts(crawl.settings_over({}, **options))
    named = await in_background(partial(read_sources, sources))
    db = await asyncio.to_thread(crawl.open, create=bool(sources) or may_be_empty)
    locks.enter_context(run_lock(db))
    for problem in (await in_background(partial(add, crawl, named))).problems:
        log.warning("%s", problem)
    return await in_background(partial(_settle, crawl, options, may_be_empty))


def _settle(crawl: StoredCrawl, options: dict[str, Any], may_be_empty: bool) -> Settings:
    db, settings = crawl.db, crawl.settings(fetching=True, **options)
    if is_empty(db):
        if not may_be_empty:
            raise InputError("the crawl has no pages; add some, as in `recrawl run urls.txt`")
        log.info("the crawl in %s has no pages yet; add some in the dashboard", db.name)
    check_policy(settings.policy)  # which may be the last run's
    warn_of_missed_hosts(db, settings)
    crawl.remember(settings)
    return settings


class _EditedSettings(NamedTuple):
    """Reads a run's settings again, from the places where they were first found."""

    crawl: StoredCrawl
    options: dict[str, Any]
    first: Settings
    rules: Poll[object]  # those in the database

    async def mark(self) -> object:
        return file_mark(self.crawl.config), await self.rules.answer()

    def read(self) -> Settings:
        settings = self.crawl.settings(fetching=True, **self.options)
        check_selectors(settings)
        return settings
