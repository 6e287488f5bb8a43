"""Pages that a source with --drop-unlisted has ceased to list, until they are dropped or return."""

from collections.abc import Collection
from math import inf
from typing import NamedTuple

from sqlalchemy import Connection, exists, func, select

from store.bulk import among, bulk_insert
from store.database import Database
from store.rows import CRAWL_ARM
from store.schema import copies, departures, listings, pages, sources

_NOTE = bulk_insert(departures, "page_id", "source_id", "time", on_conflict="skip")

# A feed's listings outlive its entries, and a source that a run found itself adds no pages.
_lister = sources.alias("lister")
_LISTED = exists().where(
    *(listings.c.arm == CRAWL_ARM, listings.c.page_id == departures.c.page_id),
    *(_lister.c.id == listings.c.source_id, _lister.c.kind.in_(("sitemap", "site"))),
)
# As a join, SQLite would walk all tracked copies.
_TRACKED = (
    select(copies.c.tracked)
    .where(copies.c.arm == CRAWL_ARM, copies.c.page_id == departures.c.page_id)
    .scalar_subquery()
)
_WAITING = select(departures.c.page_id).where(
    departures.c.source_id.is_not(None), _TRACKED, ~_LISTED
)


class UnlistedCount(NamedTuple):
    """How many tracked pages a source has ceased to list, and how many it lists still."""

    url: str
    error: str | None
    unlisted: int
    listed: int

    @property
    def lost_most(self) -> bool:
        return self.unlisted > self.listed


def note_listed(
    connection: Connection,
    source_id: int,
    listed: Collection[int],
    unlisted: Collection[int],
    now: float,
) -> None:
    """Inside the transaction that changes the source's listings, so that a kill loses nothing."""
    back = (departures.c.source_id == source_id) & among(departures.c.page_id, listed)
    connection.execute(departures.delete().where(back))
    _NOTE.run(connection, [(page_id, source_id, now) for page_id in unlisted])


def count_unlisted(db: Database, source_id: int | None = None) -> list[UnlistedCount]:
    """For each source that has such pages, or for one."""
    waiting = _WAITING.with_only_columns(departures.c.source_id, func.count().label("pages"))
    if source_id is not None:
        waiting = waiting.where(departures.c.source_id == source_id)
    counts = waiting.group_by(departures.c.source_id).subquery()
    listed = select(func.count()).where(
        listings.c.source_id == sources.c.id, listings.c.arm == CRAWL_ARM
    )
    query = select(sources.c.url, sources.c.error, counts.c.pages, listed.scalar_subquery())
    with db.read() as connection:
        rows = connection.execute(query.join(counts, counts.c.source_id == sources.c.id))
        return sorted(map(UnlistedCount._make, rows))


def unlisted_urls(db: Database, source_id: int | None = None, before: float = inf) -> list[str]:
    query = _WAITING.with_only_columns(pages.c.url).join(pages, pages.c.id == departures.c.page_id)
    if source_id is not None:
        query = query.where(departures.c.source_id == source_id, departures.c.time <= before)
    with db.read() as connection:
        return list(connection.scalars(query.order_by(pages.c.id)))
