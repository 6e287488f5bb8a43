"""What another budget or policy would give, were the learnt rates exact."""

import math
from typing import NamedTuple

import numpy as np

from scheduler.core.snapshot import Floats
from scheduler.model.allocation import POLICIES
from scheduler.model.budget import freshness_by_budget
from scheduler.settings import Settings
from store.reads.overview import Sample

# From an eighth of today's budget to eight times it, in steps of √2.
_FACTORS = 2.0 ** (np.arange(-6, 7) / 2)
_DEFAULT_LONGEST_WAIT = 10  # cycles


class Outlook(NamedTuple):
    budgets: Floats
    freshness: dict[str, Floats]  # by policy

    def at(self, policy: str, factor: float) -> float:
        """At `factor` times today's budget."""
        return float(np.interp(factor, _FACTORS, self.freshness[policy]))


def outlook(sample: Sample, budget: float, settings: Settings) -> Outlook:
    """The sample stands for all pages: it gets its share of the budget and of each host's cap."""
    pages = sample.pages
    _, first, host, sampled = np.unique(
        [page.host_id for page in pages], return_index=True, return_inverse=True, return_counts=True
    )
    caps = [
        host_cap(pages[index].host_delay) * count / pages[index].host_pages
        for index, count in zip(first, sampled, strict=True)
    ]
    rates, weights = np.array([(page.rate, page.weight) for page in pages]).T

    def expect(policy: str, total: float) -> Floats:
        return freshness_by_budget(
            rates,
            [total * (1 - settings.probe_share) * len(pages) / sample.out_of],
            policy=policy,
            objective=settings.objective,
            weight=weights,
            host=host,
            host_cap=caps,
            max_interval=settings.max_interval or _DEFAULT_LONGEST_WAIT * sample.out_of / total,
        )

    budgets = budget * _FACTORS
    return Outlook(
        budgets,
        {name: np.concatenate([expect(name, total) for total in budgets]) for name in POLICIES},
    )


def host_cap(delay: float | None) -> float:
    """The most requests a second."""
    return 1 / delay if delay else math.inf
