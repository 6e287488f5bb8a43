"""CPU time of the optimal allocation of known rates, with a cap for each host.

python -m benchmarks.allocation [--pages 1000000] [--hosts 10000]
"""

import argparse
import sys
import time

import numpy as np

from benchmarks.mock_crawl import judge
from scheduler.model.allocation import allocate

TARGET = 2.0  # seconds


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=1_000_000)
    parser.add_argument("--hosts", type=int, default=10_000)
    arguments = parser.parse_args()
    pages, hosts = arguments.pages, arguments.hosts

    random = np.random.default_rng(0)
    host = random.integers(hosts, size=pages)
    host_cap = random.uniform(0.4, 2.2, hosts) * pages / hosts
    worlds = {
        "r = 1, spread 2": random.gamma(0.25, 4, pages),
        "r = 20, spread 0.7": random.gamma(2, 10, pages),
        "r = 100, all tied": np.full(pages, 100.0),
    }
    print(f"{pages:,} pages on {hosts:,} hosts, the median of three runs")
    print("rates               objective  CPU s  × a sort of as many  hosts at cap     spent")
    start = time.process_time()
    np.argsort(worlds["r = 1, spread 2"])
    sort = time.process_time() - start
    slowest = 0.0
    for name, rate in worlds.items():
        for objective in ("freshness", "age"):
            times = []
            for _ in range(3):
                start = time.process_time()
                found = allocate(rate, pages, objective=objective, host=host, host_cap=host_cap)
                times.append(time.process_time() - start)
            took = np.median(times)
            slowest = max(slowest, took)
            print(
                f"{name:<19} {objective:<10} {took:5.3f} {took / sort:20.1f} "
                f"{found.capped.mean():13.0%} {found.visit_rate.sum() / pages:9.4%}"
            )
    return judge(f"the slowest took {slowest:.2f} s (at most {TARGET:g})", slowest <= TARGET)


if __name__ == "__main__":
    sys.exit(not main())
