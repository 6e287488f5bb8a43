"""What keeps the database from growing. Each step is small, and runs in a writer's transaction."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import NamedTuple

from sqlalchemy import Connection, Delete, Table, TableClause, exists, func, select, tuple_

from store.bulk import Bulk, among, columns_of
from store.rows import Period
from store.schema import bodies, events, pages, periods, versions, visits

_FEWEST_EVENTS = 100_000
_EVENTS_A_PAGE = 10
_EXTRA_EVENTS_A_STEP = 1000
# A merged period spans at most 1/50 of its age: about 75 rows each time that the age doubles.
_AGE_OVER_SPAN = 50
_MERGES_A_STEP = 200
_MERGE_LOCK = 0x7265637261776C01
_PERIOD_FIELDS = [field.name for field in fields(Period)]

Key = tuple[int, int, int]  # arm, page and number


class Retention(NamedTuple):
    """How many visits and versions are kept of each copy, and how many events in all."""

    keep_visits: int = 100
    keep_versions: int = 5
    keep_events: int | None = None  # None: the larger of 100,000 and ten for each page


def _up_to(table: Table, batch: TableClause) -> Delete:
    old = table.alias("old")
    keys = select(old.c.arm, old.c.page_id, old.c.number).join_from(
        batch,
        old,
        (old.c.arm == batch.c.arm)
        & (old.c.page_id == batch.c.page_id)
        & (old.c.number <= batch.c.number),
    )
    return table.delete().where(tuple_(*table.primary_key).in_(keys))


_KEY = columns_of(visits, "arm", "page_id", "number")
_DROP_VISITS = Bulk(_KEY, lambda batch, _: _up_to(visits, batch))
_DROP_VERSIONS = Bulk(
    _KEY, lambda batch, _: _up_to(versions, batch).returning(versions.c.body_hash)
)
_DROP_UNUSED_BODIES = Bulk(
    [bodies.c.hash],
    lambda batch, _: bodies.delete().where(
        bodies.c.hash.in_(select(batch)), ~exists().where(versions.c.body_hash == bodies.c.hash)
    ),
)


def prune_visits(connection: Connection, written: Sequence[Key], keep: int) -> None:
    _DROP_VISITS.run(connection, _last_to_drop(written, keep))


def prune_versions(connection: Connection, written: Sequence[Key], keep: int) -> None:
    dropped = _DROP_VERSIONS.fetch(connection, _last_to_drop(written, keep))
    _DROP_UNUSED_BODIES.run(connection, sorted({tuple(row) for row in dropped}))


def _last_to_drop(written: Sequence[Key], keep: int) -> list[Key]:
    return [(arm, page_id, number - keep) for arm, page_id, number in written if number > keep]


def prune_events(connection: Connection, last_id: int, written: int, keep: int | None) -> None:
    if keep is None:
        if last_id <= _FEWEST_EVENTS:
            return
        page_count = connection.scalar(select(func.max(pages.c.id))) or 0
        keep = max(_FEWEST_EVENTS, _EVENTS_A_PAGE * page_count)
    if last_id > keep:
        first_id = connection.scalar(select(func.min(events.c.id))) or 0
        cut = min(last_id - keep, first_id + written + _EXTRA_EVENTS_A_STEP)
        connection.execute(events.delete().where(events.c.id.between(first_id, cut)))


def insert_periods(connection: Connection, new: Sequence[Period]) -> None:
    if new:
        connection.execute(periods.insert(), [asdict(period) for period in new])


def merge_periods(connection: Connection, arm: int) -> None:
    """Join old periods that end in the same stretch of time. All sums stay as they are."""
    shared = connection.dialect.name == "postgresql"
    if shared and not connection.scalar(select(func.pg_try_advisory_xact_lock(_MERGE_LOCK))):
        return  # another worker is at it
    ends = connection.execute(
        select(periods.c.id, periods.c.ended_at).where(periods.c.arm == arm)
    ).all()
    newest = max((ended_at for _, ended_at in ends), default=0.0)
    stretches = defaultdict(list)
    for period_id, ended_at in ends:
        # Spans are powers of two, so a stretch always lies within one of the next size.
        if (span := (newest - ended_at) / _AGE_OVER_SPAN) >= 1:
            level = math.floor(math.log2(span))
            stretches[level, ended_at // 2**level].append(period_id)
    groups = [ids for ids in stretches.values() if len(ids) > 1][:_MERGES_A_STEP]
    if not groups:
        return
    dropped = connection.execute(
        periods.delete()
        .where(among(periods.c.id, [one for ids in groups for one in ids]))
        .returning(periods.c.id, *columns_of(periods, *_PERIOD_FIELDS))
    )
    by_id = {row[0]: Period(*row[1:]) for row in dropped}
    insert_periods(connection, [_joined([by_id[one] for one in ids]) for ids in groups])


def _joined(parts: Sequence[Period]) -> Period:
    sums = {
        name: sum(getattr(part, name) for part in parts)
        for name in _PERIOD_FIELDS
        if name not in ("arm", "started_at", "ended_at", "calibration")
    }
    tables = [part.calibration for part in parts if part.calibration]
    return Period(
        arm=parts[0].arm,
        started_at=min(part.started_at for part in parts),
        ended_at=max(part.ended_at for part in parts),
        calibration=[
            [sum(cells) for cells in zip(*bins, strict=True)] for bins in zip(*tables, strict=True)
        ],
        **sums,
    )
