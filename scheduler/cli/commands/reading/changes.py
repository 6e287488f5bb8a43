"""`recrawl changes`."""

import sys
from itertools import islice
from typing import Annotated

import typer

from scheduler.cli.options import Config, Db, Limit, Match, Tag, flag, stored_crawl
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
    match: Match = None,
    tag: Tag = None,
    limit: Limit = None,
    json: Annotated[bool, typer.Option("--json", hidden=True)] = True,  # it is always JSON
    db: Db = None,
    config: Config = None,
) -> None:
    """Print the change feed, as JSON Lines."""
    from scheduler.results.changes import iterate_changes
    from scheduler.results.selection import url_test

    with stored_crawl(db, config) as crawl:
        database = crawl.with_pages(or_removed=True)
        feed = iterate_changes(
            database, after=after, follow=follow, only=url_test(crawl, match, tag)
        )
        if sections:
            from scheduler.results.sections import section_finder

            feed = map(section_finder(crawl), feed)
        for change in islice(feed, limit):
            print_json(change.to_json())
            if follow:
                sys.stdout.flush()
