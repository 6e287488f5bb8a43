"""Learns from one arm's visits, and says when each page is due."""

import numpy as np

from scheduler.core.snapshot import Evidence, Floats, Indexes, Plan, Snapshot
from scheduler.settings import Objective, PolicyName

THRESHOLDS = np.logspace(-12, 24, 289)
_RATES = np.geomspace(2e-3, 60, 26)  # changes a cycle
_GAPS = np.geomspace(1 / 32, 64, 34)  # cycles


class Replanner:
    def __init__(
        self, policy: PolicyName, objective: Objective, known_rates: Floats | None = None
    ) -> None:
        self._policy, self._objective, self._known = policy, objective, known_rates
        self._unit = 0.0
        self._log_likelihood = np.zeros((0, len(_RATES)))
        self._prior = np.full(len(_RATES), 1 / len(_RATES))
        self._pages = 0

    def restore(
        self, pages: Indexes, host: Indexes, evidence: Evidence, now: float, cycle: float
    ) -> None:
        self._grow(len(host), cycle)
        self._log_likelihood[pages] = 0
        self._learn(evidence)

    def demand(self) -> Floats:
        return self._pages / THRESHOLDS

    def replan(self, snapshot: Snapshot) -> Plan:
        self._grow(len(snapshot.host), snapshot.cycle)
        evidence, active, rates = snapshot.evidence, snapshot.active, _RATES / self._unit
        chance = (self._posterior(evidence.page) * -np.expm1(-np.outer(evidence.gap, rates))).sum(
            axis=1
        )
        if len(evidence.page):
            self._learn(evidence)
            for _ in range(3):
                self._prior = 0.999 * self._posterior(slice(None)).mean(axis=0) + 1e-3 / len(rates)
        posterior = self._posterior(slice(None))
        rate = posterior @ rates if self._known is None else self._known
        self._pages = int(active.sum())
        interval = np.full(len(active), np.inf)
        means = [np.nan] * 4
        if self._pages and snapshot.budget > 0:
            interval[active] = self._intervals(snapshot, posterior[active], rate[active])
            weight = snapshot.weight[active] + 1e-300
            gaps = np.minimum(interval[active], 1e3 * snapshot.cycle)[:, None]
            r = gaps * rates
            fresh = -np.expm1(-r) / r
            since = np.maximum(snapshot.now - snapshot.checked_at[active], 0)[:, None]
            stale = -np.expm1(-since * rates)
            tables = (fresh, gaps * (0.5 - (1 - fresh) / r), 1 - stale, since - stale / rates)
            means = [
                float(np.average((posterior[active] * table).sum(axis=1), weights=weight))
                for table in tables
            ]
        due = np.where(active, snapshot.checked_at + interval, np.inf)
        return Plan(
            due, interval, rate, snapshot.cycle / 4, means[0], means[1], means[2], means[3], chance
        )

    def _intervals(self, snapshot: Snapshot, posterior: Floats, rate: Floats) -> Floats:
        even = len(rate) / snapshot.budget
        if self._policy == "uniform":
            return np.full(len(rate), even)
        if self._policy == "proportional":
            return np.minimum(even * rate.mean() / (rate + 1e-300), snapshot.max_interval)
        x = np.outer(_RATES, _GAPS)
        p = -np.expm1(-x) - x * np.exp(-x)
        rates = _RATES[:, None]
        table = p / rates if self._objective == "freshness" else (x * x / 2 - p) / rates**2
        worth = posterior @ table * snapshot.weight[snapshot.active, None]
        gaps = np.minimum(np.append(_GAPS * self._unit, np.inf), snapshot.max_interval)
        low, high = -30.0, 30.0
        for _ in range(24):
            middle = (low + high) / 2
            interval: Floats = gaps[(worth < np.exp(middle)).sum(axis=1)]
            low, high = (middle, high) if (1 / interval).sum() > snapshot.budget else (low, middle)
        return interval

    def _grow(self, pages: int, cycle: float) -> None:
        self._unit = self._unit or cycle
        more = pages - len(self._log_likelihood)
        if more > 0:
            self._log_likelihood = np.vstack([self._log_likelihood, np.zeros((more, len(_RATES)))])

    def _learn(self, evidence: Evidence) -> None:
        x = np.outer(evidence.gap / self._unit, _RATES) + 1e-12
        rows = np.where(evidence.changed[:, None], np.log(-np.expm1(-x)), -x)
        np.add.at(self._log_likelihood, evidence.page, rows)

    def _posterior(self, pages: Indexes | slice) -> Floats:
        log = self._log_likelihood[pages]
        mass: Floats = np.exp(log - log.max(axis=1, keepdims=True)) * self._prior
        return mass / np.sum(mass, axis=1, keepdims=True)
