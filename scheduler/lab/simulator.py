"""The real planner in virtual time, where every request succeeds and takes no time."""

import math
from array import array
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from scheduler.core.advice import Adviser
from scheduler.core.once import once_settings
from scheduler.core.planner import Planner
from scheduler.core.snapshot import Floats
from scheduler.core.sorting import order_of
from scheduler.lab.once_runs import SimulatedCron
from scheduler.lab.sitemaps import SimulatedSitemaps, SitemapQuality
from scheduler.lab.truth import Ledger, Truth
from scheduler.lab.worlds import Events, World
from scheduler.one_thread import one_blas_thread
from scheduler.records import ALL_ARMS, Outcome, ProbeResult, Purpose, RunKind, Verdict, make
from scheduler.settings import PolicyName, Settings
from scheduler.units import DAY

_STAGE_EVENTS = 200_000  # changes and visits held in memory at once, or 4 for each page


class Forecast(NamedTuple):
    """The freshness that a plan expected."""

    time: float
    planned: float
    predicted: float


@dataclass(frozen=True, slots=True)
class ArmRun:
    """What one arm spent in a simulation, and how fresh its copies truly were."""

    truth: Truth
    requests: float  # over the whole run, with this arm's share of the probes
    forecasts: list[Forecast]


@dataclass(frozen=True, slots=True)
class Run:
    """The result of a simulation."""

    arms: list[ArmRun]
    probes: list[ProbeResult]  # of the whole run


def budget_of(world: World, settings: Settings) -> float:
    return settings.budget or world.pages / DAY


@one_blas_thread()
def run(
    world: World,
    settings: Settings,
    edges: ArrayLike,
    *,
    policies: Sequence[PolicyName] = (),
    known_rates: bool = False,
    last_modified: bool = False,
    sitemaps: SitemapQuality | None = None,
    once_every: float | None = None,
    progress: Callable[[float], None] | None = None,
    on_copies: Callable[[int, Events], None] | None = None,
    adviser: Adviser | None = None,
) -> Run:
    """Crawl from time 0, when every copy is fresh, to the last of the rising `edges`.

    The truth comes in blocks between the edges, so `(warmup, duration)` gives one block.
    Several `policies` run side by side as the arms of an A/B test. `progress` is told the share
    done, and `on_copies` each arm's visits, a batch at a time. With `once_every`, one policy runs
    with `--once` at that interval. An `adviser` looks at the first arm's plans.
    """
    edges = np.asarray(edges, dtype=np.float64)
    duration = float(edges[-1])
    crawl = _SimulatedCrawl(
        world,
        once_settings(settings) if once_every else settings,
        policies,
        world.known_rates(duration) if known_rates else None,
        last_modified,
        once_every,
    )
    crawl.planner.arms[0].runner.adviser = adviser
    if sitemaps:
        crawl.sitemaps = SimulatedSitemaps(world, sitemaps, settings.seed or 0, crawl.planner)
    pace = world.pace + crawl.planner.budget * len(crawl.arms)
    stages = math.ceil(duration * pace / max(_STAGE_EVENTS, 4 * world.pages))
    ends = np.linspace(0, duration, max(stages, 1) + 1)
    cuts = np.union1d(ends, edges)

    for start, end in zip(ends.tolist(), ends[1:].tolist(), strict=False):
        changes = world.changes(start, end)
        crawl.meet(changes)
        for step in np.linspace(start, end, 11)[1:].tolist():
            crawl.run_until(step)
            if progress:
                progress(step / duration)
        for index, arm in enumerate(crawl.arms):
            copies = arm.settle(changes, cuts[(cuts >= start) & (cuts <= end)])
            if on_copies:
                on_copies(index, copies)

    shared = crawl.shared_probes / len(crawl.arms)
    kept = np.searchsorted(cuts, edges)
    return Run(
        [ArmRun(arm.truth.regroup(kept), arm.visits + shared, arm.forecasts) for arm in crawl.arms],
        crawl.planner.take_probe_results(),
    )


class _TrueCopies:
    """The truth about one arm's copies, which its policy never sees."""

    def __init__(self, world: World) -> None:
        self.stale_from = array("d", [math.inf]) * world.pages  # as far as the changes are drawn
        self.pages, self.times = array("q"), array("d")  # visits that are not yet settled
        self.visits = 0
        self.truth = Truth.empty()
        self.forecasts: list[Forecast] = []
        self._ledger = Ledger(world.weight, fresh_at_start=True)

    def settle(self, changes: Events, edges: Floats) -> Events:
        copies = Events.of(self.pages, self.times)
        self.truth = self.truth.then(self._ledger.advance(changes, copies, edges))
        self.visits += len(self.pages)
        del self.pages[:], self.times[:]
        return copies


