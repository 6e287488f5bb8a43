"""`add` and `remove`."""

import re
import time
from collections.abc import Iterable
from typing import Annotated

import typer

from scheduler.cli import options
from scheduler.cli.options import flag
from scheduler.cli.output import print_json, printable, say
from scheduler.errors import InputError
from scheduler.results.values import counted

commands = typer.Typer()

Sources = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="SOURCE...",
        help="A URL, - for standard input, or a file: a URL list, CSV, sitemap or feed.",
        show_default=False,
    ),
]
_LOOKS_LIKE_A_SOURCE = re.compile(
    r"(?i)https?://.*/(?:(?P<sitemap>[^/]*sitemap[^/]*\.(?:xml|txt|gz))"
    r"|(?P<feed>(?:feed|rss|atom)(?:\.xml|/)?|[^/]*\.(?:rss|atom)))$"
)


@commands.command()
def add(
    sources: Sources = None,
    sitemap: Annotated[list[str] | None, flag("URL", "A sitemap or index to follow.")] = None,
    feed: Annotated[list[str] | None, flag("URL", "An RSS or Atom feed to follow.")] = None,
    site: Annotated[
        list[str] | None, flag("URL", "A site to follow: its sitemaps, or else its links.")
    ] = None,
    depth: Annotated[int | None, flag("N", "Links to follow from --site. Default: 3.")] = None,
    max_pages: Annotated[
        int | None,
        flag("N", "Most pages from each source. Default: 1,000,000; by links, 10,000."),
    ] = None,
    weight: Annotated[
        float | None, flag("NUMBER", "How much these pages matter. Default: 1.")
    ] = None,
    db: options.Db = None,
    config: options.Config = None,
    json: options.Json = False,
) -> None:
    """Add pages, and sources that `run` keeps rereading. Fetches nothing."""
    if not (sources or sitemap or feed or site):
        raise InputError("nothing to add; name a URL or a file, or use --sitemap, --feed or --site")

    from scheduler.actions.add import read_sources, store_batch
    from scheduler.config import database_target
    from store.database import open_database

    target = database_target(db, config)
    batch = read_sources(
        sources or (),
        sitemaps=sitemap or (),
        feeds=feed or (),
        sites=site or (),
        depth=depth,
        max_pages=max_pages,
        weight=weight,
    )
    with open_database(target, create=True) as database:
        counts = store_batch(database, batch, time.time())

    for message in batch.messages():
        say(message)
    for host in batch.credentials:
        say(
            f"The login for {host} was not stored. Give `run` a username and password under "
            f'[hosts."{host}"] in recrawl.toml.'
        )
    if hint := source_hint(sources or ()):
        say(hint)
    if json:
        print_json(counts._asdict())
        return
    if batch.pages:
        others = f"{counts.known:,} known, {counts.rejected:,} rejected"
        print(f"Added {counted(counts.added, 'page')} ({others}).")
    if batch.sources:
        print(f"Following {counted(len(batch.sources), 'source')}, which `recrawl run` will read.")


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
    db: options.Db = None,
    config: options.Config = None,
    json: options.Json = False,
) -> None:
    """Stop tracking pages, or following sources. Stored copies are kept."""
    if not (sources or site):
        raise InputError("nothing to remove; name a URL or a file")

    from scheduler.actions.add import read_sources
    from scheduler.actions.remove import remove_batch
    from scheduler.config import database_target
    from store.database import open_database

    target = database_target(db, config)
    batch = read_sources(sources or (), sites=site or ())
    with open_database(target, create=False) as database:
        done = remove_batch(database, batch)

    for message in batch.messages():
        say(message)
    for url in done.unknown[:20]:
        say(f"{url} is not tracked")
    if len(done.unknown) > 20:
        say(f"and nor are {len(done.unknown) - 20:,} more")
    for url in done.still_followed:
        say(f"The site is still followed; `recrawl remove --site {url}` ends that.")
    if json:
        counts = {"removed": done.pages, "unknown": len(done.unknown), "rejected": batch.rejected}
        print_json(counts | {"sources": len(done.sources)})
        return
    if done.pages:
        print(f"Removed {counted(done.pages, 'page')}.")
    for url in done.sources:
        print(printable(f"No longer following {url}; the pages that it brought are still tracked."))


def source_hint(arguments: Iterable[str]) -> str | None:
    """For someone who names a sitemap or feed as a page, and expects the pages that it lists."""
    for given in arguments:
        if match := _LOOKS_LIKE_A_SOURCE.match(given):
            return (
                f"A URL looks like a {match.lastgroup}, and is taken as one page. "
                f"`recrawl add --{match.lastgroup} URL` adds what it lists."
            )
    return None
