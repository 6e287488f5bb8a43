"""`recrawl status`."""

from typing import Annotated

import typer

from scheduler.cli.options import Config, Db, Json, flag, parsed_if_given, stored_crawl
from scheduler.cli.output import print_json, print_lines
from scheduler.units import parse_duration

commands = typer.Typer()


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
    with stored_crawl(db, config) as crawl:
        found = read_status(crawl.with_pages(), since=seconds)
    if json:
        print_json(found)
    else:
        print_lines(status_lines(found))
