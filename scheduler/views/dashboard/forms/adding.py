"""Adding pages and sources, and ceasing to follow a source."""

import asyncio
from importlib import import_module

from scheduler.actions.remove import remove
from scheduler.errors import InputError
from scheduler.inputs.named_pages import NamedPages, read_sources
from scheduler.urls import readable
from scheduler.views.dashboard import acting
from scheduler.views.dashboard.forms.outcome import Form, FormOutcome
from scheduler.views.dashboard.query import Query, choice, texts
from scheduler.views.dashboard.site import Site
from scheduler.views.wording import count, listed, number

_KINDS = {
    "pages": "",
    "section": "sections",
    "site": "sites",
    "sitemap": "sitemaps",
    "feed": "feeds",
}
_MOST_LISTED = 100
_PREVIEW_WAIT = 60


def add_page(site: Site, _: Query) -> str:
    return site.render("add.html", "add")


async def add(site: Site, form: Form) -> FormOutcome:
    named = await asyncio.to_thread(_read, form)
    added = await acting.add_named(site, named)
    if named.sources:
        headline = f"Following {count(len(named.sources), 'source')}."
    else:
        headline = f"Added {count(added.added, 'page')}."
    others = ((added.known, "already here"), (added.rejected, "not taken"))
    rest = listed([f"{number(amount)} {words}" for amount, words in others if amount])
    crawling = await asyncio.to_thread(site.is_crawling)
    when = "The run takes it from here." if crawling else "`recrawl run` starts the fetching."
    return FormOutcome(
        headline,
        f"{rest}. {when}" if rest else when,
        added.problems[:_MOST_LISTED],
        troubled=bool(added.problems),
        done=not added.rejected,
    )


async def preview(site: Site, form: Form) -> FormOutcome:
    named = await asyncio.to_thread(_read, form)
    await asyncio.to_thread(import_module, "scheduler.actions.preview")  # the whole crawler
    from scheduler.actions.preview import preview

    try:
        async with asyncio.timeout(_PREVIEW_WAIT):
            found = await preview(site.crawl, named)
    except TimeoutError:
        raise InputError(
            "reading it takes over a minute; `recrawl add --preview` has no such limit"
        ) from None
    first = f" These are the first {_MOST_LISTED}." * (found.added > _MOST_LISTED)
    return FormOutcome(
        f"That would add {count(found.added, 'page')}.",
        f"Nothing was stored.{first}",
        [*found.problems[:_MOST_LISTED], *map(readable, found.urls[:_MOST_LISTED])],
        done=False,
    )


async def unfollow(site: Site, form: Form) -> FormOutcome:
    named = read_sources((), sitemaps=[form.get("url", "")], urls_only=True)
    await acting.act(site, remove, named)
    return FormOutcome("The source is no longer followed.", "The pages that it brought stay.")


def _read(form: Form) -> NamedPages:
    kind, own = choice(form, "kind", _KINDS), texts(form, "tags", "every")
    lines = [line.strip() for line in form.get("urls", "").splitlines()]
    urls = [line for line in lines if line and not line.startswith("#")]
    if not urls:
        raise InputError("there is nothing to add; paste a URL, or several, one a line")
    if not kind:
        tags = [own["tags"]] if own["tags"] else []
        return read_sources(urls, tags=tags, every=own["every"] or None, urls_only=True)
    given: dict[str, list[str]] = {name: urls * (name == kind) for name in _KINDS.values()}
    try:
        return read_sources(
            (),
            sections=given["sections"],
            sites=given["sites"],
            sitemaps=given["sitemaps"],
            feeds=given["feeds"],
            urls_only=True,
        )
    except InputError as error:
        raise InputError(str(error).replace("--", "the ", 1)) from None  # it names the flag
