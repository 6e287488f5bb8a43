"""`recrawl pause` and `recrawl resume`."""

from typing import TYPE_CHECKING

import typer

from scheduler.cli.options import All, Config, Db, Host, Json, Match, Tag, Urls, stored_crawl
from scheduler.cli.output import print_json
from scheduler.results.values import counted

if TYPE_CHECKING:
    from scheduler.actions.pause import Switched

commands = typer.Typer()


@commands.command()
def pause(
    urls: Urls = None,
    host: Host = None,
    match: Match = None,
    tag: Tag = None,
    every_page: All = False,
    db: Db = None,
    config: Config = None,
    json: Json = False,
) -> None:
    """Send no requests to some pages. Their copies and history stay."""
    from scheduler.actions import pause as action
    from scheduler.results.selection import Selection

    with stored_crawl(db, config) as crawl:
        done = action.pause(crawl, Selection.of(urls, host, match, tag, every_page))
    _report(done, "paused", "already paused", json)


@commands.command()
def resume(
    urls: Urls = None,
    host: Host = None,
    match: Match = None,
    tag: Tag = None,
    every_page: All = False,
    db: Db = None,
    config: Config = None,
    json: Json = False,
) -> None:
    """Visit paused pages again."""
    from scheduler.actions import pause as action
    from scheduler.results.selection import Selection

    with stored_crawl(db, config) as crawl:
        done = action.resume(crawl, Selection.of(urls, host, match, tag, every_page))
    _report(done, "resumed", "not paused", json)


def _report(done: "Switched", verb: str, others: str, json: bool) -> None:
    if json:
        print_json({verb: done["pages"], "already": done["already"]})
        return
    rest = f" ({done['already']:,} {others})" if done["already"] else ""
    print(f"{verb.capitalize()} {counted(done['pages'], 'page')}{rest}.")
