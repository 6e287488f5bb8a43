"""The planner decides what to fetch, and when. The live crawl and the simulator both drive it:

planner = Planner(settings, now, budget=budget, cycle=pages / budget)
host = planner.add_host()
planner.add_pages(hosts, weights, checked_at=now)
while now < end:
    if now >= planner.replan_at:
        planner.replan(now)
    for visit in planner.take(now):
        planner.hosts.check_in(visit.host, now)
        planner.record(visit, Outcome(verdict, now))
    now = min(planner.wake_at(now), planner.replan_at)
"""

from array import array
from collections import deque
from collections.abc import Sequence
from math import inf, isnan, nextafter
from random import Random

import numpy as np

from scheduler.core.arm import Arm
from scheduler.core.copying import Copier
from scheduler.core.hosts import Hosts
from scheduler.core.plan_job import Replanned, Replanning
from scheduler.core.policy_runner import Replanner
from scheduler.core.probes import Probes
from scheduler.core.queues import Line
from scheduler.core.snapshot import Floats, Indexes
from scheduler.records import Observation, Outcome, Purpose, Verdict, Visit, make
from scheduler.settings import PolicyName, Settings

ALL_ARMS = -1  # the arm of a request that serves them all, and that they pay for together
MAX_INTERVAL_CYCLES = 10.0
_MAX_INTERVAL_ROUNDS = 3.0

_REVISIT = Purpose.REVISIT


