"""Queries for charts and tables of a whole crawl. Each returns few rows however large it is."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, and_, case, func, select

from store.database import Database
from store.reads.totals import PERIOD_SUMS, summed_period
from store.rows import CALIBRATION_BINS, CRAWL_ARM, KEPT_FRESH, Period
from store.run.loading import VISITED
from store.schema import copies, hosts, pages, periods

HOST_ORDERS: dict[str, ColumnElement[Any]] = {
    "requests": hosts.c.requests.desc(),
    "errors": hosts.c.errors.desc(),
    "name": hosts.c.name.asc(),
}


class HostRow(NamedTuple):
    """A host with the number of its pages and the visits planned for them."""

    name: str
    requests: int
    errors: int
    delay: float | None
    paused_until: float | None
    notes: str | None
    pages: int
    planned_rate: float | None  # visits a second


class HostList(NamedTuple):
    """One part of the list of hosts, with the requests of them all."""

    rows: list[HostRow]
    requests: int  # of all hosts


def timeline(
    db: Database, slots: int, *, ended_after: float | None = None, arm: int = CRAWL_ARM
) -> list[Period]:
    """An arm's periods summed in at most `slots` equal stretches of time, oldest first."""
    start, end = func.min(periods.c.started_at), func.max(periods.c.ended_at)
    with db.read() as connection:
        first, last = connection.execute(_periods(arm, ended_after, start, end)).one()
        if first is None:
            return []
        middle = (periods.c.started_at + periods.c.ended_at) / 2
        slot = func.floor((middle - first) / (max(last - first, 1e-3) * 1.0001 / slots))
        query = _periods(arm, ended_after, slot.label("slot"), *PERIOD_SUMS)
        rows = connection.execute(query.group_by("slot").order_by("slot")).all()
    return [summed_period(arm, *row[1:]) for row in rows]


def calibration(db: Database, *, ended_after: float | None = None) -> list[list[float]]:
    """As `Period.calibration`, summed."""
    query = _periods(CRAWL_ARM, ended_after, periods.c.calibration)
    with db.read() as connection:
        tables = [table for table in connection.scalars(query) if table]
    return [
        [sum(table[row][column] for table in tables) for column in range(3)]
        for row in range(CALIBRATION_BINS)
    ]


def list_hosts(
    db: Database,
    now: float,
    *,
    search: str = "",
    also: Collection[str] = (),
    order: str = "requests",
    limit: int,
    offset: int = 0,
) -> HostList:
    """In the order of requests, those in trouble come first. `also` are found whatever `search`."""
    troubled = (hosts.c.paused_until > now) | hosts.c.failing_since.is_not(None)
    keys = [case((troubled, 0), else_=1)] if order == "requests" else []
    query = (
        select(hosts.c.id, *(hosts.c[name] for name in HostRow._fields[:-2]))
        .where(_named_like(search, also))
        .order_by(*keys, HOST_ORDERS[order], hosts.c.name)
    )
    with db.read() as connection:
        found = connection.execute(query.limit(limit).offset(offset)).all()
        loads = connection.execute(_loads([row.id for row in found]))
        load_of = {host: (int(count), planned) for host, count, planned in loads}
        requests = connection.scalar(select(func.sum(hosts.c.requests)))
    rows = [HostRow._make((*row[1:], *load_of.get(row.id, (0, None)))) for row in found]
    return HostList(rows, int(requests or 0))


def count_hosts(db: Database, search: str = "", also: Collection[str] = ()) -> int:
    query = select(func.count()).where(_named_like(search, also))
    with db.read() as connection:
        return connection.execute(query).scalar_one()


def _named_like(search: str, also: Collection[str]) -> ColumnElement[bool]:
    return hosts.c.name.icontains(search, autoescape=True) | hosts.c.name.in_(also)


def _loads(host_ids: list[int]) -> Select[Any, Any, Any]:
    # An outer join fixes SQLite's order: from the hosts' pages to their copies.
    joined = pages.outerjoin(
        copies, and_(copies.c.arm == CRAWL_ARM, copies.c.page_id == pages.c.id)
    )
    planned = and_(VISITED, copies.c.state.in_(KEPT_FRESH), copies.c.interval > 0)
    return (
        select(
            pages.c.host_id,
            func.count().filter(copies.c.tracked),
            func.sum(1.0 / copies.c.interval).filter(planned),
        )
        .select_from(joined)
        .where(pages.c.host_id.in_(host_ids))
        .group_by(pages.c.host_id)
    )


def _periods(
    arm: int, ended_after: float | None, *columns: ColumnElement[Any]
) -> Select[*tuple[Any, ...]]:
    query = select(*columns).where(periods.c.arm == arm)
    return query if ended_after is None else query.where(periods.c.ended_at > ended_after)
