"""Over real HTTP, `optimal`'s staleness ÷ uniform's when the host has a sitemap.

200 Poisson pages on one host (mean 0.03/s, spread 1.5) are given as a plain list and crawled at 20
requests a second, with the default share of probes. Uniform's figure is the formula's. The first
three cycles are left out. The server's log must show no more requests than the budget allows, the
sitemap's included.
"""

import argparse
import sys

import numpy as np

from benchmarks.mock_crawl import crawl, judge
from scheduler.lab.worlds import gamma_rates

PAGES, MEAN_RATE, SPREAD, BUDGET = 200, 0.03, 1.5, 20
CYCLE = PAGES / BUDGET
WARMUP = 3 * CYCLE
TARGETS = {1.0: 0.2, 0.7: 0.55}  # by recall


def uniform_staleness() -> float:
    changes = gamma_rates(PAGES, MEAN_RATE, SPREAD) * CYCLE
    return float(np.mean(1 + np.expm1(-changes) / changes))


def check(recall: float, duration: float, seed: int) -> bool:
    world = f"--pages {PAGES} --hosts 1 --mean-rate {MEAN_RATE}/s --spread {SPREAD} --seed {seed}"
    flags = f"--budget {BUDGET}/s --find-sitemaps on --seed {seed}"
    with crawl(f"{world} --sitemap-recall {recall}", flags, duration) as done:
        since = done.start + WARMUP
        ratio = (1 - done.truth(since)["freshness"]) / uniform_staleness()
    urls = [row["url"] for row in done.log if float(row["elapsed_s"]) >= since]
    pace = len(urls) / (done.end - since)
    reads = sum(url.endswith("/sitemap.xml") for url in urls) / len(urls)
    return judge(
        f"recall {recall:g}: {ratio:.3f} of uniform's staleness (at most {TARGETS[recall]}), at "
        f"{pace:.2f} requests a second, {reads:.0%} of them for the sitemap",
        ratio <= TARGETS[recall] and pace <= 1.01 * BUDGET,
    )


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recall", type=float, nargs="+", choices=TARGETS, default=TARGETS)
    parser.add_argument("--duration", type=float, default=150, help="in seconds, for each")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    results = [check(recall, options.duration, options.seed) for recall in options.recall]
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())
