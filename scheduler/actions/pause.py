"""Pausing pages and resuming them. A run that is going notices within a second."""

from typing import TypedDict

from scheduler.results.selection import Selection, select_pages
from scheduler.results.stored import StoredCrawl
from scheduler.rules import RuleBook
from store.pausing import set_paused


class Switched(TypedDict):
    """How many of the selected pages `pause` or `resume` switched, and how many were so already."""

    pages: int
    already: int


def pause(crawl: StoredCrawl, selection: Selection) -> Switched:
    return _switch(crawl, selection, paused=True)


def resume(crawl: StoredCrawl, selection: Selection) -> Switched:
    return _switch(crawl, selection, paused=False)


def _switch(crawl: StoredCrawl, selection: Selection, *, paused: bool) -> Switched:
    db = crawl.with_pages()
    page_ids = [page.id for page in select_pages(db, selection, RuleBook(crawl.settings()))]
    switched = set_paused(db, page_ids, paused=paused)
    return {"pages": switched, "already": len(page_ids) - switched}
