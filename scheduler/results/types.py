"""What the Python API hands out. These names and fields stay compatible for good.

Each dictionary is equal to the JSON that the command prints: times are ISO 8601 in UTC, and None
stands for what is unknown or infinite.
"""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, Literal, TypedDict

from scheduler.content.sections import Section
from scheduler.units import format_time

ChangeKind = Literal["added", "changed", "gone", "moved"]
GoneReason = Literal["http", "unlisted", "removed", "noindex", "duplicate"]


@dataclass(frozen=True, slots=True, kw_only=True)
class SectionChanges:
    """What one event did to its page's sections. Those added and kept are all that it now has."""

    added: tuple[Section, ...]
    removed: tuple[str, ...]  # ids
    kept: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        added = [asdict(section) | {"path": list(section.path)} for section in self.added]
        return {"added": added, "removed": list(self.removed), "kept": list(self.kept)}


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """One event of the change feed. Ids rise by one, so the last id handled is a cursor."""

    id: int
    time: datetime
    url: str
    kind: ChangeKind
    version: int | None = None  # the number of the stored version that the event brought
    moved_to: str | None = None
    reason: GoneReason | None = None  # only in a `gone` event
    sections: SectionChanges | None = None  # only where they were asked for

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "time": format_time(self.time.timestamp()),
            "url": self.url,
            "kind": self.kind,
            "version": self.version,
            "moved_to": self.moved_to,
            "reason": self.reason,
        } | ({"sections": self.sections.to_json()} if self.sections else {})


class Checked(TypedDict):
    """What a check found of one page, as `recrawl check --json` prints it."""

    url: str
    verdict: str  # changed, unchanged, or else the page's state
    detail: str | None


class OnceSummary(TypedDict):
    """What one `recrawl run --once` did, as its `--json` prints it."""

    elapsed_s: float
    pages: int
    visits: int  # without first copies
    changes: int
    requests: int
    paid: int
    errors: int
    unspent: int  # requests that are left for the next run


class TimeSpan(TypedDict):
    """The time that a status covers, and how much of it the crawler ran for."""

    start: str | None
    end: str | None
    covered_s: float
    not_covered_s: float  # the crawler was down, so no figure speaks for this time


class Requests(TypedDict):
    """A crawl's requests, counted by kind and by answer."""

    total: int  # the sum of the next four
    first: int
    visits: int
    probes: int
    other: int  # redirect hops, robots.txt, sources and rechecks
    paid: int  # charged to the budget
    checks: int  # the visits made for `check`, which are free
    rendering: int  # not in the total: what rendered pages asked for, which is free
    not_modified: int
    errors: int


class Freshness(TypedDict):
    """A crawl's freshness as it was planned, predicted and measured."""

    planned: float | None
    predicted: float | None
    measured: float | None
    low: float | None
    high: float | None
    probes: int  # failed ones included
    failed_probes: int


class Age(TypedDict):
    """The mean age of a crawl's copies as it was planned, predicted and measured."""

    planned_s: float | None
    predicted_s: float | None
    measured_low_s: float | None
    measured_high_s: float | None


class PausedHost(TypedDict):
    """A host that gets no request for the time being."""

    host: str
    until: str


class DownHost(TypedDict):
    """A host whose latest requests have all failed."""

    host: str
    since: str
    reason: str
    next_try: str | None  # None where it is due now


class FailingSource(TypedDict):
    """A sitemap, feed or site that could not be read at the last try."""

    url: str
    kind: str
    error: str


class SourceStatus(TypedDict):
    """A sitemap, feed or site that the crawl reads, and how far its dates have proved true."""

    url: str
    kind: str  # sitemap, feed, site, or found for a sitemap that the crawl looked up itself
    recall: float | None  # None unless its dates are used as signals
    precision: float | None
    interval_s: float | None  # between reads of its most read document
    last_read: str | None


class StatusWarning(TypedDict):
    """Something about a crawl that needs attention."""

    code: str  # for programs; the message may be reworded
    message: str


class StatusAdvice(TypedDict):
    """Something that would make a crawl fresher, and by about how much."""

    code: str  # for programs; the message may be reworded
    message: str


class Status(TypedDict):
    """How a crawl is doing, as `recrawl status --json` prints it."""

    running: bool
    policy: str | None
    objective: str | None
    budget_per_day: float | None
    pace_per_day: float | None
    cycle_s: float | None
    probe_interval_s: float | None
    pages: int
    hosts: int
    states: dict[str, int]
    without_copy: dict[str, int]  # how many of the pages in each state have no copy
    open_tickets: int | None  # None after a run, unless some are open
    changes: int
    time: TimeSpan
    requests: Requests
    freshness: Freshness
    age: Age
    paused_hosts: list[PausedHost]
    down_hosts: list[DownHost]
    sources: list[SourceStatus]
    failing_sources: list[FailingSource]
    warnings: list[StatusWarning]
    advice: list[StatusAdvice]
