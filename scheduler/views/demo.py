"""The view of the demo: several crawls of one mock world, whose truth is known."""

from scheduler.results.figures import CrawlFigures
from scheduler.results.status import read_status
from scheduler.results.stored import StoredCrawl, remembered_settings
from scheduler.settings import make_settings
from scheduler.units import DAY
from scheduler.views import wording
from scheduler.views.charts import comparisons, timelines
from scheduler.views.charts.style import policy_pen
from scheduler.views.comparison import ComparisonView
from scheduler.views.inputs import Demo, DemoCrawl, Series
from scheduler.views.panels import PANELS, ChartData
from scheduler.views.rendering import Answer, Panel, TableView, Tile
from scheduler.views.truth import thinned
from scheduler.views.wording import count, duration, percent, percent_range

_POINTS_IN_A_LINE = 60
_CLOSER_LOOK = ("freshness", "rates", "visits", "calibration", "spending")


def demo_view(demo: Demo) -> ComparisonView:
    best = max(demo.crawls, key=lambda crawl: crawl.true)
    budget, *closer = _closer_look(best)
    return ComparisonView(
        title="Demo",
        answer=_answer(demo, best),
        tiles=[
            Tile(crawl.policy, percent(crawl.true), f"true; the model says {percent(crawl.model)}")
            for crawl in demo.crawls
        ],
        panels=[_truth_panel(demo), _scores_panel(demo), budget, *closer],
        tables=[_table(demo)],
        facts={
            "World": demo.world,
            "Pages": wording.number(demo.pages),
            "Budget of each crawl": wording.pace(demo.budget * DAY),
            "Duration": duration(demo.duration),
            "Warm-up": duration(demo.warmup),
        },
    )


def _answer(demo: Demo, best: DemoCrawl) -> Answer:
    others = [f"{percent(c.true)} under {c.policy}" for c in demo.crawls if c is not best]
    return Answer(
        f"On the same budget, the copy was freshest under {best.policy}: {percent(best.true)}.",
        (f"It was {wording.listed(others)}. " if others else "")
        + f"Each policy crawled the same {count(demo.pages, 'page')} over HTTP for "
        f"{duration(demo.duration)}. The mock server knows the truth; the crawler does not.",
    )


def _truth_panel(demo: Demo) -> Panel:
    curves = [
        timelines.Curve(
            crawl.policy,
            policy_pen(crawl.policy),
            *thinned(_from_zero(crawl.truth), 0, demo.duration, _POINTS_IN_A_LINE),
        )
        for crawl in demo.crawls
    ]
    chart = timelines.freshness(
        curves, "True freshness of each policy", 0, demo.duration, elapsed=True, warmup=demo.warmup
    )
    caption = "Exact, from the mock’s own change times."
    return Panel("truth", "True freshness over time", caption, chart)


def _from_zero(series: Series) -> Series:
    """A series begins one step before its first time."""
    times = series.times
    start = 2 * times[0] - times[1] if len(times) > 1 else min(times, default=0.0)
    return Series([time - start for time in times], series.values)


def _scores_panel(demo: Demo) -> Panel:
    panel = Panel("arms", "Does the measurement hold the truth?", "No probe was answered.")
    rows = [
        comparisons.ScoreRow(crawl.policy, crawl.measured, crawl.low, crawl.high, crawl.true)
        for crawl in demo.crawls
        if crawl.measured is not None
    ]
    if not rows:
        return panel
    caption = "On a real site, probes are all there is. Their interval should hold 19 times in 20."
    return panel._replace(caption=caption, chart=comparisons.scores(rows, "Measured", height_for=5))


def _closer_look(crawl: DemoCrawl) -> list[Panel]:
    with StoredCrawl(crawl.database) as stored:
        db = stored.db
        settings = make_settings(remembered_settings(db))
        evidence = ChartData(CrawlFigures(db, read_status(db), settings), crawl.truth)
        panels = [PANELS[name](evidence) for name in _CLOSER_LOOK]
        return [
            PANELS["budget"](evidence),
            *(each._replace(title=f"{each.title} ({crawl.policy})") for each in panels),
        ]


def _table(demo: Demo) -> TableView:
    return TableView(
        "Model, measurement and truth",
        "Mean freshness after the warm-up.",
        ["Policy", "Model", "Measured", "95% interval", "True", "Requests"],
        [
            [
                crawl.policy,
                percent(crawl.model),
                percent(crawl.measured),
                percent_range(crawl.low, crawl.high),
                percent(crawl.true),
                wording.number(crawl.requests),
            ]
            for crawl in demo.crawls
        ],
    )
