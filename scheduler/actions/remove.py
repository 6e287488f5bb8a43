"""Undoing `add`, for pages and for sources."""

from typing import NamedTuple

from scheduler.errors import InputError
from scheduler.inputs.named_pages import NamedPages
from scheduler.results.stored import StoredCrawl
from store.pages import remove_pages, untracked
from store.sources import remove_sources, source_kinds


class Removed(NamedTuple):
    """What `remove` did, and what it could not find."""

    pages: int
    sources: list[str]
    unknown: list[str]
    still_followed: list[str]  # sites whose first page was removed


def remove(crawl: StoredCrawl, given: NamedPages) -> Removed:
    """InputError if the crawl has none of it, which is most often a typing mistake."""
    db = crawl.db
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
    return Removed(remove_pages(db, given.pages), sources, unknown, sites)
