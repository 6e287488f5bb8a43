"""Teaches a policy the stored history of hosts, after a restart or a takeover. Blocks."""

import threading
from collections.abc import Iterator, Sequence

import numpy as np

from scheduler.core.policy_runner import PolicyRunner
from scheduler.core.snapshot import Evidence, Indexes
from store.database import Database
from store.run.evidence import load_evidence

_PAGES_AT_ONCE = 20_000
_ROWS_AT_ONCE = 3_000_000  # a host with more is learnt from each copy's latest visits
_FEWEST_VISITS = 6


def replay(
    db: Database,
    arm_id: int,
    runner: PolicyRunner,
    *,
    hosts: Sequence[int],
    host_ids: Sequence[int],
    host_of_page: Indexes,
    page_of_id: Indexes,
    kept_visits: int,
    now: float,
    cycle: float,
    stopping: threading.Event,
) -> None:
    """Visits after `now` are left out, since they reach the policy with the next snapshot."""
    sizes = np.bincount(host_of_page, minlength=len(host_ids))
    for group in _groups(hosts, sizes):
        if stopping.is_set():
            return
        affordable = max(_ROWS_AT_ONCE // max(int(sizes[group].sum()), 1), _FEWEST_VISITS)
        rows = load_evidence(
            db,
            arm_id,
            host_ids=[host_ids[host] for host in group],
            latest=affordable if affordable < kept_visits else None,
        )
        page = np.append(page_of_id, -1)[np.minimum(rows.page_id, len(page_of_id))]
        kept = np.flatnonzero((page >= 0) & (rows.time <= now))
        kept = kept[np.argsort(page[kept], kind="stable")]
        evidence = Evidence._make(column[kept] for column in (page, *rows[1:]))
        del rows, page, kept
        pages = np.flatnonzero(np.isin(host_of_page, group, kind="table"))
        runner.restore(pages, host_of_page, evidence, now, cycle)


def _groups(hosts: Sequence[int], sizes: Indexes) -> Iterator[list[int]]:
    group: list[int] = []
    pages = 0
    for host in hosts:
        if group and pages + sizes[host] > _PAGES_AT_ONCE:
            yield group
            group, pages = [], 0
        group.append(host)
        pages += sizes[host]
    if group:
        yield group
