"""The sketches by which pages are reread. They are a cache: losing one costs only time."""

from collections.abc import Iterable

from sqlalchemy import Connection, bindparam, func, select

from store.bodies import Compressor, decompress
from store.bulk import bulk_insert
from store.database import Database
from store.errors import StoreError
from store.key_query import KeyQuery
from store.rows import StoredSketch, VisitRecord
from store.schema import bodies, sketches

_QUICK_LEVEL = -1  # a sketch is written at each change, and read only once
_REPLACE = bulk_insert(sketches, on_conflict="replace")
_READ = KeyQuery(
    select(sketches.c.body_hash, sketches.c.data, func.coalesce(sketches.c.body, bodies.c.data))
    .outerjoin(bodies, bodies.c.hash == sketches.c.body_hash)
    .where(sketches.c.arm == bindparam("arm"), sketches.c.page_id == bindparam("page_id"))
)


def store_sketches(connection: Connection, records: Iterable[VisitRecord]) -> None:
    if new := {(record.arm, record.page_id): record.sketch for record in records if record.sketch}:
        pack = Compressor(_QUICK_LEVEL).compress
        rows = [
            (*key, s.body_hash, pack(s.data), s.body and pack(s.body)) for key, s in new.items()
        ]
        _REPLACE.run(connection, rows)


def read_sketch(
    db: Database, arm: int, page_id: int, *, inline: bool = False
) -> StoredSketch | None:
    """With its body; None if either is gone or damaged."""
    row = _READ.first(db, {"arm": arm, "page_id": page_id}, inline=inline)
    if row is None or row[2] is None:
        return None
    try:
        return StoredSketch(row[0], decompress(row[1]), decompress(row[2]))
    except StoreError:
        return None
