"""One arm: what it knows of its copies, and which of them to visit next."""

from array import array
from collections.abc import Collection
from heapq import heappop, heappush
from math import inf, nan
from random import Random
from struct import Struct

import numpy as np

from scheduler.core.copying import Copier
from scheduler.core.hosts import Hosts
from scheduler.core.order import RandomGaps
from scheduler.core.pacer import Pacer
from scheduler.core.plan_job import ArmInput, ArmPlan
from scheduler.core.policy_runner import PolicyRunner
from scheduler.core.queues import DueQueue
from scheduler.core.signals.bids import MOST_URGENT
from scheduler.core.signals.listings import Listings
from scheduler.core.signals.reads import ReadSchedule
from scheduler.core.snapshot import Evidence, Plan, SignalFacts
from scheduler.records import Observation, Outcome, ReadOutcome, StoredCopy, Verdict, make
from scheduler.settings import Settings
from scheduler.units import MINUTE

_BACKOFF_CYCLES = (1 / 64, 1 / 4, 1.0, 2.0)
_LONGEST_FIRST_BACKOFF = 5 * MINUTE
_RECHECK_CYCLES = 10.0  # for a page that is gone, moved or disallowed

_EVIDENCE_COLUMNS = len(Evidence._fields)
_evidence_row = Struct(f"{_EVIDENCE_COLUMNS}d").pack  # in the order of `Evidence`
_CHANGED, _UNCHANGED, _FIRST = Verdict.CHANGED, Verdict.UNCHANGED, Verdict.FIRST


