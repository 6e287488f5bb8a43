"""Each policy's freshness on Poisson worlds, and how much of the possible gain optimal wins.

The worlds have 1,000 pages with gamma rates, and cycles 20 to 60 count.
"""

import argparse
import sys
from statistics import mean

from scheduler.lab import simulator
from scheduler.lab.worlds import gamma_world
from scheduler.settings import Settings
from scheduler.units import DAY

WORLDS = ((1, 1), (1, 2), (3, 1.5), (0.3, 2))  # changes a cycle, and spread
RIVALS = ("uniform", "nutch", "stormcrawler")
POLICIES = (*RIVALS, "proportional", "optimal-point", "optimal", "known rates")
TARGET = 0.7


def freshness(policy: str, ratio: float, spread: float, seed: int) -> float:
    known = policy == "known rates"
    settings = Settings(policy="optimal" if known else policy, host_delay=0, probe_share=0, seed=0)
    world = gamma_world(1000, ratio / DAY, spread, seed=seed)
    told = known or policy == "uniform"  # uniform has no use for it, and runs faster
    (arm,) = simulator.run(world, settings, (20 * DAY, 60 * DAY), known_rates=told).arms
    return arm.truth.freshness


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = range(parser.parse_args().seeds)
    print("| r, δ |", " | ".join(POLICIES), "| Gap won |\n" + "|---" * (len(POLICIES) + 2) + "|")
    gains, ahead = [], True
    for ratio, spread in WORLDS:
        row = {name: mean(freshness(name, ratio, spread, s) for s in seeds) for name in POLICIES}
        gains.append((row["optimal"] - row["uniform"]) / (row["known rates"] - row["uniform"]))
        ahead &= all(row["optimal"] > row[name] for name in RIVALS)
        figures = " | ".join(f"{value:.3f}" for value in row.values())
        print(f"| {ratio}, {spread} | {figures} | {gains[-1]:.0%} |", flush=True)
    print(f"\noptimal wins {mean(gains):.0%} of the gap on average (at least {TARGET:.0%}), and")
    print("is" if ahead else "is NOT", "ahead of", ", ".join(RIVALS), "on every world")
    return ahead and mean(gains) >= TARGET


if __name__ == "__main__":
    sys.exit(not main())
