"""`recrawl changes`."""

import sys
from itertools import islice
from typing import Annotated

import typer

from scheduler.cli.options import Config, Db, Limit, flag, stored_crawl
from scheduler.cli.output import print_json

commands = typer.Typer()


@commands.command()
def changes(
    after: Annotated[
        int | None, flag("ID", "Start after this id. Default: at the oldest that is kept.")
    ] = None,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep printing changes as they come.")
    ] = False,
    sections: Annotated[
        bool, typer.Option("--sections", help="Add the sections that each change adds and removes.")
    ] = False,
    limit: Limit = None,
    json: Annotated[bool, typer.Option("--json", hidden=True)] = True,  # it is always JSON
    db: Db = None,
    config: Config = None,
) -> None:
    """Print the change feed, as JSON Lines."""
    from scheduler.results.changes import iterate_changes
    from scheduler.results.sections import section_finder

    with stored_crawl(db, config) as crawl:
        feed = iterate_changes(crawl.with_pages(or_removed=True), after=after, follow=follow)
        if sections:
            feed = map(section_finder(crawl), feed)
        for change in islice(feed, limit):
            print_json(change.to_json())
            if follow:
                sys.stdout.flush()
