"""When to replan. The work itself runs on a thread, while visits go on under the old plan."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from math import inf

import numpy as np

from scheduler.core.plan_job import Replanned, Replanning
from scheduler.core.planner import Planner
from scheduler.core.snapshot import Floats, Indexes
from scheduler.live.clock import Clock
from scheduler.live.schedule.estimates import EstimateSaver
from scheduler.live.schedule.hosts import HostBook
from scheduler.live.schedule.loader import Loader
from scheduler.live.schedule.pages import Roster
from scheduler.live.schedule.replay import relearn
from scheduler.live.tally import Tally
from scheduler.live.threads import Lane
from store.database import Database
from store.errors import TransientStoreError
from store.run.writer import Writer

# Rests between plans, as (seconds, multiples of the last plan's CPU time); the longer one holds.
_LEAST_REST = (0.0, 15)
_REST_AFTER_NEWS = (0.25, 20)
_LONGEST_REST = (10.0, 200)  # so that the figures shown stay current in a slow crawl
_SAVE_EVERY = 3.0
_FREE_SAVES = 1000  # estimates, on top of one for each request
_LAST_SAVES = 20_000
_QUICK_PLAN = 0.25
_MANY_PAGES = 50_000


class Planning:
    def __init__(
        self,
        db: Database,
        arm_ids: Sequence[int],
        planner: Planner,
        roster: Roster,
        hosts: HostBook,
        loader: Loader,
        writer: Writer,
        tally: Tally,
        clock: Clock,
        *,
        kept_visits: int,
        on_plan: Callable[[], None],
    ) -> None:
        self._db, self._arm_ids, self._planner, self._roster = db, arm_ids, planner, roster
        self._hosts, self._loader, self._writer = hosts, loader, writer
        self._tally, self._clock = tally, clock
        self._kept_visits, self._on_plan = kept_visits, on_plan
        self._savers = [
            EstimateSaver(arm_id, arm, roster, writer)
            for arm_id, arm in zip(arm_ids, planner.arms, strict=True)
        ]
        self._nudge = asyncio.Event()
        self._news = False
        self._cost = 0.0
        self._planned_at = self._saved_at = -inf
        self._requests_at_save = 0
        self._lane = Lane()  # the policies' only thread; a cancelled plan runs on there
        self._stopping = threading.Event()
        self.with_demand = False
        self.demand: Floats | None = None

    def nudge(self) -> None:
        """The planner's `replan_at` may have come forward."""
        self._nudge.set()

    def note_news(self) -> None:
        """A page has joined or left those that are kept fresh."""
        if not self._news:
            self._news = True
            self._nudge.set()

    async def run(self) -> None:
        try:
            while True:
                await self._wait()
                if self._loader.to_relearn:
                    await self._plan(learn=False)
                    await self._relearn()
                else:
                    await self._plan(learn=True)
        finally:
            self._stopping.set()

    async def finish(self, *, save: bool) -> None:
        """Leave the stored estimates up to date, if that is quick."""
        small = len(self._planner.host) <= _LAST_SAVES
        try:
            if save and small and self._cost < _QUICK_PLAN and not self._loader.to_relearn:
                await self._plan(learn=True, last=True)
        finally:
            self._lane.close()

    async def _wait(self) -> None:
        def after(rest: tuple[float, int]) -> float:
            return self._planned_at + max(rest[0], rest[1] * self._cost)

        while not self._loader.to_relearn:
            latest = after(_REST_AFTER_NEWS if self._news else _LONGEST_REST)
            wait = max(min(self._planner.replan_at, latest), after(_LEAST_REST)) - self._clock.now()
            if wait <= 0:
                return
            self._nudge.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await self._nudge.wait()

    async def _plan(self, *, learn: bool, last: bool = False) -> None:
        async with self._loader.lock:
            learn = learn and not self._loader.to_relearn
            copier = None
            if len(self._planner.host) > _MANY_PAGES:
                copier = await self._lane.run(partial(self._planner.copier, learn=learn))
            now = self._clock.now()
            work = self._planner.begin_replan(now, learn=learn, copier=copier)
        self._news, saves = False, 0
        if learn and (last or now >= self._saved_at + _SAVE_EVERY):
            earned = self._tally.requests - self._requests_at_save
            saves = _LAST_SAVES if last else _FREE_SAVES + earned
            self._saved_at, self._requests_at_save = now, self._tally.requests
        made, chosen = await self._lane.run(partial(self._work, work, saves))
        del work
        self._planned_at = now = self._clock.now()
        self._planner.install(made, now)
        self._tally.planned(made, now)
        self._on_plan()
        for saver, arm, pages in zip(self._savers, made.arms, chosen, strict=False):
            assert arm.plan is not None
            await saver.save(arm.plan, pages)

    def _work(self, work: Replanning, saves: int) -> tuple[Replanned, list[Indexes]]:
        started = time.thread_time()
        made = work.run()
        chosen = [
            saver.choose(arm.plan, facts.active, facts.checked_at, saves)
            for saver, arm, facts in zip(self._savers, made.arms, work.arms, strict=True)
            if saves and arm.plan
        ]
        if self.with_demand and made.arms[0].plan:
            self.demand = np.sum([facts.replanner.demand() for facts in work.arms], axis=0)
        self._cost = time.thread_time() - started
        return made, chosen

    async def _relearn(self) -> None:
        planner, wanted = self._planner, self._loader.to_relearn
        async with self._loader.lock:
            hosts = set(wanted)
            for arm in planner.arms:
                arm.forget_evidence(hosts)
            job = partial(
                relearn,
                hosts=sorted(hosts),
                host_ids=list(self._hosts.ids),
                host_of_page=np.array(planner.host),
                page_of_id=self._roster.index_table(),
                kept_visits=self._kept_visits,
                now=self._clock.now(),
                cycle=planner.cycle,
                stopping=self._stopping,
            )
            wanted.clear()

        def work() -> None:
            self._writer.flush()
            for arm_id, arm in zip(self._arm_ids, planner.arms, strict=True):
                job(self._db, arm_id, arm.replanner)

        try:
            await self._lane.run(work)
        except TransientStoreError:
            wanted |= hosts
            await asyncio.sleep(1)
        except asyncio.CancelledError:
            wanted |= hosts  # so that `finish` saves no half-learnt estimates
            raise
