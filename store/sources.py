"""The sitemaps, feeds and sites that a crawl keeps rereading."""

import json
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, and_, case, exists, or_, select

from store.bulk import Bulk, among, bulk_insert
from store.database import Database
from store.listings import PageListing, SourceRecord, put_listings, put_records, record_of
from store.pages import add_within, host_ids
from store.rows import CRAWL_ARM, NewPage
from store.schema import copies, hosts, listings, pages, source_records, sources
from store.unlisted import note_listed

FOUND = "found"  # the kind of a source that a run looked up itself, for its signals alone
PINGED = "ping"  # the kind of one that stands for a host's pings
GIVEN = sources.c.kind.not_in((FOUND, PINGED))

_HOSTS_AT_ONCE = 1000
_READING = ("read_at", "next_read", "error", "home_id")
_ADD_FOUND = bulk_insert(sources, "url", "host_id", "home_id", "kind", "notes", on_conflict="skip")
_OPTIONS = ("kind", "depth", "max_pages", "weight", "scope")
_FIND_DATES = Bulk(
    [pages.c.url],
    lambda batch, _: select(pages.c.url, pages.c.lastmod).where(pages.c.url.in_(select(batch))),
)


class SourceEditedError(Exception):
    """The source was removed, or given other options, after it was loaded."""


class NewSource(NamedTuple):
    """A sitemap, feed or site to start following."""

    url: str
    host: str
    kind: str  # sitemap, feed or site
    depth: int | None = None
    max_pages: int | None = None
    weight: float | None = None  # of the pages that it brings
    scope: str | None = None  # JSON. Its keys replace a known source's, and a null removes one


class Source(NamedTuple):
    """A sitemap, feed or site that is followed, and how its last reading went."""

    id: int
    url: str
    host_id: int
    kind: str
    depth: int | None
    max_pages: int | None
    weight: float | None
    read_at: float | None
    next_read: float | None
    error: str | None
    notes: dict[str, Any]
    home_id: int | None  # the host of most of its pages
    scope: str | None = None


class StoredSource(NamedTuple):
    """A source with what the arms have learnt of it."""

    source: Source
    records: dict[int, SourceRecord]  # by arm
    lists_pages: bool


class SourceState(NamedTuple):
    """What decides which worker follows a source that was given."""

    id: int
    kind: str
    host_id: int
    home_id: int | None  # None unless that host has tracked pages
    read_at: float | None  # None until its first read is over


class SourceSummary(NamedTuple):
    """One of the crawl's sources, with its figures if it has any yet."""

    url: str
    kind: str
    read_at: float | None
    recall: float | None
    precision: float | None
    interval: float | None


def add_sources(db: Database, new: Sequence[NewSource]) -> int:
    """Returns how many were new. A known source is read afresh if it is given other options."""

    def add(connection: Connection) -> int:
        hosts = host_ids(connection, (source.host for source in new))
        added = 0
        for source in new:
            options = {n: value for n in _OPTIONS if (value := getattr(source, n)) is not None}
            row = connection.execute(select(sources).where(sources.c.url == source.url)).first()
            options["scope"] = _merged_scope(row.scope if row else None, source.scope)
            if row is None:
                insert = db.upsert(sources).values(url=source.url, host_id=hosts[source.host])
                connection.execute(insert.values(options).on_conflict_do_nothing())
                added += 1
            elif any(getattr(row, name) != value for name, value in options.items()):
                # The pages that it has brought still count towards its limit.
                notes = json.dumps({"added": _source(row).notes.get("added", 0)})
                update = sources.update().where(sources.c.id == row.id).values(options)
                connection.execute(
                    update.values(notes=notes, read_at=None, next_read=None, error=None)
                )
        return added

    return db.write_retrying(add) if new else 0


