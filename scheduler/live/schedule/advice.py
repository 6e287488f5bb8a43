"""Has the planner look for remedies now and then, and stores them for `status`."""

import contextlib
from collections.abc import Callable
from functools import partial

from scheduler.core.advice import Adviser
from scheduler.live.schedule.state import Schedule
from scheduler.live.threads import in_background
from scheduler.results.notices.advice import ADVICE_FACT, StoredRemedy
from scheduler.units import HOUR
from store.database import Database
from store.errors import TransientStoreError
from store.facts import set_fact

_SHORTEST_GAP = 2.0  # seconds


class AdviceSaver:
    """Keeps the stored advice that of the latest plans."""

    def __init__(
        self, db: Database, schedule: Schedule, policy: str, is_shared: Callable[[], bool]
    ) -> None:
        """A worker whose crawl `is_shared` with others knows too little of it to advise."""
        self._db, self._schedule, self._policy, self._is_shared = db, schedule, policy, is_shared
        self._adviser = Adviser(HOUR)
        self._stored: object = None
        schedule.planner.arms[0].runner.adviser = self._adviser

    async def save(self) -> None:
        """After each plan."""
        planner, _, _, hosts, membership = self._schedule
        self._adviser.every = min(max(planner.cycle, _SHORTEST_GAP), HOUR)
        if self._adviser.remedies is None or not membership.leader:
            return
        remedies = [
            StoredRemedy(code, round(1 - after / before, 2), count, hosts.notes[host].name)
            for code, before, after, count, host in self._adviser.remedies
        ]
        fact = {"policy": self._policy, "cycle": planner.cycle, "remedies": remedies}
        if (wanted := fact if remedies and not self._is_shared() else {}) != self._stored:
            with contextlib.suppress(TransientStoreError):
                await in_background(partial(set_fact, self._db, ADVICE_FACT, wanted))
                self._stored = wanted
