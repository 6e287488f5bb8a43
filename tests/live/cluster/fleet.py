"""Real `recrawl run` processes on one PostgreSQL database, for tests and benchmarks."""

import asyncio
import os
import signal
import subprocess
import time
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sqlalchemy import select

from scheduler.lab.mock import Mock
from scheduler.lab.worlds import SyntheticWorld
from scheduler.urls import host_of
from store.database import open_database
from store.pages import add_pages
from store.rows import NewPage
from store.schema import leases, workers
from tests.command import COMMAND
from tests.site import until

_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Fleet:
    def __init__(self, url, urls, flags, folder="."):
        self.db = open_database(url, create=True)
        add_pages(self.db, [NewPage(one, host_of(one)) for one in urls], time.time())
        self.processes = []
        self._command = [*COMMAND, "run", "--db", url, *flags.split()]
        self._folder = Path(folder)
        self._logs = {}

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        for process in self.processes:
            process.kill()
            process.wait()
            if failure:
                print(f"--- worker {process.pid}\n{self.log(process)}")
        self.db.close()

    def start(self, number=1):
        for _ in range(number):
            path = self._folder / f"{self.db.session[-8:]}-{len(self.processes)}.log"
            with path.open("w") as log:
                process = subprocess.Popen(
                    self._command, stderr=log, cwd=self._folder, env=os.environ | _ONE_THREAD
                )
            self.processes.append(process)
            self._logs[process] = path
        return self.processes[-number:]

    async def stop(self, *chosen):
        """As Ctrl-C does. Each must end cleanly."""
        chosen = chosen or [process for process in self.processes if process.returncode is None]
        for process in chosen:
            process.send_signal(signal.SIGINT)
        for process in chosen:
            assert await asyncio.to_thread(process.wait, 60) == 0, self.log(process)

    def log(self, process):
        return self._logs[process].read_text()

    def query(self, statement):
        with self.db.read() as connection:
            return connection.execute(statement).all()

    def members(self):
        """Each enrolled process's row, the leader first."""
        by_pid = {str(process.pid): process for process in self.processes}
        rows = self.query(select(workers).order_by(workers.c.id))
        return {by_pid[row.name.rpartition(":")[2]]: row for row in rows}

    def hosts_of(self, process):
        mine = workers.c.name.endswith(f":{process.pid}")
        return [row[0] for row in self.query(select(leases.c.host_id).join(workers).where(mine))]

    def settled(self, *processes):
        """Just these are enrolled, each holds hosts, and no host is free or on its way."""
        for process in processes:
            assert process.poll() is None, self.log(process)
        members, rows = self.members(), self.query(select(leases))
        return (
            members.keys() == set(processes)
            and all(row.worker_id == row.dealt_to for row in rows)
            and {row.worker_id for row in rows} == {row.id for row in members.values()}
        )


def uneven_world(pages, cycle, seed):
    """Three hosts whose pages change at very different rates, so a third each would be wrong."""
    host = np.arange(pages) % 3
    rates = np.random.default_rng(seed).gamma(1.0, np.array([0.01, 0.2, 1.5])[host] / cycle)
    return SyntheticWorld(rates, host=host, seed=seed)


class Cycle(NamedTuple):
    """One cycle as the mocks saw it. Each pair is for one worker, and for three."""

    freshness: tuple[float, float]
    spent: tuple[float, float]  # ÷ the budget
    shares: list[float]  # of the three, in rising order


@asynccontextmanager
async def one_worker_and_three(server, *, pages, budget, warmup, seed, folder="."):
    """Crawl one world twice at once. Gives a function that waits out and returns the next cycle."""
    length = pages / budget
    flags = f"--budget {budget}/s --host-delay 0 --find-sitemaps off --seed {seed}"
    async with AsyncExitStack() as stack:
        mocks, fleets = [], []
        for _ in range(2):
            url = server.create_database()
            stack.callback(server.drop_database, url)
            mocks.append(await stack.enter_async_context(Mock(uneven_world(pages, length, seed))))
            fleets.append(stack.enter_context(Fleet(url, mocks[-1].urls, flags, folder)))
        started = [fleet.start(size) for fleet, size in zip(fleets, (1, 3), strict=True)]
        for fleet, processes in zip(fleets, started, strict=True):
            await until(partial(fleet.settled, *processes), 90)
        ends = count(mocks[0].now() + (warmup + 1) * length, length)

        async def next_cycle():
            end = next(ends)
            await asyncio.sleep(end - mocks[1].now())
            seen = [mock.summary(end - length, end, blocks=1) for mock in mocks]
            return Cycle(
                tuple(one["freshness"] for one in seen),
                tuple(one["requests"] / pages for one in seen),
                sorted(row.visits_granted for row in fleets[1].members().values()),
            )

        yield next_cycle
        await asyncio.gather(*(fleet.stop() for fleet in fleets))
