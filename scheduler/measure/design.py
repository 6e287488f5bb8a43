"""What is fixed before an A/B test starts, so that nothing seen on the way can sway its verdict."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from scheduler.measure.verdict import Metric, smallest_detectable
from scheduler.settings import PolicyName

PROBE_SHARE = 0.2
DURATION_CYCLES = 30.0
# A learning policy has made most of its gain after about this many visits to each page.
_LONGEST_WARMUP_CYCLES = 20.0


@dataclass(frozen=True, kw_only=True, slots=True)
class Design:
    """The policies, size and length of an A/B test, as they are stored.

    The terms of an A/B test, as plain JSON, with times in seconds of running time.
    """

    policies: list[PolicyName]
    metric: Metric
    budget: float  # for each arm
    warmup: float
    duration: float  # includes the warm-up
    seed: int
    pages: int
    effective_pages: float  # fewer than `pages` where a few hold most of the weight
    probe_rate: float  # for all arms together, as far as the hosts' delays allow
    load: float  # requests a second of all arms, as far as the delays and the ceiling allow
    settings: dict[str, Any]
    command: str  # a digest of what was asked for; asking for the same resumes the test

    @property
    def cycle(self) -> float:
        return self.pages * len(self.policies) / self.load

    @property
    def names(self) -> list[str]:
        """The arms' policies, numbered where one occurs more than once."""
        seen: Counter[str] = Counter()
        names = []
        for policy in self.policies:
            seen[policy] += 1
            names.append(f"{policy}#{seen[policy]}" if self.policies.count(policy) > 1 else policy)
        return names

    @property
    def total_budget(self) -> float:
        return self.budget * len(self.policies)

    @property
    def expected_probes(self) -> float:
        return self.probe_rate * (self.duration - self.warmup)

    @property
    def smallest_detectable(self) -> float:
        """In freshness, or in seconds of age."""
        difference = smallest_detectable(
            probes=self.expected_probes,
            pages=self.effective_pages,
            cycles=(self.duration - self.warmup) / self.cycle,
            arms=len(self.policies),
        )
        return difference * (self.cycle if self.metric == "age" else 1.0)


def default_warmup(duration: float, cycle: float) -> float:
    return min(duration / 3, _LONGEST_WARMUP_CYCLES * cycle)
