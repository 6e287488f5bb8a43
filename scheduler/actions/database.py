"""Backing up a crawl's database, and moving it to another."""

from collections.abc import Callable
from pathlib import Path

from scheduler.errors import InputError
from scheduler.results.stored import StoredCrawl
from store import transfer

OnRows = Callable[[str, int], None]  # a table, and how many of its rows are done


def back_up(crawl: StoredCrawl, file: str, on_rows: OnRows) -> Path:
    """Write a consistent copy to a new SQLite file, even during a run."""
    if "://" in file:
        raise InputError("a backup is a file; to copy to a URL, use `recrawl db copy`")
    path = Path(file).expanduser()
    transfer.back_up(crawl.db, path, on_rows)
    return path


def copy(crawl: StoredCrawl, target: str, on_rows: OnRows) -> dict[str, int]:
    """Copy a stopped crawl into an empty database. Gives the rows of each table."""
    return transfer.copy_database(crawl.db, target, on_rows)
