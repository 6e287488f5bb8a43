"""Work that waits for its host. A busy host never holds up another, however long its queue."""

from abc import ABC, abstractmethod
from array import array
from collections import deque
from collections.abc import Container
from heapq import heappop, heappush, heapreplace
from math import inf
from typing import Generic, TypeVar

import numpy as np

from scheduler.core.copying import doubles
from scheduler.core.hosts import Hosts
from scheduler.core.learning.columns import narrow
from scheduler.core.snapshot import Floats, Indexes
from scheduler.core.sorting import order_of

Item = TypeVar("Item")


class HostQueue(ABC):
    """The hosts that have work, ordered by the key of their most urgent item.

    Invariant: a host with work is in `_ready` under `_key[host]`, which is no later than its true
    key; or it has an alarm; or it is to be called back when it is checked in. Any other entry in
    `_ready` is stale, and is dropped on reaching the top.
    """

    def __init__(self, hosts: Hosts, *, urgent: bool = False, passes: int = 0) -> None:
        """An `urgent` queue passes every visit that keeps a place; another, only `passes`."""
        self._hosts, self._passes = hosts, passes
        self._places_kept = {} if urgent else hosts.places_kept
        self._ready: list[tuple[float, int]] = []
        self._key = array("d")
        self.alarms: list[tuple[float, int]] = []
        self.host = -1  # the host that `peek` last found
        self.not_before: dict[int, float] = {}  # limits of this queue alone
        self.yields_to: Container[int] = ()  # hosts left to another queue

    @abstractmethod
    def _head(self, host: int) -> float:
        """The key of the host's most urgent item, or infinity."""

    def peek(self, now: float) -> float:
        """The key of the most urgent item whose host is free, or infinity."""
        ready, hosts, alarms = self._ready, self._hosts, self.alarms
        now += hosts.lead
        while alarms and alarms[0][0] <= now:
            self._wake(heappop(alarms)[1])
        while ready:
            key, host = ready[0]
            if key == self._key[host]:
                free_at = hosts.ready_at[host]
                if self.not_before:
                    free_at = max(free_at, self.not_before.get(host, free_at))
                free, kept = hosts.free[host], self._places_kept.get(host, 0)
                if free <= 0 or free + self._passes <= kept or host in self.yields_to:
                    hosts.on_check_in(host, self._wake)
                elif free_at > now:
                    heappush(alarms, (free_at, host))
                elif (head := self._head(host)) < inf:
                    if head != key:
                        self._key[host] = head
                        heapreplace(ready, (head, host))
                        if ready[0][1] != host or ready[0][0] != head:
                            continue
                    self.host = host
                    return head
                self._key[host] = inf
            heappop(ready)
        return inf

    def retire(self) -> None:
        """Otherwise a paused host would keep this queue alive."""
        self._hosts.cancel(self._wake)

    def _offer(self, host: int, key: float) -> None:
        if host >= len(self._key):
            self._key.extend([inf] * (host + 1 - len(self._key)))
        if key < self._key[host]:
            self._key[host] = key
            heappush(self._ready, (key, host))

    def _wake(self, host: int) -> None:
        self._offer(host, self._head(host))


class ArrivalQueue(HostQueue, Generic[Item]):
    """Items that wait for their hosts, and are served in the order of their arrival."""

    def __init__(self, hosts: Hosts, *, urgent: bool = False, passes: int = 0) -> None:
        super().__init__(hosts, urgent=urgent, passes=passes)
        self.waiting: dict[int, deque[tuple[float, Item]]] = {}
        self._arrivals = 0.0

    def push(self, host: int, item: Item) -> None:
        self._arrivals += 1
        if host not in self.waiting:
            self.waiting[host] = deque()
            self._offer(host, self._arrivals)
        self.waiting[host].append((self._arrivals, item))

    def pop(self) -> Item:
        """The item that `peek` just found."""
        line = self.waiting[self.host]
        item = line.popleft()[1]
        if not line:
            del self.waiting[self.host]
        return item

    def clear(self, host: int) -> list[Item]:
        """The host's items, which wait no longer."""
        return [item for _, item in self.waiting.pop(host, ())]

    def _head(self, host: int) -> float:
        line = self.waiting.get(host)
        return line[0][0] if line else inf


class DueQueue(HostQueue):
    """Pages by due time: a plan's pages sorted once, and a heap a host for those queued since.

    An entry counts only while it agrees with `due`, so a page is moved by writing that column.
    Building one reads nothing that the planner changes, so it can be done on another thread.
    """

    def __init__(self, hosts: Hosts, host: Indexes, due: Floats) -> None:
        super().__init__(hosts)
        pages = narrow(np.flatnonzero(due < inf), len(due))
        counts = np.bincount(owner := host[pages])
        pages = pages[order_of(due[pages], within=owner if len(counts) > 1 else None)]
        self.due, ends = doubles(due), np.cumsum(counts)
        self._pages = pages.data
        self._dues = (dues := due[pages]).data
        self._next = (starts := ends - counts).data
        self._end = ends.data
        self._planned_hosts = len(counts)
        self._later: dict[int, list[tuple[float, int]]] = {}
        self._from_later = False

        keys = np.full(len(counts), inf)
        keys[counts > 0] = dues[starts[counts > 0]]
        self._key = doubles(keys)
        in_order = np.argsort(keys, kind="stable")[: np.count_nonzero(counts)]
        self._ready = [*zip(keys[in_order].tolist(), in_order.tolist(), strict=True)]

    def push(self, page: int, host: int, due: float) -> None:
        self.due[page] = due
        if due < inf:
            later = self._later.get(host)
            if later is None:
                later = self._later[host] = []
            heappush(later, (due, page))
            if host >= len(self._key) or due < self._key[host]:
                self._offer(host, due)

    def pop(self) -> int:
        """The page that `peek` just found."""
        host = self.host
        if self._from_later:
            page = heappop(self._later[host])[1]
        else:
            position: int = self._next[host]
            self._next[host] = position + 1
            page = self._pages[position]
        self.due[page] = inf
        return page

    def upcoming(self, count: int) -> list[tuple[float, int]]:
        """The due times and pages that come first on the host that `peek` just found."""
        found: list[tuple[float, int]] = []
        while len(found) < count and (due := self._head(self.host)) < inf:
            found.append((due, self.pop()))
        for due, page in found:
            self.push(page, self.host, due)
        self._head(self.host)  # for `pop`
        return found

    def _head(self, host: int) -> float:
        due, head = self.due, inf
        if host < self._planned_hosts:
            position, end = self._next[host], self._end[host]
            while position < end:
                if due[self._pages[position]] == (planned := self._dues[position]):
                    head = planned
                    break
                self._next[host] = position = position + 1
        later = self._later.get(host)
        while later and later[0][0] < head:
            if due[later[0][1]] == later[0][0]:
                self._from_later = True
                return later[0][0]
            heappop(later)
        self._from_later = False
        return head
