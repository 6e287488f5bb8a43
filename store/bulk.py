"""Statements that take many rows at once.

`executemany` gives up and retakes the GIL for each row, which is slow beside a busy event loop.
Here the rows become a relation named `batch`, and one statement handles hundreds of them.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import Any, cast

from sqlalchemy import (
    ClauseElement,
    Column,
    ColumnElement,
    Connection,
    CursorResult,
    Dialect,
    Table,
    TableClause,
    column,
    false,
    literal_column,
    select,
    table,
    true,
)
from sqlalchemy.dialects import postgresql, sqlite

Values = Sequence[Any]
Build = Callable[[TableClause, Dialect], ClauseElement]

# A few fixed sizes, so that SQLite's prepared statements are used again.
_SQLITE_SIZES = (256, 64, 16, 4, 1)
_POSTGRESQL_SIZE = 2000


class Bulk:
    """One statement that writes many rows at once.

    `build` makes the statement from the batch, whose columns are named and typed as given.
    """

    def __init__(self, columns: Sequence[Column[Any]], build: Build) -> None:
        self._batch = table("batch", *(column(c.name, c.type) for c in columns))
        self._build = build
        self._compiled: dict[tuple[str, int], str] = {}

    def run(self, connection: Connection, rows: Sequence[Values]) -> None:
        for result in self._results(connection, rows):
            result.close()

    def fetch(self, connection: Connection, rows: Sequence[Values]) -> list[Any]:
        return [row for result in self._results(connection, rows) for row in result.all()]

    def _results(
        self, connection: Connection, rows: Sequence[Values]
    ) -> Iterator[CursorResult[Any]]:
        dialect = connection.dialect
        if dialect.name == "postgresql":
            for start in range(0, len(rows), _POSTGRESQL_SIZE):
                columns = zip(*rows[start : start + _POSTGRESQL_SIZE], strict=True)
                arrays = tuple(map(_array, self._batch.c, columns))
                yield connection.exec_driver_sql(self._sql(dialect, 0), [arrays])
            return
        start = 0
        for size in _SQLITE_SIZES:
            while len(rows) - start >= size:
                values = tuple(chain.from_iterable(rows[start : start + size]))
                yield connection.exec_driver_sql(self._sql(dialect, size), values)
                start += size

    def _sql(self, dialect: Dialect, size: int) -> str:
        key = dialect.name, size
        if key not in self._compiled:
            columns = self._batch.c
            if dialect.name == "postgresql":
                arrays = ", ".join(f"%s::{c.type.compile(dialect)}[]" for c in columns)
                source = f"SELECT * FROM unnest({arrays})"
            else:
                source = "VALUES " + ", ".join([f"({', '.join('?' * len(columns))})"] * size)
            names = ", ".join(dialect.identifier_preparer.quote(c.name) for c in columns)
            statement = self._build(self._batch, dialect).compile(
                dialect=dialect, compile_kwargs={"literal_binds": True}
            )
            self._compiled[key] = f"WITH batch ({names}) AS ({source}) {statement}"
        return self._compiled[key]


def _array(of: Any, values: Values) -> list[Any]:
    """The driver takes only lists of one type."""
    kind = of.type.python_type
    if kind is str:
        return [v and without_nul(v) for v in values]
    if kind is float:  # NaN becomes null, as SQLite has it
        return [None if v is None or v != v else float(v) for v in values]
    if kind in (int, bool):
        return [None if v is None else kind(v) for v in values]
    return list(values)


def without_nul(text: str) -> str:
    """PostgreSQL's text cannot hold that character."""
    return text.replace("\0", "\ufffd")


def columns_of(source: Table, *names: str) -> list[Column[Any]]:
    return [source.c[name] for name in names]


def bulk_insert(target: Table, *names: str, on_conflict: str = "fail") -> Bulk:
    """Insert the named columns, or all. A row whose key exists may also "skip" or "replace"."""
    names = names or tuple(target.c.keys())

    def build(batch: TableClause, dialect: Dialect) -> ClauseElement:
        insert = sqlite.insert(target) if dialect.name == "sqlite" else postgresql.insert(target)
        # Without a WHERE, SQLite would read ON CONFLICT as part of a join.
        insert = insert.from_select(names, select(batch).where(true())).inline()
        if on_conflict == "skip":
            return insert.on_conflict_do_nothing()
        if on_conflict == "replace":
            rest = {name: insert.excluded[name] for name in names if not target.c[name].primary_key}
            return insert.on_conflict_do_update(index_elements=target.primary_key, set_=rest)
        return insert

    return Bulk(columns_of(target, *names), build)


def bulk_update(target: Table, *names: str) -> Bulk:
    """Each row holds the primary key and then the named columns."""
    keys = [key.name for key in target.primary_key]
    return Bulk(
        columns_of(target, *keys, *names),
        lambda batch, _: (
            target.update()
            .where(*(target.c[key] == batch.c[key] for key in keys))
            .values({name: batch.c[name] for name in names})
        ),
    )


def among(key: ColumnElement[int], ids: Iterable[int]) -> ColumnElement[bool]:
    """`key IN ids`, for more ids than a statement may have parameters."""
    listed = ", ".join([str(int(one)) for one in ids])
    return key.bool_op("IN")(literal_column(f"({listed})")) if listed else false()


def plain_rows(
    connection: Connection, query: ClauseElement, chunk: int
) -> Iterator[list[tuple[Any, ...]]]:
    """The driver's own tuples, a chunk at a time, at half the cost of SQLAlchemy's rows."""
    sql = str(query.compile(dialect=connection.dialect, compile_kwargs={"literal_binds": True}))
    # A named cursor keeps the rest of the result on the server.
    named = {"name": "plain_rows"} if connection.dialect.name == "postgresql" else {}
    if not connection.in_transaction():
        connection.begin()
    with closing(connection.connection.cursor(**named)) as cursor:
        cursor.execute(sql)
        while rows := cursor.fetchmany(chunk):
            yield cast("list[tuple[Any, ...]]", rows)
