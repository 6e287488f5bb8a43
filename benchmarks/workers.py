"""Three workers on PostgreSQL against one, on the same world over HTTP.

python -m benchmarks.workers [--seeds 3]
"""

import argparse
import asyncio
import sys
import tempfile

from tests.postgres import Server
from tests.workers.fleet import one_worker_and_three

PAGES, BUDGET, WARMUP, CYCLES = 300, 100, 10, 25
FRESHNESS_TOLERANCE, BUDGET_TOLERANCE = 0.02, 0.05


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    met = True
    size = {"pages": PAGES, "budget": BUDGET, "warmup": WARMUP, "cycles": CYCLES}
    seeds = range(1, parser.parse_args().seeds + 1)
    print("seed  freshness: one  three  spent: one   three  the three's shares")
    with Server() as server, tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            one, three, shares = asyncio.run(
                one_worker_and_three(server, **size, seed=seed, folder=folder)
            )
            spent = [crawl["requests"] / (PAGES * CYCLES) for crawl in (one, three)]
            print(
                f"{seed:>4}  {one['freshness']:>14.3f}  {three['freshness']:.3f}  "
                f"{spent[0]:>10.1%}  {spent[1]:>6.1%}  {' '.join(f'{s:.2f}' for s in shares)}",
                flush=True,
            )
            met &= abs(three["freshness"] - one["freshness"]) <= FRESHNESS_TOLERANCE
            met &= abs(spent[1] - 1) <= BUDGET_TOLERANCE
    sys.exit(0 if met else "missed: freshness within 0.02 of one worker's, spend within 5%")


if __name__ == "__main__":
    main()
