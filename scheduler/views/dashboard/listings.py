"""The overview, and the lists of pages, hosts, changes and A/B tests."""

import time
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

from scheduler.errors import InputError
from scheduler.results.changes import latest_changes
from scheduler.results.experiment import experiment_ids
from scheduler.results.figures import CrawlFigures
from scheduler.results.hosts import count_hosts, list_hosts
from scheduler.results.pages import STATES, count_pages, list_pages
from scheduler.results.types import Status
from scheduler.units import parse_duration
from scheduler.views.crawl import overview_context
from scheduler.views.dashboard.site import NotFoundError, Site
from scheduler.views.experiment import experiment_view
from scheduler.views.panels import PANELS, ChartData
from scheduler.views.rendering import Answer
from scheduler.views.wording import count, number

T = TypeVar("T")
Query = Mapping[str, str]

ROWS = 50

_SPANS = (("", "All time"), ("7d", "7 days"), ("1d", "24 hours"), ("1h", "1 hour"))


class Order(NamedTuple):
    """One way to sort the list of pages."""

    words: str
    sort: str
    descending: bool = False


_PAGE_ORDERS = {
    "": Order("As added", "id"),
    "url": Order("By URL", "url"),
    "changed": Order("Last changed", "changed", descending=True),
    "rate": Order("Fastest changing", "rate", descending=True),
    "visits": Order("Most visited", "visits", descending=True),
    "next": Order("Next due", "next"),
}
_HOST_ORDERS = {"": "Busiest", "errors": "Most errors", "name": "By name"}


class Paging(NamedTuple):
    """The part of a long list that is shown, and the links to its neighbours."""

    offset: int
    words: str
    previous: Query | None
    next: Query | None


def overview_page(site: Site, query: Query) -> str:
    since = since_of(query)
    context = site.tables.get(since, lambda: overview_context(site.db, site.status(since), since))
    return site.render(
        "crawl.html",
        "./",
        since=query.get("since", ""),
        spans=_SPANS if since else _spans_within(site.status(None)),
        **context,
    )


def chart(site: Site, query: Query) -> str:
    name, since = query["name"], since_of(query)
    if name not in PANELS:
        raise NotFoundError(f"there is no such chart; choose from {', '.join(PANELS)}")

    def gather() -> ChartData:
        start = None if since is None else time.time() - since
        return ChartData(
            CrawlFigures(site.db, site.status(since), site.crawl.settings(), start=start)
        )

    def draw() -> str:
        evidence = site.tables.get(("evidence", since), gather)
        return site.render("panel.html", "", panel=PANELS[name](evidence))

    return site.charts.get((name, since), draw)


def pages(site: Site, query: Query) -> str:
    search, state, host = (query.get(name, "").strip() for name in ("q", "state", "host"))
    order = _choice(query, _PAGE_ORDERS)
    states = [state] if state else []
    total = count_pages(site.db, states=states, host=host or None, search=search)
    paging = _paging(query, total, "page", ("q", "state", "host", "sort"))
    found = list_pages(
        site.db,
        states=states,
        host=host or None,
        search=search,
        sort=order.sort,
        descending=order.descending,
        limit=ROWS,
        offset=paging.offset,
    )
    return site.render(
        "pages.html",
        "pages",
        pages=list(found) if total else [],
        paging=paging,
        q=search,
        state=state,
        states=STATES,
        host=host,
        sort=query.get("sort", ""),
        orders=_PAGE_ORDERS,
    )


def hosts(site: Site, query: Query) -> str:
    search, sort = query.get("q", "").strip(), query.get("sort", "")
    _choice(query, _HOST_ORDERS)
    paging = _paging(query, count_hosts(site.db, search), "host", ("q", "sort"))
    found = list_hosts(
        site.db, search=search, order=sort or "requests", limit=ROWS, offset=paging.offset
    )
    return site.render(
        "hosts.html",
        "hosts",
        hosts=found,
        paging=paging,
        q=search,
        sort=sort,
        orders=_HOST_ORDERS,
    )


def changes(site: Site, query: Query) -> str:
    """Paged by id, so that new events do not push rows from one page onto the next."""
    before = whole_number(query, "before")
    found = latest_changes(site.db, ROWS + 1, before=before)
    older = found[ROWS - 1].id if len(found) > ROWS else None
    return site.render("changes.html", "changes", changes=found[:ROWS], before=before, older=older)


def experiments(site: Site, query: Query) -> str:
    known, asked = experiment_ids(site.db), whole_number(query, "id")
    if asked is not None and asked not in known:
        raise NotFoundError(f"this database holds no test {asked}")
    if not known:
        answer = Answer(
            "No A/B test has been run here.",
            "To compare policies on your own pages, try `recrawl ab --policy uniform,optimal`.",
        )
        return site.render("message.html", "experiments", answer=answer)
    chosen = asked or known[-1]
    view = site.charts.get(chosen, lambda: experiment_view(site.db, chosen))
    return site.render("comparison.html", "experiments", view=view, choices=known, chosen=chosen)


def since_of(query: Query) -> float | None:
    return parse_duration(query["since"]) if query.get("since") else None


def whole_number(query: Query, name: str) -> int | None:
    text = query.get(name, "")
    if not text:
        return None
    if not (text.isascii() and text.isdigit() and len(text) <= 18 and int(text)):
        raise InputError(f"`{name}` should be a whole number from 1")
    return int(text)


def _spans_within(status: Status) -> list[tuple[str, str]]:
    age = status["time"]["covered_s"] + status["time"]["not_covered_s"]
    return [(value, name) for value, name in _SPANS if not value or parse_duration(value) < age]


def _choice(query: Query, orders: Mapping[str, T]) -> T:
    if (sort := query.get("sort", "")) not in orders:
        raise InputError(f"`sort` should be one of {', '.join(filter(None, orders))}")
    return orders[sort]


def _paging(query: Query, total: int, noun: str, kept: tuple[str, ...]) -> Paging:
    last = max(1, -(-total // ROWS))
    part = min(whole_number(query, "part") or 1, last)
    offset = (part - 1) * ROWS
    same = {name: query.get(name, "") for name in kept}
    shown = f"{number(offset + 1)} to {number(min(offset + ROWS, total))} of " * (last > 1)
    return Paging(
        offset,
        shown + count(total, noun),
        same | {"part": str(part - 1)} if part > 1 else None,
        same | {"part": str(part + 1)} if part < last else None,
    )
