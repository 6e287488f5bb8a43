"""`optimal`'s staleness ÷ uniform's on a folder of traces, with sitemaps of every quality.

Uniform's figure is exact, averaged over the phase of its round. The first 13 cycles are left out.
The folder's `index.json` may give each trace's `cycle_days` and `duration_s`; the cycle is
otherwise a week. A sitemap that turns does so halfway, so the second half has a column.

A run repeats exactly, but where its visits fall among a site's few bulk edits is chance. So
`--runs` averages over several, each with 0.3% less of the budget than the one before.
"""

import argparse
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np

from benchmarks.policy_traces import WARMUP_CYCLES, Site, sites, uniform_staleness
from scheduler.lab import simulator
from scheduler.lab.sitemaps import SitemapQuality
from scheduler.settings import Settings

SITEMAPS = ("none", "honest", "noisy", "now", "frozen", "turns-now", "turns-frozen")
HONEST_TARGETS = {0: 0.27, 3: 0.08}  # by the cycles saved up
ALLOWANCE = {"noisy": 1.0, "now": 1.05, "frozen": 1.05, "turns-now": 1.05, "turns-frozen": 1.05}
_LESS_FOR_A_RUN = 0.003


class Ratios(NamedTuple):
    """Staleness ÷ uniform's, and predicted staleness ÷ the true one."""

    whole: float
    second_half: float
    predicted: float


def quality(name: str, site: Site) -> SitemapQuality | None:
    if name in ("none", "honest", "noisy"):
        return {"honest": SitemapQuality(), "noisy": SitemapQuality(0.5, 0.2)}.get(name)
    after = site.end / 2 if name.startswith("turns") else 0.0
    return SitemapQuality(lie="now" if name.endswith("now") else "frozen", lie_after=after)


def replay(site: Site, sitemap: str, save_up: float, probe_share: float, run: int = 0) -> Ratios:
    budget = site.trace.pages / site.cycle * (1 - _LESS_FOR_A_RUN * run)
    settings = Settings(
        budget=budget, save_up=save_up * site.cycle, host_delay=0, probe_share=probe_share, seed=0
    )
    edges = start, half, end = WARMUP_CYCLES * site.cycle, site.end / 2, site.end
    (arm,) = simulator.run(site.trace, settings, edges, sitemaps=quality(sitemap, site)).arms
    if arm.requests > budget * site.end:
        sys.exit(f"went over the budget with the sitemap {sitemap}")
    time, _, predicted = np.array([one for one in arm.forecasts if one.time >= start]).T
    staleness = 1 - arm.truth.freshness
    return Ratios(
        staleness / uniform_staleness(site.trace, site.cycle, start, end),
        (1 - arm.truth.block_freshness[1]) / uniform_staleness(site.trace, site.cycle, half, end),
        np.average(1 - predicted, weights=np.diff(time, append=end)) / staleness,
    )


def mean(results: Iterable[Ratios]) -> Ratios:
    return Ratios(*map(geometric_mean, zip(*results, strict=True)))


def rows(found: dict[str, Site], options: argparse.Namespace) -> Iterator[tuple[list[str], bool]]:
    for save_up in options.save_up:
        without = None
        for sitemap in options.sitemap:
            case = sitemap, save_up, options.probe_share
            results = [
                mean(replay(site, *case, run) for run in range(options.runs))
                for site in found.values()
            ]
            means = mean(results)
            without = means if sitemap == "none" else without
            target = HONEST_TARGETS.get(save_up) if sitemap == "honest" else None
            if without and sitemap in ALLOWANCE:
                target = ALLOWANCE[sitemap] * without.whole
            passed = target is None or means.whole <= target
            figures = [*(one.whole for one in results), *means]
            verdict = f"{target:.3f}: {'pass' if passed else 'MISS'}" if target else ""
            yield [f"{save_up:g}", sitemap, *(f"{x:.3f}" for x in figures), verdict], passed


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--traces", nargs="+", help="by name; all by default")
    parser.add_argument("--sitemap", nargs="+", choices=SITEMAPS, default=SITEMAPS)
    parser.add_argument("--save-up", nargs="+", type=float, default=[0, 3], help="in cycles")
    parser.add_argument("--cycles", type=float, default=np.inf, help="play only the first so many")
    parser.add_argument("--runs", type=int, default=1, help="of each trace, for their mean")
    parser.add_argument("--probe-share", type=float, default=0.0)
    options = parser.parse_args()
    found = sites(options.folder, options.traces, options.cycles)
    header = [
        "Cycles saved",
        "Sitemap",
        *found,
        "Mean",
        "Second half",
        "Predicted ÷ true",
        "Target",
    ]
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    all_passed = True
    for cells, passed in rows(found, options):
        print("|", " | ".join(cells), "|", flush=True)
        all_passed &= passed
    return all_passed


if __name__ == "__main__":
    sys.exit(not main())
