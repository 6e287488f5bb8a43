"""--drop-unlisted: when a page that has left a source's sitemap may be dropped from the crawl."""

import logging
from collections.abc import Mapping
from math import inf

from scheduler.live.sources.documents import Document
from scheduler.results.notices.warnings import why_kept
from scheduler.results.values import counted
from store.database import Database
from store.departures import UNLISTED
from store.pages import remove_pages
from store.sources import Source
from store.unlisted import count_unlisted, unlisted_urls

log = logging.getLogger("recrawl")


class UnlistedPages:
    """Drops the pages that one source has ceased to list, once that is beyond doubt."""

    def __init__(self, db: Database, source: Source) -> None:
        self._db, self._source = db, source
        self._said: str | None = None

    def drop(self, confirmed_until: float) -> int:
        """Those that left before that time. Returns how many. Blocks."""
        counts = count_unlisted(self._db, self._source.id)
        doubt = why_kept(counts[0]._replace(error=None)) if counts else None
        if doubt and doubt != self._said:
            log.warning("%s", doubt)
        self._said = doubt
        if doubt or not counts or confirmed_until == -inf:
            return 0
        urls = unlisted_urls(self._db, self._source.id, confirmed_until)
        dropped = remove_pages(self._db, urls, announce=UNLISTED)
        if dropped:
            log.info("Dropped %s that left %s", counted(dropped, "page"), self._source.url)
        return dropped


def confirmed_until(documents: Mapping[str, Document]) -> float:
    """Since when all of a source's sitemaps have been seen whole.

    Pages often move from one sitemap of an index to another, so one that has left must wait until
    the others have been read. An index that dates a sitemap vouches for it.
    """
    if any(d.failures or d.cut_off for d in documents.values() if d.role != "page"):
        return -inf

    def seen_at(document: Document) -> float:
        index = documents.get(document.parent or "")
        vouched = seen_at(index) if index and document.lastmod and not document.urgent else -inf
        return max(document.read_at, vouched) if document.read_at else -inf

    return min((seen_at(d) for d in documents.values() if d.role == "listing"), default=-inf)
