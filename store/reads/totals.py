"""The crawl as a whole: its counts, and what it spent and measured."""

from collections import Counter
from dataclasses import fields
from typing import Any, NamedTuple

from sqlalchemy import exists, func, select, text

from store.database import Database
from store.reads.census import count_copies, has_tracked_page, tracked_pages
from store.reads.pages import TRACKED
from store.rows import CRAWL_ARM, PAUSED, Period, State
from store.schema import copies, hosts, pages, periods, sources
from store.sources import GIVEN

_SUMMED = [
    field
    for field in fields(Period)
    if field.name not in ("arm", "started_at", "ended_at", "calibration")
]
PERIOD_SUMS = (
    func.min(periods.c.started_at),
    func.max(periods.c.ended_at),
    *(func.sum(periods.c[field.name]) for field in _SUMMED),
)


class SourceFault(NamedTuple):
    """A source whose last reading failed, and why."""

    url: str
    kind: str
    error: str


def is_empty(db: Database) -> bool:
    """True where there is neither a page to visit nor a source that may bring one."""
    with db.read() as connection:
        return not connection.scalar(select(exists().where(TRACKED) | exists().where(GIVEN)))


def has_had_pages(db: Database) -> bool:
    """Removed ones count, since their copies and events are kept."""
    with db.read() as connection:
        return bool(connection.scalar(select(exists().where(copies.c.arm == CRAWL_ARM))))


# Apart, so that an index alone answers each.
_UNWELL = [state.value for state in State if state is not State.OK]
_COUNTS = select(*(count_copies(TRACKED, copies.c.state == state) for state in _UNWELL))


def count_states(db: Database) -> Counter[str]:
    by_state = select(copies.c.state, func.count()).group_by(copies.c.state)
    with db.read() as connection:
        counts = Counter(dict(zip(_UNWELL, connection.execute(_COUNTS).one(), strict=True)))
        counts[State.OK.value] = tracked_pages(connection) - counts.total()
        paused = Counter(dict(connection.execute(by_state.where(copies.c.paused)).all()))
    return counts - paused + Counter({PAUSED: paused.total()})


def pages_remarked(db: Database, detail: str, most: int) -> tuple[list[str], int]:
    """The URLs of some pages that are well but have this detail, and how many there are."""
    found = (TRACKED, text("state = 'ok'"), copies.c.detail == detail)  # as the index has it
    some = select(copies.c.page_id).where(*found).limit(most)
    with db.read() as connection:
        urls = sorted(connection.scalars(select(pages.c.url).where(pages.c.id.in_(some))))
        return urls, connection.scalar(select(func.count()).select_from(copies).where(*found)) or 0


def count_kept_fresh(db: Database) -> int:
    """The pages among which visits are shared: those with a copy, less the gone and the like."""
    troubled = (State.FAILING, State.SUSPECT)
    query = select(func.count()).where(
        TRACKED, ~copies.c.paused, copies.c.state.in_(troubled), copies.c.checked_at.is_not(None)
    )
    counts = count_states(db)
    with db.read() as connection:
        return counts[State.OK] + counts[State.UNSTABLE] + (connection.scalar(query) or 0)


def host_names(db: Database) -> set[str]:
    with db.read() as connection:
        return set(connection.scalars(select(hosts.c.name)))


def international_hosts(db: Database) -> list[str]:
    with db.read() as connection:
        return list(connection.scalars(select(hosts.c.name).where(hosts.c.name.contains("xn--"))))


def host_notes(db: Database) -> dict[str, str | None]:
    """The notes of each host that has a tracked page, by its name."""
    with db.read() as connection:
        query = select(hosts.c.name, hosts.c.notes).where(has_tracked_page(connection))
        return {name: notes for name, notes in connection.execute(query)}  # noqa: C416


def paused_hosts(db: Database, now: float) -> list[tuple[str, float]]:
    """Each host's name and the end of its pause, longest pause first."""
    query = (
        select(hosts.c.name, hosts.c.paused_until)
        .where(hosts.c.paused_until > now)
        .order_by(hosts.c.paused_until.desc(), hosts.c.name)
    )
    with db.read() as connection:
        return [(name, until) for name, until in connection.execute(query)]


def failing_sources(db: Database) -> list[SourceFault]:
    query = (
        select(sources.c.url, sources.c.kind, sources.c.error)
        .where(sources.c.error.is_not(None))
        .order_by(sources.c.id)
    )
    with db.read() as connection:
        return [SourceFault(*row) for row in connection.execute(query)]


def sum_periods(db: Database, *, ended_after: float | None = None) -> Period | None:
    """The periods as one, without their calibration; None where there are none."""
    query = select(*PERIOD_SUMS).where(periods.c.arm == CRAWL_ARM)
    if ended_after is not None:
        query = query.where(periods.c.ended_at > ended_after)
    with db.read() as connection:
        row = connection.execute(query).one()
    return None if row[0] is None else summed_period(CRAWL_ARM, *row)


def last_active(db: Database, arm: int) -> float:
    """When the arm's latest period ended; 0 if it has none."""
    query = select(func.max(periods.c.ended_at)).where(periods.c.arm == arm)
    with db.read() as connection:
        return connection.scalar(query) or 0.0


def summed_period(arm: int, started_at: float, ended_at: float, *sums: Any) -> Period:
    """From the values of PERIOD_SUMS."""
    total = Period(arm, started_at, ended_at)
    for field, value in zip(_SUMMED, sums, strict=True):
        # PostgreSQL sums whole numbers as decimals.
        setattr(total, field.name, int(value) if field.type is int else value)
    return total
