"""Pages that leave the crawl with a `gone` event, and that get an `added` one if they come back.

Invariant: no other event is written for a page while it has a row here with a reason.
"""

from collections.abc import Collection

from sqlalchemy import Connection, select

from store import counters
from store.bulk import among, bulk_insert
from store.rows import CRAWL_ARM, State
from store.schema import copies, departures, events

UNLISTED, REMOVED = "unlisted", "removed"

_ENDED = (State.GONE.value, State.MOVED.value)  # the feed has said so already
_PUT = bulk_insert(departures, on_conflict="replace")
_INSERT_EVENTS = bulk_insert(events, "id", "time", "page_id", "kind", "version", "reason")


def announce(connection: Connection, page_ids: Collection[int], reason: str, now: float) -> None:
    _PUT.run(connection, [(page_id, None, now, reason) for page_id in page_ids])
    _write_events(connection, page_ids, "gone", reason, now)


def departed(connection: Connection, page_ids: Collection[int]) -> dict[int, str]:
    """The reason for each of these pages that has left."""
    query = select(departures.c.page_id, departures.c.reason).where(
        among(departures.c.page_id, page_ids), departures.c.reason.is_not(None)
    )
    return {row.page_id: row.reason for row in connection.execute(query)} if page_ids else {}


def welcome_back(connection: Connection, page_ids: Collection[int], now: float) -> None:
    """Whoever deleted these pages must hear of them again, even if they have not changed."""
    if page_ids:
        connection.execute(departures.delete().where(among(departures.c.page_id, page_ids)))
        _write_events(connection, page_ids, "added", None, now)


def _write_events(
    connection: Connection, page_ids: Collection[int], kind: str, reason: str | None, now: float
) -> None:
    query = select(copies.c.page_id, copies.c.version).where(
        copies.c.arm == CRAWL_ARM, among(copies.c.page_id, page_ids), copies.c.state.not_in(_ENDED)
    )
    found = connection.execute(query.order_by(copies.c.page_id))
    told = [(page_id, version or None) for page_id, version in found if version or kind == "gone"]
    first_id = counters.advance(connection, "event", len(told)) - len(told) + 1
    rows = [
        (event_id, now, page_id, kind, version, reason)
        for event_id, (page_id, version) in enumerate(told, first_id)
    ]
    _INSERT_EVENTS.run(connection, rows)
