"""`recrawl pages`."""

import sys
from itertools import chain
from typing import Annotated

import typer

from scheduler.cli.options import Config, Db, Limit, Match, Tag, flag, stored_crawl
from scheduler.cli.output import print_json, print_lines, printable, say
from scheduler.errors import InputError

commands = typer.Typer()


@commands.command()
def pages(
    state: Annotated[
        list[str] | None,
        flag("NAME,...", "new, ok, unstable, failing, suspect, gone, moved or disallowed."),
    ] = None,
    host: Annotated[str | None, flag("NAME", "Only this host's pages.")] = None,
    search: Annotated[str | None, flag("TEXT", "Only URLs that hold this text.")] = None,
    match: Match = None,
    tag: Tag = None,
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
    from scheduler.results.exports.tables import write_csv
    from scheduler.results.pages import PageInfo, list_pages
    from scheduler.rules import RuleBook

    if json and csv:
        raise InputError("--json and --csv do not go together; choose one")
    with stored_crawl(db, config) as crawl:
        found = list_pages(
            crawl.with_pages(),
            states=[name.strip().lower() for names in state or () for name in names.split(",")],
            host=host,
            search=search,
            match=match,
            tag=tag,
            rules=RuleBook(crawl.settings()),
            sort=sort.lower(),
            descending=reverse,
            limit=limit,
        )
        if json:
            for page in found:
                print_json(page)
        elif csv:
            flat = ({**page, "tags": ",".join(page["tags"])} for page in found)
            rows = ([printable(c) if isinstance(c, str) else c for c in p.values()] for p in flat)
            write_csv(sys.stdout, list(PageInfo.__annotations__), rows)
        elif first := next(found, None):
            print_lines(page_lines(chain([first], found)))
        else:
            say("No page matches.")
