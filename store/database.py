"""Opening a crawl's database, and transactions on it. All calls block; any thread may make them."""

import sqlite3
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar
from weakref import WeakSet

from sqlalchemy import URL, Connection, Engine, PoolProxiedConnection, Table, create_engine, event
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError

from store import migrations
from store.errors import StoreError, TransientStoreError, UnusableDatabaseError
from store.targets import display_name, parse_target

T = TypeVar("T")

_LOCK_WAIT = 60.0
_LONG_LOG = 128 * 2**20
_TRIM_EVERY = 10.0
_OLDEST_SQLITE = (3, 35)
_SMALLEST_SQLITE_FILE = 512
_SQLITE_PRAGMAS = (
    "foreign_keys = ON",
    "synchronous = FULL",  # an event that a reader has seen must outlive a power cut
    "journal_size_limit = 67108864",
    "wal_autocheckpoint = 4000",
    "cache_size = -6000",
    "temp_store = MEMORY",
    "secure_delete = OFF",
)
# Lost connections, deadlocks, a full server, lock and idle time-outs, shutdowns, and failovers.
_TRANSIENT_STATES = ("08", "40", "53300", "55P03", "57P", "25P03", "25006")


class Database:
    """A crawl's open database, on SQLite or PostgreSQL, as `open_database` gives it."""

    def __init__(self, url: URL, name: str) -> None:
        self.name = name  # for messages; never holds a password
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.path = Path(url.database or "") if self.is_sqlite else None
        # Marks this object's connections on a server, so that they can be told from all others.
        self.session = f"recrawl {uuid.uuid4().hex}"
        self.engine = _sqlite_engine(url) if self.is_sqlite else _server_engine(url, self.session)
        self._next_trim = 0.0
        self._kept: tuple[PoolProxiedConnection, Any] | None = None  # with a cursor
        self._keeping = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._keeping:
            if self._kept:
                self._kept[0].close()
                self._kept = None
        self.engine.dispose()

    def commit_mark(self) -> object:
        """Equal marks mean that nothing was committed in between. Quick enough for an event loop.

        A server would have to be asked, so there no two are equal.
        """
        if not self.is_sqlite:
            return object()
        return self.read_inline("PRAGMA data_version", {}), self._kept

    def read_inline(self, sql: str, values: Mapping[str, int]) -> list[Any]:
        """On SQLite, by a connection that is kept. It never writes, so it sees all commits."""
        with self._keeping:
            if self._kept is None:
                with self.plain_errors():
                    connection = self.engine.raw_connection()
                    self._kept = connection, connection.cursor()
            try:
                rows: list[Any] = self._kept[1].execute(sql, values).fetchall()
            except sqlite3.Error as error:
                raise _explain(self.name, error) from error
        return rows

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction that sees one moment of the database, and holds up no writer."""
        with self._connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(
                    isolation_level="REPEATABLE READ", postgresql_readonly=True
                )
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that commits when the block ends, and rolls back if the block raises."""
        with self._connect() as connection:
            if self.is_sqlite:
                _begin_immediate(connection)
            connection.begin()
            yield connection
            connection.commit()

    @contextmanager
    def autocommit(self) -> Iterator[Connection]:
        """Each statement commits by itself, so a process that freezes is left holding no lock."""
        with self._connect() as connection:
            if not self.is_sqlite:
                connection.execution_options(isolation_level="AUTOCOMMIT")
            yield connection

    def write_retrying(self, work: Callable[[Connection], T]) -> T:
        """Run `work` in a write transaction, and again if that loses a deadlock."""
        for _ in range(3):
            try:
                with self.write() as connection:
                    return work(connection)
            except TransientStoreError:
                if self.is_sqlite:
                    raise
                time.sleep(0.1)
        with self.write() as connection:
            return work(connection)

    def upsert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        """An INSERT with `excluded`, `on_conflict_do_update` and `on_conflict_do_nothing`."""
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    def trim_log(self) -> None:
        """Empty SQLite's write-ahead log if overlapping readers have kept it from starting over."""
        if self.path is None or time.monotonic() < self._next_trim:
            return
        self._next_trim = time.monotonic() + _TRIM_EVERY
        log = Path(f"{self.path}-wal")
        if log.exists() and log.stat().st_size > _LONG_LOG:
            with self.autocommit() as connection, _waiting(connection, 1.0) as driver:
                driver.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        with self.plain_errors(), self.engine.connect() as connection:
            try:
                yield connection
            finally:
                # Where the driver's cursor was used directly, SQLAlchemy has not seen the loss.
                if (
                    not self.is_sqlite
                    and not connection.invalidated
                    and connection.connection.closed
                ):
                    connection.invalidate()

    @contextmanager
    def plain_errors(self) -> Iterator[None]:
        """Turn the driver's errors into StoreErrors."""
        try:
            yield
        except DBAPIError as error:
            raise _explain(self.name, error.orig or error) from error
        except self.engine.dialect.loaded_dbapi.Error as error:
            raise _explain(self.name, error) from error


def open_database(target: str, *, create: bool) -> Database:
    """Open a file or URL, and bring its schema up to date. What is refused is left untouched."""
    url = parse_target(target)
    db = Database(url, display_name(target, url))
    try:
        if db.path is not None:
            _check_file(db.path, db.name, create)
        with db.read() as connection:
            current = migrations.is_current(connection, db.name, create=create)
        if db.is_sqlite and (create or not current):
            _use_wal(db)
        if not current:
            with db.write() as connection:
                migrations.upgrade(connection, db.name)
    except BaseException:
        db.close()
        raise
    return db


