"""`recrawl db`: moving and backing up a crawl's database."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from scheduler.cli import options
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
    db: options.Db = None,
    config: options.Config = None,
    json: options.Json = False,
) -> None:
    """Copy a stopped crawl, whole, into an empty database such as PostgreSQL."""
    from scheduler.config import database_target
    from store.database import open_database
    from store.transfer import copy_database

    *given, target = databases
    if len(given) + (db is not None) > 1:
        raise InputError("name one database to copy from and one to copy to; see --help")
    origin = given[0] if given else database_target(db, config)
    with open_database(origin, create=False) as source, _progress() as progress:
        rows = copy_database(source, target, progress)
    if json:
        print_json({"rows": rows})
    else:
        print(f"Copied {rows['pages']:,} pages; {sum(rows.values()):,} rows in all.")


@_db.command()
def backup(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A new SQLite file.")],
    db: options.Db = None,
    config: options.Config = None,
    json: options.Json = False,
) -> None:
    """Write a consistent copy of the crawl to a new file, even during a run."""
    from scheduler.config import database_target
    from store.database import open_database
    from store.transfer import back_up

    if "://" in file:
        raise InputError("a backup is a file; to copy to a URL, use `recrawl db copy`")
    path = Path(file).expanduser()
    with open_database(database_target(db, config), create=False) as source, _progress() as tell:
        back_up(source, path, tell)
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
