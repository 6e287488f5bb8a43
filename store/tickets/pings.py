"""Changes that sites have announced. A host's pings make one source, which is never read."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, and_, select

from store.bulk import Bulk, bulk_insert
from store.database import Database
from store.listings import SourceRecord, put_records
from store.rows import CRAWL_ARM
from store.schema import copies, listings, pages, sources
from store.sources import PINGED

_TICK = 1e-3
_PUT_LISTINGS = bulk_insert(
    listings, "arm", "page_id", "source_id", "document", "date", "signalled", on_conflict="replace"
)
_COPY = and_(copies.c.arm == CRAWL_ARM, copies.c.page_id == pages.c.id)
_FIND = Bulk(
    [pages.c.url],
    lambda batch, _: (
        select(pages.c.host_id, pages.c.id)
        .join(copies, _COPY)
        .where(pages.c.url.in_(select(batch)), copies.c.tracked)
    ),
)


class PingedHost(NamedTuple):
    """The source that stands for one host's pings."""

    source_id: int
    url: str
    host_id: int
    pinged_at: float  # it rises with each ping, in the order of their commits


class PingedPage(NamedTuple):
    """A page that has been announced at some time."""

    page_id: int
    time: float  # of its latest ping
    unvisited: bool  # since then


def store_ping(db: Database, source_url: str, urls: Collection[str], now: float) -> int:
    """The URLs are of one host. Returns how many of them the crawl tracks."""

    def store(connection: Connection) -> int:
        if not (found := _FIND.fetch(connection, [(url,) for url in urls])):
            return 0
        new = db.upsert(sources).values(url=source_url, host_id=found[0][0], kind=PINGED)
        connection.execute(new.on_conflict_do_nothing())
        source = select(sources.c.id, sources.c.read_at).where(sources.c.url == source_url)
        source_id, before = connection.execute(source.with_for_update()).one()
        time = max(now, (before or 0.0) + _TICK)
        connection.execute(sources.update().where(sources.c.id == source_id).values(read_at=time))
        rows = [(CRAWL_ARM, page_id, source_id, 0, time, time) for _, page_id in found]
        _PUT_LISTINGS.run(connection, rows)
        return len(rows)

    return db.write_retrying(store)


def pinged_hosts(db: Database) -> list[PingedHost]:
    query = select(sources.c.id, sources.c.url, sources.c.host_id, sources.c.read_at)
    with db.read() as connection:
        rows = connection.execute(query.where(sources.c.kind == PINGED))
        return [PingedHost._make(row) for row in rows]


def pinged_pages(db: Database, host: PingedHost, after: float) -> list[PingedPage]:
    query = (
        select(listings.c.page_id, listings.c.date, listings.c.date > copies.c.checked_at)
        .join(copies, and_(copies.c.arm == CRAWL_ARM, copies.c.page_id == listings.c.page_id))
        .where(listings.c.source_id == host.source_id, listings.c.arm == CRAWL_ARM)
        .where(listings.c.date > after, listings.c.date <= host.pinged_at)
    )
    with db.read() as connection:
        return [PingedPage._make(row) for row in connection.execute(query)]


def save_records(db: Database, records: Sequence[SourceRecord]) -> None:
    db.write_retrying(lambda connection: put_records(connection, records))
