"""What a stand-in does that a run does not: it gets ready for each client, who waits for that."""

import asyncio
from functools import partial
from math import inf, isnan

from scheduler.live.schedule.dispatcher import Dispatcher
from scheduler.live.schedule.pages import ABSENT
from scheduler.live.schedule.replan_loop import ReplanLoop
from scheduler.live.schedule.workload import Workload
from scheduler.live.sources.pings import PingFollower
from scheduler.live.threads import in_background
from scheduler.records import StoredCopy
from store.accounts import Account
from store.rows import CRAWL_ARM, Period
from store.run.loading import revision
from store.run.writer import Writer
from store.tickets.logged import only_logged

_TICK = 0.01
_REST = 5.0  # times as long as a client last waited for a plan, before one waits again
_UNNOTICED = 0.3  # a wait that needs no rest


class Preparations:
    """Brings a stand-in's planner up to date with all that a client may just have done."""

    def __init__(
        self,
        dispatcher: Dispatcher,
        workload: Workload,
        replan_loop: ReplanLoop,
        pings: PingFollower,
        writer: Writer,
    ) -> None:
        self._planner, self._clock, self._pages, *_ = dispatcher.schedule
        self._workload, self._replan_loop, self._pings = workload, replan_loop, pings
        self._writer, self._write_ahead = writer, dispatcher.write_ahead
        self._revision = -1  # at the last plan that was waited for
        self._rested_at = -inf

    def cover_time_since(self, account: Account) -> None:
        """Tickets spend what was earned between two calls, so that time counts in the pace."""
        now, terms = self._clock.now(), self._write_ahead.terms
        since = max(account.time, now - terms.most / terms.rate)
        self._writer.submit(Period(CRAWL_ARM, since, now, covered=now - since))

    async def prepare(self, for_orders: bool) -> None:
        edit = await in_background(partial(revision, self._writer.db))
        while not await self._workload.is_up_to_date():
            await asyncio.sleep(_TICK)
        await self._pings.look()
        outdated = edit != self._revision or self._planner.replan_at == -inf
        if for_orders and outdated and (began := self._clock.now()) >= self._rested_at:
            if edit != self._revision:
                await self._take_up_logged_pages()
            await self._replan_loop.plan_now()
            took = self._clock.now() - began
            self._revision, self._rested_at = edit, began + took * _REST * (took > _UNNOTICED)

    async def _take_up_logged_pages(self) -> None:
        """Their crawler needs no first copies of them."""
        planner, arm, parts = self._planner, self._planner.arms[0], only_logged(self._writer.db)
        while rows := await in_background(partial(next, parts, None)):
            now = self._clock.now()
            for page_id, time in rows:
                page = self._pages.index(page_id)
                if page != ABSENT and planner.is_tracked(page) and isnan(arm.checked_at[page]):
                    planner.load_copy(0, page, StoredCopy(min(time, now), True, None, 0, None))
