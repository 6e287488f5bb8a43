"""When each document of each source is read."""

from array import array
from collections import defaultdict
from math import exp, inf

import numpy as np

from scheduler.core.hosts import Hosts
from scheduler.core.queues import DueQueue
from scheduler.core.signals.scores import TrackRecord
from scheduler.core.snapshot import DocumentFacts, Floats, Indexes, SignalPlan
from scheduler.core.sorting import order_of
from scheduler.records import ReadOutcome, Routine

ROUTINE_SHARE = 0.1  # of the budget: the most that goes on reads that no plan asked for
NO_DOCUMENT = -1
NEVER_READ = -1e18  # a time; not infinite, so that an infinite wait can be added to it
PUSHED = Routine(inf, inf, inf)  # for a source that sends its news, and is never read

_HEADROOM = 2.0  # how much faster than planned overdue reads may catch up
_MEMORY = 10.0  # cycles, for how often a document brings news


class ReadSchedule:
    """One arm's documents, each read as often as its routine or its worth asks, whichever is more.

    The routine finds new pages under every policy. Only a policy that heeds signals adds worth.
    """

    def __init__(self, hosts: Hosts) -> None:
        self.records: list[TrackRecord] = []  # by source
        self.source = array("q")
        self.read_at = array("d")  # the last good read
        self.reads = array("q")  # good ones
        self.interval = array("d")
        self.queue = DueQueue(hosts, np.zeros(0, np.int64), np.zeros(0))
        self.cycle = inf
        self._hosts = hosts
        self._host, self._index = array("q"), array("q")
        self._tried_at, self._rest_until = array("d"), array("d")
        self._cycles, self._longest, self._shortest = array("d"), array("d"), array("d")
        self._when_dated = array("d")  # the interval once its index has said that it changed
        self._watched, self._found, self._datings = array("d"), array("d"), array("d")  # fading
        self._open, self._working = bytearray(), bytearray()
        self._busy, self._dated = bytearray(), bytearray()
        self._undated: defaultdict[int, set[int]] = defaultdict(set)  # changed, by index
        self._spacing, self._last_taken = inf, NEVER_READ
        self._faded_at = inf
        self._hurried: set[int] = set()

    def add_source(self, record: TrackRecord) -> int:
        self.records.append(record)
        return len(self.records) - 1

    def add(self, source: int, host: int, index: int, routine: Routine, read_at: float) -> int:
        """A document, which the document `index` names and may date. The next plan queues it."""
        for numbers, number in ((self.source, source), (self._host, host), (self._index, index)):
            numbers.append(number)
        self.reads.append(0)
        for column in (self.read_at, self._tried_at, self._rest_until):
            column.append(read_at)
        for column in (self.interval, self._when_dated, self.queue.due):
            column.append(inf)
        for column in (self._cycles, self._longest, self._shortest):
            column.append(0.0)
        for column in (self._watched, self._found, self._datings):
            column.append(0.0)
        for flags, flag in ((self._open, 1), (self._working, 1), (self._busy, 0), (self._dated, 0)):
            flags.append(flag)
        self._last_taken = max(self._last_taken, read_at)
        self._set_routine(len(self.source) - 1, routine)
        return len(self.source) - 1

    def queue_by_routine(self, document: int, budget: float) -> None:
        """Let a new document go before there is a plan for it."""
        self.interval[document], self._when_dated[document] = self._routine_wait(document), 0.0
        if budget:
            self._spacing = min(self._spacing, 1 / (ROUTINE_SHARE * budget))
        self._requeue(document)

    def _routine_wait(self, document: int) -> float:
        return min(self._cycles[document] * self.cycle, self._longest[document])

    def _set_routine(self, document: int, routine: Routine) -> None:
        self._cycles[document], self._longest[document], self._shortest[document] = routine

    def hurry(self, due_by: float, began: float) -> None:
        """Make those due at once that would be by then, and were not tried since a run `began`."""
        self._hurried = {
            document
            for document, due in enumerate(self.queue.due)
            if due <= due_by and due < inf and self._tried_at[document] < began
        }
        for document in self._hurried:
            self._requeue(document)

    def hurried_hosts(self) -> set[int]:
        return {self._host[document] for document in self._hurried}

    def drop(self, document: int) -> None:
        self._open[document] = self._working[document] = False
        self._hurried.discard(document)
        self._requeue(document)

    def next_at(self, now: float) -> float:
        """When a read is next due on a host that is free now."""
        due = self.queue.peek(now)
        return due if self._hurried else max(due, self._last_taken + self._spacing)

    def take(self, now: float) -> int:
        """The document that `next_at` just found."""
        document = self.queue.pop()
        self._busy[document], self._last_taken = True, now
        self._hurried.discard(document)
        return document

    def give_back(self, document: int) -> None:
        self._busy[document] = False
        self._requeue(document)

    def record(self, document: int, outcome: ReadOutcome, backlog: float) -> None:
        """The pages that this read has made due will take `backlog` seconds to visit."""
        now = self._tried_at[document] = outcome.time
        self._working[document] = self._open[document] and not outcome.failed
        if outcome.routine:
            self._set_routine(document, outcome.routine)
        if outcome.failed:
            self.interval[document] = self._routine_wait(document)
        else:
            self._note_news(document, outcome)
            self.read_at[document] = now
            self.reads[document] += 1
        self._dated[document] = False
        # More signals are of little use until these have been followed.
        busy_until = max(self._rest_until[document], now) + backlog
        self._rest_until[document] = min(busy_until, now + self.cycle)
        self.give_back(document)

    def _note_news(self, document: int, outcome: ReadOutcome) -> None:
        if self.read_at[document] > NEVER_READ:
            gap = max(outcome.time - self.read_at[document], 0.0)
            kept = exp(-gap / (_MEMORY * self.cycle))
            self._watched[document] = self._watched[document] * kept + gap
            self._found[document] = self._found[document] * kept + outcome.found
            self._datings[document] = self._datings[document] * kept + self._dated[document]
        score = self.records[self.source[document]].index
        if (outcome.moves or outcome.found) and self._index[document] != NO_DOCUMENT:
            if self._dated[document]:
                score.add(1, 0)
            else:
                self._undated[self._index[document]].add(document)
        for changed in self._undated.pop(document, ()):
            score.add(changed in outcome.dated, changed not in outcome.dated)
        for other in outcome.dated:
            self._dated[other] = True
            self._requeue(other)

    def _requeue(self, document: int) -> None:
        due = inf
        if self._open[document] and not self._busy[document]:
            wait = (self._when_dated if self._dated[document] else self.interval)[document]
            tried_at = self._tried_at[document]
            due = max(tried_at + wait, (tried_at + self._rest_until[document]) / 2)
            due = -inf if document in self._hurried else due
        self.queue.push(document, self._host[document], due)

    def facts(self, now: float, budget: float) -> DocumentFacts:
        # Most of a large crawl's sources may be searches that have found nothing.
        shares = np.tile(TrackRecord().shares(), (len(self.records), 1))
        for number, record in enumerate(self.records):
            if not record.is_blank:
                if now > self._faded_at:
                    record.fade((now - self._faded_at) / self.cycle)
                shares[number] = record.shares()
        self._faded_at = now
        source, watched = np.array(self.source), np.array(self._watched) + self.cycle
        recall, likely, hoped, precision, hoped_precision, index_recall = shares.T[:, source]
        return DocumentFacts(
            host=np.array(self._host),
            parent=np.array(self._index),
            working=np.array(self._working, np.bool_),
            read_at=np.array(self.read_at),
            routine_rate=self._routine_rates(budget),
            shortest=np.array(self._shortest),
            when_dated=np.array(self._when_dated),
            found_rate=np.array(self._found) / watched,
            dating_rate=np.array(self._datings) / watched,
            recall=recall,
            likely_recall=likely,
            hoped_recall=hoped,
            precision=precision,
            hoped_precision=hoped_precision,
            index_recall=index_recall,
        )

    def _routine_rates(self, budget: float) -> Floats:
        """Where they would pass their share of the budget, the greediest sources are slowed."""
        waits = np.minimum(np.array(self._cycles) * self.cycle, np.array(self._longest))
        rates = np.array(self._open) / np.maximum(waits, 1e-9)
        source = np.array(self.source)
        wanted = np.bincount(source, rates)
        rising = np.sort(wanted)
        level = (ROUTINE_SHARE * budget - rising.cumsum() + rising) / np.arange(len(rising), 0, -1)
        result: Floats = rates * np.minimum(level.max() / (wanted + 1e-300), 1)[source]
        return result

    def install(self, plan: SignalPlan | None, budget: float, now: float) -> None:
        routine = self._routine_rates(budget)
        worth, when_dated = np.zeros(len(routine)), np.zeros(len(routine))
        if plan:
            worth[: len(plan.read_rate)] = plan.read_rate
            when_dated[: len(plan.read_rate)] = plan.when_dated
        worth *= np.array(self._working)
        with np.errstate(divide="ignore"):
            interval = 1 / np.maximum(routine, worth)
            tried_at = np.array(self._tried_at)
            due = tried_at + np.where(np.array(self._dated), when_dated, interval)
            due = np.maximum(due, (tried_at + np.array(self._rest_until)) / 2)
        due[~np.array(self._open, np.bool_) | np.array(self._busy, np.bool_)] = inf
        self.interval = array("d", interval.tobytes())
        self._when_dated = array("d", when_dated.tobytes())
        pace = max(ROUTINE_SHARE * budget, _HEADROOM * float(worth.sum()))
        self._spacing = 1 / pace if pace else inf
        if len(self.records) > 1:
            due = _in_turn(due, np.array(self.source), 1 / interval, now)
        due[list(self._hurried)] = -inf
        not_before = self.queue.not_before
        self.queue.retire()
        self.queue = DueQueue(self._hosts, np.array(self._host), due)
        self.queue.not_before = not_before


def _in_turn(due: Floats, source: Indexes, rate: Floats, now: float) -> Floats:
    """Spread out each source's documents, so that a large one never holds up the others."""
    order = order_of(due, within=source)
    sizes = np.bincount(source)
    place = np.empty(len(due))
    place[order] = np.arange(len(due)) - (sizes.cumsum() - sizes)[source[order]]
    pace = _HEADROOM * np.bincount(source, rate)[source] + 1e-300
    return np.where(place > 0, np.maximum(due, now + place / pace), due)
