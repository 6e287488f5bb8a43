"""What keeps pages from being fetched."""

from typing import NamedTuple

from sqlalchemy import and_, func, select

from store.database import Database
from store.reads.pages import TRACKED
from store.rows import CRAWL_ARM, PAUSED, SHOWN_STATES, State
from store.schema import NEVER_FETCHED, copies, hosts, pages


class HostFault(NamedTuple):
    """A host whose latest requests have all failed."""

    name: str
    since: float
    cause: str
    paused_until: float | None
    first_due: float  # of its pages; 0 if one is waiting for its first try


def count_without_copy(db: Database, new: int) -> dict[str, int]:
    """By the state that is shown. `new` pages have none."""
    query = select(copies.c.state, func.count()).group_by(copies.c.state)
    tried = query.where(NEVER_FETCHED, TRACKED, copies.c.paused == False)  # noqa: E712
    paused = query.where(copies.c.paused, copies.c.version == 0)
    with db.read() as connection:
        counts = dict(connection.execute(tried).all())
        counts[PAUSED] = sum(n for _, n in connection.execute(paused))
    return dict.fromkeys(SHOWN_STATES, 0) | counts | {State.NEW.value: new}


def commonest_details(db: Database, state: str, most: int) -> list[tuple[str, int]]:
    """What the pages in a state say of it, and how many say each."""
    query = (
        select(copies.c.detail, func.count())
        .where(TRACKED, copies.c.state == state, ~copies.c.paused, copies.c.detail.is_not(None))
        .group_by(copies.c.detail)
        .order_by(func.count().desc(), copies.c.detail)
    )
    with db.read() as connection:
        return [(detail, count) for detail, count in connection.execute(query.limit(most))]


def host_faults(db: Database) -> list[HostFault]:
    """Of the hosts that have a page to visit. The longest standing comes first."""
    # An outer join fixes SQLite's order: from the host's pages to their copies.
    own = and_(copies.c.arm == CRAWL_ARM, copies.c.page_id == pages.c.id)
    due = func.min(func.coalesce(copies.c.next_visit, 0.0))
    first_due = (
        select(due.filter(copies.c.tracked & ~copies.c.paused))
        .select_from(pages.outerjoin(copies, own))
        .where(pages.c.host_id == hosts.c.id)
        .scalar_subquery()
    )
    query = (
        select(
            hosts.c.name, hosts.c.failing_since, hosts.c.failure, hosts.c.paused_until, first_due
        )
        .where(hosts.c.failing_since.is_not(None))
        .order_by(hosts.c.failing_since, hosts.c.name)
    )
    with db.read() as connection:
        return [HostFault(*row) for row in connection.execute(query) if row[-1] is not None]
