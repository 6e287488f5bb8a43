"""Finding pages by a pattern for their URLs, or by a tag. In a pattern, only `*` is special."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, case, false, func, literal, or_, select

from store.database import Database
from store.schema import hosts, pages

_BATCH = 500


class UrlFilter(NamedTuple):
    """Takes in the pages that match any of its patterns and also have any of its tags."""

    patterns: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    tagged: tuple[str, ...] = ()  # patterns whose pages have one of the tags through a rule


class Spelling(NamedTuple):
    """A text to look for in URLs, in any letter case."""

    text: str
    part: str  # what every match holds, and is quick to look for
    pattern: str | None  # a regular expression for its other forms, if it has any


class UrlSearch(NamedTuple):
    """Takes in the pages whose URLs hold any of its spellings, and all on its hosts."""

    spellings: tuple[Spelling, ...]
    hosts: tuple[str, ...] = ()


class RuledValues(NamedTuple):
    """The weights and sure intervals that rules give, with their patterns. The last one wins."""

    weights: tuple[tuple[str, float], ...] = ()
    intervals: tuple[tuple[str, float], ...] = ()


def conditions(db: Database, wanted: UrlFilter) -> list[ColumnElement[bool]]:
    found = [_matches_any(db, wanted.patterns)] if wanted.patterns else []
    if wanted.tags:
        own = literal(",") + func.coalesce(pages.c.tags, "") + ","
        has = [own.contains(f",{tag},", autoescape=True) for tag in wanted.tags]
        found.append(or_(*has, _matches_any(db, wanted.tagged)))
    return found


def urls_passing(db: Database, urls: Sequence[str], wanted: UrlFilter) -> set[str]:
    """Those of these stored pages that the filter takes in, whether or not they are tracked."""
    query = select(pages.c.url).where(*conditions(db, wanted))
    batches = (urls[start : start + _BATCH] for start in range(0, len(urls), _BATCH))
    with db.read() as connection:
        return {
            url
            for batch in batches
            for url in connection.scalars(query.where(pages.c.url.in_(batch)))
        }


def found_by(search: UrlSearch) -> ColumnElement[bool]:
    ways: list[ColumnElement[bool]] = []
    for text, part, pattern in search.spellings:
        if text.isascii():
            ways.append(pages.c.url.icontains(text, autoescape=True))
        if pattern:
            likely = pages.c.url.icontains(part, autoescape=True)
            ways.append(likely & pages.c.url.regexp_match(pattern))
    if search.hosts:
        named = select(hosts.c.id).where(hosts.c.name.in_(search.hosts)).correlate(None)
        ways.append(pages.c.host_id.in_(named))
    return or_(*ways)


def weight_under(db: Database, rules: RuledValues) -> ColumnElement[float]:
    cases = [(_matches(db, pattern), weight) for pattern, weight in reversed(rules.weights)]
    return case(*cases, else_=pages.c.weight) if cases else pages.c.weight


def sure_rate_under(db: Database, rules: RuledValues) -> ColumnElement[float]:
    """1 ÷ a page's sure interval, or 0."""
    cases = [(_matches(db, pattern), 1 / every) for pattern, every in reversed(rules.intervals)]
    return case((pages.c.every > 0, 1.0 / pages.c.every), *cases, else_=0.0)


def _matches_any(db: Database, patterns: Sequence[str]) -> ColumnElement[bool]:
    # SQLite refuses a chain of over a thousand ORs, but not so many cases.
    cases = [(_matches(db, pattern), 1) for pattern in patterns]
    return case(*cases, else_=0) == 1 if cases else false()


def _matches(db: Database, pattern: str) -> ColumnElement[bool]:
    if db.is_sqlite:  # whose LIKE ignores letter case
        return pages.c.url.bool_op("GLOB")(re.sub(r"[?[]", r"[\g<0>]", pattern))
    return pages.c.url.like(re.sub(r"[%_!]", r"!\g<0>", pattern).replace("*", "%"), escape="!")
