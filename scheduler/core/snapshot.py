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
    # NaN, unless signals prompted the visit. Then it is the time that their source vouched quiet.
    quiet: Floats


class ListingFacts(NamedTuple):
    """A row for each page in each source."""

    page: NDArray[np.int32]
    document: NDArray[np.int32]  # negative once the source has dropped the page
    signals: NDArray[np.float32]  # since the page's last visit
    silent_until: Floats  # the read before the first of them
    chatter: NDArray[np.float32]  # the share of recent reads at which its date moved
    idle_reads: NDArray[np.int32]  # since that share was worked out
    true: NDArray[np.float32]  # its own recent signals
    false: NDArray[np.float32]


class DocumentFacts(NamedTuple):
    """A row for each document of each source."""

    host: Indexes
    parent: Indexes  # the index that names it, or a negative number
    working: Flags
    read_at: Floats
    routine_rate: Floats
    shortest: Floats
    when_dated: Floats  # as last planned
    found_rate: Floats  # the weight of new pages
    dating_rate: Floats  # how often its index says that it has changed
    recall: Floats  # this and the rest are its source's
    likely_recall: Floats
    hoped_recall: Floats
    precision: Floats
    hoped_precision: Floats
    index_recall: Floats


class SignalFacts(NamedTuple):
    """What one arm knows of its sources when a plan is begun."""

    listings: ListingFacts
    documents: DocumentFacts


class SignalPlan(NamedTuple):
    """How often each document is worth reading, and how far each listing is believed."""

    read_rate: Floats  # by document
    when_dated: Floats  # the wait between reads, once its index says that it has changed
    recall: NDArray[np.float32]  # this and the rest are by listing
    jump: NDArray[np.float32]  # the hazard that a signal adds
    needed: NDArray[np.float32]  # the hazard that makes its page due
    ripening: NDArray[np.floating]  # the time in which waiting alone does so, after a signal
    change_rate: NDArray[np.float32]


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
    signals: SignalFacts | None = None
    sure: Floats | None = None  # above 0 for a page with a sure interval, which `budget` leaves out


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
    coming_freshness: float  # the mean while the plan stands
    coming_age: float

    # For each row of the snapshot's evidence, the chance of a change before the row was learnt.
    change_chance: Floats

    signals: SignalPlan | None = None
    period: Floats | None = None  # of each page whose visits are timed by one, and else NaN
