"""`recrawl export`."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from scheduler.cli.options import Config, Db, flag, stored_crawl
from scheduler.cli.output import say
from scheduler.errors import InputError
from scheduler.results.values import counted
from scheduler.units import format_time

commands = typer.Typer()


@commands.command()
def export(
    warc: Annotated[str | None, flag("FILE", "Write the stored versions as WARC 1.1.")] = None,
    trace: Annotated[str | None, flag("FILE", "Write the changes for `simulate --trace`.")] = None,
    db: Db = None,
    config: Config = None,
) -> None:
    """Write the crawl as a web archive or a trace.

    A name that ends in .gz is compressed, and - is standard output.
    """
    from scheduler.results.exports.trace import write_trace
    from scheduler.results.exports.warc import write_warc
    from scheduler.results.files import check_output, whole_file

    if warc is None and trace is None:
        raise InputError("nothing to export; give --warc FILE or --trace FILE")
    if warc and trace and Path(warc).resolve() == Path(trace).resolve():
        raise InputError("--warc and --trace name the same file; give each its own")
    with stored_crawl(db, config) as crawl, _tidy_on_sigterm():
        database = crawl.with_pages()
        for name in (warc, trace):
            if name is not None:
                check_output(name, database.path)
        if warc:
            with whole_file(warc, database.path) as file:
                archive = write_warc(database, file, name=Path(warc).name, compress=_is_gzip(warc))
            say(
                f"Wrote {_named(warc)}: {counted(archive.pages, 'page')} in "
                f"{counted(archive.responses, 'response')} and "
                f"{counted(archive.revisits, 'revisit')}."
            )
        if trace:
            with whole_file(trace, database.path) as file:
                made = write_trace(database, file, compress=_is_gzip(trace))
            say(
                f"Wrote {_named(trace)}: {counted(made.changes, 'change')} of "
                f"{counted(made.pages, 'page')}, in seconds from {format_time(made.start)} "
                "to when each was detected."
            )


@contextmanager
def _tidy_on_sigterm() -> Iterator[None]:
    """End by an exception, so that no partial file is left behind."""
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _named(output: str) -> str:
    return "to standard output" if output == "-" else output


def _is_gzip(name: str) -> bool:
    return name.lower().endswith(".gz")
