"""The change feed."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import select

from store import counters
from store.database import Database
from store.reads.pages import PageFilter, url_conditions
from store.schema import events, pages


class EventRow(NamedTuple):
    """One stored event of the change feed."""

    id: int
    time: float
    url: str
    kind: str
    version: int | None
    moved_to: str | None
    reason: str | None


class FeedSlice(NamedTuple):
    """Some events of the change feed, and the id of the latest that there is."""

    events: list[EventRow]
    last_id: int  # of the whole feed, at the same moment


_EVENTS = select(
    *(pages.c.url if name == "url" else events.c[name] for name in EventRow._fields)
).join_from(events, pages)


def events_after(db: Database, after: int, limit: int) -> FeedSlice:
    with db.read() as connection:
        last_id = counters.current(connection, "event")
        if after >= last_id:
            return FeedSlice([], last_id)
        query = _EVENTS.where(events.c.id > after).order_by(events.c.id).limit(limit)
        return FeedSlice([EventRow(*row) for row in connection.execute(query)], last_id)


def newest_events(
    db: Database,
    limit: int,
    before: int | None = None,
    *,
    kinds: Collection[str] = (),
    of: PageFilter = PageFilter(),  # noqa: B008
) -> list[EventRow]:
    query = _EVENTS if before is None else _EVENTS.where(events.c.id < before)
    if kinds:
        query = query.where(events.c.kind.in_(kinds))
    if narrowing := url_conditions(db, of):  # tried once for each page, and not for each event
        query = query.where(
            events.c.page_id.in_(select(pages.c.id).where(*narrowing).correlate(None))
        )
    with db.read() as connection:
        rows = connection.execute(query.order_by(events.c.id.desc()).limit(limit))
        return [EventRow(*row) for row in rows]


def last_event_id(db: Database) -> int:
    """0 before the first event."""
    with db.read() as connection:
        return counters.current(connection, "event")
