"""What one `run --once` leaves for the next: when it ran, and how fresh it left the copies."""

import logging
from functools import partial
from math import inf, isfinite

from scheduler.core.once import mean_between_runs
from scheduler.live.schedule.state import Schedule
from scheduler.live.threads import in_background
from scheduler.results.once import ONCE_FACT, OnceRuns, RunEnd, read_once_runs, usual_gap
from scheduler.units import DAY, format_duration
from store.facts import set_fact
from store.rows import CRAWL_ARM, Period
from store.run.writer import Writer

log = logging.getLogger("recrawl")

_RUNS_REMEMBERED = 8
_TOLERANCE = 1.1


class Rhythm:
    """Keeps the record of a crawl's `--once` runs, and stores the freshness between two of them."""

    def __init__(self, schedule: Schedule, writer: Writer) -> None:
        self._planner, self._clock, self._writer = schedule.planner, schedule.clock, writer
        self.began = schedule.clock.now()
        self._runs = OnceRuns([], 0.0, self.began, self.began, None)
        self._last_end: RunEnd | None = None

    @property
    def gap(self) -> float:
        return usual_gap(self._runs.starts) or min(self._planner.cycle, DAY)

    async def begin(self, budget: float | None, earning_since: float) -> None:
        """The pace is counted afresh when the budget is set to another."""
        runs = await in_background(partial(read_once_runs, self._writer.db))
        starts = [start for start in runs.starts if start < self.began] if runs else []
        if runs and runs.end and runs.end.time < self.began:
            self._last_end = runs.end
        if not runs or runs.budget != budget or runs.first > self.began:
            runs = OnceRuns([], budget, earning_since, self.began, None)
        await self._store(runs._replace(starts=[*starts, self.began][-_RUNS_REMEMBERED:], end=None))

    def warn_if_too_slow(self) -> None:
        """A page gets one visit a run, so no budget keeps an interval below the gap."""
        gap = usual_gap(self._runs.starts) or 0.0
        if gap > _TOLERANCE * (shortest := min(self._planner.sure.every.values(), default=inf)):
            log.warning(
                "runs come about every %s, too seldom for a sure interval of %s; start them more "
                "often, or leave out --once",
                format_duration(gap),
                format_duration(shortest),
            )

    def note_start(self) -> None:
        """With the first plan, which says how stale the copies have grown since the last run."""
        before, after, made = self._last_end, self._forecast(), self._planner.last_plan
        if before and after and made:
            exposure = made.arms[0].weight * (after.time - before.time)
            fresh = exposure * mean_between_runs(before.freshness, after.freshness)
            age = exposure * (before.age + after.age) / 2
            period = Period(CRAWL_ARM, before.time, after.time, exposure=exposure)
            # The plan for that time was to make no visit, and it was carried out.
            period.planned_sum = period.predicted_sum = fresh
            period.planned_age_sum = period.predicted_age_sum = age
            self._writer.submit(period)

    async def note_end(self) -> None:
        await self._store(self._runs._replace(end=self._forecast()))

    def _forecast(self) -> RunEnd | None:
        made = self._planner.last_plan
        plan = made and made.arms[0].plan
        if not made or not plan or not isfinite(plan.predicted_freshness + plan.predicted_age):
            return None
        return RunEnd(made.time, plan.predicted_freshness, plan.predicted_age)

    async def _store(self, runs: OnceRuns) -> None:
        self._runs = runs
        await in_background(partial(set_fact, self._writer.db, ONCE_FACT, runs._asdict()))
