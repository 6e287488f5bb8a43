"""Storing logged fetches and what is learnt from them, and reading both."""

import time
from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, func, or_, select

from store import counters
from store.bulk import Bulk, among, bulk_insert, columns_of, plain_rows
from store.database import Database
from store.logs.fetches import FETCH, Fetches, Told
from store.pages import add_within
from store.rows import CRAWL_ARM, NewPage
from store.run.learnt import discard_learning
from store.schema import copies, hosts, logs, pages

_PAGES_AT_ONCE = 2048
_PAUSE = 0.003  # between transactions, so that a running crawl gets SQLite's write lock


class LogFigures(NamedTuple):
    """What is learnt from one page's logged fetches. `schema.py` explains the fields."""

    requests: int
    first_at: float
    last_at: float
    revisits: int
    changes: int
    watched: float
    fresh: float
    rate: float | None


class LoggedPage(NamedTuple):
    """A page with its logged fetches, still packed."""

    id: int
    url: str
    host_id: int
    revision: int
    fetches: bytes


class Merged(NamedTuple):
    """How many fetches were new to the crawl, and how many pages it now tracks for them."""

    fetches: int
    pages: int


class _PageWithLog(NamedTuple):
    """A row of `_FIND`, whose fields are several times as quick to read as SQLAlchemy's."""

    url: str
    id: int
    host_id: int
    tracked: bool | None
    fetches: bytes | None


_OF_THE_CRAWL = (copies.c.arm == CRAWL_ARM) & (copies.c.page_id == pages.c.id)
_FIND = Bulk(
    [pages.c.url],
    lambda batch, _: (
        select(pages.c.url, pages.c.id, pages.c.host_id, copies.c.tracked, logs.c.fetches)
        .select_from(pages.outerjoin(copies, _OF_THE_CRAWL).outerjoin(logs))
        .where(pages.c.url.in_(select(batch)))
    ),
)
_REPLACE = bulk_insert(logs, "page_id", "revision", "fetches", "requests", on_conflict="replace")
_STORE_FIGURES = Bulk(
    columns_of(logs, "page_id", "revision", *LogFigures._fields),
    lambda batch, _: (
        logs.update()
        # Another import may have added to the page meanwhile, and will learn it again.
        .where(logs.c.page_id == batch.c.page_id, logs.c.revision == batch.c.revision)
        .values({name: batch.c[name] for name in LogFigures._fields})
    ),
)
_STORE_RATES = Bulk(
    columns_of(copies, "page_id", "rate"),
    lambda batch, _: (
        copies.update()
        .where(copies.c.arm == CRAWL_ARM, copies.c.page_id == batch.c.page_id)
        # A rate that rests on the crawl's own visits too is for a run to revise.
        .where(or_(copies.c.visits <= 1, copies.c.rate.is_(None)))
        .values(rate=batch.c.rate)
    ),
)


def merge_fetches(db: Database, named: Sequence[NewPage], fetches: Fetches, now: float) -> Merged:
    """Add fetches, sorted by their pages' places in `named`, to those that are stored.

    A page that is new to the crawl, and not gone, is tracked. Each page's fetches commit together.
    """
    total = Merged(0, 0)
    for start in range(0, len(named), _PAGES_AT_ONCE):
        first, end = np.searchsorted(fetches.page, [start, start + _PAGES_AT_ONCE])
        part = Fetches(fetches.page[first:end] - start, fetches.rows[first:end])
        merged = db.write_retrying(
            partial(_merge, named=named[start : start + _PAGES_AT_ONCE], new=part, now=now)
        )
        total = Merged(total.fetches + merged.fetches, total.pages + merged.pages)
        time.sleep(_PAUSE)
    return total


