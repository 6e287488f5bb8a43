"""The event loop's share of copying a million pages for a plan, with and without a `Copier`."""

import sys
import time
from array import array

from benchmarks.mock_crawl import judge
from scheduler.core.copying import Copier

PAGES, COLUMNS, PLANS = 1_000_000, 4, 5


def longest_copy(*, prepared: bool) -> float:
    columns = [array("d", [1.0]) * PAGES for _ in range(COLUMNS)]
    kept, longest = [], 0.0  # kept, so that each plan gets memory that is new to the process
    for _ in range(PLANS):
        copier = Copier(PAGES, COLUMNS) if prepared else Copier()
        start = time.thread_time()
        kept.append([copier.copy(column) for column in columns])
        longest = max(longest, time.thread_time() - start)
    return longest


def main() -> bool:
    plain, prepared = longest_copy(prepared=False), longest_copy(prepared=True)
    return judge(
        f"longest copy: {plain * 1e3:.0f} ms plain, {prepared * 1e3:.0f} ms into prepared memory "
        "(at most half)",
        prepared <= plain / 2,
    )


if __name__ == "__main__":
    sys.exit(not main())
