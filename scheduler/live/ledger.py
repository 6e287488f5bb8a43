"""Writes down what the run has spent and measured."""

from collections.abc import Sequence
from math import isnan

from scheduler.core.planner import Planner
from scheduler.live.clock import Clock
from scheduler.live.progress import Progress
from scheduler.live.schedule.hosts import HostBook
from scheduler.live.schedule.pages import Roster
from scheduler.live.tally import Tally
from scheduler.measure.freshness import measured_freshness
from scheduler.units import DAY
from store.rows import CRAWL_ARM, Probe
from store.run.writer import Writer

_SHORTEST_PERIOD, _BUSY_PERIOD, _IDLE_PERIOD = 0.2, 1.0, 5.0
_HOST_COUNTS_EVERY = 5.0  # with many hosts, each count is a row to update


class Ledger:
    def __init__(
        self,
        arm_ids: Sequence[int],
        planner: Planner,
        roster: Roster,
        hosts: HostBook,
        tally: Tally,
        writer: Writer,
        clock: Clock,
        covered_before: float,
    ) -> None:
        self._arm_ids, self._planner, self._roster, self._hosts = arm_ids, planner, roster, hosts
        self._tally, self._writer, self._clock = tally, writer, clock
        self._covered_before = covered_before
        self._written_at = self._hosts_written_at = clock.now()
        self._requests_written = 0

    def keep_up(self, *, leader: bool) -> None:
        busy = self._tally.requests > self._requests_written
        length = min(self._planner.cycle / 2, _BUSY_PERIOD) if busy else _IDLE_PERIOD
        if self._clock.now() >= self._written_at + max(length, _SHORTEST_PERIOD):
            self.write(leader=leader, last=False)

    def write(self, *, leader: bool, last: bool) -> None:
        now, tally = self._clock.now(), self._tally
        results, self._planner.probes.results = self._planner.probes.results, []
        for result in results:
            tally.probe(result)
        periods = tally.close(now, report_covered=leader)
        started = now - tally.running_time(now) - self._covered_before
        probes = [
            Probe(
                self._arm_ids[result.arm],
                result.number,
                result.time - started,
                self._roster.page_ids[result.page],
                result.fresh,
                result.age_low,
                result.age_high,
            )
            for result in results
            if self._arm_ids[result.arm] != CRAWL_ARM
        ]
        self._writer.submit_all([*periods, *probes])
        self._written_at, self._requests_written = now, tally.requests
        if last or now >= self._hosts_written_at + _HOST_COUNTS_EVERY:
            self._writer.submit_all(self._hosts.unsaved_counts())
            self._hosts_written_at = now

    def progress(self, budget: float) -> Progress:
        tally, arm = self._tally, self._planner.arms[0]
        fresh, stale, unknown = (tally.probes[score] for score in (True, False, None))
        measured = measured_freshness(fresh, stale, unknown) if fresh + stale else None
        predicted = arm.plan.predicted_freshness if arm.plan else None
        return Progress(
            elapsed_s=tally.running_time(self._clock.now()),
            pages=self._planner.tracked.count(1),
            copies=arm.active.count(1),
            budget_per_day=budget * DAY,
            requests=tally.requests,
            errors=tally.errors,
            changes=tally.changes,
            probes=(fresh + stale) // len(self._arm_ids),
            predicted=None if predicted is None or isnan(predicted) else predicted,
            measured=measured.freshness if measured else None,
            low=measured.low if measured else None,
            high=measured.high if measured else None,
        )
