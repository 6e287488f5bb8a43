"""Pausing pages. A paused page stays tracked, with its copy and history, but no run visits it."""

from collections.abc import Sequence
from functools import partial

from sqlalchemy import Connection

from store import counters
from store.bulk import among
from store.database import Database
from store.rows import CRAWL_ARM
from store.schema import copies, pages

_PAGES_IN_A_TRANSACTION = 4096


def set_paused(db: Database, page_ids: Sequence[int], *, paused: bool) -> int:
    """Returns how many of the pages were not so already."""
    starts = range(0, len(page_ids), _PAGES_IN_A_TRANSACTION)
    parts = (page_ids[start : start + _PAGES_IN_A_TRANSACTION] for start in starts)
    return sum(db.write_retrying(partial(_set, page_ids=part, paused=paused)) for part in parts)


def _set(connection: Connection, page_ids: Sequence[int], paused: bool) -> int:
    revision = counters.advance(connection, "revision")
    edited = connection.scalars(
        copies.update()
        .where(copies.c.arm == CRAWL_ARM, among(copies.c.page_id, page_ids))
        .where(copies.c.tracked, copies.c.paused != paused)
        .values(paused=paused)
        .returning(copies.c.page_id)
    ).all()
    connection.execute(pages.update().where(among(pages.c.id, edited)).values(revision=revision))
    return len(edited)
