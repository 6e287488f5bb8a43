"""A crawl's charts, each with the sentence that says what it shows."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from scheduler.measure.freshness import wilson
from scheduler.model.closed_forms import Floats
from scheduler.results.figures import SLOTS, CrawlFigures
from scheduler.units import DAY
from scheduler.views import history
from scheduler.views.charts import learning, timelines
from scheduler.views.inputs import Series
from scheduler.views.rendering import Panel
from scheduler.views.truth import thinned
from scheduler.views.wording import count, duration, every, listed, number, percent, points

_NO_RATES = "Appears once pages have been revisited, and their change rates learnt."
_SLOWEST_SHOWN = 1e-6  # of the mean rate; a log scale has no place for 0


class ChartData(NamedTuple):
    """What the charts are drawn from: a crawl's figures, and the truth where a mock knows it."""

    figures: CrawlFigures
    truth: Series | None = None

    @property
    def rates(self) -> Floats:
        """Of a sample of the pages that have one."""
        return np.array([page.rate for page in self.figures.learnt.pages], dtype=np.float64)

    @property
    def no_history(self) -> str:
        if self.figures.start is None:
            return "Appears once the crawl has run for a little while."
        return "The crawl has recorded nothing in this time."


def freshness_panel(evidence: ChartData) -> Panel:
    panel = Panel("freshness", "How fresh is the copy?", evidence.no_history)
    periods = evidence.figures.periods
    if not periods:
        return panel
    start, end = periods[0].started_at, periods[-1].ended_at
    measured, predicted = history.measured_curve(periods), history.predicted_curve(periods)
    truth = thinned(evidence.truth or Series((), ()), start, end, SLOTS // 2)
    captions = (
        (measured, "Measured is the share of random probes that found the copy fresh."),
        (predicted, "Predicted is what the model expected, before it saw the outcome."),
        (timelines.Curve("True", timelines.TRUE, *truth), "True is exact, from the mock."),
    )
    shown = [(curve, words) for curve, words in captions if history.has_values(curve)]
    if not shown:
        return panel._replace(caption="Appears once pages have been revisited or probed.")
    chart = timelines.freshness([curve for curve, _ in shown], "Freshness over time", start, end)
    return panel._replace(caption=" ".join(words for _, words in shown), chart=chart)


def spending_panel(evidence: ChartData) -> Panel:
    panel = Panel("spending", "Where does the budget go?", evidence.no_history)
    requests = evidence.figures.status["requests"]
    if not evidence.figures.periods or not requests["total"]:
        return panel
    kinds = (
        (requests["visits"], "visits"),
        (requests["probes"], "probes"),
        (requests["first"], "first copies"),
        (requests["other"], "others (robots.txt, redirects, sources, rechecks)"),
    )
    shares = [f"{percent(amount / requests['total'])} {name}" for amount, name in kinds if amount]
    chart = timelines.spending(history.spends(evidence.figures.periods), evidence.figures.budget)
    caption = f"Of {count(requests['total'], 'request')}: {listed(shares)}."
    return panel._replace(caption=caption, chart=chart)


def budget_panel(evidence: ChartData) -> Panel:
    panel = Panel("budget", "What would more budget buy?", _NO_RATES)
    figures = evidence.figures
    if not (figures.budget and any(page.rate for page in figures.sample.pages)):
        return panel
    if not any(page.weight for page in figures.sample.pages):
        return panel._replace(caption="Appears once some pages have a weight above 0.")
    ahead = figures.budget_curves()
    policy = figures.status["policy"] or ""
    policy = policy if policy in ahead.freshness else "optimal"
    half, today, double = (ahead.at(policy, factor) for factor in (0.5, 1, 2))
    caption = (
        f"Under {policy}, twice the budget would add {points(max(0, double - today))} points of "
        f"freshness, and half would cost {points(max(0, today - half))}. The curves take the "
        "learnt rates as exact."
    )
    chart = learning.budget_curves(ahead.budgets, ahead.freshness, figures.budget)
    return panel._replace(caption=caption, chart=chart)


def rates_panel(evidence: ChartData) -> Panel:
    panel = Panel("rates", "How often do pages change?", _NO_RATES)
    if not (rates := evidence.rates).any():
        return panel
    mean = float(rates.mean())
    spread = float(rates.std()) / mean
    caption = (
        f"The median page changes {every(float(np.median(rates)) * DAY)}. The gamma has the same "
        f"mean rate (a change {every(mean * DAY)}) and spread (δ = {spread:.2f})."
    )
    if len(rates) < evidence.figures.learnt.out_of:
        caption += f" From a sample of {count(len(rates), 'page')}."
    chart = learning.change_rates(np.maximum(rates, _SLOWEST_SHOWN * mean), mean, spread)
    return panel._replace(caption=caption, chart=chart)


def visits_panel(evidence: ChartData) -> Panel:
    panel = Panel("visits", "Which pages get the visits?", _NO_RATES)
    if not (rates := evidence.rates).any():
        return panel
    intervals = np.array([each or math.inf for each in evidence.figures.learnt.intervals])
    shortest, longest = float(intervals.min()), float(intervals.max())
    if math.isinf(shortest):
        return panel._replace(caption="No visit is planned yet.")
    if duration(shortest) == duration(longest):
        caption = f"Each page is due {every(DAY / shortest)}, however often it changes."
    else:
        caption = (
            f"The most visited page is due {every(DAY / shortest)}, "
            f"and the least visited {every(DAY / longest)}."
        )
    fastest_is_spared = intervals[rates.argmax()] > 1.5 * shortest
    if fastest_is_spared and "optimal" in str(evidence.figures.status["policy"]):
        caption += " A page that changes too fast to stay fresh gets fewer visits, not more."
    chart = learning.visit_rates(np.maximum(rates, _SLOWEST_SHOWN * rates.mean()), 1 / intervals)
    return panel._replace(caption=caption, chart=chart)


def calibration_panel(evidence: ChartData) -> Panel:
    panel = Panel("calibration", "Can the model be trusted?", "Appears once pages are revisited.")
    rows = evidence.figures.calibration
    if not rows:
        return (
            panel if evidence.figures.start is None else panel._replace(caption=evidence.no_history)
        )
    dots = [
        learning.CalibrationPoint(chances / visits, changes / visits, *wilson(changes, visits))
        for visits, chances, changes in rows
    ]
    visits, expected, found = np.sum(rows, axis=0)
    caption = (
        f"Over {count(visits, 'visit')} it expected {count(round(expected), 'change')}, and "
        f"{number(found)} came. Dots near the diagonal mean that its chances were right."
    )
    return panel._replace(caption=caption, chart=learning.calibration(dots))


PANELS: dict[str, Callable[[ChartData], Panel]] = {
    "freshness": freshness_panel,
    "budget": budget_panel,
    "spending": spending_panel,
    "rates": rates_panel,
    "visits": visits_panel,
    "calibration": calibration_panel,
}
