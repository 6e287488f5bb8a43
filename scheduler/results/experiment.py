"""An A/B test's result, as `ab --json` prints it. The scores are withheld until the test ends."""

import math
from collections.abc import Callable
from typing import Literal, TypedDict

import numpy as np

from scheduler.errors import InputError
from scheduler.measure.design import Design
from scheduler.measure.verdict import (
    ArmsVerdict,
    Comparison,
    Metric,
    PairedProbes,
    better_arm,
    judge,
)
from scheduler.results.values import counted, finite, iso_time, per_day
from scheduler.units import format_duration
from store.database import Database
from store.experiments import Experiment, Spent, list_experiments, read_probes, spent
from store.rows import Probe

_UNEVEN_REQUESTS = 0.03
_SHORTFALL = 0.8
_FEW_CYCLES = 5

Amount = Callable[[float, Metric], str]  # writes a difference between two arms


class ArmResult(TypedDict):
    """What one arm of an A/B test spent, and how it scored."""

    name: str  # the policy, numbered where several arms have the same one
    policy: str
    requests: int  # its own, and an equal part of the first copies and probes
    visits: int
    measured: float | None
    low: float | None
    high: float | None
    age_low_s: float | None
    age_high_s: float | None


class Difference(TypedDict):
    """Arm b's freshness less arm a's. All pairs' intervals hold at once with 95% confidence."""

    a: str
    b: str
    difference: float | None
    low: float | None
    high: float | None


class AgeDifference(TypedDict):
    """Arm b's age less arm a's, by the upper bound of age."""

    a: str
    b: str
    difference_s: float | None
    low_s: float | None
    high_s: float | None


class ExperimentResult(TypedDict):
    """An A/B test as `recrawl ab --json` prints it."""

    id: int
    finished: bool
    created: str | None
    metric: Literal["freshness", "age"]
    pages: int
    budget_per_day: float | None  # for each arm
    duration_s: float
    warmup_s: float
    elapsed_s: float
    seed: int
    smallest_detectable: float | None  # as estimated before the start; for age, in seconds
    probes: int | None  # after the warm-up, failed ones included
    failed_probes: int | None  # those that left some arm's score unknown
    arms: list[ArmResult]
    differences: list[Difference]
    age_differences: list[AgeDifference]
    winner: str | None  # an arm's name
    verdict: str  # in plain words, which may be reworded
    warnings: list[str]


def experiment_ids(db: Database) -> list[int]:
    return [experiment.id for experiment in list_experiments(db)]


def find_experiment(db: Database, number: int | None = None) -> Experiment:
    """The latest one where no number is given."""
    found = {experiment.id: experiment for experiment in list_experiments(db)}
    if not found:
        raise InputError(f"{db.name} holds no A/B test; start one with ab --policy a,b")
    if number is not None and number not in found:
        raise InputError(f"{db.name} holds no test {number}; the latest is {max(found)}")
    return found[max(found) if number is None else number]


def _amount(difference: float, metric: Metric) -> str:
    return f"{min(difference, 1):.3f}" if metric == "freshness" else format_duration(difference)


def experiment_result(
    db: Database, number: int | None = None, amount: Amount = _amount
) -> ExperimentResult:
    """For the latest test where no number is given."""
    experiment = find_experiment(db, number)
    design = Design(**experiment.design)
    totals = [spent(db, arm) for arm in experiment.arms]
    finished = experiment.finished_at is not None
    scores = read_probes(db, experiment.arms) if finished else [[] for _ in totals]
    probes = _paired(scores)
    judgement = judge(
        probes,
        metric=design.metric,
        warmup=design.warmup,
        duration=design.duration,
        cycle=design.cycle,
    )
    in_window = (probes.elapsed >= design.warmup) & (probes.elapsed <= design.duration)
    count, failed = int(in_window.sum()), int(np.isnan(probes.fresh[in_window]).any(axis=1).sum())
    names, arms = design.names, _arms(design, totals, judgement)
    elapsed = min(totals[0].covered, design.duration)
    progress = f"{format_duration(elapsed)} of {format_duration(design.duration)}"
    return {
        "id": experiment.id,
        "finished": finished,
        "created": iso_time(experiment.created_at),
        "metric": design.metric,
        "pages": design.pages,
        "budget_per_day": per_day(design.budget),
        "duration_s": design.duration,
        "warmup_s": design.warmup,
        "elapsed_s": elapsed,
        "seed": design.seed,
        "smallest_detectable": finite(design.smallest_detectable),
        "probes": count if finished else None,
        "failed_probes": failed if finished else None,
        "arms": arms,
        "differences": [
            {
                "a": names[a],
                "b": names[b],
                "difference": finite(mean),
                "low": finite(max(low, -1.0)),
                "high": finite(min(high, 1.0)),
            }
            for a, b, (mean, low, high), _ in judgement.differences["freshness"]
            if finished
        ],
        "age_differences": [
            {
                "a": names[a],
                "b": names[b],
                "difference_s": finite(mean),
                "low_s": finite(low),
                "high_s": finite(high),
            }
            for a, b, (mean, low, high), _ in judgement.differences["age"]
            if finished
        ],
        "winner": None if judgement.winner is None else names[judgement.winner],
        "verdict": (
            verdict_in_words(judgement, design.metric, names, amount)
            if finished
            else f"The test has run for {progress}. The verdict waits for the end."
        ),
        "warnings": _warnings(design, arms, judgement, count, failed) if finished else [],
    }


