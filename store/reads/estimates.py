"""What the crawl has learnt of its pages' change rates, for plans and charts."""

from typing import NamedTuple

from sqlalchemy import and_, func, select

from store.bulk import columns_of
from store.database import Database
from store.logs.table import LogFigures
from store.reads.pages import TRACKED
from store.rows import KEPT_FRESH, State
from store.schema import copies, hosts, logs, pages

_COPIES = copies.join(pages)
_RATES = (
    select(
        pages.c.url,
        copies.c.rate,
        pages.c.weight,
        hosts.c.name,
        hosts.c.delay,
        copies.c.visits,
        copies.c.changes,
        pages.c.every,
    )
    .select_from(_COPIES.join(hosts))
    .order_by(copies.c.page_id)
)
_VISITED = and_(TRACKED, ~copies.c.paused)
_PLANNED = and_(_VISITED, copies.c.state.in_((*KEPT_FRESH, State.NEW)))
_LEARNT = and_(_VISITED, copies.c.state.in_(KEPT_FRESH), copies.c.rate.is_not(None))
# Knuth's multiplicative hash. Every n-th id could fall on one host of an interleaved list.
_HASH_FACTOR, _HASH_RANGE = 2_654_435_761, 2**32


class StoredRate(NamedTuple):
    """What a plan needs to know of one page."""

    url: str
    rate: float | None  # None where nothing is known yet
    weight: float
    host: str
    delay: float | None  # the host's, as it was last in force
    visits: int = 0
    changes: int = 0
    every: float | None = None  # the sure interval that it was added with


class RateSample(NamedTuple):
    """Some pages that stand for all of a crawl's."""

    pages: list[StoredRate]
    intervals: list[float | None]  # planned between visits, for each of them
    host_pages: dict[str, int]  # how many of each of their hosts' pages they were drawn from
    out_of: int
    all_learnt: bool  # whether each has a copy and a rate


def stored_rates(db: Database) -> list[StoredRate]:
    """Every page that the crawl keeps fresh, or will, in the order of their adding."""
    with db.read() as connection:
        return [StoredRate._make(row) for row in connection.execute(_RATES.where(_PLANNED))]


def logged_rates(db: Database) -> list[tuple[StoredRate, LogFigures]]:
    """Those of `stored_rates` for which imported logs give a rate, with what else those show."""
    query = (
        _RATES.add_columns(*columns_of(logs, *LogFigures._fields))
        .join(logs, logs.c.page_id == pages.c.id)
        .where(_PLANNED, logs.c.requests.is_not(None), logs.c.rate.is_not(None))
    )
    cut = len(StoredRate._fields)
    with db.read() as connection:
        return [
            (StoredRate(*row[:cut]), LogFigures(*row[cut:])) for row in connection.execute(query)
        ]


def sample_rates(db: Database, size: int, *, only_learnt: bool = False) -> RateSample:
    """About `size` of the pages of `stored_rates`, and the same ones each time."""
    wanted = _LEARNT if only_learnt else _PLANNED
    count_by_host = (
        select(pages.c.host_id, func.count())
        .select_from(_COPIES)
        .where(wanted)
        .group_by(pages.c.host_id)
    )
    query = _RATES.add_columns(copies.c.interval, pages.c.host_id, _LEARNT.label("learnt")).where(
        wanted
    )
    with db.read() as connection:
        sizes = {host: count for host, count in connection.execute(count_by_host)}  # noqa: C416
        total = sum(sizes.values())
        if total > size:
            hashed = copies.c.page_id * _HASH_FACTOR % _HASH_RANGE
            query = query.where(hashed < _HASH_RANGE * size // total)
        rows = connection.execute(query).all()
    return RateSample(
        [StoredRate._make(row[: len(StoredRate._fields)]) for row in rows],
        [row.interval for row in rows],
        {row.name: sizes[row.host_id] for row in rows},
        total,
        all(row.learnt for row in rows),
    )
