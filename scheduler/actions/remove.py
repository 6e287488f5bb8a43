"""Undoing `add`, for pages and for sources."""

from typing import NamedTuple

from scheduler.actions.add import Batch
from scheduler.errors import InputError
from store.database import Database
from store.pages import remove_pages, untracked
from store.sources import remove_sources, source_kinds


class Removed(NamedTuple):
    pages: int
    sources: list[str]
    unknown: list[str]
    still_followed: list[str]  # sites whose first page was removed


def remove_batch(db: Database, batch: Batch) -> Removed:
    """InputError if the crawl has none of it, which is most often a typing mistake."""
    kinds = source_kinds(db)
    not_pages = dict.fromkeys(untracked(db, batch.pages))
    # A site's URL is also its first page, and removing one page should not end the whole site.
    named = dict.fromkeys(source.url for source in batch.sources)
    sites = [
        url
        for url, kind in kinds.items()
        if kind == "site" and url in batch.pages and url not in not_pages and url not in named
    ]
    sources = [url for url in kinds if url in named or (url in batch.pages and url not in sites)]
    unknown = [url for url in not_pages | named if url not in kinds]
    if unknown and not sources and len(not_pages) == len(batch.pages):
        others = f", nor are the other {len(unknown) - 1:,}" * (len(unknown) > 1)
        raise InputError(f"{unknown[0]} is not tracked{others}; `recrawl pages` lists what is")
    remove_sources(db, sources)
    return Removed(remove_pages(db, batch.pages), sources, unknown, sites)