def _check_file(path: Path, name: str, create: bool) -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise StoreError(
            f"this Python has SQLite {sqlite3.sqlite_version}; use one with 3.35 or later"
        )
    if not path.exists():
        if not create:
            raise migrations.no_crawl(name)
        if not path.parent.is_dir():
            raise UnusableDatabaseError(f"the folder of {name} does not exist; create it first")
    elif not path.is_file():
        raise UnusableDatabaseError(f"{name} is not a file; name a database file with --db")
    elif 0 < path.stat().st_size < _SMALLEST_SQLITE_FILE:
        # SQLite would take a file of one byte for an empty database, and overwrite it.
        raise _not_a_database(name)


class _SqliteConnection(sqlite3.Connection):
    """Knows its cursors. One that is half read holds its moment of the database past a rollback."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.cursors: WeakSet[sqlite3.Cursor] = WeakSet()

    def cursor(self) -> sqlite3.Cursor:  # type: ignore[override]
        self.cursors.add(cursor := super().cursor())
        return cursor


def _sqlite_engine(url: URL) -> Engine:
    # With isolation_level=None the driver starts no transaction by itself, so DDL is inside ours.
    arguments = {
        "isolation_level": None,
        "timeout": _LOCK_WAIT,
        "cached_statements": 256,
        "factory": _SqliteConnection,
    }
    engine = create_engine(url, connect_args=arguments, max_overflow=-1, pool_use_lifo=True)

    @event.listens_for(engine, "reset")
    def close_cursors(connection: _SqliteConnection, _record: object, _state: object) -> None:
        for cursor in list(connection.cursors):
            cursor.close()

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        for pragma in _SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _server_engine(url: URL, session: str) -> Engine:
    defaults: dict[str, Any] = {
        "connect_timeout": 10,
        "keepalives_idle": 10,
        "keepalives_interval": 5,
        "tcp_user_timeout": 30_000,
    }
    arguments = {key: value for key, value in defaults.items() if key not in url.query}
    # Prepared statements would keep the plans made while the tables were still tiny.
    arguments |= {"application_name": session, "client_encoding": "utf8", "prepare_threshold": None}
    return create_engine(url, connect_args=arguments, max_overflow=-1, pool_pre_ping=True)


@contextmanager
def _waiting(connection: Connection, seconds: float) -> Iterator[sqlite3.Connection]:
    """The driver's connection, which for now waits only so long for a lock."""
    driver = connection.connection.driver_connection
    assert isinstance(driver, sqlite3.Connection)
    driver.execute(f"PRAGMA busy_timeout = {seconds * 1000:.0f}")
    try:
        yield driver
    finally:
        driver.execute(f"PRAGMA busy_timeout = {_LOCK_WAIT * 1000:.0f}")


def _begin_immediate(connection: Connection) -> None:
    # SQLite's own wait backs off to 100 ms, and would miss the gaps that a long `add` leaves.
    with _waiting(connection, 0) as driver:
        _when_unlocked(lambda: driver.execute("BEGIN IMMEDIATE"))


def _use_wal(db: Database) -> None:
    with db.autocommit() as connection, _waiting(connection, 0) as driver:
        _when_unlocked(lambda: driver.execute("PRAGMA journal_mode = WAL").fetchall())


def _when_unlocked(attempt: Callable[[], object]) -> None:
    deadline = time.monotonic() + _LOCK_WAIT
    while True:
        try:
            attempt()
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        time.sleep(0.002)


def _not_a_database(name: str) -> StoreError:
    return UnusableDatabaseError(f"{name} is not a database; name another file with --db")


def _explain(name: str, error: BaseException) -> StoreError:
    cause = str(error).strip().partition("\n")[0]
    if isinstance(error, sqlite3.Error):
        return _explain_sqlite(name, cause, getattr(error, "sqlite_errorcode", 0) & 0xFF)
    state = getattr(error, "sqlstate", None)
    if state is None and type(error).__name__ in ("OperationalError", "ConnectionTimeout"):
        # The driver gives no code for a failure to connect.
        cause = " ".join(cause.rpartition("failed: ")[2].removeprefix("FATAL:").split())
        if any(sign in cause for sign in ("does not exist", "password", "pg_hba.conf")):
            return UnusableDatabaseError(
                f"cannot open {name}: {cause}; check the URL, and that the database was created"
            )
        return TransientStoreError(f"cannot reach {name}: {cause}; check that the server is up")
    if state is None and "connection option" in cause:
        return UnusableDatabaseError(f"cannot open {name}: {cause}; check the URL")
    # A body can be pruned by one worker just as another refers to it.
    body_race = state == "23503" and "fk_versions_body_hash" in cause
    if body_race or (state and state.startswith(_TRANSIENT_STATES)):
        return TransientStoreError(f"{name}: {cause}; try again")
    if state == "53100":
        return StoreError(f"{name}: the server's disk is full; free some space and run again")
    if state == "42501":
        return UnusableDatabaseError(f"{name}: {cause}; connect as the database's owner")
    return StoreError(f"{name} failed: {cause}")


def _explain_sqlite(name: str, cause: str, code: int) -> StoreError:
    match code:
        case sqlite3.SQLITE_NOTADB:
            return _not_a_database(name)
        case sqlite3.SQLITE_CORRUPT:
            return UnusableDatabaseError(f"{name} is damaged ({cause}); restore it from a backup")
        case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY | sqlite3.SQLITE_PERM:
            return UnusableDatabaseError(
                f"cannot use {name} ({cause}); check that you may write to it and to its folder"
            )
        case sqlite3.SQLITE_FULL:
            return StoreError(f"the disk that holds {name} is full; free some space and run again")
        case sqlite3.SQLITE_IOERR:
            return StoreError(f"{name}: {cause}; check the disk and its free space")
        case sqlite3.SQLITE_BUSY:
            return TransientStoreError(f"{name} is locked by another program; close that program")
    return StoreError(f"{name} failed: {cause}")
