"""Making a rule from a line of a diff, and deleting one."""

from scheduler.actions.rules import add_rule, delete_rule
from scheduler.content.markup import check_selector
from scheduler.errors import InputError
from scheduler.results.browsing.ignoring import RuleTrial, pattern_of, propose, try_rule
from scheduler.results.pages import count_pages
from scheduler.results.selection import normal_url
from scheduler.urls import origin_of
from scheduler.views.dashboard import acting
from scheduler.views.dashboard.forms.outcome import Form, FormOutcome
from scheduler.views.dashboard.page import MOST_TEXT, cached_diff, explained, shown_diff
from scheduler.views.dashboard.query import Query, choice, texts, whole_number
from scheduler.views.dashboard.site import Site
from scheduler.views.rendering import link

_FIELDS = ("url", "version", "against", "by", "text", "element", "where")


def ignore_page(site: Site, query: Query) -> str:
    """Until the form has been touched, it holds what is proposed for the line."""
    settings, given = site.crawl.settings(), texts(query, *_FIELDS)
    url = explained(site, query, settings)["url"]
    diff = cached_diff(site, url, settings, *(whole_number(query, n) for n in _FIELDS[1:3]))
    selectors: list[str] = []
    if not given["by"]:
        sample, selectors, rewritten = propose(site.db, diff, whole_number(query, "line") or 0)
        by = "element" if rewritten and selectors else "text"
        given |= {"by": by, "text": sample, "element": next(iter(selectors), ""), "where": "page"}
    trial: RuleTrial | None = None
    table, problem = {}, ""
    try:
        table = _rule(given)
        trial = try_rule(site.db, diff, settings, table)
    except InputError as error:
        problem = str(error)
    return site.render(
        "ignore.html",
        "pages",
        url=url,
        diff=diff,
        given=given,
        selectors=selectors,
        scopes=_scopes(url),
        problem=problem,
        trial=trial,
        left_out=trial and shown_diff(trial.left_out),
        remaining=trial and shown_diff(trial.remaining),
        compared=trial and trial.compared[:MOST_TEXT],
        reach=count_pages(site.db, match=table["match"]) if trial else 0,
    )


async def ignore(site: Site, form: Form) -> FormOutcome:
    given = texts(form, *_FIELDS)
    is_new = await acting.act(site, add_rule, _rule(given))
    return FormOutcome(
        "That part is now ignored." if is_new else "That rule was there already.",
        "The rule is listed under Rules, where it can be deleted.",
        onward=link("page", url=given["url"], version=given["version"], against=given["against"]),
    )


async def delete(site: Site, form: Form) -> FormOutcome:
    await acting.act(site, delete_rule, form.get("mark", ""))
    return FormOutcome("The rule is deleted.")


def _rule(given: Query) -> dict[str, str]:
    match = choice(given, "where", _scopes(normal_url(given["url"])))
    if choice(given, "by", {"text": True, "element": False}):
        return {"match": match, "ignore": pattern_of(given["text"])}
    if not given["element"]:
        raise InputError("give a CSS selector for the element, like div.related")
    check_selector(given["element"], "the element")
    return {"match": match, "exclude": given["element"]}


def _scopes(url: str) -> dict[str, str]:
    host, folder = f"{origin_of(url)}/*", url.partition("?")[0].rpartition("/")[0] + "/*"
    return {"page": url, **({"folder": folder} if folder != host else {}), "host": host}
