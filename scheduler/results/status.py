"""How a crawl is doing: what it spends, and how fresh its copies are."""

import math
import time
from collections.abc import Mapping
from typing import Any

from scheduler.errors import InputError
from scheduler.measure.freshness import measured_age, measured_freshness
from scheduler.results.notices.advice import read_advice
from scheduler.results.notices.troubles import down_hosts
from scheduler.results.notices.warnings import find_warnings
from scheduler.results.once import read_once_runs
from scheduler.results.types import Age, Freshness, Requests, Status, TimeSpan
from scheduler.results.values import finite, iso_time, per_day
from scheduler.units import format_time
from scheduler.urls import without_password
from store.database import Database
from store.experiments import list_experiments
from store.facts import get_fact
from store.reads import totals
from store.reads.events import last_event_id
from store.reads.troubles import count_without_copy
from store.rows import CRAWL_ARM, KEPT_FRESH, SHOWN_STATES, Period, State
from store.running import is_running
from store.sources import summarise_sources
from store.tickets.open import count_open_tickets


def read_status(db: Database, *, since: float | None = None) -> Status:
    """With `since`, requests, changes, freshness and age cover only that many seconds back."""
    if since is not None and not 0 < since < math.inf:
        raise InputError("since should be a duration above 0, like 1h")
    now = time.time()
    running = is_running(db)
    run: Mapping[str, Any] = get_fact(db, "run", {})
    start = None if since is None else now - since
    found = totals.sum_periods(db, ended_after=start)
    period = found or Period(CRAWL_ARM, now, now)
    counts = totals.count_states(db)
    hosts = totals.host_notes(db)
    open_tickets = count_open_tickets(db, now)
    status: Status = {
        "running": running,
        "policy": run.get("policy"),
        "objective": run.get("objective"),
        "budget_per_day": per_day(run.get("budget")),
        "pace_per_day": per_day(_pace(db, run, start)),
        "cycle_s": finite(run.get("cycle")),
        "probe_interval_s": None if read_once_runs(db) else _probe_interval(run),
        "pages": sum(counts.values()),
        "hosts": len(hosts),
        "states": {state: counts[state] for state in SHOWN_STATES},
        "without_copy": count_without_copy(db, counts[State.NEW]),
        "open_tickets": open_tickets or (0 if run.get("tickets") else None),
        "changes": period.changes,
        "time": _whole_span(found) if start is None else _window(db, found, start, now, running),
        "requests": _requests(period),
        "freshness": summarise_freshness(period),
        "age": summarise_age(period),
        "paused_hosts": [
            {"host": host, "until": format_time(until)}
            for host, until in totals.paused_hosts(db, now)
        ],
        "down_hosts": down_hosts(db, now),
        "sources": [
            {
                "url": source.url,
                "kind": source.kind,
                "recall": source.recall,
                "precision": source.precision,
                "interval_s": source.interval,
                "last_read": iso_time(source.read_at),
            }
            for source in summarise_sources(db)
        ],
        "failing_sources": [
            {"url": source.url, "kind": source.kind, "error": without_password(source.error)}
            for source in totals.failing_sources(db)
        ],
        "warnings": [],
        "advice": [],
    }
    status["warnings"] = find_warnings(db, status, period, run, hosts)
    status["advice"] = read_advice(db, status)
    return status


def require_pages(db: Database, *, or_removed: bool = False) -> None:
    if has_pages_or_sources(db) or (or_removed and totals.has_had_pages(db)):
        return
    if list_experiments(db):
        raise InputError(
            f"{db.name} holds only A/B tests, and no crawl; `recrawl ab --show last` prints one"
        )
    raise InputError(f"the crawl in {db.name} has no pages; add some with `recrawl add`")


def has_pages_or_sources(db: Database) -> bool:
    return not totals.is_empty(db)


def holds_only_tests(db: Database) -> bool:
    """Whether A/B tests are all that has run in this database."""
    return bool(list_experiments(db)) and totals.sum_periods(db) is None


