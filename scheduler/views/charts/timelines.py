"""Charts whose x axis is time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from scheduler.views.charts import canvas, scales
from scheduler.views.charts.style import BLUE, GREEN, INK, MUTED, ORANGE, SKY, Chart, Key, Pen

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MEASURED = Pen(BLUE)
PREDICTED = Pen(ORANGE, (4, 2))
TRUE = Pen(INK)
_WARMUP = Key("Warm-up, not counted", Pen(MUTED, mark="band"))
_REQUEST_KINDS = (
    Key("Visits", Pen(BLUE, mark="block")),
    Key("Probes", Pen(ORANGE, mark="block")),
    Key("Other", Pen(GREEN, mark="block")),
    Key("First copies", Pen(SKY, mark="block")),
)


class Curve(NamedTuple):
    """Freshness over time. NaN breaks the line."""

    label: str
    pen: Pen
    times: Sequence[float]
    values: Sequence[float]
    band: tuple[Sequence[float], Sequence[float]] | None = None


class Spend(NamedTuple):
    """The requests of a stretch of time."""

    start: float
    end: float
    visits: int
    probes: int
    other: int
    first: int


def freshness(
    curves: Sequence[Curve],
    label: str,
    start: float,
    end: float,
    *,
    elapsed: bool = False,
    warmup: float = 0.0,
) -> Chart:
    """With `elapsed`, times count from the start of a run and not from the epoch."""

    def paint(axes: Axes) -> None:
        if warmup:
            axes.axvspan(start, start + warmup, color=MUTED, alpha=0.1, linewidth=0)
        for curve in curves:
            _paint_curve(axes, curve)
        shown = [part for curve in curves for part in (curve.values, *(curve.band or ()))]
        axes.set_ylim(*scales.share_limits(*shown))
        scales.percent_axis(axes.yaxis, "Copies that are fresh")
        if elapsed:
            scales.elapsed_axis(axes, end)
        else:
            scales.clock_axis(axes, start, end)

    legend = [Key(curve.label, curve.pen) for curve in curves]
    for place, curve in enumerate(curves, 1):
        if curve.band:
            legend.insert(place, Key("95% interval", Pen(curve.pen.colour, mark="band")))
    if warmup:
        legend.append(_WARMUP)
    return _both_widths(paint, label, legend)


def spending(spends: Sequence[Spend], budget: float | None) -> Chart:
    start, end, *counts = np.array(spends, dtype=float).T
    rates = np.array(counts) / np.maximum(end - start, 1e-3)
    unit = scales.budget_unit(budget or 0.0)
    rates *= unit.seconds
    # First copies can come thousands of times faster than the budget, which would flatten it.
    top = float(rates.sum(axis=0).max())
    if budget:
        if rates[:2].any():  # until there are visits or probes, they are all that there is to see
            top = min(top, 2 * max(budget * unit.seconds, rates[:3].sum(axis=0).max()))
        top = max(top, budget * unit.seconds)
    budget_key = Key("Budget", Pen(INK, (3, 2)))

    def paint(axes: Axes) -> None:
        edges = np.column_stack([start, start, end, end]).ravel()
        floor = np.zeros(edges.size)
        for kind, rate in zip(_REQUEST_KINDS, rates, strict=True):
            zero = np.zeros(rate.size)
            roof = floor + np.column_stack([zero, rate, rate, zero]).ravel()
            axes.fill_between(edges, floor, roof, color=kind.pen.colour, linewidth=0)
            floor = roof
        if budget:
            canvas.line(axes, edges[[0, -1]], [budget * unit.seconds] * 2, budget_key.pen, 1.2)
        axes.set_ylim(0, 1.12 * top or 1)
        scales.linear_axis(axes.yaxis, f"Requests {unit.each}")
        scales.clock_axis(axes, start[0], end[-1])

    legend = [kind for kind, rate in zip(_REQUEST_KINDS, rates, strict=True) if rate.any()]
    return Chart(
        canvas.draw(paint, "Requests over time, by kind"), legend + [budget_key] * bool(budget)
    )


def _paint_curve(axes: Axes, curve: Curve) -> None:
    times, values = np.asarray(curve.times, dtype=float), np.asarray(curve.values, dtype=float)
    if curve.band:
        low, high = (np.asarray(side, dtype=float) for side in curve.band)
        axes.fill_between(times, low, high, color=curve.pen.colour, alpha=0.16, linewidth=0)
    canvas.line(axes, times, values, curve.pen, 1.2 if curve.pen == TRUE else 1.8)
    known = np.pad(np.isfinite(values), 1)
    alone = known[1:-1] & ~known[:-2] & ~known[2:]  # a line would not show these
    if alone.any():
        canvas.dots(axes, times[alone], values[alone], curve.pen)


def _both_widths(paint: Callable[[Axes], None], label: str, legend: Sequence[Key]) -> Chart:
    wide = canvas.draw(paint, label, width=canvas.WIDE, height=250)
    return Chart(canvas.draw(paint, label), legend, wide)
