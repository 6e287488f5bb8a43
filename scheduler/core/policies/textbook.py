"""The three allocations of Cho and Garcia-Molina."""

import numpy as np

from scheduler.core.learning.columns import grown
from scheduler.core.learning.outlook import POWER
from scheduler.core.policies.policy import Policy, Situation
from scheduler.core.snapshot import Evidence, Floats, Indexes
from scheduler.model.demand import Demand, optimal_demand, share_demand
from scheduler.settings import Objective

# Pages that never change get what the others cannot use, and nothing otherwise.
_SLOWEST = 1e-24


def textbook_demand(rate: Floats, weight: Floats, objective: Objective) -> Demand:
    return optimal_demand(np.maximum(rate, _SLOWEST), weight, objective)


class Uniform(Policy):
    """The policy that visits every page equally often."""

    def demand(self, situation: Situation) -> Demand:
        return share_demand(np.ones(len(situation.weight)))


class Proportional(Policy):
    """The policy that visits each page in proportion to its change rate."""

    power = 0

    def demand(self, situation: Situation) -> Demand:
        return share_demand(np.maximum(situation.beliefs.rate, _SLOWEST))


class OptimalPoint(Policy):
    """The optimum for known rates, fed with each page's bias-reduced estimate."""

    def __init__(self, objective: Objective) -> None:
        super().__init__(objective)
        self.power = POWER[objective]
        self._sums = np.zeros((5, 0), np.float32)

    def learn(self, evidence: Evidence, pages: int, cycle: float) -> None:
        self._sums = grown(self._sums, pages, axis=1)
        page, _, gap, changed, age, _ = evidence
        dated = changed & ~np.isnan(age)
        quiet = np.where(dated, np.clip(age, 0, gap), gap * ~changed)
        terms = (np.ones(len(page)), gap, changed, gap * (changed & ~dated), quiet)
        for sums, term in zip(self._sums, terms, strict=True):
            sums += np.bincount(page, term, pages)

    def forget(self, pages: Indexes) -> None:
        self._sums[:, pages] = 0

    def demand(self, situation: Situation) -> Demand:
        rate = situation.beliefs.rate
        if not situation.rates_known:
            visits, watched, changes, changed_time, quiet = self._sums[:, situation.pages]
            # Maximum likelihood with the changed gaps taken as equal, and half an unchanged gap
            # added. For equal gaps throughout, it is exactly the bias-reduced estimate.
            quiet = quiet + np.float64(0.5) * watched / np.maximum(visits, 1) + 1e-300
            ratio = changed_time / quiet + 1e-12
            estimate = changes / quiet * np.log1p(ratio) / ratio * situation.unit
            rate = np.where(visits > 0, estimate, rate)
        return textbook_demand(rate, situation.weight, self.objective)
