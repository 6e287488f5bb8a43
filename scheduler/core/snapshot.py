"""What one arm's replanning is given, and what it gives back.

Arrays are indexed by page or by host. Pages and hosts are only ever appended, so an index keeps
its meaning from one snapshot to the next. Times are seconds, and rates are per second.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indexes = NDArray[np.int64]
Flags = NDArray[np.bool_]


class Evidence(NamedTuple):
    """Good visits, one to a row. The rows of one page are in order of time."""

    page: Indexes
    time: Floats
    gap: Floats  # since the page's previous good visit
    changed: Flags
    change_age: Floats  # time since the latest change where a trusted date tells, else NaN


@dataclass(frozen=True, slots=True)
class Snapshot:
    """One arm's pages, budget and new evidence at the moment that a plan is begun."""

    now: float
    cycle: float  # pages ÷ budget, over the whole crawl
    budget: float  # the visits a second left for this arm's policy to place
    max_interval: float  # may be infinite
    savings: float  # unspent visits in hand
    savings_limit: float  # the most that may be kept; 0 at a steady pace

    host: Indexes
    weight: Floats
    active: Flags  # has a copy that is being kept fresh; the rest get no visit and count nowhere
    checked_at: Floats  # the last good visit; meaningful where active
    host_cap: Floats  # for each host, the most visits a second; may be infinite

    evidence: Evidence  # new since the previous snapshot


@dataclass(frozen=True, slots=True)
class Plan:
    """When each of an arm's pages is next due, and the freshness that this should give.

    The planner serves pages in order of `due`, at the budget's pace. A page that is not yet due is
    served only when the savings are full, so at a steady pace `due` is just an order. A page
    visited before the next plan is due again `interval` later.
    """

    due: Floats  # infinite for never
    interval: Floats  # between visits, as planned; infinite for never
    rate: Floats  # estimated changes a second; NaN where nothing can be said
    valid_for: float  # when to replan

    # Weighted means over the active pages; NaN where nothing can be said.
    planned_freshness: float
    planned_age: float
    predicted_freshness: float  # at `now`, given when each page was last visited
    predicted_age: float

    # For each row of the snapshot's evidence, the chance of a change before the row was learnt.
    change_chance: Floats
