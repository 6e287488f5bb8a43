"""`recrawl add`."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from scheduler.cli.options import Config, Db, Json, Sources, flag, stored_crawl
from scheduler.cli.output import print_json, print_lines, say
from scheduler.errors import InputError
from scheduler.results.values import counted

if TYPE_CHECKING:
    from scheduler.inputs.named_pages import NamedPages
    from scheduler.results.stored import StoredCrawl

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
    section: Annotated[
        list[str] | None, flag("URL", "Like --site, but only this folder and below.")
    ] = None,
    include: Annotated[
        list[str] | None, flag("GLOB", "Take only URLs that match, like '*/docs/*'.")
    ] = None,
    exclude: Annotated[list[str] | None, flag("GLOB", "Leave out URLs that match.")] = None,
    strip_param: Annotated[
        list[str] | None, flag("NAME", "Take this parameter out of URLs, like sid or 'utm_*'.")
    ] = None,
    drop_unlisted: Annotated[
        bool | None,
        typer.Option(
            "--drop-unlisted/--keep-unlisted",
            help="Whether a page that leaves the source's sitemaps is dropped. Default: kept.",
            show_default=False,
        ),
    ] = None,
    preview: Annotated[
        bool,
        typer.Option(
            "--preview", "--dry-run", help="Read the sources now, and only show the pages."
        ),
    ] = False,
    depth: Annotated[int | None, flag("N", "Links to follow in a site. Default: 3.")] = None,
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
    """Add pages, and sources that `run` keeps rereading. Only --preview fetches."""
    if not (sources or sitemap or feed or site or section):
        raise InputError(
            "nothing to add; name a URL or a file, or use --sitemap, --feed, --site or --section"
        )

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
        sections=section or (),
        include=include or (),
        exclude=exclude or (),
        strip_params=strip_param or (),
        drop_unlisted=drop_unlisted,
    )
    if not include and (hint := _section_hint(site or ())):
        say(hint)
    with crawl:
        if preview:
            _show_preview(crawl, named, json=json)
            return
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
        others += f", {named.left_out:,} left out" * (named.left_out > 0)
        print(f"Added {counted(counts.added, 'page')} ({others}).")
    if named.sources:
        print(f"Following {counted(len(named.sources), 'source')}, which `recrawl run` will read.")


def _show_preview(crawl: "StoredCrawl", named: "NamedPages", *, json: bool) -> None:
    import asyncio

    from scheduler.actions.preview import preview
    from scheduler.cli.logs import start_logging

    start_logging("text")
    found = asyncio.run(preview(crawl, named))
    for message in found.problems:
        say(message)
    if json:
        names = ("added", "known", "rejected", "sources", "urls")
        print_json({name: getattr(found, name) for name in names})
        return
    print_lines(found.urls)
    say(f"Would add {counted(found.added, 'page')} ({found.known:,} known). Nothing was stored.")


def _section_hint(sites: Iterable[str]) -> str | None:
    from scheduler.inputs.scope import folder_of
    from scheduler.urls import host_of, normalise

    for url in map(normalise, sites):
        if (folder := folder_of(url)) != "/":
            return (
                f"--site takes pages from all of {host_of(url)}. "
                f"For only those under {folder}, use `recrawl add --section {url}`."
            )
    return None


def source_hint(arguments: Iterable[str]) -> str | None:
    """For someone who names a sitemap or feed as a page, and expects the pages that it lists."""
    for given in arguments:
        if match := _LOOKS_LIKE_A_SOURCE.match(given):
            return (
                f"A URL looks like a {match.lastgroup}, and is taken as one page. "
                f"`recrawl add --{match.lastgroup} URL` adds what it lists."
            )
    return None
