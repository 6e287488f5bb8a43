"""A crawler whose log was imported has copies already, and tickets go on from its last fetches."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import and_, func, select

from store.accounts import Account
from store.bulk import plain_rows
from store.database import Database
from store.rows import CRAWL_ARM, State
from store.schema import accounts, copies, logs

_ROWS_AT_ONCE = 2000


def earn_since_the_log(db: Database, now: float) -> None:
    """If the crawl has no account yet, open one at the time of the last logged fetch."""
    with db.read() as connection:
        if connection.scalar(select(accounts.c.time).where(accounts.c.arm == CRAWL_ARM)):
            return
        last = connection.scalar(select(func.max(logs.c.last_at)))
    if last is not None:
        new = db.upsert(accounts).values(arm=CRAWL_ARM, **Account(min(last, now))._asdict())
        db.write_retrying(lambda connection: connection.execute(new.on_conflict_do_nothing()))


def logged_revisits(db: Database, page_id: int) -> tuple[int, int]:
    """How many the logs have of a page, and how many of them found a change."""
    query = select(logs.c.revisits, logs.c.changes).where(logs.c.page_id == page_id)
    with db.read() as connection:
        revisits, changes = connection.execute(query).first() or (0, 0)
    return revisits or 0, changes or 0


def only_logged(db: Database) -> Iterator[list[tuple[Any, ...]]]:
    """The id and last fetch of each logged page that the crawl itself has never visited."""
    query = (
        select(logs.c.page_id, logs.c.last_at)
        .join(copies, and_(copies.c.arm == CRAWL_ARM, copies.c.page_id == logs.c.page_id))
        .where(copies.c.state == State.NEW.value, logs.c.last_at.is_not(None))
    )
    with db.read() as connection:
        yield from plain_rows(connection, query, _ROWS_AT_ONCE)
