"""Which documents list each page, the signals that wait for its next visit, and their scoring."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import exp, expm1, inf

import numpy as np

from scheduler.core.learning.columns import Singles
from scheduler.core.signals.bids import CHATTER_KEPT, MOST_URGENT, SURE, voice_of
from scheduler.core.signals.reads import NO_DOCUMENT, ReadSchedule
from scheduler.core.snapshot import ListingFacts, SignalPlan
from scheduler.records import ReadOutcome

_NONE = -1
_PROMPTED = 0.25  # the urgency from which a visit counts as chosen by signals
_PAGE_MEMORY = 0.9  # from one scored visit to the next
_FAINTEST_VOICE = 0.02
_LEAST_PRECISION = 0.1  # assumed in scoring, so that a source in disgrace can earn its way back


class Listings:
    """One arm's listings: a row for each page in each source, chained by page."""

    def __init__(self, reads: ReadSchedule, checked_at: "array[float]", busy: bytearray) -> None:
        """`checked_at` and `busy` are the arm's columns."""
        self._reads, self._checked_at, self._busy = reads, checked_at, busy
        self._first = array("i")  # by page
        self._found_change = bytearray()  # by page, at its last visit
        self.page, self._document, self._source = array("i"), array("i"), array("i")
        self._next = array("i")
        self._signals = array("f")  # since the page's last visit
        self._silent_until = array("d")  # the read before the first of them
        self._chatter, self._moved_at_read = array("f"), array("i")
        self._true, self._false = array("f"), array("f")
        self._plan: SignalPlan | None = None
        # Changes that a visit found before any signal. The document's next read decides them.
        self._unannounced: defaultdict[int, dict[int, float]] = defaultdict(dict)
        self._during_visit: defaultdict[int, list[tuple[int, float, float]]] = defaultdict(list)

    def grow(self, count: int) -> None:
        self._first.extend(array("i", [_NONE]) * count)
        self._found_change.extend(bytes(count))

    def add(self, document: int, pages: Iterable[int]) -> None:
        source, start = self._reads.source[document], len(self.page)
        for page in pages:
            if self._first[page] != _NONE and (row := self._row(source, page)) != _NONE:
                self._document[row] = document
            else:
                self._next.append(self._first[page])
                self._first[page] = len(self.page)
                self.page.append(page)
                self._document.append(document)
                self._source.append(source)
        count = len(self.page) - start
        for column in (
            *(self._signals, self._silent_until, self._chatter, self._moved_at_read),
            *(self._true, self._false),
        ):
            column.frombytes(bytes(column.itemsize * count))

    def remove(self, document: int, pages: Iterable[int]) -> None:
        for page in pages:
            row = self._row(self._reads.source[document], page)
            if row != _NONE and self._document[row] == document:
                self._document[row], self._signals[row] = NO_DOCUMENT, 0

    def restore(self, document: int, signalled: Iterable[int], unannounced: Iterable[int]) -> None:
        """Take up what an earlier run left open about some of a document's pages."""
        source = self._reads.source[document]
        for page in signalled:
            if (row := self._row(source, page)) != _NONE:
                self._signals[row], self._silent_until[row] = 1, self._checked_at[page]
        rows = (self._row(source, page) for page in unannounced)
        self._unannounced[document].update((row, 1.0) for row in rows if row != _NONE)

    def unannounced(self, document: int) -> list[int]:
        """The pages that were found changed without a signal since the document was last read."""
        return [self.page[row] for row in self._unannounced.get(document, ())]

    def _rows(self, page: int) -> Iterator[int]:
        row = self._first[page]
        while row != _NONE:
            yield row
            row = self._next[row]

    def _row(self, source: int, page: int) -> int:
        return next((row for row in self._rows(page) if self._source[row] == source), _NONE)

    def hear(self, document: int, outcome: ReadOutcome) -> list[int]:
        """Take in a read that is not yet recorded. Returns the pages that have a new signal."""
        source, silent_until = self._reads.source[document], self._reads.read_at[document]
        read, signalled = self._reads.reads[document] + 1, []
        for page, changed_by in outcome.moves:
            if (row := self._row(source, page)) == _NONE:
                continue
            chatter = self._chatter[row] * CHATTER_KEPT ** max(read - self._moved_at_read[row], 1)
            self._chatter[row], self._moved_at_read[row] = chatter + 1 - CHATTER_KEPT, read
            if self._busy[page]:  # that visit may or may not see the change
                self._during_visit[page].append((row, changed_by, silent_until))
            elif self._signal(row, changed_by, silent_until):
                signalled.append(page)
        for row, changes in self._unannounced.pop(document, {}).items():
            if self._checked_at[self.page[row]] <= outcome.time:
                self._reads.records[source].recall.add(0, changes)
            else:  # found while this read was under way
                self._unannounced[document][row] = changes
        return signalled

    def _signal(self, row: int, changed_by: float, silent_until: float) -> bool:
        """Whether the page's copy may lack the change."""
        page = self.page[row]
        seen = self._found_change[page]
        if self._unannounced and self._unannounced.get(self._document[row], {}).pop(row, 0):
            record, seen = self._reads.records[self._source[row]], True
            record.recall.add(self._voice(row), 0)
            record.precision.add(self._voice(row), 0)
        if seen and changed_by <= self._checked_at[page]:
            return False
        if not self._signals[row]:
            self._silent_until[row] = silent_until
        self._signals[row] += 1
        return True

    def _voice(self, row: int) -> float:
        """A date that moves at every read counts for little, even against its source."""
        return min(max(voice_of(self._chatter[row]), _FAINTEST_VOICE), 1.0)

    def visited(self, page: int, gap: float | None, changed: bool) -> float | None:
        """Score a good visit, once the arm has its time. `gap` is None if it is no evidence.

        Returns the seconds of the gap that were vouched quiet, if signals prompted the visit.
        """
        quiet: float | None = None
        row = self._first[page]
        while row != _NONE:
            if gap and (changed or self._signals[row]) and self._document[row] != NO_DOCUMENT:
                if self._signals[row] and self._urgency(page)[0] >= _PROMPTED:
                    assert self._plan is not None
                    silent = gap - (self._checked_at[page] - self._silent_until[row])
                    vouched = self._planned(self._plan.recall, row) * min(max(silent, 0.0), gap)
                    quiet = max(quiet or 0.0, vouched)
                self._score(row, gap, changed)
            self._signals[row] = 0
            row = self._next[row]
        self._found_change[page] = changed
        for signal in self._during_visit.pop(page, ()) if self._during_visit else ():
            self._signal(*signal)
        return quiet

    def _score(self, row: int, gap: float, changed: bool) -> None:
        """One step of expectation-maximisation: what caused the change, if there was one?

        It starts from the hopeful figures, as sceptical ones would put true signals down to luck.
        """
        record, signals = self._reads.records[self._source[row]], self._signals[row]
        rate = self._planned(self._plan.change_rate, row) if self._plan else 0.0
        silent = (1 - record.recall.hoped) * rate * gap + 1e-9  # changes expected without a signal
        if not signals:
            waiting = self._unannounced[self._document[row]]
            waiting[row] = waiting.get(row, 0.0) + min(silent / -expm1(-silent), 2.0)
            return
        true = 0.0
        weight = self._voice(row)
        if changed:
            precision = max(record.precision.hoped, _LEAST_PRECISION)
            chance = 1 - exp(-silent) * (1 - precision) ** signals
            true = min(signals * precision / chance, signals)
            record.recall.add(weight * true, weight * min(silent / chance, 2.0))
        record.precision.add(weight * true, weight * (signals - true))
        self._true[row] = self._true[row] * _PAGE_MEMORY + true
        self._false[row] = self._false[row] * _PAGE_MEMORY + signals - true

    @staticmethod
    def _planned(column: Singles, row: int) -> float:
        return float(column[row]) if row < len(column) else 0.0

    def _urgency(self, page: int) -> tuple[float, float, float]:
        """The share of a visit's price that signals have met, since when, and when all will be."""
        hazard, needed, ripening, since = 0.0, inf, 0.0, inf
        if plan := self._plan:
            for row in self._rows(page):
                if self._signals[row] and row < len(plan.jump):
                    hazard += self._signals[row] * float(plan.jump[row])
                    needed, ripening = float(plan.needed[row]), float(plan.ripening[row])
                    since = min(since, self._silent_until[row])
        urgency = min(min(hazard, SURE) / needed, MOST_URGENT)
        since = max(since, self._checked_at[page])
        return urgency, since, since + (1 - urgency) * ripening if hazard else inf

    def brought_forward(self, page: int, due: float) -> float:
        """When a page with that due time is due, given its signals. `bids.py` does this in bulk."""
        if not self._is_signalled(page):
            return due
        urgency, since, ripe_at = self._urgency(page)
        if urgency >= 1:
            return since - urgency * self._reads.cycle
        checked_at = self._checked_at[page]
        return min(checked_at + (1 - urgency) * (due - checked_at) if urgency else due, ripe_at)

    def _is_signalled(self, page: int) -> bool:
        row = self._first[page]
        while row != _NONE and not self._signals[row]:
            row = self._next[row]
        return row != _NONE

    def facts(self) -> ListingFacts:
        document = np.array(self._document)
        idle_reads = np.array(self._reads.reads, np.int32)[document] - np.array(self._moved_at_read)
        return ListingFacts(
            page=np.array(self.page),
            document=document,
            signals=np.array(self._signals),
            silent_until=np.array(self._silent_until),
            chatter=np.array(self._chatter),
            idle_reads=idle_reads,
            true=np.array(self._true),
            false=np.array(self._false),
        )

    def install(self, plan: SignalPlan | None) -> None:
        self._plan = plan
