"""Making the next plan. It works on copies of the planner's columns, so a thread may run it."""

from array import array
from dataclasses import dataclass, replace
from math import inf
from typing import Any, NamedTuple

import numpy as np

from scheduler.core.copying import doubles
from scheduler.core.hosts import Hosts
from scheduler.core.policy_runner import PolicyRunner
from scheduler.core.queues import DueQueue
from scheduler.core.snapshot import Evidence, Flags, Floats, Indexes, Plan, SignalFacts, Snapshot
from scheduler.core.sorting import order_of

_PROBE_SHARE_OF_HOST = 0.25  # the most of one host's cap that probes take, by default
_LEFT_OF_HOST = 0.01  # of its cap, to plan with where sure intervals take all of it
_TURN = 1.5  # requests allowed for each page at its deadline, since probes and reads go on


class ArmCopies(NamedTuple):
    """One arm's runner, with each copy's last good visit and whether it is being kept fresh."""

    runner: PolicyRunner
    checked_at: Floats
    active: Flags


@dataclass(frozen=True, slots=True)
class ArmInput:
    """A copy of one arm's state, from which its next plan is made."""

    runner: PolicyRunner
    evidence: Evidence
    checked_at: Floats
    interval: Floats | None  # if given, these stand in for the policy
    held: Indexes  # the pages that wait for a time of their own, whatever the plan says
    retry_at: Floats  # of those
    active: Flags
    busy: Flags
    stretch: Floats | None
    savings: float
    savings_limit: float
    routine_reads: float  # a second
    signals: SignalFacts | None


@dataclass(frozen=True, slots=True)
class ArmPlan:
    """One arm's new plan, with the queue that serves it."""

    plan: Plan | None
    evidence: Evidence
    queue: DueQueue
    interval: "array[float]"
    weight: float  # of the active pages
    deadlines: list[tuple[float, int]]  # of pages that signals must not hold up; the soonest last

    def without_columns(self) -> "ArmPlan":
        none = np.zeros(0)
        columns: dict[str, Any] = dict.fromkeys(("due", "interval", "rate", "change_chance"), none)
        columns["period"] = None
        evidence = Evidence._make(column[:0].copy() for column in self.evidence)
        return replace(self, plan=self.plan and replace(self.plan, **columns), evidence=evidence)


@dataclass(frozen=True, slots=True)
class PlanResult:
    """The new plans of all arms, and the probe rate that goes with them."""

    time: float
    arms: list[ArmPlan]
    probe_rate: float
    probe_weights: Floats  # cumulative
    reachable: float  # requests a second that the hosts allow; may be infinite
    contended: bool  # a token can fall due while the host that deserves it must wait


@dataclass(frozen=True, slots=True)
class PlanJob:
    """All that making the next plan needs, copied so that any thread may run it."""

    now: float
    cycle: float
    budget: float  # for each arm
    max_interval: float
    probe_share: float
    probe_rate: float  # wanted, for all arms together
    hosts: Hosts
    caps: Floats
    host: Indexes
    weight: Floats
    tracked: Flags
    arms: list[ArmInput]
    sure: Floats | None = None  # each page's sure interval, or 0

    def run(self) -> PlanResult:
        count = len(self.arms)
        in_use = np.bincount(self.host[self.tracked], minlength=len(self.caps)) > 0
        reachable = float(self.caps[in_use].sum())
        probe_rate, probe_load = self._probes(reachable)
        caps = (self.caps - probe_load) / count
        if self.sure is not None:
            pages = np.flatnonzero(self.sure)
            load = np.bincount(self.host[pages], 1 / self.sure[pages], len(caps))
            caps = np.maximum(caps - load, caps * _LEFT_OF_HOST)
        budget = max(self.budget - probe_rate / count, 0.0)
        return PlanResult(
            time=self.now,
            arms=[self._plan(arm, budget, caps) for arm in self.arms],
            probe_rate=probe_rate,
            probe_weights=self._probe_weights().cumsum() if probe_rate else np.zeros(0),
            reachable=reachable,
            contended=bool(in_use.sum() > 1 and caps[in_use].min() < self.budget),
        )

    def _probe_weights(self) -> Floats:
        # A page that awaits its first copy may have one by the time that it is drawn.
        first = self.arms[0]
        awaited = np.isnan(first.checked_at)
        awaited[first.held] = False
        return np.where(self.tracked & (first.active | awaited), self.weight, 0.0)

    def _probes(self, reachable: float) -> tuple[float, Floats | float]:
        """Probes must pick pages by weight alone, so a slow host slows them all, not its own."""
        if not self.probe_rate or not (weight := self._probe_weights()).any():
            return 0.0, 0.0
        share = np.bincount(self.host, weight, len(self.caps)) / weight.sum()
        room = max(_PROBE_SHARE_OF_HOST, self.probe_share) * self.caps[share > 0] / share[share > 0]
        rate = min(self.probe_rate, self.probe_share * reachable, float(room.min()))
        return rate, rate * share

    def _plan(self, arm: ArmInput, budget: float, caps: Floats) -> ArmPlan:
        if arm.interval is not None:
            plan, interval = None, arm.interval
            due = arm.checked_at + np.minimum(interval, self.max_interval)
        else:
            plan = arm.runner.replan(
                Snapshot(
                    now=self.now,
                    cycle=self.cycle,
                    budget=budget - min(arm.routine_reads, budget / 2),
                    max_interval=self.max_interval,
                    savings=arm.savings,
                    savings_limit=arm.savings_limit,
                    host=self.host,
                    weight=self.weight,
                    active=arm.active,
                    checked_at=arm.checked_at,
                    host_cap=caps,
                    evidence=arm.evidence,
                    signals=arm.signals,
                    sure=self.sure,
                )
            )
            due, interval = plan.due, np.where(arm.active, plan.interval, self.cycle)
        if arm.stretch is not None:
            gap = due - arm.checked_at
            np.multiply(gap, arm.stretch, out=gap, where=(gap > 0) & (gap < inf))
            due = arm.checked_at + np.minimum(gap, self.max_interval)
        due = np.where(self._planned(arm), due, inf)
        due[arm.held] = np.where(arm.retry_at <= self.now, arm.retry_at, inf)
        due[arm.busy | ~self.tracked] = inf
        return ArmPlan(
            plan=plan,
            evidence=arm.evidence,
            queue=DueQueue(self.hosts, self.host, due),
            interval=doubles(interval),
            weight=float(self.weight @ arm.active),
            deadlines=self._deadlines(arm, plan) if plan and plan.signals else [],
        )

    def _planned(self, arm: ArmInput) -> Flags:
        return arm.active if self.sure is None else arm.active & (self.sure == 0)

    def _deadlines(self, arm: ArmInput, plan: Plan) -> list[tuple[float, int]]:
        """When pages must go to keep within the longest interval, while this plan may stand."""
        limit, until = arm.checked_at + self.max_interval, self.now + 2 * plan.valid_for
        pages = np.flatnonzero(self._planned(arm) & (limit < until + self.cycle))
        pages = pages[order_of(-limit[pages])]
        # Pages that reach the limit together cannot all go at the last moment.
        turns = np.arange(len(pages)) * (_TURN / self.budget)
        deadline = np.minimum.accumulate(limit[pages] + turns) - turns - _TURN / self.budget
        soon = deadline < until
        return list(zip(deadline[soon].tolist(), pages[soon].tolist(), strict=True))
