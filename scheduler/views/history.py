"""A crawl's periods as curves over time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from scheduler.results.figures import Period
from scheduler.results.status import summarise_freshness
from scheduler.views.charts.timelines import MEASURED, PREDICTED, Curve, Spend

_PROBES_IN_A_POINT = 60  # an interval of about ±10 points
_REQUESTS_IN_A_BAR = 40
_MOST_POINTS = 40
_DOWNTIME = 0.03  # of the whole span; a longer gap breaks the lines
_BREAK = (math.nan,) * 3

Figures = tuple[float | None, float | None, float | None]  # a value, and its interval


def measured_curve(periods: Sequence[Period]) -> Curve:
    """Each point pools as many periods as it takes to say something."""
    # More probes buy both more points and a narrower band.
    total = sum(map(_probes, periods))
    enough = max(_PROBES_IN_A_POINT, 4 * math.sqrt(total), total / _MOST_POINTS)
    runs = [_pooled(run, enough) for run in _unbroken_runs(periods)]
    times, values, low, high = _points(runs, _measured)
    return Curve("Measured", MEASURED, times, values, (low, high))


def predicted_curve(periods: Sequence[Period]) -> Curve:
    times, values, _, _ = _points(_unbroken_runs(periods), _predicted)
    return Curve("Predicted", PREDICTED, times, values)


def spends(periods: Sequence[Period]) -> list[Spend]:
    """Bars with enough requests to show a pace. They never overlap, as workers' periods do."""
    bars: list[Spend] = []
    for run in _unbroken_runs(periods):
        start, counts = run[0].started_at, [0, 0, 0, 0]
        for each, following in zip(run, [*run[1:], None], strict=True):
            kinds = (each.visit_requests, each.probe_requests, each.other_requests)
            counts = [a + b for a, b in zip(counts, (*kinds, each.first_requests), strict=True)]
            end = (each.ended_at + following.started_at) / 2 if following else each.ended_at
            if not following or (sum(counts) >= _REQUESTS_IN_A_BAR and end > start):
                bars.append(Spend(start, end, *counts))
                start, counts = end, [0, 0, 0, 0]
    return bars


def has_values(curve: Curve) -> bool:
    return any(map(math.isfinite, curve.values))


def _measured(period: Period) -> Figures:
    freshness = summarise_freshness(period)
    return freshness["measured"], freshness["low"], freshness["high"]


def _predicted(period: Period) -> Figures:
    return summarise_freshness(period)["predicted"], None, None


def _points(runs: list[list[Period]], figures: Callable[[Period], Figures]) -> list[list[float]]:
    """Columns of time and figures: a point in the middle of each period, and at a run's ends."""
    rows: list[tuple[float, ...]] = []
    for run in runs:
        middles = [((each.started_at + each.ended_at) / 2, each) for each in run]
        for time, period in [(run[0].started_at, run[0]), *middles, (run[-1].ended_at, run[-1])]:
            rows.append((time, *(math.nan if x is None else x for x in figures(period))))
        rows.append((run[-1].ended_at, *_BREAK))
    return [[row[column] for row in rows] for column in range(4)]


def _unbroken_runs(periods: Sequence[Period]) -> list[list[Period]]:
    runs: list[list[Period]] = []
    for period in periods:
        longest_gap = _DOWNTIME * (periods[-1].ended_at - periods[0].started_at)
        if not runs or period.started_at - runs[-1][-1].ended_at > longest_gap:
            runs.append([])
        runs[-1].append(period)
    return runs


def _pooled(run: list[Period], enough: float) -> list[Period]:
    pools: list[Period] = []
    left = sum(map(_probes, run))
    for period in run:
        if pools and (_probes(pools[-1]) < enough or left < enough / 2):
            pools[-1] = _with_probes_of(pools[-1], period)
        else:
            pools.append(period)
        left -= _probes(period)
    return pools


def _with_probes_of(pool: Period, later: Period) -> Period:
    return replace(
        pool,
        ended_at=max(pool.ended_at, later.ended_at),
        probes_fresh=pool.probes_fresh + later.probes_fresh,
        probes_stale=pool.probes_stale + later.probes_stale,
        probes_unknown=pool.probes_unknown + later.probes_unknown,
    )


def _probes(period: Period) -> int:
    return period.probes_fresh + period.probes_stale + period.probes_unknown
