"""The words and tables of a crawl's overview, which the report and the dashboard share."""

import time
from typing import NamedTuple

from scheduler.config import load_settings
from scheduler.detect.trust import standings
from scheduler.results.changes import latest_changes
from scheduler.results.experiment import experiment_ids
from scheduler.results.types import Status
from scheduler.results.values import per_day
from scheduler.settings import Settings
from scheduler.views import summary
from scheduler.views.outlook import host_cap
from scheduler.views.rendering import Answer
from store.database import Database
from store.facts import get_fact
from store.reads import overview
from store.reads.totals import is_empty

VALIDATORS = {
    "etag": "ETag",
    "last_modified": "Last-Modified",
    "dates": "Change dates",
    "lastmod": "Sitemap dates",
}

_HOSTS_SHOWN = 8
_CHANGES_SHOWN = 8
_NEAR_THE_CAP = 0.9  # probes and errands take the rest


class Host(NamedTuple):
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


def crawl_settings(db: Database, config: str | None) -> Settings:
    return load_settings({}, config, get_fact(db, "settings"), fetching=False)


def overview_context(db: Database, status: Status, since: float | None) -> dict[str, object]:
    now = time.time()
    return {
        "status": status,
        "answer": summary.answer(status, since) if status["pages"] else _no_pages(db),
        "tiles": summary.tiles(status),
        "notices": summary.notices(status),
        "facts": summary.facts(status),
        "state_meanings": summary.STATE_MEANINGS,
        "hosts": describe_hosts(overview.list_hosts(db, now, limit=_HOSTS_SHOWN), now),
        "changes": latest_changes(db, _CHANGES_SHOWN),
    }


def describe_hosts(hosts: overview.HostList, now: float) -> list[Host]:
    return [_describe(row, hosts.requests, now) for row in hosts.rows]


def _no_pages(db: Database) -> Answer:
    if not is_empty(db):
        detail = "It has sources, and `recrawl run` adds the pages that they name."
    elif experiment_ids(db):
        detail = "Only A/B tests have run here; `recrawl report` and the dashboard show those too."
    else:
        detail = "Add some, and recrawl keeps them fresh."
    return Answer("This crawl has no pages yet.", detail)


def _describe(row: overview.HostRow, all_requests: int, now: float) -> Host:
    cap = host_cap(row.delay)
    standing = {VALIDATORS.get(name, name): word for name, word in standings(row.notes).items()}
    return Host(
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
    )
