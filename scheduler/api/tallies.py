"""Summing up a simulation's runs: each policy's result, and the differences between them."""

import math
from dataclasses import dataclass

import numpy as np

from scheduler.core.snapshot import Floats
from scheduler.lab import simulator
from scheduler.measure.freshness import measured_freshness
from scheduler.measure.paired import mean_interval, paired_interval

SCORED_BLOCKS = 60
_CYCLES_IN_A_SAMPLE = 4  # the shortest stretch of a trace that counts as an independent repeat


@dataclass(frozen=True, slots=True, kw_only=True)
class PolicyResult:
    """How one policy did in a simulation.

    Means over the seeds. Intervals are 95%, and None where there is too little to tell.
    """

    policy: str
    freshness: float
    low: float | None
    high: float | None
    age: float  # seconds
    requests: int  # in one run, warm-up included
    predicted: float | None  # the freshness that the policy's own model expected
    measured: float | None  # by the probes of all seeds, if `probe_share` asked for any
    measured_low: float | None
    measured_high: float | None
    probes: int
    series: tuple[tuple[float, float], ...]  # (time, mean freshness since the time before)


@dataclass(frozen=True, slots=True, kw_only=True)
class PolicyDifference:
    """How two policies differed in a simulation.

    b − a on the same worlds. The intervals of all differences in one measure hold at once.
    """

    a: str
    b: str
    difference: float  # in freshness
    low: float | None
    high: float | None
    age_difference: float  # seconds
    age_low: float | None
    age_high: float | None


def stretches_in(cycles: float) -> int:
    """Into how many equal parts to cut the scored time of a trace."""
    return next((n for n in (10, 6, 5, 4, 3) if cycles >= n * _CYCLES_IN_A_SAMPLE), 1)


class Tally:
    """Gathers one policy's runs over the seeds."""

    def __init__(self, warmup: float) -> None:
        self._warmup = warmup
        self._freshness: list[Floats] = []  # for each seed, by block
        self._age: list[Floats] = []
        self._requests: list[float] = []
        self._predicted: list[float] = []
        self._probes: list[bool | None] = []

    def add(self, run: simulator.Run) -> None:
        (arm,) = run.arms
        self._freshness.append(arm.truth.block_freshness)
        self._age.append(arm.truth.block_age)
        self._requests.append(arm.requests)
        self._probes += [probe.fresh for probe in run.probes if probe.time >= self._warmup]
        times, _, predicted = np.array(arm.forecasts).T
        scored = (times >= self._warmup) & np.isfinite(predicted)
        if scored.any():
            held_for = np.diff(times, append=arm.truth.edges[-1])
            self._predicted.append(float(np.average(predicted[scored], weights=held_for[scored])))

    def samples(self, stretches: int | None) -> tuple[Floats, Floats]:
        """Freshness and age in independent repeats: seeds, or else stretches of time."""
        scored = np.array([self._freshness, self._age])[:, :, -SCORED_BLOCKS:]
        if stretches:
            scored = scored.mean(axis=1).reshape(2, stretches, -1)
        freshness, age = scored.mean(axis=2)
        return freshness, age

    def result(self, policy: str, edges: Floats, stretches: int | None) -> PolicyResult:
        freshness, age = self.samples(stretches)
        interval = mean_interval(freshness)
        measured = measured_freshness(*(self._probes.count(each) for each in (True, False, None)))
        series = np.mean(self._freshness, axis=0)
        return PolicyResult(
            policy=policy,
            freshness=interval.mean,
            low=_known(np.maximum(interval.low, 0)),
            high=_known(np.minimum(interval.high, 1)),
            age=float(age.mean()),
            requests=round(float(np.mean(self._requests))),
            predicted=float(np.mean(self._predicted)) if self._predicted else None,
            measured=_known(measured.freshness),
            measured_low=_known(measured.low),
            measured_high=_known(measured.high),
            probes=measured.probes,
            series=tuple(zip(edges[1:].tolist(), series.tolist(), strict=True)),
        )


def difference_of(
    a: str, b: str, tallies: dict[str, Tally], stretches: int | None
) -> PolicyDifference:
    freshness, age = (
        paired_interval(first, second, comparisons=len(tallies) - 1)
        for first, second in zip(
            tallies[a].samples(stretches), tallies[b].samples(stretches), strict=True
        )
    )
    return PolicyDifference(
        a=a,
        b=b,
        difference=freshness.mean,
        low=_known(freshness.low),
        high=_known(freshness.high),
        age_difference=age.mean,
        age_low=_known(age.low),
        age_high=_known(age.high),
    )


def _known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
