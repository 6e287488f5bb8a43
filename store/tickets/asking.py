"""A client's side: it leaves an order or some answers, and looks for what has become of them."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, and_, case, select

from store.bulk import bulk_insert, columns_of
from store.database import Database
from store.rows import CRAWL_ARM
from store.run.loading import VISITED
from store.schema import answers, copies, pages, ticket_orders, tickets
from store.tickets.rows import LATE, AnswerRow, FilledOrder, TicketOrder, TicketRow

UNKNOWN, DUPLICATE, PENDING = "unknown", "duplicate", "pending"

_REMEMBERED = 3600.0  # an ended ticket, after its expiry; and the order of a client that was killed
_INSERT_ANSWERS = bulk_insert(answers, *AnswerRow._fields, on_conflict="skip")


def place_order(db: Database, order: TicketOrder, now: float) -> None:
    def insert(connection: Connection) -> None:
        long_ago = now - _REMEMBERED
        connection.execute(ticket_orders.delete().where(ticket_orders.c.asked_at < long_ago))
        connection.execute(
            tickets.delete().where(tickets.c.expires < long_ago, tickets.c.result.is_not(None))
        )
        connection.execute(ticket_orders.insert().values(asked_at=now, **order._asdict()))

    db.write_retrying(insert)


def collect(
    db: Database, order: TicketOrder
) -> tuple[FilledOrder, list[tuple[str, TicketRow]]] | None:
    """Each ticket with its page's URL, the earliest first. None until the order is filled."""
    filled = select(ticket_orders.c.id, ticket_orders.c.obstacle).where(
        ticket_orders.c.id == order.id, ticket_orders.c.filled
    )
    issued = (
        select(pages.c.url, *columns_of(tickets, *TicketRow._fields))
        .join_from(tickets, pages)
        .where(tickets.c.order_id == order.id)
        .order_by(tickets.c.not_before, tickets.c.page_id)
        .limit(order.wanted)
    )
    with db.read() as connection:
        if (row := connection.execute(filled).first()) is None:
            return None
        return FilledOrder(*row), [(r[0], TicketRow(*r[1:])) for r in connection.execute(issued)]


def withdraw_order(db: Database, order_id: str) -> None:
    db.write_retrying(
        lambda connection: connection.execute(
            ticket_orders.delete().where(ticket_orders.c.id == order_id)
        )
    )


def hand_in(
    db: Database, given: Sequence[AnswerRow], now: float
) -> list[tuple[str | None, str | None]]:
    """Store those that are the first for an open ticket. Gives each one's URL, and any refusal."""
    query = (
        select(tickets.c.id, pages.c.url, tickets.c.result, tickets.c.expires, answers.c.ticket_id)
        .select_from(tickets.join(pages).outerjoin(answers))
        .where(tickets.c.id.in_({answer.ticket_id for answer in given}))
    )

    def insert(connection: Connection) -> list[tuple[str | None, str | None]]:
        known = {row.id: row for row in connection.execute(query)}
        taken: dict[str, AnswerRow] = {}
        outcomes: list[tuple[str | None, str | None]] = []
        for answer in given:
            if (row := known.get(answer.ticket_id)) is None:
                outcomes.append((None, UNKNOWN))
            elif row.result not in (None, LATE) or row.ticket_id or row.id in taken:
                outcomes.append((row.url, DUPLICATE))
            elif row.result or now > row.expires:
                outcomes.append((row.url, LATE))
            else:
                taken[row.id] = answer
                outcomes.append((row.url, None))
        _INSERT_ANSWERS.run(connection, [taken[key] for key in sorted(taken)])
        return outcomes

    return db.write_retrying(insert)


def results_of(db: Database, ticket_ids: Collection[str]) -> dict[str, str]:
    """Of those that need no more waiting for. A page that has left the crawl may have no worker."""
    result = case(
        (tickets.c.result.is_not(None), tickets.c.result),
        (~VISITED, LATE),
        (answers.c.held, PENDING),
    )
    copy = and_(copies.c.arm == CRAWL_ARM, copies.c.page_id == tickets.c.page_id)
    query = (
        select(tickets.c.id, result)
        .select_from(tickets.join(copies, copy).outerjoin(answers))
        .where(tickets.c.id.in_(ticket_ids))
    )
    with db.read() as connection:
        return {ticket_id: found for ticket_id, found in connection.execute(query) if found}
