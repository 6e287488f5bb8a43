"""A run, from its start to its clean end. `_build` makes its parts, and `_run` keeps them going."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from scheduler.core.planner import Planner
from scheduler.detect.judge import Judge
from scheduler.fetch.http import HttpTransport
from scheduler.fetch.transport import Transport
from scheduler.live.clock import Clock
from scheduler.live.cluster.member import join
from scheduler.live.cluster.membership import Membership, SoleWorker
from scheduler.live.leader_tasks import LeaderTasks
from scheduler.live.progress import Progress
from scheduler.live.schedule.budget import RunBudget
from scheduler.live.schedule.dispatcher import Dispatcher
from scheduler.live.schedule.hosts import HostTable
from scheduler.live.schedule.loader import PageLoader
from scheduler.live.schedule.pages import PageTable
from scheduler.live.schedule.replan_loop import ReplanLoop
from scheduler.live.schedule.state import Schedule
from scheduler.live.schedule.workload import Workload
from scheduler.live.statistics import RunCounts, StatisticsWriter
from scheduler.live.threads import in_background, until_first_ends
from scheduler.live.visit.gateway import Gateway
from scheduler.live.visit.recorder import Recorder
from scheduler.live.visit.robots_cache import RobotsCache
from scheduler.live.visit.visitor import Visitor
from scheduler.one_thread import one_blas_thread
from scheduler.settings import PolicyName, Settings
from scheduler.units import DAY
from store.database import Database
from store.rows import CRAWL_ARM
from store.run.retention import Retention
from store.run.start import StartingPoint, read_starting_point
from store.run.writer import Writer

Arms = Sequence[tuple[int, PolicyName]]
OnProgress = Callable[[Progress], None]

_TICK = 0.2
_GRACE = 0.4  # for the requests in flight at the end


class _RunParts(NamedTuple):
    """The parts of a run that have a task to keep going, or something to finish at the end."""

    membership: Membership
    writer: Writer
    dispatcher: Dispatcher
    visitor: Visitor
    robots: RobotsCache
    budget: RunBudget
    workload: Workload
    replan_loop: ReplanLoop
    statistics: StatisticsWriter
    leader_tasks: LeaderTasks | None  # an A/B test has none


async def crawl(
    db: Database,
    settings: Settings,
    *,
    arms: Arms | None = None,
    stop: asyncio.Event | None = None,
    on_progress: OnProgress | None = None,
) -> None:
    """Crawl until `stop` is set, `settings.duration` is over, or this is cancelled.

    `arms` are pairs of an arm's id and its policy; by default the ordinary crawl's one. The
    caller holds the database's run lock.
    """
    arms = arms or [(CRAWL_ARM, settings.policy)]
    arm_ids = [arm_id for arm_id, _ in arms]
    transport = HttpTransport(settings)
    with one_blas_thread():
        keep = Retention(settings.keep_visits, settings.keep_versions, settings.keep_events)
        writer = Writer(db, keep)
        membership: Membership = SoleWorker()
        try:
            if not db.is_sqlite:
                membership = await asyncio.to_thread(join, settings, writer, arm_ids)
            async with transport:
                start = await in_background(partial(read_starting_point, db, arm_ids[0]))
                parts = _build(settings, arms, start, transport, writer, membership)
                await _run(parts, stop or asyncio.Event(), settings.duration, on_progress)
        finally:
            await asyncio.to_thread(_close, writer, membership)


def _build(
    settings: Settings,
    arms: Arms,
    start: StartingPoint,
    transport: Transport,
    writer: Writer,
    membership: Membership,
) -> _RunParts:
    arm_ids, policies = [arm_id for arm_id, _ in arms], [policy for _, policy in arms]
    db, clock, judge = writer.db, Clock(), Judge(settings)
    planner = Planner(
        settings, clock.now(), budget=0.0, cycle=DAY, policies=policies, last_probe=start.last_probe
    )
    hosts = HostTable(planner, clock, writer, settings)
    schedule = Schedule(planner, clock, PageTable(arm_ids, judge.rules), hosts, membership)
    counts = RunCounts(arm_ids, clock.now())

    dispatcher = Dispatcher(schedule, settings, paused=lambda: writer.full)
    budget = RunBudget(db, settings, dispatcher, start, policies=policies)
    loader = PageLoader(db, schedule, judge)
    replan_loop = ReplanLoop(schedule, loader, writer, counts, on_plan=budget.note_plan)
    workload = Workload(dispatcher, loader, budget, replan_loop, start)

    robots = RobotsCache(schedule, writer, settings.user_agent)
    gateway = Gateway(transport, dispatcher, robots, counts)
    recorder = Recorder(schedule, judge, writer, counts, on_new_state=replan_loop.note_new_state)

    ordinary = arm_ids[0] == CRAWL_ARM
    return _RunParts(
        membership=membership,
        writer=writer,
        dispatcher=dispatcher,
        visitor=Visitor(dispatcher, gateway, recorder),
        robots=robots,
        budget=budget,
        workload=workload,
        replan_loop=replan_loop,
        statistics=StatisticsWriter(schedule, counts, writer, start.covered),
        leader_tasks=LeaderTasks(db, settings, gateway, budget, schedule) if ordinary else None,
    )


async def _run(
    parts: _RunParts, stop: asyncio.Event, duration: float | None, on_progress: OnProgress | None
) -> None:
    def report_progress() -> None:
        if on_progress:
            on_progress(parts.statistics.progress(parts.budget.whole))

    async def keep_statistics() -> None:
        while True:
            await asyncio.sleep(_TICK)
            if parts.writer.failure:
                raise parts.writer.failure
            parts.statistics.write_if_due()
            report_progress()

    async def wait_for_end() -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(duration):
                await stop.wait()

    parts.budget.announce()
    if parts.leader_tasks:
        await parts.leader_tasks.prepare()
    tasks = [
        wait_for_end(),
        parts.membership.run(parts.workload),
        parts.dispatcher.run(parts.visitor.visit_or_abandon),
        parts.replan_loop.run(),
        parts.workload.follow_edits(),
        keep_statistics(),
    ]
    if parts.leader_tasks:
        tasks.append(parts.leader_tasks.run())
    try:
        await until_first_ends(tasks)
    finally:
        await parts.dispatcher.abandon(lambda _: True, _GRACE)
        await parts.robots.close()
        await parts.replan_loop.finish(save=not parts.writer.failure)
        parts.statistics.write(last=True)
        if not parts.writer.failure:
            await parts.budget.store_savings()
    report_progress()


def _close(writer: Writer, membership: Membership) -> None:
    try:
        writer.close()
    finally:
        membership.leave()
