"""Charts of what a crawl has learnt, and what follows from it. Rates are per second."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from scheduler.core.snapshot import Floats
from scheduler.views.charts import canvas, scales
from scheduler.views.charts.style import (
    BLUE,
    INK,
    MUTED,
    SKY,
    VERMILION,
    Chart,
    Key,
    Pen,
    policy_pen,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_REFERENCE = Pen(MUTED, (3, 2))
_BINS = 24
_MOST_DOTS = 600


class CalibrationPoint(NamedTuple):
    """Visits that were given about the same chance of finding a change."""

    predicted: float
    observed: float
    low: float
    high: float


def calibration(points: Sequence[CalibrationPoint]) -> Chart:
    predicted, observed, low, high = np.array(points, dtype=float).T
    pen = Pen(BLUE, mark="dot")

    def paint(axes: Axes) -> None:
        canvas.line(axes, [0, 1], [0, 1], _REFERENCE, 1)
        axes.vlines(predicted, low, high, color=BLUE, alpha=0.5, linewidth=1.6)
        canvas.dots(axes, predicted, observed, pen, 6.5)
        axes.set(xlim=(0, 1), ylim=(0, 1.004))
        scales.percent_axis(axes.xaxis, "Predicted chance of a change")
        scales.percent_axis(axes.yaxis, "Visits that found one")
        axes.set(xticks=np.linspace(0, 1, 5), yticks=np.linspace(0, 1, 5))

    legend = [Key("Visits, with a 95% interval", pen), Key("A perfect model", _REFERENCE)]
    return Chart(canvas.draw(paint, "Observed against predicted chance of a change"), legend)


def change_rates(rates: Floats, mean: float, spread: float) -> Chart:
    """A histogram of positive rates, under the gamma distribution of that mean and spread."""
    unit = scales.rate_unit(mean)
    logs = np.log10(rates * unit.seconds)
    low, high = _log_limits(logs)
    counts, edges = np.histogram(logs, bins=min(_BINS, 6 + rates.size // 4), range=(low, high))
    shares = counts / rates.size
    gamma = Pen(VERMILION)
    fits = spread > 0.05  # any narrower, and the curve is a spike

    def paint(axes: Axes) -> None:
        axes.stairs(shares, edges, fill=True, color=SKY, linewidth=0)
        if fits:
            x = np.linspace(low, high, 100)
            density = _gamma_per_decade(10**x / (mean * unit.seconds), spread**-2)
            canvas.line(axes, x, density * (edges[1] - edges[0]), gamma)
        axes.set_xlim(low, high)
        axes.set_ylim(bottom=0)
        scales.log_axis(axes.xaxis, low, high, f"Changes {unit.each}")
        scales.percent_axis(axes.yaxis, "Share of pages")

    legend = [Key("Learnt rates", Pen(SKY, mark="block")), *[Key("Fitted gamma", gamma)] * fits]
    return Chart(canvas.draw(paint, "Histogram of the learnt change rates"), legend)


def visit_rates(rates: Floats, visits: Floats) -> Chart:
    """A dot for each page: how often it is visited against how often it changes."""
    unit = scales.rate_unit(float(np.mean(rates)))
    even = float(np.mean(visits)) * unit.seconds
    picked = np.unique(np.linspace(0, rates.size - 1, _MOST_DOTS).astype(int))
    x, y = np.log10(rates[picked] * unit.seconds), visits[picked] * unit.seconds
    low, high = _log_limits(x)

    def paint(axes: Axes) -> None:
        canvas.line(axes, [low, high], [even, even], _REFERENCE, 1)
        size, alpha = (6.5, 0.7) if x.size < 100 else (4, 0.4)
        axes.plot(x, y, "o", color=BLUE, ms=size, alpha=alpha, markeredgewidth=0, clip_on=False)
        axes.set(xlim=(low, high), ylim=(0, 1.1 * max(float(y.max()), even) or 1))
        scales.log_axis(axes.xaxis, low, high, f"Changes {unit.each}")
        scales.linear_axis(axes.yaxis, f"Planned visits {unit.each}")

    legend = [Key("A page", Pen(BLUE, mark="dot")), Key("An even share", _REFERENCE)]
    return Chart(canvas.draw(paint, "Visit rate against change rate"), legend)


def budget_curves(budgets: Floats, freshness: Mapping[str, Floats], today: float) -> Chart:
    unit = scales.budget_unit(today)
    x, mark = np.log10(budgets * unit.seconds), math.log10(today * unit.seconds)
    now = Pen(INK, (3, 2))

    def paint(axes: Axes) -> None:
        limits = scales.share_limits(*freshness.values())
        canvas.line(axes, [mark, mark], limits, now, 1)
        for policy, values in freshness.items():
            canvas.line(axes, x, values, policy_pen(policy))
            canvas.dots(axes, [mark], [np.interp(mark, x, values)], policy_pen(policy))
        axes.set(xlim=(x[0], x[-1]), ylim=limits)
        scales.log_axis(axes.xaxis, x[0], x[-1], f"Budget, requests {unit.each}")
        scales.percent_axis(axes.yaxis, "Copies that are fresh")

    legend = [*(Key(name, policy_pen(name)) for name in freshness), Key("Today’s budget", now)]
    return Chart(canvas.draw(paint, "Freshness against budget for each policy"), legend)


def _log_limits(logs: Floats) -> tuple[float, float]:
    low, high = float(logs.min()), float(logs.max())
    margin = max(0.1, (1.2 - (high - low)) / 2)
    return low - margin, high + margin


def _gamma_per_decade(ratio: Floats, shape: float) -> Floats:
    """The density of log10 of a gamma variable, at `ratio` times its mean."""
    scaled = shape * ratio
    density: Floats = math.log(10) * np.exp(shape * np.log(scaled) - scaled - math.lgamma(shape))
    return density
