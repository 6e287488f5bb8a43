"""Whose database this is, and bringing its schema up to date."""

import threading
from pathlib import Path

from sqlalchemy import Connection, func, inspect, select, text

from store.errors import NoCrawlError, UnusableDatabaseError

# Oldest first. Listed here so that opening a current database need not import Alembic, which is
# slow; a test compares the list with alembic/versions.
REVISIONS = ("0001", "0002")

_OUR_TABLES = {"pages", "copies", "arms"}
_MIGRATION_LOCK = 0x7265637261776C00  # "recrawl"
_alembic_in_use = threading.Lock()  # its context is global to the process


def no_crawl(name: str) -> NoCrawlError:
    return NoCrawlError(
        f"there is no crawl in {name}; start one with `recrawl run urls.txt`, "
        "or name another database with --db"
    )


def is_current(connection: Connection, name: str, *, create: bool) -> bool:
    """False where `upgrade` has work to do. Refuses what it must not touch."""
    tables = set(inspect(connection).get_table_names())
    if not tables:
        if not create:
            raise no_crawl(name)
        return False
    revision = None
    if "alembic_version" in tables:
        revision = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if revision is None or not tables >= _OUR_TABLES:
        raise UnusableDatabaseError(
            f"{name} is some other program's database; name a new or empty one with --db"
        )
    if revision not in REVISIONS:
        raise UnusableDatabaseError(
            f"{name} is from a newer release of recrawl (schema {revision}); upgrade recrawl"
        )
    return bool(revision == REVISIONS[-1])


def upgrade(connection: Connection, name: str) -> None:
    """Migrate inside the caller's write transaction."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
    # Another process may have done it while this one waited for the lock.
    if is_current(connection, name, create=True):
        return
    with _alembic_in_use:
        from alembic import command
        from alembic.config import Config

        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(scripts_folder()).replace("%", "%%"))
        command.upgrade(config, "head")


def scripts_folder() -> Path:
    """A wheel carries the scripts inside this package; a checkout has them beside it."""
    package = Path(__file__).resolve().parent
    packaged = package / "_migrations"
    return packaged if packaged.is_dir() else package.parent / "alembic"
