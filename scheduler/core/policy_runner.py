"""Learns from one arm's visits, and says when each page is due. No I/O, no clock, no chance."""

from dataclasses import replace
from math import inf, log, nan

import numpy as np

from scheduler.core.advice import Adviser
from scheduler.core.learning.beliefs import Beliefs
from scheduler.core.learning.clock import PublishingHours
from scheduler.core.learning.columns import grown, narrow
from scheduler.core.learning.hints import PageHints
from scheduler.core.learning.learner import Learner
from scheduler.core.policies import make_policy
from scheduler.core.policies.policy import Situation
from scheduler.core.prediction import Prediction, predict, visit_times
from scheduler.core.signals.bids import SignalBids
from scheduler.core.snapshot import Evidence, Flags, Floats, Indexes, Plan, Snapshot
from scheduler.model.market import Market, Shares
from scheduler.settings import Objective, PolicyName

# The ladder on which workers compare their demand, in seconds raised to the policy's power.
THRESHOLDS = np.logspace(-20, 28, 289)

_SLACK = 2.0  # the factor by which the cycle may move before the learner follows it
_OTHER_PACE = 12.0
_FEWEST_VISITS = 4  # between plans, in a tiny crawl
_NEVER = 1e9  # cycles
_LIGHTEST = 1e-15  # stands in for a weight of 0, as a share of the greatest


