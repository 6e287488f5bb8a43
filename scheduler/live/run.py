"""A run, from its start to its clean end. `_build` makes its parts, and `_run` keeps them going."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from random import Random
from typing import Any, NamedTuple

from scheduler.core.once import once_settings, time_to_visit_all
from scheduler.core.planner import Planner
from scheduler.core.tickets import TicketChooser
from scheduler.detect.judge import Judge
from scheduler.fetch.browser.transport import BrowserTransport
from scheduler.fetch.http import HttpTransport
from scheduler.fetch.robots import product_token
from scheduler.fetch.transport import Transport
from scheduler.live.clock import Clock
from scheduler.live.cluster.member import join
from scheduler.live.cluster.membership import Membership, SoleWorker
from scheduler.live.ending import Ending
from scheduler.live.leader_tasks import LeaderTasks
from scheduler.live.progress import Progress
from scheduler.live.schedule.advice import AdviceSaver
from scheduler.live.schedule.budget import RunBudget
from scheduler.live.schedule.checks import CheckDesk
from scheduler.live.schedule.dispatcher import Dispatcher
from scheduler.live.schedule.hosts import HostTable
from scheduler.live.schedule.loader import PageLoader
from scheduler.live.schedule.pages import PageTable
from scheduler.live.schedule.replan_loop import ReplanLoop
from scheduler.live.schedule.rhythm import Rhythm
from scheduler.live.schedule.settings_edits import SettingsEdits, SettingsSource
from scheduler.live.schedule.state import Schedule
from scheduler.live.schedule.workload import Workload, ruled_values
from scheduler.live.schedule.write_ahead import WriteAhead
from scheduler.live.sources.follower import SourceFollower
from scheduler.live.sources.pings import PingFollower
from scheduler.live.statistics import RunCounts, StatisticsWriter
from scheduler.live.threads import in_background, until_first_ends
from scheduler.live.tickets.answers import AnswerTaker
from scheduler.live.tickets.desk import ClientDoor, TicketDesk
from scheduler.live.tickets.open_tickets import OpenTickets
from scheduler.live.tickets.standing_in import Preparations
from scheduler.live.visit.gateway import Gateway
from scheduler.live.visit.recorder import Recorder
from scheduler.live.visit.robots_cache import RobotsCache
from scheduler.live.visit.visitor import Visitor
from scheduler.one_thread import one_blas_thread
from scheduler.records import Permit, Purpose, RunKind
from scheduler.results.types import OnceSummary
from scheduler.rules import RuleBook
from scheduler.settings import PolicyName, Settings
from scheduler.units import DAY
from store.database import Database
from store.rows import CRAWL_ARM
from store.run.retention import Retention
from store.run.start import StartingPoint, begin_run, end_run
from store.run.writer import Writer

Arms = Sequence[tuple[int, PolicyName]]
OnProgress = Callable[[Progress], None]

_TICK = 0.2
_GRACE = 0.4  # for the requests in flight at the end


class _RunParts(NamedTuple):
    """The parts of a run that have a task to keep going, or something to finish at the end."""

    kind: RunKind
    membership: Membership
    writer: Writer
    dispatcher: Dispatcher
    visitor: Visitor
    sources: SourceFollower
    pings: PingFollower
    checks: CheckDesk
    desk: TicketDesk
    robots: RobotsCache
    counts: RunCounts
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
    kind: RunKind = RunKind.STEADY,
    stop: asyncio.Event | None = None,
    on_progress: OnProgress | None = None,
    source: SettingsSource | None = None,
    door: ClientDoor | None = None,
    may_be_empty: bool = False,
) -> OnceSummary:
    """Crawl until `stop` is set, `settings.duration` is over, the work is done, or a cancellation.

    `arms` are pairs of an arm's id and its policy; by default the ordinary crawl's one. The
    caller holds the database's run lock. Edits of the settings' `source` are taken up. A
    stand-in holds its own lock instead, and has a `door`. Sources that bring no page end the run,
    unless it `may_be_empty`.
    """
    arms = arms or [(CRAWL_ARM, settings.policy)]
    arm_ids = [arm_id for arm_id, _ in arms]
    steady, clock = kind is RunKind.STEADY, Clock()
    if not steady:
        kept = {"probe_share": settings.probe_share} if door else {}
        settings = once_settings(settings).model_copy(update=kept)
    plain, stop = HttpTransport(settings), stop or asyncio.Event()
    with one_blas_thread():
        keep = Retention(settings.keep_visits, settings.keep_versions, settings.keep_events)
        writer = Writer(db, keep)
        membership: Membership = SoleWorker()
        try:
            if not (db.is_sqlite or door):
                membership = await asyncio.to_thread(
                    join, settings, writer, arm_ids, only_if_first=not steady
                )
            async with plain, BrowserTransport(plain, settings) as transport:
                ruled = ruled_values(RuleBook(settings))
                start = await in_background(partial(begin_run, db, arm_ids[0], ruled, clock.now()))
                parts = _build(settings, arms, kind, clock, start, transport, writer, membership)
                if may_be_empty and parts.leader_tasks:
                    parts.leader_tasks.needs_first_pages = False
                await _run(parts, stop, settings, start, on_progress, source, door)
                if settings.duration and parts.leader_tasks and not stop.is_set():
                    await until_first_ends([parts.leader_tasks.finish_alerts(writer), stop.wait()])
                return _summary(parts)
        finally:
            await asyncio.to_thread(_close, writer, membership)


def _build(
    settings: Settings,
    arms: Arms,
    kind: RunKind,
    clock: Clock,
    start: StartingPoint,
    transport: Transport,
    writer: Writer,
    membership: Membership,
) -> _RunParts:
    arm_ids, policies = [arm_id for arm_id, _ in arms], [policy for _, policy in arms]
    db, judge = writer.db, Judge(settings)
    planner = Planner(
        settings,
        clock.now(),
        budget=0.0,
        cycle=DAY,
        policies=policies,
        last_probe=start.last_probe,
        kind=kind,
    )
    once = kind is RunKind.ONCE
    hosts = HostTable(planner, clock, writer, settings, thrifty=once)
    schedule = Schedule(planner, clock, PageTable(arm_ids, judge.rules, writer), hosts, membership)
    counts = RunCounts(arm_ids, clock.now())

    write_ahead = WriteAhead(schedule, writer, settings.timeout)
    dispatcher = Dispatcher(
        schedule, settings, write_ahead, look_up=transport.addresses_of, paused=lambda: writer.full
    )
    budget = RunBudget(settings, dispatcher, start, policies=policies)
    # A stand-in may start with every call, which is no sign of a repair.
    loader = PageLoader(db, schedule, hopeful=kind is not RunKind.TICKETS)
    advice = None
    if arm_ids == [CRAWL_ARM] and kind is not RunKind.CHECKS:
        advice = AdviceSaver(db, schedule, settings.policy, lambda: budget.is_shared)
    replan_loop = ReplanLoop(
        schedule, loader, writer, counts, on_plan=budget.note_plan, advice=advice
    )

    robots = RobotsCache(schedule, writer, settings.user_agent)
    gateway = Gateway(transport, dispatcher, robots, counts)
    recorder = Recorder(
        schedule,
        judge,
        writer,
        counts,
        on_new_state=replan_loop.note_new_state,
        token=product_token(settings.user_agent),
    )
    visitor = Visitor(dispatcher, gateway, recorder)
    checks = CheckDesk(dispatcher, writer, visitor.visit_or_abandon)
    # No seed: each of many short stand-ins would draw the same probes.
    chooser = TicketChooser(planner, Random(), clock.now(), beside_run=kind is RunKind.STEADY)
    tickets = OpenTickets(dispatcher, chooser, recorder, writer, counts)
    answers = AnswerTaker(writer, dispatcher, tickets, recorder)
    statistics = StatisticsWriter(schedule, counts, writer, start.covered)
    workload = Workload(
        dispatcher, loader, budget, replan_loop, start, tickets, on_edit=checks.look_again
    )

    def loading() -> bool:
        """A run that spends once has the crawl to itself, and plans only when it has all of it."""
        lacks_pages = once and planner.count_pages()[0] < budget.totals.pages
        return lacks_pages or loader.lock.locked()

    sources = SourceFollower(
        db,
        dispatcher,
        gateway,
        search=settings.find_sitemaps == "on",
        visits_all_in=time_to_visit_all(budget.unspent(0), start.totals.pages) if once else 0.0,
        loading=loading,
        on_news=replan_loop.wake,
    )

    ordinary = arm_ids[0] == CRAWL_ARM
    return _RunParts(
        kind=kind,
        membership=membership,
        writer=writer,
        dispatcher=dispatcher,
        visitor=visitor,
        checks=checks,
        desk=TicketDesk(schedule, kind, tickets, answers, writer, statistics),
        sources=sources,
        pings=PingFollower(db, dispatcher, loading=loading, on_news=replan_loop.wake),
        robots=robots,
        counts=counts,
        budget=budget,
        workload=workload,
        replan_loop=replan_loop,
        statistics=statistics,
        leader_tasks=LeaderTasks(db, settings, sources.first_reads_done, budget, schedule, kind)
        if ordinary
        else None,
    )


async def _run(
    parts: _RunParts,
    stop: asyncio.Event,
    settings: Settings,
    start: StartingPoint,
    on_progress: OnProgress | None,
    source: SettingsSource | None,
    door: ClientDoor | None,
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
            async with asyncio.timeout(settings.duration):
                await stop.wait()

    def serve(permit: Permit) -> Coroutine[Any, Any, None]:
        if parts.desk.tickets.withholds(permit):
            return asyncio.sleep(0)
        if permit.purpose is Purpose.CHECK:
            return parts.checks.visit(permit)
        if permit.purpose is Purpose.READ:
            return parts.sources.read(permit)
        return parts.visitor.visit_or_abandon(permit)

    schedule, planned = parts.dispatcher.schedule, parts.kind is not RunKind.CHECKS
    rhythm = Rhythm(schedule, parts.writer)
    if parts.kind is RunKind.ONCE:
        await rhythm.begin(settings.budget, start.account.time)
    if planned and not door:
        parts.budget.announce()
    if parts.leader_tasks:
        await parts.leader_tasks.prepare()
    tasks = [
        wait_for_end(),
        parts.membership.run(parts.workload),
        parts.dispatcher.write_ahead.run(),
        parts.workload.follow_edits(),
        keep_statistics(),
    ]
    if door:
        ready = Preparations(
            parts.dispatcher, parts.workload, parts.replan_loop, parts.pings, parts.writer
        )
        ready.cover_time_since(start.account)
        tasks.append(parts.desk.run(door.bell, ready.prepare))
    else:
        tasks += [parts.dispatcher.run(serve), parts.checks.run(), parts.desk.run(asyncio.Event())]
    if planned:
        tasks += [parts.replan_loop.run(), parts.pings.run()]
    if planned and not door:
        tasks.append(parts.sources.run())
    if source and parts.kind is RunKind.STEADY:
        tasks.append(SettingsEdits(source, parts.budget, schedule.pages.rules).follow())
    if leader := parts.leader_tasks:
        ending = Ending(parts.dispatcher, parts.workload, parts.replan_loop, parts.checks, leader)
        tasks.append(leader.run() if planned else ending.after_checks())
        if parts.kind is RunKind.ONCE:
            tasks.append(ending.after_spending(rhythm))
        if door:
            tasks.append(ending.after_closing(door.closing))
    cut_short = True
    try:
        await until_first_ends(tasks)
        cut_short = False
    finally:
        await parts.dispatcher.abandon(lambda _: True, _GRACE)
        await parts.robots.close()
        parts.dispatcher.write_ahead.close()
        await parts.replan_loop.finish(
            save=planned and not parts.writer.failure, hurried=lambda: cut_short or stop.is_set()
        )
        parts.statistics.write(last=True)
        if not parts.writer.failure:
            await parts.sources.finish()
            await parts.pings.finish()
    await in_background(partial(end_run, parts.writer.db, schedule.clock.now()))
    report_progress()
    if parts.kind is RunKind.STEADY and parts.leader_tasks and not parts.budget.is_shared:
        parts.budget.point_to_once(parts.counts.paid)


def _summary(parts: _RunParts) -> OnceSummary:
    counts, now = parts.counts, parts.dispatcher.schedule.clock.now()
    return {
        "elapsed_s": round(counts.running_time(now), 3),
        "pages": parts.budget.totals.pages,
        "visits": counts.visits,
        "changes": counts.changes,
        "requests": counts.requests,
        "paid": counts.paid,
        "errors": counts.errors,
        "unspent": max(int(parts.budget.unspent(counts.paid)), 0),
    }


def _close(writer: Writer, membership: Membership) -> None:
    try:
        writer.close()
    finally:
        membership.leave()
