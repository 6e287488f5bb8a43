"""Which pages each source lists, the dates that it gives them, and how true those have proved."""

import json
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, and_, or_, select

from store.bulk import Bulk, among, bulk_insert, columns_of, plain_rows
from store.database import Database
from store.rows import CRAWL_ARM
from store.schema import copies, listings, pages, source_records

_ROWS_AT_ONCE = 20_000
_PUT_LISTINGS = bulk_insert(listings, on_conflict="replace")
_PUT_RECORDS = bulk_insert(source_records, on_conflict="replace")
_FIND = Bulk(
    [pages.c.url, *columns_of(listings, "arm", "source_id")],
    lambda batch, _: select(
        *(pages.c.url, pages.c.id, pages.c.host_id, copies.c.checked_at),
        *(listings.c.document, listings.c.date, listings.c.signalled),
    ).select_from(
        batch.join(pages, pages.c.url == batch.c.url)
        .join(copies, and_(copies.c.arm == batch.c.arm, copies.c.page_id == pages.c.id))
        .outerjoin(
            listings,
            and_(
                listings.c.arm == batch.c.arm,
                listings.c.page_id == pages.c.id,
                listings.c.source_id == batch.c.source_id,
            ),
        )
    ),
)
# It only moves forward, or a feed's date of publication and a sitemap's would take turns.
_PUT_LASTMODS = Bulk(
    columns_of(pages, "id", "lastmod"),
    lambda batch, _: (
        pages.update()
        .where(pages.c.id == batch.c.id)
        .where(or_(pages.c.lastmod.is_(None), pages.c.lastmod < batch.c.lastmod))
        .values(lastmod=batch.c.lastmod)
    ),
)


class KnownPage(NamedTuple):
    """One of an arm's pages, and what a source last said of it."""

    id: int
    host_id: int
    checked_at: float | None
    document: int | None  # None if the source does not list it
    date: float | None
    signalled: float | None


class PageListing(NamedTuple):
    """One page in one of a source's documents."""

    page_id: int
    document: int
    date: float | None
    signalled: float | None  # the latest time that the last move of its date can stand for


class SourceRecord(NamedTuple):
    """What one arm has learnt of a source."""

    arm: int
    source_id: int
    url: str  # the source's own or, for one that was found, its sitemap's
    recall: float | None  # None unless it is used as a signal
    precision: float | None
    interval: float | None  # between reads of its most read document
    notes: dict[str, Any]


class PageSignal(NamedTuple):
    """What one of the crawl's sources says of a page, and how far it is believed."""

    url: str
    date: float
    signalled: float | None
    recall: float
    precision: float

    def is_later_than(self, checked_at: float | None) -> bool:
        return bool(self.signalled and checked_at and self.signalled > checked_at)


def find_pages(db: Database, arm: int, source_id: int, urls: Sequence[str]) -> dict[str, KnownPage]:
    with db.read() as connection:
        rows = _FIND.fetch(connection, [(url, arm, source_id) for url in urls])
    return {row[0]: KnownPage._make(row[1:]) for row in rows}


def _of_source(arm: int, source_id: int) -> ColumnElement[bool]:
    return and_(listings.c.source_id == source_id, listings.c.arm == arm)


def listed_in(db: Database, arm: int, source_id: int, document: int) -> set[int]:
    """The ids of a document's pages."""
    query = select(listings.c.page_id).where(
        _of_source(arm, source_id), listings.c.document == document
    )
    with db.read() as connection:
        return set(connection.scalars(query))


def put_listings(
    connection: Connection,
    arm: int,
    source_id: int,
    changed: Sequence[PageListing],
    dropped: Collection[int],
) -> None:
    """Write the rows that are new or have changed, and delete those of the `dropped` pages."""
    _PUT_LISTINGS.run(connection, [(arm, row.page_id, source_id, *row[1:]) for row in changed])
    if arm == CRAWL_ARM:
        _PUT_LASTMODS.run(connection, [(row.page_id, row.date) for row in changed if row.date])
    if dropped:
        gone = and_(_of_source(arm, source_id), among(listings.c.page_id, dropped))
        connection.execute(listings.delete().where(gone))


def dated_pages(db: Database, arm: int, source_id: int) -> dict[int, tuple[list[int], list[int]]]:
    """By document: the ids of the pages that it dates, and of those with a signal to follow."""
    query = (
        select(listings.c.document, listings.c.page_id, listings.c.signalled > copies.c.checked_at)
        .join(copies, and_(copies.c.arm == arm, copies.c.page_id == listings.c.page_id))
        .where(_of_source(arm, source_id), listings.c.date.is_not(None))
    )
    found: dict[int, tuple[list[int], list[int]]] = {}
    with db.read() as connection:
        for rows in plain_rows(connection, query, _ROWS_AT_ONCE):
            for document, page_id, waiting in rows:
                dated, signalled = found.get(document) or found.setdefault(document, ([], []))
                dated.append(page_id)
                if waiting:
                    signalled.append(page_id)
    return found


def put_records(connection: Connection, records: Sequence[SourceRecord]) -> None:
    _PUT_RECORDS.run(connection, [(*record[:-1], json.dumps(record.notes)) for record in records])


def load_record(db: Database, arm: int, source_id: int) -> SourceRecord | None:
    query = select(source_records).where(
        source_records.c.arm == arm, source_records.c.source_id == source_id
    )
    with db.read() as connection:
        row = connection.execute(query).first()
    return None if row is None else record_of(row)


def record_of(row: Row[Any]) -> SourceRecord:
    return SourceRecord._make((*row[:-1], json.loads(row.notes)))


def signals_of(db: Database, page_id: int) -> list[PageSignal]:
    """From each source that the crawl uses as a signal for the page."""
    records = source_records.c
    query = (
        select(
            *(records.url, listings.c.date, listings.c.signalled, records.recall, records.precision)
        )
        .select_from(listings)
        .join(
            source_records,
            and_(records.arm == CRAWL_ARM, records.source_id == listings.c.source_id),
        )
        .where(listings.c.arm == CRAWL_ARM, listings.c.page_id == page_id)
        .where(listings.c.date.is_not(None), records.recall.is_not(None))
        .order_by(records.source_id)
    )
    with db.read() as connection:
        return [PageSignal._make(row) for row in connection.execute(query)]
