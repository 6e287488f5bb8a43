"""Time and memory for `optimal` to restore a large crawl's history and to replan it.

It also watches, from another thread, for the longest that one call holds Python's lock.
"""

import argparse
import threading
import time
import tracemalloc
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from scheduler.core.learning.hints import PageHints
from scheduler.core.policy_runner import PolicyRunner
from scheduler.core.snapshot import Evidence, Floats, Indexes, Snapshot
from scheduler.one_thread import one_blas_thread
from scheduler.units import DAY

NOW, VISITS, GROUP = 1.8e9, 10, 20_000
RANDOM = np.random.default_rng(0)


def visits(page: Indexes, times: Floats, rate: Floats) -> Evidence:
    changed = RANDOM.random(len(page)) < -np.expm1(-rate[page] * DAY)
    unknown = np.full(len(page), np.nan)
    return Evidence(page, times, np.full(len(page), DAY), changed, unknown, unknown)


class Meter:
    """Counts only what happens inside `running`, and not the memory of its input."""

    def __init__(self) -> None:
        self.seconds = self.stall = self.peak = self.kept = 0.0
        self._clock = time.pthread_getcpuclockid(threading.get_ident())

    @contextmanager
    def running(self) -> Iterator[None]:
        done = threading.Event()
        watcher = threading.Thread(target=self._watch, args=(done,))
        before, _ = tracemalloc.get_traced_memory()
        tracemalloc.reset_peak()
        start = time.thread_time()
        watcher.start()
        yield
        self.seconds += time.thread_time() - start
        done.set()
        watcher.join()
        after, peak = tracemalloc.get_traced_memory()
        self.peak = max(self.peak, self.kept + peak - before)
        self.kept += after - before

    def _watch(self, done: threading.Event) -> None:
        last = time.clock_gettime(self._clock)
        while not done.wait(0.005):
            now = time.clock_gettime(self._clock)
            self.stall, last = max(self.stall, now - last), now


def measure(pages: int, hosts: int) -> str:
    host = np.arange(pages) * hosts // pages
    rate = RANDOM.gamma(0.25, 4 / DAY, pages)
    checked_at = NOW - RANDOM.random(pages) * DAY
    hints = PageHints()
    urls = [f"https://example.org/docs/{page // 50}/{page % 500}.html" for page in range(pages)]
    hints.add(range(pages), urls)
    replanner, meter = PolicyRunner("optimal", "freshness", hints=hints), Meter()
    for group in np.array_split(np.arange(pages), min(hosts, max(pages // GROUP, 1))):
        kept = min(VISITS, max(3_000_000 // len(group), 6))  # as a crawl limits one host's rows
        times = (checked_at[group, None] - np.arange(kept)[::-1] * DAY).ravel()
        history = visits(np.repeat(group, kept), times, rate)
        with meter.running():
            replanner.restore(group, host, history, NOW, DAY)
    restoring, meter.seconds = meter.seconds, 0

    # Every tenth host is too slow for its pages.
    caps = np.where(np.arange(hosts) % 10 == 9, 0.5, 100.0) * pages / hosts / DAY
    weight, active, rounds = np.ones(pages), np.ones(pages, bool), 4
    for now in NOW + np.arange(1, rounds + 1) * DAY / rounds:
        page = np.flatnonzero(checked_at + DAY <= now)
        checked_at[page] += DAY
        evidence = visits(page, checked_at[page], rate)
        columns = (host, weight, active, checked_at, caps, evidence)
        with meter.running():
            replanner.replan(Snapshot(now, DAY, pages / DAY, 10 * DAY, 0, 0, *columns))
    return (
        f"| {pages:,} | {hosts:,} | {restoring:.1f} s | {meter.seconds / rounds:.2f} s "
        f"| {meter.peak / 1e6:.0f} MB | {meter.stall * 1000:.0f} ms |"
    )


@one_blas_thread()  # as in a crawl
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=1_000_000)
    parser.add_argument("--hosts", type=int, nargs="+", default=[10_000, 1, 1_000_000])
    options = parser.parse_args()
    tracemalloc.start()
    print("| Pages | Hosts | Restore | Replan | Peak | Longest stall |\n" + "|---" * 6 + "|")
    for hosts in options.hosts:
        print(measure(options.pages, min(hosts, options.pages)), flush=True)


if __name__ == "__main__":
    main()
