"""One page: its history, its change rate, and why it is due when it is."""

import math
import time
from collections.abc import Iterator
from typing import TypedDict

from scheduler.content.reading import CompareRules
from scheduler.core.learning.history import rate_interval
from scheduler.detect import describe
from scheduler.detect.trust import standings
from scheduler.records import Verdict
from scheduler.results.applied_rules import AppliedRule, rules_that_apply
from scheduler.results.notices.troubles import unfinished_test
from scheduler.results.pages import PageInfo, describe_page, look_up
from scheduler.results.reasons import why_due
from scheduler.results.text import as_compared
from scheduler.results.values import counted, finite, iso_time, per_day
from scheduler.rules import RuleBook
from scheduler.settings import Settings
from scheduler.units import format_time
from store.bodies import read_version
from store.database import Database
from store.facts import get_fact
from store.listings import signals_of
from store.reads.history import VisitRow, read_history
from store.reads.pages import PageRow
from store.reads.totals import count_kept_fresh
from store.rows import CRAWL_ARM
from store.running import is_running
from store.tickets.logged import logged_revisits
from store.tickets.open import ticket_expiry


class Rate(TypedDict):
    """A page's change rate by its own kept visits. The plan's also draws on other pages."""

    per_day: float | None
    low_per_day: float | None
    high_per_day: float | None


class VisitInfo(TypedDict):
    """One visit in a page's history."""

    number: int
    time: str
    verdict: str
    gap_s: float | None
    status: int | None
    probe: bool


class VersionInfo(TypedDict):
    """One kept version of a page."""

    number: int
    time: str
    size: int
    content_type: str | None


class SignalInfo(TypedDict):
    """What one source says of a page, and how far it is believed."""

    source: str
    lastmod: str | None
    pending: bool  # that date has moved since the page's last visit
    recall: float
    precision: float


class Explanation(PageInfo):
    """A page as `recrawl explain --json` prints it."""

    rate: Rate | None  # None before the first visit that is evidence
    why: str
    history: list[VisitInfo]  # oldest first, as are the versions
    versions: list[VersionInfo]
    rules: list[AppliedRule]  # from the lowest rank to the highest
    signals: list[SignalInfo]
    ignored: list[str]
    trust: dict[str, str]


def explain(db: Database, url: str, settings: Settings) -> Explanation:
    page, surroundings = look_up(db, url)
    visits, versions = read_history(db, page.id)
    current = read_version(db, CRAWL_ARM, page.id, page.version)
    run, signals = get_fact(db, "run", {}), signals_of(db, page.id)
    effective = RuleBook(settings).for_page(page)
    rules = CompareRules.of(effective)
    now, on_tickets = time.time(), bool(run.get("tickets"))
    expiry = ticket_expiry(db, page.id, now)
    planned = page._replace(weight=effective.weight_or(page.weight), every=effective.every)
    why = why_due(
        planned._replace(next_visit=None) if expiry else planned,
        surroundings,
        run,
        settings,
        now,
        running=on_tickets or bool(expiry) or (is_running(db) and unfinished_test(db) is None),
        kept_fresh=count_kept_fresh(db),
        signals=signals,
    )
    return {
        **describe_page(page, effective),
        "rate": _rate(visits),
        "why": " ".join([why, *_by_other_crawlers(db, page, expiry, on_tickets=on_tickets)]),
        "history": [
            {
                "number": visit.number,
                "time": format_time(visit.time),
                "verdict": visit.verdict,
                "gap_s": finite(visit.gap),
                "status": visit.status,
                "probe": visit.probe,
            }
            for visit in visits
        ],
        "versions": [
            {
                "number": version.number,
                "time": format_time(version.time),
                "size": version.size,
                "content_type": version.content_type,
            }
            for version in versions
        ],
        "rules": rules_that_apply(page, effective, settings),
        "signals": [
            {
                "source": signal.url,
                "lastmod": iso_time(signal.date),
                "pending": signal.is_later_than(page.checked_at),
                "recall": signal.recall,
                "precision": signal.precision,
            }
            for signal in signals
        ],
        "ignored": describe.ignored(
            rules, surroundings.notes, current and as_compared(current, rules)
        ),
        "trust": dict(standings(surroundings.host_notes).items()),
    }


def _by_other_crawlers(
    db: Database, page: PageRow, expiry: float | None, *, on_tickets: bool
) -> Iterator[str]:
    revisits, changes = logged_revisits(db, page.id)
    if revisits:
        yield (
            f"Its rate also draws on an imported log, with {counted(changes, 'change')} in "
            f"{counted(revisits, 'revisit')}."
        )
    if not page.tracked or page.paused:
        return
    if expiry:
        yield f"Your crawler has a ticket for it, which expires at {format_time(expiry)}."
    elif on_tickets:
        yield "`recrawl next` gives a ticket for it when its turn has come."


def _rate(visits: list[VisitRow]) -> Rate | None:
    evidence = [visit for visit in visits if visit.gap]
    if not evidence:
        return None
    rate, low, high = rate_interval(
        [visit.gap or 0.0 for visit in evidence],
        [visit.verdict == Verdict.CHANGED for visit in evidence],
        [_quiet_time(visit) for visit in evidence],
    )
    return {"per_day": per_day(rate), "low_per_day": per_day(low), "high_per_day": per_day(high)}


def _quiet_time(visit: VisitRow) -> float:
    """The time without a change that a changed visit shows, by a signal or by a trusted date."""
    known = visit.change_age if visit.quiet is None else visit.quiet
    return math.nan if known is None else known
