"""Reports: each is one HTML file that needs nothing else, and appears whole or not at all."""

import time

from scheduler.errors import InputError
from scheduler.results.figures import CrawlFigures
from scheduler.results.files import whole_file
from scheduler.results.status import read_status
from scheduler.results.stored import Database
from scheduler.settings import Settings
from scheduler.views.captions import Captions, shortened, urls_of
from scheduler.views.comparison import ComparisonView
from scheduler.views.crawl import overview_context, recent_changes
from scheduler.views.demo import demo_view
from scheduler.views.experiment import experiment_view
from scheduler.views.inputs import Demo, Series, SimulationSummary
from scheduler.views.panels import PANELS, ChartData
from scheduler.views.rendering import render
from scheduler.views.simulation import simulation_view
from scheduler.views.truth import thinned


def write_simulation_report(simulation: SimulationSummary, path: str) -> None:
    write(_comparison_report(simulation_view(simulation)), path)


def write_demo_report(demo: Demo, path: str) -> None:
    write(_comparison_report(demo_view(demo)), path)


def write(html: str, path: str, db: Database | None = None) -> None:
    with whole_file(str(path), db.path if db else None) as file:
        file.write(html.encode(errors="replace"))


def experiment_report(db: Database, test: int | None = None) -> str:
    return _comparison_report(experiment_view(db, test))


def crawl_report(
    db: Database, settings: Settings, *, since: float | None = None, truth: Series | None = None
) -> str:
    now = time.time()
    status = read_status(db, since=since)
    start = None if since is None else now - since
    figures = CrawlFigures(db, status, settings, start=start)
    evidence = ChartData(figures, truth)
    if truth and figures.periods:
        first, last = figures.periods[0].started_at, figures.periods[-1].ended_at
        if not thinned(truth, first, last, 1).times:
            raise InputError(
                "no time in the --truth file falls within the crawl; "
                "give the file that the mock saved while this crawl ran"
            )
    panels = {name: make(evidence) for name, make in PANELS.items()} if status["pages"] else {}
    context, feed = overview_context(db, status, since), recent_changes(db)
    context |= {"feed": feed, "captions": Captions(shortened(urls_of(feed)))}
    return render("crawl.html", live=False, now=now, panels=panels, **context)


def _comparison_report(view: ComparisonView) -> str:
    return render("comparison.html", live=False, now=time.time(), view=view)
