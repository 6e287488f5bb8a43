"""The change feed as a person reads it: newest first, searched, and with a line of each edit."""

from collections.abc import Collection
from typing import NamedTuple, get_args

from scheduler.errors import InputError
from scheduler.results.browsing.words import DiffLine, marked
from scheduler.results.changes import change_of
from scheduler.results.diff import diff_page
from scheduler.results.pages import page_filter
from scheduler.results.selection import OneOrMany, url_filter
from scheduler.results.types import Change, ChangeKind
from scheduler.rules import RuleBook
from scheduler.settings import Settings
from store.database import Database
from store.reads.events import newest_events
from store.reads.history import kept_versions
from store.reads.pages import rows_by_url

KINDS: tuple[str, ...] = get_args(ChangeKind)

_LINES_COMPARED = 200
_AROUND, _LONGEST_EDIT = 60, 160


class FeedRow(NamedTuple):
    """An event, and what can still be looked up of it."""

    change: Change
    has_diff: bool  # both of its versions are kept
    target_known: bool  # the URL that it moved to is a page of the crawl


class Gist(NamedTuple):
    """The start of an edit: a line that went and one that came, cut down to what differs."""

    lines: list[DiffLine]
    more: int  # other lines that changed
    note: str | None = None  # why there are no lines


def read_feed(
    db: Database,
    limit: int,
    *,
    before: int | None = None,
    kinds: Collection[str] = (),
    host: str | None = None,
    search: str | None = None,
    tag: OneOrMany = None,
    rules: RuleBook | None = None,
) -> list[FeedRow]:
    for kind in kinds:
        if kind not in KINDS:
            raise InputError(f"{kind!r} is not a kind of event; choose from {', '.join(KINDS)}")
    urls = url_filter(rules or RuleBook(Settings()), tag=tag)
    wanted = page_filter(db, host=host, search=search)._replace(urls=urls)
    rows = newest_events(db, limit, before, kinds=kinds, of=wanted)
    kept = kept_versions(db, {row.url for row in rows if row.kind == "changed"})
    known = rows_by_url(db, [row.moved_to for row in rows if row.moved_to])
    return [
        FeedRow(
            change_of(row),
            row.kind == "changed"
            and all((row.url, (row.version or 0) - back) in kept for back in (0, 1)),
            row.moved_to in known,
        )
        for row in rows
    ]


def gist_of(db: Database, url: str, version: int | None, settings: Settings) -> Gist:
    diff = diff_page(db, url, settings, version=version, context=0)
    hunks = marked(diff["lines"][:_LINES_COMPARED])
    shown: dict[str, DiffLine] = {}
    for line in hunks:
        if line.sign == "@" and shown:
            break
        earlier = shown.get(line.sign)
        if line.sign != "@" and (not earlier or _is_edited(line) > _is_edited(earlier)):
            shown[line.sign] = line
    lines = [line.folded(_AROUND, _LONGEST_EDIT) for line in shown.values()]
    return Gist(lines, sum(line[0] != "@" for line in diff["lines"]) - len(lines), diff["note"])


def _is_edited(line: DiffLine) -> bool:
    return any(phrase.changed for phrase in line.phrases)
