"""`optimal`'s staleness ÷ uniform's on a folder of traces, with sitemaps of every quality.

Uniform's figure is exact, averaged over the phase of its round. The first 13 cycles are left out.
The folder's `index.json` may give each trace's `cycle_days` and `duration_s`; the cycle is
otherwise a week. A sitemap that turns does so halfway, so the second half has a column.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np

from scheduler.lab import simulator
from scheduler.lab.sitemaps import SitemapQuality
from scheduler.lab.traces import read_trace
from scheduler.lab.worlds import Trace
from scheduler.settings import Settings
from scheduler.units import DAY

WARMUP_CYCLES = 13
SITEMAPS = ("none", "honest", "noisy", "now", "frozen", "turns-now", "turns-frozen")
HONEST_TARGETS = {0: 0.27, 3: 0.08}  # by the cycles saved up
ALLOWANCE = {"noisy": 1.0, "now": 1.05, "frozen": 1.05, "turns-now": 1.05, "turns-frozen": 1.05}


class Site(NamedTuple):
    trace: Trace
    cycle: float
    end: float

    @property
    def edges(self) -> tuple[float, float, float]:
        return WARMUP_CYCLES * self.cycle, self.end / 2, self.end


class Ratios(NamedTuple):
    """Staleness ÷ uniform's, and predicted staleness ÷ the true one."""

    whole: float
    second_half: float
    predicted: float


def sites(folder: Path, names: list[str] | None, cycles: float) -> dict[str, Site]:
    index = folder / "index.json"
    facts = json.loads(index.read_text()) if index.exists() else {}
    found = {}
    for path in sorted(folder.glob("*.csv*")):
        if (name := path.name.split(".")[0]) in (names or [name]):
            trace, known = read_trace(path), facts.get(name, {})
            cycle = known.get("cycle_days", 7) * DAY
            found[name] = Site(
                trace, cycle, min(known.get("duration_s", trace.end), cycles * cycle)
            )
    return found or sys.exit(f"{folder} has no such traces (*.csv, *.csv.gz)")


def uniform_staleness(site: Site, start: float) -> float:
    """A time s after its page's latest change, a copy lacks it with chance 1 − s/cycle."""
    page, time = site.trace.changes(0, site.end)
    order = np.lexsort((time, page))
    page, time = page[order], time[order]
    until = np.where(np.append(page[1:], -1) == page, np.append(time[1:], 0), site.end)
    low, high = (np.clip(np.maximum(t, start) - time, 0, site.cycle) for t in (time, until))
    stale = (high - low) * (1 - (high + low) / 2 / site.cycle)
    return float(site.trace.weight[page] @ stale / site.trace.weight.sum() / (site.end - start))


def quality(name: str, site: Site) -> SitemapQuality | None:
    if name in ("none", "honest", "noisy"):
        return {"honest": SitemapQuality(), "noisy": SitemapQuality(0.5, 0.2)}.get(name)
    after = site.end / 2 if name.startswith("turns") else 0.0
    return SitemapQuality(lie="now" if name.endswith("now") else "frozen", lie_after=after)


def replay(site: Site, sitemap: str, save_up: float, probe_share: float) -> Ratios:
    budget = site.trace.pages / site.cycle
    settings = Settings(
        budget=budget, save_up=save_up * site.cycle, host_delay=0, probe_share=probe_share, seed=0
    )
    (arm,) = simulator.run(site.trace, settings, site.edges, sitemaps=quality(sitemap, site)).arms
    if arm.requests > budget * site.end:
        sys.exit(f"went over the budget with the sitemap {sitemap}")
    start, half, end = site.edges
    time, _, predicted = np.array([one for one in arm.forecasts if one.time >= start]).T
    staleness = 1 - arm.truth.freshness
    return Ratios(
        staleness / uniform_staleness(site, start),
        (1 - arm.truth.block_freshness[1]) / uniform_staleness(site, half),
        np.average(1 - predicted, weights=np.diff(time, append=end)) / staleness,
    )


def rows(found: dict[str, Site], options: argparse.Namespace) -> Iterator[tuple[list[str], bool]]:
    for save_up in options.save_up:
        without = None
        for sitemap in options.sitemap:
            results = [replay(one, sitemap, save_up, options.probe_share) for one in found.values()]
            means = Ratios(*map(geometric_mean, zip(*results, strict=True)))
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