def _merge(connection: Connection, named: Sequence[NewPage], new: Fetches, now: float) -> Merged:
    began = counters.current(connection, "revision", lock=True)
    stored = map(_PageWithLog._make, _FIND.fetch(connection, [(page.url,) for page in named]))
    found = {row.url: row for row in stored}
    known = [found.get(page.url) for page in named]
    before = [(row and row.fetches) or b"" for row in known]
    merged, count = Fetches.unpack(range(len(named)), before).merged(new)
    changed = {place: data for place, data in merged.pack().items() if data != before[place]}
    if not changed:
        return Merged(0, 0)

    # A page that the crawl has, or has had, stays as it is.
    strangers = [place for place in changed if (row := known[place]) is None or row.tracked is None]
    living = set(merged.living_pages().tolist())
    added = add_within(connection, [named[place] for place in strangers if place in living], now)
    gone = [named[place] for place in strangers if place not in living and not known[place]]
    add_within(connection, gone, now, arms=())
    ids = {url: (row.id, row.host_id) for url, row in found.items()}
    just_added = select(pages.c.url, pages.c.id, pages.c.host_id).where(pages.c.revision > began)
    ids.update((url, (page, host)) for url, page, host in connection.execute(just_added).all())

    revision = counters.advance(connection, "revision")
    rows = [(*ids[named[place].url], data) for place, data in changed.items()]
    _REPLACE.run(connection, [(page, revision, data, None) for page, _, data in rows])
    of_hosts = among(hosts.c.id, {host for _, host, _ in rows})
    connection.execute(hosts.update().where(of_hosts).values(log_revision=revision))
    discard_learning(connection)
    return Merged(count, added)


def pages_to_learn(db: Database, most_pages: int, most_fetches: int) -> list[list[int]]:
    """The logged pages of each host that has fetches yet to be learnt, in groups, by host."""
    logged = logs.join(pages)
    waiting = select(pages.c.host_id).select_from(logged).where(logs.c.requests.is_(None))
    query = (
        select(logs.c.page_id, func.length(logs.c.fetches))
        .select_from(logged)
        .where(pages.c.host_id.in_(waiting.correlate(None)))
        .order_by(pages.c.host_id, pages.c.id)
    )
    with db.read() as connection:
        parts = [np.array(rows) for rows in plain_rows(connection, query, 10 * _PAGES_AT_ONCE)]
    if not parts:
        return []
    page_id, size = np.concatenate(parts).T
    # Of even size, since a last group of a few pages would have no others to learn from.
    load = np.maximum(1 / most_pages, size / FETCH.itemsize / most_fetches).cumsum()
    count = int(np.ceil(load[-1]))
    cuts = np.searchsorted(load, load[-1] * np.arange(1, count) / count)
    return [np.sort(group).tolist() for group in np.split(page_id, cuts) if len(group)]


def logged_pages(db: Database, page_ids: Collection[int]) -> list[LoggedPage]:
    """Those of the pages that have logged fetches, in order of id."""
    query = (
        select(pages.c.id, pages.c.url, pages.c.host_id, logs.c.revision, logs.c.fetches)
        .join_from(logs, pages)
        .where(among(logs.c.page_id, page_ids))
        .order_by(logs.c.page_id)
    )
    with db.read() as connection:
        parts = plain_rows(connection, query, _PAGES_AT_ONCE)
        return [LoggedPage._make(row) for rows in parts for row in rows]


def store_figures(db: Database, learnt: Sequence[tuple[LoggedPage, LogFigures]]) -> None:
    def store(connection: Connection) -> None:
        _STORE_FIGURES.run(connection, [(page.id, page.revision, *its) for page, its in learnt])
        _STORE_RATES.run(connection, [(page.id, its.rate) for page, its in learnt if its.rate])

    db.write_retrying(store)
    time.sleep(_PAUSE)


def last_hashes(db: Database, page_ids: Collection[int]) -> dict[int, tuple[float, bytes]]:
    """When each page was last seen in a log, and its `hash_mark` then, where that is known."""
    logged = logged_pages(db, page_ids)
    fetches = Fetches.unpack([page.id for page in logged], [page.fetches for page in logged])
    clear = fetches.of(fetches.rows["told"] != Told.FAILED)
    last = clear.latest(1)
    seen_at = dict(zip(last.page.tolist(), last.rows["time"].tolist(), strict=True))
    held = clear.of(clear.rows["told"] != Told.SAME).latest(1)
    return {
        page: (seen_at[page], mark.to_bytes(8, "little"))
        for page, (_, told, mark) in zip(held.page.tolist(), held.rows.tolist(), strict=True)
        if told == Told.HASH
    }
