"""Where earlier runs left off, so that a restart is neither rude nor a way round the budget."""

from typing import NamedTuple

from sqlalchemy import func, select

from store.database import Database
from store.facts import get_fact, set_fact
from store.run import loading
from store.schema import periods

_SAVINGS = "reserve"


class StartingPoint(NamedTuple):
    """What a run needs to know of the database before it loads any page."""

    revision: int
    totals: loading.Totals
    covered: float  # seconds that the crawler has run for this arm
    last_probe: int  # its number, or 0
    last_run_ended: float | None  # of any arm
    last_paid: float | None  # the arm's last paid request, or its first run if it has made none
    savings: dict[str, float]  # as given to `store_savings`


def read_starting_point(db: Database, arm: int) -> StartingPoint:
    paid_at = func.max(periods.c.ended_at).filter(periods.c.paid_requests > 0)
    since = select(func.coalesce(paid_at, func.min(periods.c.started_at)))
    with db.read() as connection:
        last_paid = connection.scalar(since.where(periods.c.arm == arm))
        last_run_ended = connection.scalar(select(func.max(periods.c.ended_at)))
    return StartingPoint(
        revision=loading.revision(db),
        totals=loading.totals(db, arm),
        covered=loading.covered_time(db, arm),
        last_probe=loading.last_probe_number(db, arm) or 0,
        last_run_ended=last_run_ended,
        last_paid=last_paid,
        savings=load_savings(db),
    )


def load_savings(db: Database) -> dict[str, float]:
    return dict(get_fact(db, _SAVINGS, {}))


def store_savings(db: Database, savings: dict[str, float]) -> None:
    set_fact(db, _SAVINGS, savings)
