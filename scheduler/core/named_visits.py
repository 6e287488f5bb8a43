"""Visits that are named one by one, and not taken from the plan: checks, and those of `--once`."""

from math import inf, isnan

from scheduler.core.arm import Arm
from scheduler.core.hosts import Hosts
from scheduler.core.queues import ArrivalQueue
from scheduler.records import Permit, Purpose


class NamedVisits:
    """Pages that wait for their hosts in the order of their naming, for one purpose.

    A check is free. Any other visit takes a token when its turn comes.
    """

    def __init__(self, arm: Arm, hosts: Hosts, tracked: bytearray, purpose: Purpose) -> None:
        self._arm, self._hosts, self._tracked, self._purpose = arm, hosts, tracked, purpose
        self._paid = purpose is not Purpose.CHECK
        self.line: ArrivalQueue[int] = ArrivalQueue(hosts)
        self.pages: set[int] = set()  # an entry of the line counts only while its page is here
        self.behind_visit: dict[int, int] = {}  # the host of each page that is being visited

    def add(self, page: int, host: int) -> None:
        if page not in self.pages:
            self.pages.add(page)
            self.line.push(host, page)

    def give_up(self, host: int) -> list[int]:
        """The host's pages, which wait no longer."""
        pages = self.pages.intersection(self.line.clear(host))
        self.pages -= pages
        return list(pages)

    def take(self, now: float, limit: int, permits: list[Permit]) -> None:
        arm, line, pacer = self._arm, self.line, self._arm.pacer
        while len(permits) < limit and line.peek(now) < inf:
            if self._paid and pacer.tokens < pacer.enough:
                return
            host, page = line.host, line.pop()
            if page in self.pages and arm.busy[page]:
                self.behind_visit[page] = host
            elif page in self.pages:
                self.pages.remove(page)
                if self._tracked[page]:
                    arm.take_out_of_turn(page)
                    pacer.tokens -= self._paid
                    self._hosts.free[host] -= 1
                    first = self._paid and isnan(arm.checked_at[page])
                    purpose = Purpose.FIRST if first else self._purpose
                    permits.append(Permit(page, host, 0, purpose, now, self._paid))

    def visit_ended(self, page: int) -> None:
        if page in self.behind_visit:
            self.line.push(self.behind_visit.pop(page), page)

    def wake_at(self, now: float) -> float:
        if self.line.peek(now) < inf:
            return self._arm.pacer.time_of(self._arm.pacer.enough) if self._paid else now
        return self.line.alarms[0][0] if self.line.alarms else inf
