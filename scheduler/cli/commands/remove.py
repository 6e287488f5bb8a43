"""`recrawl remove`."""

from typing import Annotated

import typer

from scheduler.cli.options import Config, Db, Host, Json, Match, Tag, stored_crawl
from scheduler.cli.output import print_json, printable, say
from scheduler.errors import InputError
from scheduler.results.values import counted

commands = typer.Typer()


@commands.command()
def remove(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="URL...",
            help="A page, a sitemap or feed that is followed, or a file of pages as for `add`.",
            show_default=False,
        ),
    ] = None,
    site: Annotated[
        list[str] | None,
        typer.Option(
            "--site",
            "--section",
            metavar="URL",
            help="A site or section to stop following.",
            show_default=False,
        ),
    ] = None,
    host: Host = None,
    match: Match = None,
    tag: Tag = None,
    unlisted: Annotated[
        bool, typer.Option("--unlisted", help="The pages that --drop-unlisted has held back.")
    ] = False,
    announce: Annotated[
        bool, typer.Option("--announce", help="Write a `gone` event for each page.")
    ] = False,
    db: Db = None,
    config: Config = None,
    json: Json = False,
) -> None:
    """Stop tracking pages, or following sources. Stored copies are kept."""
    if not (sources or site or host or match or tag or unlisted):
        raise InputError("nothing to remove; name a URL or a file, or use --match or --tag")

    from scheduler.actions import remove as action
    from scheduler.inputs.named_pages import read_sources
    from scheduler.results.selection import Selection

    crawl = stored_crawl(db, config)
    named = read_sources(sources or (), sites=site or ())
    with crawl:
        selection = Selection.of(None, host, match, tag)
        done = action.remove(crawl, named, selection, unlisted=unlisted, announce=announce)

    for message in named.messages():
        say(message)
    for url in done.unknown[:20]:
        say(f"{url} is not tracked")
    if len(done.unknown) > 20:
        say(f"and nor are {len(done.unknown) - 20:,} more")
    for url in done.still_followed:
        say(f"The site is still followed; `recrawl remove --site {url}` ends that.")
    if json:
        counts = {"removed": done.pages, "unknown": len(done.unknown), "rejected": named.rejected}
        print_json(counts | {"sources": len(done.sources)})
        return
    if done.pages or not done.sources:
        print(f"Removed {counted(done.pages, 'page')}.")
    for url in done.sources:
        print(printable(f"No longer following {url}; the pages that it brought are still tracked."))
