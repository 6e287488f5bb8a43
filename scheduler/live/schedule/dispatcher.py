"""Turns the planner's permits into tasks, under the ceiling on all requests."""

import asyncio
from collections.abc import Callable, Coroutine
from itertools import count
from typing import Any

from asyncio_throttle.throttler import Throttler

from scheduler.live.limits.addresses import AddressCeiling, LookUp
from scheduler.live.limits.big_bodies import BigBodies
from scheduler.live.limits.slots import Slots
from scheduler.live.schedule.state import Schedule
from scheduler.live.schedule.write_ahead import WriteAhead
from scheduler.records import Permit, Purpose
from scheduler.settings import Settings

_CEILING_WINDOW = 0.1
_STARTS_AT_ONCE = 20  # so that one turn of the event loop stays short
_FULL_WRITER_WAIT = 0.02
_FULL_SLOTS_WAIT = 0.1  # until they are searched again for slow hosts
_LONGEST_SLEEP = 1.0  # timers stop while the machine sleeps


class Dispatcher:
    """Takes permits from the planner, and starts a visit with each or hands it to who asked."""

    def __init__(
        self,
        schedule: Schedule,
        settings: Settings,
        write_ahead: WriteAhead,
        *,
        look_up: LookUp,
        paused: Callable[[], bool],
    ) -> None:
        self.schedule, self.write_ahead = schedule, write_ahead
        self.longest_pause = settings.timeout  # of a host, that a further request waits out
        self._planner, self._clock, self._paused = schedule.planner, schedule.clock, paused
        self.slots = Slots(settings.concurrency, self._clock.now, self.wake)
        self.big_bodies = BigBodies()
        self.addresses = AddressCeiling(schedule, settings, look_up)
        self._loop = asyncio.get_running_loop()
        self._sleep: asyncio.Future[None] | None = None
        self._throttler = Throttler(1)
        self._tickets = count()
        self._askers: dict[int, asyncio.Future[Permit]] = {}
        self._tasks: dict[asyncio.Task[None], Permit] = {}
        self._starting = False
        self._failure: BaseException | None = None

    @property
    def is_busy(self) -> bool:
        """Whether any permit has been taken, and its work has not ended."""
        return bool(self._tasks or self._askers) or self._starting

    def set_ceiling(self, whole: float, share: float = 1.0) -> None:
        """This worker has a `share` of the ceiling on all requests, and of each address's."""
        rate, self.addresses.share = whole * share, share
        # The throttler takes whole limits and lets each through at once, so the window is short.
        throttler = self._throttler
        throttler.rate_limit = max(1, int(rate * _CEILING_WINDOW))
        throttler.period = throttler.rate_limit / rate
        throttler.retry_interval = max(throttler.period / 100, 0.001)

    def wake(self) -> None:
        """Call this after anything that may have freed a host or added work."""
        if self._sleep and not self._sleep.done():
            self._sleep.set_result(None)

    async def run(self, make_visit: Callable[[Permit], Coroutine[Any, Any, None]]) -> None:
        planner, throttler, slots = self._planner, self._throttler, self.slots
        while self._failure is None:
            now = self._clock.now()
            if self._paused():
                await self._rest(_FULL_WRITER_WAIT)
                continue
            if slots.free <= 0 and slots.has_slow() and planner.wake_at(now) <= now + 1e-3:
                slots.make_room()
            if slots.free <= 0:
                await self._rest(_FULL_SLOTS_WAIT)
                continue
            permits = planner.take(now, min(slots.free, throttler.rate_limit, _STARTS_AT_ONCE))
            self._starting = True
            for permit in permits:
                await throttler.acquire()  # type: ignore[no-untyped-call]
                if permit.purpose is Purpose.OTHER:
                    self._grant(permit)
                else:
                    slots.free -= 1
                    task = self._loop.create_task(make_visit(permit))
                    self._tasks[task] = permit
                    task.add_done_callback(self._ended)
            self._starting, now = False, self._clock.now()
            await self._rest(planner.wake_at(now) - now)
        raise self._failure

    async def _rest(self, seconds: float) -> None:
        self._sleep = self._loop.create_future()
        timer = self._loop.call_later(min(seconds, _LONGEST_SLEEP), self.wake)
        try:
            await self._sleep
        finally:
            timer.cancel()

    def _ended(self, task: "asyncio.Task[None]") -> None:
        del self._tasks[task]
        self.slots.free += 1
        if not task.cancelled():
            self._failure = self._failure or task.exception()
        self.wake()

    def _grant(self, permit: Permit) -> None:
        waiter = self._askers.pop(permit.page)
        if waiter.cancelled():
            self._planner.release(permit, self._clock.now())
            self._planner.refund(permit)
        else:
            waiter.set_result(permit)

    async def ask(self, host: int, arm: int, *, paid: bool) -> Permit:
        """Wait for the permit for a further request to the host."""
        ticket = next(self._tickets)
        waiter: asyncio.Future[Permit] = self._loop.create_future()
        self._askers[ticket] = waiter
        self._planner.ask(ticket, host, arm, self._clock.now(), paid=paid)
        self.wake()
        try:
            return await waiter
        except asyncio.CancelledError:
            if waiter.done() and not waiter.cancelled():
                self._planner.release(waiter.result(), self._clock.now())
            raise

    async def abandon(self, chosen: Callable[[Permit], bool], grace: float = 0.0) -> None:
        """End the chosen visits that are now under way, after `grace` seconds to finish."""
        tasks = [task for task, permit in self._tasks.items() if chosen(permit)]
        await asyncio.sleep(0)  # one cancelled before its first step would keep its host for good
        if tasks and grace:
            await asyncio.wait(tasks, timeout=grace)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
