"""Which pages to hand to another crawler, which asks for many at once and fetches them later.

The choice is the plan's, as in a run. But a host's turns are booked ahead, one delay apart, and a
probe takes a random place among the paid visits, since it cannot have a random time. On average it
then finds a batch half done, which is halfway between the copies at their stalest and freshest.
"""

from collections.abc import Callable
from math import inf, isnan
from random import Random
from typing import NamedTuple

from scheduler.core.planner import Planner
from scheduler.records import Outcome, Permit, Purpose, Verdict

_SHARE_BESIDE_A_RUN = 0.5
_SHORTEST_MEMORY = 60.0  # of a run, for an order

_Line = Callable[[float, int, list[Permit]], None]


class Offers(NamedTuple):
    """The visits for one order. Each permit's `time` is its turn on its host."""

    permits: list[Permit]
    drawn_again: list[int]  # pages that a probe drew while they were out


class TicketChooser:
    """Takes pages from the planner for other crawlers, and books their hosts' turns."""

    def __init__(self, planner: Planner, random: Random, now: float, *, beside_run: bool) -> None:
        """A run spends as it earns, so `beside_run` tickets have only what `save` has put by."""
        self._planner, self._random, self._beside_run = planner, random, beside_run
        self._arm, self._hosts = planner.arms[0], planner.hosts
        self.saved = 0.0
        self._wanted, self._wanted_at, self._saved_at = 0, now, now

    def expect(self, count: int, now: float) -> None:
        self._wanted, self._wanted_at = count, now

    def save(self, now: float) -> None:
        """Put by a share of what was earned since the last call, up to the latest order's size."""
        pacer, planner = self._arm.pacer, self._planner
        pacer.advance(now)
        earned, self._saved_at = planner.budget * (now - self._saved_at), now
        if now > self._wanted_at + max(planner.cycle, _SHORTEST_MEMORY):
            pacer.tokens += self.saved
            self.saved = self._wanted = 0
        elif pacer.tokens >= 0:
            part = min(_SHARE_BESIDE_A_RUN * earned, max(self._wanted - self.saved, 0.0))
            pacer.tokens -= part
            self.saved += part

    def take(self, now: float, count: int, ahead: float) -> Offers:
        """Up to `count` visits, on hosts that have a turn within `ahead` seconds."""
        arm, pacer, offers = self._arm, self._arm.pacer, Offers([], [])
        pacer.advance(now)
        arm.release_holds(now)
        arm.release_deadlines(now)
        own = pacer.tokens
        if self._beside_run:
            pacer.tokens = self.saved
        try:
            self._hosts.lead = ahead
            self._take_line(self._planner.sure.take, now, count, offers)
            # A list of new pages is often sorted by host, and one host must not fill the order.
            for lead in (0.0, *(ahead / 2**halvings for halvings in range(12, -1, -1))):
                self._hosts.lead = lead
                self._take_line(self._planner.permits.take_firsts, now, count, offers)
            while len(offers.permits) < count and (due := self._next_due(now)) < inf:
                if not self._draws_probe(now, offers):
                    self._take_revisit(due, now, offers)
        finally:
            self._hosts.lead = 0.0
            if self._beside_run:
                self.saved, pacer.tokens = pacer.tokens, own
        return offers

    def _take_line(self, take: _Line, now: float, count: int, offers: Offers) -> None:
        """One at a time, since a host is free again only once its turn is booked."""
        pacer, permits = self._arm.pacer, offers.permits
        while len(permits) < count:
            taken: list[Permit] = []
            take(now, 1, taken)
            if not taken:
                return
            self._book(taken[0], now, offers)
            is_revisit = taken[0].purpose is Purpose.REVISIT
            if is_revisit and pacer.tokens >= pacer.enough and len(permits) < count:
                self._draws_probe(now, offers)

    def _next_due(self, now: float) -> float:
        """Of the page that is next, or infinity if none may go."""
        arm, pacer = self._arm, self._arm.pacer
        if pacer.tokens < pacer.enough:
            return inf
        due = arm.queue.peek(now)
        if due <= now or due == inf:
            return due
        spare = pacer.tokens - (pacer.enough if self._beside_run else pacer.full)
        if spare < 0:
            return inf
        # As in a run, budget that cannot be saved goes to pages that are not quite due. But what
        # has piled up is not spent on the same pages again and again.
        ((_, page),) = arm.queue.upcoming(1)
        waited, planned = now - arm.checked_at[page], due - arm.checked_at[page]
        return due if 2 * waited >= min(planned, spare / arm.budget) else inf

    def _take_revisit(self, due: float, now: float, offers: Offers) -> None:
        arm = self._arm
        arm.queue.peek(now)
        host, page = arm.queue.host, arm.take(due, now)
        arm.pacer.tokens -= 1
        self._hosts.free[host] -= 1
        purpose = Purpose.FIRST if isnan(arm.checked_at[page]) else Purpose.REVISIT
        self._book(Permit(page, host, 0, purpose, now, True), now, offers)

    def _draws_probe(self, now: float, offers: Offers) -> bool:
        """Whether chance gives this place to a probe. A run beside it draws its own."""
        planner, arm, made = self._planner, self._arm, self._planner.last_plan
        if self._beside_run or not made or not made.probe_rate:
            return False
        if self._random.random() * min(planner.budget, made.reachable) >= made.probe_rate:
            return False
        point = self._random.random() * made.probe_weights[-1]
        page = int(made.probe_weights.searchsorted(point, side="right"))
        host = planner.host_of(page)
        if not arm.active[page]:
            return False
        if arm.busy[page]:
            offers.drawn_again.append(page)
            return False
        if self._hosts.paused_until[host] > now + self._hosts.lead:
            self.score_without_request(page, Verdict.FAILED, now)
            return False
        arm.take_out_of_turn(page)
        arm.pacer.tokens -= 1
        self._hosts.free[host] -= 1
        self._book(Permit(page, host, 0, Purpose.PROBE, now, True), now, offers)
        return True

    def _book(self, permit: Permit, now: float, offers: Offers) -> None:
        turn = max(now, self._hosts.ready_at[permit.host])
        self._planner.release(permit, turn, took=0.0)
        offers.permits.append(permit._replace(arm=0, time=turn))

    def begin_probe(self, page: int, now: float) -> bool:
        """Just before its answer is recorded. False if a run has a probe of its own waiting."""
        probes = self._planner.probes
        if page in probes.pending:
            return False
        probes.begin(page, now, inf, [self._arm.checked_at[page]])
        return True

    def score_without_request(self, page: int, verdict: Verdict, now: float) -> None:
        if self.begin_probe(page, now):
            self._planner.probes.finish(page, Outcome(verdict, now))

    def offer_again(self, permit: Permit, now: float) -> None:
        """Its ticket has expired. It may have been fetched, so the budget gets nothing back."""
        self._planner.abandon(permit, min(permit.time, now) - self._planner.cycle)
        if not permit.paid:
            self._planner.want_first(permit.page)
