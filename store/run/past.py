"""Where earlier runs left off, so that a restart is neither rude nor a way round the budget."""

from sqlalchemy import func, select

from store.database import Database
from store.schema import periods


def last_run_ended(db: Database) -> float | None:
    with db.read() as connection:
        ended: float | None = connection.scalar(select(func.max(periods.c.ended_at)))
    return ended


def budget_unspent_since(db: Database, arm: int) -> float | None:
    """The arm's last paid request, or its first run if it has made none. None before any run."""
    last_paid = func.max(periods.c.ended_at).filter(periods.c.paid_requests > 0)
    query = select(func.coalesce(last_paid, func.min(periods.c.started_at)))
    with db.read() as connection:
        since: float | None = connection.scalar(query.where(periods.c.arm == arm))
    return since
