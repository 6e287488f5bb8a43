"""One `run --once`: which pages the accrued budget is spent on, and when the run is over.

The live crawl and the simulator both drive it, while they take the planner's permits as usual:

once = OnceRun(planner, now, began, gap)
planner.replan(now)
while (step := once.next_step(now, busy=...)) is not Step.DONE:
    if step is Step.PLAN:
        planner.replan(now)

Pages are named in batches, in the plan's order. So the first answers, which may show that a whole
site was edited, decide where the rest goes, and further requests find tokens left for them.
"""

from enum import Enum, auto
from math import ceil, inf, log

import numpy as np

from scheduler.core.hosts import SHORT_DELAY
from scheduler.core.pacer import LONG_WAIT
from scheduler.core.planner import Planner
from scheduler.core.rows import KEPT_OPEN
from scheduler.core.signals.reads import ROUTINE_SHARE
from scheduler.core.snapshot import Indexes
from scheduler.core.sorting import order_of
from scheduler.settings import Settings
from scheduler.units import MINUTE

_BATCHES = 6  # of equal size, each with a plan of its own; the last is split further
_SHORTEST_WINDOW = 10 * MINUTE


class Step(Enum):
    """What the driver of a `--once` run is to do next."""

    PLAN = auto()
    WAIT = auto()
    DONE = auto()


def once_settings(settings: Settings) -> Settings:
    """Without probes, which tell nothing unless they come at random times, and without periods."""
    return settings.model_copy(update={"probe_share": 0.0, "sync_points": "even"})


def time_to_visit_all(unspent: float, pages: int) -> float:
    """A run visits nearly every page of a host whose round fits in this time; 0 if of none."""
    return _SHORTEST_WINDOW if unspent >= (1 - ROUTINE_SHARE) * pages else 0.0


def mean_between_runs(first: float, last: float) -> float:
    """The mean of a freshness that decays from the end of one run to the start of the next."""
    return (first - last) / log(first / last) if 0 < last < first else (first + last) / 2


class OnceRun:
    """Names the visits of one run that spends what has accrued, each page at most once."""

    def __init__(self, planner: Planner, now: float, began: float, gap: float) -> None:
        """The planner has all its pages. The next run is expected at `began` + `gap`."""
        self._planner, self._hosts, self._arm = planner, planner.hosts, planner.arms[0]
        self._permits, self._pacer = planner.permits, planner.arms[0].pacer
        self._began, self._loaded_at, self._gap = began, now, gap
        self._arm.runner.run_gap = gap
        # Slow hosts get only the visits that end well before the next run.
        self._ends = began + max(gap / 2, _SHORTEST_WINDOW)
        self._named = np.zeros(0, np.int64)
        self._since_plan = 0.0  # visits named
        self._sources_read = not planner.permits.has_sources
        self._tokens_at_first = self._batch = 0.0
        self.hosts_left_out: set[int] = set()
        self._pacer.advance(now)
        planner.sure.line_up_until(began + gap, now)

    def next_step(self, now: float, *, busy: bool) -> Step:
        """`busy` says whether any visit or read has begun and not ended."""
        self._pacer.advance(now)
        hosts = self._permits.waiting_hosts()
        for host in [host for host in hosts if self._is_out_of_reach(host, now)]:
            self._permits.give_up(host)
            self.hosts_left_out.add(host)
            hosts.remove(host)
        if self._permits.is_starved(now + LONG_WAIT):
            return Step.DONE
        if busy or any(self._hosts.delay[host] <= SHORT_DELAY for host in hosts):
            return Step.WAIT
        if self._since_plan >= max(self._batch, 1):
            self._since_plan = 0
            return Step.PLAN
        if not self._sources_read:
            return self._read_sources(now)
        return Step.WAIT if self._name_more(now) or hosts else Step.DONE

    def _read_sources(self, now: float) -> Step:
        """All of them if that is cheap, and otherwise those that cannot wait for the next run."""
        cheap = len(self._arm.reads.source) <= ROUTINE_SHARE * self._pacer.tokens
        self._planner.read_sources_first(inf if cheap else now + self._gap / 2, self._began)
        self._sources_read, self._since_plan = True, inf
        return Step.WAIT

    def _is_out_of_reach(self, host: int, now: float) -> bool:
        too_late = self._hosts.ready_at[host] > max(self._ends, now + _SHORTEST_WINDOW)
        return too_late or self._hosts.is_down(host, now)

    def _name_more(self, now: float) -> bool:
        named, pacer = self._permits.named, self._pacer
        tokens = pacer.tokens - len(named.pages)
        if tokens < pacer.enough:
            return False
        if not self._batch:
            self._tokens_at_first, self._batch = tokens, ceil(tokens / _BATCHES)
        # A visit may cost several requests, so half of what is left is kept back for those.
        cost = max((self._tokens_at_first - tokens) / max(len(self._named), 1), 1.0)
        pages = self._most_worthwhile(now, int(min(self._batch, max(tokens / cost / 2, 1))))
        # What --save-up may keep is spent only on pages that cannot wait for the next run.
        beyond_savings = int(tokens - pacer.savings_limit + 1 - pacer.enough)
        due = np.frombuffer(self._arm.queue.due)[pages] <= now + self._gap / 2
        pages = pages[: max(beyond_savings, np.count_nonzero(due))]
        for page in self._in_rows(pages.tolist()):
            named.add(page, self._planner.host_of(page))
        self._named = np.append(self._named, pages)
        self._since_plan += len(pages)
        return len(pages) > 0

    def _in_rows(self, pages: list[int]) -> list[int]:
        """Each host's pages follow its first, where they can then share a connection."""
        first_place: dict[int, int] = {}
        places = {}
        for place, page in enumerate(pages):
            shares = 0 < self._hosts.delay[host := self._planner.host_of(page)] <= KEPT_OPEN
            places[page] = first_place.setdefault(host, place) if shares else place
        return sorted(pages, key=places.__getitem__)

    def _most_worthwhile(self, now: float, count: int) -> Indexes:
        """In the plan's order, of the pages that have had no turn, on hosts that have room."""
        self._arm.release_holds(now)
        due = np.array(self._arm.queue.due)
        due[np.array(self._arm.checked_at) > self._began] = inf
        due[[page for page, until in self._arm.retry_at.items() if until > self._loaded_at]] = inf
        due[self._named] = due[list(self._planner.sure.every)] = inf
        pages = np.flatnonzero(due < inf)
        host, room = self._planner.host_of_each_page()[pages], self._room_on_hosts(now)
        sizes = np.bincount(host, minlength=len(room))
        if (sizes > room).any():
            order = order_of(due[pages], within=host)
            place = np.arange(len(pages)) - (sizes.cumsum() - sizes)[host[order]]
            pages = pages[order[place < room[host[order]]]]
        if len(pages) > count:
            pages = pages[np.argpartition(due[pages], count)[:count]]
        return pages[np.argsort(due[pages], kind="stable")]

    def _room_on_hosts(self, now: float) -> Indexes:
        """How many more visits each host can take in this run."""
        hosts = self._hosts
        time = self._ends - np.maximum(np.array(hosts.ready_at), now)
        room = np.where(time >= 0, np.maximum(time, 0) * np.minimum(hosts.caps(), 1e6) + 1, 0)
        for host, line in self._permits.named.line.waiting.items():
            room[host] -= len(line)
        paused = np.flatnonzero(np.array(hosts.paused_until) > now).tolist()
        down = [host for host in paused if hosts.is_down(host, now)]
        room[[*down, *self.hosts_left_out]] = 0
        self.hosts_left_out.update(down)
        return room.astype(np.int64)
