"""Where earlier runs left off, so that a restart is neither rude nor a way round the budget."""

from math import inf
from typing import NamedTuple

from sqlalchemy import exists, select

from store.accounts import Account, read_account
from store.database import Database
from store.facts import get_fact, set_fact
from store.reads.matching import RuledValues
from store.run import loading
from store.schema import periods

_STOP = "stop"  # {"at": when the last run's last request had ended; None until it has stopped}


class StartingPoint(NamedTuple):
    """What a run needs to know of the database before it loads any page."""

    revision: int
    totals: loading.Totals
    covered: float  # seconds that the crawler has run for this arm
    last_probe: int  # its number, or 0
    quiet_since: float  # no earlier run, of any arm, has sent a request after this
    account: Account


def begin_run(db: Database, arm: int, rules: RuledValues, now: float) -> StartingPoint:
    """Until `end_run`, the next run will take this one for killed."""
    if stop := get_fact(db, _STOP):
        quiet_since = min(stop["at"] or now, now)
    else:
        with db.read() as connection:
            quiet_since = now if connection.scalar(select(exists().select_from(periods))) else -inf
    set_fact(db, _STOP, {"at": None})
    return StartingPoint(
        revision=loading.revision(db),
        totals=loading.totals(db, arm, rules),
        covered=loading.covered_time(db, arm),
        last_probe=loading.last_probe_number(db, arm) or 0,
        quiet_since=quiet_since,
        account=read_account(db, arm, now),
    )


def end_run(db: Database, now: float) -> None:
    set_fact(db, _STOP, {"at": now})
