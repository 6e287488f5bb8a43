"""What each arm has spent and measured since it was last written down."""

from collections import Counter
from itertools import cycle
from math import isnan

import numpy as np

from scheduler.core.plan_job import ArmPlan, Replanned
from scheduler.records import ProbeResult, Purpose, Visit
from store.rows import CALIBRATION_BINS, Period


class Tally:
    def __init__(self, arm_ids: list[int], now: float) -> None:
        self._periods = [Period(arm, now, now) for arm in arm_ids]
        self._errand_turns = cycle(range(len(arm_ids)))
        self._plans: list[ArmPlan] = []
        self._started = self._until = now
        # For the whole run, of all arms:
        self.requests = self.errors = self.changes = 0
        self.probes: Counter[bool | None] = Counter()  # by whether the copy was fresh

    def request(self, turn: Visit, status: int, failed: bool) -> None:
        self.requests += 1
        self.errors += failed
        period = self._periods[max(turn.arm, 0)]
        if turn.arm < 0 and turn.purpose is Purpose.ERRAND:
            # Dealt out in turn, since they could not be told from the first arm's own later.
            period = self._periods[next(self._errand_turns)]
        if turn.purpose is Purpose.REVISIT:
            period.visit_requests += 1
        elif turn.purpose is Purpose.FIRST:
            period.first_requests += 1
        elif turn.purpose is Purpose.PROBE:
            period.probe_requests += 1
        else:
            period.other_requests += 1
        period.paid_requests += turn.paid
        period.not_modified += status == 304
        period.errors += failed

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

    def planned(self, made: Replanned, now: float) -> None:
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

    def _advance(self, now: float) -> None:
        seconds = max(now - self._until, 0.0)
        self._until = now
        for period in self._periods:
            period.covered += seconds
        for period, arm in zip(self._periods, self._plans, strict=False):
            plan, exposure = arm.plan, arm.weight * seconds
            if plan and exposure and not isnan(plan.planned_freshness + plan.predicted_freshness):
                period.exposure += exposure
                period.planned_sum += exposure * plan.planned_freshness
                period.predicted_sum += exposure * plan.predicted_freshness
                period.planned_age_sum += exposure * plan.planned_age
                period.predicted_age_sum += exposure * plan.predicted_age


def _calibrate(period: Period, arm: ArmPlan) -> None:
    assert arm.plan is not None
    known = ~np.isnan(arm.plan.change_chance)
    chance, changed = arm.plan.change_chance[known], arm.evidence.changed[known]
    bins = np.clip((chance * CALIBRATION_BINS).astype(np.int64), 0, CALIBRATION_BINS - 1)
    table = np.stack([np.bincount(bins, w, CALIBRATION_BINS) for w in (None, chance, changed)], 1)
    period.calibration = (table + np.array(period.calibration or 0)).tolist()
