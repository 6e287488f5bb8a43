"""What the reports of a simulation and of the demo are made from. Times are seconds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class Series(NamedTuple):
    """Freshness over time. Each value is the mean since the time before it."""

    times: Sequence[float]
    values: Sequence[float]


class PairDifference(NamedTuple):
    """Policy b's score less policy a's, with its 95% interval where one is known."""

    a: str
    b: str
    difference: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class SimulatedPolicy:
    """How one policy did in a simulation."""

    policy: str
    freshness: float
    low: float | None = None
    high: float | None = None
    age: float
    requests: float  # in one run
    series: Series | None = None  # times count from the start of the run


@dataclass(frozen=True, kw_only=True, slots=True)
class SimulationSummary:
    """What the report of a simulation shows."""

    world: str  # a noun phrase, like "the trace peps.csv"
    pages: int
    budget: float  # requests a second
    duration: float
    warmup: float
    seeds: int
    objective: str = "freshness"
    results: Sequence[SimulatedPolicy]
    differences: Sequence[PairDifference] = ()  # in freshness, paired
    settings: Mapping[str, str] = field(default_factory=dict)  # further facts, shown as given


@dataclass(frozen=True, kw_only=True, slots=True)
class DemoCrawl:
    """One policy's crawl. The figures are those of the demo's table, warm-up left out."""

    policy: str
    database: str  # as for --db
    model: float
    measured: float | None
    low: float | None
    high: float | None
    true: float
    requests: int
    truth: Series  # times are since the epoch


@dataclass(frozen=True, kw_only=True, slots=True)
class Demo:
    """What the report of the demo shows."""

    world: str
    pages: int
    budget: float  # requests a second, for each crawl
    duration: float
    warmup: float
    crawls: Sequence[DemoCrawl]
