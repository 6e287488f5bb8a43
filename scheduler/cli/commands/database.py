"""`recrawl db`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from scheduler.cli.options import Config, Db, Json, stored_crawl
from scheduler.cli.output import print_json
from scheduler.errors import InputError

commands = typer.Typer()

_db = typer.Typer(help="Back up the database, or copy it to PostgreSQL.", rich_markup_mode=None)
commands.add_typer(_db, name="db")


@_db.command()
def copy(
    databases: Annotated[
        list[str],
        typer.Argument(metavar="[FROM] TO", help="Files or URLs. FROM defaults to --db."),
    ],
    db: Db = None,
    config: Config = None,
    json: Json = False,
) -> None:
    """Copy a stopped crawl, whole, into an empty database such as PostgreSQL."""
    from scheduler.actions import database

    *given, target = databases
    if len(given) + (db is not None) > 1:
        raise InputError("name one database to copy from and one to copy to; see --help")
    with stored_crawl(given[0] if given else db, config) as crawl, _progress() as progress:
        rows = database.copy(crawl, target, progress)
    if json:
        print_json({"rows": rows})
    else:
        print(f"Copied {rows['pages']:,} pages; {sum(rows.values()):,} rows in all.")


@_db.command()
def backup(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A new SQLite file.")],
    db: Db = None,
    config: Config = None,
    json: Json = False,
) -> None:
    """Write a consistent copy of the crawl to a new file, even during a run."""
    from scheduler.actions import database

    with stored_crawl(db, config) as crawl, _progress() as progress:
        path = database.back_up(crawl, file, progress)
    size = path.stat().st_size
    if json:
        print_json({"file": str(path), "bytes": size})
    else:
        print(f"Wrote {path} ({size / 1e6:,.1f} MB).")


@contextmanager
def _progress() -> Iterator[Callable[[str, int], None]]:
    from rich.console import Console

    with Console(stderr=True).status("Copying") as status:
        yield lambda table, rows: status.update(f"Copying {table}: {rows:,} rows")
