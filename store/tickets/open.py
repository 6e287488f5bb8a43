"""The tickets that await their answers."""

from sqlalchemy import func, select

from store.database import Database
from store.schema import tickets

IS_OPEN = tickets.c.result.is_(None)


def count_open_tickets(db: Database, now: float) -> int:
    with db.read() as connection:
        return connection.scalar(select(func.count()).where(IS_OPEN, tickets.c.expires > now)) or 0


def ticket_expiry(db: Database, page_id: int, now: float) -> float | None:
    """None if the page has no open ticket."""
    query = select(tickets.c.expires).where(IS_OPEN, tickets.c.expires > now)
    with db.read() as connection:
        expires: float | None = connection.scalar(query.where(tickets.c.page_id == page_id))
    return expires
