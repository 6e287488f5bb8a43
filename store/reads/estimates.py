"""What the crawl has learnt of its pages' change rates, for planning."""

from typing import NamedTuple

from sqlalchemy import select

from store.database import Database
from store.rows import CRAWL_ARM, State
from store.schema import copies, hosts, pages

_NOT_VISITED = (State.GONE.value, State.MOVED.value, State.DISALLOWED.value)


class StoredRate(NamedTuple):
    url: str
    rate: float | None  # None where nothing is known yet
    weight: float
    host: str
    delay: float | None  # the host's, as it was last in force


def stored_rates(db: Database) -> list[StoredRate]:
    """Every page that the crawl keeps fresh, or will, in the order of their adding."""
    query = (
        select(pages.c.url, copies.c.rate, pages.c.weight, hosts.c.name, hosts.c.delay)
        .join_from(copies, pages)
        .join(hosts)
        .where(copies.c.arm == CRAWL_ARM, copies.c.tracked, copies.c.state.not_in(_NOT_VISITED))
        .order_by(copies.c.page_id)
    )
    with db.read() as connection:
        return [StoredRate._make(row) for row in connection.execute(query)]
