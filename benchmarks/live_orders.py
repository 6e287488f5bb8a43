"""The three orders and the three settings of sync points, over real HTTP.

Pages have equal rates, with r = 1. Orders are held against their closed forms. Sync points, with
three cycles to a period, are held against the simulator, since the ceiling spreads each lump out.
"""

import sys
from collections import Counter

from benchmarks.mock_crawl import crawl, judge
from scheduler.api.simulation import simulate
from scheduler.model import closed_forms

PAGES, BUDGET, CEILING, CYCLES, WARMUP = 100, 60, 180, 30, 6
CYCLE = PAGES / BUDGET


def check(flags: str, source: str, freshness: float, age: float) -> bool:
    world = f"--pages {PAGES} --mean-rate 1/{CYCLE}s --spread 0"
    run = f"--policy uniform --budget {BUDGET}/s --max-rate {CEILING}/s --probe-share 0 --seed 0"
    run += f" --sync-period {3 * CYCLE}s {flags}"
    with crawl(world, run, (CYCLES + 2) * CYCLE) as done:
        truth = done.truth(done.start + WARMUP * CYCLE, done.start + CYCLES * CYCLE)
    busiest = max(Counter(int(float(row["elapsed_s"])) for row in done.log[2 * PAGES :]).values())
    return judge(
        f"{flags:27} freshness {truth['freshness']:.3f}, age {truth['age_s'] / CYCLE:.3f} cycles, "
        f"{truth['requests']} requests, at most {busiest}/s; "
        f"{source} {freshness:.3f}, {age:.3f} (within 0.02)",
        abs(truth["freshness"] - freshness) <= 0.02,
    )


def main() -> bool:
    passed = True
    for order in ("fixed", "random", "purely-random"):
        expected = float(closed_forms.freshness(1, order)), float(closed_forms.age(1, order))
        passed &= check(f"--order {order}", "closed form", *expected)
    for points in ("even", "mostly-start", "start"):
        (simulated,) = simulate(
            policies=["uniform"],
            pages=PAGES,
            mean_rate=1 / CYCLE,
            spread=0,
            budget=BUDGET,
            max_rate=CEILING,
            sync_points=points,
            sync_period=3 * CYCLE,
            seeds=5,
        ).results
        expected = simulated.freshness, simulated.age / CYCLE
        passed &= check(f"--sync-points {points}", "simulated", *expected)
    return passed


if __name__ == "__main__":
    sys.exit(not main())
