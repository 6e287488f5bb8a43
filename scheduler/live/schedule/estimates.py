"""Keeps the stored rates and due times near the plan's, at a bounded cost for each visit."""

import asyncio

import numpy as np

from scheduler.core.arm import Arm
from scheduler.core.snapshot import Flags, Floats, Indexes, Plan
from scheduler.live.schedule.pages import Roster
from scheduler.results.values import finite
from store.rows import Estimate
from store.run.writer import Writer

_TOLERANCE = 0.02  # relative
_AT_ONCE = 1000


class EstimateSaver:
    def __init__(self, arm_id: int, arm: Arm, roster: Roster, writer: Writer) -> None:
        self._arm_id, self._arm, self._roster, self._writer = arm_id, arm, roster, writer
        self._saved = np.zeros((3, 0), np.float32)  # logarithms of rate, interval and next gap

    def choose(self, plan: Plan, active: Flags, checked_at: Floats, most: int) -> Indexes:
        """The pages whose stored figures are furthest off. A thread may run this."""
        with np.errstate(divide="ignore", invalid="ignore"):
            now = np.log(np.array([plan.rate, plan.interval, plan.due - checked_at], np.float32))
        np.nan_to_num(now, copy=False, nan=-100, posinf=100, neginf=-100)
        if missing := now.shape[1] - self._saved.shape[1]:
            self._saved = np.hstack([self._saved, np.full((3, missing), 1000, np.float32)])
        error = np.abs(now - self._saved).max(axis=0) * active
        pages = np.flatnonzero(error > _TOLERANCE)
        if len(pages) > most:
            pages = pages[np.argpartition(-error[pages], most)[:most]]
        self._saved[:, pages] = now[:, pages]
        return pages

    async def save(self, plan: Plan, pages: Indexes) -> None:
        arm = self._arm
        for start in range(0, len(pages), _AT_ONCE):
            part = pages[start : start + _AT_ONCE]
            self._writer.submit_all(
                Estimate(
                    self._arm_id,
                    self._roster.page_ids[page],
                    finite(rate),
                    finite(arm.interval[page]),
                    finite(arm.checked_at[page] if arm.busy[page] else arm.next_visit(page)),
                )
                for page, rate in zip(part.tolist(), plan.rate[part].tolist(), strict=True)
                if arm.active[page]
            )
            await asyncio.sleep(0)
