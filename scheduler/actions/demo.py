"""The demo: a crawler for each policy, each with a mock of its own that plays the same world."""

import asyncio
import math
import multiprocessing
import signal
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from scheduler.errors import RecrawlError
from scheduler.lab.worlds import World, gamma_world
from scheduler.units import format_rate

POLICIES = ("uniform", "proportional", "optimal")
_CYCLES = 36
_SPREAD = 2.0
_HOSTS = 5
_PROBE_SHARE = 0.1  # twice the default, for an interval worth reading within a minute
_SERIES_BLOCKS = 100
_STARTUP, _PATIENCE = 3.0, 120.0  # seconds

Tuning = Callable[[], AbstractContextManager[None]]


@dataclass(frozen=True, slots=True)
class DemoDesign:
    """The size of a demo. Its world grows with the duration, so each is as many cycles long."""

    duration: float
    seed: int = 0
    budget: float = 100.0  # for each crawler; all three, with their mocks, fit on one slow core

    @property
    def pages(self) -> int:
        return round(self.budget * self.duration / _CYCLES)

    @property
    def warmup(self) -> float:
        return round(self.duration * 0.3, 3)

    @property
    def description(self) -> str:
        rate = format_rate(self.budget / self.pages)
        return f"gamma rates of mean {rate} and spread {_SPREAD:g}"

    def world(self) -> World:
        rate = self.budget / self.pages
        return gamma_world(self.pages, rate, _SPREAD, hosts=_HOSTS, seed=self.seed)


@dataclass(frozen=True, slots=True, kw_only=True)
class DemoScore:
    """How one policy did in the demo. The figures leave out the warm-up; the series does not."""

    policy: str
    database: Path
    model: float
    measured: float | None
    low: float | None
    high: float | None
    true: float
    age: float
    requests: int
    pace: float
    times: list[float]  # since the epoch
    series: list[float]  # true freshness since the time before


def run_demo(
    design: DemoDesign, folder: Path, progress: Callable[[float], None], tuning: Tuning
) -> list[DemoScore]:
    """Each crawl has a process, so that none holds up another. Databases are left in `folder`.

    Each process crawls within `tuning()`.
    """
    config = folder / "recrawl.toml"  # stands in for any in the user's folder
    # The demo is of learning from visits, which the mock's honest sitemaps would make needless.
    config.write_text('host_delay = 0\nfind_sitemaps = "off"\n')
    start, expected = time.monotonic(), design.duration + _STARTUP
    # The others inherit a deaf ear for Ctrl-C. This process ends them as it leaves the block.
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    with multiprocessing.get_context("spawn").Pool(len(POLICIES)) as pool:
        signal.signal(signal.SIGINT, handler)
        jobs = [(design, policy, config, tuning) for policy in POLICIES]
        scores = pool.starmap_async(_crawl_here, jobs, chunksize=1)
        while not scores.ready():
            if (elapsed := time.monotonic() - start) > expected + _PATIENCE:
                raise RecrawlError("a crawl of the demo never ended; was its process killed?")
            progress(elapsed / expected)
            scores.wait(0.25)
        return scores.get()


def _crawl_here(design: DemoDesign, policy: str, config: Path, tuning: Tuning) -> DemoScore:
    with tuning():
        return asyncio.run(_crawl(design, policy, config))


async def _crawl(design: DemoDesign, policy: str, config: Path) -> DemoScore:
    # Imported here, so that the parent process starts the others sooner.
    from scheduler.actions.add import add
    from scheduler.actions.run import run
    from scheduler.inputs.named_pages import read_sources
    from scheduler.lab.mock import Habits, Mock
    from scheduler.results.status import read_status
    from scheduler.results.stored import StoredCrawl

    database = config.with_name(f"{policy}.db")
    options = {
        "policy": policy,
        "budget": f"{design.budget}/s",
        "probe_share": _PROBE_SHARE,
        "seed": design.seed,
        "duration": design.duration,
    }
    async with Mock(design.world(), Habits(validators="etag"), seed=design.seed) as mock:
        with StoredCrawl(str(database), str(config), options) as crawl:
            add(crawl, read_sources(mock.urls))
            began = mock.now()
            await run(crawl)
            ended = mock.now()
            status = read_status(crawl.db, since=ended - began - design.warmup)

    # The crawler's figures come in whole periods, so the truth takes the very same span.
    span, freshness = status["time"], status["freshness"]
    since = began + design.warmup
    if span["start"]:
        since = datetime.fromisoformat(span["start"]).timestamp() - mock.started_at
    until = min(ended, since + (span["covered_s"] or math.inf))
    truth, whole = mock.truth(since, until), mock.truth(began, until, blocks=_SERIES_BLOCKS)
    requests = mock.summary(since, until, blocks=1)["requests"]
    return DemoScore(
        policy=policy,
        database=database,
        model=math.nan if freshness["predicted"] is None else freshness["predicted"],
        measured=freshness["measured"],
        low=freshness["low"],
        high=freshness["high"],
        true=truth.freshness,
        age=truth.age,
        requests=requests,
        pace=requests / (until - since),
        times=(mock.started_at + whole.edges[1:]).tolist(),
        series=whole.block_freshness.tolist(),
    )
