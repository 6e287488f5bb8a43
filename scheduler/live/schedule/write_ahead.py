"""Stores what a request will cost before it is sent, so that a kill cannot hide it from later runs.

Invariant: the account in the database has been debited for every paid request that was sent, and
no request to a host with a long delay is later than that host's stored `asked_at`. Other hosts
need no record, since a run that follows a kill just waits their delay once.
"""

import asyncio
from collections.abc import Awaitable

from scheduler.core.hosts import SHORT_DELAY
from scheduler.live.schedule.state import Schedule
from scheduler.live.threads import in_background
from store.accounts import Debit, Terms
from store.rows import HostUpdate
from store.run.writer import Writer

_AHEAD = 1.0  # seconds of budget that are debited at a time, and that a kill may lose


class WriteAhead:
    """Has a run's spending and its turns on slow hosts stored before each request goes out."""

    def __init__(self, schedule: Schedule, writer: Writer, timeout: float) -> None:
        self._planner, self._clock, self._hosts = schedule.planner, schedule.clock, schedule.hosts
        self._arm_id, self._writer, self._timeout = schedule.pages.arm_ids[0], writer, timeout
        self.terms = Terms(0.0, 0.0)
        self._sent = self._debited = self._stored = 0  # paid requests
        self._waiters: list[asyncio.Future[None]] = []
        self._wanted = asyncio.Event()

    def before_request(self, host: int, *, paid: bool) -> Awaitable[None] | None:
        """What to wait for before the request is sent, if anything."""
        must_wait = self._planner.hosts.delay[host] > SHORT_DELAY
        if must_wait:
            self._store_turn(host, self._clock.now() + self._timeout)
        if paid:
            self._sent += 1
            # No more than it has spent, so that a crash loop does not lose its whole budget.
            ahead = min(
                int(_AHEAD * self._planner.budget * len(self._planner.arms)), self._sent - 1
            )
            if self._debited < self._sent + ahead // 2:  # early, so that a fast crawl never waits
                self._debit(self._sent + ahead - self._debited)
                self._wanted.set()
            must_wait = must_wait or self._stored < self._sent
        return self.all_stored() if must_wait else None

    def all_stored(self) -> "asyncio.Future[None]":
        """Wait until all that the writer has been given is committed."""
        self._waiters.append(waiter := asyncio.get_running_loop().create_future())
        self._wanted.set()
        return waiter

    def after_request(self, host: int) -> None:
        if self._planner.hosts.delay[host] > SHORT_DELAY:
            self._store_turn(host, self._clock.now())

    def close(self) -> None:
        """Give back what was debited and not spent."""
        self._debit(self._sent - self._debited)

    async def run(self) -> None:
        """One commit serves all who are waiting."""
        while True:
            await self._wanted.wait()
            self._wanted.clear()
            waiters, self._waiters, debited = self._waiters, [], self._debited
            await in_background(self._writer.flush)
            self._stored = debited
            for waiter in waiters:
                if not waiter.cancelled():
                    waiter.set_result(None)

    def _store_turn(self, host: int, ends_by: float) -> None:
        delay = self._planner.hosts.delay[host]
        self._writer.submit(HostUpdate(self._hosts.ids[host], delay=delay, asked_at=ends_by))

    def _debit(self, requests: int) -> None:
        self._debited += requests
        reserve = self._planner.needed_reserve or None
        self._writer.submit(Debit(self._arm_id, self._clock.now(), self.terms, requests, reserve))