class _SimulatedCrawl:
    """Drives the planner, and answers its permits from a world's true changes."""

    def __init__(
        self,
        world: World,
        settings: Settings,
        policies: Sequence[PolicyName],
        known_rates: Floats | None,
        last_modified: bool,
        once_every: float | None,
    ) -> None:
        self.arms = [_TrueCopies(world) for _ in range(len(policies) or 1)]
        self.shared_probes = 0
        self.sitemaps: SimulatedSitemaps | None = None
        budget = budget_of(world, settings)
        ceiling = settings.ceiling(budget * len(self.arms))
        budget = min(budget, ceiling / len(self.arms))
        self.planner = Planner(
            settings,
            0.0,
            budget=budget,
            cycle=world.pages / budget,
            policies=policies,
            known_rates=known_rates,
            kind=RunKind.ONCE if once_every else RunKind.STEADY,
        )
        self._wake_at = self.planner.wake_at
        if once_every:
            self._wake_at = SimulatedCron(self.planner, once_every, self._note_gap).wake_at
        for _ in range(world.hosts):
            self.planner.add_host()
        self.planner.add_pages(world.host, world.weight, checked_at=0.0, urls=world.names)
        for page, date in enumerate(world.changed_at_start().tolist() if last_modified else ()):
            self.planner.note_date(page, date)
        self._last_modified = last_modified
        self._least_gap = 1 / ceiling
        self._now = 0.0
        # Page p's changes are _times[_offsets[p] : _offsets[p + 1]]: the latest of earlier
        # stages, those of this stage, and infinity.
        self._times, self._offsets = array("d"), array("q")
        self._latest = np.full(world.pages, -np.inf)

    def meet(self, changes: Events) -> None:
        """Take on the changes of the next stage."""
        pages = np.arange(len(self._latest))
        page, time = Events.join(
            Events(pages, self._latest), changes, Events(pages, np.full(len(pages), np.inf))
        )
        time = time[order_of(time, within=page)]
        offsets = np.append(0, np.cumsum(np.bincount(page)))
        self._times, self._offsets = array("d", time.tobytes()), array("q", offsets.tobytes())
        self._latest = time[offsets[1:] - 2]
        for arm in self.arms:
            stale_from = np.frombuffer(arm.stale_from)
            np.minimum(stale_from, time[offsets[:-1] + 1], out=stale_from)

    def run_until(self, end: float) -> None:
        planner, arms, times, offsets = self.planner, self.arms, self._times, self._offsets
        take, record, wake_at = planner.take, planner.record, self._wake_at
        check_in, least_gap, dated = planner.hosts.check_in, self._least_gap, self._last_modified
        changed, unchanged, read = Verdict.CHANGED, Verdict.UNCHANGED, Purpose.READ
        now = self._now
        while now < end:
            if now >= planner.replan_at:
                self._replan(now)
            allowed = now
            for permit in take(now, 1):
                page, host, index, purpose, _, _ = permit
                check_in(host, now)
                allowed = now + least_gap
                if index == ALL_ARMS:
                    self.shared_probes += 1
                    record(permit, self._probe_all(page, now))
                    continue
                arm = arms[index]
                if purpose is read and self.sitemaps:
                    arm.visits += 1
                    self.sitemaps.read(index, page, now)
                    continue
                arm.pages.append(page)
                arm.times.append(now)
                if arm.stale_from[page] > now:
                    record(permit, make(Outcome, (unchanged, now, None, None, None, False)))
                    continue
                coming = bisect_right(times, now, offsets[page], offsets[page + 1])
                arm.stale_from[page] = times[coming]
                age = now - times[coming - 1] if dated else None
                record(permit, make(Outcome, (changed, now, age, None, None, False)))
            now = wake_at(now)
            if planner.replan_at < now:
                now = planner.replan_at
            if now < allowed:
                now = allowed
        self._now = now

    def _probe_all(self, page: int, now: float) -> Outcome:
        stale = tuple(arm.stale_from[page] <= now for arm in self.arms)
        age = None
        if self._last_modified and any(stale):
            coming = bisect_right(self._times, now, self._offsets[page], self._offsets[page + 1])
            age = now - self._times[coming - 1]
        return Outcome(Verdict.UNCHANGED, now, age, stale)

    def _note_gap(self, start: float, freshness: float) -> None:
        self.arms[0].forecasts.append(Forecast(start, freshness, freshness))

    def _replan(self, now: float) -> None:
        for arm, made in zip(self.arms, self.planner.replan(now).arms, strict=True):
            if plan := made.plan:
                arm.forecasts.append(Forecast(now, plan.planned_freshness, plan.coming_freshness))
