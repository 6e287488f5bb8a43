"""What a policy is given and what it must say. Time is in cycles throughout."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from scheduler.core.learning.beliefs import Beliefs
from scheduler.core.learning.columns import Singles
from scheduler.core.snapshot import Evidence, Flags, Floats, Indexes
from scheduler.model.demand import Demand
from scheduler.model.market import Shares
from scheduler.settings import Objective


@dataclass(frozen=True, slots=True)
class Situation:
    """What a policy plans from, with arrays for the active pages, which `pages` picks from all."""

    pages: Indexes | slice
    beliefs: Beliefs
    rates_known: bool
    weight: Floats  # above 0
    elapsed: Singles  # since the last visit
    stuck: Flags  # passed over by the planner: failing, or waiting for its host
    unit: float  # the seconds in one cycle
    budget: float
    max_interval: float
    savings: float
    savings_limit: float


class Policy(ABC):
    """A rule for how often each page is visited, out of a given budget."""

    power = 1  # the threshold is a time, raised to this
    heeds_signals = False  # only for a policy whose threshold is the worth of a visit
    surcharge = 0.0  # how far the last `waits` raised the log threshold, as during a sweep
    timed: Indexes = np.zeros(0, np.int64)  # the rows that it timed by their own periods

    def __init__(self, objective: Objective) -> None:
        self.objective = objective

    @abstractmethod
    def demand(self, situation: Situation) -> Demand: ...

    def waits(self, situation: Situation, shares: Shares, horizon: float) -> Floats | None:
        """From each page's last visit to its next, where that is not simply its interval."""
        return None

    def horizon(self, situation: Situation, staleness: float) -> float:
        """How long the plan should stand, given the staleness that it is expected to leave."""
        return 1 / 4

    def learn(self, evidence: Evidence, pages: int, cycle: float) -> None:  # noqa: B027
        """For a policy that keeps a record of its own. Here alone, times are in seconds."""

    def forget(self, pages: Indexes) -> None:  # noqa: B027
        """Drop that record for some pages. `learn` has seen a count that includes them."""
