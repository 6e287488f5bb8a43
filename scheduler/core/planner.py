"""The planner decides what to fetch, and when. The live crawl and the simulator both drive it:

planner = Planner(settings, now, budget=budget, cycle=pages / budget)
host = planner.add_host()
planner.add_pages(hosts, weights, checked_at=now)
while now < end:
    if now >= planner.replan_at:
        planner.replan(now)
    for permit in planner.take(now):
        planner.release(permit, now, took)  # once the request has ended
        planner.record(permit, Outcome(verdict, now))
    now = min(planner.wake_at(now), planner.replan_at)

This file joins the parts, and has all that a driver may call. `permits.py` chooses the next
request, and `plan_job.py` makes a plan.
"""

from array import array
from collections.abc import Collection, Iterable, Sequence
from math import inf
from random import Random

import numpy as np

from scheduler.core.arm import Arm
from scheduler.core.copying import Copier
from scheduler.core.hosts import Hosts
from scheduler.core.learning.clock import PublishingHours
from scheduler.core.learning.columns import narrow
from scheduler.core.learning.hints import PageHints
from scheduler.core.pacer import Pacer
from scheduler.core.permits import PermitQueue
from scheduler.core.plan_job import ArmCopies, PlanJob, PlanResult
from scheduler.core.policy_runner import PolicyRunner
from scheduler.core.probes import Probes
from scheduler.core.signals.reads import NEVER_READ, NO_DOCUMENT
from scheduler.core.signals.scores import TrackRecord
from scheduler.core.snapshot import Floats, Indexes
from scheduler.records import (
    HostHealth,
    Permit,
    ProbeResult,
    ReadOutcome,
    Routine,
    RunKind,
    StoredCopy,
)
from scheduler.settings import PolicyName, Settings

MAX_INTERVAL_CYCLES = 10.0
_MAX_INTERVAL_ROUNDS = 3.0


