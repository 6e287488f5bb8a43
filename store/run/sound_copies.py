"""Loading a large crawl from SQLite: what the planner needs as arrays, and the rest on demand.

Nearly all of a crawl's copies are sound: fetched, in no trouble, and without a sure interval. As in
`evidence.py`, the database packs thousands of them into one value.
"""

import json
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BigInteger, bindparam, case, cast, func, select

from store.bulk import columns_of
from store.database import Database
from store.key_query import KeyQuery
from store.reads.matching import RuledValues, sure_rate_under, weight_under
from store.rows import Copy, Page, State
from store.run.evidence import TICKS
from store.run.loading import VISITED
from store.schema import copies, pages

_PAGE = KeyQuery(select(*columns_of(pages, *Page._fields)).where(pages.c.id == bindparam("id")))
_COPY = KeyQuery(
    select(*columns_of(copies, *Copy._fields)).where(
        copies.c.arm == bindparam("arm"), copies.c.page_id == bindparam("id")
    )
)


class SoundCopies(NamedTuple):
    """The sound copies in a range of pages, as one array for each column."""

    page_id: NDArray[np.int64]
    host_id: NDArray[np.int64]
    weight: NDArray[np.float64]  # under the rules
    checked_at: NDArray[np.float64]
    interval: NDArray[np.float64]  # 0 where none is stored
    visits: NDArray[np.int64]


class PageClues(NamedTuple):
    """What hints at how a page changes, before its visits tell."""

    url: str
    lastmod: float | None
    last_modified: bytes | None
    visits: int
    changes: int


def last_page_id(db: Database) -> int:
    with db.read() as connection:
        return connection.scalar(select(func.max(pages.c.id))) or 0


class SoundCopyReader:
    """Reads one arm's copies, a range of page ids at a time."""

    def __init__(self, db: Database, arm: int, rules: RuledValues, latest: float) -> None:
        """A copy that was checked after `latest` is not sound."""
        self._db, weight = db, weight_under(db, rules)
        sound = (
            copies.c.state.in_((State.OK.value, State.UNSTABLE.value))
            & (copies.c.checked_at <= latest)
            & (copies.c.failures == 0)
            & (sure_rate_under(db, rules) == 0)
        )
        columns = (
            case((sound, copies.c.page_id), else_=-copies.c.page_id),
            pages.c.host_id,
            copies.c.visits,
            *(
                cast(func.coalesce(time, 0) * TICKS, BigInteger)
                for time in (copies.c.checked_at, copies.c.interval)
            ),
            case((weight == 1, "1"), else_=func.printf("%!.20e", weight)),
        )
        self._query = (
            select(*map(func.group_concat, columns))
            .select_from(copies.join(pages))
            # Without the "+ 0", SQLite would scan the index of all that are tracked.
            .where(copies.c.arm == arm, VISITED.self_group().op("+")(0))
            .where(copies.c.page_id.between(bindparam("first"), bindparam("last")))
        )
        self._clues = (
            select(pages.c.url, pages.c.lastmod, *columns_of(copies, *PageClues._fields[2:]))
            .select_from(wanted := func.json_each(bindparam("ids")).table_valued("key", "value"))
            .outerjoin(pages, pages.c.id == wanted.c.value)
            .outerjoin(copies, (copies.c.arm == arm) & (copies.c.page_id == wanted.c.value))
            .order_by(wanted.c.key)
        )

    def read(self, ids: range) -> tuple[SoundCopies, list[int]]:
        """With the ids of the other pages that are to be visited."""
        with self._db.read() as connection:
            bounds = {"first": ids.start, "last": ids.stop - 1}
            *texts, weights = (one or "" for one in connection.execute(self._query, bounds).one())
        page_id, host_id, visits, *ticks = (np.fromstring(one, np.int64, sep=",") for one in texts)
        weight, sound = np.fromstring(weights, np.float64, sep=","), page_id > 0
        columns = (page_id, host_id, weight, ticks[0] / TICKS, ticks[1] / TICKS, visits)
        return SoundCopies._make(one[sound] for one in columns), (-page_id[~sound]).tolist()

    def clues(self, page_ids: list[int]) -> list[PageClues]:
        with self._db.read() as connection:
            rows = connection.execute(self._clues, {"ids": json.dumps(page_ids)})
            return list(map(PageClues._make, rows.all()))


def page_row(db: Database, page_id: int) -> tuple[Any, ...]:
    """The values of a `Page`. This and `copy_row` are quick enough for an event loop."""
    return tuple(_PAGE.first(db, {"id": page_id}, inline=True) or ())


def copy_row(db: Database, arm: int, page_id: int) -> tuple[Any, ...]:
    return tuple(_COPY.first(db, {"arm": arm, "id": page_id}, inline=True) or ())
