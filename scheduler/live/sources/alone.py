"""The first reading of some sources, as politely as in a run, but with no visits and no budget."""

import asyncio

from scheduler.core.planner import Planner
from scheduler.fetch.http import HttpTransport
from scheduler.live.clock import Clock
from scheduler.live.cluster.membership import SoleWorker
from scheduler.live.schedule.dispatcher import Dispatcher
from scheduler.live.schedule.hosts import HostTable
from scheduler.live.schedule.pages import PageTable
from scheduler.live.schedule.state import Schedule
from scheduler.live.schedule.write_ahead import WriteAhead
from scheduler.live.sources.reader import SourceReader
from scheduler.live.statistics import RunCounts
from scheduler.live.threads import until_first_ends
from scheduler.live.visit.gateway import Gateway
from scheduler.live.visit.robots_cache import RobotsCache
from scheduler.records import Permit
from scheduler.rules import RuleBook
from scheduler.settings import Settings
from scheduler.units import DAY
from store.database import Database
from store.rows import CRAWL_ARM
from store.run.writer import Writer
from store.sources import load_source, source_states


async def read_sources_alone(db: Database, settings: Settings) -> None:
    """In a database that nothing else uses."""
    clock, parsing = Clock(), asyncio.Lock()
    planner = Planner(settings, clock.now(), budget=1.0, cycle=DAY)  # first readings are free
    with Writer(db) as writer:
        pages = PageTable([CRAWL_ARM], RuleBook(settings))
        hosts = HostTable(planner, clock, writer, settings)
        schedule = Schedule(planner, clock, pages, hosts, SoleWorker())
        write_ahead = WriteAhead(schedule, writer, settings.timeout)
        transport = HttpTransport(settings)
        dispatcher = Dispatcher(
            schedule,
            settings,
            write_ahead,
            look_up=transport.addresses_of,
            paused=lambda: writer.full,
        )
        dispatcher.set_ceiling(settings.ceiling(0.0))
        robots = RobotsCache(schedule, writer, settings.user_agent)

        async def read_all(gateway: Gateway) -> None:
            for state in await asyncio.to_thread(source_states, db, CRAWL_ARM):
                if source := await asyncio.to_thread(load_source, db, state.id):
                    await SourceReader(db, gateway, parsing, source).read_first()

        async with transport:
            gateway = Gateway(transport, dispatcher, robots, RunCounts([CRAWL_ARM], clock.now()))
            try:
                await until_first_ends(
                    [read_all(gateway), dispatcher.run(_no_visit), write_ahead.run()]
                )
            finally:
                await robots.close()


async def _no_visit(permit: Permit) -> None:
    raise AssertionError(f"a planner without pages gave {permit}")
