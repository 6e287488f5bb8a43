"""What a budget buys, and the budget that a target freshness needs."""

import math
from dataclasses import dataclass, replace

import numpy as np

from scheduler.model.allocation import Allotment, allocate
from scheduler.model.closed_forms import Expected, Floats, page_age, page_freshness
from scheduler.model.market import Indexes

# The rest is kept for redirects, sources and probes, and for the other pages.
MOST_FOR_SURE_INTERVALS = 0.9

_LEFT_OF_HOST = 0.01  # of its cap, for its other pages
_UNLIMITED = 1e12  # visits for each change; as good as no limit


@dataclass(frozen=True, slots=True)
class Problem:
    """Pages with known rates, and the rules by which a budget is to be shared among them."""

    rate: Floats
    weight: Floats
    host: Indexes
    host_cap: Floats
    policy: str = "optimal"
    objective: str = "freshness"
    order: str = "fixed"
    max_interval: float = math.inf
    max_cycles: float = math.inf  # a longest interval that shrinks as the budget grows
    sure: Floats | None = None  # 1 ÷ each page's sure interval, or 0

    def allocate(self, budget: float) -> Allotment:
        """Sure intervals are paid first, and stretched where the budget or a cap is too small."""
        if self.sure is None:
            return self._by_policy(budget)
        visit_rate = self.sure * min(MOST_FOR_SURE_INTERVALS * budget / self.sure.sum(), 1.0)
        others, hosts = self.sure == 0, len(self.host_cap)
        shared = np.bincount(self.host[others], minlength=hosts) > 0
        room = self.host_cap * (1 - _LEFT_OF_HOST * shared)
        load = np.bincount(self.host, visit_rate, hosts)
        visit_rate *= np.divide(room, load, out=np.ones(hosts), where=load > room)[self.host]
        if not others.any():
            return Allotment(visit_rate, 0.0, load > room)
        rest = replace(
            self,
            rate=self.rate[others],
            weight=self.weight[others],
            host=self.host[others],
            host_cap=self.host_cap - np.minimum(load, room) * shared,
        )._by_policy(budget - float(visit_rate.sum()))
        visit_rate[others] = rest.visit_rate
        return Allotment(visit_rate, rest.threshold, rest.capped | (load > room))

    def _by_policy(self, budget: float) -> Allotment:
        cycle = len(self.rate) / budget if budget else math.inf
        return allocate(
            self.rate,
            budget,
            policy=self.policy,
            objective=self.objective,
            weight=self.weight,
            host=self.host,
            host_cap=self.host_cap,
            max_interval=min(self.max_interval, self.max_cycles * cycle),
        )

    def expected(self, budget: float) -> Expected:
        return self.mean(*self.by_page(self.allocate(budget).visit_rate))

    def by_page(self, visit_rate: Floats) -> tuple[Floats, Floats]:
        """Each page's freshness and age. Sure visits are evenly spaced, whatever the order."""
        fresh, age = (f(self.rate, visit_rate, self.order) for f in (page_freshness, page_age))
        if self.sure is not None:
            rates = self.rate[sure := self.sure > 0], visit_rate[sure]
            fresh[sure], age[sure] = page_freshness(*rates), page_age(*rates)
        return fresh, age

    def mean(self, freshness: Floats, age: Floats) -> Expected:
        counts = self.weight > 0
        share = self.weight[counts] / self.weight.sum()
        return Expected(float(freshness[counts] @ share), float(age[counts] @ share))

    @property
    def sure_cost(self) -> float:
        """The least budget that stretches no sure interval."""
        return 0.0 if self.sure is None else float(self.sure.sum()) / MOST_FOR_SURE_INTERVALS

    def budget_for(self, target: float) -> float:
        """The least budget that gives this freshness; infinite where the caps forbid it.

        It is never less than the longest interval and the sure ones need.
        """
        from scipy.optimize import brentq

        floor = np.full(len(self.rate), 1 / self.max_interval)
        floor = floor if self.sure is None else np.where(self.sure > 0, self.sure, floor)
        floors = np.bincount(self.host, floor, len(self.host_cap))
        least = max(float(np.minimum(floors, self.host_cap).sum()), self.sure_cost)
        if self.expected(least).freshness >= target:
            return least
        most = self.ample_budget()
        if self.expected(most).freshness < target:
            return math.inf

        def surplus(log_budget: float) -> float:
            return self.expected(math.exp(log_budget)).freshness - target

        # Start where equal pages would be, and widen until the answer is enclosed.
        start = math.log(min(most, float(self.rate.sum()) * target / (1 - target)))
        stride = 1.0 if surplus(start) < 0 else -1.0
        while (surplus(start + stride) < 0) == (stride > 0):
            start, stride = start + stride, 2 * stride
        return math.exp(brentq(surplus, start, start + stride, xtol=1e-10))

    def ample_budget(self) -> float:
        """One beyond which more buys nothing."""
        if np.isfinite(self.host_cap[self.host]).all():
            return max(float(self.host_cap[np.unique(self.host)].sum()), self.sure_cost)
        return _UNLIMITED * len(self.rate) * float(self.rate.max()) + self.sure_cost
