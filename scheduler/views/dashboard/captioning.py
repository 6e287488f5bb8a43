"""Titles and edits for the rows of a list. Each takes reading a stored body, so they are kept."""

import time
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, TypeVar

from scheduler.errors import InputError
from scheduler.results.browsing.feed import FeedRow, Gist, gist_of
from scheduler.results.documents import latest_versions, page_title
from scheduler.results.stored import Database
from scheduler.rules import RuleBook
from scheduler.settings import Settings
from scheduler.views.captions import Captions, shortened, urls_of

T = TypeVar("T")

_PATIENCE = 0.3  # seconds that one view may spend on them
_MOST_KEPT = 5000
_LONGEST_TITLE = 300


class Captioner:
    """Captions as many rows as it can in a short time. The next request goes on from there."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, Any] = {}

    def for_pages(self, db: Database, urls: Sequence[str]) -> Captions:
        deadline, versions = time.monotonic() + _PATIENCE, latest_versions(db, urls)
        titles = {url: self._title(db, url, versions.get(url), deadline) for url in urls}
        known = {url: title for url, title in titles.items() if title is not None}
        return Captions(shortened(urls), known, pending=len(known) < len(titles))

    def for_feed(self, db: Database, feed: Sequence[FeedRow], settings: Settings) -> Captions:
        deadline, rules = time.monotonic() + _PATIENCE, RuleBook(settings)
        versions = latest_versions(db, [row.change.url for row in feed])
        titles, gists, pending = {}, {}, False
        for change, has_diff, _ in feed:
            url = change.url
            titles[url] = title = self._title(db, url, versions.get(url), deadline)
            if has_diff:
                make = partial(_gist, db, url, change.version, settings)
                if gist := self._get((url, change.version, rules.for_url(url)), make, deadline):
                    gists[change.id] = gist
            pending |= title is None or (has_diff and change.id not in gists)
        known = {url: title for url, title in titles.items() if title}
        return Captions(shortened(urls_of(feed)), known, gists, pending)

    def _title(self, db: Database, url: str, version: int | None, deadline: float) -> str | None:
        if version is None:
            return ""
        return self._get((url, version), partial(_title, db, url, version), deadline)

    def _get(self, key: Hashable, make: Callable[[], T], deadline: float) -> T | None:
        value: T | None = self._kept.get(key)
        if value is None and time.monotonic() < deadline:
            if len(self._kept) >= _MOST_KEPT:
                self._kept = {}
            value = self._kept[key] = make()
        return value


def _title(db: Database, url: str, version: int) -> str:
    return page_title(db, url, version)[:_LONGEST_TITLE]


def _gist(db: Database, url: str, version: int | None, settings: Settings) -> Gist:
    try:
        return gist_of(db, url, version, settings)
    except InputError as error:
        return Gist([], 0, str(error))
