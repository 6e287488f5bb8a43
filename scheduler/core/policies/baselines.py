"""The interval rules of Apache Nutch and Apache StormCrawler, adapted to a fixed budget.

Each page's interval starts at one cycle. All are then stretched by the one factor that spends
the budget, so the pages with the highest elapsed ÷ interval go first.
"""

from abc import abstractmethod

import numpy as np

from scheduler.core.learning.columns import grown, run_starts
from scheduler.core.policies.policy import Policy, Situation
from scheduler.core.snapshot import Evidence, Flags, Floats, Indexes
from scheduler.model.demand import Demand, share_demand
from scheduler.settings import Objective


class _Adaptive(Policy):
    """A policy that shortens a page's interval after a change, and lengthens it otherwise."""

    def __init__(self, objective: Objective) -> None:
        super().__init__(objective)
        self._interval = np.ones(0)
        self._unchanged_for = np.zeros(0)  # since the last change seen

    @abstractmethod
    def adapt(self, interval: Floats, changed: Flags, unchanged_for: Floats) -> Floats: ...

    def learn(self, evidence: Evidence, pages: int, cycle: float) -> None:
        self._interval = grown(self._interval, pages, 1)
        self._unchanged_for = grown(self._unchanged_for, pages)
        order = np.argsort(evidence.page, kind="stable")
        at = run_starts(evidence.page[order])
        ends = np.append(at[1:], len(order))[: len(at)]
        while len(at):  # the next visit of each page that has one
            rows = order[at]
            page, changed = evidence.page[rows], evidence.changed[rows]
            unchanged_for = (self._unchanged_for[page] + evidence.gap[rows] / cycle) * ~changed
            self._interval[page] = self.adapt(self._interval[page], changed, unchanged_for)
            self._unchanged_for[page] = unchanged_for
            more = at + 1 < ends
            at, ends = at[more] + 1, ends[more]

    def forget(self, pages: Indexes) -> None:
        self._interval[pages], self._unchanged_for[pages] = 1, 0

    def demand(self, situation: Situation) -> Demand:
        return share_demand(1 / self._interval[situation.pages])

    def horizon(self, situation: Situation, staleness: float) -> float:
        return 1 / 8  # the rules should see most visits before the next


class Nutch(_Adaptive):
    """The policy that adapts intervals by Apache Nutch's rule."""

    def adapt(self, interval: Floats, changed: Flags, unchanged_for: Floats) -> Floats:
        longer = np.maximum(interval * 1.4, unchanged_for)
        return np.clip(np.where(changed, interval * 0.8, longer), 1 / 43_200, 3)


class StormCrawler(_Adaptive):
    """The policy that adapts intervals by Apache StormCrawler's rule."""

    def adapt(self, interval: Floats, changed: Flags, unchanged_for: Floats) -> Floats:
        return np.where(changed, (interval + 1 / 24) / 2, np.minimum(interval * 1.5, 14))