def stored_options(db: Database, given: Sequence[NewSource]) -> list[NewSource]:
    """Those of these sources that are followed already, with the options that they have now."""
    hosts = {source.url: source.host for source in given}
    with db.read() as connection:
        rows = connection.execute(select(sources).where(GIVEN)).all()
    return [
        NewSource(row.url, hosts[row.url], **{name: getattr(row, name) for name in _OPTIONS})
        for row in rows
        if row.url in hosts
    ]


def _merged_scope(stored: str | None, given: str | None) -> str | None:
    merged = json.loads(stored or "{}") | json.loads(given or "{}")
    kept = {key: value for key, value in merged.items() if value}
    return json.dumps(kept, sort_keys=True) if kept else None


def remove_sources(db: Database, urls: Iterable[str]) -> None:
    with db.write() as connection:
        for url in urls:
            connection.execute(sources.delete().where(sources.c.url == url))


def source_errors(db: Database) -> list[str]:
    """Why sources failed when they were last read. Each message names its URL."""
    query = select(sources.c.error).where(sources.c.error.is_not(None)).order_by(sources.c.id)
    with db.read() as connection:
        return list(connection.scalars(query))


def source_kinds(db: Database) -> dict[str, str]:
    """The kind of each source, by URL."""
    with db.read() as connection:
        rows = connection.execute(select(sources.c.url, sources.c.kind).where(GIVEN))
        return {row.url: row.kind for row in rows}


def summarise_sources(db: Database) -> list[SourceSummary]:
    """A source that was found counts only once it dates some of the crawl's pages."""
    records = source_records.c
    query = (
        select(sources.c.url, records.url, sources.c.kind, sources.c.read_at)
        .add_columns(records.recall, records.precision, records.interval)
        .outerjoin(
            source_records, and_(records.arm == CRAWL_ARM, records.source_id == sources.c.id)
        )
        .where(or_(GIVEN, records.recall.is_not(None)))
        .order_by(sources.c.id)
    )
    with db.read() as connection:
        rows = connection.execute(query)
        return [SourceSummary._make((shown or url, *rest)) for url, shown, *rest in rows]


def source_states(db: Database, arm: int) -> list[SourceState]:
    has_pages = exists().where(
        pages.c.host_id == sources.c.home_id,
        *(copies.c.arm == arm, copies.c.page_id == pages.c.id, copies.c.tracked),
    )
    home_id = case((has_pages, sources.c.home_id))
    query = select(sources.c.id, sources.c.kind, sources.c.host_id, home_id, sources.c.read_at)
    with db.read() as connection:
        return [SourceState._make(row) for row in connection.execute(query.where(GIVEN))]


def find_sources(
    db: Database, arm: int, of_hosts: Collection[int], url_for: Callable[[str], str]
) -> dict[int, int]:
    """The id of each host's found source. A new one's URL follows from one of the host's pages."""
    first_page = (
        select(pages.c.id)
        .where(pages.c.host_id == hosts.c.id)
        .where(
            exists().where(copies.c.arm == arm, copies.c.page_id == pages.c.id, copies.c.tracked)
        )
        .order_by(pages.c.id)
        .limit(1)
        .scalar_subquery()
    )

    def known() -> dict[int, int]:
        query = select(sources.c.host_id, sources.c.id).where(sources.c.kind == FOUND)
        with db.read() as connection:
            rows = connection.execute(query.where(among(sources.c.host_id, of_hosts)))
            return dict(rows.all())

    found = known()
    new = [host_id for host_id in of_hosts if host_id not in found]
    for start in range(0, len(new), _HOSTS_AT_ONCE):  # the crawl waits while the lock is held
        ids = select(first_page).where(among(hosts.c.id, new[start : start + _HOSTS_AT_ONCE]))
        with db.read() as connection:
            firsts = among(pages.c.id, filter(None, connection.scalars(ids)))
            rows = [
                (url_for(p.url), *[p.host_id] * 2, FOUND, json.dumps({"private_ok": p.private_ok}))
                for p in connection.execute(select(pages).where(firsts))
            ]
        db.write_retrying(partial(_ADD_FOUND.run, rows=rows))
    return known() if new else found


