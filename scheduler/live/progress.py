from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Progress:
    """How this run is going. With several workers, it covers this worker's hosts."""

    elapsed_s: float
    pages: int
    copies: int  # pages that have a copy which is being kept fresh
    budget_per_day: float
    requests: int
    errors: int
    changes: int
    probes: int
    predicted: float | None  # freshness now, by the model
    measured: float | None  # freshness by this run's probes, with its 95% interval
    low: float | None
    high: float | None
    next_probe_s: float | None = None  # how soon; None where no probe is planned
