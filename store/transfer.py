"""Copying a whole crawl: to PostgreSQL, or to a backup file."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import JSON, Connection, Table, Text, cast, func, select, text

from store.bulk import plain_rows, without_nul
from store.database import Database, open_database
from store.errors import UnusableDatabaseError
from store.running import is_running, run_lock
from store.schema import batches, checks, leases, loans, metadata, workers

Progress = Callable[[str, int], None]  # a table's name, and its rows so far

# Who was working on a database says nothing about its copy.
_TABLES = [t for t in metadata.sorted_tables if t not in (batches, checks, leases, loans, workers)]
_NAMES = ", ".join(table.name for table in _TABLES)
_SEEDED = {"arms": 1, "counters": 2}  # rows that a new database has
_ROWS_AT_ONCE = 5000
_BODIES_AT_ONCE = 50


def copy_database(
    source: Database, target: str, progress: Progress | None = None
) -> dict[str, int]:
    """Copy a crawl that is not running into an empty database, all or nothing. Rows by table."""
    if is_running(source):
        raise UnusableDatabaseError(
            f"a crawl is running on {source.name}, and the copy would fall behind it; stop it first"
        )
    with run_lock(source), open_database(target, create=True) as copy:
        return _copy_tables(source, copy, progress)


def back_up(source: Database, file: Path, progress: Progress | None = None) -> None:
    """Write one moment of a crawl, which may be running, to a new SQLite file."""
    with _new_file(file) as partial:
        if source.is_sqlite:
            with source.autocommit() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(partial),))
        with open_database(str(partial), create=True) as copy:
            copy.name = str(file)
            if not source.is_sqlite:
                _copy_tables(source, copy, progress)


@contextmanager
def _new_file(file: Path) -> Iterator[Path]:
    """A path to write to. It becomes `file` only when it is complete and on disk."""
    exists = UnusableDatabaseError(f"{file} exists, and is never overwritten; choose another name")
    if os.path.lexists(file):
        raise exists
    if not file.parent.is_dir():
        raise UnusableDatabaseError(f"the folder of {file} does not exist; create it first")
    with tempfile.TemporaryDirectory(prefix=f".{file.name}-", dir=file.parent) as folder:
        partial = Path(folder).resolve() / "partial"
        yield partial
        with partial.open("r+b") as written:
            os.fsync(written.fileno())
        try:
            file.touch(exist_ok=False)  # takes the name, even if another process wants it now
        except FileExistsError:
            raise exists from None
        partial.replace(file)


def _copy_tables(source: Database, copy: Database, progress: Progress | None) -> dict[str, int]:
    counts = {}
    with source.read() as reading, copy.write() as writing:
        _check_empty(writing, copy.name)
        for table in _TABLES:
            if table.name in _SEEDED:
                writing.execute(table.delete())
            counts[table.name] = 0
            size = _BODIES_AT_ONCE if "data" in table.c else _ROWS_AT_ONCE
            for rows in _rows(source, reading, table, size):
                _insert(writing, table, rows)
                counts[table.name] += len(rows)
                if progress:
                    progress(table.name, counts[table.name])
            if not copy.is_sqlite:
                _advance_sequence(writing, table)
        if not copy.is_sqlite:
            writing.execute(text(f"ANALYZE {_NAMES}"))
    return counts


def _check_empty(connection: Connection, name: str) -> None:
    if connection.dialect.name == "postgresql":
        connection.execute(text(f"LOCK TABLE {_NAMES} IN EXCLUSIVE MODE"))
    for table in (*_TABLES, workers):
        seeded = _SEEDED.get(table.name, 0)
        if connection.execute(select(table).offset(seeded).limit(1)).first():
            raise UnusableDatabaseError(
                f"{name} already holds a crawl; copy into an empty database"
            )


def _rows(
    source: Database, connection: Connection, table: Table, size: int
) -> Iterator[list[tuple[Any, ...]]]:
    # JSON stays text, so that it arrives as it was.
    query = select(*(cast(c, Text) if isinstance(c.type, JSON) else c for c in table.c))
    with source.plain_errors():
        yield from plain_rows(connection, query, size)


def _insert(connection: Connection, table: Table, rows: list[tuple[Any, ...]]) -> None:
    names = ", ".join(f'"{column.name}"' for column in table.c)
    if connection.dialect.name == "sqlite":
        marks = ", ".join("?" * len(table.c))
        connection.exec_driver_sql(f"INSERT INTO {table.name} ({names}) VALUES ({marks})", rows)
        return
    texts = [i for i, column in enumerate(table.c) if isinstance(column.type, Text)]
    cursor: Any = connection.connection.cursor()
    with cursor, cursor.copy(f"COPY {table.name} ({names}) FROM STDIN") as stream:
        for row in rows:
            if any(row[i] and "\0" in row[i] for i in texts):
                row = tuple(without_nul(v) if isinstance(v, str) else v for v in row)
            stream.write_row(row)


def _advance_sequence(connection: Connection, table: Table) -> None:
    if (key := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(table.name, key.name)
        connection.execute(select(func.setval(sequence, func.max(key))))
