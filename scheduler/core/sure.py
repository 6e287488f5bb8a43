"""Pages with a sure interval. No policy decides on them, and their visits take no token.

The driver sets 1 ÷ interval aside for each such page, before it gives the planner its budget. So a
page earns its next visit by itself, and is due when it has: nothing is borrowed.
"""

from array import array
from heapq import heappop, heappush
from math import inf, isnan

import numpy as np

from scheduler.core.arm import Arm
from scheduler.core.hosts import Hosts
from scheduler.core.pacer import LONG_WAIT
from scheduler.core.queues import ArrivalQueue
from scheduler.core.snapshot import Floats
from scheduler.records import Permit, Purpose, RunKind
from scheduler.units import MINUTE

_KEPT_FREE = 0.5  # the part of its delay for which a host may idle, so as to be free on time
_PASSES = 8  # waiting visits on its host, which may be waiting for the budget
_FURTHER_REQUESTS = 6  # what a test for noise may take
# Runs from cron are never quite on time. So much lateness is no cause to visit a whole run earlier.
_LATE, _LATEST = 0.05, 5 * MINUTE


class SureVisits:
    """Gives each page that has a sure interval its permit on time, ahead of the plan's visits."""

    def __init__(
        self, arm: Arm, hosts: Hosts, host: "array[int]", *, paced: bool, kind: RunKind
    ) -> None:
        """Unless first copies are `paced`, a page that has none goes at once, and for free."""
        self._arm, self._hosts, self._host, self._paced, self._kind = arm, hosts, host, paced, kind
        self._due = arm.sure_due
        self._stretch = 1.0
        self._timers: list[tuple[float, int, float]] = []  # when to line up, the page, its due time
        self._lined_up: set[int] = set()
        self._uncopied: set[int] = set()  # whose first copy is their one visit of a `--once` run
        self.every: dict[int, float] = {}  # as the user asked
        self.line: ArrivalQueue[int] = ArrivalQueue(hosts, passes=_PASSES)

    def set(self, page: int, every: float | None, now: float) -> bool:
        """Give a page its interval, or hand it back to the policy. False if nothing changes."""
        if every == (before := self.every.get(page)):
            return False
        if every is None:
            del self.every[page], self._due[page]
            self._lined_up.discard(page)
        else:
            earned = self._earned(page, now) if before else float(self._is_free(page))
            self.every[page] = every
            if self._kind is RunKind.ONCE and self._is_new(page):
                self._uncopied.add(page)
            self._schedule(page, earned, now)
        self._arm.requeue(page, now)
        return True

    def stretch_by(self, factor: float, now: float) -> None:
        """Where the budget cannot pay for all the intervals, each is so many times as long."""
        if factor != self._stretch:
            earned = {page: self._earned(page, now) for page in self.every}
            self._stretch, self._timers = factor, []
            for page, share in earned.items():
                self._schedule(page, share, now)

    def start(self, now: float, unspent: float) -> float:
        """Credit each page's time since its last visit, out of `unspent`. Returns the rest."""
        for page in sorted(self.every, key=self.every.__getitem__):
            if self._is_free(page):
                continue
            interval, waited = self._interval(page), now - self._arm.checked_at[page]
            earned = min(waited / interval if waited < interval else 1.0, max(unspent, 0.0))
            unspent -= earned
            self._schedule(page, earned, now)
        return unspent

    def line_up_until(self, next_run: float, now: float) -> None:
        """For `--once`: visit the pages that cannot wait. Tokens pay what one has yet to earn."""
        pacer = self._arm.pacer
        for page in sorted(self.every.keys() - self._uncopied, key=self.every.__getitem__):
            interval, lacking = self._interval(page), 1 - self._earned(page, now)
            can_wait = self._due[page] + min(_LATE * interval, _LATEST) >= next_run
            if not (lacking and (can_wait or lacking > pacer.tokens + pacer.reserve)):
                pacer.tokens -= lacking
                self._schedule(page, 1.0, now)
                self._line_up(page)

    def _interval(self, page: int) -> float:
        return self.every[page] * self._stretch

    def _earned(self, page: int, now: float) -> float:
        return 1 - max(self._due[page] - now, 0.0) / self._interval(page)

    def _is_free(self, page: int) -> bool:
        return not self._paced and self._is_new(page)

    def _is_new(self, page: int) -> bool:
        return isnan(self._arm.checked_at[page]) and page not in self._arm.retry_at

    def _schedule(self, page: int, earned: float, now: float) -> None:
        due = self._due[page] = now + (1 - earned) * self._interval(page)
        if self._kind in (RunKind.STEADY, RunKind.TICKETS):
            self._lined_up.discard(page)
            lead = _KEPT_FREE * self._hosts.delay[self._host[page]]
            heappush(self._timers, (due - lead, page, due))

    def _line_up(self, page: int) -> None:
        self._lined_up.add(page)
        self.line.push(self._host[page], page)

    def intervals(self) -> Floats | None:
        """For a plan: each page's, or 0."""
        if not self.every:
            return None
        column = np.zeros(len(self._host))
        column[list(self.every)] = np.fromiter(self.every.values(), float) * self._stretch
        return column

    def take(self, now: float, limit: int, permits: list[Permit]) -> None:
        arm, line, timers = self._arm, self.line, self._timers
        while timers and timers[0][0] <= now:
            _, page, due = heappop(timers)
            if self._due.get(page) == due and page not in self._lined_up:
                if self._host[page] not in line.waiting:
                    self._hosts.wait_until(self._host[page], due)
                self._line_up(page)
        while len(permits) < limit and line.peek(now) < inf:
            host, page = line.host, line.pop()
            if page not in self._lined_up:
                continue
            self._lined_up.remove(page)
            due = self._due[page]
            if not (arm.busy[page] or arm.checked_at[page] > due):  # or another visit has served
                purpose = Purpose.FIRST if isnan(arm.checked_at[page]) else Purpose.REVISIT
                permits.append(Permit(page, host, 0, purpose, now, not self._is_free(page)))
                arm.take_out_of_turn(page)
                self._hosts.free[host] -= 1
                self._schedule(page, 0.0, max(due, now))
            else:
                self._schedule(page, 0.0, max(due, now if arm.busy[page] else arm.checked_at[page]))

    def wake_at(self, now: float) -> float:
        if self.line.peek(now) < inf:
            return now
        return min((heap[0][0] for heap in (self._timers, self.line.alarms) if heap), default=inf)

    def can_afford_more(self, page: int, now: float) -> bool:
        """Whether a visit could make further requests without a long wait for the budget.

        If not, the reserve for such requests begins to grow.
        """
        if page not in self.every or self._kind is RunKind.CHECKS:
            return True
        pacer = self._arm.pacer
        if pacer.reserve < _FURTHER_REQUESTS:  # a larger one would only starve the other pages
            pacer.expect_further(now, _FURTHER_REQUESTS)
        paid_at = pacer.time_of(_FURTHER_REQUESTS * pacer.enough - pacer.reserve)
        return paid_at <= now + LONG_WAIT
