"""The view of an A/B test."""

from scheduler.results.experiment import ExperimentResult, experiment_result, find_experiment
from scheduler.results.figures import arm_periods
from scheduler.results.stored import Database
from scheduler.views import history, wording
from scheduler.views.charts import comparisons, scales, timelines
from scheduler.views.charts.style import distinct_pens
from scheduler.views.comparison import ComparisonView, difference_panel, difference_table
from scheduler.views.inputs import PairDifference
from scheduler.views.rendering import Answer, Panel, TableView, Tile
from scheduler.views.wording import count, duration, number, percent, percent_range


def experiment_view(db: Database, test: int | None = None, running: bool = False) -> ComparisonView:
    """Of the latest test where none is named. Like `ab`, it shows no score before the end."""
    result = experiment_result(db, test, _amount)
    title = f"A/B test {result['id']}"
    if not result["finished"]:
        return _progress(title, result, running)
    differences = [
        PairDifference(row["a"], row["b"], row["difference"], row["low"], row["high"])
        for row in result["differences"]
        if row["difference"] is not None
    ]
    return ComparisonView(
        title=title,
        answer=_answer(result),
        tiles=[
            Tile(
                arm["name"],
                percent(arm["measured"]),
                percent_range(arm["low"], arm["high"]),
                f"arms.{index}.measured",
            )
            for index, arm in enumerate(result["arms"])
        ],
        panels=[*_side_by_side(result, differences), *_timeline(db, result)],
        tables=[_arms_table(result), *([difference_table(differences)] if differences else [])],
        facts=_facts(result),
        notices=result["warnings"],
    )


def _progress(title: str, result: ExperimentResult, running: bool) -> ComparisonView:
    elapsed, whole = result["elapsed_s"], result["duration_s"]
    resume = f" If it was interrupted, `recrawl ab --resume {result['id']}` goes on with it."
    answer = Answer(
        f"Test {result['id']} has run for {duration(elapsed)} of {duration(whole)}.",
        "The scores wait for the end, since stopping at a lucky moment would crown false winners."
        + resume * (not running),
    )
    tiles = [Tile(arm["name"], number(arm["requests"]), "requests") for arm in result["arms"]]
    phase = "warming up" if elapsed < result["warmup_s"] else "measuring"
    tiles.append(Tile("Still to run", duration(whole - elapsed), phase * running))
    return ComparisonView(title, answer, tiles, [], [], _facts(result), progress=elapsed / whole)


def _amount(difference: float, metric: str) -> str:
    """From the exact figure, so that the verdict agrees with the table."""
    if metric == "age":
        return duration(difference)
    return f"{wording.points(min(difference, 1))} points"


def _answer(result: ExperimentResult) -> Answer:
    verdict = result["verdict"]
    if result["winner"] is None:
        reason = verdict.removeprefix("Inconclusive: ")
        return Answer("The test is inconclusive.", wording.sentence(reason))
    how = "freshest" if result["metric"] == "freshness" else "youngest"
    return Answer(
        f"The copy is {how} under {result['winner']}.",
        verdict.removeprefix(f"{result['winner']} wins. "),
    )


def _side_by_side(result: ExperimentResult, differences: list[PairDifference]) -> list[Panel]:
    rows = [
        comparisons.ScoreRow(arm["name"], arm["measured"], arm["low"], arm["high"])
        for arm in result["arms"]
        if arm["measured"] is not None
    ]
    if not rows or not differences:
        return []
    chart = comparisons.scores(rows, "Measured", height_for=len(differences))
    caption = f"From {count(result['probes'] or 0, 'probe')} after the warm-up."
    arms = Panel("arms", "Which arm is freshest?", caption, chart)
    caption = "Paired: each probe scores every arm at once."
    if result["metric"] == "age" and (panel := _age_panel(result, caption)):
        return [arms, panel]
    return [arms, difference_panel(differences, caption, len(rows))]


def _age_panel(result: ExperimentResult, caption: str) -> Panel | None:
    rows = [
        PairDifference(row["a"], row["b"], row["difference_s"], row["low_s"], row["high_s"])
        for row in result["age_differences"]
        if row["difference_s"] is not None
    ]
    if not rows:
        return None
    unit = scales.time_unit(max(abs(end or 0) for row in rows for end in row[2:]))
    chart = comparisons.differences(
        rows,
        f"Difference in age ({unit.name}s; lower is better)",
        scale=1 / unit.seconds,
        height_for=len(result["arms"]),
    )
    return Panel("differences", "Is the difference real?", caption, chart)


def _timeline(db: Database, result: ExperimentResult) -> list[Panel]:
    arms = find_experiment(db, result["id"]).arms
    pens = distinct_pens([arm["policy"] for arm in result["arms"]])
    curves = []
    for arm, scored, pen in zip(arms, result["arms"], pens, strict=True):
        periods = arm_periods(db, arm)
        measured = history.measured_curve(periods)
        # Without its band, since several would hide each other.
        curves.append(timelines.Curve(scored["name"], pen, measured.times, measured.values))
    if not any(map(history.has_values, curves)):
        return []
    chart = timelines.freshness(
        curves,
        "Measured freshness of each arm over time",
        0,
        result["duration_s"],
        elapsed=True,
        warmup=result["warmup_s"],
    )
    caption = "Each point rests on part of the probes, so it is far less sure than the means."
    return [Panel("freshness", "Freshness over time", caption, chart)]


def _arms_table(result: ExperimentResult) -> TableView:
    return TableView(
        "Arms",
        "An arm’s requests are its own visits, and an equal part of those that all arms share.",
        ["Arm", "Freshness", "95% interval", "Age", "Visits", "Requests"],
        [
            [
                arm["name"],
                percent(arm["measured"]),
                percent_range(arm["low"], arm["high"]),
                wording.duration_range(arm["age_low_s"], arm["age_high_s"]),
                number(arm["visits"]),
                number(arm["requests"]),
            ]
            for arm in result["arms"]
        ],
    )


def _facts(result: ExperimentResult) -> dict[str, str]:
    smallest = result["smallest_detectable"]
    if smallest is None:
        detectable = "nothing: too small a test"
    else:
        detectable = f"about {_amount(smallest, result['metric'])}"
    return {
        "Metric": result["metric"],
        "Pages": number(result["pages"]),
        "Budget of each arm": wording.pace(result["budget_per_day"]),
        "Duration": duration(result["duration_s"]),
        "Warm-up": duration(result["warmup_s"]),
        "Designed to detect": detectable,
        "Seed": str(result["seed"]),
    }
