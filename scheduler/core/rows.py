"""Visits to one host in a row, so that they share a connection: a new one costs more than a visit.

When a page's turn comes, the host's next few pages follow it if they are nearly due. The whole row
is paid for before it begins, so nothing is borrowed; meanwhile the budget is saved up for it.
"""

from collections.abc import Callable
from math import inf

from scheduler.core.arm import Arm
from scheduler.core.hosts import Hosts
from scheduler.core.queues import ArrivalQueue
from scheduler.records import Permit, Purpose

LONGEST_ROW = 5
KEPT_OPEN = 4.0  # seconds for which a connection can idle; Apache closes it after five
_NEARLY = 0.25  # the part of its interval by which a page may go early
_URGENT = 0.5  # cycles overdue, as after a signal; such a page waits for no other
_ALONE_AT_FIRST = 100  # visits, since a short run could end while it saves up


class Rows:
    """Lines up a host's nearly due pages behind the one whose turn has come."""

    def __init__(
        self, arm: Arm, hosts: Hosts, tracked: bytearray, cancel: Callable[[int], None]
    ) -> None:
        """`cancel` takes back the visit of a page that was lined up, and refunds it."""
        self._arm, self._hosts, self._tracked, self._cancel = arm, hosts, tracked, cancel
        self.line: ArrivalQueue[int] = ArrivalQueue(hosts)  # all paid for, and counted as busy
        self.saving_for = 0  # the followers that the next visit waits to pay for
        self._alone = _ALONE_AT_FIRST

    def take_first(self, due: float, now: float) -> int | None:
        """The page that the arm's queue has just found, or None if its row must be saved up for."""
        arm, host = self._arm, self._arm.queue.host
        followers = self._followers(host, due, now)
        spare = int(arm.pacer.tokens - (arm.pacer.enough if due <= now else arm.pacer.full))
        if spare < len(followers) and due > now - _URGENT * arm.cycle:
            self.saving_for = len(followers)
            return None
        page = arm.take(due, now)
        for follower in followers[:spare]:
            arm.take_out_of_turn(follower)
            arm.pacer.tokens -= 1
            self.line.push(host, follower)
        return page

    def _followers(self, host: int, due: float, now: float) -> list[int]:
        hosts, arm = self._hosts, self._arm
        last_ended = hosts.ready_at[host] - hosts.delay[host]
        if self._alone:
            self._alone -= 1
            if not self._alone:
                arm.pacer.widen(LONGEST_ROW - 1)
            return []
        if now < last_ended + KEPT_OPEN or self.more_follow(host):
            return []  # this visit has a connection already
        return [
            page
            for its_due, page in arm.queue.upcoming(LONGEST_ROW)[1:]
            if its_due - due <= _NEARLY * min(arm.interval[page], arm.max_interval)
            if arm.active[page]
        ]

    def take(self, now: float, limit: int, permits: list[Permit]) -> None:
        while len(permits) < limit and self.line.peek(now) < inf:
            host, page = self.line.host, self.line.pop()
            if self._tracked[page]:
                self._hosts.free[host] -= 1
                permits.append(Permit(page, host, 0, Purpose.REVISIT, now, True))
            else:
                self._cancel(page)

    def call_off(self, host: int) -> None:
        """The host is paused. A check or a probe would wait as long for a page that is lined up."""
        for page in self.line.clear(host):
            self._cancel(page)

    def more_follow(self, host: int) -> bool:
        return host in self.line.waiting

    def wake_at(self, now: float) -> float:
        if self.line.peek(now) < inf:
            return now
        return self.line.alarms[0][0] if self.line.alarms else inf
