"""Tracking pages and following sources. The input is read first, so bad input changes nothing."""

import time
from dataclasses import dataclass
from operator import attrgetter

from scheduler.inputs.named_pages import NamedPages
from scheduler.results.stored import StoredCrawl
from store.database import Database
from store.pages import add_pages
from store.sources import add_sources

_GROUPED_ABOVE = 10_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Added:
    """How many of the pages that were named are new, known or rejected."""

    added: int
    known: int
    rejected: int
    sources: int  # sitemaps, feeds and sites that were not followed before
    problems: tuple[str, ...]  # why lines were rejected
    urls: tuple[str, ...] = ()  # of the pages that would be added; only in a preview


def add(crawl: StoredCrawl, named: NamedPages) -> Added:
    """Creates the database, unless there is nothing to add."""
    if not named.pages and not named.sources:
        return Added(added=0, known=0, rejected=0, sources=0, problems=())
    _check_selectors(named)
    crawl.logins |= named.credentials
    return store_named(crawl.open(create=True), named, time.time())


def _check_selectors(named: NamedPages) -> None:
    for selector, url in {p.selector: p.url for p in named.pages.values() if p.selector}.items():
        from scheduler.content.markup import check_selector  # most adds need no HTML parser

        check_selector(selector, f"select, for {url}")


def store_named(db: Database, named: NamedPages, now: float) -> Added:
    pages = list(named.pages.values())
    if len(pages) > _GROUPED_ABOVE:  # or each transaction would rewrite the whole index of URLs
        pages.sort(key=attrgetter("host"))
    added, known = add_pages(db, pages, now)
    return Added(
        added=added,
        known=known + named.repeats,
        rejected=named.rejected,
        sources=add_sources(db, named.sources),
        problems=tuple(named.messages()),
    )
