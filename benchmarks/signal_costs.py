"""Two checks with signals on: the time to plan for a million pages, and the probes' coverage."""

import time
from math import inf

import numpy as np

from benchmarks.mock_crawl import judge, run_checks
from scheduler.core.planner import Planner
from scheduler.core.signals.scores import Score, TrackRecord
from scheduler.lab import simulator
from scheduler.lab.sitemaps import SitemapQuality
from scheduler.lab.worlds import gamma_world
from scheduler.measure.freshness import measured_freshness
from scheduler.one_thread import one_blas_thread
from scheduler.records import Outcome, Purpose, ReadOutcome, Routine, Verdict
from scheduler.settings import Settings
from scheduler.units import DAY

PAGES, HOSTS, RUNS = 1_000_000, 1000, 1600


@one_blas_thread()  # as in a crawl
def plan() -> bool:
    """Each page is in a trusted sitemap, and a twentieth of them have a signal."""
    settings = Settings(host_delay=0, probe_share=0, seed=0)
    planner = Planner(settings, 0.0, budget=PAGES / DAY, cycle=DAY)
    size, random = PAGES // HOSTS, np.random.default_rng(0)
    for _ in range(HOSTS):
        host = planner.add_host()
        pages = planner.add_pages(np.full(size, host), np.ones(size), checked_at=0.0)
        source = planner.add_source(0, TrackRecord(Score(90, 10), Score(90, 10)))
        planner.list_pages(0, planner.add_document(0, source, host, Routine(1, inf), 0.0), pages)
    planner.replan(0.0)
    for now in np.arange(1.0, 2000.0, 0.25).tolist():
        for permit in planner.take(now):
            planner.release(permit, now, 0.0)
            if permit.purpose is Purpose.READ:
                planner.record_read(0, permit.page, ReadOutcome(now))
            else:
                verdict = Verdict.CHANGED if random.random() < 0.01 else Verdict.UNCHANGED
                planner.record(permit, Outcome(verdict, now))
    for host in range(HOSTS):
        moves = [(page, inf) for page in range(host * size, (host + 1) * size, 20)]
        planner.record_read(0, host, ReadOutcome(2000.0, moves))
    planner.replan(2000.0)
    started = time.process_time()
    planner.replan(2001.0)
    took = time.process_time() - started
    return judge(f"a plan for {PAGES:,} listed pages takes {took:.2f} s (at most 2)", took <= 2)


def coverage() -> bool:
    covered = 0
    for seed in range(RUNS):
        settings = Settings(budget=60, max_rate=1e9, host_delay=0, probe_share=0.3, seed=seed)
        world = gamma_world(60, 0.5, 1.5, seed=seed)
        run = simulator.run(world, settings, (3, 12), sitemaps=SitemapQuality(0.7, 0.7))
        scores = [probe.fresh for probe in run.probes if probe.time >= 3]
        measured = measured_freshness(scores.count(True), scores.count(False), 0)
        covered += measured.low <= run.arms[0].truth.freshness <= measured.high
    # An interval that covers 95% does worse than this once in 90 times.
    return judge(f"the 95% interval held the truth in {covered} of {RUNS} runs", covered >= 1500)


if __name__ == "__main__":
    run_checks(__doc__, {"plan": plan, "coverage": coverage})
