"""The numbers behind a crawl's charts."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scheduler.model.allocation import POLICIES
from scheduler.model.closed_forms import Floats
from scheduler.results.plan import allocation_problem, last_runs_delay, learnt_pages
from scheduler.results.types import Status
from scheduler.settings import Settings
from scheduler.units import DAY
from store.database import Database
from store.reads import overview
from store.reads.estimates import RateSample, sample_rates
from store.rows import Period

__all__ = ["SLOTS", "BudgetCurves", "CrawlFigures", "Period", "arm_periods", "budget_curves"]

SLOTS = 90  # of a timeline
SAMPLE_SIZE = 2000
# From an eighth of today's budget to eight times it, in steps of √2.
_FACTORS = 2.0 ** (np.arange(-6, 7) / 2)


class BudgetCurves(NamedTuple):
    """The freshness that `plan` gives for each policy, at budgets around today's."""

    budgets: Floats
    freshness: dict[str, Floats]  # by policy

    def at(self, policy: str, factor: float) -> float:
        """At `factor` times today's budget."""
        return float(np.interp(factor, _FACTORS, self.freshness[policy]))


class CrawlFigures:
    """A crawl's figures since `start`, each of which is read when it is first needed."""

    def __init__(
        self, db: Database, status: Status, settings: Settings, *, start: float | None = None
    ) -> None:
        self._db, self._settings, self.status, self.start = db, settings, status, start
        self.budget = (status["budget_per_day"] or 0) / DAY

    @cached_property
    def periods(self) -> list[Period]:
        return overview.timeline(self._db, SLOTS, ended_after=self.start)

    @cached_property
    def calibration(self) -> list[list[float]]:
        """Visits, changes expected and changes found, for each tenth of chance that had visits."""
        return [row for row in overview.calibration(self._db, ended_after=self.start) if row[0]]

    @cached_property
    def sample(self) -> RateSample:
        """Of all the pages that are planned for."""
        return sample_rates(self._db, SAMPLE_SIZE)

    @cached_property
    def learnt(self) -> RateSample:
        """Of the pages that have a change rate."""
        if self.sample.all_learnt:
            return self.sample
        return sample_rates(self._db, SAMPLE_SIZE, only_learnt=True)

    def budget_curves(self) -> BudgetCurves:
        """Some page of the `sample` must have a rate, and some page a weight."""
        return budget_curves(self.sample, self.budget, self._settings, last_runs_delay(self._db))


def budget_curves(
    sample: RateSample, budget: float, settings: Settings, last_run: Settings
) -> BudgetCurves:
    """The sample stands for all pages: it gets its share of the budget and of each host's cap."""
    pages = learnt_pages(sample.pages, settings, last_run)
    sampled = Counter(page.host for page in sample.pages)
    host_share = np.array([sampled[host] / sample.host_pages[host] for host in pages.rates.hosts])
    pages = pages._replace(delay=pages.delay / host_share)
    budgets, share = budget * _FACTORS, len(sample.pages) / sample.out_of

    def curve(policy: str) -> Floats:
        problem = allocation_problem(pages, settings, policy)
        return np.array([problem.expected(total * share).freshness for total in budgets])

    return BudgetCurves(budgets, {policy: curve(policy) for policy in POLICIES})


def arm_periods(db: Database, arm: int) -> list[Period]:
    """The periods of one arm of an A/B test, in running time."""
    moved: list[Period] = []
    for period in overview.timeline(db, SLOTS, arm=arm):
        start = moved[-1].ended_at if moved else 0.0
        moved.append(replace(period, started_at=start, ended_at=start + period.covered))
    return moved
