"""Lists of pages, and one page with all that is kept of it."""

from array import array
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, and_, case, exists, func, select

from store.bulk import among
from store.database import Database
from store.reads.matching import (
    RuledValues,
    UrlFilter,
    UrlSearch,
    conditions,
    found_by,
    weight_under,
)
from store.rows import CRAWL_ARM, PAUSED, State
from store.schema import copies, hosts, pages

GIVEN_UP = (State.GONE, State.MOVED, State.DISALLOWED)  # no plan or rate holds for these
TRACKED = and_(copies.c.arm == CRAWL_ARM, copies.c.tracked == True)  # noqa: E712
_SHOWN_STATE = case((copies.c.paused, PAUSED), else_=copies.c.state)
_UNVISITED = copies.c.paused | (copies.c.state == State.DISALLOWED)

SORT_COLUMNS = {
    "id": pages.c.id,
    "url": pages.c.url,
    "state": _SHOWN_STATE,
    "weight": pages.c.weight,
    "rate": case((copies.c.state.not_in(GIVEN_UP), copies.c.rate)),
    "visits": copies.c.visits,
    "changes": copies.c.changes,
    "checked": copies.c.checked_at,
    "changed": copies.c.changed_at,
    "next": case((~_UNVISITED, copies.c.next_visit)),
}
_BATCH = 1000


class PageRow(NamedTuple):
    """A page together with the crawl's copy of it."""

    id: int
    url: str
    host: str
    weight: float
    tracked: bool
    state: str
    detail: str | None
    version: int
    visits: int
    changes: int
    failures: int
    checked_at: float | None
    changed_at: float | None
    rate: float | None
    interval: float | None
    next_visit: float | None
    every: float | None = None
    tags: str | None = None
    selector: str | None = None
    paused: bool = False
    host_paused_until: float | None = None


class PageFilter(NamedTuple):
    """Which pages a listing takes in."""

    states: Collection[str] = ()
    host: str | None = None
    search: UrlSearch | None = None
    urls: UrlFilter = UrlFilter()


class Surroundings(NamedTuple):
    """What is known of one page besides its row."""

    notes: str | None
    host_notes: str | None
    host_delay: float | None
    host_failure: str | None  # why its latest requests failed, if they did
    period: float | None  # between its changes, if its visits are timed by that


_PAGES = pages.join(copies, and_(copies.c.arm == CRAWL_ARM, copies.c.page_id == pages.c.id))
_ROWS: Select[*tuple[Any, ...]] = select(
    pages.c.id,
    pages.c.url,
    hosts.c.name,
    pages.c.weight,
    *((copies if name in copies.c else pages).c[name] for name in PageRow._fields[4:-1]),
    hosts.c.paused_until,
).select_from(_PAGES.join(hosts))


def find_page(db: Database, url: str) -> tuple[PageRow, Surroundings] | None:
    """A page by its normal URL, even one that was removed."""
    failure = case((hosts.c.failing_since.is_not(None), hosts.c.failure))
    query = _ROWS.add_columns(
        copies.c.notes, hosts.c.notes, hosts.c.delay, failure, copies.c.period
    )
    with db.read() as connection:
        row = connection.execute(query.where(pages.c.url == url)).first()
    if row is None:
        return None
    width = len(PageRow._fields)
    return PageRow(*row[:width]), Surroundings(*row[width:])


def rows_by_url(
    db: Database, urls: Sequence[str], wanted: PageFilter | None = None
) -> dict[str, PageRow]:
    """Those of these pages that pass the filter; without one, removed pages too."""
    query = _ROWS if wanted is None else _narrowed(db, _ROWS, wanted)
    found = {}
    with db.read() as connection:
        for start in range(0, len(urls), _BATCH):
            for row in connection.execute(
                query.where(pages.c.url.in_(urls[start : start + _BATCH]))
            ):
                found[row.url] = PageRow(*row)
    return found


def has_copies(db: Database) -> bool:
    with db.read() as connection:
        return bool(connection.scalar(select(exists().where(TRACKED, copies.c.version > 0))))


def count_pages(db: Database, wanted: PageFilter) -> int:
    with db.read() as connection:
        query = _narrowed(db, select(func.count()).select_from(_PAGES), wanted)
        return int(connection.execute(query).scalar_one())


def page_rows(
    db: Database,
    wanted: PageFilter = PageFilter(),  # noqa: B008
    *,
    sort: str = "id",
    descending: bool = False,
    limit: int | None = None,
    offset: int = 0,
    rules: RuledValues = RuledValues(),  # noqa: B008
) -> Iterator[PageRow]:
    """Tracked pages, each once, even while a run moves them up and down the order."""
    column = weight_under(db, rules) if sort == "weight" else SORT_COLUMNS[sort]
    key = column.desc() if descending else column.asc()
    order = [key] if sort in ("id", "url") else [key.nulls_last(), pages.c.id]
    query = _narrowed(db, select(pages.c.id).select_from(_PAGES), wanted)
    query = query.order_by(*order).limit(limit).offset(offset)
    with db.read() as connection:
        ids = array("q", connection.scalars(query.execution_options(yield_per=10 * _BATCH)))
    for start in range(0, len(ids), _BATCH):
        batch = ids[start : start + _BATCH]
        with db.read() as connection:
            found = connection.execute(_ROWS.where(among(pages.c.id, batch))).all()
        rows = {row[0]: PageRow(*row) for row in found}
        yield from (rows[page_id] for page_id in batch if page_id in rows)


def _narrowed(db: Database, query: Select[Any], wanted: PageFilter) -> Select[Any]:
    query = query.where(copies.c.tracked, *url_conditions(db, wanted))
    if wanted.states:
        in_state = copies.c.state.in_(wanted.states) & ~copies.c.paused
        query = query.where(in_state | copies.c.paused if PAUSED in wanted.states else in_state)
    return query


def url_conditions(db: Database, wanted: PageFilter) -> list[ColumnElement[bool]]:
    """All of the filter but its states."""
    found = conditions(db, wanted.urls)
    if wanted.host is not None:
        host_id = select(hosts.c.id).where(hosts.c.name == wanted.host).correlate(None)
        found.append(pages.c.host_id == host_id.scalar_subquery())
    if wanted.search:
        found.append(found_by(wanted.search))
    return found


def own_tags(db: Database) -> set[str]:
    """Those that tracked pages were added with."""
    query = select(pages.c.tags).select_from(_PAGES).where(pages.c.tags != "", copies.c.tracked)
    with db.read() as connection:
        return {tag for tags in connection.scalars(query.distinct()) for tag in tags.split(",")}
