"""What passes between the planner and whoever drives it.

Pages, hosts and arms are the planner's own indexes, counted from 0. Times are seconds.
"""

from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import NamedTuple

# `make(Permit, (every, field))` takes a quarter of the time of `Permit(...)`, for the inner loops.
make = tuple.__new__

ALL_ARMS = -1  # the arm of a request that serves them all, and that they pay for together


class Purpose(StrEnum):
    """Why a request is sent."""

    FIRST = "first"  # the page has no copy yet; the reply serves every arm
    REVISIT = "revisit"
    PROBE = "probe"  # drawn at random to measure freshness; never conditional
    CHECK = "check"  # a user asked for it, and it is free
    READ = "read"  # of a source's document, whose number is the permit's `page`
    OTHER = "other"  # a further request: a redirect hop, robots.txt or a recheck


class RunKind(StrEnum):
    """Which visits a run makes, and so when it ends."""

    STEADY = "steady"  # those of the plan, at the budget's pace, until it is stopped
    ONCE = "once"  # first copies, and as many others as the budget has accrued for
    CHECKS = "checks"  # only those that `check` has asked for
    TICKETS = "tickets"  # none; it stands in for a run, so that other crawlers get their tickets


class Verdict(StrEnum):
    """What a visit showed. Only UNCHANGED and CHANGED are evidence about the change rate."""

    FIRST = "first"  # a good copy with nothing to compare it to
    UNCHANGED = "unchanged"
    CHANGED = "changed"
    FAILED = "failed"
    SUSPECT = "suspect"  # an answer that may not be the page: a soft 404, a bot challenge
    GONE = "gone"
    MOVED = "moved"
    DISALLOWED = "disallowed"


class HostHealth(StrEnum):
    """What a reply says about its host."""

    FINE = "fine"
    FAILED = "failed"  # several in a row pause the host
    THROTTLED = "throttled"  # 429 or 503
    UNUSABLE = "unusable"  # its robots.txt cannot be read, which pauses it at once


class StoredCopy(NamedTuple):
    """What the planner needs to know of a copy that an earlier run made."""

    checked_at: float | None  # the last good visit, if there was one
    active: bool  # it is being kept fresh
    interval: float | None
    failures: int
    retry_at: float | None  # None where the plan decides


class Permit(NamedTuple):
    """The planner's leave to send one request to a host now."""

    page: int  # for a further request, the ticket that it was asked for with
    host: int
    arm: int
    purpose: Purpose
    time: float
    paid: bool  # whether the budget was charged


class Outcome(NamedTuple):
    """How a visit ended."""

    verdict: Verdict
    time: float
    change_age: float | None = None  # time since the latest change, where a trusted date tells
    stale: tuple[bool, ...] | None = None  # for a probe of several arms: whose copy differs
    retry_in: float | None = None  # seconds; replaces the planner's own backoff
    undated: bool = False  # the change may be older than the last visit, so it is no evidence


class Routine(NamedTuple):
    """How often a source's document is read for new pages, whatever its signals are worth."""

    cycles: float
    longest: float  # seconds, where that is sooner
    shortest: float = 0.0  # seconds; no worth has it read more often than this


class ReadOutcome(NamedTuple):
    """What a read of a source's document showed."""

    time: float  # when it was asked for, since it cannot tell of any later change
    # The pages whose dates moved, each with the latest time that its new date can stand for.
    moves: Sequence[tuple[int, float]] = ()
    dated: Collection[int] = ()  # the documents whose dates moved, where this is their index
    found: float = 0.0  # the weight of the new pages
    failed: bool = False
    routine: Routine | None = None  # from now on


class ProbeResult(NamedTuple):
    """One arm's score in one probe. `fresh` is None where the probe failed."""

    number: int
    time: float
    page: int
    arm: int
    fresh: bool | None
    age_low: float
    age_high: float


class Remedy(NamedTuple):
    """A change to a crawl, with the staleness that is expected without it and with it."""

    code: str
    before: float
    after: float
    hosts: int = 0  # how many it concerns, unless it is for the whole crawl
    host: int = 0  # of those, the one that would gain most


class Observation(NamedTuple):
    """What the planner made of an outcome."""

    gap: float | None  # since the last good visit; None where the visit is no evidence
    next_visit: float  # infinite where none is planned
    quiet: float | None = None  # where signals prompted the visit; see `Evidence`