class Planner:
    def __init__(
        self,
        settings: Settings,
        now: float,
        *,
        budget: float,
        cycle: float,
        policies: Sequence[PolicyName] = (),
        known_rates: Floats | None = None,
    ) -> None:
        """`budget` is for each arm. Several `policies` make an A/B test."""
        self._settings = settings
        self._known_rates = known_rates is not None
        self._paced = settings.first_pass == "paced"
        seeds = Random(settings.seed)
        self.hosts = Hosts()
        self.probes = Probes(Random(seeds.random()), settings.probe_share)
        self.host = array("q")
        self.weight = array("d")
        self.tracked = bytearray()
        self.arms = [
            Arm(
                settings,
                Replanner(policy, settings.objective, known_rates),
                self.hosts,
                self.host,
                self.tracked,
                Random(seeds.random()),
                now,
            )
            for policy in policies or [settings.policy]
        ]
        self._turns = list(enumerate(self.arms))
        self._firsts: Line[int] = Line(self.hosts)
        self._urgent: Line[Visit] = Line(self.hosts, urgent=True)  # probes and errands, paid for
        self._unpaid: deque[Visit] = deque()
        self._firsts_lead = False
        self._behind_visit: dict[int, Visit] = {}  # probes of pages that are being visited
        if not self._paced:
            for arm in self.arms:
                arm.queue.yields_to = self._firsts.waiting
        self.replan_at = now
        self.replanned: Replanned | None = None
        self.set_budget(budget, cycle, now)

    def set_budget(
        self, budget: float, cycle: float, now: float, probe_rate: float | None = None
    ) -> None:
        """A worker that holds part of a crawl is given its share, and its share of the probes."""
        self.budget, self.cycle = budget, cycle
        if probe_rate is None:
            probe_rate = self._settings.probe_share * budget * len(self.arms)
        self._probe_rate = probe_rate
        self._configure_arms(now)

    def _configure_arms(self, now: float) -> None:
        made = self.replanned
        # Where the hosts allow far less than the budget, ten cycles would leave a policy no choice.
        round_in_cycles = (
            self.budget * len(self.arms) / made.reachable if made and made.reachable else 0
        )
        cycles = max(MAX_INTERVAL_CYCLES, _MAX_INTERVAL_ROUNDS * round_in_cycles)
        default = inf if self._known_rates else cycles * self.cycle
        self.max_interval = self._settings.max_interval or default
        probe_rate = (made.probe_rate if made else self._probe_rate) / len(self.arms)
        spare = float(made.contended) if made else 0.0
        for arm in self.arms:
            arm.cycle, arm.max_interval = self.cycle, self.max_interval
            arm.pacer.configure(now, self.budget, self.cycle, probe_rate, spare)

    def add_host(self, delay: float | None = None, concurrency: int | None = None) -> int:
        delay = self._settings.host_delay if delay is None else delay
        return self.hosts.add(delay, concurrency or self._settings.host_concurrency)

    def add_pages(self, host: Indexes, weight: Floats, checked_at: float | None = None) -> range:
        """With `checked_at`, every arm holds a copy from that time.

        Otherwise follow this with `want_first` or with each arm's `load`, for each page.
        """
        start, count = len(self.host), len(host)
        self.host.frombytes(np.asarray(host, np.int64).tobytes())
        self.weight.frombytes(np.asarray(weight, np.float64).tobytes())
        self.tracked.extend(b"\1" * count)
        for arm in self.arms:
            arm.grow(count)
            if checked_at is not None:
                arm.checked_at[start:] = array("d", [checked_at]) * count
                arm.active[start:] = b"\1" * count
        self.replan_at = -inf
        return range(start, start + count)

    def want_first(self, page: int) -> None:
        self._firsts.push(self.host[page], page)

    @property
    def in_paced_first_pass(self) -> bool:
        return self._paced and bool(self._firsts.waiting)

    def track(self, page: int, weight: float) -> None:
        """Give a page a new weight, or take it up again after `drop`."""
        if not self.tracked[page] or self.weight[page] != weight:
            self.tracked[page], self.weight[page] = True, weight
            self.replan_at = -inf

    def drop(self, page: int) -> None:
        self.tracked[page] = False
        for arm in self.arms:
            arm.drop(page)
        self.replan_at = -inf

    def hasten(self, page: int, now: float) -> None:
        """Bring a visit forward, on a trusted hint that the page has changed."""
        for arm in self.arms:
            if arm.active[page] and not arm.busy[page] and isnan(arm.retry_at[page]):
                arm.hold(page, min(now, arm.checked_at[page]))

    def ask_turn(self, ticket: int, host: int, arm: int, now: float, *, paid: bool) -> None:
        """Queue an errand. `take` returns it, with the ticket as its page."""
        errand = Visit(ticket, host, arm, Purpose.ERRAND, now, paid)
        if paid:
            self._unpaid.append(errand)
        else:
            self._urgent.push(host, errand)

    def take(self, now: float, limit: int = 1 << 30) -> list[Visit]:
        """Up to `limit` requests to send now. Their hosts are checked out."""
        visits: list[Visit] = []
        for arm in self.arms:
            arm.pacer.advance(now)
            if arm.holds:
                arm.release_holds(now)
        unspent = arm.pacer.tokens > arm.pacer.overflow
        while self.probes.next_at <= now:
            self._draw_probe(now)
        while self._unpaid and self._affordable(self._unpaid[0].arm):
            errand = self._unpaid.popleft()
            self._charge(errand.arm, 1)
            self._urgent.push(errand.host, errand)
        if self._urgent.waiting:
            self._take_urgent(now, limit, visits)
        if self._firsts.waiting:
            # Free first copies and revisits take turns at scarce connections.
            self._firsts_lead = self._paced or not self._firsts_lead
            if self._firsts_lead:
                self._take_firsts(now, limit, visits)
        if not self._unpaid and not (self._paced and self._firsts.peek(now) < inf):
            self._take_revisits(now, limit, visits)
        if not self._paced and self._firsts.waiting:
            self._take_firsts(now, limit, visits)
        if self._probe_rate:
            self.probes.note_take(len(visits), len(visits) >= limit and unspent)
        return visits

    def _take_revisits(self, now: float, limit: int, visits: list[Visit]) -> None:
        hosts, turns = self.hosts, self._turns
        shared = len(turns) > 1
        for index, arm in turns:
            pacer, queue = arm.pacer, arm.queue
            while pacer.tokens >= pacer.enough and len(visits) < limit:
                due = queue.peek(now)
                if due > now and (due == inf or pacer.tokens < pacer.full):
                    break
                host, page = queue.host, arm.take(due, now)
                pacer.tokens -= 1
                hosts.free[host] -= 1
                if shared and hosts.delay[host]:
                    # Each arm has an equal share of the host, whatever the others want of it.
                    others = (len(turns) - 1) * (hosts.delay[host] + hosts.latency[host])
                    queue.not_before[host] = now + hosts.delay[host] + others
                purpose = Purpose.FIRST if isnan(arm.checked_at[page]) else _REVISIT
                visits.append(make(Visit, (page, host, index, purpose, now, True)))
        if shared and visits:
            # Whoever was served first waits longest for the next scarce connection.
            served = visits[0].arm
            turns.sort(key=lambda turn: turn[0] == served)

    def _take_firsts(self, now: float, limit: int, visits: list[Visit]) -> None:
        while len(visits) < limit and self._firsts.peek(now) < inf:
            if self._paced and not self._affordable(ALL_ARMS):
                return
            host, page = self._firsts.host, self._firsts.pop()
            first = self.arms[0]
            if self.tracked[page] and not first.busy[page] and isnan(first.checked_at[page]):
                first.take_out_of_turn(page)
                self._charge(ALL_ARMS, self._paced)
                self.hosts.free[host] -= 1
                visits.append(Visit(page, host, ALL_ARMS, Purpose.FIRST, now, self._paced))

    def _take_urgent(self, now: float, limit: int, visits: list[Visit]) -> None:
        while len(visits) < limit and self._urgent.peek(now) < inf:
            visit = self._urgent.pop()
            if visit.purpose is Purpose.PROBE:
                if not self.tracked[visit.page]:
                    del self.probes.pending[visit.page]
                    continue
                if len(self.arms) == 1:
                    if self.arms[0].busy[visit.page]:
                        self._behind_visit[visit.page] = visit
                        continue
                    self.arms[0].take_out_of_turn(visit.page)
            self.hosts.free[visit.host] -= 1
            visits.append(visit._replace(time=now))

    def _draw_probe(self, now: float) -> None:
        # Every reason to pass over a draw is blind to whether the copy is fresh.
        page, cost = self.probes.draw(), 1 / len(self.arms)
        if page in self.probes.pending or not all(
            arm.active[page] and arm.pacer.can_probe(cost) for arm in self.arms
        ):
            return
        if not self.probes.has_room():
            return
        host = self.host[page]
        patience = max(self.cycle / 4, 4 * (self.hosts.delay[host] + self.hosts.latency[host]))
        self.probes.begin(page, now, now + patience, [arm.checked_at[page] for arm in self.arms])
        if self.hosts.paused_until[host] > now + patience:
            self.probes.finish(page, Outcome(Verdict.FAILED, now))
            return
        for arm in self.arms:
            arm.pacer.pay_probe(cost)
        owner = 0 if len(self.arms) == 1 else ALL_ARMS
        self._urgent.push(host, Visit(page, host, owner, Purpose.PROBE, now, True))

    def _payers(self, arm: int) -> list[Arm]:
        return self.arms if arm == ALL_ARMS else [self.arms[arm]]

    def _affordable(self, arm: int) -> bool:
        return all(payer.pacer.tokens >= payer.pacer.enough for payer in self._payers(arm))

    def _charge(self, arm: int, requests: float) -> None:
        payers = self._payers(arm)
        for payer in payers:
            payer.pacer.tokens -= requests / len(payers)

    def refund(self, visit: Visit) -> None:
        """The visit's turn was not used, so it costs nothing."""
        self._charge(visit.arm, -visit.paid)

    def record(self, visit: Visit, outcome: Outcome) -> Observation:
        """End a visit. A probe's score goes to `probes.results`; in an A/B test that is all."""
        page = visit.page
        if visit.purpose is _REVISIT:
            observation = self.arms[visit.arm].record(page, outcome)
            if self.probes.pending and outcome.verdict is Verdict.CHANGED:
                self.probes.overtake(page, visit.arm)
        elif visit.purpose is Purpose.PROBE:
            self.probes.finish(page, outcome)
            if visit.arm == ALL_ARMS:
                return Observation(None, inf)
            observation = self.arms[0].record(page, outcome)
        else:
            observation = [arm.record(page, outcome) for arm in self._payers(visit.arm)][-1]
        if self._behind_visit:
            self._free_probe(page)
        return observation

    def abandon(self, visit: Visit, retry_at: float) -> None:
        """End a visit that has no outcome."""
        if visit.purpose is Purpose.PROBE:
            del self.probes.pending[visit.page]
            if visit.arm == ALL_ARMS:
                return
        for arm in self._payers(visit.arm):
            arm.busy[visit.page] = False
            arm.hold(visit.page, retry_at)
        self._free_probe(visit.page)

    def _free_probe(self, page: int) -> None:
        if probe := self._behind_visit.pop(page, None):
            self._urgent.push(probe.host, probe)

    def wake_at(self, now: float) -> float:
        """When `take` may next have something, unless a request ends or work is added first."""
        wake = self.probes.next_at
        if self._urgent.waiting or self._firsts.waiting or self._unpaid:
            wake = min(wake, self._wake_for_lines(now))
            if self._unpaid or (self._paced and self._firsts.peek(now) < inf):
                return max(wake, nextafter(now, inf))
        for arm in self.arms:
            pacer, queue = arm.pacer, arm.queue
            if pacer.tokens < pacer.enough:
                time = pacer.time_of(pacer.enough)
            else:
                time = queue.peek(now)
                if time < inf:
                    time = min(time, pacer.time_of(pacer.full))
                for timers in (queue.alarms, arm.holds):
                    if timers and timers[0][0] < time:
                        time = timers[0][0]
            if time < wake:
                wake = time
        return wake if wake > now else nextafter(now, inf)

    def _wake_for_lines(self, now: float) -> float:
        def affordable_at(arm: int) -> float:
            return max(payer.pacer.time_of(payer.pacer.enough) for payer in self._payers(arm))

        wake = affordable_at(self._unpaid[0].arm) if self._unpaid else inf
        if self._urgent.peek(now) < inf:
            return now
        if self._firsts.peek(now) < inf:
            wake = min(wake, affordable_at(ALL_ARMS) if self._paced else now)
        return min(
            [wake, *(line.alarms[0][0] for line in (self._urgent, self._firsts) if line.alarms)]
        )

    def copier(self, *, learn: bool) -> Copier:
        """One that is ready for `begin_replan`. Any thread may call this."""
        for_an_arm = 2 + (not learn) + (self._settings.order != "fixed")
        return Copier(len(self.host), 2 + for_an_arm * len(self.arms))

    def begin_replan(
        self, now: float, *, learn: bool = True, copier: Copier | None = None
    ) -> Replanning:
        """The work of replanning, to `run` anywhere and then `install`, one at a time.

        Without `learn`, pages keep the intervals that they were loaded with.
        """
        self.replan_at = inf
        copier = copier or Copier()
        for arm in self.arms:
            arm.pacer.advance(now)
        return Replanning(
            now=now,
            cycle=self.cycle,
            budget=self.budget,
            max_interval=self.max_interval,
            probe_share=self._settings.probe_share,
            probe_rate=self._probe_rate,
            hosts=self.hosts,
            caps=self.hosts.caps(),
            host=copier.copy(self.host),
            weight=copier.copy(self.weight),
            tracked=np.frombuffer(self.tracked, dtype=np.bool_).copy(),
            arms=[arm.facts(copier, learn=learn) for arm in self.arms],
        )

    def install(self, made: Replanned, now: float) -> None:
        self.replanned = made
        for arm, arm_plan in zip(self.arms, made.arms, strict=True):
            arm.install(arm_plan, now)
            valid_for = arm_plan.plan.valid_for if arm_plan.plan else 0.0
            self.replan_at = min(self.replan_at, made.time + valid_for)
        self.probes.configure(made.probe_rate, made.probe_weights, now)
        self._configure_arms(now)

    def replan(self, now: float) -> Replanned:
        made = self.begin_replan(now).run()
        self.install(made, now)
        return made