def load_sources(db: Database, ids: Collection[int], arms: Collection[int]) -> list[StoredSource]:
    """Those that are still there, in the order of their ids."""
    of_records = among(source_records.c.source_id, ids), among(source_records.c.arm, arms)
    lists = exists().where(listings.c.source_id == sources.c.id).label("lists_pages")
    query = select(sources, lists).where(among(sources.c.id, ids)).order_by(sources.c.id)
    with db.read() as connection:
        found = {
            r.id: StoredSource(_source(r), {}, r.lists_pages) for r in connection.execute(query)
        }
        for row in connection.execute(select(source_records).where(*of_records)):
            found[row.source_id].records[row.arm] = record_of(row)
    return list(found.values())


def load_source(db: Database, source_id: int) -> Source | None:
    with db.read() as connection:
        row = connection.execute(select(sources).where(sources.c.id == source_id)).first()
    return None if row is None else _source(row)


def add_found(
    db: Database, source: Source, found: Sequence[NewPage], now: float, room: int
) -> tuple[int, int]:
    """Track up to `room` new pages. Returns how many were added, and how many were left out.

    Removed pages stay removed, and known pages keep their weight. A date only moves forward, or a
    feed's date of publication and a sitemap's date of change would take turns.
    """

    def add(connection: Connection) -> tuple[int, int]:
        _check_unedited(connection, source)
        dates = dict(_FIND_DATES.fetch(connection, [(page.url,) for page in found]))
        unknown = list(dict.fromkeys(page.url for page in found if page.url not in dates))
        left_out = set(unknown[room:])
        wanted = [
            page._replace(lastmod=max(page.lastmod or 0, dates.get(page.url) or 0) or None)
            for page in found
            if page.url not in left_out
        ]
        return add_within(connection, wanted, now, retrack=False, reweigh=False), len(left_out)

    return db.write_retrying(add)


def save_listings(
    db: Database,
    arm: int,
    source: Source,
    changed: Sequence[PageListing],
    dropped: Collection[int],
    *,
    drop_unlisted: bool = False,
) -> None:
    def save(connection: Connection) -> None:
        _check_unedited(connection, source)
        put_listings(connection, arm, source.id, changed, dropped)
        if drop_unlisted:
            listed = [listing.page_id for listing in changed]
            note_listed(connection, source.id, listed, dropped, time.time())

    db.write_retrying(save)


def save_readings(db: Database, readings: Sequence[tuple[Source, SourceRecord | None]]) -> set[int]:
    """Store how the reading of each source stands. Returns the ids of those edited meanwhile.

    An A/B test stores its records alone, since the source's own row is the crawl's.
    """

    def save(connection: Connection) -> set[int]:
        edited = set()
        for source, record in sorted(readings, key=lambda reading: reading[0].id):
            try:
                _check_unedited(connection, source)
            except SourceEditedError:
                edited.add(source.id)
                continue
            if record is None or record.arm == CRAWL_ARM:
                values = {name: getattr(source, name) for name in _READING}
                update = sources.update().where(sources.c.id == source.id)
                connection.execute(update.values(**values, notes=json.dumps(source.notes)))
        put_records(connection, [r for _, r in readings if r and r.source_id not in edited])
        return edited

    return db.write_retrying(save)


def _check_unedited(connection: Connection, source: Source) -> None:
    names = ("url", *_OPTIONS)
    query = select(*(sources.c[name] for name in names)).where(sources.c.id == source.id)
    row = connection.execute(query.with_for_update()).first()
    if row is None or tuple(row) != tuple(getattr(source, name) for name in names):
        raise SourceEditedError


def _source(row: Row[Any]) -> Source:
    values = {name: getattr(row, name) for name in Source._fields}
    return Source(**values | {"notes": json.loads(row.notes or "{}")})
