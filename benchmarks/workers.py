"""Three workers on PostgreSQL against one, on the same world over HTTP.

python -m benchmarks.workers [--seeds 3] [--cycles 25]
"""

import argparse
import asyncio
import sys
import tempfile

import numpy as np

from tests.live.cluster.fleet import Cycle, one_worker_and_three
from tests.postgres import Server

PAGES, BUDGET, WARMUP = 300, 100, 10
FRESHNESS_TOLERANCE, BUDGET_TOLERANCE = 0.02, 0.05


async def crawl_twice(server: Server, folder: str, seed: int, cycles: int) -> list[Cycle]:
    async with one_worker_and_three(
        server, pages=PAGES, budget=BUDGET, warmup=WARMUP, seed=seed, folder=folder
    ) as next_cycle:
        return [await next_cycle() for _ in range(cycles)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cycles", type=int, default=25)
    options = parser.parse_args()
    met = True
    print("seed  freshness: one  three  spent: one   three  the three's shares")
    with Server() as server, tempfile.TemporaryDirectory() as folder:
        for seed in range(1, options.seeds + 1):
            cycles = asyncio.run(crawl_twice(server, folder, seed, options.cycles))
            fresh, spent, shares = (np.mean(part, axis=0) for part in zip(*cycles, strict=True))
            print(
                f"{seed:>4}  {fresh[0]:>14.3f}  {fresh[1]:.3f}  "
                f"{spent[0]:>10.1%}  {spent[1]:>6.1%}  {' '.join(f'{s:.2f}' for s in shares)}",
                flush=True,
            )
            met &= abs(fresh[1] - fresh[0]) <= FRESHNESS_TOLERANCE
            met &= abs(spent[1] - 1) <= BUDGET_TOLERANCE
    sys.exit(0 if met else "missed: freshness within 0.02 of one worker's, spend within 5%")


if __name__ == "__main__":
    main()
