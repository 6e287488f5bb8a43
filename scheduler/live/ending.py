"""How a run that is not steady comes to its end: `--once`, one for checks, and a stand-in."""

import asyncio
import logging
from typing import NamedTuple

from scheduler.core.once import OnceRun, Step
from scheduler.live.leader_tasks import LeaderTasks
from scheduler.live.schedule.checks import CheckDesk
from scheduler.live.schedule.dispatcher import Dispatcher
from scheduler.live.schedule.replan_loop import ReplanLoop
from scheduler.live.schedule.rhythm import Rhythm
from scheduler.live.schedule.workload import Workload
from scheduler.live.threads import in_background

log = logging.getLogger("recrawl")

_TICK = 0.02
_HOSTS_NAMED = 3


class Ending(NamedTuple):
    """Waits until a run's work is done, and for `--once` has that work named as it goes."""

    dispatcher: Dispatcher
    workload: Workload
    replan_loop: ReplanLoop
    checks: CheckDesk
    leader_tasks: LeaderTasks

    async def after_checks(self) -> None:
        while not (self.checks.is_idle and await self.workload.is_up_to_date()):
            await asyncio.sleep(_TICK)
        await self._hand_over_events()

    async def after_closing(self, closing: asyncio.Event) -> None:
        await closing.wait()
        await self._hand_over_events()

    async def after_spending(self, rhythm: Rhythm) -> None:
        planner, clock, _, hosts, _ = self.dispatcher.schedule
        await self.leader_tasks.sources_known.wait()
        await in_background(self.leader_tasks.require_pages)
        await self._pages_loaded()
        once = OnceRun(planner, clock.now(), rhythm.began, rhythm.gap)
        await self.replan_loop.plan_now()
        rhythm.note_start()
        rhythm.warn_if_too_slow()
        while True:
            step = once.next_step(clock.now(), busy=self.dispatcher.is_busy)
            self.dispatcher.wake()
            if step is Step.WAIT:
                await asyncio.sleep(_TICK + len(planner.hosts) / 100_000)
            elif step is Step.PLAN:
                await self.replan_loop.plan_now()
            elif await self.workload.is_up_to_date():
                break
            else:  # a source has brought new pages
                await self._pages_loaded()
        if names := sorted(hosts.notes[host].name for host in once.hosts_left_out):
            more = f" and {len(names) - _HOSTS_NAMED:,} more" * (len(names) > _HOSTS_NAMED)
            listed = ", ".join(names[:_HOSTS_NAMED]) + more
            log.warning("left for a later run, since it is too long to wait: %s", listed)
        await self.replan_loop.plan_now()
        await rhythm.note_end()
        await self._hand_over_events()

    async def _hand_over_events(self) -> None:
        await self.dispatcher.write_ahead.all_stored()
        await self.leader_tasks.finish_delivering()

    async def _pages_loaded(self) -> None:
        while not await self.workload.is_up_to_date():
            await asyncio.sleep(_TICK)
