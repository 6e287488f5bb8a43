"""The sketches by which pages are reread. They are a cache: losing one costs only time."""

from collections.abc import Iterable
from contextlib import closing
from typing import Any

from sqlalchemy import Connection, PoolProxiedConnection, bindparam, func, select

from store.bodies import Compressor, decompress
from store.bulk import bulk_insert
from store.database import Database
from store.errors import StoreError
from store.rows import StoredSketch, VisitRecord
from store.schema import bodies, sketches

_REPLACE = bulk_insert(sketches, on_conflict="replace")
_READ = (
    select(sketches.c.body_hash, sketches.c.data, func.coalesce(sketches.c.body, bodies.c.data))
    .outerjoin(bodies, bodies.c.hash == sketches.c.body_hash)
    .where(sketches.c.arm == bindparam("arm"), sketches.c.page_id == bindparam("page_id"))
)


def store_sketches(
    connection: Connection, records: Iterable[VisitRecord], compressor: Compressor
) -> None:
    if new := {(record.arm, record.page_id): record.sketch for record in records if record.sketch}:
        pack = compressor.compress
        rows = [
            (*key, s.body_hash, pack(s.data), s.body and pack(s.body)) for key, s in new.items()
        ]
        _REPLACE.run(connection, rows)


class SketchReader:
    """Reads one sketch at a time, by the driver: SQLAlchemy would take longer than the query."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._sql = str(_READ.compile(dialect=db.engine.dialect))
        self._kept: PoolProxiedConnection | None = None

    def read(self, arm: int, page_id: int, *, kept: bool = False) -> StoredSketch | None:
        """With its body; None if either is gone or damaged. `kept` is for one thread only."""
        db = self._db
        key = (arm, page_id) if db.is_sqlite else {"arm": arm, "page_id": page_id}
        with db.plain_errors():
            if kept:
                rows = self._kept_cursor().execute(self._sql, key).fetchall()
            else:
                with closing(db.engine.raw_connection()) as connection:
                    cursor: Any = connection.cursor()
                    rows = cursor.execute(self._sql, key).fetchall()
        if not rows or rows[0][2] is None:
            return None
        body_hash, data, body = rows[0]
        try:
            return StoredSketch(body_hash, decompress(data), decompress(body))
        except StoreError:
            return None

    def close(self) -> None:
        if self._kept:
            self._kept.close()
            self._kept = None

    def _kept_cursor(self) -> Any:
        if self._kept is None:
            self._kept = self._db.engine.raw_connection()
            self._cursor = self._kept.cursor()
        return self._cursor