class PolicyRunner:
    """Feeds one arm's evidence to its learner and policy, and turns their answer into a plan."""

    UNSAVED = ("_market", "run_gap", "adviser", "keeps_market")  # see packing.py

    def __init__(
        self,
        policy: PolicyName,
        objective: Objective,
        known_rates: Floats | None = None,
        hints: PageHints | None = None,
    ) -> None:
        self._policy = make_policy(policy, objective)
        self.aim = f"{policy} {objective}"
        self._known_rates = known_rates
        self.hints = hints or PageHints()
        self._learner: Learner | None = None
        self._market: Market | None = None
        self._unit = 1.0
        self.run_gap: float | None = None  # from this `--once` run to the next
        self.adviser: Adviser | None = None
        self.keeps_market = True  # for `demand`, at 30 bytes a page
        # Only new evidence moves these on, so that the same input gives the same plan.
        self._guess = self._log_threshold = 0.0
        self._staleness = self._planned_staleness = 1.0
        self._stuck = np.zeros(0, np.bool_)
        self._due, self._planned_at = np.zeros(0), -inf

    @property
    def hosts_of_pages(self) -> Indexes:
        """Of those that it has been told of."""
        return self._learner.hosts_of_pages if self._learner else np.zeros(0, np.int64)

    @property
    def visits_learnt(self) -> int:
        return self._learner.visits_learnt if self._learner else 0

    def reach(self, pages: int) -> tuple[Floats, float]:
        """Each page's last visit that it knows of, or NaN; and how far back `catch_up` can go."""
        last_visit, earliest = self._learner.reach() if self._learner else (np.zeros(0), inf)
        return grown(last_visit, pages, nan), earliest

    def catch_up(self, host: Indexes, active: Flags, evidence: Evidence, cycle: float) -> None:
        """Learn visits that are within its `reach`, and that no snapshot will bring."""
        if self._learner and len(evidence.page):
            self._policy.learn(evidence, len(host), cycle)
            self._learner.grow(host)
            self._learner.learn(evidence, evidence.time.max(), active, np.full(len(host), nan))

    def restore(
        self, pages: Indexes, host: Indexes, evidence: Evidence, now: float, cycle: float
    ) -> None:
        """Forget `pages`, which are all those of some hosts, and relearn them from `evidence`."""
        if self._known_rates is not None or not len(pages):
            return
        self._learner = self._learner or Learner(now, _cycle_of(evidence, cycle), self.hints)
        self._learner.restore(pages, host, evidence, now)
        self._policy.learn(Evidence._make(column[:0] for column in evidence), len(host), cycle)
        self._policy.forget(pages)
        self._policy.learn(evidence, len(host), cycle)

    def replan(self, snapshot: Snapshot) -> Plan:
        """Learn the snapshot's evidence, then plan."""
        self._market = None
        change_chance = self._learn(snapshot)
        if snapshot.sure is None:
            return self._plan(snapshot, change_chance)
        sure = replace(snapshot, active=snapshot.active & (snapshot.sure > 0))
        others = replace(snapshot, active=snapshot.active & ~sure.active)
        plan = self._plan(others, change_chance)
        if not sure.active.any():
            return plan
        return self._with_sure_pages(plan, float(others.weight @ others.active), sure)

    def _with_sure_pages(self, plan: Plan, weight: float, sure: Snapshot) -> Plan:
        """The plan for pages of that `weight`, with the rates and freshness of the sure ones."""
        assert sure.sure is not None
        situation, unit = self._situation(sure), self._unit
        pages, beliefs, due = situation.pages, situation.beliefs, plan.due.copy()
        plan.interval[pages] = sure.sure[pages]
        due[pages] = sure.checked_at[pages] + sure.sure[pages]
        if self._learner is not None and not self._learner.revisits.any():
            return replace(plan, due=due)
        plan.rate[pages] = beliefs.rate / unit
        intervals = sure.sure[pages] / unit
        planned, planned_age = beliefs.planned(intervals.__getitem__, situation.weight)
        visit_in = (due[pages] - sure.now) / unit
        predicted = predict(situation, visit_in, intervals, plan.valid_for / unit)
        part = weight and weight / (weight + float(sure.weight @ sure.active))

        def mean(of_others: float, of_sure: float) -> float:
            return part * of_others + (1 - part) * of_sure if part else of_sure

        return replace(
            plan,
            due=due,
            planned_freshness=mean(plan.planned_freshness, planned),
            planned_age=mean(plan.planned_age, planned_age * unit),
            predicted_freshness=mean(plan.predicted_freshness, predicted.freshness),
            predicted_age=mean(plan.predicted_age, predicted.age * unit),
            coming_freshness=mean(plan.coming_freshness, predicted.coming_freshness),
            coming_age=mean(plan.coming_age, predicted.coming_age * unit),
        )

    def _plan(self, snapshot: Snapshot, change_chance: Floats) -> Plan:
        count, unit = len(snapshot.host), self._unit
        if not snapshot.active.any():
            due, interval, rate = np.full(count, inf), np.full(count, inf), np.full(count, nan)
            unknown = nan, nan, nan, nan, nan, nan
            return Plan(due, interval, rate, snapshot.cycle / 4, *unknown, change_chance)

        self._due = np.zeros(0)  # its memory is needed
        situation = self._situation(snapshot)
        pages, beliefs = situation.pages, situation.beliefs
        horizon = self._policy.horizon(situation, self._staleness)
        horizon = max(horizon, _FEWEST_VISITS / max(situation.budget, 2 * _FEWEST_VISITS))
        if self.run_gap:  # a page that is due by halfway is better visited now than then
            horizon = min(self.run_gap / unit, 1.0) / 2
        bids = self._signal_bids(snapshot, situation)
        intervals, waits = self._allocate(snapshot, situation, horizon, bids)
        signals = bids.plan(self._policy.surcharge) if bids else None
        waits = bids.waits(waits) if bids else waits
        waits *= unit
        waits += snapshot.checked_at[pages]
        due = _of_all(waits, pages, count, inf)
        del waits

        if bids and signals:
            planned, planned_age = bids.planned(intervals, signals)
        else:
            planned, planned_age = beliefs.planned(intervals.__getitem__, situation.weight)
        self._due, self._planned_at, self._planned_staleness = due, snapshot.now, 1 - planned

        if informed := self._learner is None or self._learner.revisits.any():
            visit_in = visit_times(snapshot, situation, due, horizon, signals)
            life = 0.0 if self.run_gap else horizon  # such a plan ends with its run
            predicted = predict(situation, visit_in, intervals, life, bids.heard if bids else None)
            del visit_in
        else:
            planned = planned_age = nan
            predicted = Prediction(nan, nan, nan, nan)
        del bids
        intervals *= unit
        interval = _of_all(intervals, pages, count, inf)
        del intervals
        rate = _of_all(beliefs.rate, pages, count, nan) / (unit if informed else nan)
        plan = Plan(
            due=due,
            interval=interval,
            rate=rate,
            valid_for=horizon * unit,
            planned_freshness=planned,
            planned_age=planned_age * unit,
            predicted_freshness=predicted.freshness,
            predicted_age=predicted.age * unit,
            coming_freshness=predicted.coming_freshness,
            coming_age=predicted.coming_age * unit,
            change_chance=change_chance,
            signals=signals,
            period=self._periods(situation, count),
        )
        if self.adviser:
            self.adviser.consider(snapshot, situation, plan, self._policy, self.run_gap)
        return plan

    def _periods(self, situation: Situation, count: int) -> Floats | None:
        beats, timed = situation.beliefs.beats, self._policy.timed
        if beats is None or situation.budget <= 0 or not len(timed):
            return None
        period = np.full(count, nan)
        period[np.arange(count)[situation.pages][timed]] = beats.period[timed] * situation.unit
        return period

    def publishing_hours(self) -> dict[int, PublishingHours]:
        return self._learner.publishing_hours() if self._learner else {}

    @property
    def heeds_signals(self) -> bool:
        return self._policy.heeds_signals

    def _signal_bids(self, snapshot: Snapshot, situation: Situation) -> SignalBids | None:
        if snapshot.signals is None or situation.budget <= 0:
            return None
        return SignalBids(snapshot.signals, snapshot, situation, self._policy.power, self._guess)

    def _allocate(
        self, snapshot: Snapshot, situation: Situation, horizon: float, bids: SignalBids | None
    ) -> tuple[Floats, Floats]:
        """Each active page's interval, and its wait from the last visit to the next, in cycles."""
        if situation.budget <= 0:
            return np.full(len(situation.weight), inf), np.full(len(situation.weight), inf)
        situation = bids.situation if bids else situation
        shares = self._share_out(snapshot, situation, bids)
        shares = bids.settle(shares) if bids else shares
        self._log_threshold = shares.log_threshold
        waits = self._policy.waits(situation, shares, horizon)
        with np.errstate(divide="ignore", over="ignore"):
            intervals = np.reciprocal(shares.visit_rate, out=shares.visit_rate)
        intervals[intervals > _NEVER] = inf
        return intervals, np.minimum(intervals if waits is None else waits, situation.max_interval)

    def _share_out(
        self, snapshot: Snapshot, situation: Situation, bids: SignalBids | None
    ) -> Shares:
        demand, host = self._policy.demand(situation), snapshot.host[situation.pages]
        if bids:
            demand, host = bids.demand(demand), bids.hosts(host)
        caps = np.maximum(snapshot.host_cap * situation.unit, 1e-12)
        market = Market(demand, host, caps, situation.max_interval, situation.budget)
        del host
        self._market = market if self.keeps_market else None
        return market.share_out(self._guess)

    def demand(self) -> Floats:
        """The visits a second that the last plan's pages would take at each of THRESHOLDS.

        It is exact near that plan's own threshold, where the workers meet, and interpolated
        between ever fewer rungs further off.
        """
        if self._market is None:
            return np.zeros(len(THRESHOLDS))
        ladder = np.log(THRESHOLDS) - self._policy.power * log(self._unit)
        steps = np.array([0, 1, 2, 4, 8, 16, 32, len(ladder)])
        above = np.searchsorted(ladder, self._log_threshold)
        rungs = np.unique(np.clip([above + steps, above - 1 - steps], 0, len(ladder) - 1))
        spend = np.array([self._market.spend(rung) for rung in ladder[rungs].tolist()]) / self._unit
        curve = np.exp(np.interp(ladder, ladder[rungs], np.log(spend + 1e-300)))
        return np.minimum.accumulate(curve)

    def _learn(self, snapshot: Snapshot) -> Floats:
        evidence, count = snapshot.evidence, len(snapshot.host)
        self._stuck = grown(self._stuck, count)
        if len(evidence.page):
            self._guess, self._staleness = self._log_threshold, self._planned_staleness
            self._find_stuck(snapshot)
        self._policy.learn(evidence, count, snapshot.cycle)
        if self._known_rates is not None:
            self._unit = snapshot.cycle
            self._known_rates = grown(self._known_rates, count)
            chance: Floats = -np.expm1(-self._known_rates[evidence.page] * evidence.gap)
            return chance

        cycle = _real_cycle(snapshot)
        if self._learner is None:
            origin = float(evidence.time.min(initial=snapshot.now))
            self._learner = Learner(origin, cycle, self.hints)
        learner = self._learner
        learner.grow(snapshot.host)
        if not 1 / _SLACK <= cycle / learner.cycle <= _SLACK:
            learner.rescale(snapshot.now, cycle, snapshot.active)
        self._unit = learner.cycle
        return learner.learn(evidence, snapshot.now, snapshot.active, snapshot.checked_at)

    def _find_stuck(self, snapshot: Snapshot) -> None:
        """Mark the pages that were left waiting while pages due after them were visited."""
        known = len(self._due)
        pages = snapshot.evidence.page[snapshot.evidence.page < known]
        served = self._due[pages if snapshot.sure is None else pages[snapshot.sure[pages] == 0]]
        if len(served):
            usual = np.partition(served, len(served) // 2)[len(served) // 2]
            waiting = snapshot.checked_at[:known] <= self._planned_at
            self._stuck[:known] = waiting & (self._due < min(usual, snapshot.now))

    def _situation(self, snapshot: Snapshot) -> Situation:
        unit = self._unit
        active = snapshot.active
        pages = slice(None) if active.all() else narrow(active.nonzero()[0], len(active))
        if self._learner is not None:
            beliefs = self._learner.beliefs(snapshot.checked_at, pages)
        else:
            assert self._known_rates is not None
            beliefs = Beliefs.known(self._known_rates[: len(snapshot.host)][pages] * unit)
        weight = snapshot.weight[pages]
        if weight.min() < (lightest := weight.max() * _LIGHTEST or 1.0):
            weight = np.maximum(weight, lightest)
        elapsed = (snapshot.now - snapshot.checked_at[pages]) / unit
        return Situation(
            pages=pages,
            beliefs=beliefs,
            rates_known=self._learner is None,
            weight=weight,
            elapsed=np.maximum(elapsed, 1e-9).astype(np.float32),
            stuck=self._stuck[pages],
            unit=unit,
            budget=snapshot.budget * unit,
            max_interval=snapshot.max_interval / unit,
            savings=snapshot.savings,
            savings_limit=snapshot.savings_limit,
        )


def _of_all(values: Floats, pages: Indexes | slice, count: int, otherwise: float) -> Floats:
    if isinstance(pages, slice):
        return values
    column = np.full(count, otherwise)
    column[pages] = values
    return column


def _cycle_of(history: Evidence, cycle: float) -> float:
    """The cycle, unless the history was made at quite another pace: then its mean gap."""
    gap = float(history.gap.mean()) if len(history.gap) else cycle
    return cycle if 1 / _OTHER_PACE < gap / cycle < _OTHER_PACE else gap


def _real_cycle(snapshot: Snapshot) -> float:
    """The cycle, or longer where the hosts' caps leave most of the budget unspent."""
    active: Flags = snapshot.active
    in_use = np.zeros(len(snapshot.host_cap), np.bool_)
    in_use[snapshot.host[active]] = True
    reachable = float(snapshot.host_cap[in_use].sum())
    return max(snapshot.cycle, np.count_nonzero(active) / reachable if reachable > 0 else 0.0)
