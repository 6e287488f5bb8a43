"""What visits in a row save in connections, and cost in staleness, in simulation.

Each world has hosts of 100 pages and the default delay, and is crawled with rows and without.
A visit needs a new connection if its host's last one was over four seconds ago. Given a folder of
traces, each is also played with every 100 neighbouring pages as a host.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks.policy_traces import WARMUP_CYCLES, sites
from scheduler.core import rows
from scheduler.lab import simulator
from scheduler.lab.sitemaps import SitemapQuality
from scheduler.lab.worlds import Events, Trace, World, gamma_world
from scheduler.settings import Settings
from scheduler.units import DAY

PAGES_A_HOST = 100
MOST_CONNECTIONS, MOST_STALENESS = 1 / 3, 1.02


class Case(NamedTuple):
    name: str
    worlds: list[World]
    cycle: float
    end: float
    policy: str = "optimal"
    saved_cycles: float = 0.0
    sitemaps: SitemapQuality | None = None


def made_up(seeds: int) -> Iterator[Case]:
    for name, hosts, cycle, ratio, spread, policy, more in (
        ("Poisson, uniform", 10, DAY, 1, 1, "uniform", {}),
        ("Poisson 1, 1", 10, DAY, 1, 1, "optimal", {}),
        ("Poisson 0.3, 2", 10, DAY, 0.3, 2, "optimal", {}),
        ("Poisson 3, 1.5", 10, DAY, 3, 1.5, "optimal", {}),
        ("Poisson 1, 1 at 2/s", 50, 2500, 1, 1, "optimal", {}),
        ("half in bulk edits", 10, DAY, 0.3, 1, "optimal", {"bulk": 0.5}),
    ):
        worlds: list[World] = [
            gamma_world(hosts * PAGES_A_HOST, ratio / cycle, spread, hosts=hosts, seed=seed, **more)
            for seed in range(seeds)
        ]
        yield (case := Case(name, worlds, cycle, (45 if hosts == 10 else 20) * cycle, policy))
    yield case._replace(name="the same, saving up", saved_cycles=3)
    yield case._replace(name="the same, with honest sitemaps", sitemaps=SitemapQuality())


def traced(folder: Path, names: list[str] | None) -> Iterator[Case]:
    for name, (trace, cycle, end) in sites(folder, names).items():
        host = np.argsort(np.argsort(trace.names)) * max(trace.pages // PAGES_A_HOST, 1)
        host //= trace.pages
        split = Trace(trace.pages, trace.changes(0, end), host=host, end=end, names=trace.names)
        yield Case(name, [split], cycle, end)


def crawl(case: Case, world: World, seed: int) -> tuple[float, float]:
    """The staleness, and the connections for each visit."""
    visits: list[Events] = []
    settings = Settings(
        budget=world.pages / case.cycle,
        policy=case.policy,
        save_up=case.saved_cycles * case.cycle,
        seed=seed,
    )
    edges = (WARMUP_CYCLES * case.cycle, case.end)
    run = simulator.run(
        world,
        settings,
        edges,
        sitemaps=case.sitemaps,
        on_copies=lambda _, batch: visits.append(batch),
    )
    if run.arms[0].requests > settings.budget * case.end:
        sys.exit(f"{case.name} went over the budget")
    page, time = Events.join(*visits)
    order = np.lexsort((time, world.host[page]))
    new = (np.diff(time[order]) > rows.KEPT_OPEN) | (np.diff(world.host[page][order]) != 0)
    return 1 - run.arms[0].truth.freshness, float(new.mean())


def measure(case: Case, repeats: int) -> np.ndarray:
    runs = range(max(repeats, len(case.worlds)))
    return np.mean([crawl(case, case.worlds[n % len(case.worlds)], n) for n in runs], axis=0)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, nargs="?", help="of traces, in place of made-up worlds"
    )
    parser.add_argument("--traces", nargs="+", help="their names; by default, all")
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    cases = traced(options.folder, options.traces) if options.folder else made_up(options.seeds)
    print("| World | Connections a visit without rows | With rows | Staleness ÷ that without |")
    figures = []
    for case in cases:
        stale, connections = measure(case, options.seeds)
        with patch.object(rows, "LONGEST_ROW", 1):
            stale_alone, connections_alone = measure(case, options.seeds)
        figures.append((connections, ratio := stale / stale_alone))
        print(
            f"| {case.name} | {connections_alone:.2f} | {connections:.2f} | {ratio:.3f} |",
            flush=True,
        )
    connections, ratio = map(geometric_mean, zip(*figures, strict=True))
    print(f"| Mean | | {connections:.2f} | {ratio:.3f} |")
    return connections <= MOST_CONNECTIONS and ratio <= MOST_STALENESS


if __name__ == "__main__":
    sys.exit(not main())
