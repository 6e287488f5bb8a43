"""Teaches a policy the stored history of hosts, after a restart or a takeover. Blocks.

The policy may know a host already, from a snapshot or from holding it earlier. Then it is given
only the visits since, provided that the history carries on from the last visit that it knows of
each page. Any other host is relearnt from the start.
"""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scheduler.core.learning.columns import chunks
from scheduler.core.plan_job import ArmCopies
from scheduler.core.policy_runner import PolicyRunner
from scheduler.core.snapshot import Evidence, Indexes
from store.database import Database
from store.logs.evidence import with_logged
from store.rows import CRAWL_ARM
from store.run.evidence import load_evidence, visits_since

_PAGES_AT_ONCE = 20_000
_MOST_GROUPS = 100  # since each costs a few passes over the whole crawl
_ROWS_AT_ONCE = 3_000_000  # a host with more is learnt from each copy's latest visits
_FEWEST_VISITS = 6
_PAGES_IN_A_QUERY = 2000
_SAME_TIME = 1e-6


@dataclass(frozen=True, slots=True)
class Replay:
    """The hosts whose history is to be learnt, and what a thread needs to know of the run."""

    db: Database
    hosts: Sequence[int]
    host_ids: Sequence[int]
    host_of_page: Indexes
    page_of_id: NDArray[np.int32]
    page_ids: Sequence[int]
    kept_visits: int
    now: float  # later visits are left out, since they reach the policy with the next snapshot
    cycle: float
    stopping: threading.Event

    def catch_up(self, arm_id: int, arm: ArmCopies, *, afresh: bool) -> list[int]:
        """Returns the hosts to `relearn`. With `afresh`, nothing that is known of them is kept."""
        if afresh:
            return list(self.hosts)
        wanted = np.zeros(len(self.host_ids), np.bool_)
        wanted[self.hosts] = True
        host, checked_at = self.host_of_page, arm.checked_at
        known_until, earliest = arm.runner.reach(len(host))
        broken = wanted.copy()
        broken[host[np.isfinite(known_until)]] = False
        behind = np.abs(checked_at - known_until) > _SAME_TIME
        new = np.isfinite(checked_at) & np.isnan(known_until)
        pages = np.flatnonzero((wanted & ~broken)[host] & (behind | new))
        broken[host[pages[checked_at[pages] < earliest]]] = True
        pages = pages[~broken[host[pages]]]

        parts, count = [], 0
        for part in chunks(len(pages), _PAGES_IN_A_QUERY):
            if self.stopping.is_set() or count > _ROWS_AT_ONCE:
                return list(self.hosts)
            some, since = pages[part], np.nan_to_num(known_until[pages[part]]).min() - _SAME_TIME
            ids = [self.page_ids[page] for page in some.tolist()]
            stored = visits_since(self.db, arm_id, ids, float(since))
            rows = Evidence(self.page_of_id[stored.page_id].astype(np.int64), *stored[1:])
            past = rows.time - known_until[rows.page]  # NaN for a page that is new to the policy
            unmatched = np.setdiff1d(some, rows.page[np.abs(past) <= _SAME_TIME])
            broken[host[unmatched[np.isfinite(known_until[unmatched])]]] = True
            news = ~(past <= _SAME_TIME) & (rows.time <= checked_at[rows.page]) & (rows.gap > 0)
            broken[host[rows.page[news & (rows.time < earliest)]]] = True
            parts.append([column[news] for column in rows])
            count += int(news.sum())
        if parts:
            rows = Evidence._make(map(np.concatenate, zip(*parts, strict=True)))
            sound = ~broken[host[rows.page]]
            evidence = Evidence._make(column[sound] for column in rows)
            arm.runner.catch_up(host, arm.active, evidence, self.cycle)
        return np.flatnonzero(broken).tolist()

    def relearn(self, arm_id: int, runner: PolicyRunner, hosts: Sequence[int]) -> None:
        sizes = np.bincount(self.host_of_page, minlength=len(self.host_ids))
        for group in _groups(hosts, sizes):
            if self.stopping.is_set():
                return
            affordable = max(_ROWS_AT_ONCE // max(int(sizes[group].sum()), 1), _FEWEST_VISITS)
            host_ids = [self.host_ids[host] for host in group]
            latest = affordable if affordable < self.kept_visits else None
            rows = load_evidence(self.db, arm_id, host_ids=host_ids, latest=latest)
            if arm_id == CRAWL_ARM:  # the arms of a test start from nothing
                rows = with_logged(self.db, rows, host_ids, affordable)
            page = self.page_of_id.take(rows.page_id, mode="clip").astype(np.int64)
            loaded = (page >= 0) & (rows.page_id < len(self.page_of_id))
            kept = np.flatnonzero(loaded & (rows.time <= self.now))
            kept = kept[np.argsort(page[kept], kind="stable")]
            evidence = Evidence._make(column[kept] for column in (page, *rows[1:]))
            del rows, page, kept
            in_group = np.zeros(len(sizes), np.bool_)
            in_group[group] = True
            pages = np.flatnonzero(in_group[self.host_of_page])
            runner.restore(pages, self.host_of_page, evidence, self.now, self.cycle)


def _groups(hosts: Sequence[int], sizes: Indexes) -> Iterator[list[int]]:
    group: list[int] = []
    pages, most = 0, max(_PAGES_AT_ONCE, sizes.sum() // _MOST_GROUPS)
    for host in hosts:
        if group and pages + sizes[host] > most:
            yield group
            group, pages = [], 0
        group.append(host)
        pages += sizes[host]
    if group:
        yield group
