"""Over real HTTP, how much of the gap from uniform to the known-rates optimum does optimal win?

250 pages, r = 1, spread 2, no validators, cycles 20 to 45, and the default share of probes. The
optimum is the formula's, which pays for no probe.
"""

import argparse
import sys
from statistics import mean

from benchmarks.mock_crawl import crawl, judge
from scheduler.api.theory import allocate
from scheduler.lab.worlds import gamma_rates

PAGES, SPREAD = 250, 2


def freshness(policy: str, budget: float, seed: int) -> float:
    cycle = PAGES / budget
    world = f"--pages {PAGES} --mean-rate 1/{cycle}s --spread {SPREAD} --seed {seed}"
    with crawl(world, f"--policy {policy} --budget {budget}/s --seed {seed}", 46 * cycle) as done:
        truth = done.truth(done.start + 20 * cycle, done.start + 45 * cycle)
    print(f"seed {seed}, {policy}: {truth['freshness']:.4f}, {truth['requests']} requests")
    return truth["freshness"]


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=float, default=200, help="requests a second")
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    uniform, optimal = (
        mean(freshness(policy, options.budget, seed) for seed in range(options.seeds))
        for policy in ("uniform", "optimal")
    )
    best = allocate(gamma_rates(PAGES, 1, SPREAD), PAGES).freshness
    won = (optimal - uniform) / (best - uniform)
    return judge(
        f"uniform {uniform:.4f}, optimal {optimal:.4f}, known rates {best:.4f}; "
        f"{won:.0%} of the gap won (at least 60%)",
        won >= 0.6,
    )


if __name__ == "__main__":
    sys.exit(not main())
