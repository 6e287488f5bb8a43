"""Serves the orders and answers that clients leave in the database. Every kind of run has a desk.

So one planner decides, however many clients there are. While no run is going, a client starts a
stand-in, which is a run that has a desk and sends no request.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from math import inf

from scheduler.live.poll import Poll
from scheduler.live.schedule.checks import TEST_IS_RUNNING
from scheduler.live.schedule.state import Schedule
from scheduler.live.statistics import StatisticsWriter
from scheduler.live.threads import in_background
from scheduler.live.tickets.answers import AnswerTaker
from scheduler.live.tickets.open_tickets import OpenTickets
from scheduler.records import RunKind
from store.errors import TransientStoreError
from store.rows import CRAWL_ARM
from store.run.writer import Writer
from store.tickets import serving
from store.tickets.rows import FilledOrder, TicketOrder

_BUSY_TICK, _IDLE_TICK, _BUSY_FOR = 0.05, 0.4, 10.0
_ANSWERS_AT_ONCE = 32  # whose bodies are in memory
_SAVING_TIME = 1.0  # for which an order waits on a run's budget

Preparation = Callable[[bool], Awaitable[None]]


@dataclass
class ClientDoor:
    """How a client reaches the stand-in in its own process."""

    bell: asyncio.Event = field(default_factory=asyncio.Event)  # it has left something
    closing: asyncio.Event = field(default_factory=asyncio.Event)  # it needs the stand-in no more


class TicketDesk:
    """Takes answers, ends expired tickets and fills orders, in that order."""

    def __init__(
        self,
        schedule: Schedule,
        kind: RunKind,
        tickets: OpenTickets,
        answers: AnswerTaker,
        writer: Writer,
        statistics: StatisticsWriter,
    ) -> None:
        self._clock, self._kind = schedule.clock, kind
        self._in_test = schedule.pages.arm_ids[0] != CRAWL_ARM
        self.tickets, self._answers = tickets, answers
        self._writer, self._statistics = writer, statistics
        self._waiting = Poll(writer.db, serving.waiting)
        self._seen_at: dict[str, float] = {}  # by order
        self._busy_at = -inf

    async def run(self, bell: asyncio.Event, prepare: Preparation | None = None) -> None:
        """A stand-in has to `prepare` for its work, and is told whether that includes orders."""
        while True:
            bell.clear()
            with contextlib.suppress(TransientStoreError):
                await self._serve(prepare)
            busy = self._clock.now() < self._busy_at + _BUSY_FOR
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_BUSY_TICK if busy else _IDLE_TICK):
                    await bell.wait()

    async def _serve(self, prepare: Preparation | None) -> None:
        db, tickets, looked_at = self._writer.db, self.tickets, self._clock.now()
        orders, answered = await self._waiting.answer()
        if orders or answered:
            self._busy_at = looked_at
            if prepare:
                await prepare(bool(orders))
        if self._in_test:
            return await self._turn_away(orders, answers=bool(answered))
        if not tickets.is_loaded:
            return None
        ours = [tickets.by_page_id[one] for one in answered if one in tickets.by_page_id]
        for start in range(0, len(ours), _ANSWERS_AT_ONCE):
            await self._answers.take(ours[start : start + _ANSWERS_AT_ONCE])
            if self._writer.full:
                await in_background(self._writer.flush)
        ended = (tickets.is_loaded and tickets.end_expired(looked_at)) or bool(ours)
        if ended:
            self._statistics.write(last=False)
        if orders := self._ripe(orders):
            orders = await in_background(partial(serving.claim, db, orders, self._clock.now()))
        for order in orders:
            # A run that ends by itself has the budget's accrual for its own visits, or no plan.
            if tickets.is_loaded and self._kind in (RunKind.STEADY, RunKind.TICKETS):
                tickets.fill(order)
            else:
                self._writer.submit(FilledOrder(order.id))
        if ended or orders:
            await in_background(self._writer.flush)
        return None

    def _ripe(self, orders: list[TicketOrder]) -> list[TicketOrder]:
        """Beside a steady run, an order first waits a moment for its share of the budget."""
        if self._kind is not RunKind.STEADY:
            return orders
        chooser, now = self.tickets.chooser, self._clock.now()
        self._seen_at = {order.id: self._seen_at.get(order.id, now) for order in orders}
        if wanted := sum(order.wanted for order in orders):
            chooser.expect(wanted, now)
        chooser.save(now)
        if chooser.saved >= wanted:
            return orders
        return [order for order in orders if now >= self._seen_at[order.id] + _SAVING_TIME]

    async def _turn_away(self, orders: list[TicketOrder], *, answers: bool) -> None:
        self._writer.submit_all(FilledOrder(order.id, TEST_IS_RUNNING) for order in orders)
        if answers:
            await in_background(partial(serving.hold_answers, self._writer.db))
