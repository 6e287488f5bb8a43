"""What a run has spent and measured: counted as it happens, and stored as periods."""

from collections import Counter
from itertools import cycle
from math import isnan

import numpy as np

from scheduler.core.plan_job import ArmPlan, PlanResult
from scheduler.live.progress import Progress
from scheduler.live.schedule.state import Schedule
from scheduler.measure.freshness import measured_freshness
from scheduler.records import Permit, ProbeResult, Purpose
from scheduler.results.values import finite
from scheduler.units import DAY
from store.rows import CALIBRATION_BINS, CRAWL_ARM, HostUpdate, Period, Probe
from store.run.writer import Writer

_SHORTEST_PERIOD, _BUSY_PERIOD, _IDLE_PERIOD = 0.2, 1.0, 5.0
_HOST_COUNTS_EVERY = 5.0  # with many hosts, each count is a row to update


class RunCounts:
    """Counts requests, changes and probes, for the whole run and for each arm's open period."""

    def __init__(self, arm_ids: list[int], now: float) -> None:
        self._periods = [Period(arm, now, now) for arm in arm_ids]
        self._shared_turns = cycle(range(len(arm_ids)))
        self._plans: list[ArmPlan] = []
        self._started = self._until = now
        self._host_requests: Counter[int] = Counter()
        self._host_errors: Counter[int] = Counter()
        # For the whole run, of all arms:
        self.requests = self.paid = self.errors = self.changes = self.visits = 0
        self.probes: Counter[bool | None] = Counter()  # by whether the copy was fresh

    def request(self, permit: Permit, status: int, *, failed: bool, rendering: int = 0) -> None:
        self.requests += 1
        self._host_requests[permit.host] += 1
        if failed:
            self.errors += 1
            self._host_errors[permit.host] += 1
        period = self._periods[max(permit.arm, 0)]
        if permit.arm < 0 and permit.purpose is Purpose.OTHER:
            # Dealt out in turn, since they could not be told from the first arm's own later.
            period = self._periods[next(self._shared_turns)]
        if permit.purpose is Purpose.REVISIT:
            self.visits += 1
            period.visit_requests += 1
        elif permit.purpose is Purpose.CHECK:
            period.visit_requests += 1
            period.check_requests += 1
        elif permit.purpose is Purpose.FIRST:
            period.first_requests += 1
        elif permit.purpose is Purpose.PROBE:
            period.probe_requests += 1
        else:
            period.other_requests += 1
        self.paid += permit.paid
        period.paid_requests += permit.paid
        period.not_modified += status == 304
        period.errors += failed
        period.render_requests += rendering

    def change(self, arm: int) -> None:
        self.changes += 1
        self._periods[arm].changes += 1

    def probe(self, result: ProbeResult) -> None:
        self.probes[result.fresh] += 1
        period = self._periods[result.arm]
        if result.fresh is None:
            period.probes_unknown += 1
        elif result.fresh:
            period.probes_fresh += 1
        else:
            period.probes_stale += 1
            period.age_low_sum += result.age_low
            period.age_high_sum += result.age_high

    def planned(self, made: PlanResult, now: float) -> None:
        self._advance(now)
        self._plans = made.arms
        for period, arm in zip(self._periods, made.arms, strict=True):
            if arm.plan is not None and len(arm.evidence.page):
                _calibrate(period, arm)

    def skip(self, seconds: float) -> None:
        """The crawler was not running for that long."""
        self._started += seconds
        self._until += seconds

    def running_time(self, now: float) -> float:
        return now - self._started

    def close(self, now: float, *, report_covered: bool) -> list[Period]:
        self._advance(now)
        closed, self._periods = self._periods, [Period(p.arm, now, now) for p in self._periods]
        for period in closed:
            period.ended_at = now
            period.covered *= report_covered
        return closed

    def take_host_counts(self) -> list[tuple[int, int, int]]:
        """Each host that was asked since the last call, with its requests and its errors."""
        requests, errors = self._host_requests, self._host_errors
        self._host_requests, self._host_errors = Counter(), Counter()
        return [(host, count, errors[host]) for host, count in requests.items()]

    def _advance(self, now: float) -> None:
        seconds = max(now - self._until, 0.0)
        self._until = now
        for period in self._periods:
            period.covered += seconds
        for period, arm in zip(self._periods, self._plans, strict=False):
            plan, exposure = arm.plan, arm.weight * seconds
            if plan and exposure and not isnan(plan.planned_freshness + plan.coming_freshness):
                period.exposure += exposure
                period.planned_sum += exposure * plan.planned_freshness
                period.predicted_sum += exposure * plan.coming_freshness
                period.planned_age_sum += exposure * plan.planned_age
                period.predicted_age_sum += exposure * plan.coming_age


