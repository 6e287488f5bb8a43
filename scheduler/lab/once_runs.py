"""A crawl that runs with `--once` at fixed times, as from cron, in the simulator."""

from collections.abc import Callable
from math import inf

from scheduler.core.once import OnceRun, Step, mean_between_runs
from scheduler.core.planner import Planner
from scheduler.core.snapshot import Plan


class SimulatedCron:
    """Stands in for the planner's `wake_at`, so that permits are taken only during a run."""

    def __init__(
        self, planner: Planner, every: float, on_gap: Callable[[float, float], None]
    ) -> None:
        """`on_gap` is told when a run ended, and the model's freshness from then to the next."""
        self._planner, self._every, self._on_gap = planner, every, on_gap
        self._run: OnceRun | None = None
        self._starts_at = every
        self._ended_at, self._left_fresh = 0.0, 1.0

    def wake_at(self, now: float) -> float:
        wake = self._advance(now)
        self._planner.replan_at = inf  # plans are made when a run asks for one
        return wake

    def _advance(self, now: float) -> float:
        if self._run is None:
            if now < self._starts_at:
                return self._starts_at
            self._run = OnceRun(self._planner, now, now, self._every)
            fresh = mean_between_runs(self._left_fresh, self._replan(now).predicted_freshness)
            self._on_gap(self._ended_at, fresh)
        while (step := self._run.next_step(now, busy=False)) is Step.PLAN:
            self._replan(now)
        if step is Step.WAIT:
            return min(self._planner.wake_at(now), now + self._every / 100)
        self._run, self._ended_at = None, now
        self._left_fresh = self._replan(now).predicted_freshness
        while self._starts_at <= now:  # those that overlapped this one did nothing
            self._starts_at += self._every
        return self._starts_at

    def _replan(self, now: float) -> Plan:
        plan = self._planner.replan(now).arms[0].plan
        assert plan is not None
        return plan
