"""The view of a simulation."""

from scheduler.units import DAY
from scheduler.views import wording
from scheduler.views.charts import comparisons, timelines
from scheduler.views.charts.style import policy_pen
from scheduler.views.comparison import ComparisonView, difference_panel, difference_table
from scheduler.views.inputs import SimulatedPolicy, SimulationSummary
from scheduler.views.rendering import Answer, Panel, TableView, Tile
from scheduler.views.truth import thinned
from scheduler.views.wording import count, duration, percent

_POINTS_IN_A_LINE = 100


def simulation_view(run: SimulationSummary) -> ComparisonView:
    tables = [_results_table(run)]
    if run.differences:
        tables.append(difference_table(run.differences))
    return ComparisonView(
        title="Simulation",
        answer=_answer(run),
        tiles=[
            Tile(each.policy, percent(each.freshness), f"mean age {duration(each.age)}")
            for each in run.results
        ],
        panels=[*_timeline(run), *_side_by_side(run)],
        tables=tables,
        facts={
            "World": run.world,
            "Pages": wording.number(run.pages),
            "Budget": wording.pace(run.budget * DAY),
            "Duration": duration(run.duration),
            "Warm-up": duration(run.warmup),
            "Seeds": str(run.seeds),
            **run.settings,
        },
    )


def _answer(run: SimulationSummary) -> Answer:
    by_age = run.objective == "age"
    best, *others = sorted(run.results, key=lambda each: each.age if by_age else -each.freshness)
    setting = (
        f"Simulated on {run.world}, for {duration(run.duration)} at "
        f"{wording.pace(run.budget * DAY)}, with {count(run.seeds, 'seed')}."
    )
    if not others:
        return Answer(f"Under {best.policy}, the copy is {percent(best.freshness)} fresh.", setting)
    if by_age:
        return Answer(
            f"The copy is youngest under {best.policy}: {duration(best.age)} on average.",
            f"Next comes {others[0].policy}, with {duration(others[0].age)}. {setting}",
        )
    return _freshest(run, best, others, setting)


def _freshest(
    run: SimulationSummary, best: SimulatedPolicy, others: list[SimulatedPolicy], setting: str
) -> Answer:
    """Against the best of the policies that it has an interval with."""
    tested = {frozenset(row[:2]): row for row in run.differences if row.low is not None}
    pairs = [(other, tested.get(frozenset((best.policy, other.policy)))) for other in others]
    rival, pair = next(((other, pair) for other, pair in pairs if pair), pairs[0])
    gap = best.freshness - rival.freshness
    if not gap or (pair and not comparisons.is_clear(pair)):
        return Answer(
            f"It is too close to call between {best.policy} and {rival.policy}.",
            f"They keep the copy {percent(best.freshness)} and {percent(rival.freshness)} fresh, "
            f"a gap that could be chance. {setting}",
        )
    doubt = "a clear lead" if pair else "with no interval to say how sure that is"
    return Answer(
        f"The copy is freshest under {best.policy}: {percent(best.freshness)}.",
        f"That is {wording.points(gap)} points above {rival.policy}, {doubt}. {setting}",
    )


def _timeline(run: SimulationSummary) -> list[Panel]:
    curves = [
        timelines.Curve(
            each.policy,
            policy_pen(each.policy),
            *thinned(each.series, 0, run.duration, _POINTS_IN_A_LINE),
        )
        for each in run.results
        if each.series
    ]
    if not curves:
        return []
    chart = timelines.freshness(
        curves, "True freshness over time", 0, run.duration, elapsed=True, warmup=run.warmup
    )
    caption = "Exact, from the world’s own change times. Every copy is fresh at the start."
    return [Panel("freshness", "Freshness over time", caption, chart)]


def _side_by_side(run: SimulationSummary) -> list[Panel]:
    rows = [comparisons.ScoreRow(r.policy, r.freshness, r.low, r.high) for r in run.results]
    chart = comparisons.scores(rows, "Mean", height_for=len(run.differences))
    panels = [Panel("arms", "Which policy is freshest?", "The mean after the warm-up.", chart)]
    if run.differences:
        caption = "Paired: every policy met the very same changes."
        panels.append(difference_panel(run.differences, caption, len(rows)))
    return panels


def _results_table(run: SimulationSummary) -> TableView:
    return TableView(
        "Results",
        "Freshness and age leave out the warm-up. Requests cover the whole of one run.",
        ["Policy", "Freshness", "95% interval", "Mean age", "Requests"],
        [
            [
                each.policy,
                percent(each.freshness),
                wording.percent_range(each.low, each.high),
                duration(each.age),
                wording.number(each.requests),
            ]
            for each in run.results
        ],
    )
