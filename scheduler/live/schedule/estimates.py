"""Keeps the stored rates and due times near the plan's, at a bounded cost for each visit."""

import asyncio

import numpy as np

from scheduler.core.learning.columns import Singles, chunks, grown
from scheduler.core.snapshot import Flags, Floats, Indexes, Plan
from scheduler.live.schedule.state import Schedule
from scheduler.results.values import finite
from store.rows import CRAWL_ARM, Estimate
from store.run.writer import Writer

_TOLERANCE = 0.02  # relative
_AT_ONCE = 1000


class EstimateSaver:
    """Stores one arm's rates and due times, for the pages where the stored ones are most off."""

    def __init__(self, schedule: Schedule, arm: int, writer: Writer) -> None:
        self._schedule, self._arm, self._writer = schedule, arm, writer
        self._saved = np.zeros((4, 0), np.float16)  # logarithms of rate, interval, gap and period
        self._with_hours: set[int] = set()
        self._hosts_seen = 0

    def choose(self, plan: Plan, active: Flags, checked_at: Floats, most: int) -> Indexes:
        """The pages whose stored figures are furthest off. A thread may run this."""

        def figures(pages: Indexes | slice) -> Singles:
            gap = plan.due[pages] - checked_at[pages]
            columns = plan.rate[pages], plan.interval[pages], gap, _periods(plan)[pages]
            with np.errstate(divide="ignore", invalid="ignore"):
                logs = np.log(np.array(columns, np.float32))
            return np.nan_to_num(logs, copy=False, nan=-100, posinf=100, neginf=-100)

        self._saved = grown(self._saved, len(active), 1000, axis=1)
        error = np.empty(len(active), np.float32)
        for part in chunks(len(active), 65_536):
            error[part] = np.abs(figures(part) - self._saved[:, part]).max(axis=0) * active[part]
        pages = np.flatnonzero(error > _TOLERANCE)
        if len(pages) > most:
            pages = pages[np.argpartition(-error[pages], most)[:most]]
        self._saved[:, pages] = figures(pages)
        return pages

    async def save(self, plan: Plan, pages: Indexes) -> None:
        planner, table, arm = self._schedule.planner, self._schedule.pages, self._arm
        arm_id = table.arm_ids[arm]
        for start in range(0, len(pages), _AT_ONCE):
            part = pages[start : start + _AT_ONCE]
            columns = part.tolist(), plan.rate[part].tolist(), _periods(plan)[part].tolist()
            self._writer.submit_all(
                Estimate(arm_id, table.page_ids[page], *map(finite, (rate, *timing, period)))
                for page, rate, period in zip(*columns, strict=True)
                if (timing := planner.timing(arm, page))
            )
            await asyncio.sleep(0)
        if arm_id == CRAWL_ARM:
            self._save_hours()

    def _save_hours(self) -> None:
        """`explain` reads a host's publishing hours from its notes."""
        hosts, found = self._schedule.hosts, self._schedule.planner.publishing_hours(self._arm)
        added = range(self._hosts_seen, len(hosts.notes))
        self._with_hours.update(host for host in added if hosts.notes[host].hours)
        for host in self._with_hours | found.keys():
            hours: list[object] = list(found.get(host, ()))
            if hosts.notes[host].hours != hours and hosts.notes[host].pages:
                hosts.notes[host].hours = hours
                self._writer.submit_all([hosts.unsaved_notes(host)])
        self._with_hours, self._hosts_seen = set(found), len(hosts.notes)


def _periods(plan: Plan) -> Floats:
    return np.broadcast_to(np.nan, len(plan.rate)) if plan.period is None else plan.period