class Planner:
    """Gives a permit for every request of a crawl, within the budget and each host's limits."""

    def __init__(
        self,
        settings: Settings,
        now: float,
        *,
        budget: float,
        cycle: float,
        policies: Sequence[PolicyName] = (),
        known_rates: Floats | None = None,
        last_probe: int = 0,
        kind: RunKind = RunKind.STEADY,
    ) -> None:
        """`budget` is for each arm. Several `policies` make an A/B test."""
        self._settings, self.kind = settings, kind
        self._known_rates = known_rates is not None
        seeds = Random(settings.seed)
        self.hosts = Hosts()
        self.probes = Probes(Random(seeds.random()), settings.probe_share, last_probe)
        self._host = array("i")
        self._host_copy = np.zeros(0, np.int64)
        self._weight = array("d")
        self._tracked = bytearray()
        self._hints = PageHints()
        self.arms = [
            Arm(
                settings,
                PolicyRunner(policy, settings.objective, known_rates, self._hints),
                self.hosts,
                self._host,
                self._tracked,
                Random(seeds.random()),
                Pacer(settings, now, accrues=kind in (RunKind.ONCE, RunKind.TICKETS)),
                now,
            )
            for policy in policies or [settings.policy]
        ]
        paced = settings.first_pass == "paced"
        permits = self.permits = PermitQueue(
            self.arms, self.hosts, self.probes, self._host, self._tracked, paced=paced, kind=kind
        )
        # Bound and not wrapped, since a simulation makes three of these calls for each visit.
        self.take, self.wake_at, self.ask = permits.take, permits.wake_at, permits.ask
        self.record, self.abandon, self.refund = permits.record, permits.abandon, permits.refund
        self.want_first, self.sure = permits.want_first, permits.sure
        self.replan_at = now
        self.last_plan: PlanResult | None = None
        self.set_budget(budget, cycle, now)

    # The budget

    def set_budget(
        self, budget: float, cycle: float, now: float, probe_rate: float | None = None
    ) -> None:
        """A worker that holds part of a crawl is given its share, and its share of the probes."""
        self.budget, self.cycle = budget, cycle
        if probe_rate is None:
            probe_rate = self._settings.probe_share * budget * len(self.arms)
        self.permits.cycle, self.permits.probe_rate = cycle, probe_rate
        self._configure_arms(now)

    def _configure_arms(self, now: float) -> None:
        made = self.last_plan
        # Where the hosts allow far less than the budget, ten cycles would leave a policy no choice.
        round_in_cycles = (
            self.budget * len(self.arms) / made.reachable if made and made.reachable else 0
        )
        cycles = max(MAX_INTERVAL_CYCLES, _MAX_INTERVAL_ROUNDS * round_in_cycles)
        default = inf if self._known_rates else cycles * self.cycle
        self.max_interval = self._settings.max_interval or default
        probe_rate = (made.probe_rate if made else self.permits.probe_rate) / len(self.arms)
        spare = float(made.contended) if made else 0.0
        for arm in self.arms:
            arm.cycle, arm.max_interval = self.cycle, self.max_interval
            arm.budget, arm.reads.cycle = self.budget, self.cycle
            arm.pacer.configure(now, self.budget, self.cycle, probe_rate, spare)

    def start(self, now: float, unspent: float, needed_reserve: float = 0.0) -> None:
        """Begin to earn, with what earlier runs of all the arms together have left."""
        unspent = self.sure.start(now, unspent)
        for arm in self.arms:
            arm.pacer.start(now, unspent / len(self.arms), needed_reserve)

    @property
    def needed_reserve(self) -> float:
        """How many requests each arm keeps back, so that a visit's further ones need not wait."""
        return max(arm.pacer.needed_reserve for arm in self.arms)

    # Hosts

    def add_host(self, delay: float | None = None, concurrency: int | None = None) -> int:
        delay = self._settings.host_delay if delay is None else delay
        return self.hosts.add(delay, concurrency or self._settings.host_concurrency)

    def release(self, permit: Permit, now: float, took: float | None = None) -> None:
        """Free the permit's host. `took` is the request's duration, or None if none was sent."""
        self.hosts.check_in(permit.host, now, took)

    def note_health(
        self, host: int, health: HostHealth, now: float, retry_after: float | None = None
    ) -> None:
        """Learn how a host is doing, which may pause it."""
        if health is HostHealth.FINE:
            self.hosts.answered(host)
        elif health is HostHealth.FAILED:
            self.hosts.failed(host, now, self.cycle)
        elif health is HostHealth.THROTTLED:
            self.hosts.throttled(host, now, self.cycle, retry_after)
        else:
            self.hosts.back_off(host, now, self.cycle)
        if self.hosts.paused_until[host] > now:
            self.permits.rows.call_off(host)

    def set_delay(self, host: int, delay: float, since: float) -> None:
        self.hosts.set_delay(host, delay, since)

    def put_off(self, host: int, until: float, *, pause: bool = False) -> None:
        """Give no permit for the host until then. A `pause` also counts as its being down."""
        (self.hosts.pause if pause else self.hosts.wait_until)(host, until)
        if pause:
            self.permits.rows.call_off(host)

    def paused_until(self, host: int) -> float:
        return self.hosts.paused_until[host]

    def set_waiting(self, host: int, waiting: bool) -> None:
        """A visit to the host has begun or ceased to wait, and meanwhile keeps its place there."""
        (self.hosts.keep_place if waiting else self.hosts.leave_place)(host)

    # Pages

    def add_pages(
        self,
        host: Indexes,
        weight: Floats,
        checked_at: float | None = None,
        urls: Sequence[str] | None = None,
    ) -> range:
        """With `checked_at`, every arm holds a copy from that time.

        Otherwise follow this with `want_first`, or with `load_copy` for each arm, for each page.
        The `urls` tell which pages are likely to be edited together.
        """
        start, count = len(self._host), len(host)
        self._host.frombytes(np.asarray(host, np.int32).tobytes())
        self._weight.frombytes(np.asarray(weight, np.float64).tobytes())
        self._hints.add(range(start, start + count), urls)
        self._tracked.extend(b"\1" * count)
        for arm in self.arms:
            arm.grow(count)
            if checked_at is not None:
                arm.checked_at[start:] = array("d", [checked_at]) * count
                arm.active[start:] = b"\1" * count
        self.replan_at = -inf
        return range(start, start + count)

    def expect_pages(self, count: int) -> None:
        """Make room at once for so many in all. Each growth would hold up the driver."""
        self._hints.add(range(count), None)

    def resume(self, runner: PolicyRunner) -> None:
        """Go on with the runner of an earlier run, whose hosts have been added in the same order.

        Its pages get their old indexes, and wait to be loaded. No others may have been added.
        """
        (arm,), host = self.arms, runner.hosts_of_pages
        vars(runner).update({name: getattr(arm.runner, name) for name in runner.UNSAVED})
        arm.runner, self._hints = runner, runner.hints
        self._hints.keep(len(host))
        self.add_pages(host, np.zeros(len(host)))
        self._tracked[:] = bytes(len(host))

    def note_date(self, page: int, modified_at: float) -> None:
        """When the page says that it last changed. Its age guides the first visits."""
        self._hints.modified_at[page] = modified_at

    def load_copy(self, arm: int, page: int, copy: StoredCopy) -> None:
        """Take up a copy from an earlier run. The next plan queues it."""
        self.arms[arm].load(page, copy)

    def load_sound_copies(
        self, pages: Indexes, weight: Floats, checked_at: Floats, interval: Floats
    ) -> None:
        """`track` and `load_copy` for many that are in no trouble. Not in an A/B test."""
        (arm,) = self.arms
        np.asarray(self._tracked)[pages] = np.asarray(arm.active)[pages] = True
        np.asarray(self._weight)[pages], np.asarray(arm.checked_at)[pages] = weight, checked_at
        np.asarray(arm.interval)[pages] = np.where(interval > 0, interval, self.cycle)
        self.replan_at = -inf

    def queue_overdue(self, pages: Iterable[int], now: float) -> None:
        """Let loaded pages go before there is a plan, if they are overdue. Not in an A/B test."""
        arm = self.arms[0]
        for page in pages if len(self.arms) == 1 else ():
            if arm.checked_at[page] + arm.interval[page] <= now:
                arm.requeue(page, now)

    def track(self, page: int, weight: float) -> None:
        """Give a page a new weight, or take it up again after `drop`."""
        if not self._tracked[page] or self._weight[page] != weight:
            self._tracked[page], self._weight[page] = True, weight
            self.replan_at = -inf

    def set_every(self, page: int, every: float | None, now: float) -> None:
        """Give a tracked page a sure interval, or none. Not in an A/B test."""
        if self.sure.set(page, every, now):
            self.replan_at = -inf

    def drop(self, page: int) -> None:
        self.sure.set(page, None, -inf)
        self._tracked[page] = False
        for arm in self.arms:
            arm.drop(page)
        self.replan_at = -inf

    def set_checks(self, pages: Collection[int]) -> None:
        """Visit these pages, and no others, as soon as their hosts allow and free of charge."""
        self.permits.checks.pages.intersection_update(pages)
        for page in pages:
            self.check(page)

    def check(self, page: int) -> None:
        self.permits.checks.add(page, self._host[page])

    def awaits_check(self, page: int) -> bool:
        return page in self.permits.checks.pages

    def drop_checks_of_hosts_down(self, now: float) -> list[int]:
        checks = self.permits.checks
        down = [host for host in checks.line.waiting if self.hosts.is_down(host, now)]
        return [page for host in down for page in checks.give_up(host)]

    def is_tracked(self, page: int) -> bool:
        return bool(self._tracked[page])

    def host_of(self, page: int) -> int:
        return self._host[page]

    def host_of_each_page(self) -> Indexes:
        """Not to be written to. Plans share one copy, since a page never changes its host."""
        if len(self._host_copy) < len(self._host):
            self._host_copy = narrow(np.array(self._host), len(self._host))
        return self._host_copy

    def timing(self, arm: int, page: int) -> tuple[float, float] | None:
        """A copy's planned interval and next visit. None unless it is being kept fresh."""
        copies = self.arms[arm]
        if not copies.active[page]:
            return None
        next_visit = copies.checked_at[page] if copies.busy[page] else copies.next_visit(page)
        return copies.interval[page], next_visit

    def publishing_hours(self, arm: int) -> dict[int, PublishingHours]:
        """Of the hosts that are found to keep any. Not while a plan is being made."""
        return self.arms[arm].runner.publishing_hours()

    def count_pages(self) -> tuple[int, int]:
        """Those that are tracked, and those of them whose copy is being kept fresh."""
        tracked, active = (
            np.frombuffer(one, np.bool_) for one in (self._tracked, self.arms[0].active)
        )
        return int(np.count_nonzero(tracked)), int(np.count_nonzero(active))

    def tracked_weight(self) -> float:
        return float(np.asarray(self._weight).sum(where=np.asarray(self._tracked).view(np.bool_)))

    @property
    def in_paced_first_pass(self) -> bool:
        return self.permits.in_paced_first_pass

    def take_probe_results(self) -> list[ProbeResult]:
        """Those since the last call."""
        results, self.probes.results = self.probes.results, []
        return results

    # Sources. Each arm has its own, and pays for its own reads.

    def heeds_signals(self, arm: int) -> bool:
        return self.arms[arm].runner.heeds_signals

    def add_source(self, arm: int, record: TrackRecord | None = None) -> int:
        """The planner keeps `record` up to date, so that a driver can store it."""
        return self.arms[arm].reads.add_source(record or TrackRecord())

    def add_document(
        self,
        arm: int,
        source: int,
        host: int,
        routine: Routine,
        read_at: float = NEVER_READ,
        index: int = NO_DOCUMENT,
    ) -> int:
        """Something to read, for which `take` will give permits. `index` is a document too."""
        self.permits.has_sources, self.replan_at = True, -inf
        document = self.arms[arm].reads.add(source, host, index, routine, read_at)
        if self.last_plan:  # before the first, it would take the turn that pages are waiting for
            self.arms[arm].reads.queue_by_routine(document, self.budget)
        return document

    def drop_document(self, arm: int, document: int) -> None:
        self.arms[arm].reads.drop(document)
        self.replan_at = -inf

    def list_pages(
        self,
        arm: int,
        document: int,
        pages: Iterable[int],
        signalled: Iterable[int] = (),
        unannounced: Iterable[int] = (),
    ) -> None:
        """The document dates these pages. A past run may have left some of them open."""
        if self.heeds_signals(arm):
            self.arms[arm].listings.add(document, pages)
            self.arms[arm].listings.restore(document, signalled, unannounced)

    def unlist_pages(self, arm: int, document: int, pages: Iterable[int]) -> None:
        self.arms[arm].listings.remove(document, pages)

    def unannounced(self, arm: int, document: int) -> list[int]:
        """The pages found changed without a signal. The document's next read may yet bring it."""
        return self.arms[arm].listings.unannounced(document)

    def read_interval(self, arm: int, document: int) -> float:
        return self.arms[arm].reads.interval[document]

    def read_sources_first(self, due_by: float = inf, began: float = inf) -> None:
        """Once there is a plan: have the documents that are due by then read before any page."""
        self.permits.reads_lead = True
        for arm in self.arms:
            arm.reads.hurry(due_by, began)

    def abandon_read(self, permit: Permit) -> None:
        self.arms[permit.arm].reads.give_back(permit.page)

    def record_read(self, arm: int, document: int, outcome: ReadOutcome) -> None:
        """End a read. A source that pushes its news needs no permit for this."""
        self.arms[arm].record_read(document, outcome)

    # Plans

    def copier(self, *, learn: bool) -> Copier:
        """One that is ready for `begin_replan`. Any thread may call this."""
        for_an_arm = 1 + (not learn) + (self._settings.order != "fixed")
        return Copier(len(self._host), 1 + for_an_arm * len(self.arms))

    def begin_replan(
        self, now: float, *, learn: bool = True, copier: Copier | None = None
    ) -> PlanJob:
        """The work of replanning, to `run` anywhere and then `install`, one at a time.

        Without `learn`, pages keep the intervals that they were loaded with.
        """
        self.replan_at = inf
        copier = copier or Copier()
        for arm in self.arms:
            arm.pacer.advance(now)
        return PlanJob(
            now=now,
            cycle=self.cycle,
            budget=self.budget,
            max_interval=self.max_interval,
            probe_share=self._settings.probe_share,
            probe_rate=self.permits.probe_rate,
            hosts=self.hosts,
            caps=self.hosts.caps(),
            host=self.host_of_each_page(),
            weight=copier.copy(self._weight),
            tracked=np.frombuffer(self._tracked, dtype=np.bool_).copy(),
            arms=[arm.plan_input(copier, now, learn=learn) for arm in self.arms],
            sure=self.sure.intervals(),
        )

    def install(self, made: PlanResult, now: float) -> None:
        self.last_plan = made
        for arm, arm_plan in zip(self.arms, made.arms, strict=True):
            arm.install(arm_plan, now)
            valid_for = arm_plan.plan.valid_for if arm_plan.plan else 0.0
            self.replan_at = min(self.replan_at, made.time + valid_for)
        self.probes.configure(made.probe_rate, made.probe_weights, now)
        self._configure_arms(now)

    def shed_plan(self) -> None:
        """Free the installed plan's columns, if the driver has read them. Its figures stay."""
        made = self.last_plan.arms if self.last_plan else []
        for number, arm_plan in enumerate(made):
            made[number] = arm_plan.without_columns()
            self.arms[number].plan = made[number].plan

    def replan(self, now: float) -> PlanResult:
        made = self.begin_replan(now).run()
        self.install(made, now)
        return made

    def begin_replay(self, hosts: Collection[int], copier: Copier) -> list[ArmCopies]:
        """For each arm, whose runner is to learn these hosts' visits from their stored history."""
        for arm in self.arms:
            arm.forget_evidence(hosts)
        return [
            ArmCopies(arm.runner, copier.copy(arm.checked_at), np.array(arm.active, np.bool_))
            for arm in self.arms
        ]
