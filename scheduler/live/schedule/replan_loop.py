"""When to replan. The work itself runs on a thread, while visits go on under the old plan."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Awaitable, Callable
from functools import partial
from math import inf
from typing import TypeVar

import numpy as np

from scheduler.core.copying import Copier
from scheduler.core.plan_job import PlanJob, PlanResult
from scheduler.core.snapshot import Floats, Indexes
from scheduler.live.schedule.advice import AdviceSaver
from scheduler.live.schedule.estimates import EstimateSaver
from scheduler.live.schedule.loader import PageLoader
from scheduler.live.schedule.replay import Replay
from scheduler.live.schedule.state import Schedule
from scheduler.live.statistics import RunCounts
from scheduler.live.threads import WorkThread
from store.errors import TransientStoreError
from store.run.writer import Writer

# Rests between plans, as (seconds, multiples of the last plan's CPU time); the longer one holds.
_LEAST_REST = (0.0, 15)
# Time in which visits kept the event loop busy is no rest, up to so many plans' costs and cycles.
_YIELDED_COSTS, _YIELDED_CYCLES = 45, 2
_REST_AFTER_NEW_STATE = (0.25, 20)
_LONGEST_REST = (10.0, 200)  # so that the figures shown stay current in a slow crawl
_SAVE_EVERY = 3.0
_FREE_SAVES = 1000  # estimates, on top of one for each request
_LAST_SAVES = 20_000
_QUICK_PLAN = 0.25
_MANY_PAGES = 50_000
_HURRIED_WAIT = 0.5  # for what was learnt to be stored, when a small crawl is told to stop
_TICK = 0.1

T = TypeVar("T")


class ReplanLoop:
    """Has a new plan made whenever one is due, and replays the history of newly loaded hosts."""

    def __init__(
        self,
        schedule: Schedule,
        loader: PageLoader,
        writer: Writer,
        counts: RunCounts,
        *,
        on_plan: Callable[[], None],
        advice: AdviceSaver | None,
    ) -> None:
        self._planner, self._clock, self._pages, self._hosts, membership = schedule
        self._loader, self._writer, self._counts, self._on_plan = loader, writer, counts, on_plan
        self._savers = [
            EstimateSaver(schedule, arm, writer) for arm in range(len(self._pages.arm_ids))
        ]
        self._advice = advice
        self._with_demand = not membership.alone
        for arm in self._planner.arms:
            arm.runner.keeps_market = self._with_demand
        self._woken = asyncio.Event()
        self._new_state = False
        self._awaited: asyncio.Event | None = None
        self._cost = self._loop_time = 0.0
        self._planned_at = self._saved_at = -inf
        self._requests_at_save = 0
        self._thread = WorkThread()  # the policies' only thread; a cancelled plan runs on there
        self._stopping, self._ended = threading.Event(), threading.Event()
        self._half_taught = False  # a job on that thread has failed
        self.demand: Floats | None = None

    def wake(self) -> None:
        """The planner's `replan_at` may have come forward."""
        self._woken.set()

    def note_new_state(self) -> None:
        """A page has joined or left those that are kept fresh."""
        if not self._new_state:
            self._new_state = True
            self._woken.set()

    async def plan_now(self) -> None:
        """Wait for a plan that has learnt all that there is to learn."""
        self._awaited = awaited = asyncio.Event()
        self._woken.set()
        await awaited.wait()

    async def run(self) -> None:
        try:
            while True:
                await self._wait()
                async with self._loader.lock:  # pages that are being loaded may bring a history
                    must_replay = bool(self._loader.to_replay)
                if must_replay:
                    await self._replay()
                    self._planned_at = -inf  # no rest before the plan that uses what was learnt
                else:
                    awaited, self._awaited = self._awaited, None
                    await self._plan(learn=True)
                    if awaited:
                        awaited.set()
                    await self._store_learning(last=False)
        finally:
            self._stopping.set()

    async def finish(self, *, save: bool, hurried: Callable[[], bool] = lambda: False) -> None:
        """Store the estimates if that is quick, and what was learnt unless the run is `hurried`."""
        small = len(self._pages.page_ids) <= _LAST_SAVES
        save = save and not self._half_taught  # a policy that has failed would only fail again
        try:
            if save and small and self._cost < _QUICK_PLAN and not self._loader.to_replay:
                await self._plan(learn=True, last=True)
            if save and (small or not hurried()):
                stored = asyncio.ensure_future(self._store_learning(last=True))
                while not (stored.done() or hurried()):
                    await asyncio.wait([stored], timeout=_TICK)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(stored, _HURRIED_WAIT)
        finally:
            self._ended.set()
            self._thread.close()

    def _store_learning(self, *, last: bool) -> Awaitable[None]:
        def work() -> None:
            if not self._half_taught:
                self._loader.cache.write_if_due(self._writer, self._ended.is_set, last=last)

        return self._thread.run(work)

    def _teach(self, job: Callable[[], T]) -> Awaitable[T]:
        """The job holds evidence that the policies get nowhere else, so it is never cancelled."""

        def work() -> T:
            try:
                return job()
            except Exception:
                self._half_taught = True
                raise

        return asyncio.shield(self._thread.run(work))

    async def _wait(self) -> None:
        def after(rest: tuple[float, int]) -> float:
            return self._planned_at + max(rest[0], rest[1] * self._cost)

        while not (self._loader.to_replay or self._awaited):
            latest = after(_REST_AFTER_NEW_STATE if self._new_state else _LONGEST_REST)
            most = min(_YIELDED_COSTS * self._cost, _YIELDED_CYCLES * self._planner.cycle)
            soonest = after(_LEAST_REST) + min(time.thread_time() - self._loop_time, most)
            wait = max(min(self._planner.replan_at, latest), soonest) - self._clock.now()
            if wait <= 0:
                return
            self._woken.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await self._woken.wait()

    async def _plan(self, *, learn: bool, last: bool = False) -> None:
        async with self._loader.lock:
            learn = learn and not self._loader.to_replay
            copier = None
            if len(self._pages.page_ids) > _MANY_PAGES:
                copier = await self._thread.run(partial(self._planner.copier, learn=learn))
            now = self._clock.now()
            work = self._planner.begin_replan(now, learn=learn, copier=copier)
        self._new_state, saves = False, 0
        if learn and (last or now >= self._saved_at + _SAVE_EVERY):
            earned = self._counts.requests - self._requests_at_save
            saves = _LAST_SAVES if last else _FREE_SAVES + earned
            self._saved_at, self._requests_at_save = now, self._counts.requests
        made, chosen = await self._teach(partial(self._work, work, saves))
        del work
        self._planned_at = now = self._clock.now()
        self._loop_time = time.thread_time()
        self._planner.install(made, now)
        self._counts.planned(made, now)
        self._on_plan()
        for saver, arm, pages in zip(self._savers, made.arms, chosen, strict=False):
            assert arm.plan is not None
            await saver.save(arm.plan, pages)
        self._planner.shed_plan()
        if self._advice:
            await self._advice.save()

    def _work(self, work: PlanJob, saves: int) -> tuple[PlanResult, list[Indexes]]:
        started = time.thread_time()
        made = work.run()
        chosen = [
            saver.choose(arm.plan, given.active, given.checked_at, saves)
            for saver, arm, given in zip(self._savers, made.arms, work.arms, strict=True)
            if saves and arm.plan
        ]
        if self._with_demand and made.arms[0].plan:
            self.demand = np.sum([given.runner.demand() for given in work.arms], axis=0)
        self._cost = time.thread_time() - started
        return made, chosen

    async def _replay(self) -> None:
        planner, wanted = self._planner, self._loader.to_replay
        async with self._loader.lock:
            copier = await self._thread.run(
                partial(Copier, len(self._pages.page_ids), len(planner.arms))
            )
            hosts = set(wanted)
            arms = planner.begin_replay(hosts, copier)
            replay = Replay(
                self._writer.db,
                hosts=sorted(hosts),
                host_ids=list(self._hosts.ids),
                host_of_page=planner.host_of_each_page(),
                page_of_id=self._pages.index_table(),
                page_ids=self._pages.page_ids,
                kept_visits=self._writer.keep.keep_visits,
                now=self._clock.now(),
                cycle=planner.cycle,
                stopping=self._stopping,
            )
            wanted.clear()

        by_arm = list(zip(self._pages.arm_ids, arms, strict=True))

        def catch_up() -> list[list[int]] | None:
            self._writer.flush()
            with contextlib.suppress(TransientStoreError):
                afresh = self._loader.cache.history_was_rewritten()
                return [replay.catch_up(arm_id, arm, afresh=afresh) for arm_id, arm in by_arm]
            return None

        def relearn(lacking: list[list[int]]) -> bool:
            with contextlib.suppress(TransientStoreError):
                for (arm_id, arm), its_hosts in zip(by_arm, lacking, strict=True):
                    replay.relearn(arm_id, arm.runner, its_hosts)
                return True
            return False

        try:
            lacking = await self._teach(catch_up)
            if lacking is not None and not any(lacking):
                return
            # The rest takes long, so meanwhile pages keep the intervals that they were loaded with.
            await self._plan(learn=False)
            if lacking is None or not await self._teach(partial(relearn, lacking)):
                wanted |= hosts
                await asyncio.sleep(1)
        except asyncio.CancelledError:
            wanted |= hosts  # so that `finish` saves no half-learnt estimates
            raise
