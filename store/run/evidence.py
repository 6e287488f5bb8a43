"""The visits that say something about change rates, as arrays.

There can be tens of millions, so the database packs thousands into one value and numpy unpacks
it; no Python object is made for a row.
"""

import json
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Integer,
    LargeBinary,
    cast,
    func,
    literal,
    select,
)

from store.bulk import among, plain_rows
from store.database import Database
from store.schema import copies, pages, visits

_PAGES_AT_ONCE = 1000
# SQLite prints floats slowly and rounds them. In these units, a time of this era is a whole number.
TICKS = 2.0**30
_NO_AGE = -1.0

_Filter = list[ColumnElement[bool]]


class StoredEvidence(NamedTuple):
    """Stored visits that say something about change rates, as one array for each column."""

    page_id: NDArray[np.int64]
    time: NDArray[np.float64]
    gap: NDArray[np.float64]
    changed: NDArray[np.bool_]
    change_age: NDArray[np.float64]  # NaN where no trusted date told
    quiet: NDArray[np.float64]  # NaN unless signals prompted the visit


def load_evidence(
    db: Database, arm: int, *, host_ids: Collection[int] | None = None, latest: int | None = None
) -> StoredEvidence:
    """Sorted by page and time. `latest` looks only at each copy's last so many visits."""
    parts = list(evidence_chunks(db, arm, host_ids=host_ids, latest=latest))
    parts.append(_arrays(*np.empty((5, 0))))
    return StoredEvidence(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def evidence_chunks(
    db: Database, arm: int, *, host_ids: Collection[int] | None = None, latest: int | None = None
) -> Iterator[StoredEvidence]:
    """`load_evidence` in parts. All rows of a page are in one part."""
    wanted = [visits.c.arm == arm, visits.c.gap.is_not(None)]
    unpack = _from_sqlite if db.is_sqlite else _from_postgresql
    with db.read() as connection:
        for of_pages in _page_groups(connection, host_ids, latest is None):
            chosen = [*wanted, *of_pages]
            if latest is not None:
                chosen += [copies.c.arm == arm, visits.c.number > copies.c.visits - latest]
            part = unpack(connection, chosen)
            if len(part.time):
                yield _in_order(part)


def visits_since(db: Database, arm: int, page_ids: list[int], time: float) -> StoredEvidence:
    """All the visits from then on to some thousand pages. Those that are no evidence have gap 0."""
    unpack = _from_sqlite if db.is_sqlite else _from_postgresql
    with db.read() as connection:
        chosen = [visits.c.arm == arm, one_of(connection, visits.c.page_id, page_ids)]
        return _in_order(unpack(connection, [*chosen, visits.c.time >= time]))


def _page_groups(
    connection: Connection, host_ids: Collection[int] | None, visits_alone: bool
) -> Iterator[_Filter]:
    page_id = visits.c.page_id if visits_alone else copies.c.page_id
    join = [] if visits_alone else [visits.c.page_id == copies.c.page_id]
    if host_ids is None:
        last = connection.scalar(select(func.max(pages.c.id))) or 0
        for first in range(0, last + 1, _PAGES_AT_ONCE):
            yield [page_id.between(first, first + _PAGES_AT_ONCE - 1), *join]
    else:
        query = select(pages.c.id).where(among(pages.c.host_id, host_ids)).order_by(pages.c.id)
        for rows in plain_rows(connection, query, _PAGES_AT_ONCE):
            yield [one_of(connection, page_id, [row[0] for row in rows]), *join]


def one_of(connection: Connection, key: ColumnElement[int], ids: list[int]) -> ColumnElement[bool]:
    if connection.dialect.name != "sqlite":
        return among(key, ids)
    # As literals, each list would leave a large statement in the driver's cache.
    return key.in_(select(func.json_each(json.dumps(ids)).table_valued("value")))


def _columns() -> tuple[ColumnElement[Any], ...]:
    """The page's id, negative for a change; and the four times."""
    signed_id = visits.c.page_id * (1 - 2 * cast(visits.c.verdict == "changed", Integer))
    age, quiet = (func.coalesce(time, _NO_AGE) for time in (visits.c.change_age, visits.c.quiet))
    return signed_id, visits.c.time, func.coalesce(visits.c.gap, 0.0), age, quiet


def _from_sqlite(connection: Connection, chosen: _Filter) -> StoredEvidence:
    signed_id, *times = _columns()
    whole = [signed_id, *(cast(time * TICKS, BigInteger) for time in times)]
    texts = connection.execute(select(*map(func.group_concat, whole)).where(*chosen)).one()
    ids, *ticks = (np.fromstring(text or "", np.int64, sep=",") for text in texts)
    return _arrays(ids, *(column / TICKS for column in ticks))


def _from_postgresql(connection: Connection, chosen: _Filter) -> StoredEvidence:
    signed_id, *times = _columns()
    nothing = literal(b"", LargeBinary)
    packed = [func.int8send(signed_id), *map(func.float8send, times)]
    query = select(*(func.string_agg(column, nothing) for column in packed)).where(*chosen)
    ids, *floats = (data or b"" for data in connection.execute(query).one())
    return _arrays(np.frombuffer(ids, ">i8"), *(np.frombuffer(data, ">f8") for data in floats))


def _arrays(signed_id: NDArray[Any], *times: NDArray[Any]) -> StoredEvidence:
    time, gap, age, quiet = (column.astype(np.float64) for column in times)
    age[age == _NO_AGE] = quiet[quiet == _NO_AGE] = np.nan
    return StoredEvidence(np.abs(signed_id).astype(np.int64), time, gap, signed_id < 0, age, quiet)


def _in_order(part: StoredEvidence) -> StoredEvidence:
    step = np.diff(part.page_id)
    if np.all((step > 0) | ((step == 0) & (np.diff(part.time) >= 0))):
        return part
    order = np.lexsort((part.time, part.page_id))
    return StoredEvidence._make(column[order] for column in part)
