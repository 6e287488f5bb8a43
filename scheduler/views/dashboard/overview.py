"""The overview with its charts, and the A/B tests."""

import time

from scheduler.results.experiment import experiment_ids
from scheduler.results.figures import CrawlFigures
from scheduler.results.notices.troubles import unfinished_test
from scheduler.results.status import has_pages_or_sources
from scheduler.results.types import Status
from scheduler.units import parse_duration
from scheduler.views.crawl import overview_context, recent_changes
from scheduler.views.dashboard.query import Query, since_of, whole_number
from scheduler.views.dashboard.site import NotFoundError, Site
from scheduler.views.experiment import experiment_view
from scheduler.views.panels import PANELS, ChartData
from scheduler.views.rendering import Answer

_SPANS = (("", "All time"), ("7d", "7 days"), ("1d", "24 hours"), ("1h", "1 hour"))


def overview(site: Site, query: Query) -> str:
    since, db = since_of(query), site.db
    if test := site.running_test():
        return _test(site, "./", test, [])
    if not has_pages_or_sources(db) and (tests := experiment_ids(db)):
        return _test(site, "./", tests[-1], [])
    context = site.tables.get(since, lambda: overview_context(db, site.status(since), since))
    feed = recent_changes(db)
    return site.render(
        "crawl.html",
        "./",
        since=query.get("since", ""),
        spans=_SPANS if since else _spans_within(site.status(None)),
        feed=feed,
        captions=site.captioner.for_feed(db, feed, site.settings()),
        **context,
    )


def chart(site: Site, query: Query) -> str:
    name, since = query["name"], since_of(query)
    if name not in PANELS:
        raise NotFoundError(f"there is no such chart; choose from {', '.join(PANELS)}")

    def gather() -> ChartData:
        start = None if since is None else time.time() - since
        return ChartData(CrawlFigures(site.db, site.status(since), site.settings(), start=start))

    def draw() -> str:
        evidence = site.tables.get(("evidence", since), gather)
        return site.render("panel.html", "", panel=PANELS[name](evidence))

    return site.charts.get((name, since), draw)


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
    return _test(site, "experiments", asked or known[-1], known)


def _test(site: Site, section: str, test: int, choices: list[int]) -> str:
    running = site.running_test() == test
    cache = site.tables if unfinished_test(site.db) == test else site.charts
    view = cache.get(("test", test, running), lambda: experiment_view(site.db, test, running))
    return site.render("comparison.html", section, view=view, choices=choices, chosen=test)


def _spans_within(status: Status) -> list[tuple[str, str]]:
    age = status["time"]["covered_s"] + status["time"]["not_covered_s"]
    return [(value, name) for value, name in _SPANS if not value or parse_duration(value) < age]
