"""Checking, pausing, resuming and removing the pages that were ticked, or all that a list holds."""

import asyncio
from collections import Counter

from scheduler.actions import pause as pausing
from scheduler.actions import remove as removing
from scheduler.errors import InputError
from scheduler.inputs.named_pages import NamedPages
from scheduler.results.pages import list_pages
from scheduler.results.selection import Selection
from scheduler.results.types import Checked
from scheduler.rules import RuleBook
from scheduler.urls import readable
from scheduler.views.dashboard import acting
from scheduler.views.dashboard.forms.outcome import Form, FormOutcome
from scheduler.views.dashboard.listings import pages_wanted
from scheduler.views.dashboard.site import Site
from scheduler.views.wording import count, listed, number

_CHECK_WAIT = 60
_MOST_LISTED = 20
_WELL = ("changed", "unchanged", "ok")
_ONE_PAGE = {
    "changed": "The page has changed.",
    "unchanged": "The page has not changed.",
    "ok": "The page has been fetched.",
    "moved": "The page has moved.",
    "paused": "The page is paused, so it was not visited.",
}


async def check(site: Site, form: Form) -> FormOutcome:
    pages, unvisited = await acting.check_now(site, await _selection(site, form), _CHECK_WAIT)
    unwell = [page for page in pages if page["verdict"] not in _WELL]
    if len(pages) == 1 and not unvisited:
        verdict = pages[0]["verdict"]
        headline = _ONE_PAGE.get(verdict, f"The page is {verdict}.")
        return FormOutcome(headline, _cause(pages[0]), troubled=bool(unwell))
    verdicts = Counter(page["verdict"] for page in pages).most_common()
    detail = listed([f"{number(amount)} {verdict}" for verdict, amount in verdicts])
    if unvisited:
        detail += ". " * bool(detail) + f"{number(unvisited)} got no turn within a minute"
    return FormOutcome(
        f"Checked {count(len(pages), 'page')}.",
        detail,
        [f"{readable(p['url'])}: {_cause(p) or p['verdict']}" for p in unwell[:_MOST_LISTED]],
        troubled=bool(unwell or unvisited),
    )


async def pause(site: Site, form: Form) -> FormOutcome:
    switched = await acting.act(site, pausing.pause, await _selection(site, form))
    return _switched("Paused", switched, "Copies and history stay.")


async def resume(site: Site, form: Form) -> FormOutcome:
    return _switched(
        "Resumed", await acting.act(site, pausing.resume, await _selection(site, form))
    )


async def remove(site: Site, form: Form) -> FormOutcome:
    selection = await _selection(site, form)
    removed = await acting.act(site, removing.remove, NamedPages(), selection)
    return FormOutcome(
        f"Removed {count(removed.pages, 'page')}.", "Copies stay, so a page can be added again."
    )


def _cause(page: Checked) -> str:
    detail = page["detail"] or ""
    return f"it is now at {readable(detail)}" if detail and page["verdict"] == "moved" else detail


def _switched(verb: str, switched: pausing.Switched, detail: str = "") -> FormOutcome:
    already = f"{number(switched['already'])} needed no change. " * bool(switched["already"])
    return FormOutcome(f"{verb} {count(switched['pages'], 'page')}.", (already + detail).strip())


async def _selection(site: Site, form: Form) -> Selection:
    if form.get("all"):
        return await asyncio.to_thread(_whole_list, site, form)
    return _named(form.getall("url", []))


def _whole_list(site: Site, form: Form) -> Selection:
    wanted = pages_wanted(form, RuleBook(site.crawl.settings()))
    if wanted["search"] or wanted["states"]:  # which a selection cannot say
        return _named([page["url"] for page in list_pages(site.db, **wanted)])
    return Selection.of(host=wanted["host"], tag=wanted["tag"], every_page=True)


def _named(urls: list[str]) -> Selection:
    if not urls:
        raise InputError("no page is chosen; tick some first")
    return Selection(tuple(urls))
