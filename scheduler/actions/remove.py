"""Undoing `add`, for pages and for sources."""

from typing import NamedTuple

from scheduler.errors import InputError
from scheduler.inputs.named_pages import NamedPages
from scheduler.results.selection import Selection, select_pages
from scheduler.results.stored import StoredCrawl
from scheduler.rules import RuleBook
from store.departures import REMOVED, UNLISTED
from store.pages import remove_pages, untracked
from store.sources import remove_sources, source_kinds
from store.unlisted import unlisted_urls


class Removed(NamedTuple):
    """What `remove` did, and what it could not find."""

    pages: int
    sources: list[str]
    unknown: list[str]
    still_followed: list[str]  # sites whose first page was removed


def remove(
    crawl: StoredCrawl,
    given: NamedPages,
    selection: Selection = Selection(),  # noqa: B008
    *,
    unlisted: bool = False,
    announce: bool = False,
) -> Removed:
    """InputError if the crawl has none of it, which is most often a typing mistake.

    `unlisted` means the pages that have left a source with --drop-unlisted, and are kept for doubt.
    """
    db, reason = crawl.db, REMOVED if announce else None
    if unlisted or selection != Selection():
        if given.sources:
            raise InputError(
                "remove a source by itself, without --host, --match, --tag or --unlisted"
            )
        selection = selection._replace(urls=(*selection.urls, *given.pages))
        urls = _selected(crawl, selection, unlisted=unlisted)
        why = UNLISTED if announce and unlisted else reason
        return Removed(remove_pages(db, urls, announce=why), [], [], [])
    kinds = source_kinds(db)
    not_pages = dict.fromkeys(untracked(db, given.pages))
    # A site's URL is also its first page, and removing one page should not end the whole site.
    named = dict.fromkeys(source.url for source in given.sources)
    sites = [
        url
        for url, kind in kinds.items()
        if kind == "site" and url in given.pages and url not in not_pages and url not in named
    ]
    sources = [url for url in kinds if url in named or (url in given.pages and url not in sites)]
    unknown = [url for url in not_pages | named if url not in kinds]
    if unknown and not sources and len(not_pages) == len(given.pages):
        others = f", nor are the other {len(unknown) - 1:,}" * (len(unknown) > 1)
        raise InputError(f"{unknown[0]} is not tracked{others}; `recrawl pages` lists what is")
    remove_sources(db, sources)
    return Removed(remove_pages(db, given.pages, announce=reason), sources, unknown, sites)


def _selected(crawl: StoredCrawl, selection: Selection, *, unlisted: bool) -> list[str]:
    if selection == Selection():
        return unlisted_urls(crawl.db)
    urls = [row.url for row in select_pages(crawl.db, selection, RuleBook(crawl.settings()))]
    return sorted(set(urls).intersection(unlisted_urls(crawl.db))) if unlisted else urls