def kept_fresh(status: Status) -> int:
    """How many pages have a copy that is being kept fresh."""
    return sum(status["states"][state] - status["without_copy"][state] for state in KEPT_FRESH)


def with_copy(status: Status) -> int:
    return status["pages"] - sum(status["without_copy"].values())


def is_on_tickets(db: Database) -> bool:
    """Whether the last to plan was a client of `next` or `record`, and no run."""
    return bool(get_fact(db, "run", {}).get("tickets"))


def check_running(db: Database) -> bool:
    """Whether a run is active. Raises StoreError if the database cannot be read."""
    last_event_id(db)
    return is_running(db)


def summarise_freshness(period: Period) -> Freshness:
    measured = measured_freshness(period.probes_fresh, period.probes_stale, period.probes_unknown)
    return {
        "planned": _mean(period.planned_sum, period),
        "predicted": _mean(period.predicted_sum, period),
        "measured": finite(measured.freshness),
        "low": finite(measured.low),
        "high": finite(measured.high),
        "probes": measured.probes,
        "failed_probes": measured.unknown,
    }


def summarise_age(period: Period) -> Age:
    answered = period.probes_fresh + period.probes_stale
    bounds = measured_age(period.age_low_sum, period.age_high_sum, answered)
    return {
        "planned_s": _mean(period.planned_age_sum, period),
        "predicted_s": _mean(period.predicted_age_sum, period),
        "measured_low_s": finite(bounds.low),
        "measured_high_s": finite(bounds.high),
    }


def _mean(total: float, period: Period) -> float | None:
    return finite(total / period.exposure) if period.exposure > 0 else None


def _requests(period: Period) -> Requests:
    first, visits = period.first_requests, period.visit_requests
    probes, other = period.probe_requests, period.other_requests
    return {
        "total": first + visits + probes + other,
        "first": first,
        "visits": visits,
        "probes": probes,
        "other": other,
        "rendering": period.render_requests,
        "paid": period.paid_requests,
        "checks": period.check_requests,
        "not_modified": period.not_modified,
        "errors": period.errors,
    }


def _pace(db: Database, run: Mapping[str, Any], start: float | None) -> float | None:
    """Of the latest run alone, since earlier ones may have had another budget.

    Runs with `--once` count together, over all the time in which they earned what they spent.
    """
    if once := read_once_runs(db):
        period = totals.sum_periods(db, ended_after=max(once.first, start or 0.0))
        earning = (period.ended_at if period else 0.0) - max(once.earning_since, start or 0.0)
        return (
            period.paid_requests / earning
            if period and period.paid_requests and earning > 0
            else None
        )
    period = totals.sum_periods(db, ended_after=max(run.get("started_at") or 0.0, start or 0.0))
    return period.paid_requests / period.covered if period and period.covered > 0 else None


def _probe_interval(run: Mapping[str, Any]) -> float | None:
    spent = min(run.get("budget") or 0.0, run.get("reachable") or math.inf)
    rate = spent * run.get("probe_share", 0.0)
    return 1 / rate if rate else None


def _whole_span(period: Period | None) -> TimeSpan:
    if period is None:
        return {"start": None, "end": None, "covered_s": 0.0, "not_covered_s": 0.0}
    return _span(period.started_at, period.ended_at, period.covered)


def _window(
    db: Database, period: Period | None, start: float, now: float, running: bool
) -> TimeSpan:
    """It reaches back to the start of a period that it cuts, but not to before the crawl began."""
    whole = totals.sum_periods(db)
    if whole is None:
        return _whole_span(None)
    start = max(start, whole.started_at)
    if period is None:
        # A running crawl has merely not stored its latest period yet.
        return _whole_span(None) if running else _span(start, now, 0.0)
    return _span(min(start, period.started_at), period.ended_at if running else now, period.covered)


def _span(start: float, end: float, covered: float) -> TimeSpan:
    return {
        "start": iso_time(start),
        "end": iso_time(end),
        "covered_s": round(covered, 3),
        "not_covered_s": round(max(0.0, end - start - covered), 3),
    }
