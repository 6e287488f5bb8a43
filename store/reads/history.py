"""The visits and versions that retention has kept of a page."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import func, select

from store.database import Database
from store.rows import CRAWL_ARM
from store.schema import bodies, pages, versions, visits


class VisitRow(NamedTuple):
    """One stored visit to a page."""

    number: int
    time: float
    verdict: str
    gap: float | None
    change_age: float | None
    status: int | None
    probe: bool
    seen_hash: bytes | None  # the start of the hash of the last good bytes
    quiet: float | None  # where signals prompted it: the time that their source vouched for


class VersionRow(NamedTuple):
    """One stored version of a page, without its body."""

    number: int
    time: float
    content_type: str | None
    body_hash: bytes
    size: int


class History(NamedTuple):
    """A page's kept visits and versions, oldest first."""

    visits: list[VisitRow]
    versions: list[VersionRow]


def read_history(db: Database, page_id: int) -> History:
    visit_query = (
        select(*(visits.c[name] for name in VisitRow._fields))
        .where(visits.c.arm == CRAWL_ARM, visits.c.page_id == page_id)
        .order_by(visits.c.number)
    )
    columns = {**dict(versions.c.items()), "size": bodies.c.size}
    version_query = (
        select(*(columns[name] for name in VersionRow._fields))
        .join_from(versions, bodies)
        .where(versions.c.arm == CRAWL_ARM, versions.c.page_id == page_id)
        .order_by(versions.c.number)
    )
    with db.read() as connection:
        return History(
            [VisitRow(*row) for row in connection.execute(visit_query)],
            [VersionRow(*row) for row in connection.execute(version_query)],
        )


def kept_versions(db: Database, urls: Collection[str]) -> set[tuple[str, int]]:
    """The URL and the number of each kept version of some pages."""
    ids = select(pages.c.id).where(pages.c.url.in_(urls)).correlate(None)
    query = (
        select(pages.c.url, versions.c.number)
        .join_from(versions, pages, versions.c.page_id == pages.c.id)
        .where(versions.c.arm == CRAWL_ARM, versions.c.page_id.in_(ids))
    )
    with db.read() as connection:
        return {(url, number) for url, number in connection.execute(query)}


def repeated_bodies(db: Database) -> set[bytes]:
    """The hashes of bodies that more than one version has."""
    query = select(versions.c.body_hash).group_by(versions.c.body_hash).having(func.count() > 1)
    with db.read() as connection:
        return set(connection.scalars(query))