class Arm:
    """One policy's copies of the pages, with its own budget and queue of visits.

    A tracked page that is not being visited is in the queue, or held until its `retry_at`.
    """

    def __init__(
        self,
        settings: Settings,
        runner: PolicyRunner,
        hosts: Hosts,
        host: "array[int]",
        tracked: bytearray,
        random: Random,
        pacer: Pacer,
        now: float,
    ) -> None:
        self.runner = runner
        self.pacer = pacer
        self.queue = DueQueue(hosts, np.zeros(0, np.int64), np.zeros(0))
        self.plan: Plan | None = None
        self.cycle = self.max_interval = inf
        self.checked_at = array("d")  # NaN without a copy
        self.interval = array("d")
        self.retry_at: dict[int, float] = {}  # of the pages that the plan does not decide on
        self.active = bytearray()
        self.busy = bytearray()
        self.sure_due: dict[int, float] = {}  # of the pages that `SureVisits` serves, not the queue
        self.holds: list[tuple[float, int]] = []
        self.deadlines: list[tuple[float, int]] = []
        self._planned_at = self._begun_at = now  # the plan in force, and the latest begun
        self.budget = 0.0
        self.reads = ReadSchedule(hosts)
        self.reads.queue.not_before = self.queue.not_before
        self.listings = Listings(self.reads, self.checked_at, self.busy)
        self._hosts, self._host, self._tracked = hosts, host, tracked
        self._failures: dict[int, int] = {}
        self._stretches = None if settings.order == "fixed" else RandomGaps(settings.order, random)
        self._evidence = bytearray()
        self._touched: list[int] | None = None  # while a plan is being made

    def grow(self, count: int) -> None:
        for column, value in (
            (self.checked_at, nan),
            (self.interval, self.cycle),
            (self.queue.due, inf),
        ):
            column.extend(array("d", [value]) * count)
        self.active.extend(bytes(count))
        self.busy.extend(bytes(count))
        self.listings.grow(count)
        if self._stretches:
            self._stretches.add(count)

    def load(self, page: int, copy: StoredCopy) -> None:
        checked_at, self.active[page], interval, failures, retry_at = copy
        self.checked_at[page] = nan if checked_at is None else checked_at
        self.interval[page] = interval or self.cycle
        self.retry_at.pop(page, None)
        if failures:
            self._failures[page] = failures
        if retry_at is not None:
            self.hold(page, retry_at)

    def drop(self, page: int) -> None:
        self.active[page] = False
        self.retry_at.pop(page, None)
        self._failures.pop(page, None)
        self.requeue(page)

    def take(self, due: float, now: float) -> int:
        """The page that the queue's `peek` just found."""
        page = self.queue.pop()
        self.busy[page] = True
        if self._touched is not None:
            self._touched.append(page)
        if self._stretches:
            self._stretches.served(page, (due - now) / self.interval[page])
        return page

    def take_out_of_turn(self, page: int) -> None:
        self.busy[page] = True
        self.requeue(page)

    def record(self, page: int, outcome: Outcome) -> Observation:
        verdict, time, change_age, _, retry_in, undated = outcome
        self.busy[page] = False
        gap = quiet = None
        if verdict is _UNCHANGED or verdict is _CHANGED or verdict is _FIRST:
            if verdict is not _FIRST and not undated and time > (last := self.checked_at[page]):
                gap = time - last
            self.checked_at[page] = time
            if self.listings.page:
                quiet = self.listings.visited(page, gap, verdict is _CHANGED)
            if gap:
                age = nan if change_age is None else change_age
                vouched = nan if quiet is None else quiet
                self._evidence += _evidence_row(page, time, gap, verdict is _CHANGED, age, vouched)
            self.active[page] = self._tracked[page]
            if self.retry_at:
                self.retry_at.pop(page, None)
            if self._failures:
                self._failures.pop(page, None)
            if self._stretches and verdict is not _FIRST:
                self._stretches.draw(page)
        elif verdict is Verdict.FAILED or verdict is Verdict.SUSPECT:
            backoff = self._backoff(page, time)
            retry_in = backoff if retry_in is None else retry_in
        else:
            self.active[page] = False
            retry_in = _RECHECK_CYCLES * self.cycle if retry_in is None else retry_in
        if retry_in is None:
            return make(Observation, (gap, max(self.requeue(page), time), quiet))
        self.hold(page, time + retry_in)
        return Observation(gap, time + retry_in, quiet)

    def record_read(self, document: int, outcome: ReadOutcome) -> None:
        now, due = outcome.time, self.queue.due
        newly_due = 0
        for page in () if outcome.failed else self.listings.hear(document, outcome):
            if not self.active[page] or page in self.retry_at or page in self.sure_due:
                continue
            # From the plan's due time, since that may be far from the page's usual interval.
            before = due[page]
            if (sooner := self.listings.brought_forward(page, before)) < before:
                self._queue_at(page, sooner)
                newly_due += sooner <= now - self.cycle < before
        unpaid = max(newly_due - max(self.pacer.tokens, 0.0), 0.0)
        self.reads.record(document, outcome, unpaid / self.budget if self.budget else 0.0)

    def release_deadlines(self, now: float) -> None:
        """A page that is about to pass the longest interval goes before any that was signalled."""
        while self.deadlines and self.deadlines[-1][0] <= now:
            deadline, page = self.deadlines.pop()
            if self.checked_at[page] <= self._planned_at and self.queue.due[page] < inf:
                self.queue.push(page, self._host[page], deadline - 2 * MOST_URGENT * self.cycle)

    def _backoff(self, page: int, now: float) -> float:
        failures = self._failures.get(page, 0)
        self._failures[page] = failures + 1
        wait = _BACKOFF_CYCLES[min(failures, len(_BACKOFF_CYCLES) - 1)] * self.cycle
        wait = min(wait, self.max_interval if failures else _LONGEST_FIRST_BACKOFF)
        # Counted from the end of a pause, so that the host's healthy pages go first.
        return wait + max(self._hosts.paused_until[self._host[page]] - now, 0.0)

    def hold(self, page: int, until: float) -> None:
        """Permit the page at `until` and no sooner, whatever the plan says."""
        self.retry_at[page] = until
        self.queue.due[page] = inf
        heappush(self.holds, (until, page))
        if self._touched is not None:
            self._touched.append(page)

    def release_holds(self, now: float) -> None:
        while self.holds and self.holds[0][0] <= now:
            until, page = heappop(self.holds)
            if self.retry_at.get(page) == until:
                self.requeue(page, now)

    def requeue(self, page: int, now: float = -inf) -> float:
        """Put the page where its columns say that it belongs, and return its due time."""
        if self.busy[page] or not self._tracked[page]:
            due = inf
        elif page in self.retry_at:
            due = self.retry_at[page] if self.retry_at[page] <= now else inf
        elif self.sure_due and page in self.sure_due:
            self.queue.due[page] = inf
            if self._touched is not None:
                self._touched.append(page)
            return self.sure_due[page]
        elif self.active[page]:
            gap = self.interval[page]
            if self._stretches and gap < inf:
                gap *= self._stretches.factor[page]
            due = self.checked_at[page] + (gap if gap < self.max_interval else self.max_interval)
            if self.listings.page:
                due = self.listings.brought_forward(page, due)
        else:
            due = inf
        self._queue_at(page, due)
        return due

    def _queue_at(self, page: int, due: float) -> None:
        self.queue.push(page, self._host[page], due)
        if self._touched is not None:
            self._touched.append(page)

    def next_visit(self, page: int) -> float:
        if page in self.sure_due:
            return self.sure_due[page]
        if page in self.retry_at:
            return self.retry_at[page]
        return max(self.queue.due[page], self.checked_at[page])  # an earlier time is only a rank

    def forget_evidence(self, of_hosts: Collection[int]) -> None:
        """These hosts are about to be relearnt from the stored history, which has it too."""
        rows = np.frombuffer(self._evidence).reshape(-1, _EVIDENCE_COLUMNS)
        host = np.asarray(self._host)[rows[:, 0].astype(np.int64)]
        self._evidence = bytearray(rows[~np.isin(host, list(of_hosts))].tobytes())

    def plan_input(self, copier: Copier, now: float, *, learn: bool) -> ArmInput:
        """A copy of what replanning needs. Without `learn`, the evidence waits for a later plan."""
        rows = (
            np.frombuffer(self._evidence if learn else b"").reshape(-1, _EVIDENCE_COLUMNS).T.copy()
        )
        if learn:
            self._evidence = bytearray()
        self._touched, self._begun_at = [], now
        documents = self.reads.facts(now, self.budget) if self.reads.source else None
        heeded = documents and learn and self.runner.heeds_signals
        return ArmInput(
            runner=self.runner,
            evidence=Evidence(rows[0].astype(np.int64), rows[1], rows[2], rows[3] > 0, *rows[4:]),
            checked_at=copier.copy(self.checked_at),
            interval=None if learn else copier.copy(self.interval),
            held=np.fromiter(self.retry_at, np.int64),
            retry_at=np.fromiter(self.retry_at.values(), np.float64),
            active=np.frombuffer(self.active, dtype=np.bool_).copy(),
            busy=np.frombuffer(self.busy, dtype=np.bool_).copy(),
            stretch=copier.copy(self._stretches.factor) if self._stretches else None,
            savings=self.pacer.savings,
            savings_limit=self.pacer.savings_limit,
            routine_reads=float(documents.routine_rate.sum()) if documents else 0.0,
            signals=SignalFacts(self.listings.facts(), documents) if documents and heeded else None,
        )

    def install(self, made: ArmPlan, now: float) -> None:
        self.queue.retire()
        known = len(made.interval)
        made.queue.due.extend(array("d", [inf]) * (len(self.interval) - known))
        made.queue.not_before, made.queue.yields_to = self.queue.not_before, self.queue.yields_to
        made.interval.extend(self.interval[known:])
        self.queue, self.interval, self.plan = made.queue, made.interval, made.plan
        self.deadlines, self._planned_at = made.deadlines, self._begun_at
        if self.reads.source:
            signals = made.plan.signals if made.plan else None
            self.reads.install(signals, self.budget, now)
            self.listings.install(signals)
        touched, self._touched = self._touched or [], None
        for page in dict.fromkeys(touched):
            self.requeue(page, now)
