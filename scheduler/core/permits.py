"""Which request goes next. Each one takes a host's turn and, unless it is free, a token.

Probes and further requests go first, since something waits for them. Checks, reads of sources,
first copies and revisits follow. The planner owns this queue, and drivers call it through that.
"""

from array import array
from collections import deque
from math import inf, isnan, nextafter

from scheduler.core.arm import Arm
from scheduler.core.hosts import Hosts
from scheduler.core.named_visits import NamedVisits
from scheduler.core.probes import Probes
from scheduler.core.queues import ArrivalQueue
from scheduler.core.rows import KEPT_OPEN, Rows
from scheduler.core.sure import SureVisits
from scheduler.records import (
    ALL_ARMS,
    Observation,
    Outcome,
    Permit,
    Purpose,
    RunKind,
    Verdict,
    make,
)

_REVISIT = Purpose.REVISIT


class PermitQueue:
    """Gives out permits as the budget and the hosts allow, and takes back their outcomes."""

    def __init__(
        self,
        arms: list[Arm],
        hosts: Hosts,
        probes: Probes,
        host: "array[int]",
        tracked: bytearray,
        *,
        paced: bool,
        kind: RunKind,
    ) -> None:
        """`host` and `tracked` are the planner's columns. `paced` first copies are paid for."""
        self._arms, self._hosts, self._probes = arms, hosts, probes
        self._host, self._tracked, self._paced = host, tracked, paced
        self.cycle, self.probe_rate = inf, 0.0
        self._turns = list(enumerate(arms))
        self._firsts: ArrivalQueue[int] = ArrivalQueue(hosts)
        self._urgent: ArrivalQueue[Permit] = ArrivalQueue(hosts, urgent=True)  # all paid for
        self._unpaid: deque[Permit] = deque()
        self._kind, self._by_plan = kind, kind is RunKind.STEADY
        self.sure = SureVisits(arms[0], hosts, host, paced=paced, kind=kind)
        self.checks = NamedVisits(arms[0], hosts, tracked, Purpose.CHECK)
        self.named = NamedVisits(arms[0], hosts, tracked, _REVISIT)  # where the plan gives none
        self._named_lines = (self.checks,) if self._by_plan else (self.checks, self.named)
        self._in_rows = len(arms) == 1 and arms[0].pacer.is_regular
        self.rows = Rows(arms[0], hosts, tracked, self._cancel)
        self._firsts_lead = False
        self.has_sources = False
        # Until a page has had a turn, a read could take a short run's only one.
        self.reads_lead = False
        self._behind_visit: dict[int, Permit] = {}  # probes of pages that are being visited
        self._refused_until: dict[int, float] = {}  # by page, from its own Retry-After
        if not paced:
            for arm in arms:
                arm.queue.yields_to = self._firsts.waiting

    def want_first(self, page: int) -> None:
        """Queue a page that has no copy yet."""
        if self._kind is not RunKind.CHECKS:
            self._firsts.push(self._host[page], page)

    @property
    def in_paced_first_pass(self) -> bool:
        return self._paced and bool(self._firsts.waiting)

    def ask(self, ticket: int, host: int, arm: int, now: float, *, paid: bool) -> None:
        """Ask for a further request. `take` gives its permit, with the ticket as its page."""
        permit = Permit(ticket, host, arm, Purpose.OTHER, now, paid)
        if paid:
            self._unpaid.append(permit)
            for payer in self._payers(arm):
                payer.pacer.expect_further(now, len(self._unpaid))
        else:
            self._urgent.push(host, permit)

    def take(self, now: float, limit: int = 1 << 30) -> list[Permit]:
        """Up to `limit` requests to send now. Their hosts are checked out."""
        permits: list[Permit] = []
        for arm in self._arms:
            arm.pacer.advance(now)
            if arm.holds:
                arm.release_holds(now)
            if arm.deadlines:
                arm.release_deadlines(now)
        unspent = arm.pacer.tokens > arm.pacer.overflow
        while self._probes.next_at <= now:
            self._draw_probe(now)
        while self._unpaid and self._affordable(self._unpaid[0].arm, further=True):
            further = self._unpaid.popleft()
            self._charge(further.arm, 1)
            self._urgent.push(further.host, further)
        if self.has_sources and not self.reads_lead:
            # Reads that go before the first plan must not cost a short run its one visit.
            for arm in self._arms:
                arm.pacer.refill_from_reserve()
        if self._urgent.waiting:
            self._take_urgent(now, limit, permits)
        if self.sure.every:
            self.sure.take(now, limit, permits)
        if self.checks.pages:
            self.checks.take(now, limit, permits)
        if self.rows.line.waiting:
            self.rows.take(now, limit, permits)
        if self.reads_lead and self.has_sources:
            self._take_reads(now, limit, permits)
        if self._firsts.waiting:
            # Free first copies and revisits take turns at scarce connections.
            self._firsts_lead = self._paced or not self._firsts_lead
            if self._firsts_lead:
                self.take_firsts(now, limit, permits)
        if not self._unpaid and not (self._paced and self._firsts.peek(now) < inf):
            (self._take_revisits if self._by_plan else self.named.take)(now, limit, permits)
        if not self._paced and self._firsts.waiting:
            self.take_firsts(now, limit, permits)
        if self.has_sources and not self.reads_lead:
            self.reads_lead = any(permit.paid for permit in permits)
            self._take_reads(now, limit, permits)
        if self.probe_rate:
            self._probes.note_take(len(permits), len(permits) >= limit and unspent)
        return permits

    def _take_revisits(self, now: float, limit: int, permits: list[Permit]) -> None:
        hosts, turns = self._hosts, self._turns
        shared, self.rows.saving_for = len(turns) > 1, 0
        for index, arm in turns:
            pacer, queue = arm.pacer, arm.queue
            while pacer.tokens >= pacer.enough and len(permits) < limit:
                due = queue.peek(now)
                if due > now and (due == inf or pacer.tokens < pacer.full):
                    break
                host = queue.host
                if not (self._in_rows and 0 < hosts.delay[host] <= KEPT_OPEN):
                    page = arm.take(due, now)
                elif (first := self.rows.take_first(due, now)) is None:
                    break
                else:
                    page = first
                pacer.tokens -= 1
                hosts.free[host] -= 1
                if shared and hosts.delay[host]:
                    self._leave_to_others(arm, host, now)
                purpose = Purpose.FIRST if isnan(arm.checked_at[page]) else _REVISIT
                permits.append(make(Permit, (page, host, index, purpose, now, True)))
        if shared and permits:
            # Whoever was served first waits longest for the next scarce connection.
            served = permits[0].arm
            turns.sort(key=lambda turn: turn[0] == served)

    def _leave_to_others(self, arm: Arm, host: int, now: float) -> None:
        """Each arm has an equal share of a host, whatever the others want of it."""
        delay = self._hosts.delay[host]
        others = (len(self._arms) - 1) * (delay + self._hosts.latency[host])
        arm.queue.not_before[host] = now + delay + others

    def _take_reads(self, now: float, limit: int, permits: list[Permit]) -> None:
        for index, arm in self._turns if not self._unpaid else ():
            pacer, reads = arm.pacer, arm.reads
            enough = pacer.enough_to_read
            while pacer.tokens >= enough and len(permits) < limit and reads.next_at(now) <= now:
                host, document = reads.queue.host, reads.take(now)
                pacer.tokens -= 1
                self._hosts.free[host] -= 1
                if len(self._arms) > 1 and self._hosts.delay[host]:
                    self._leave_to_others(arm, host, now)
                permits.append(Permit(document, host, index, Purpose.READ, now, True))

    def take_firsts(self, now: float, limit: int, permits: list[Permit]) -> None:
        while len(permits) < limit and self._firsts.peek(now) < inf:
            if self._paced and not self._affordable(ALL_ARMS):
                return
            host, page = self._firsts.host, self._firsts.pop()
            first = self._arms[0]
            if self._tracked[page] and not first.busy[page] and isnan(first.checked_at[page]):
                first.take_out_of_turn(page)
                self._charge(ALL_ARMS, self._paced)
                self._hosts.free[host] -= 1
                permits.append(Permit(page, host, ALL_ARMS, Purpose.FIRST, now, self._paced))

    def _take_urgent(self, now: float, limit: int, permits: list[Permit]) -> None:
        while len(permits) < limit and self._urgent.peek(now) < inf:
            permit = self._urgent.pop()
            if permit.purpose is Purpose.PROBE:
                if not self._tracked[permit.page]:
                    del self._probes.pending[permit.page]
                    continue
                if self._refused_until.get(permit.page, now) > now:
                    self._probes.finish(permit.page, Outcome(Verdict.FAILED, now))
                    continue
                if len(self._arms) == 1:
                    if self._arms[0].busy[permit.page]:
                        self._behind_visit[permit.page] = permit
                        continue
                    self._arms[0].take_out_of_turn(permit.page)
            self._hosts.free[permit.host] -= 1
            permits.append(permit._replace(time=now))

    def _draw_probe(self, now: float) -> None:
        # Every reason to pass over a draw is blind to whether the copy is fresh.
        page, cost = self._probes.draw(), 1 / len(self._arms)
        if page in self._probes.pending or not all(
            arm.active[page] and arm.pacer.can_probe(cost) for arm in self._arms
        ):
            return
        if not self._probes.has_room():
            return
        host = self._host[page]
        patience = max(self.cycle / 4, 4 * (self._hosts.delay[host] + self._hosts.latency[host]))
        self._probes.begin(page, now, now + patience, [arm.checked_at[page] for arm in self._arms])
        if self._hosts.paused_until[host] > now + patience:
            self._probes.finish(page, Outcome(Verdict.FAILED, now))
            return
        for arm in self._arms:
            arm.pacer.pay_probe(cost)
        owner = 0 if len(self._arms) == 1 else ALL_ARMS
        self._urgent.push(host, Permit(page, host, owner, Purpose.PROBE, now, True))

    def _payers(self, arm: int) -> list[Arm]:
        return self._arms if arm == ALL_ARMS else [self._arms[arm]]

    def _affordable(self, arm: int, *, further: bool = False) -> bool:
        pacers = (payer.pacer for payer in self._payers(arm))
        return all(pacer.tokens >= pacer.enough - further * pacer.reserve for pacer in pacers)

    def _affordable_at(self, arm: int, *, further: bool = False) -> float:
        pacers = (payer.pacer for payer in self._payers(arm))
        return max(pacer.time_of(pacer.enough - further * pacer.reserve) for pacer in pacers)

    def _charge(self, arm: int, requests: float) -> None:
        payers = self._payers(arm)
        for payer in payers:
            payer.pacer.tokens -= requests / len(payers)

    def refund(self, permit: Permit) -> None:
        """The permit was not used, so it costs nothing."""
        self._charge(permit.arm, -permit.paid)

    def record(self, permit: Permit, outcome: Outcome) -> Observation:
        """End a visit. A probe's score goes to `probes.results`; in an A/B test that is all."""
        page = permit.page
        if outcome.verdict is Verdict.FAILED and outcome.retry_in:
            self._refused_until[page] = outcome.time + outcome.retry_in
        elif self._refused_until:
            self._refused_until.pop(page, None)
        if permit.purpose is _REVISIT or permit.purpose is Purpose.CHECK:
            observation = self._arms[permit.arm].record(page, outcome)
            if self._probes.pending and outcome.verdict is Verdict.CHANGED:
                self._probes.overtake(page, permit.arm)
        elif permit.purpose is Purpose.PROBE:
            self._probes.finish(page, outcome)
            if permit.arm == ALL_ARMS:
                return Observation(None, inf)
            observation = self._arms[0].record(page, outcome)
        else:
            observation = [arm.record(page, outcome) for arm in self._payers(permit.arm)][-1]
        if self._behind_visit or self.checks.behind_visit or not self._by_plan:
            self._visit_ended(page)
        return observation

    def abandon(self, permit: Permit, retry_at: float) -> None:
        """End a visit that has no outcome."""
        if permit.purpose is Purpose.PROBE:
            del self._probes.pending[permit.page]
            if permit.arm == ALL_ARMS:
                return
        for arm in self._payers(permit.arm):
            arm.busy[permit.page] = False
            arm.hold(permit.page, retry_at)
        if permit.purpose is Purpose.CHECK:
            self.checks.add(permit.page, permit.host)
        self._visit_ended(permit.page)

    def _cancel(self, page: int) -> None:
        self._charge(0, -1)
        self._arms[0].busy[page] = False
        self._arms[0].requeue(page)
        self._visit_ended(page)

    def _visit_ended(self, page: int) -> None:
        for line in self._named_lines:
            line.visit_ended(page)
        if probe := self._behind_visit.pop(page, None):
            self._urgent.push(probe.host, probe)

    def wake_at(self, now: float) -> float:
        """When `take` may next have something, unless a request ends or work is added first."""
        wake = self._probes.next_at
        if self.sure.every:
            wake = min(wake, self.sure.wake_at(now))
        if self.checks.pages:
            wake = min(wake, self.checks.wake_at(now))
        if self.rows.line.waiting:
            wake = min(wake, self.rows.wake_at(now))
        if self._urgent.waiting or self._firsts.waiting or self._unpaid:
            wake = min(wake, self._wake_for_lines(now))
            if self._unpaid or (self._paced and self._firsts.peek(now) < inf):
                return max(wake, nextafter(now, inf))
        for arm in self._arms:
            pacer, queue = arm.pacer, arm.queue
            if pacer.tokens < pacer.enough:
                time = pacer.time_of(pacer.enough)
                if pacer.reserve and self.has_sources:
                    read_at = max(arm.reads.next_at(now), pacer.time_of(pacer.enough_to_read))
                    time = min(time, read_at)
            else:
                time = queue.peek(now) if self._by_plan else inf
                if time < inf:
                    if more := self.rows.saving_for:
                        time = max(time, pacer.time_of(pacer.enough + more))
                    time = min(time, pacer.time_of(pacer.full + more))
                elif not self._by_plan:
                    time = self.named.wake_at(now)
                if self.has_sources:
                    time = min(time, arm.reads.next_at(now))
                if arm.deadlines:
                    time = min(time, arm.deadlines[-1][0])
                for timers in (queue.alarms, arm.holds, arm.reads.queue.alarms):
                    if timers and timers[0][0] < time:
                        time = timers[0][0]
            if time < wake:
                wake = time
        return wake if wake > now else nextafter(now, inf)

    def _wake_for_lines(self, now: float) -> float:
        wake = self._affordable_at(self._unpaid[0].arm, further=True) if self._unpaid else inf
        if self._urgent.peek(now) < inf:
            return now
        if self._firsts.peek(now) < inf:
            wake = min(wake, self._affordable_at(ALL_ARMS) if self._paced else now)
        return min(
            [wake, *(line.alarms[0][0] for line in (self._urgent, self._firsts) if line.alarms)]
        )

    # For a run that ends when its work is done

    def waiting_hosts(self) -> set[int]:
        """Those with a first copy, hurried read or named visit that waits only for its host."""
        if not self._affordable(ALL_ARMS):
            return {*self.sure.line.waiting, *(() if self._paced else self._firsts.waiting)}
        reads = self._arms[0].reads.hurried_hosts()
        return {*self.sure.line.waiting, *self._firsts.waiting, *reads, *self.named.line.waiting}

    def give_up(self, host: int) -> None:
        self._firsts.clear(host)
        self.sure.line.clear(host)
        self.named.give_up(host)

    def is_starved(self, until: float) -> bool:
        """Nothing is in flight, and nothing can go on until a token comes, which is later."""
        if not self._unpaid or self._urgent.waiting:
            return False
        late = self._affordable_at(self._unpaid[0].arm, further=True) > until
        return late and not self._hosts.in_flight()
