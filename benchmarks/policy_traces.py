"""Policies' staleness ÷ uniform's on a folder of traces, without signals.

Uniform's figure is exact, averaged over the phase of its round. The folder's `index.json` may give
each trace's `cycle_days` and `duration_s`; the cycle is otherwise a week. Every policy runs on its
defaults, and none makes more requests than the budget allows.

steady, saved  The whole trace less its first 13 cycles; `saved` may save up three cycles.
               Visits learn only changed or unchanged.
first          The first four cycles of a dozen crawls that start all over the last three quarters
               of the trace, with dates.
"""

import argparse
import json
import sys
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np

from scheduler.lab import simulator
from scheduler.lab.traces import read_trace
from scheduler.lab.worlds import Events, Trace, Underway, World
from scheduler.plugins import named_policy
from scheduler.settings import Settings
from scheduler.units import DAY

WARMUP_CYCLES, SAVED_CYCLES, FIRST_CYCLES, STARTS = 13, 3, 4, 12
TARGETS = {"steady": 0.78, "saved": 0.45, "first": 0.88}
WORST = 1.03  # on any trace, in the long run
FORECAST_FACTOR, FORECAST_MISSES = 1.25, 2


class Site(NamedTuple):
    trace: Trace
    cycle: float
    end: float


class Score(NamedTuple):
    ratio: float  # staleness ÷ uniform's
    predicted: float  # predicted staleness ÷ the true one


def sites(folder: Path, names: list[str] | None, cycles: float = np.inf) -> dict[str, Site]:
    index = folder / "index.json"
    facts = json.loads(index.read_text()) if index.exists() else {}
    found = {}
    for path in sorted(folder.glob("*.csv*")):
        if (name := path.name.split(".")[0]) in (names or [name]):
            trace, known = read_trace(path), facts.get(name, {})
            cycle = known.get("cycle_days", 7) * DAY
            trace.end = min(known.get("duration_s", trace.end), cycles * cycle)
            found[name] = Site(trace, cycle, trace.end)
    return found or sys.exit(f"{folder} has no such traces (*.csv, *.csv.gz)")


def mixed(parts: list[Site]) -> Site:
    """One crawl, in which each trace is a host. It has the longest cycle and the earliest end."""
    sizes, end = [part.trace.pages for part in parts], min(part.end for part in parts)
    changes = []
    for part, offset in zip(parts, np.cumsum([0, *sizes]), strict=False):
        page, time = part.trace.changes(0, end)
        changes.append(Events(page + offset, time))
    host = np.repeat(np.arange(len(parts)), sizes)
    names = [name for part in parts for name in part.trace.names]
    trace = Trace(sum(sizes), Events.join(*changes), host=host, end=end, names=names)
    return Site(trace, max(part.cycle for part in parts), end)


def uniform_staleness(world: World, cycle: float, start: float, end: float) -> float:
    """A time s after its page's latest change, a copy lacks it with chance 1 − s/cycle."""
    page, time = world.changes(0, end)
    order = np.lexsort((time, page))
    page, time = page[order], time[order]
    until = np.where(np.append(page[1:], -1) == page, np.append(time[1:], 0), end)
    low, high = (np.clip(np.maximum(t, start) - time, 0, cycle) for t in (time, until))
    stale = (high - low) * (1 - (high + low) / 2 / cycle)
    return float(world.weight[page] @ stale / world.weight.sum() / (end - start))


def replay(
    world: World, cycle: float, edges: tuple[float, float], dated: bool, **options: object
) -> np.ndarray:
    """The true staleness, uniform's and the predicted one."""
    settings = Settings(budget=world.pages / cycle, host_delay=0, probe_share=0, seed=0, **options)
    (arm,) = simulator.run(world, settings, edges, last_modified=dated).arms
    if arm.requests > settings.budget * edges[1]:
        sys.exit(f"{settings.policy} went over the budget")
    time, _, predicted = np.array(arm.forecasts).T
    scored = (time >= edges[0]) & np.isfinite(predicted)
    expected = np.average(predicted[scored], weights=np.diff(time, append=edges[1])[scored])
    return np.array(
        [1 - arm.truth.freshness, uniform_staleness(world, cycle, *edges), 1 - expected]
    )


def score(site: Site, policy: str, mode: str) -> Score:
    trace, cycle, end = site
    if mode == "first":
        length = FIRST_CYCLES * cycle
        true, uniform, predicted = sum(
            replay(Underway(trace, start), cycle, (0, length), True, policy=policy)
            for start in np.linspace(end / 4, end - length, STARTS)
        )
    else:
        edges, save_up = (WARMUP_CYCLES * cycle, end), SAVED_CYCLES * cycle * (mode == "saved")
        true, uniform, predicted = replay(
            trace, cycle, edges, False, policy=policy, save_up=save_up
        )
    return Score(true / uniform, predicted / true)


def report(label: str, figures: list[float], verdict: str) -> None:
    cells = [f"{x:.3f}" for x in (*figures, geometric_mean(figures))]
    spread = f"{min(figures):.2f} to {max(figures):.2f}"
    print("|", " | ".join([label, *cells, spread, verdict]), "|", flush=True)


def judge(policy: str, mode: str, scores: list[Score]) -> bool:
    ratios, forecasts = np.transpose(scores).tolist()
    if policy != "optimal":
        report(f"{policy}, {mode}", ratios, "")
        return True
    passed = geometric_mean(ratios) <= TARGETS[mode] and (mode == "first" or max(ratios) <= WORST)
    report(f"optimal, {mode}", ratios, f"{TARGETS[mode]}: {'pass' if passed else 'MISS'}")
    close = np.count_nonzero(np.abs(np.log(forecasts)) <= np.log(FORECAST_FACTOR))
    honest = mode != "steady" or close >= len(scores) - FORECAST_MISSES
    verdict = f"{close} within {FORECAST_FACTOR}" + ("" if honest else ": MISS")
    report("its predicted ÷ true", forecasts, verdict)
    return passed and honest


def main() -> bool:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--traces", nargs="+", help="their names; by default, all")
    parser.add_argument("--policy", nargs="+", type=named_policy, default=["optimal"])
    parser.add_argument("--modes", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--mixed", action="store_true", help="each trace is a host of one crawl")
    options = parser.parse_args()
    found = sites(options.folder, options.traces)
    if options.mixed:
        found = {"mixed": mixed(list(found.values()))}
    header = ["Policy", *found, "Mean", "Range", "Target"]
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    verdicts = [
        judge(policy, mode, [score(site, policy, mode) for site in found.values()])
        for policy in options.policy
        for mode in options.modes
        if policy == "optimal" or mode != "saved"  # no other policy has a use for savings
    ]
    return all(verdicts)


if __name__ == "__main__":
    sys.exit(not main())
