"""`recrawl add`."""

import re
from collections.abc import Iterable
from typing import Annotated

import typer

from scheduler.cli.options import Config, Db, Json, Sources, flag, stored_crawl
from scheduler.cli.output import print_json, say
from scheduler.errors import InputError
from scheduler.results.values import counted

commands = typer.Typer()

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
    every: Annotated[
        str | None, flag("DURATION", "Visit these pages this often, whatever is learnt.")
    ] = None,
    tag: Annotated[list[str] | None, flag("NAME", "A tag for these pages.")] = None,
    select: Annotated[str | None, flag("CSS", "Compare only this part of these pages.")] = None,
    db: Db = None,
    config: Config = None,
    json: Json = False,
) -> None:
    """Add pages, and sources that `run` keeps rereading. Fetches nothing."""
    if not (sources or sitemap or feed or site):
        raise InputError("nothing to add; name a URL or a file, or use --sitemap, --feed or --site")

    from scheduler.actions import add as action
    from scheduler.inputs.named_pages import read_sources

    crawl = stored_crawl(db, config)
    named = read_sources(
        sources or (),
        sitemaps=sitemap or (),
        feeds=feed or (),
        sites=site or (),
        depth=depth,
        max_pages=max_pages,
        weight=weight,
        every=every,
        tags=tag or (),
        select=select,
    )
    with crawl:
        counts = action.add(crawl, named)

    for message in counts.problems:
        say(message)
    for host in named.credentials:
        say(
            f"The login for {host} was not stored. Give `run` a username and password under "
            f'[hosts."{host}"] in recrawl.toml.'
        )
    if hint := source_hint(sources or ()):
        say(hint)
    if json:
        print_json(
            {name: getattr(counts, name) for name in ("added", "known", "rejected", "sources")}
        )
        return
    if named.pages:
        others = f"{counts.known:,} known, {counts.rejected:,} rejected"
        print(f"Added {counted(counts.added, 'page')} ({others}).")
    if named.sources:
        print(f"Following {counted(len(named.sources), 'source')}, which `recrawl run` will read.")


def source_hint(arguments: Iterable[str]) -> str | None:
    """For someone who names a sitemap or feed as a page, and expects the pages that it lists."""
    for given in arguments:
        if match := _LOOKS_LIKE_A_SOURCE.match(given):
            return (
                f"A URL looks like a {match.lastgroup}, and is taken as one page. "
                f"`recrawl add --{match.lastgroup} URL` adds what it lists."
            )
    return None
