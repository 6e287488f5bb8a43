import asyncio

import numpy as np
import pytest

from scheduler.core.planner import Planner
from scheduler.live.clock import Clock
from scheduler.live.cluster.membership import SoleWorker
from scheduler.live.schedule.dispatcher import Dispatcher
from scheduler.live.schedule.state import Schedule
from scheduler.settings import Settings


@pytest.mark.parametrize("turns", range(6))
async def test_an_abandoned_visit_gives_back_its_host_however_young_it_is(turns):
    clock, settings = Clock(), Settings(host_delay=0, policy="uniform")
    planner = Planner(settings, clock.now(), budget=1000.0, cycle=1.0)
    planner.add_pages(np.array([planner.add_host()]), np.ones(1))
    planner.want_first(0)
    schedule = Schedule(planner, clock, None, None, SoleWorker())
    dispatcher = Dispatcher(schedule, settings, None, look_up=None, paused=lambda: False)
    dispatcher.set_ceiling(1000.0)

    async def visit(permit):
        try:
            await asyncio.Event().wait()
        finally:
            planner.release(permit, clock.now())

    running = asyncio.create_task(dispatcher.run(visit))
    for _ in range(turns):
        await asyncio.sleep(0)
    await dispatcher.abandon(lambda _: True)
    await asyncio.sleep(0)
    await dispatcher.abandon(lambda _: True)
    running.cancel()
    assert not dispatcher.is_busy
    assert planner.hosts.in_flight() == 0
