"""The change feed, read from a cursor."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime
from typing import cast

from scheduler.errors import InputError
from scheduler.results.selection import UrlTest
from scheduler.results.types import Change, ChangeKind, GoneReason
from store.database import Database
from store.errors import TransientStoreError
from store.reads.events import EventRow, events_after, last_event_id

POLL_INTERVAL = 0.2
_BATCH = 1000

log = logging.getLogger("recrawl")


class CursorPassedError(InputError):
    """Retention has dropped events that the reader has not seen."""

    def __init__(self, after: int, resume_after: int) -> None:
        super().__init__(
            f"changes {after + 1} to {resume_after} are no longer kept; read the pages afresh "
            f"and go on after {resume_after}, and raise keep_events to keep more"
        )
        self.resume_after = resume_after


def read_changes(db: Database, *, after: int | None = None, limit: int = _BATCH) -> list[Change]:
    """The next changes, from the oldest that is kept if `after` is None."""
    if after is not None and after < 0:
        raise InputError(f"{after} is not a change's id; give the last id that you handled, or 0")
    rows, last_id = events_after(db, after or 0, limit)
    # Ids have no gaps, so a step of more than one is retention's doing.
    resume_after = rows[0].id - 1 if rows else last_id
    if after is not None and resume_after > after:
        raise CursorPassedError(after, resume_after)
    return [change_of(row) for row in rows]


def iterate_changes(
    db: Database, *, after: int | None = None, follow: bool = False, only: UrlTest | None = None
) -> Iterator[Change]:
    for batch in _batches(db, after, follow, only):
        yield from batch
        if not batch:
            time.sleep(POLL_INTERVAL)


async def stream_changes(
    db: Database, *, after: int | None = None, follow: bool = False, only: UrlTest | None = None
) -> AsyncIterator[Change]:
    """`iterate_changes` for an event loop, which it never blocks."""
    batches = _batches(db, after, follow, only)
    while (batch := await asyncio.to_thread(next, batches, None)) is not None:
        for change in batch:
            yield change
        if not batch:
            await asyncio.sleep(POLL_INTERVAL)


def _batches(
    db: Database, after: int | None, follow: bool, only: UrlTest | None
) -> Iterator[list[Change]]:
    """An empty batch means: wait a little. Unless following, it ends where the feed ends now."""
    end = last_event_id(db)
    if after is None and end == 0:
        after = 0
    if after is not None and after > end:
        log.warning("the feed ends at %d, before %d; is that id from another crawl?", end, after)
    while True:
        try:
            batch = wanted = read_changes(db, after=after)
            if only and batch:
                urls = only({change.url for change in batch})
                wanted = [change for change in batch if change.url in urls]
        except TransientStoreError:
            if not follow:
                raise
            batch = wanted = []  # a follower outlasts a restart of the database's server
        if batch:
            after = batch[-1].id
        if wanted or (follow and not batch):
            yield wanted
        if not follow and (not batch or batch[-1].id >= end):
            return


def change_of(row: EventRow) -> Change:
    return Change(
        id=row.id,
        time=datetime.fromtimestamp(row.time, UTC),
        url=row.url,
        kind=cast(ChangeKind, row.kind),
        version=row.version,
        moved_to=row.moved_to,
        reason=cast(GoneReason, row.reason or "http") if row.kind == "gone" else None,
    )
