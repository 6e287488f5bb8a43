"""The pages of a crawl, and their stored copies."""

from collections.abc import Collection, Iterator
from typing import TypedDict

from scheduler.core.learning.history import is_guess
from scheduler.errors import InputError
from scheduler.results.browsing.search import url_search
from scheduler.results.selection import OneOrMany, normal_host, normal_url, url_filter
from scheduler.results.values import finite, iso_time, per_day
from scheduler.rules import PageRules, RuleBook
from scheduler.settings import Settings
from store.bodies import read_version
from store.database import Database
from store.reads import pages as stored
from store.reads.history import read_history
from store.reads.matching import RuledValues
from store.reads.pages import PageFilter, PageRow, Surroundings
from store.rows import CRAWL_ARM, KEPT_FRESH, PAUSED, SHOWN_STATES, State, Version

SORTS = tuple(stored.SORT_COLUMNS)
GIVEN_UP = stored.GIVEN_UP
REMOVED = "removed"  # not a state of the crawl: only a page that is asked for by name has it

STATES = SHOWN_STATES
LIVE_STATES = [state.value for state in KEPT_FRESH]


class PageInfo(TypedDict):
    """One page as `recrawl pages --json` prints it."""

    url: str
    state: str
    weight: float
    change_rate_per_day: float | None
    visits: int
    changes: int
    next_visit: str | None
    last_visit: str | None  # the last that got a good answer
    last_change: str | None
    interval_s: float | None
    host: str
    detail: str | None
    every_s: float | None  # its sure interval
    tags: list[str]
    rate_is_guess: bool


def list_pages(
    db: Database,
    *,
    states: Collection[str] = (),
    host: str | None = None,
    search: str | None = None,
    match: OneOrMany = None,
    tag: OneOrMany = None,
    rules: RuleBook | None = None,
    sort: str = "id",
    descending: bool = False,
    limit: int | None = None,
    offset: int = 0,
) -> Iterator[PageInfo]:
    if sort not in SORTS:
        raise InputError(f"cannot sort by {sort!r}; choose from {', '.join(SORTS)}")
    if limit is not None and limit < 0:
        raise InputError(f"limit is {limit}; give a number that is 0 or more")
    book = rules or RuleBook(Settings())
    wanted = page_filter(db, states, host, search)._replace(urls=url_filter(book, match, tag))
    weights = RuledValues(book.weights)
    rows = stored.page_rows(
        db, wanted, sort=sort, descending=descending, limit=limit, offset=offset, rules=weights
    )
    return (describe_page(row, book.for_page(row)) for row in rows)


def count_pages(
    db: Database,
    *,
    states: Collection[str] = (),
    host: str | None = None,
    search: str | None = None,
    match: OneOrMany = None,
    tag: OneOrMany = None,
    rules: RuleBook | None = None,
) -> int:
    urls = url_filter(rules or RuleBook(Settings()), match, tag)
    return stored.count_pages(db, page_filter(db, states, host, search)._replace(urls=urls))


def describe_page(page: PageRow, rules: PageRules) -> PageInfo:
    visited = page.tracked and not page.paused
    due = page.next_visit if visited and page.state != State.DISALLOWED else None
    return {
        "url": page.url,
        "state": page.state if visited else PAUSED if page.tracked else REMOVED,
        "weight": rules.weight_or(page.weight),
        "change_rate_per_day": per_day(page.rate),
        "visits": page.visits,
        "changes": page.changes,
        "next_visit": iso_time(due and max(due, page.host_paused_until or 0.0)),
        "last_visit": iso_time(page.checked_at),
        "last_change": iso_time(page.changed_at),
        "interval_s": finite(page.interval) if visited else None,
        "host": page.host,
        "detail": page.detail,
        "every_s": rules.every,
        "tags": list(rules.tags),
        "rate_is_guess": page.rate is not None and is_guess(page.visits, page.changes),
    }


def look_up(db: Database, url: str) -> tuple[PageRow, Surroundings]:
    """The page that `add` would take this text for."""
    url = normal_url(url)
    found = stored.find_page(db, url)
    if found is None:
        raise InputError(f"{url} is not in this crawl; `recrawl pages --search TEXT` finds pages")
    return found


def is_known(db: Database, url: str) -> bool:
    """Whether `look_up` would find this normal URL."""
    return stored.find_page(db, url) is not None


def stored_body(db: Database, url: str, *, version: int | None = None) -> bytes:
    return load_version(db, look_up(db, url)[0], version).body


def load_version(db: Database, page: PageRow, number: int | None) -> Version:
    """The current version if `number` is None."""
    require_copy(page)
    wanted = page.version if number is None else number
    if 0 < wanted < 2**31 and (version := read_version(db, CRAWL_ARM, page.id, wanted)):
        return version
    kept = [version.number for version in read_history(db, page.id).versions]
    if not kept:
        raise InputError(f"no copy of {page.url} is kept any more; add the page and run again")
    if number is None:  # a run has replaced it meanwhile
        return load_version(db, page._replace(version=kept[-1]), None)
    choice = f"{kept[0]} to {kept[-1]}" if len(kept) > 1 else kept[0]
    raise InputError(f"there is no version {number} of {page.url}; kept: {choice}")


def require_copy(page: PageRow) -> None:
    if page.version:
        return
    if page.state == State.NEW:
        raise InputError(f"{page.url} has no copy yet; `recrawl run` fetches one")
    if page.checked_at is not None:
        raise InputError(
            f"{page.url} has no copy here, since your crawler gave only its hash; "
            "give `recrawl record` the body"
        )
    cause = f"{page.state}: {page.detail}" if page.detail else page.state
    raise InputError(f"{page.url} has no copy yet ({cause}); `recrawl explain` shows its visits")


def require_copies(db: Database) -> None:
    if not stored.has_copies(db):
        raise InputError("no page has a copy yet; `recrawl run` fetches them")


def known_tags(db: Database, rules: RuleBook) -> list[str]:
    return sorted(stored.own_tags(db).union(*(rule.tags for rule in rules.rules)))


def page_filter(
    db: Database, states: Collection[str] = (), host: str | None = None, search: str | None = None
) -> PageFilter:
    for state in states:
        if state not in STATES:
            raise InputError(f"{state!r} is not a state; choose from {', '.join(STATES)}")
    host = None if host is None else normal_host(host)
    return PageFilter(states, host, url_search(db, search))
