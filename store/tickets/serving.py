"""The side of the process that holds the planner: it fills the orders and takes the answers."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, exists, func, or_, select

from store.bulk import Bulk, among, bulk_insert, bulk_update, columns_of
from store.database import Database
from store.schema import answers, ticket_orders, tickets
from store.tickets.open import IS_OPEN
from store.tickets.rows import AnswerRow, FilledOrder, TicketOrder, TicketRow

_CLAIM_LASTS = 10.0  # after which its worker is taken for dead

_ORDERS = (
    select(*columns_of(ticket_orders, *TicketOrder._fields))
    .where(~ticket_orders.c.filled)
    .order_by(ticket_orders.c.asked_at)
)
_ANSWERED = (
    select(tickets.c.page_id)
    .select_from(answers.join(tickets))
    .where(IS_OPEN)
    .order_by(answers.c.time)
)
_PUT_TICKETS = bulk_insert(tickets, *TicketRow._fields, on_conflict="replace")
_FILL = bulk_update(ticket_orders, "obstacle", "filled")
_DROP_ANSWERS = Bulk(
    [answers.c.ticket_id],
    lambda batch, _: answers.delete().where(answers.c.ticket_id.in_(select(batch))),
)


class Waiting(NamedTuple):
    """What clients have left, and nobody has dealt with."""

    orders: list[TicketOrder]
    answered: list[int]  # page ids


def waiting(db: Database) -> Waiting:
    with db.read() as connection:
        orders = [TicketOrder(*row) for row in connection.execute(_ORDERS)]
        return Waiting(orders, list(connection.scalars(_ANSWERED)))


def claim(db: Database, orders: Sequence[TicketOrder], now: float) -> list[TicketOrder]:
    """Those of the orders that no other worker is filling."""
    taken_at = ticket_orders.c.taken_at
    update = (
        ticket_orders.update()
        .where(ticket_orders.c.id.in_([order.id for order in orders]), ~ticket_orders.c.filled)
        .where(or_(taken_at.is_(None), func.abs(taken_at - now) > _CLAIM_LASTS))
        .values(taken_at=now)
        .returning(ticket_orders.c.id)
    )
    won = db.write_retrying(lambda connection: set(connection.scalars(update)))
    return [order for order in orders if order.id in won]


def read_answers(db: Database, ticket_ids: Collection[str]) -> dict[str, AnswerRow]:
    query = select(*columns_of(answers, *AnswerRow._fields))
    with db.read() as connection:
        rows = connection.execute(query.where(answers.c.ticket_id.in_(ticket_ids)))
        return {row.ticket_id: AnswerRow(*row) for row in rows}


def hold_answers(db: Database) -> None:
    """Tell their clients that they are kept for a later run."""
    with db.read() as connection:
        if not connection.scalar(select(exists().where(~answers.c.held))):
            return
    db.write_retrying(lambda connection: connection.execute(answers.update().values(held=True)))


def load_tickets(
    db: Database, host_ids: Collection[int] | None
) -> tuple[list[TicketRow], dict[int, float]]:
    """These hosts' open tickets, and the last turn that any ticket has on each."""
    of_hosts = () if host_ids is None else (among(tickets.c.host_id, host_ids),)
    still_open = select(*columns_of(tickets, *TicketRow._fields)).where(IS_OPEN, *of_hosts)
    turns = select(tickets.c.host_id, func.max(tickets.c.not_before)).where(*of_hosts)
    with db.read() as connection:
        rows = [TicketRow(*row) for row in connection.execute(still_open)]
        return rows, dict(connection.execute(turns.group_by(tickets.c.host_id)).all())


def store_tickets(
    connection: Connection, rows: Collection[TicketRow], filled: Sequence[FilledOrder]
) -> None:
    _PUT_TICKETS.run(connection, list(rows))
    _DROP_ANSWERS.run(connection, [(row.id,) for row in rows if row.result])
    _FILL.run(connection, [(*order, True) for order in filled])
