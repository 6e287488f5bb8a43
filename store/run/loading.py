"""What a run reads when it starts, takes over hosts, or notices edits."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from sqlalchemy import case, func, select

from store import counters
from store.bulk import among, plain_rows
from store.database import Database
from store.reads.matching import RuledValues, sure_rate_under, weight_under
from store.rows import CRAWL_ARM, Copy, Host, Page, RobotsFile, State
from store.schema import copies, hosts, pages, periods, probes, robots

# Where things are in a row of `copy_rows`: Page(*row[PAGE]), Copy(*row[COPY]), and so on.
PAGE = slice(0, len(Page._fields))
TRACKED = PAGE.stop
COPY = slice(TRACKED + 1, TRACKED + 1 + len(Copy._fields))
INTERVAL = COPY.stop
NEXT_VISIT = INTERVAL + 1

# To a run, a paused page is like one that was removed.
VISITED = copies.c.tracked & ~copies.c.paused


class Totals(NamedTuple):
    """The number and the summed weight of an arm's tracked pages, less those that are paused."""

    pages: int
    weight: float
    sure_pages: int = 0  # those that have a sure interval
    sure_rate: float = 0.0  # the visits a second that this costs
    sure_hosts: int = 0  # that they are on


def totals(db: Database, arm: int, rules: RuledValues = RuledValues()) -> Totals:  # noqa: B008
    """Of the pages that the arm tracks, in whatever state."""
    sums, counts = [weight_under(db, rules)], []
    if arm == CRAWL_ARM:  # in an A/B test, the policies decide on every page
        rate = case((copies.c.state == State.MOVED.value, 0.0), else_=sure_rate_under(db, rules))
        sums += [case((rate > 0, 1), else_=0), rate]
        counts.append(func.count(case((rate > 0, pages.c.host_id)).distinct()))
    query = (
        select(func.count(), *(func.coalesce(func.sum(column), 0) for column in sums), *counts)
        .join_from(copies, pages)
        .where(copies.c.arm == arm, VISITED)
    )
    with db.read() as connection:
        return Totals(*tuple[Any, ...](connection.execute(query).one()))


def count_tracked(db: Database, arm: int, host_ids: Collection[int] | None) -> int:
    """The pages that the arm tracks, on these hosts or on all."""
    query = select(func.count()).select_from(copies).where(copies.c.arm == arm, copies.c.tracked)
    if host_ids is not None:
        of_hosts = select(pages.c.id).where(among(pages.c.host_id, host_ids))
        query = query.where(copies.c.page_id.in_(of_hosts))
    with db.read() as connection:
        return connection.execute(query).scalar_one()


def revision(db: Database) -> int:
    """The latest edit of pages. Read it before `copy_rows`, and later ask for what came after."""
    with db.read() as connection:
        return counters.current(connection, "revision")


def load_hosts(db: Database, ids: Collection[int] | None = None) -> list[Host]:
    query = select(*(hosts.c[name] for name in Host._fields)).order_by(hosts.c.id)
    if ids is not None:
        query = query.where(among(hosts.c.id, ids))
    with db.read() as connection:
        return [Host(*row) for row in connection.execute(query)]


def load_robots(db: Database, origins: Collection[str]) -> dict[str, RobotsFile]:
    """Those that are stored, of up to a few thousand origins."""
    with db.read() as connection:
        rows = connection.execute(select(robots).where(robots.c.origin.in_(origins)))
        return {row.origin: RobotsFile(*row) for row in rows}


def copy_rows(
    db: Database,
    arm: int,
    *,
    host_ids: Collection[int] | None = None,
    page_ids: Collection[int] | None = None,
    after_revision: int | None = None,
    chunk: int = 2000,
) -> Iterator[list[tuple[Any, ...]]]:
    """The arm's copies, removed ones too, in order of page id. Flags may come as 0 and 1.

    All chunks show one moment of the database, so read on to the end or close the iterator.
    """
    query = (
        select(
            *(pages.c[name] for name in Page._fields),
            VISITED.label("tracked"),
            *(copies.c[name] for name in Copy._fields),
            copies.c.interval,
            copies.c.next_visit,
        )
        .join_from(copies, pages)
        .where(copies.c.arm == arm)
        .order_by(copies.c.page_id)
    )
    # As subqueries, these make SQLite use the indexes of pages and not scan the arm.
    chosen = pages.alias("chosen")
    if host_ids is not None:
        of_hosts = select(chosen.c.id).where(among(chosen.c.host_id, host_ids))
        query = query.where(copies.c.page_id.in_(of_hosts))
    if page_ids is not None:
        query = query.where(among(copies.c.page_id, page_ids))
    if after_revision is not None:
        edited = select(chosen.c.id).where(chosen.c.revision > after_revision)
        query = query.where(copies.c.page_id.in_(edited))
    with db.read() as connection:
        yield from plain_rows(connection, query, chunk)


def last_probe_number(db: Database, arm: int) -> int | None:
    query = select(func.max(probes.c.number)).where(probes.c.arm == arm)
    with db.read() as connection:
        number: int | None = connection.scalar(query)
    return number


def covered_time(db: Database, arm: int) -> float:
    """Seconds that the crawler has run for this arm."""
    with db.read() as connection:
        total = connection.scalar(select(func.sum(periods.c.covered)).where(periods.c.arm == arm))
    return total or 0.0
