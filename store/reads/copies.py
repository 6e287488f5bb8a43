"""The copies that a mirror of the crawl holds."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from sqlalchemy import func, select

from store import counters
from store.bulk import among
from store.database import Database
from store.reads.pages import PageRow, page_rows
from store.rows import CRAWL_ARM, State
from store.schema import copies, versions

_BATCH = 1000


class LiveCopy(NamedTuple):
    """A tracked page that has neither gone nor moved, and its latest version."""

    page: PageRow
    time: float
    body_hash: bytes


def live_copies(db: Database) -> Iterator[LiveCopy]:
    ended = (State.GONE, State.MOVED)
    pages = (page for page in page_rows(db) if page.version and page.state not in ended)
    query = select(versions.c.page_id, versions.c.number, versions.c.time, versions.c.body_hash)
    query = query.where(versions.c.arm == CRAWL_ARM).order_by(versions.c.page_id, versions.c.number)
    while batch := {page.id: page for page in islice(pages, _BATCH)}:
        with db.read() as connection:
            rows = connection.execute(query.where(among(versions.c.page_id, list(batch))))
            latest = {row.page_id: row for row in rows}
        for page_id, number, time, body_hash in latest.values():
            yield LiveCopy(batch[page_id]._replace(version=number), time, body_hash)


def edit_marks(db: Database) -> tuple[int, ...]:
    """Numbers that rise with each event, each edit of the pages, and each version stored."""
    stored = select(func.sum(copies.c.version)).where(copies.c.arm == CRAWL_ARM)
    with db.read() as connection:
        counts = [counters.current(connection, name) for name in ("event", "revision")]
        return (*counts, connection.scalar(stored) or 0)
