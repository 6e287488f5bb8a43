"""Reading one row by its key, where building the statement would cost more than running it."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Select
from sqlalchemy.dialects import sqlite

from store.database import Database


class KeyQuery:
    """A query with named parameters, which is compiled once and gives the driver's own values."""

    def __init__(self, query: Select[*tuple[Any, ...]]) -> None:
        self._query = query
        self._compiled: dict[bool, str] = {}

    def first(
        self, db: Database, key: Mapping[str, int], *, inline: bool = False
    ) -> Sequence[Any] | None:
        """With `inline`, which only SQLite offers, it is quick enough for an event loop."""
        if (sql := self._compiled.get(db.is_sqlite)) is None:
            dialect = sqlite.dialect(paramstyle="named") if db.is_sqlite else db.engine.dialect
            sql = self._compiled[db.is_sqlite] = str(self._query.compile(dialect=dialect))
        if inline:
            return next(iter(db.read_inline(sql, key)), None)
        with db.autocommit() as connection:
            return connection.exec_driver_sql(sql, key).first()
