"""The budget that a crawl has earned and not spent, whether or not anything is running.

An account grows at the budget's rate, up to a limit. Whoever spends takes the requests out before
sending them, so a process that is killed can lose a little budget and never gain any.

unspent = read_account(db, arm, now).at(now, terms).unspent
debit(connection, Debit(arm, now, terms, requests))
"""

from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from store.bulk import columns_of
from store.database import Database
from store.schema import accounts


class Terms(NamedTuple):
    """How an account grows."""

    rate: float  # requests a second
    most: float  # that it can hold


class Account(NamedTuple):
    """The requests that had been earned and not spent at some time."""

    time: float
    unspent: float = 0.0  # below 0 where some were taken out ahead of their time
    rate: float = 0.0  # at which they were earned; 0 if that is not known
    reserve: float = 0.0  # of those unspent, how many visits need for their further requests

    def at(self, now: float, terms: Terms) -> "Account":
        """The account at a later time. What a higher budget has left shrinks with the budget."""
        unspent = self.unspent
        if unspent > 0 and terms.rate < self.rate:
            unspent *= terms.rate / self.rate
        unspent = min(unspent + max(now - self.time, 0.0) * terms.rate, terms.most)
        return Account(max(now, self.time), unspent, terms.rate, self.reserve)


class Debit(NamedTuple):
    """Requests that are about to be sent, or if below 0, that were not sent after all."""

    arm: int
    time: float
    terms: Terms
    requests: float
    reserve: float | None = None  # from now on


_ACCOUNT = select(*columns_of(accounts, *Account._fields))
_OF_ARM = accounts.c.arm == bindparam("of_arm")
_LOCK, _UPDATE = _ACCOUNT.where(_OF_ARM).with_for_update(), accounts.update().where(_OF_ARM)


def read_account(db: Database, arm: int, now: float) -> Account:
    """A crawl begins to earn when this is first called. A time in the future counts as now."""
    new = db.upsert(accounts).values(arm=arm, **Account(now)._asdict()).on_conflict_do_nothing()
    mine = accounts.c.arm == arm

    def read(connection: Connection) -> Account:
        connection.execute(new)
        connection.execute(accounts.update().where(mine, accounts.c.time > now).values(time=now))
        return Account(*connection.execute(_ACCOUNT.where(mine)).one())

    return db.write_retrying(read)


def debit(connection: Connection, taken: Debit) -> None:
    """Inside the caller's write transaction, once `read_account` has made the account."""
    mine = {"of_arm": taken.arm}
    account = Account(*connection.execute(_LOCK, mine).one())
    account = account.at(taken.time, taken.terms)
    reserve = account.reserve if taken.reserve is None else taken.reserve
    account = account._replace(unspent=account.unspent - taken.requests, reserve=reserve)
    connection.execute(_UPDATE, mine | account._asdict())
