"""Keeps a run's pages in step with the hosts that it is dealt, and with users' edits."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from functools import partial

from scheduler.core.snapshot import Floats
from scheduler.live.cluster.membership import Share
from scheduler.live.schedule.budget import RunBudget
from scheduler.live.schedule.dispatcher import Dispatcher
from scheduler.live.schedule.loader import PageLoader
from scheduler.live.schedule.replan_loop import ReplanLoop
from scheduler.live.threads import in_background
from scheduler.records import ALL_ARMS
from store.errors import TransientStoreError
from store.run import loading
from store.run.start import StartingPoint

_EDITS_EVERY = 0.4
_UNRECORDED = 2.0  # how long a killed run may have gone on after the last period that it stored


class Workload:
    """Takes up and gives up pages, and has the budget and the plan follow.

    The membership calls it as its `HostHandler`, where the methods are explained.
    """

    def __init__(
        self,
        dispatcher: Dispatcher,
        loader: PageLoader,
        budget: RunBudget,
        replan_loop: ReplanLoop,
        start: StartingPoint,
    ) -> None:
        self._dispatcher, self._loader, self._budget = dispatcher, loader, budget
        self._replan_loop, self._start, self._schedule = replan_loop, start, dispatcher.schedule

    async def take_hosts(self, host_ids: Sequence[int] | None) -> None:
        quiet_since = self._schedule.clock.now()
        if host_ids is None and self._start.last_run_ended is not None:
            quiet_since = min(quiet_since, self._start.last_run_ended + _UNRECORDED)
        await self._budget.claim_savings()
        await self._loader.take_hosts(host_ids, quiet_since)
        self._pages_changed()
        self._budget.start()

    async def give_up_hosts(self, host_ids: Sequence[int]) -> None:
        hosts = {self._schedule.hosts.by_id.get(host_id) for host_id in host_ids}
        await self._dispatcher.abandon(lambda permit: permit.host in hosts)
        await self._loader.give_up_hosts(host_ids)
        await self._dispatcher.abandon(lambda permit: permit.host in hosts)  # begun meanwhile
        self._pages_changed()

    def set_share(self, share: Share) -> None:
        self._budget.set_share(share)

    def demand(self) -> Floats | None:
        return None if self._schedule.planner.in_paced_first_pass else self._replan_loop.demand

    @contextlib.asynccontextmanager
    async def lend(self, host_id: int) -> AsyncIterator[None]:
        schedule = self._schedule
        permit = await self._dispatcher.ask(schedule.hosts.by_id[host_id], ALL_ARMS, paid=False)
        try:
            yield
        finally:
            schedule.planner.release(permit, schedule.clock.now(), took=0.0)
            self._dispatcher.wake()

    async def follow_edits(self) -> None:
        """Take up the pages that `add`, `remove` and the sources change, until cancelled."""
        db, arm_id, seen = self._loader.db, self._schedule.pages.arm_ids[0], self._start.revision
        while True:
            await asyncio.sleep(_EDITS_EVERY)
            with contextlib.suppress(TransientStoreError):
                if (revision := await in_background(partial(loading.revision, db))) > seen:
                    self._budget.set_totals(
                        await in_background(partial(loading.totals, db, arm_id))
                    )
                    await self._loader.read_edits(seen)
                    self._pages_changed()
                    seen = revision

    def _pages_changed(self) -> None:
        self._budget.note_pages()
        self._replan_loop.wake()
