"""The parts of a running crawl, joined, and the tasks that keep them going."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from typing import NamedTuple, Self

from scheduler.core.planner import ALL_ARMS, Planner
from scheduler.core.snapshot import Floats
from scheduler.detect.examiner import Examiner
from scheduler.fetch.transport import Transport
from scheduler.live.clock import Clock
from scheduler.live.cluster.membership import Membership, Share
from scheduler.live.leader_tasks import Leading
from scheduler.live.ledger import Ledger
from scheduler.live.progress import Progress
from scheduler.live.schedule.budget import Budgeting
from scheduler.live.schedule.dispatcher import Dispatcher
from scheduler.live.schedule.hosts import HostBook
from scheduler.live.schedule.loader import Loader
from scheduler.live.schedule.pages import Roster
from scheduler.live.schedule.replan_loop import Planning
from scheduler.live.schedule.reserve import Reserve, Savings, load_savings, store_savings
from scheduler.live.tally import Tally
from scheduler.live.threads import in_background, until_first_ends
from scheduler.live.visit.gateway import Gateway
from scheduler.live.visit.robots_cache import RobotsCache
from scheduler.live.visit.visiting import Visiting
from scheduler.settings import PolicyName, Settings
from scheduler.units import DAY
from store.database import Database
from store.errors import TransientStoreError
from store.rows import CRAWL_ARM
from store.run import loading, past
from store.run.writer import Writer

Arms = Sequence[tuple[int, PolicyName]]

_TICK = 0.2
_EDITS_EVERY = 0.4
_GRACE = 0.4  # for the requests in flight at the end
_UNRECORDED = 2.0  # how long a killed run may have gone on after the last period that it stored


class _Stored(NamedTuple):
    revision: int
    totals: loading.Totals
    covered: float
    last_probe: int
    last_run_ended: float | None
    last_paid: float | None
    savings: Savings | None


class Worker:
    """It is the `Holder` of its membership."""

    @classmethod
    async def prepare(
        cls,
        db: Database,
        settings: Settings,
        arms: Arms,
        transport: Transport,
        writer: Writer,
        membership: Membership,
    ) -> Self:
        stored = await in_background(partial(_read_stored, db, arms[0][0]))
        return cls(db, settings, arms, transport, writer, membership, stored)

    def __init__(
        self,
        db: Database,
        settings: Settings,
        arms: Arms,
        transport: Transport,
        writer: Writer,
        membership: Membership,
        stored: _Stored,
    ) -> None:
        self._db, self._settings, self._writer = db, settings, writer
        self._membership, self._stored, self._arms = membership, stored, arms
        self._started = False
        ids = [arm_id for arm_id, _ in arms]
        clock = self._clock = Clock()
        planner = self._planner = Planner(
            settings, clock.now(), budget=0.0, cycle=DAY, policies=[policy for _, policy in arms]
        )
        planner.probes.number = stored.last_probe
        dispatcher = self._dispatcher = Dispatcher(
            planner, clock, settings.concurrency, lambda: writer.full
        )
        tally = self._tally = Tally(ids, clock.now())
        hosts = self._hosts = HostBook(db, writer, settings, planner, clock)
        rules = self._rules = RobotsCache(db, writer, settings.user_agent, planner, hosts, clock)
        roster, examiner = Roster(len(arms)), Examiner(settings)
        reserve = self._reserve = Reserve(planner, clock)
        gateway = Gateway(
            settings,
            transport,
            planner,
            dispatcher,
            hosts,
            rules,
            membership,
            tally,
            clock,
            reserve,
        )
        self._budgeting = Budgeting(settings, stored.totals, planner, dispatcher)
        self._budgeting.alone = membership.alone
        self._budgeting.apply(clock.now())
        self._loader = Loader(db, ids, planner, roster, hosts, clock, examiner.announces_change)
        self._planning = Planning(
            *(db, ids, planner, roster, hosts, self._loader, writer, tally, clock),
            kept_visits=settings.keep_visits,
            on_plan=self._planned,
        )
        self._planning.with_demand = not membership.alone
        self._visiting = Visiting(
            *(ids, planner, roster, hosts, gateway, rules, examiner, writer, tally, clock),
            on_new_state=self._planning.note_news,
        )
        self._ledger = Ledger(ids, planner, roster, hosts, tally, writer, clock, stored.covered)
        self._leading = Leading(db, settings, gateway, self._budgeting, membership, clock.now())

    async def run(
        self, stop: asyncio.Event, on_progress: Callable[[Progress], None] | None
    ) -> None:
        self._announce()
        tasks = [
            self._wait_for_end(stop),
            self._membership.run(self),
            self._dispatcher.run(self._visiting.make),
            self._planning.run(),
            self._notice_edits(),
            self._keep_books(on_progress),
        ]
        if self._arms[0][0] == CRAWL_ARM:
            await self._leading.prepare()
            tasks.append(self._leading.run())
        try:
            await until_first_ends(tasks)
        finally:
            await self._dispatcher.abandon(lambda _: True, _GRACE)
            await self._rules.close()
            await self._planning.finish(save=not self._writer.failure)
            self._ledger.write(leader=self._membership.leader, last=True)
            if self._keeps_savings and not self._writer.failure:
                await in_background(partial(store_savings, self._db, self._reserve.savings()))
        if on_progress:
            on_progress(self._ledger.progress(self._budgeting.budget))

    async def take_hosts(self, host_ids: Sequence[int] | None) -> None:
        quiet_since = self._clock.now()
        if host_ids is None and self._stored.last_run_ended is not None:
            quiet_since = min(quiet_since, self._stored.last_run_ended + _UNRECORDED)
        if not self._started and self._saves_up and self._stored.savings:
            # Or else a run that is killed before its first record could spend them twice.
            await in_background(partial(store_savings, self._db, None))
        await self._loader.take_hosts(host_ids, quiet_since)
        self._pages_changed()
        if not self._started:
            self._started, now, last = True, self._clock.now(), self._stored.last_paid
            for arm in self._planner.arms:
                arm.pacer.start(now, None if last is None else now - last)
            if self._keeps_savings and last is not None:
                self._reserve.resume(self._stored.savings, last, now)

    @property
    def _saves_up(self) -> bool:
        """For later runs. The stored savings are the crawl's, and never an A/B test's."""
        return self._settings.save_up > 0 and len(self._arms) == 1

    @property
    def _keeps_savings(self) -> bool:
        even = self._settings.sync_points == "even"
        saves = self._reserve.in_use or self._saves_up
        return self._started and self._membership.alone and even and saves

    async def give_up_hosts(self, host_ids: Sequence[int]) -> None:
        hosts = {self._hosts.by_id.get(host_id) for host_id in host_ids}
        await self._dispatcher.abandon(lambda visit: visit.host in hosts)
        await self._loader.give_up_hosts(host_ids)
        await self._dispatcher.abandon(lambda visit: visit.host in hosts)  # begun meanwhile
        self._pages_changed()

    def set_share(self, share: Share) -> None:
        if share != self._budgeting.share:
            self._budgeting.share = share
            self._budgeting.apply(self._clock.now())

    def demand(self) -> Floats | None:
        return None if self._planner.in_paced_first_pass else self._planning.demand

    @contextlib.asynccontextmanager
    async def lend(self, host_id: int) -> AsyncIterator[None]:
        host = self._hosts.by_id[host_id]
        await self._dispatcher.turn(host, ALL_ARMS, paid=False)
        try:
            yield
        finally:
            self._planner.hosts.check_in(host, self._clock.now())
            self._dispatcher.wake()

    def _announce(self) -> None:
        self._budgeting.announce(" and ".join(policy for _, policy in self._arms))

    def _pages_changed(self) -> None:
        self._budgeting.weigh()
        self._budgeting.apply(self._clock.now())
        self._planning.nudge()

    def _planned(self) -> None:
        self._leading.visits_began = self._started
        self._budgeting.tell_shortfall()
        self._dispatcher.wake()

    async def _wait_for_end(self, stop: asyncio.Event) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._settings.duration):
                await stop.wait()

    async def _notice_edits(self) -> None:
        db, seen = self._db, self._stored.revision
        while True:
            await asyncio.sleep(_EDITS_EVERY)
            with contextlib.suppress(TransientStoreError):
                if (revision := await in_background(partial(loading.revision, db))) > seen:
                    totals = await in_background(partial(loading.totals, db, self._arms[0][0]))
                    was_empty = not self._budgeting.totals.pages
                    self._budgeting.totals = totals
                    if was_empty:
                        self._announce()
                    self._budgeting.apply(self._clock.now())
                    await self._loader.read_edits(seen)
                    self._pages_changed()
                    seen = revision

    async def _keep_books(self, on_progress: Callable[[Progress], None] | None) -> None:
        while True:
            await asyncio.sleep(_TICK)
            if self._writer.failure:
                raise self._writer.failure
            self._tally.skip(self._clock.catch_up())
            self._ledger.keep_up(leader=self._membership.leader)
            if on_progress:
                on_progress(self._ledger.progress(self._budgeting.budget))


def _read_stored(db: Database, arm_id: int) -> _Stored:
    return _Stored(
        loading.revision(db),
        loading.totals(db, arm_id),
        loading.covered_time(db, arm_id),
        loading.last_probe_number(db, arm_id) or 0,
        past.last_run_ended(db),
        past.budget_unspent_since(db, arm_id),
        load_savings(db),
    )
