"""What a budget buys, and the budget that a target freshness needs."""

import math
from dataclasses import dataclass

import numpy as np

from scheduler.model.allocation import Allotment, allocate
from scheduler.model.closed_forms import Expected, Floats, expected
from scheduler.model.market import Indexes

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

    def allocate(self, budget: float) -> Allotment:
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
        return expected(self.rate, self.allocate(budget).visit_rate, self.weight, self.order)

    def budget_for(self, target: float) -> float:
        """The least budget that gives this freshness; infinite where the caps forbid it.

        It is never less than the longest interval needs.
        """
        from scipy.optimize import brentq

        sizes = np.bincount(self.host, minlength=len(self.host_cap))
        least = float(np.minimum(sizes / self.max_interval, self.host_cap).sum())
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
            return float(self.host_cap[np.unique(self.host)].sum())
        return _UNLIMITED * len(self.rate) * float(self.rate.max())
