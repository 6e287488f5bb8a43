"""The sitemaps, feeds and sites that a crawl keeps rereading."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, select

from store.bulk import Bulk
from store.database import Database
from store.pages import add_within, host_ids
from store.rows import NewPage
from store.schema import pages, sources

_OPTIONS = ("kind", "depth", "max_pages", "weight")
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


def add_sources(db: Database, new: Sequence[NewSource]) -> int:
    """Returns how many were new. A known source is read afresh if it is given other options."""

    def add(connection: Connection) -> int:
        hosts = host_ids(connection, (source.host for source in new))
        added = 0
        for source in new:
            options = {n: value for n in _OPTIONS if (value := getattr(source, n)) is not None}
            row = connection.execute(select(sources).where(sources.c.url == source.url)).first()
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


def remove_sources(db: Database, urls: Iterable[str]) -> None:
    with db.write() as connection:
        for url in urls:
            connection.execute(sources.delete().where(sources.c.url == url))


def has_sources(db: Database) -> bool:
    with db.read() as connection:
        return connection.scalar(select(sources.c.id).limit(1)) is not None


def source_errors(db: Database) -> list[str]:
    """Why sources failed when they were last read. Each message names its URL."""
    query = select(sources.c.error).where(sources.c.error.is_not(None)).order_by(sources.c.id)
    with db.read() as connection:
        return list(connection.scalars(query))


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
    names = ("url", *_OPTIONS)
    query = select(*(sources.c[name] for name in names)).where(sources.c.id == source.id)
    row = connection.execute(query.with_for_update()).first()
    if row is None or tuple(row) != tuple(getattr(source, name) for name in names):
        raise SourceEditedError


def _source(row: Row[Any]) -> Source:
    values = {name: getattr(row, name) for name in Source._fields}
    return Source(**values | {"notes": json.loads(row.notes or "{}")})
