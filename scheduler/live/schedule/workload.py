"""Keeps a run's pages in step with the hosts that it is dealt, and with users' edits."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from functools import partial

from scheduler.core.hosts import LONGEST_PAUSE
from scheduler.core.snapshot import Floats
from scheduler.live.cluster.membership import Share
from scheduler.live.poll import Poll
from scheduler.live.schedule.budget import RunBudget
from scheduler.live.schedule.dispatcher import Dispatcher
from scheduler.live.schedule.loader import PageLoader
from scheduler.live.schedule.replan_loop import ReplanLoop
from scheduler.live.threads import in_background
from scheduler.live.tickets.open_tickets import OpenTickets
from scheduler.records import ALL_ARMS
from scheduler.rules import RuleBook
from store.errors import TransientStoreError
from store.reads.census import take_census
from store.reads.matching import RuledValues
from store.run import loading
from store.run.start import StartingPoint

_EDITS_EVERY = 0.4
_WORTH_A_CENSUS = 200_000  # pages


def ruled_values(rules: RuleBook) -> RuledValues:
    return RuledValues(rules.weights, rules.intervals)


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
        tickets: OpenTickets,
        *,
        on_edit: Callable[[], None],
    ) -> None:
        self._dispatcher, self._loader, self._budget = dispatcher, loader, budget
        self._replan_loop, self._start, self._schedule = replan_loop, start, dispatcher.schedule
        self._on_edit, self._revision, self._loaded = on_edit, start.revision, False
        self._tickets, self._ruled = tickets, ruled_values(self._schedule.pages.rules)
        self._counted: int | None = None  # the revision of the last census
        self._stored_revision = Poll(loader.db, loading.revision)

    async def take_hosts(self, host_ids: Sequence[int] | None) -> None:
        quiet_since = self._start.quiet_since if host_ids is None else self._schedule.clock.now()
        # The lock comes first, or a plan for no pages would be made while the tickets are read.
        async with self._loader.lock, self._tickets.taking_hosts(host_ids):
            await self._loader.take_hosts(host_ids, quiet_since)
        self._pages_changed()
        self._budget.start()
        self._loaded = True

    async def give_up_hosts(self, host_ids: Sequence[int]) -> None:
        hosts = {self._schedule.hosts.by_id.get(host_id) for host_id in host_ids}
        await self._dispatcher.abandon(lambda permit: permit.host in hosts)
        await self._loader.give_up_hosts(host_ids)
        await self._dispatcher.abandon(lambda permit: permit.host in hosts)  # begun meanwhile
        self._tickets.give_up_hosts(host_ids)
        self._pages_changed()

    def set_share(self, share: Share) -> None:
        self._budget.set_share(share)

    def demand(self) -> Floats | None:
        return None if self._schedule.planner.in_paced_first_pass else self._replan_loop.demand

    @contextlib.asynccontextmanager
    async def lend(self, host_id: int) -> AsyncIterator[None]:
        schedule, write_ahead = self._schedule, self._dispatcher.write_ahead
        permit = await self._dispatcher.ask(schedule.hosts.by_id[host_id], ALL_ARMS, paid=False)
        try:
            if stored := write_ahead.before_request(permit.host, paid=False):
                await stored
            yield
        finally:
            schedule.planner.release(permit, schedule.clock.now(), took=0.0)
            write_ahead.after_request(permit.host)
            self._dispatcher.wake()

    async def take_back(self, host_ids: Collection[int]) -> None:
        planner, clock, _, hosts, _ = self._schedule
        for row in await in_background(partial(loading.load_hosts, self._loader.db, host_ids)):
            host, now = await hosts.find(row.name), clock.now()
            # Only the borrower may have read the host's robots.txt.
            planner.put_off(host, now + max(row.delay or 0.0, hosts.delay(host)))
            if row.paused_until:
                planner.put_off(host, min(row.paused_until, now + LONGEST_PAUSE), pause=True)

    async def is_up_to_date(self) -> bool:
        """Whether the run holds all its pages, as they are after the latest edit."""
        if not self._loaded or self._loader.lock.locked():
            return False
        if await self._stored_revision.answer() > self._revision:
            return False
        held, _ = self._schedule.planner.count_pages()
        return held >= self._budget.totals.pages or self._budget.is_shared

    async def follow_edits(self) -> None:
        """Take up the pages that `add`, `remove`, the sources and rules change, until cancelled."""
        db, arm_id = self._loader.db, self._schedule.pages.arm_ids[0]
        while True:
            await asyncio.sleep(_EDITS_EVERY)
            with contextlib.suppress(TransientStoreError):
                revision = await self._stored_revision.answer()
                ruled = ruled_values(self._schedule.pages.rules)
                if revision > self._revision or ruled != self._ruled:
                    totals = await in_background(partial(loading.totals, db, arm_id, ruled))
                    self._budget.set_totals(totals)
                    # New weights or intervals may concern any page.
                    await self._loader.read_edits(self._revision if ruled == self._ruled else -1)
                    self._pages_changed()
                    self._revision, self._ruled = revision, ruled
                elif not self._loader.lock.locked():
                    self._schedule.hosts.tell_crawl_delays()
                    await self._take_census()

    async def _take_census(self) -> None:
        large = self._loaded and self._budget.totals.pages >= _WORTH_A_CENSUS
        if large and self._counted != self._revision and self._schedule.membership.leader:
            await in_background(partial(take_census, self._loader.db))
            self._counted = self._revision

    def _pages_changed(self) -> None:
        self._tickets.note_pages()
        self._budget.note_pages()
        self._replan_loop.wake()
        self._on_edit()
