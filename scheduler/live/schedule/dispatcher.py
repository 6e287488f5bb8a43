"""Turns the planner's decisions into tasks, under the ceiling on all requests."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from itertools import count
from math import inf
from typing import Any

from asyncio_throttle.throttler import Throttler

from scheduler.core.planner import Planner
from scheduler.live.clock import Clock
from scheduler.records import Purpose, Visit

_CEILING_WINDOW = 0.1
_STARTS_AT_ONCE = 20  # so that one turn of the event loop stays short
_FULL_WRITER_WAIT = 0.02
_LONGEST_SLEEP = 1.0  # timers stop while the machine sleeps


class Dispatcher:
    def __init__(
        self, planner: Planner, clock: Clock, concurrency: int, paused: Callable[[], bool]
    ) -> None:
        self._planner, self._clock = planner, clock
        self._paused = paused
        self._room = concurrency  # visits that wait for a turn take none
        self._loop = asyncio.get_running_loop()
        self._sleep: asyncio.Future[None] | None = None
        self._throttler = Throttler(1)
        self._tickets = count()
        self._errands: dict[int, asyncio.Future[Visit]] = {}
        self._tasks: dict[asyncio.Task[None], Visit] = {}
        self._failure: BaseException | None = None

    def set_ceiling(self, rate: float) -> None:
        # The throttler takes whole limits and lets each through at once, so the window is short.
        throttler = self._throttler
        throttler.rate_limit = max(1, int(rate * _CEILING_WINDOW))
        throttler.period = throttler.rate_limit / rate
        throttler.retry_interval = max(throttler.period / 100, 0.001)

    def wake(self) -> None:
        """Call this after anything that may have freed a host or added work."""
        if self._sleep and not self._sleep.done():
            self._sleep.set_result(None)

    async def run(self, make_visit: Callable[[Visit], Coroutine[Any, Any, None]]) -> None:
        planner, throttler = self._planner, self._throttler
        while self._failure is None:
            now = self._clock.now()
            if self._room <= 0 or self._paused():
                await self._rest(_FULL_WRITER_WAIT if self._room > 0 else inf)
                continue
            visits = planner.take(now, min(self._room, throttler.rate_limit, _STARTS_AT_ONCE))
            for visit in visits:
                await throttler.acquire()  # type: ignore[no-untyped-call]
                if visit.purpose is Purpose.ERRAND:
                    self._grant(visit)
                else:
                    self._room -= 1
                    task = self._loop.create_task(make_visit(visit))
                    self._tasks[task] = visit
                    task.add_done_callback(self._ended)
            now = self._clock.now()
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
        self._room += 1
        if not task.cancelled():
            self._failure = self._failure or task.exception()
        self.wake()

    def _grant(self, errand: Visit) -> None:
        waiter = self._errands.pop(errand.page)
        if waiter.cancelled():
            self._planner.hosts.check_in(errand.host, self._clock.now(), None)
            self._planner.refund(errand)
        else:
            waiter.set_result(errand)

    async def turn(self, host: int, arm: int, *, paid: bool) -> Visit:
        """Wait until one more request may go to the host, which is then checked out."""
        ticket = next(self._tickets)
        waiter: asyncio.Future[Visit] = self._loop.create_future()
        self._errands[ticket] = waiter
        self._planner.ask_turn(ticket, host, arm, self._clock.now(), paid=paid)
        self.wake()
        try:
            return await waiter
        except asyncio.CancelledError:
            if waiter.done() and not waiter.cancelled():
                self._planner.hosts.check_in(host, self._clock.now(), None)
            raise

    @contextmanager
    def waiting(self, home: int | None) -> Iterator[None]:
        """Meanwhile a visit to `home` leaves its connection to other hosts' visits."""
        if home is None:
            yield
            return
        self._room += 1
        self._planner.hosts.reserve(home)
        self.wake()
        try:
            yield
        finally:
            self._room -= 1
            self._planner.hosts.unreserve(home)

    async def abandon(self, chosen: Callable[[Visit], bool], grace: float = 0.0) -> None:
        """End the chosen visits, after letting them finish for `grace` seconds."""
        await asyncio.sleep(0)  # a task cancelled before its first step would not clean up
        tasks = [task for task, visit in self._tasks.items() if chosen(visit)]
        if tasks and grace:
            await asyncio.wait(tasks, timeout=grace)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
