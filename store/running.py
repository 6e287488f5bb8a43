"""Whether a crawl is running, and the lock that keeps a second run off an SQLite file.

The lock is an exclusive transaction on an empty SQLite file beside the database. It works
wherever the database does, ends with its process, and can be tested without being taken.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Double, cast, exists, extract, func, select

from store.database import Database
from store.errors import AlreadyRunningError
from store.schema import workers

# PostgreSQL's own clock, in seconds since the epoch.
DATABASE_TIME = cast(extract("epoch", func.clock_timestamp()), Double)


@contextmanager
def run_lock(db: Database) -> Iterator[None]:
    """Be the only run on an SQLite database. On PostgreSQL, where leases do this, it is no lock."""
    if db.path is None:
        yield
        return
    with db.plain_errors():
        # The wait outlasts any `is_running` that is looking just now.
        lock = sqlite3.connect(_lock_file(db.path), timeout=0.5, check_same_thread=False)
    with closing(lock):
        with db.plain_errors():
            if _is_busy(lock, "PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE"):
                raise AlreadyRunningError(
                    f"a crawl is already running on {db.name}; stop it first, "
                    "or use PostgreSQL for several workers"
                )
        yield


def is_running(db: Database) -> bool:
    if db.path is None:
        with db.read() as connection:
            return bool(
                connection.scalar(select(exists().where(workers.c.expires_at > DATABASE_TIME)))
            )
    file = _lock_file(db.path)
    if not file.exists():
        return False
    uri = f"{file.as_uri()}?mode=ro"
    with db.plain_errors(), closing(sqlite3.connect(uri, uri=True, timeout=0)) as lock:
        return _is_busy(lock, "PRAGMA schema_version")


def _lock_file(database: Path) -> Path:
    return database.with_name(database.name + "-lock")


def _is_busy(lock: sqlite3.Connection, script: str) -> bool:
    try:
        lock.executescript(script)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
            raise
        return True
    return False
