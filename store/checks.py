"""Visits that a user has asked for, from the asking until each has its answer.

Asking and withdrawing advance the revision, which is how a running crawl notices them.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, and_, case, func, literal, select

from store import counters
from store.bulk import Bulk, among, columns_of
from store.database import Database
from store.rows import CRAWL_ARM, KEPT_FRESH, CheckAnswer
from store.schema import checks, copies, pages

_PAGES_AT_ONCE = 20_000
_LIFETIME = 30 * 86400.0  # of what a killed `check` leaves behind

_WITH_COPIES = checks.join(
    copies, and_(copies.c.arm == CRAWL_ARM, copies.c.page_id == checks.c.page_id)
)
_OPEN = and_(~checks.c.answered, copies.c.tracked, ~copies.c.paused)
_ANSWER = Bulk(
    columns_of(checks, "page_id", "number", "obstacle"),
    lambda batch, _: (
        checks.update()
        .where(checks.c.page_id == batch.c.page_id, checks.c.number <= batch.c.number)
        .where(~checks.c.answered)
        .values(answered=True, obstacle=batch.c.obstacle)
    ),
)


class CheckedRow(NamedTuple):
    """A page that was to be checked, as it stands now."""

    url: str
    tracked: bool
    paused: bool
    state: str
    detail: str | None
    changed: bool | None  # since the asking; None if it had no live copy then
    obstacle: str | None  # why it could not be visited


def ask(db: Database, page_ids: Sequence[int], now: float) -> int:
    """Returns the number of this check."""
    live = copies.c.state.in_(KEPT_FRESH) & (copies.c.version > 0)

    def insert(connection: Connection) -> int:
        number = counters.advance(connection, "revision")
        connection.execute(checks.delete().where(checks.c.asked_at < now - _LIFETIME))
        row = select(
            copies.c.page_id, literal(number), literal(now), case((live, copies.c.changes))
        ).where(copies.c.arm == CRAWL_ARM)
        for start in range(0, len(page_ids), _PAGES_AT_ONCE):
            rows = row.where(among(copies.c.page_id, page_ids[start : start + _PAGES_AT_ONCE]))
            columns = ["page_id", "number", "asked_at", "changes"]
            connection.execute(checks.insert().from_select(columns, rows))
        return number

    return db.write_retrying(insert)


def withdraw(db: Database, number: int) -> None:
    """Forget a check, whether it is finished or not."""

    def delete(connection: Connection) -> None:
        if connection.scalar(
            select(func.count()).where(checks.c.number == number, ~checks.c.answered)
        ):
            counters.advance(connection, "revision")
        connection.execute(checks.delete().where(checks.c.number == number))

    db.write_retrying(delete)


def open_checks(db: Database) -> dict[int, int]:
    """For the id of each page that awaits a visit, the latest check that wants it."""
    query = select(checks.c.page_id, func.max(checks.c.number)).where(~checks.c.answered)
    with db.read() as connection:
        return dict(connection.execute(query.group_by(checks.c.page_id)).all())


def store_answers(connection: Connection, answers: Sequence[CheckAnswer]) -> None:
    _ANSWER.run(connection, [answer[:3] for answer in answers])


def count_open(db: Database, number: int) -> int:
    """A page that is paused or removed needs no visit."""
    query = select(func.count()).select_from(_WITH_COPIES).where(checks.c.number == number, _OPEN)
    with db.read() as connection:
        return int(connection.execute(query).scalar_one())


def checked_rows(db: Database, number: int) -> Iterator[CheckedRow]:
    """In the order of the pages' ids, without those that still await their visits."""
    query = (
        select(
            pages.c.url,
            *columns_of(copies, "tracked", "paused", "state", "detail"),
            copies.c.changes > checks.c.changes,
            checks.c.obstacle,
        )
        .select_from(_WITH_COPIES.join(pages, pages.c.id == checks.c.page_id))
        .where(checks.c.number == number, ~_OPEN)
        .order_by(checks.c.page_id)
    )
    with db.read() as connection:
        yield from map(CheckedRow._make, connection.execute(query))
