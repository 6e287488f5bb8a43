"""Daily `run --once` on a folder of traces: staleness under `optimal` ÷ that under `uniform`.

Both have a budget of one visit to each page a week, and run at the same times. Visits learn only
changed or unchanged. The first year of each trace is played, and its first 90 days are not scored.
"""

import argparse
import sys
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks.policy_traces import Site, sites
from scheduler.lab import simulator
from scheduler.settings import Settings
from scheduler.units import DAY

CYCLE, WARMUP, LENGTH = 7 * DAY, 90 * DAY, 365 * DAY


def staleness(site: Site, policy: str) -> tuple[float, float]:
    """The true one, and the one that `status` would predict."""
    settings = Settings(policy=policy, budget=site.trace.pages / CYCLE, host_delay=0, seed=0)
    end = min(site.end, LENGTH)
    told = policy == "uniform"  # it has no use for the rates, and runs faster
    (arm,) = simulator.run(
        site.trace, settings, (WARMUP, end), once_every=DAY, known_rates=told
    ).arms
    if arm.requests > settings.budget * end:
        sys.exit(f"{policy} went over the budget")
    time, _, predicted = np.array(arm.forecasts).T
    return 1 - arm.truth.freshness, 1 - float(np.nanmean(predicted[time >= WARMUP]))


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--traces", nargs="+", help="their names; by default, all")
    options = parser.parse_args()
    print("| Trace | Uniform | Optimal | Ratio | Predicted ÷ true |\n|---|---|---|---|---|")
    ratios = []
    for name, site in sites(options.folder, options.traces).items():
        (uniform, _), (optimal, predicted) = staleness(site, "uniform"), staleness(site, "optimal")
        ratios.append(optimal / uniform)
        figures = f"{uniform:.4f} | {optimal:.4f} | {ratios[-1]:.3f} | {predicted / optimal:.2f}"
        print(f"| {name} | {figures} |", flush=True)
    mean = geometric_mean(ratios)
    print(f"Geometric mean {mean:.3f}, from {min(ratios):.3f} to {max(ratios):.3f}")
    return mean < 1


if __name__ == "__main__":
    sys.exit(not main())
