"""Joins what imported logs show to the evidence of the crawl's own visits."""

from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select

from store.bulk import among, plain_rows
from store.database import Database
from store.logs.fetches import Fetches
from store.run.evidence import StoredEvidence
from store.schema import hosts, logs, pages

_PAGES_AT_ONCE = 1000


def hosts_with_logs(db: Database, after_revision: int = 0) -> list[int]:
    """Those that have imported history, or whose imported history has changed since then."""
    query = select(hosts.c.id).where(hosts.c.log_revision > after_revision)
    with db.read() as connection:
        return list(connection.scalars(query))


def with_logged(
    db: Database, own: StoredEvidence, host_ids: Collection[int], latest: int
) -> StoredEvidence:
    """`own`, which is of these hosts, and what each page's `latest` logged fetches show.

    Where both watched a page at once, only the one that looked more often counts. Otherwise each
    change would count twice.
    """
    imported = select(hosts.c.id).where(among(hosts.c.id, host_ids), hosts.c.log_revision > 0)
    query = (
        select(logs.c.page_id, logs.c.fetches)
        .where(logs.c.page_id.in_(select(pages.c.id).where(pages.c.host_id.in_(imported))))
        .order_by(logs.c.page_id)
    )
    with db.read() as connection:
        parts = [
            Fetches.unpack(*zip(*rows, strict=True)).latest(latest).evidence()
            for rows in plain_rows(connection, query, _PAGES_AT_ONCE)
        ]
    if not parts:
        return own
    logged = _joined(parts)
    del parts
    own_shared, logged_shared = _within_span(own, logged), _within_span(logged, own)
    ours, theirs = own.page_id[own_shared], logged.page_id[logged_shared]
    own_shared[own_shared] = _counts(ours, ours) < _counts(ours, theirs)
    logged_shared[logged_shared] = _counts(theirs, theirs) <= _counts(theirs, ours)
    both = _joined([own, logged])
    order = np.lexsort((both.time, both.page_id))
    kept = order[~np.append(own_shared, logged_shared)[order]]
    return StoredEvidence._make(column[kept] for column in both)


def _joined(parts: Iterable[StoredEvidence]) -> StoredEvidence:
    return StoredEvidence._make(map(np.concatenate, zip(*parts, strict=True)))


def _within_span(rows: StoredEvidence, other: StoredEvidence) -> NDArray[np.bool_]:
    """Whether each row's gap reaches into the time that `other` covers of the same page."""
    first, end = (np.searchsorted(other.page_id, rows.page_id, side) for side in ("left", "right"))
    within = np.asarray(first < end)
    first, last, time = first[within], end[within] - 1, rows.time[within]
    began = other.time[first] - other.gap[first]
    within[within] = (time > began) & (time - rows.gap[within] < other.time[last])
    return within


def _counts(wanted: NDArray[np.int64], ordered: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.searchsorted(ordered, wanted, "right") - np.searchsorted(ordered, wanted, "left")
