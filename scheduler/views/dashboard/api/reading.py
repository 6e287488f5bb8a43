"""The routes that read: the JSON of `status`, `pages`, `changes`, `explain` and `diff`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, TypedDict

from pydantic import ConfigDict, Field

from scheduler.errors import InputError
from scheduler.results.changes import CursorPassedError, read_changes
from scheduler.results.diff import Diff, diff_page
from scheduler.results.errors import StoreError
from scheduler.results.explain import Explanation, explain
from scheduler.results.pages import SORTS, STATES, PageInfo, count_pages, list_pages
from scheduler.results.sections import section_finder
from scheduler.results.selection import normal_url, url_test
from scheduler.results.status import check_running
from scheduler.results.types import Change, Status
from scheduler.rules import RuleBook
from scheduler.units import parse_duration
from scheduler.views.dashboard.api.endpoint import Asked, Endpoint
from scheduler.views.dashboard.api.fields import MATCH, TAG, OnlyHost, PageUrl, Word, Words
from scheduler.views.dashboard.exchange import RefusalError
from scheduler.views.dashboard.site import NotFoundError, Site

MOST_ROWS = 1000
_MOST_SCANNED = 20 * MOST_ROWS  # events, for one answer to a filter that few of them pass

Rows = Annotated[int, Field(ge=1, le=MOST_ROWS, description="The most in one answer.")]
Count = Annotated[int, Field(ge=0, le=2**53 - 1)]


class Anything(Asked):
    """Unknown parameters are passed over, as the first release's routes promise."""

    model_config = ConfigDict(extra="ignore")


class StatusQuery(Anything):
    """The span that a status covers."""

    since: str | None = Field(None, description="Only this much of the past.", examples=["7d"])


class PagesQuery(Asked):
    """The flags of `recrawl pages`, and a place in their list."""

    state: Words = Field(description=f"Only pages in one of these states: {', '.join(STATES)}.")
    host: OnlyHost = None
    search: Word | None = Field(None, description="Only URLs that hold this text.")
    match: Words = MATCH
    tag: Words = TAG
    sort: str = Field("id", description="The order.", json_schema_extra={"enum": [*SORTS]})
    reverse: bool = Field(False, description="Largest or latest first.")
    limit: Rows = 100
    offset: Count = Field(0, description="How many pages to pass over.")


class ChangesQuery(Asked):
    """The flags of `recrawl changes`."""

    after: Count | None = Field(None, description="Start after this id, or else at the oldest.")
    match: Words = MATCH
    tag: Words = TAG
    sections: bool = Field(False, description="Add the sections that each adds and removes.")
    limit: Rows = 100


class PageQuery(Asked):
    """One page."""

    url: PageUrl


class DiffQuery(PageQuery):
    """The flags of `recrawl diff`."""

    version: Count | None = Field(None, description="The change that made it, or else the last.")
    against: Count | None = Field(None, description="The version to compare it with.")
    context: Count = Field(3, description="Unchanged lines around each change.")


class Health(TypedDict):
    """The database can be read."""

    ok: bool
    running: bool


class PagesAnswer(TypedDict):
    """Some of the `total` pages that match. `next_offset` is null after the last."""

    pages: list[PageInfo]
    total: int
    next_offset: int | None


class ChangesAnswer(TypedDict):
    """A stretch of the feed. Go on from `next_after`: at once if `more`, and otherwise later."""

    changes: list[Change]
    next_after: int
    more: bool


def health(site: Site, asked: Anything) -> Health:
    """Whether the database can be read, and whether a run is active."""
    try:
        return {"ok": True, "running": check_running(site.db)}
    except StoreError:
        if site.writable:  # anyone may ask, and the cause names the database
            raise RefusalError(503, "the database cannot be read") from None
        raise


def status(site: Site, asked: StatusQuery) -> Status:
    """How the crawl is doing, as `recrawl status --json` prints it."""
    return site.status(parse_duration(asked.since) if asked.since else None)


def pages(site: Site, asked: PagesQuery) -> PagesAnswer:
    """The pages, each as `recrawl pages --json` prints it."""
    rules, host, search = RuleBook(site.crawl.settings()), asked.host, asked.search
    states = [name.strip().lower() for names in asked.state for name in names.split(",")]
    found = list_pages(
        site.db,
        states=states,
        host=host,
        search=search,
        match=asked.match,
        tag=asked.tag,
        rules=rules,
        sort=asked.sort.lower(),
        descending=asked.reverse,
        limit=asked.limit,
        offset=asked.offset,
    )
    total = count_pages(
        site.db,
        states=states,
        host=host,
        search=search,
        match=asked.match,
        tag=asked.tag,
        rules=rules,
    )
    end = asked.offset + asked.limit
    return {"pages": list(found), "total": total, "next_offset": end if end < total else None}


def changes(site: Site, asked: ChangesQuery) -> ChangesAnswer:
    """The change feed, oldest first, as `recrawl changes` prints it."""
    only, after = url_test(site.crawl, asked.match, asked.tag), asked.after
    step = MOST_ROWS if only else asked.limit + 1
    found: list[Change] = []
    for _ in range(_MOST_SCANNED // MOST_ROWS):
        try:
            batch = read_changes(site.db, after=after, limit=step)
        except CursorPassedError as error:
            raise RefusalError(410, str(error), next_after=error.resume_after) from None
        urls = {change.url for change in batch}
        wanted = only(urls) if only else urls
        found += [change for change in batch if change.url in wanted]
        after, more = batch[-1].id if batch else after, len(batch) == step
        if len(found) > asked.limit:
            del found[asked.limit :]
            after, more = found[-1].id, True
        if not more or len(found) == asked.limit:
            break
    if asked.sections:
        found = list(map(section_finder(site.crawl), found))
    return {"changes": found, "next_after": after or 0, "more": more}


def page(site: Site, asked: PageQuery) -> Explanation:
    """One page's history, rate and rules, as `recrawl explain --json` prints them."""
    url, settings = normal_url(asked.url), site.crawl.settings()
    with _or_not_found():
        return explain(site.db, url, settings)


def diff(site: Site, asked: DiffQuery) -> Diff:
    """One change of a page, as `recrawl diff --json` prints it."""
    url, settings = normal_url(asked.url), site.crawl.settings()
    with _or_not_found():
        return diff_page(
            site.db,
            url,
            settings,
            version=asked.version,
            against=asked.against,
            context=asked.context,
        )


@contextmanager
def _or_not_found() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise NotFoundError(str(error)) from None


_PASSED = (410, "Events after `after` are no longer kept. Go on from this answer's `next_after`.")

ENDPOINTS = (
    Endpoint("GET", "/healthz", health),
    Endpoint("GET", "/api/status", status),
    Endpoint("GET", "/api/pages", pages),
    Endpoint("GET", "/api/changes", changes, (_PASSED,)),
    Endpoint("GET", "/api/page", page, ((404, "The crawl has no such page."),)),
    Endpoint("GET", "/api/diff", diff, ((404, "The crawl has no such page or change."),)),
)
