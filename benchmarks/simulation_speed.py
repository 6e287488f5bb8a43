"""Visits simulated for each second of CPU, with the world, replanning and scoring included."""

import sys
import time
from unittest.mock import patch

from benchmarks.mock_crawl import judge
from scheduler.core.planner import Planner
from scheduler.lab import simulator
from scheduler.lab.worlds import gamma_world
from scheduler.settings import Settings
from scheduler.units import DAY

TARGET = 50_000
SIZES = ((1000, 1, 60), (10_000, 100, 30), (100_000, 1000, 10))  # pages, hosts, cycles


def measure(policy: str, pages: int, hosts: int, cycles: int) -> tuple[float, float]:
    """Visits a second, and the share of the time that replanning took."""
    world = gamma_world(pages, 1 / DAY, 2, hosts=hosts)
    settings = Settings(policy=policy, host_delay=0, probe_share=0, seed=0)
    replan, replanning = Planner.replan, 0.0

    def timed(planner: Planner, now: float) -> object:
        nonlocal replanning
        start = time.process_time()
        made = replan(planner, now)
        replanning += time.process_time() - start
        return made

    with patch.object(Planner, "replan", timed):
        start = time.process_time()
        (arm,) = simulator.run(world, settings, (0, cycles * DAY)).arms
        took = time.process_time() - start
    return arm.requests / took, replanning / took


def main() -> bool:
    measure("optimal", 50, 1, 2)  # pays for the lazy imports
    passed = True
    for size in SIZES:
        (uniform, _), (optimal, share) = measure("uniform", *size), measure("optimal", *size)
        passed &= judge(
            f"{size[0]:>7,} pages: uniform {uniform:,.0f} visits/s, optimal {optimal:,.0f} "
            f"with {share:.0%} of the time in replanning (at least {TARGET:,})",
            optimal >= TARGET,
        )
    return passed


if __name__ == "__main__":
    sys.exit(not main())
