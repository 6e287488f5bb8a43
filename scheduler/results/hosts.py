"""A crawl's hosts: their load, their limits and what they can be trusted on."""

import json
import math
import time
from typing import NamedTuple

from scheduler.detect.trust import standings
from scheduler.results.browsing.search import hosts_named
from scheduler.results.values import per_day
from store.database import Database
from store.reads import overview

VALIDATORS = {
    "etag": "ETag",
    "last_modified": "Last-Modified",
    "dates": "Change dates",
    "lastmod": "Sitemap dates",
}

_NEAR_THE_CAP = 0.9  # probes and errands take the rest
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class HostHours(NamedTuple):
    """When a host is found to publish, in UTC. Both are empty for most."""

    busy: list[str]  # like "08:00 to 09:30"
    quiet_days: list[str]


class HostInfo(NamedTuple):
    """One row of the table of hosts."""

    name: str
    pages: int
    requests: int
    share: float | None
    errors: int
    planned_per_day: float | None
    cap_per_day: float | None
    at_cap: bool
    paused_until: float | None
    trusted: list[str]
    distrusted: list[str]
    hours: HostHours


def list_hosts(
    db: Database, *, search: str = "", order: str = "requests", limit: int, offset: int = 0
) -> list[HostInfo]:
    now, also = time.time(), hosts_named(db, search)
    found = overview.list_hosts(
        db, now, search=search, also=also, order=order, limit=limit, offset=offset
    )
    return [_describe(row, found.requests, now) for row in found.rows]


def count_hosts(db: Database, search: str = "") -> int:
    return overview.count_hosts(db, search, hosts_named(db, search))


def hours_of(host_notes: str | None) -> HostHours:
    busy, quiet_days = json.loads(host_notes or "{}").get("hours") or ((), ())
    return HostHours(
        [" to ".join(f"{at // 60:02}:{at % 60:02}" for at in span) for span in busy],
        [_WEEKDAYS[day] for day in quiet_days],
    )


def _describe(row: overview.HostRow, all_requests: int, now: float) -> HostInfo:
    cap = 1 / row.delay if row.delay else math.inf
    standing = {VALIDATORS.get(name, name): word for name, word in standings(row.notes).items()}
    return HostInfo(
        name=row.name,
        pages=row.pages,
        requests=row.requests,
        share=row.requests / all_requests if all_requests else None,
        errors=row.errors,
        planned_per_day=per_day(row.planned_rate),
        cap_per_day=per_day(cap),
        at_cap=(row.planned_rate or 0) >= _NEAR_THE_CAP * cap,
        paused_until=row.paused_until if (row.paused_until or 0) > now else None,
        trusted=[name for name, word in standing.items() if word == "trusted"],
        distrusted=[name for name, word in standing.items() if word == "distrusted"],
        hours=hours_of(row.notes),
    )
