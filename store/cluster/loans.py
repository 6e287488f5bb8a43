"""Turns that a worker borrows on other workers' hosts, for a redirect or a source."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import false, select, tuple_
from sqlalchemy.dialects.postgresql import insert

from store.bulk import Bulk, among, columns_of
from store.database import Database
from store.schema import leases, loans, workers

LoanKey = tuple[int, int]  # the borrower's id, and its own number for the loan

_ASK = Bulk(
    columns_of(loans, "borrower_id", "number", "host_id"),
    lambda batch, _: (
        insert(loans)
        .from_select(
            loans.c.keys(),
            # An expelled worker can ask for nothing.
            select(batch, false()).join(workers, workers.c.id == batch.c.borrower_id),
        )
        .on_conflict_do_nothing()
    ),
)


class Loan(NamedTuple):
    """One turn on a host, which a worker has asked of the host's holder."""

    key: LoanKey
    host_id: int
    granted: bool


def exchange(
    db: Database, me: int, wanted: Mapping[int, int], grants: Collection[LoanKey]
) -> list[Loan]:
    """Ask for the `wanted` hosts, by loan number; give back all others; grant; and list.

    Listed are this worker's own loans, and those asked of it. All of it can be repeated.
    """
    of_my_hosts = loans.c.host_id.in_(select(leases.c.host_id).where(leases.c.worker_id == me))
    mine = loans.c.borrower_id == me
    with db.autocommit() as connection:
        _ASK.run(connection, [(me, number, host_id) for number, host_id in wanted.items()])
        if grants:
            chosen = tuple_(loans.c.borrower_id, loans.c.number).in_(list(grants))
            connection.execute(loans.update().where(chosen, of_my_hosts).values(granted=True))
        rows = connection.execute(select(loans).where(mine | of_my_hosts)).all()
        ended = {row.number for row in rows if row.borrower_id == me} - wanted.keys()
        if ended:
            connection.execute(loans.delete().where(mine, among(loans.c.number, ended)))
    return [Loan((row.borrower_id, row.number), row.host_id, row.granted) for row in rows]
