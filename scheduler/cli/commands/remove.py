"""`recrawl remove`."""

from typing import Annotated

import typer

from scheduler.cli.options import Config, Db, Json, flag, stored_crawl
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
    site: Annotated[list[str] | None, flag("URL", "A site to stop following.")] = None,
    db: Db = None,
    config: Config = None,
    json: Json = False,
) -> None:
    """Stop tracking pages, or following sources. Stored copies are kept."""
    if not (sources or site):
        raise InputError("nothing to remove; name a URL or a file")

    from scheduler.actions import remove as action
    from scheduler.inputs.named_pages import read_sources

    crawl = stored_crawl(db, config)
    named = read_sources(sources or (), sites=site or ())
    with crawl:
        done = action.remove(crawl, named)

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
    if done.pages:
        print(f"Removed {counted(done.pages, 'page')}.")
    for url in done.sources:
        print(printable(f"No longer following {url}; the pages that it brought are still tracked."))
