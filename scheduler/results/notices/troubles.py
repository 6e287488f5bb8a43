"""What stands in a crawl's way: hosts that are down, pages' errors, and a test in its place."""

from scheduler.results.types import DownHost
from scheduler.results.values import iso_time
from scheduler.units import format_time
from store.database import Database
from store.experiments import list_experiments
from store.facts import get_fact
from store.reads.totals import last_active
from store.reads.troubles import commonest_details, host_faults
from store.rows import CRAWL_ARM

__all__ = ["commonest_details", "down_hosts", "unfinished_test"]


def down_hosts(db: Database, now: float) -> list[DownHost]:
    """An error status may be one page's own, so it counts only once the host was paused for it."""
    return [
        {
            "host": host.name,
            "since": format_time(host.since),
            "reason": host.cause,
            "next_try": iso_time(due) if due > now else None,
        }
        for host in host_faults(db)
        if (host.paused_until or 0.0) >= host.since or not host.cause.startswith("HTTP")
        for due in [max(host.paused_until or 0.0, host.first_due)]
    ]


def unfinished_test(db: Database) -> int | None:
    """The A/B test that has not ended, if it is what ran last. So a run that is going is its."""
    tests = [test for test in list_experiments(db) if test.finished_at is None]
    if not tests:
        return None
    crawled = max(get_fact(db, "run", {}).get("started_at") or 0.0, last_active(db, CRAWL_ARM))
    active = {test.id: max(test.created_at, last_active(db, test.arms[0])) for test in tests}
    latest = max(active, key=active.__getitem__)
    return latest if active[latest] > crawled else None
