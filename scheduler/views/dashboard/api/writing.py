"""The routes that act: `add`, `remove`, `check`, `pause` and `resume`."""

import asyncio
from typing import Self, TypedDict

from pydantic import ConfigDict, Field, model_validator

from scheduler.actions import pause as pausing
from scheduler.actions import remove as removing
from scheduler.actions.pause import Switched
from scheduler.inputs.named_pages import read_sources
from scheduler.results.selection import Selection
from scheduler.results.types import Checked
from scheduler.setting_types import MAX_WEIGHT
from scheduler.views.dashboard.acting import act, add_named, check_now
from scheduler.views.dashboard.api.endpoint import Asked, Endpoint
from scheduler.views.dashboard.api.fields import MATCH, TAG, OneOrMore, OnlyHost, Word
from scheduler.views.dashboard.site import Site

_AN_EXAMPLE = ConfigDict(json_schema_extra={"examples": [{"urls": ["https://example.com/terms"]}]})


class AddBody(Asked):
    """The arguments of `recrawl add`. Each URL is only ever a URL, and never a file's name."""

    model_config = _AN_EXAMPLE

    urls: list[str] = Field([], description="Pages to track.")
    sitemaps: list[str] = Field([], description="Sitemaps or indexes to follow.")
    feeds: list[str] = Field([], description="RSS or Atom feeds to follow.")
    sites: list[str] = Field([], description="Sites to follow, by their sitemaps or links.")
    sections: list[str] = Field([], description="Like `sites`, but only that folder and below.")
    include: OneOrMore = Field(description="Take only URLs that match one of these patterns.")
    exclude: OneOrMore = Field(description="Leave out URLs that match.")
    strip_params: OneOrMore = Field(description="Parameters to take out of URLs.")
    drop_unlisted: bool | None = Field(None, description="Drop a page that leaves its source.")
    depth: int | None = Field(None, ge=0, description="Links to follow in a site.")
    max_pages: int | None = Field(None, ge=1, description="The most pages from each source.")
    weight: float | None = Field(None, ge=0, le=MAX_WEIGHT, description="How much they matter.")
    every: Word | None = Field(None, description="A sure interval for `urls`.", examples=["1h"])
    tags: OneOrMore = Field(description="Tags for `urls`.")
    select: Word | None = Field(None, description="A CSS selector of what to compare in `urls`.")

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.urls or self.sitemaps or self.feeds or self.sites or self.sections):
            raise ValueError(
                "nothing to add; give `urls`, `sitemaps`, `feeds`, `sites` or `sections`"
            )
        return self


class SelectionBody(Asked):
    """Some pages. At least one of these fields is needed, and they narrow each other."""

    model_config = _AN_EXAMPLE

    urls: list[str] = Field([], description="These pages.")
    host: OnlyHost = None
    match: OneOrMore = MATCH
    tag: OneOrMore = TAG
    all: bool = Field(False, description="Every page.")

    @property
    def selection(self) -> Selection:
        return Selection.of(self.urls, self.host, self.match, self.tag, self.all)

    @property
    def is_empty(self) -> bool:
        return self.selection == Selection()

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if self.is_empty:
            raise ValueError("name some pages: `urls`, `host`, `match`, `tag` or `all`")
        # A script whose list came out empty does not mean all the pages of the host beside it.
        for name in ("urls", "match", "tag"):
            if name in self.model_fields_set and not getattr(self, name):
                raise ValueError(f"`{name}` is empty; fill it, or leave it out")
        return self


class RemoveBody(SelectionBody):
    """The arguments of `recrawl remove`. `urls` may also name sitemaps and feeds."""

    sites: list[str] = Field([], description="Sites or sections to stop following.")
    unlisted: bool = Field(False, description="The pages that `drop_unlisted` has held back.")
    announce: bool = Field(False, description="Write a `gone` event for each page.")

    @property
    def is_empty(self) -> bool:
        return super().is_empty and not (self.sites or self.unlisted)


class CheckBody(SelectionBody):
    """The pages to visit now, and how long to wait for them."""

    wait_s: float = Field(50, gt=0, le=3600, description="Give up on the rest after this long.")


class AddAnswer(TypedDict):
    """What `recrawl add --json` prints, and why URLs were rejected."""

    added: int
    known: int
    rejected: int
    sources: int
    problems: list[str]


class RemoveAnswer(TypedDict):
    """What `recrawl remove --json` prints, and what was passed over."""

    removed: int
    unknown: int
    rejected: int
    sources: int
    problems: list[str]


class CheckAnswers(TypedDict):
    """Each page's verdict, and how many pages had no visit within the wait."""

    pages: list[Checked]
    unvisited: int


async def add(site: Site, asked: AddBody) -> AddAnswer:
    """Track pages and follow sources. Nothing is fetched, and a run that is going notices."""
    options = asked.model_dump(exclude={"urls"})
    named = await asyncio.to_thread(read_sources, asked.urls, urls_only=True, **options)
    done = await add_named(site, named)
    return {
        "added": done.added,
        "known": done.known,
        "rejected": done.rejected,
        "sources": done.sources,
        "problems": list(done.problems),
    }


async def remove(site: Site, asked: RemoveBody) -> RemoveAnswer:
    """Stop tracking pages, or following sources. Stored copies are kept."""
    named = await asyncio.to_thread(read_sources, asked.urls, sites=asked.sites, urls_only=True)
    selection, unlisted = asked.selection._replace(urls=()), asked.unlisted
    done = await act(
        site, removing.remove, named, selection, unlisted=unlisted, announce=asked.announce
    )
    return {
        "removed": done.pages,
        "unknown": len(done.unknown),
        "rejected": named.rejected,
        "sources": len(done.sources),
        "problems": [
            *named.messages(),
            *(f"{url} is not tracked" for url in done.unknown),
            *(f"{url} is still followed; name it in `sites`" for url in done.still_followed),
        ],
    }


async def check(site: Site, asked: CheckBody) -> CheckAnswers:
    """Visit pages now, outside the budget, and answer with their verdicts."""
    pages, unvisited = await check_now(site, asked.selection, asked.wait_s)
    return {"pages": pages, "unvisited": unvisited}


async def pause(site: Site, asked: SelectionBody) -> Switched:
    """Send no requests to these pages. Their copies and history stay."""
    return await act(site, pausing.pause, asked.selection)


async def resume(site: Site, asked: SelectionBody) -> Switched:
    """Visit these pages again."""
    return await act(site, pausing.resume, asked.selection)


ENDPOINTS = (
    Endpoint("POST", "/api/add", add),
    Endpoint("POST", "/api/remove", remove),
    Endpoint("POST", "/api/check", check),
    Endpoint("POST", "/api/pause", pause),
    Endpoint("POST", "/api/resume", resume),
)
