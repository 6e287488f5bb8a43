"""The words that tell the rows of a list apart: URLs as people read them, titles, and edits."""

from collections.abc import Iterable, Mapping
from os.path import commonprefix
from typing import NamedTuple

from scheduler.results.browsing.feed import FeedRow, Gist
from scheduler.urls import readable

_LONGEST = 120
_HEAD, _AROUND, _TAIL = 45, 12, 40


class Captions(NamedTuple):
    """What is shown for the rows of one list."""

    urls: Mapping[str, str]
    titles: Mapping[str, str] = {}  # by URL
    gists: Mapping[int, Gist] = {}  # by the event's id
    pending: bool = False  # some took too long, and come with the next update


def urls_of(feed: Iterable[FeedRow]) -> list[str]:
    return [url for row in feed for url in (row.change.url, row.change.moved_to) if url]


def shortened(urls: Iterable[str]) -> dict[str, str]:
    """A long URL loses its middle, but for the places where it parts from the others."""
    whole = {url: readable(url) for url in urls}
    return {url: _short(text, whole.values()) for url, text in whole.items()}


def _short(text: str, others: Iterable[str]) -> str:
    if len(text) <= _LONGEST:
        return text
    forks = {len(commonprefix([text, other])) for other in others}  # noqa: RUF071
    spans = [(0, _HEAD), *((fork - _AROUND, fork + _AROUND) for fork in sorted(forks))]
    shown, at = "", 0
    for start, end in sorted([*spans, (len(text) - _TAIL, len(text))]):
        if start > at + _AROUND:
            shown, at = shown + "…", start
        shown, at = shown + text[at:end], max(at, end)
    return shown
