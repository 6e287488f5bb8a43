"""Commands that read a crawl. They work during a run, and never create a database."""

import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scheduler.cli.options import Config, Db, Json, flag
from scheduler.cli.output import print_json, printable, say
from scheduler.cli.world_options import parsed_if_given
from scheduler.config import database_target, load_settings
from scheduler.errors import InputError
from scheduler.results.values import counted
from scheduler.units import format_time, parse_duration

if TYPE_CHECKING:
    from scheduler.settings import Settings
    from store.database import Database

commands = typer.Typer()

_LARGEST = 2**63 - 1
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}

Url = Annotated[str, typer.Argument(metavar="URL", show_default=False)]
Limit = Annotated[
    int | None, typer.Option(metavar="N", min=0, max=_LARGEST, help="Print at most N.")
]


@commands.command()
def status(
    since: Annotated[str | None, flag("DURATION", "Count only the last 1h, 7d, ...")] = None,
    json: Json = False,
    db: Db = None,
    config: Config = None,
) -> None:
    """Show how fresh the copies are, and what that costs."""
    from scheduler.cli.readable import status_lines
    from scheduler.results.status import read_status

    seconds = parsed_if_given("since", parse_duration, since)
    with _crawl(db, config) as database:
        found = read_status(database, since=seconds)
    if json:
        print_json(found)
    else:
        _print_lines(status_lines(found))


@commands.command()
def pages(
    state: Annotated[
        list[str] | None,
        flag("NAME,...", "new, ok, unstable, failing, suspect, gone, moved or disallowed."),
    ] = None,
    host: Annotated[str | None, flag("NAME", "Only this host's pages.")] = None,
    search: Annotated[str | None, flag("TEXT", "Only URLs that hold this text.")] = None,
    sort: Annotated[
        str,
        flag(
            "KEY",
            "id (as added; the default), url, state, weight, rate, visits, changes, "
            "checked, changed or next.",
        ),
    ] = "id",
    reverse: Annotated[bool, typer.Option("--reverse", help="Largest or latest first.")] = False,
    limit: Limit = None,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")] = False,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    db: Db = None,
    config: Config = None,
) -> None:
    """List the pages, with their states and change rates."""
    from scheduler.cli.readable import page_lines
    from scheduler.results.pages import PageInfo, list_pages
    from scheduler.results.tables import write_csv

    if json and csv:
        raise InputError("--json and --csv do not go together; choose one")
    with _crawl(db, config) as database:
        found = list_pages(
            database,
            states=[name.strip().lower() for names in state or () for name in names.split(",")],
            host=host,
            search=search,
            sort=sort.lower(),
            descending=reverse,
            limit=limit,
        )
        if json:
            for page in found:
                print_json(page)
        elif csv:
            rows = (
                [printable(cell) if isinstance(cell, str) else cell for cell in page.values()]
                for page in found
            )
            write_csv(sys.stdout, list(PageInfo.__annotations__), rows)
        elif first := next(found, None):
            _print_lines(page_lines(chain([first], found)))
        else:
            say("No page matches.")


@commands.command()
def changes(
    after: Annotated[
        int | None, flag("ID", "Start after this id. Default: at the oldest that is kept.")
    ] = None,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep printing changes as they come.")
    ] = False,
    limit: Limit = None,
    json: Annotated[bool, typer.Option("--json", hidden=True)] = True,  # it is always JSON
    db: Db = None,
    config: Config = None,
) -> None:
    """Print the change feed, as JSON Lines."""
    from scheduler.results.changes import iterate_changes

    with _crawl(db, config, or_removed=True) as database:
        for change in islice(iterate_changes(database, after=after, follow=follow), limit):
            print_json(change.to_json())
            if follow:
                sys.stdout.flush()


@commands.command()
def show(
    url: Url,
    text: Annotated[bool, typer.Option("--text", help="Print the text that is compared.")] = False,
    version: Annotated[int | None, flag("N", "A version that `explain` lists.")] = None,
    db: Db = None,
    config: Config = None,
) -> None:
    """Print a page's stored copy: byte for byte, unless to a terminal."""
    from scheduler.results.pages import stored_body
    from scheduler.results.text import compared_text, decoded_body

    with _crawl(db, config, or_removed=True) as database:
        if text:
            content = compared_text(database, url, _settings(database, config), version=version)
        elif sys.stdout.isatty():
            content = decoded_body(database, url, version=version)
        else:
            sys.stdout.buffer.write(stored_body(database, url, version=version))
            return
    if sys.stdout.isatty():
        _print_lines([content.replace("\r\n", "\n").removesuffix("\n")])
    else:
        sys.stdout.buffer.write(content.removesuffix("\n").encode(errors="replace") + b"\n")


@commands.command()
def diff(
    url: Url,
    version: Annotated[int | None, flag("N", "The change that made this version.")] = None,
    context: Annotated[
        int, typer.Option(metavar="N", min=0, help="Unchanged lines around each change.")
    ] = 3,
    json: Json = False,
    db: Db = None,
    config: Config = None,
) -> None:
    """Show a page's last change, as a diff of its text."""
    from scheduler.results.diff import diff_page

    with _crawl(db, config, or_removed=True) as database:
        settings = _settings(database, config)
        found = diff_page(database, url, settings, version=version, context=context)
    if json:
        print_json(found)
        return
    _print_lines(
        f"{mark} {found['url']}\t{side['time']} (version {side['number']})"
        for mark, side in (("---", found["before"]), ("+++", found["after"]))
    )
    _print_lines(found["lines"], _DIFF_COLOURS)
    if found["note"]:
        print(found["note"])


@commands.command()
def explain(url: Url, json: Json = False, db: Db = None, config: Config = None) -> None:
    """Show a page's history and rate, and why it is due when it is."""
    from scheduler.cli.readable import explanation_lines
    from scheduler.results.explain import explain as explain_page

    with _crawl(db, config, or_removed=True) as database:
        found = explain_page(database, url, _settings(database, config))
    if json:
        print_json(found)
    else:
        _print_lines(explanation_lines(found))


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
    from scheduler.results.files import check_output, whole_file
    from scheduler.results.trace import write_trace
    from scheduler.results.warc import write_warc

    if warc is None and trace is None:
        raise InputError("nothing to export; give --warc FILE or --trace FILE")
    if warc and trace and Path(warc).resolve() == Path(trace).resolve():
        raise InputError("--warc and --trace name the same file; give each its own")
    with _crawl(db, config) as database, _tidy_on_sigterm():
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
def _crawl(db: str | None, config: str | None, *, or_removed: bool = False) -> Iterator["Database"]:
    from scheduler.results.status import require_pages
    from store.database import open_database

    with open_database(database_target(db, config), create=False) as database:
        require_pages(database, or_removed=or_removed)
        yield database


def _settings(database: "Database", config: str | None) -> "Settings":
    from store.facts import get_fact

    return load_settings({}, config, get_fact(database, "settings"), fetching=False)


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


def _print_lines(lines: Iterable[str], colours: dict[str, str] | None = None) -> None:
    """`colours` go by a line's first character, and only to a terminal."""
    encoding = sys.stdout.encoding
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR"):
        colours = None
    for line in lines:
        line = printable(line).encode(encoding, "backslashreplace").decode(encoding)
        print(typer.style(line, fg=colours[line[0]]) if colours and line[:1] in colours else line)
