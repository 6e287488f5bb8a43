"""The advice to save up, against what saving up really brings, on a folder of traces.

Each trace is crawled at a steady pace and with three cycles saved up; its first 13 cycles are left
out. All figures are the share of the steady crawl's staleness that saving up ends, and 0 stands
for no advice. `so far` is the advice at the end, against the gain over the whole window. `ahead` is
the advice halfway through, against the gain in the second half.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.policy_traces import SAVED_CYCLES, WARMUP_CYCLES, Site, sites
from scheduler.core.advice import Adviser
from scheduler.lab import simulator
from scheduler.settings import Settings


def crawl(site: Site, saved_cycles: float) -> tuple[np.ndarray, np.ndarray]:
    """The staleness and the advised gain: for the whole window, and for its second half."""
    trace, cycle, end = site
    start = WARMUP_CYCLES * cycle
    middle, adviser, advised = (start + end) / 2, Adviser(cycle), {}

    def note(done: float) -> None:
        gains = (1 - one.after / one.before for one in adviser.remedies if one.code == "save-up")
        advised[done * end <= middle] = next(gains, 0.0)

    settings = Settings(
        budget=trace.pages / cycle,
        host_delay=0,
        probe_share=0,
        seed=0,
        save_up=saved_cycles * cycle,
    )
    (arm,) = simulator.run(
        trace, settings, (start, middle, end), adviser=adviser, progress=note
    ).arms
    stale = 1 - arm.truth.block_freshness
    return np.array([stale.mean(), stale[1]]), np.array([advised[False], advised[True]])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--traces", nargs="+", help="their names; by default, all")
    parser.add_argument("--cycles", type=float, default=np.inf, help="of each; by default, all")
    options = parser.parse_args()
    print("| Trace | Advised so far | Gained | Advised ahead | Gained |\n" + "|---" * 5 + "|")
    errors = []
    for name, site in sites(options.folder, options.traces, options.cycles).items():
        steady, advised = crawl(site, 0)
        gained = 1 - crawl(site, SAVED_CYCLES)[0] / steady
        cells = (f"{x:.2f}" for x in np.column_stack([advised, gained]).ravel())
        print("|", " | ".join([name, *cells]), "|", flush=True)
        errors.append(np.abs(advised - gained))
    print("Mean error: {:.2f} so far, {:.2f} ahead".format(*np.mean(errors, axis=0)))


if __name__ == "__main__":
    main()
