"""Each policy's staleness ÷ uniform's on a folder of traces, at a steady pace and saving up.

Visits learn only changed or unchanged, every policy runs on its defaults, and none makes more
requests than the budget allows. `hindsight` is the Poisson optimum, told each page's mean rate.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import get_args

import numpy as np

from scheduler.lab import simulator
from scheduler.lab.traces import read_trace
from scheduler.lab.worlds import Events, Trace
from scheduler.settings import PolicyName, Settings
from scheduler.units import DAY, parse_duration

TARGETS = {(7, 0): 0.80, (7, 3): 0.58, (30, 0): 0.88, (30, 3): 0.72}  # by cycle and save-up
WORST = 1.02
POLICIES = [name for name in get_args(PolicyName) if name != "uniform"] + ["hindsight"]


def worlds(folder: Path, layout: str, duration: float, reverse: bool) -> dict[str, Trace]:
    found = {}
    for path in sorted(folder.glob("*.csv*")):
        trace = read_trace(path)
        page, time = trace.changes(0, duration)
        host = np.arange(trace.pages) // 5 if layout == "five" else trace.host
        changes = Events(page, duration - time if reverse else time)
        found[path.name.split(".")[0]] = Trace(trace.pages, changes, host=host, end=duration)
    if not found:
        sys.exit(f"{folder} has no traces (*.csv, *.csv.gz)")
    return {"mixed": mix(list(found.values()), duration)} if layout == "mixed" else found


def mix(traces: list[Trace], duration: float) -> Trace:
    sizes = [trace.pages for trace in traces]
    parts = []
    for trace, offset in zip(traces, np.cumsum([0, *sizes]), strict=False):
        page, time = trace.changes(0, duration)
        parts.append(Events(page + offset, time))
    host = np.repeat(np.arange(len(traces)), sizes)
    return Trace(sum(sizes), Events.join(*parts), host=host, end=duration)


def replay(
    world: Trace, policy: str, cycle: float, save_up: float, warmup: float
) -> tuple[float, float]:
    """True staleness, and by how much the predicted freshness was above the true one."""
    settings = Settings(
        policy="optimal" if policy == "hindsight" else policy,
        budget=world.pages / cycle,
        save_up=save_up * cycle,
        host_delay=0,
        probe_share=0,
        seed=0,
    )
    told = policy in ("hindsight", "uniform")  # uniform has no use for it, and runs faster
    (arm,) = simulator.run(world, settings, (warmup, world.end), known_rates=told).arms
    if arm.requests > settings.budget * world.end:
        sys.exit(f"{policy} went over the budget")
    time, _, predicted = np.array([one for one in arm.forecasts if one.time >= warmup]).T
    error = np.average(predicted, weights=np.diff(time, append=world.end)) - arm.truth.freshness
    return 1 - arm.truth.freshness, error


def rows(traces: dict[str, Trace], options: argparse.Namespace) -> Iterator[tuple[list[str], bool]]:
    for days in options.cycles:
        cycle = days * DAY
        uniform = [replay(one, "uniform", cycle, 0, options.warmup)[0] for one in traces.values()]
        yield [f"{days:g} d", "0", "uniform's staleness", *(f"{x:.4f}" for x in uniform)], True
        for policy in options.policy:
            # No other policy has a use for savings.
            for save_up in (0, 3) if policy == "optimal" else (0,):
                staleness, errors = np.transpose(
                    [replay(one, policy, cycle, save_up, options.warmup) for one in traces.values()]
                )
                ratios = staleness / uniform
                mean = geometric_mean(ratios)
                cells = [f"{days:g} d", str(save_up), policy, *(f"{x:.3f}" for x in ratios)]
                cells += [f"{mean:.3f}", f"{errors[np.abs(errors).argmax()]:+.3f}"]
                if policy != "optimal":
                    yield cells, True
                    continue
                target = TARGETS.get((days, save_up), 1) if options.hosts == "given" else 1
                passed = mean <= target and ratios.max() <= WORST
                yield [*cells, f"{target:.2f}: {'pass' if passed else 'MISS'}"], passed


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--policy", nargs="+", choices=POLICIES, default=POLICIES)
    parser.add_argument("--cycles", nargs="+", type=float, default=[7, 30], help="in days")
    parser.add_argument("--duration", type=parse_duration, default="730d")
    parser.add_argument("--warmup", type=parse_duration, default="90d")
    parser.add_argument("--reverse", action="store_true", help="play the traces backwards")
    parser.add_argument(
        "--hosts",
        choices=("given", "mixed", "five"),
        default="given",
        help="mixed: each trace is one host of one crawl; five: hosts of five pages",
    )
    options = parser.parse_args()
    traces = worlds(options.folder, options.hosts, options.duration, options.reverse)
    header = ["Cycle", "Cycles saved", "Policy", *traces, "Mean", "Worst forecast", "Target"]
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    all_passed = True
    for cells, passed in rows(traces, options):
        print("|", " | ".join(cells + [""] * (len(header) - len(cells))), "|", flush=True)
        all_passed &= passed
    return all_passed


if __name__ == "__main__":
    sys.exit(not main())
