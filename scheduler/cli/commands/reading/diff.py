"""`recrawl diff`."""

from typing import Annotated

import typer

from scheduler.cli.options import Config, Db, Json, Url, flag, stored_crawl
from scheduler.cli.output import print_json, print_lines

commands = typer.Typer()

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@commands.command()
def diff(
    url: Url,
    version: Annotated[int | None, flag("N", "The change that made this version.")] = None,
    against: Annotated[
        int | None, flag("N", "Compare with this version. Default: the one before.")
    ] = None,
    words: Annotated[
        bool, typer.Option("--words", help="Mark the changed words, as [-old-] and {+new+}.")
    ] = False,
    context: Annotated[
        int, typer.Option(metavar="N", min=0, help="Unchanged lines around each change.")
    ] = 3,
    json: Json = False,
    db: Db = None,
    config: Config = None,
) -> None:
    """Show a page's last change, as a diff of its text."""
    from scheduler.results.browsing.words import marked
    from scheduler.results.diff import diff_page

    with stored_crawl(db, config) as crawl:
        settings, stored = crawl.settings(), crawl.with_pages(or_removed=True)
        found = diff_page(stored, url, settings, version=version, against=against, context=context)
    if words:
        found["lines"] = [line.bracketed() for line in marked(found["lines"])]
    if json:
        print_json(found)
        return
    print_lines(
        f"{mark} {found['url']}\t{side['time']} (version {side['number']})"
        for mark, side in (("---", found["before"]), ("+++", found["after"]))
    )
    print_lines(found["lines"], _DIFF_COLOURS)
    if found["note"]:
        print(found["note"])
