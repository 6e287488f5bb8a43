"""Orders, tickets and answers as the rest of the program sees them. See `schema.py`."""

from typing import NamedTuple

LATE = "late"  # the result of a ticket that ended without its answer


class TicketOrder(NamedTuple):
    """A client's wish for some tickets."""

    id: str
    wanted: int
    life: float
    ahead: float


class FilledOrder(NamedTuple):
    """The end of an order. Its tickets, if it got any, have been stored before."""

    id: str
    obstacle: str | None = None


class TicketRow(NamedTuple):
    """One visit that another crawler is to make. Storing it again replaces it."""

    id: str
    order_id: str
    page_id: int
    host_id: int
    purpose: str
    paid: bool
    issued_at: float
    not_before: float
    expires: float
    etag: bytes | None
    last_modified: bytes | None
    draws: int = 0
    result: str | None = None


class AnswerRow(NamedTuple):
    """What another crawler got for a ticket."""

    ticket_id: str
    time: float
    status: int
    headers: str
    body: bytes | None
    hash: bytes | None
    url: str | None
    error: str | None
