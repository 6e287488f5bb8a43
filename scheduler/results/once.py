"""What is stored about a crawl that runs with `--once`. A steady run clears it."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from store.database import Database
from store.facts import get_fact

ONCE_FACT = "once"


class RunEnd(NamedTuple):
    """The model's freshness and age of the copies when a run had made its last visit."""

    time: float
    freshness: float
    age: float


class OnceRuns(NamedTuple):
    """An unbroken series of `--once` runs."""

    starts: list[float]  # of the latest few
    budget: float | None  # as it was set
    earning_since: float  # what the runs on that budget have spent was earned after this
    first: float  # the start of the first of them
    end: RunEnd | None  # of the latest, if it got that far and the model could tell


def read_once_runs(db: Database) -> OnceRuns | None:
    if not (stored := get_fact(db, ONCE_FACT)):
        return None
    return OnceRuns(**stored)._replace(end=stored["end"] and RunEnd(*stored["end"]))


def usual_gap(starts: Sequence[float]) -> float | None:
    """Between runs. An odd one, started by hand, does not upset the rhythm."""
    gaps = [later - earlier for earlier, later in pairwise(starts)]
    return median(gaps) if gaps else None
