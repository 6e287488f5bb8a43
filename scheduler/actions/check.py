"""Visiting some pages now. A run that is going makes the visits; otherwise this starts its own."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from time import time

from scheduler.actions.before_fetching import check_settings, with_logins
from scheduler.errors import InputError
from scheduler.live.run import crawl as fetch_pages
from scheduler.live.schedule.checks import TEST_IS_RUNNING
from scheduler.live.threads import in_background, until_first_ends
from scheduler.records import RunKind
from scheduler.results.pages import REMOVED
from scheduler.results.selection import Selection, select_pages
from scheduler.results.stored import StoredCrawl
from scheduler.results.types import Checked
from scheduler.rules import RuleBook
from scheduler.settings import Settings
from store import checks
from store.database import Database
from store.errors import AlreadyRunningError
from store.rows import PAUSED, State
from store.running import is_running, run_lock

_POLL = 0.2


async def check(
    crawl: StoredCrawl,
    selection: Selection,
    *,
    stop: asyncio.Event | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> list[Checked]:
    """Wait for a visit to each page. After a `stop`, the list has only those that were visited.

    `on_progress` is told how many pages are done, and of how many.
    """
    settings, page_ids = await in_background(partial(_prepare, crawl, selection))
    db, stop = crawl.db, stop or asyncio.Event()
    number = await asyncio.to_thread(checks.ask, db, page_ids, time())

    async def count_open() -> int:
        left = await in_background(partial(checks.count_open, db, number))
        if on_progress:
            on_progress(len(page_ids) - left, len(page_ids))
        return left

    async def keep_counting() -> None:
        while True:
            await asyncio.sleep(_POLL + len(page_ids) / 100_000)
            await count_open()

    try:
        while not stop.is_set() and await count_open():
            if not await in_background(partial(is_running, db)):
                await until_first_ends([_run_checks(db, settings, stop), keep_counting()])
            await asyncio.sleep(_POLL + len(page_ids) / 100_000)
        return await in_background(lambda: [*map(_verdict, checks.checked_rows(db, number))])
    finally:
        await asyncio.to_thread(checks.withdraw, db, number)


def _prepare(crawl: StoredCrawl, selection: Selection) -> tuple[Settings, list[int]]:
    db, settings = crawl.with_pages(), crawl.settings(fetching=True)
    check_settings(settings)
    page_ids = [page.id for page in select_pages(db, selection, RuleBook(settings))]
    return with_logins(settings.model_copy(update={"duration": None}), crawl.logins), page_ids


async def _run_checks(db: Database, settings: Settings, stop: asyncio.Event) -> None:
    with suppress(AlreadyRunningError), run_lock(db):  # then that run makes the visits
        await fetch_pages(db, settings, kind=RunKind.CHECKS, stop=stop)


def _verdict(row: checks.CheckedRow) -> Checked:
    verdict, detail = row.state, row.detail
    if row.obstacle == TEST_IS_RUNNING:
        raise InputError(f"{TEST_IS_RUNNING}, and it must run alone; check again once it has ended")
    if row.paused or not row.tracked:
        verdict, detail = PAUSED if row.tracked else REMOVED, None
    elif row.obstacle:
        verdict, detail = State.FAILING.value, row.obstacle
    elif row.changed is not None and row.state in (State.OK, State.UNSTABLE):
        verdict = "changed" if row.changed else "unchanged"
    return {"url": row.url, "verdict": verdict, "detail": detail}