class StatisticsWriter:
    """Stores a run's counts and probes every second or so, and reports its progress."""

    def __init__(
        self, schedule: Schedule, counts: RunCounts, writer: Writer, covered_before: float
    ) -> None:
        self._schedule, self._counts, self._writer = schedule, counts, writer
        self._covered_before = covered_before  # seconds that earlier runs lasted
        self._written_at = self._hosts_written_at = schedule.clock.now()
        self._requests_written = 0

    def write_if_due(self) -> None:
        planner, clock, *_ = self._schedule
        self._counts.skip(clock.catch_up())
        busy = self._counts.requests > self._requests_written
        length = min(planner.cycle / 2, _BUSY_PERIOD) if busy else _IDLE_PERIOD
        if clock.now() >= self._written_at + max(length, _SHORTEST_PERIOD):
            self.write(last=False)

    def write(self, *, last: bool) -> None:
        planner, clock, pages, hosts, membership = self._schedule
        now, counts, results = clock.now(), self._counts, planner.take_probe_results()
        for result in results:
            counts.probe(result)
        periods = counts.close(now, report_covered=membership.leader)
        started = now - counts.running_time(now) - self._covered_before
        probes = [
            Probe(
                pages.arm_ids[result.arm],
                result.number,
                result.time - started,
                pages.page_ids[result.page],
                result.fresh,
                result.age_low,
                result.age_high,
            )
            for result in results
            if pages.arm_ids[result.arm] != CRAWL_ARM
        ]
        self._writer.submit_all([*periods, *probes])
        self._written_at, self._requests_written = now, counts.requests
        if last or now >= self._hosts_written_at + _HOST_COUNTS_EVERY:
            self._writer.submit_all(
                HostUpdate(hosts.ids[host], requests, errors)
                for host, requests, errors in counts.take_host_counts()
            )
            self._hosts_written_at = now

    def progress(self, budget: float) -> Progress:
        planner, clock, pages, *_ = self._schedule
        counts, (tracked, kept_fresh) = self._counts, planner.count_pages()
        fresh, stale, unknown = (counts.probes[score] for score in (True, False, None))
        measured = measured_freshness(fresh, stale, unknown) if fresh + stale else None
        plan = planner.last_plan.arms[0].plan if planner.last_plan else None
        predicted = plan.predicted_freshness if plan else None
        return Progress(
            elapsed_s=counts.running_time(clock.now()),
            pages=tracked,
            copies=kept_fresh,
            budget_per_day=budget * DAY,
            requests=counts.requests,
            errors=counts.errors,
            changes=counts.changes,
            probes=(fresh + stale) // len(pages.arm_ids),
            predicted=None if predicted is None or isnan(predicted) else predicted,
            measured=measured.freshness if measured else None,
            low=measured.low if measured else None,
            high=measured.high if measured else None,
            next_probe_s=finite(max(planner.probes.next_at - clock.now(), 0.0)),
        )


def _calibrate(period: Period, arm: ArmPlan) -> None:
    assert arm.plan is not None
    known = ~np.isnan(arm.plan.change_chance)
    chance, changed = arm.plan.change_chance[known], arm.evidence.changed[known]
    bins = np.clip((chance * CALIBRATION_BINS).astype(np.int64), 0, CALIBRATION_BINS - 1)
    table = np.stack([np.bincount(bins, w, CALIBRATION_BINS) for w in (None, chance, changed)], 1)
    period.calibration = (table + np.array(period.calibration or 0)).tolist()
