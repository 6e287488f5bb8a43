"""What an alert says of one change: the page's title, and the edit with a little around it."""

from collections.abc import Sequence
from os.path import commonprefix

from scheduler.errors import InputError, RecrawlError
from scheduler.notify.wording import AlertEntry
from scheduler.results.diff import diff_page
from scheduler.results.documents import page_title
from scheduler.results.text import compared_text
from scheduler.results.types import Change
from scheduler.results.values import counted
from scheduler.settings import Settings
from store.database import Database

_MOST_LINES = 20
_LINES_OF_A_NEW_PAGE = 3
_LONGEST_LINE, _LONGEST_CONTEXT = 400, 120
_AROUND = 80  # characters kept on each side of an edit within a long line
_REASONS = {
    "http": "The server says that it is gone.",
    "unlisted": "Its source no longer lists it.",
    "removed": "It was removed from the crawl.",
    "noindex": "It asks not to be indexed.",
    "duplicate": "It is a duplicate of another page.",
}


def describe_change(
    db: Database, settings: Settings, change: Change, words: Sequence[str] = ()
) -> AlertEntry | None:
    """None if `words` are given, and no line that was added or removed holds one of them."""
    lines: list[str] = []
    note, known = "", True
    try:
        if change.kind in ("added", "changed") and change.version is None:
            note, known = "Its crawler gave only a hash, so there is no text to show.", False
        elif change.kind == "changed":
            diff = diff_page(db, change.url, settings, version=change.version, context=1)
            lines, note = [line for line in diff["lines"] if line[1:].strip()], diff["note"] or ""
        elif change.kind == "added":
            text = compared_text(db, change.url, settings, version=change.version)
            lines = [f"+{line}" for line in text.split("\n") if line.strip()]
        else:
            note = _REASONS[change.reason] if change.reason else f"It is now at {change.moved_to}"
    except (InputError, RecrawlError):
        # Rather an alert too many than a missed one.
        note, known = "Its text is no longer kept, or cannot be read.", change.kind == "added"
    wanted = [_folded(word) for word in words]
    hits = [n for n, line in enumerate(lines) if line[0] in "+-" and _find(wanted, line) >= 0]
    if words and known and not hits:
        return None
    most = _LINES_OF_A_NEW_PAGE if change.kind == "added" else _MOST_LINES
    start = max(hits[0] - most // 2, 0) if hits and hits[0] >= most else 0
    shown = [
        _excerpt(lines, place, wanted)
        for place in range(start, min(start + most, len(lines)))
        if place or lines[place][0] != "@"
    ]
    if unshown := sum(line[0] in "+-" for line in lines[:start] + lines[start + most :]):
        note = f"({counted(unshown, 'more line')})"
    return AlertEntry(
        change.kind, change.url, page_title(db, change.url, change.version), shown, note
    )


def _excerpt(lines: list[str], place: int, wanted: list[str]) -> str:
    """A long line is cut down to the part that was edited."""
    sign, text = lines[place][0], lines[place][1:]
    if sign == "@":
        return " …"
    start, end = 0, len(text)
    if sign == " ":
        before_edit = place + 1 < len(lines) and lines[place + 1][0] in "+-"
        start = max(end - _LONGEST_CONTEXT, 0) if before_edit else 0
        end = start + _LONGEST_CONTEXT
    elif len(text) > 2 * _AROUND:
        # Among its neighbours, the line that it replaced is the one that begins most like it.
        near = lines[max(place - _MOST_LINES, 0) : place + _MOST_LINES]
        others = [line[1:] for line in near if line[0] in "+-" and line[0] != sign]
        twin = max(others, key=lambda other: _shared_start(text, other), default="")
        start = _shared_start(text, twin)
        end -= _shared_start(text[start:][::-1], twin[start:][::-1])
        if start + _LONGEST_LINE - 2 * _AROUND < (found := _find(wanted, text)) < end:
            start = found
        start = max(start - _AROUND, 0)
        end = min(end + _AROUND, start + _LONGEST_LINE)
    return sign + "…" * (start > 0) + text[start:end] + "…" * (end < len(text))


def _shared_start(one: str, other: str) -> int:
    return len(commonprefix([one, other]))  # noqa: RUF071


def _find(wanted: list[str], line: str) -> int:
    folded = _folded(line) if wanted else ""
    return next((place for word in wanted if (place := folded.find(word)) >= 0), -1)


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())
