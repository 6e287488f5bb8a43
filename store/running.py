"""Who holds a crawl's planner: a run, or while there is none, a stand-in that only gives tickets.

Each takes its own lock and then looks at the other's. A stand-in that finds a run leaves, and a run
waits for that. On SQLite a lock is an exclusive transaction on an empty file beside the database.
It works wherever the database does, ends with its process, and can be tested without being taken.
On PostgreSQL a run has its leases, and a stand-in an advisory lock.
"""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import BigInteger, Double, cast, exists, extract, func, literal_column, select

from store.database import Database
from store.errors import AlreadyRunningError
from store.schema import workers

# PostgreSQL's own clock, in seconds since the epoch.
DATABASE_TIME = cast(extract("epoch", func.clock_timestamp()), Double)

_RUN_FILE, _STAND_IN_FILE = "-lock", "-tickets-lock"
# By the table's id, since each schema of a database may hold a crawl.
_STAND_IN_KEY = literal_column(
    "(x'72656372'::bigint << 32) + 'tickets'::regclass::oid::bigint", BigInteger
)
_PATIENCE = 60.0


@contextmanager
def run_lock(db: Database) -> Iterator[None]:
    """Be the only run on an SQLite database. On PostgreSQL, where leases do this, it is no lock."""
    if db.path is None:
        yield
        return
    with _file_lock(db, _RUN_FILE):
        wait_for_stand_in(db)
        yield


def is_running(db: Database) -> bool:
    if db.path is None:
        with db.read() as connection:
            return bool(
                connection.scalar(select(exists().where(workers.c.expires_at > DATABASE_TIME)))
            )
    return _is_locked(db, _RUN_FILE)


@contextmanager
def stand_in_lock(db: Database) -> Iterator[Callable[[], bool]]:
    """Be the only stand-in. Yields a test of whether it may go on, which blocks."""
    if db.path is not None:
        with _file_lock(db, _STAND_IN_FILE):
            yield lambda: not is_running(db)
        return
    with db.autocommit() as connection:
        if not connection.scalar(select(func.pg_try_advisory_lock(_STAND_IN_KEY))):
            raise _already_running(db)

        def may_go_on() -> bool:
            with db.plain_errors():
                connection.execute(select(1))  # the lock is lost with its connection
            return not is_running(db)

        try:
            yield may_go_on
        finally:
            connection.invalidate()


def has_stand_in(db: Database) -> bool:
    if db.path is None:
        with db.read() as connection:
            free = select(func.pg_try_advisory_xact_lock_shared(_STAND_IN_KEY))
            return not connection.scalar(free)
    return _is_locked(db, _STAND_IN_FILE)


def wait_for_stand_in(db: Database) -> None:
    """Call this once `is_running` holds. On return, all that a stand-in did is stored."""
    deadline = time.monotonic() + _PATIENCE
    while has_stand_in(db):
        if time.monotonic() > deadline:
            raise AlreadyRunningError(
                f"a process that gives out tickets for {db.name} does not make way; end it first"
            )
        time.sleep(0.02)


@contextmanager
def _file_lock(db: Database, suffix: str) -> Iterator[None]:
    with db.plain_errors():
        # The wait outlasts any `_is_locked` that is looking just now.
        lock = sqlite3.connect(f"{db.path}{suffix}", timeout=0.5, check_same_thread=False)
    with closing(lock):
        with db.plain_errors():
            if _is_busy(lock, "PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE"):
                raise _already_running(db)
        yield


def _is_locked(db: Database, suffix: str) -> bool:
    file = Path(f"{db.path}{suffix}")
    if not file.exists():
        return False
    uri = f"{file.as_uri()}?mode=ro"
    with db.plain_errors(), closing(sqlite3.connect(uri, uri=True, timeout=0)) as lock:
        return _is_busy(lock, "PRAGMA schema_version")


def _already_running(db: Database) -> AlreadyRunningError:
    return AlreadyRunningError(
        f"a crawl is already running on {db.name}; stop it first, "
        "or use PostgreSQL for several workers"
    )


def _is_busy(lock: sqlite3.Connection, script: str) -> bool:
    try:
        lock.executescript(script)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
            raise
        return True
    return False
