"""The lists of pages, changes, hosts, sources and rules."""

from typing import Any, NamedTuple

from scheduler.results.applied_rules import all_rules, rule_mark
from scheduler.results.browsing.feed import KINDS, read_feed
from scheduler.results.browsing.ignoring import sample_in
from scheduler.results.browsing.search import loosened
from scheduler.results.hosts import count_hosts, list_hosts
from scheduler.results.pages import LIVE_STATES, STATES, count_pages, known_tags, list_pages
from scheduler.results.values import cause_alone
from scheduler.rules import RuleBook
from scheduler.setting_types import StoredRule
from scheduler.views.dashboard.query import ROWS, Query, choice, paging, texts, whole_number
from scheduler.views.dashboard.site import Site


class ListOrder(NamedTuple):
    """One way to sort the list of pages."""

    words: str
    sort: str
    descending: bool = False


_PAGE_ORDERS = {
    "": ListOrder("As added", "id"),
    "url": ListOrder("By URL", "url"),
    "changed": ListOrder("Last changed", "changed", descending=True),
    "rate": ListOrder("Fastest changing", "rate", descending=True),
    "visits": ListOrder("Most visited", "visits", descending=True),
    "next": ListOrder("Next due", "next"),
}
_HOST_ORDERS = {"": "Busiest", "errors": "Most errors", "name": "By name"}


def pages_wanted(query: Query, rules: RuleBook) -> dict[str, Any]:
    """The filter of the list, for `list_pages`. Only a live page has a rate to be sorted by."""
    given = texts(query, "q", "state", "host", "tag")
    states = LIVE_STATES if query.get("sort") == "rate" else []
    return {
        "states": given["state"].split(",") if given["state"] else states,
        "host": given["host"] or None,
        "search": given["q"],
        "tag": given["tag"] or None,
        "rules": rules,
    }


def pages(site: Site, query: Query) -> str:
    given, order = (
        texts(query, "q", "state", "host", "tag", "sort"),
        choice(query, "sort", _PAGE_ORDERS),
    )
    rules = RuleBook(site.settings())
    wanted = pages_wanted(query, rules)
    part = paging(query, count_pages(site.db, **wanted), "page", given)
    window: dict[str, Any] = {"descending": order.descending, "limit": ROWS, "offset": part.offset}
    found = list(list_pages(site.db, **wanted, sort=order.sort, **window)) if part.total else []
    return site.render(
        "pages.html",
        "pages",
        pages=found,
        captions=site.captioner.for_pages(site.db, [page["url"] for page in found]),
        paging=part,
        given=given,
        looser=None if found else _looser(site, given),
        states=STATES,
        tags=_tags(site, rules),
        orders={value: each.words for value, each in _PAGE_ORDERS.items()},
    )


def changes(site: Site, query: Query) -> str:
    """Paged by id, so that new events do not push rows from one page onto the next."""
    given, before = texts(query, "q", "kind", "host", "tag"), whole_number(query, "before")
    settings = site.settings()
    rules = RuleBook(settings)
    feed = read_feed(
        site.db,
        ROWS + 1,
        before=before,
        kinds=given["kind"].split(",") if given["kind"] else (),
        host=given["host"] or None,
        search=given["q"],
        tag=given["tag"] or None,
        rules=rules,
    )
    return site.render(
        "changes.html",
        "changes",
        feed=feed[:ROWS],
        captions=site.captioner.for_feed(site.db, feed[:ROWS], settings),
        given=given,
        looser=None if feed else _looser(site, given),
        kinds=KINDS,
        tags=_tags(site, rules),
        before=before,
        older=feed[ROWS - 1].change.id if len(feed) > ROWS else None,
    )


def hosts(site: Site, query: Query) -> str:
    given = texts(query, "q", "sort")
    choice(query, "sort", _HOST_ORDERS)
    part = paging(query, count_hosts(site.db, given["q"]), "host", given)
    order = given["sort"] or "requests"
    return site.render(
        "hosts.html",
        "hosts",
        hosts=list_hosts(site.db, search=given["q"], order=order, limit=ROWS, offset=part.offset),
        status=site.status(None),
        paging=part,
        given=given,
        orders=_HOST_ORDERS,
    )


def sources(site: Site, query: Query) -> str:
    status = site.status(None)
    errors = {
        row["url"]: cause_alone(row["url"], row["error"]) for row in status["failing_sources"]
    }
    found = sorted(
        status["sources"], key=lambda row: (row["url"] not in errors, row["kind"] == "found")
    )
    part = paging(query, len(found), "source", {})
    return site.render(
        "sources.html",
        "sources",
        sources=found[part.offset : part.offset + ROWS],
        errors=errors,
        paging=part,
    )


def rules(site: Site, _: Query) -> str:
    settings = site.crawl.settings()
    in_file, stored = all_rules(settings)
    marks = [rule_mark(rule) for rule in settings.rules if isinstance(rule, StoredRule)]
    samples = {pattern: sample_in(pattern) for rule in settings.rules for pattern in rule.ignore}
    return site.render(
        "rules.html",
        "rules",
        in_file=in_file,
        samples=samples,
        stored=list(zip(stored, marks, strict=True)),
    )


def _looser(site: Site, given: Query) -> str | None:
    """For a search that found nothing, a like one that finds some page."""
    text = loosened(given["q"])
    return text if text and count_pages(site.db, search=text) else None


def _tags(site: Site, rules: RuleBook) -> list[str]:
    return site.tags.get(rules.rules, lambda: known_tags(site.db, rules))