def verdict_in_words(
    judgement: ArmsVerdict, metric: Metric, names: list[str], amount: Amount = _amount
) -> str:
    comparisons = judgement.differences[metric]
    if all(math.isnan(each.interval.low) or math.isnan(each.interval.mean) for each in comparisons):
        return (
            "Inconclusive: too few probes were answered, or on too few pages, to compare the arms."
        )
    decided = [each for each in comparisons if better_arm(each, metric) is not None]
    if judgement.winner is not None:
        wins = [each for each in decided if better_arm(each, metric) == judgement.winner]
        return f"{names[judgement.winner]} wins. " + " ".join(
            _lead(each, metric, names, amount) for each in wins
        )
    widest = max(
        max(-each.interval.low, each.interval.high) for each in comparisons if each not in decided
    )
    room = f"A difference of up to {amount(widest, metric)} is still possible."
    if not decided:
        return f"Inconclusive: the test found no difference in {metric} beyond chance. {room}"
    leads = " ".join(_lead(each, metric, names, amount) for each in decided)
    return (
        f"Inconclusive: no arm beat all the others. {leads} The other pairs are too close to call."
    )


def _lead(comparison: Comparison, metric: Metric, names: list[str], amount: Amount) -> str:
    better = better_arm(comparison, metric)
    first, second = (
        (comparison.b, comparison.a) if better == comparison.b else (comparison.a, comparison.b)
    )
    mean, *ends = map(abs, comparison.interval)
    least, most = (amount(end, metric) for end in sorted(ends))
    how = "fresher" if metric == "freshness" else "younger"
    return (
        f"Copies under {names[first]} were {how} than under {names[second]} "
        f"by {amount(mean, metric)} (95% interval {least} to {most})."
    )


def _paired(scores: list[list[Probe]]) -> PairedProbes:
    complete = set.intersection(*({probe.number for probe in arm} for arm in scores))
    table = np.array(
        [[probe for probe in arm if probe.number in complete] for arm in scores], dtype=np.float64
    ).reshape(len(scores), len(complete), len(Probe._fields))
    column = dict(zip(Probe._fields, table.T, strict=True))
    return PairedProbes(
        column["elapsed"][:, 0],
        column["page_id"][:, 0].astype(np.int64),
        column["fresh"],
        column["age_low"],
        column["age_high"],
    )


def _arms(design: Design, totals: list[Spent], judgement: ArmsVerdict) -> list[ArmResult]:
    shared = sum(each.first_requests + each.probe_requests for each in totals)
    part, left_over = divmod(shared, len(totals))
    return [
        {
            "name": design.names[arm],
            "policy": design.policies[arm],
            "requests": total.visit_requests + total.other_requests + part + (arm < left_over),
            "visits": total.visit_requests,
            "measured": finite(measured.freshness),
            "low": finite(measured.low),
            "high": finite(measured.high),
            "age_low_s": finite(age.low),
            "age_high_s": finite(age.high),
        }
        for arm, (total, measured, age) in enumerate(
            zip(totals, judgement.freshness, judgement.age, strict=True)
        )
    ]


def _warnings(
    design: Design, arms: list[ArmResult], judgement: ArmsVerdict, probes: int, failed: int
) -> list[str]:
    warnings = []
    if failed:
        hidden = any(
            each.answered.excludes_zero and not each.interval.excludes_zero
            for each in judgement.differences[design.metric]
        )
        warnings.append(
            f"{failed:,} of {counted(probes, 'probe')} failed, which widens the intervals."
            + (" The others do show a difference, but these could undo it." if hidden else "")
        )
    made, planned = sum(arm["requests"] for arm in arms), design.load * design.duration
    if made < _SHORTFALL * planned:
        warnings.append(
            f"Only {made:,} of about {planned:,.0f} requests were made, so the result is for a "
            "smaller budget. Slow or failing hosts, or a busy machine, can cause that."
        )
    fewest, most = (end(arm["requests"] for arm in arms) for end in (min, max))
    if most - fewest > max(_UNEVEN_REQUESTS * most, 2):
        warnings.append(
            f"The arms made from {fewest:,} to {most:,} requests, so they did not spend alike. "
            "Saved-up budget and the hosts' delays can cause that."
        )
    if design.duration - design.warmup < _FEW_CYCLES * design.cycle:
        warnings.append(
            f"Fewer than {_FEW_CYCLES} cycles were measured, so the result may say more about "
            "this stretch of time than about the policies."
        )
    return warnings
