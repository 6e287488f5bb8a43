"""The sitemaps, feeds and sites that a crawl keeps rereading."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, func, select

from store.bulk import Bulk
from store.database import Database
from store.pages import add_within, host_ids
from store.rows import NewPage
from store.schema import pages, sources

_FIND_DATES = Bulk(
    [pages.c.url],
    lambda batch, _: select(pages.c.url, pages.c.lastmod).where(pages.c.url.in_(select(batch))),
)


class SourceEditedError(Exception):
    """The source was removed, or given other options, after it was loaded."""


class NewSource(NamedTuple):
    url: str
    host: str
    kind: str  # sitemap, feed or site
    depth: int | None = None
    max_pages: int | None = None
    weight: float | None = None  # of the pages that it brings


class Source(NamedTuple):
    id: int
    url: str
    host_id: int
    kind: str
    depth: int | None
    max_pages: int | None
    read_at: float | None
    next_read: float | None
    error: str | None
    notes: dict[str, Any]


def add_sources(db: Database, new: Sequence[NewSource]) -> int:
    """Returns how many were new. A known source with other options is read afresh."""

    def add(connection: Connection) -> int:
        hosts = host_ids(connection, (source.host for source in new))
        added = 0
        for source in new:
            row = connection.execute(select(sources).where(sources.c.url == source.url)).first()
            known = None if row is None else _source(row)
            if known is None:
                added += 1
            elif (source := _merged(source, known)) == _as_new(known, source.host):
                continue
            brought = known.notes.get("added", 0) if known else 0
            values = {
                "kind": source.kind,
                "depth": source.depth,
                "max_pages": source.max_pages,
                "notes": json.dumps({"weight": source.weight, "added": brought}),
                "read_at": None,
                "next_read": None,
                "error": None,
            }
            insert = db.upsert(sources).values(url=source.url, host_id=hosts[source.host], **values)
            connection.execute(insert.on_conflict_do_update(index_elements=["url"], set_=values))
        return added

    return db.write_retrying(add) if new else 0


def remove_sources(db: Database, urls: Iterable[str]) -> None:
    with db.write() as connection:
        for url in urls:
            connection.execute(sources.delete().where(sources.c.url == url))


def has_sources(db: Database) -> bool:
    with db.read() as connection:
        return connection.scalar(select(sources.c.id).limit(1)) is not None


def source_kinds(db: Database) -> dict[str, str]:
    """The kind of each source, by URL."""
    with db.read() as connection:
        rows = connection.execute(select(sources.c.url, sources.c.kind))
        return {row.url: row.kind for row in rows}


def read_times(db: Database) -> dict[int, float | None]:
    """When each source was last read, by id. None until its first read is over."""
    with db.read() as connection:
        rows = connection.execute(select(sources.c.id, sources.c.read_at))
        return {row.id: row.read_at for row in rows}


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


def save_reading(db: Database, source: Source) -> None:
    """Store the times, error and notes of a source."""
    values = {name: getattr(source, name) for name in ("read_at", "next_read", "error")}
    values["notes"] = json.dumps(source.notes)

    def save(connection: Connection) -> None:
        _check_unedited(connection, source)
        connection.execute(sources.update().where(sources.c.id == source.id).values(values))

    db.write_retrying(save)


def _check_unedited(connection: Connection, source: Source) -> None:
    # The notes can be megabytes long, and all but their start is left unread.
    names = ("url", "kind", "depth", "max_pages")
    query = select(*(sources.c[name] for name in names), func.substr(sources.c.notes, 1, 60))
    row = connection.execute(query.where(sources.c.id == source.id).with_for_update()).first()
    weight = json.dumps({"weight": source.notes.get("weight")})[:-1]
    if (
        row is None
        or tuple(row[:-1]) != tuple(getattr(source, name) for name in names)
        or not row[-1].startswith((weight + ",", weight + "}"))
    ):
        raise SourceEditedError


def _source(row: Row[Any]) -> Source:
    values = {name: getattr(row, name) for name in Source._fields}
    return Source(**values | {"notes": json.loads(row.notes or "{}")})


def _as_new(source: Source, host: str) -> NewSource:
    weight = source.notes.get("weight")
    return NewSource(source.url, host, source.kind, source.depth, source.max_pages, weight)


def _merged(new: NewSource, known: Source) -> NewSource:
    """Options that are not given again stay as they were."""
    given = {name: value for name, value in new._asdict().items() if value is not None}
    return _as_new(known, new.host)._replace(**given)
