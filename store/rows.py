"""Rows as the rest of the program sees them. `schema.py` explains the columns."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

CRAWL_ARM = 0
CALIBRATION_BINS = 10


class State(StrEnum):
    """Where a copy stands after its latest visit."""

    NEW = "new"
    OK = "ok"
    UNSTABLE = "unstable"
    FAILING = "failing"
    SUSPECT = "suspect"
    GONE = "gone"
    MOVED = "moved"
    DISALLOWED = "disallowed"


# The states in which a page that has a copy is still visited by the plan, and counts in freshness.
KEPT_FRESH = (State.OK, State.UNSTABLE, State.FAILING, State.SUSPECT)
PAUSED = "paused"  # shown in place of a paused page's state, which is kept for when it is resumed
SHOWN_STATES = [*(state.value for state in State), PAUSED]


class NewPage(NamedTuple):
    """A page to start tracking."""

    url: str
    host: str
    weight: float | None = None  # None: 1 for a new page, and no change for a known one
    private_ok: bool = True
    lastmod: float | None = None
    # None leaves a known page's as it is; 0 or an empty text clears it.
    every: float | None = None
    tags: str | None = None
    selector: str | None = None
    found: bool | None = None  # true from a source; false from the user, which outranks it for good


class Page(NamedTuple):
    """A stored page: its URL, and what holds for all its copies."""

    id: int
    url: str
    host_id: int
    weight: float
    private_ok: bool
    lastmod: float | None
    every: float | None = None
    tags: str | None = None
    selector: str | None = None
    found: bool | None = None


class Copy(NamedTuple):
    """The columns of a copy that a visit decides. Plain built-in values only."""

    state: str = State.NEW.value
    detail: str | None = None
    etag: bytes | None = None
    last_modified: bytes | None = None
    seen_hash: bytes | None = None
    fingerprint: bytes | None = None
    rules: int | None = None
    version: int = 0
    visits: int = 0
    changes: int = 0
    failures: int = 0
    checked_at: float | None = None
    changed_at: float | None = None
    notes: str | None = None


class Version(NamedTuple):
    """A body with its response headers. The store compresses it."""

    body_hash: bytes
    body: bytes
    content_type: str | None
    headers: str
    url: str | None = None  # that gave the body, if not the page's own


class StoredSketch(NamedTuple):
    """What spares a page a full reading. The store compresses it, and does not look inside."""

    body_hash: bytes  # of the body that it describes
    data: bytes
    body: bytes | None  # None, when it is written, if that body is stored as a version


class VisitRecord(NamedTuple):
    """All that one visit did to one copy. It commits together or not at all.

    The history row's number is `copy.visits`, and a new version's is `copy.version`.
    """

    arm: int
    page_id: int
    host_id: int
    copy: Copy
    next_visit: float | None
    time: float
    verdict: str
    gap: float | None
    change_age: float | None
    status: int | None
    probe: bool
    version: Version | None
    event: str | None  # the kind; for "moved", `copy.detail` is the new URL
    reason: str | None = None  # of a "gone" event, unless the server's answer is the reason
    quiet: float | None = None  # where signals prompted it: the time that their source vouched for
    sketch: StoredSketch | None = None


class Move(NamedTuple):
    """A visit that found its page moved, and the page to track in its place."""

    record: VisitRecord
    page: NewPage  # if it is known already, it keeps its weight; if removed, it stays so


class Host(NamedTuple):
    """A stored host, with its counts, its limits and what has been learnt of it."""

    id: int
    name: str
    requests: int
    errors: int
    delay: float | None
    paused_until: float | None
    notes: str | None
    asked_at: float | None
    failing_since: float | None = None


class HostUpdate(NamedTuple):
    """A change to a host's row.

    Counts are added. None leaves a column as it is; a `paused_until` of 0 ends the pause, and a
    `failing_since` of 0 the failures.
    """

    host_id: int
    requests: int = 0
    errors: int = 0
    delay: float | None = None
    paused_until: float | None = None
    notes: str | None = None
    asked_at: float | None = None
    failing_since: float | None = None
    failure: str | None = None


class CheckAnswer(NamedTuple):
    """A page's answer to the checks up to some number: it was visited, or there was an obstacle."""

    page_id: int
    number: int
    obstacle: str | None = None
    host_id: int | None = None


class RobotsFile(NamedTuple):
    """An origin's robots.txt as it was last fetched."""

    origin: str
    fetched_at: float
    body: bytes


class Estimate(NamedTuple):
    """The change rate and the next visit that the latest plan gives one copy."""

    arm: int
    page_id: int
    rate: float | None
    interval: float | None
    next_visit: float | None
    period: float | None = None


class Probe(NamedTuple):
    """What one probe found of one arm's copy."""

    arm: int
    number: int
    elapsed: float
    page_id: int
    fresh: bool | None
    age_low: float
    age_high: float


@dataclass(slots=True)
class Period:
    """One arm's requests, probes and freshness, summed over a stretch of time."""

    arm: int
    started_at: float
    ended_at: float
    covered: float = 0.0  # seconds that the crawler ran; of several workers, one reports it

    # Every request is of one of these four kinds. Arms share the cost of first copies and
    # probes, which are counted under the first arm of their test.
    first_requests: int = 0
    visit_requests: int = 0
    probe_requests: int = 0
    other_requests: int = 0  # redirect hops, robots.txt, sources, rechecks
    render_requests: int = 0  # of no kind above: those that rendered pages made
    paid_requests: int = 0  # those of any kind that were charged to the budget
    check_requests: int = 0  # the visits that were made for `check`
    not_modified: int = 0
    errors: int = 0
    changes: int = 0

    probes_fresh: int = 0
    probes_stale: int = 0
    probes_unknown: int = 0
    age_low_sum: float = 0.0  # over the probes that did not fail
    age_high_sum: float = 0.0

    exposure: float = 0.0  # page weight × seconds; each sum below ÷ this is a mean
    planned_sum: float = 0.0
    predicted_sum: float = 0.0
    planned_age_sum: float = 0.0  # may be infinite
    predicted_age_sum: float = 0.0

    # Empty, or for each tenth of predicted chance of a change: [visits, Σ chance, changes].
    calibration: list[list[float]] = field(default_factory=list)
