"""What signals add to a plan. Time is in cycles.

A page's changes are signalled, at the rate recall × λ, or silent. The policy plans for the silent
ones alone: it is given each page's weight times 1 − recall. Beside its visits, two more kinds of
request bid for the budget, at the same threshold:

- Following signals. Each adds −log(1 − precision) to the hazard that the copy is stale, and the
  page is due once that makes a visit worth the threshold.
- Reading a document. If its pages bring W weighted changes a cycle that would be followed, a read
  after τ saves W·τ²/2 of stale time.
"""

from dataclasses import dataclass, replace
from math import inf
from typing import Self, TypeVar

import numpy as np

from scheduler.core.learning.clocks import ClockReading
from scheduler.core.learning.columns import (
    Singles,
    by_parts,
    fraction,
    narrow,
    of_rows,
    parts,
    real_type,
)
from scheduler.core.policies.policy import Situation
from scheduler.core.prediction import Heard
from scheduler.core.snapshot import Flags, Floats, Indexes, SignalFacts, SignalPlan, Snapshot
from scheduler.model.demand import Demand
from scheduler.model.market import Shares

SURE = 3.0  # the hazard beyond which further signals make a page no more urgent
MOST_URGENT = 1000.0
CHATTER_KEPT = 0.75  # of the share of reads at which a date moved, from one read to the next

_MOST_TRUST = 0.99
_LEAST_TRUST = 0.03  # below which a source has no say at all
_PAGE_STRENGTH = 4.0  # signals' worth of weight that a source's precision has for one page
_NOISE_SPAN = 0.5  # cycles; silence tells nothing where false signals come more often than this
_TRIAL_SHARE, _MOST_TRIALS = 0.005, 2.0  # reads a cycle that keep a poor source on trial
_REFILL = 3.0  # cycles in which spent savings are made up
_MOST_SAVED = 0.5  # of the budget
_STAGGER = 0.2  # of the longest interval
_HOPED_JUMP = 0.3  # the least that a signal is taken to add, when its source's reads are weighed
_FORETOLD = (0.5, 0.75)  # shares of distinct changes, between which signals gain their say
_DATED_READS = 4.0  # a cycle, at the least, of a document that its index keeps dating anew

_Share = TypeVar("_Share", float, Singles)


def voice_of(chatter: _Share) -> _Share:
    """To be clipped to 0 and 1. A date that moves at three reads in four says nothing."""
    return 1.5 - 2 * chatter


@dataclass(frozen=True, slots=True)
class _SignalDemand:
    """The visits that following each page's signals takes."""

    signal_rate: Singles
    jump: Singles  # the hazard that one signal adds
    log_cost: Singles  # the change rate, raised to the power, for each unit of weight
    power: int

    def needed(self, log_threshold: Floats | float) -> Singles:
        """The hazard at which a visit is worth the threshold."""
        price = np.exp(np.clip(np.add(self.log_cost, log_threshold, dtype=np.float32), -40, 40))
        # No visit keeps a page fresh for longer than its next change takes to come.
        result: Singles = (
            np.sqrt(2 * price / np.maximum(1 - price, 1e-12))
            if self.power == 1
            else np.cbrt(3 * price)
        )
        return result

    def share(self, log_threshold: Floats | float) -> Singles:
        needed = self.needed(log_threshold)
        share: Singles = np.minimum(self.jump / needed, 1)
        return share * np.clip(SURE + 0.5 - needed, 0, 1) if self.power == 1 else share

    def at(self, log_threshold: Floats | float) -> Singles:
        rate = self.signal_rate
        return rate * self.share(log_threshold) if rate.any() else rate

    def of(self, pages: Flags | Indexes | slice) -> Self:
        return type(self)(
            self.signal_rate[pages], self.jump[pages], self.log_cost[pages], self.power
        )


@dataclass(frozen=True, slots=True)
class _DocumentDemand:
    """The reads that each document is worth."""

    changes: Floats  # W
    least: Floats
    most: Floats
    routine: Floats  # already paid for
    power: int

    def rate(self, log_threshold: Floats | float) -> Floats:
        order = self.power + 1
        worth = (self.changes / order * np.exp(-np.clip(log_threshold, -600, 600))) ** (1 / order)
        result: Floats = np.minimum(np.maximum(worth, self.least), self.most)
        return result

    def at(self, log_threshold: Floats | float) -> Floats:
        return np.maximum(self.rate(log_threshold) - self.routine, 0)

    def of(self, rows: Flags) -> Self:
        columns = (self.changes, self.least, self.most, self.routine)
        changes, least, most, routine = (column[rows] for column in columns)
        return type(self)(changes, least, most, routine, self.power)


@dataclass(frozen=True, slots=True)
class _JointDemand:
    """The pages, and after them the documents."""

    silent: Demand
    following: _SignalDemand
    reading: _DocumentDemand

    def at(self, log_threshold: Floats | float) -> Floats:
        count = len(self.following.jump)
        pages = of_rows(log_threshold, slice(count))
        visits = self.silent.at(pages)
        for part in parts(len(visits)):
            visits[part] += self.following.of(part).at(of_rows(pages, part))
        return np.concatenate((visits, self.reading.at(of_rows(log_threshold, slice(count, None)))))

    def of(self, pages: Flags) -> Self:
        visits, reads = np.split(pages, [len(self.following.jump)])
        return type(self)(self.silent.of(visits), self.following.of(visits), self.reading.of(reads))


def _unforetold(clocks: ClockReading, rate: Singles, pages: Indexes) -> Singles | float:
    """0 for a page that changes at nearly every publication: its host's clock tells when, for free.

    Such a page's rate is far above the count of publications, so few of its changes are distinct.
    """
    if not (clocks.running and len(pages)):
        return 1.0
    none, full = _FORETOLD
    return np.asarray(
        np.clip((clocks.of(pages).distinct(rate[pages]) - none) / (full - none), 0, 1)
    )


class SignalBids:
    """The signals' part in the making of one plan, around that of the policy.

    `situation` is what the policy is to plan for. Give the market `demand` and `hosts`, and pass
    its shares through `settle` before the policy sees them.
    """

    def __init__(
        self, facts: SignalFacts, snapshot: Snapshot, whole: Situation, power: int, guess: float
    ) -> None:
        """`guess` is the log threshold of the last plan."""
        self._facts, self._snapshot, self._whole = facts, snapshot, whole
        listings, documents = facts
        count = len(whole.weight)
        place = np.full(len(snapshot.host), -1, np.int32)
        place[whole.pages] = np.arange(count, dtype=np.int32)
        self._page = page = place[listings.page].astype(np.int64)
        del place
        self._document = document = listings.document.astype(np.int64)
        counted = (page >= 0) & (document >= 0) & documents.working[document]
        page[page < 0], document[document < 0] = 0, 0  # any row will do, as these have no voice

        page_rate = np.maximum(whole.beliefs.rate, 1e-9).astype(np.float32)
        self._rate = rate = page_rate[page]
        sizes = np.bincount(document, counted, len(documents.host)).astype(np.float64)
        usual_rate = np.bincount(document, rate * counted, len(sizes)) / np.maximum(sizes, 1)
        precision = self._precision(usual_rate.astype(np.float32)[document] / rate)
        recall, hoped, hoped_precision = (
            column.astype(np.float32)[document]
            for column in (documents.recall, documents.hoped_recall, documents.hoped_precision)
        )
        chatter = listings.chatter * np.float32(CHATTER_KEPT) ** listings.idle_reads.astype("f")
        voice = self._voice = np.clip(voice_of(chatter), 0, 1) * counted
        heeded = voice * _unforetold(whole.beliefs.clocks, page_rate, page)
        say, hoped_say = (
            heeded * np.exp(_NOISE_SPAN * hoped * rate * (1 - 1 / share))
            for share in (precision, np.maximum(precision, hoped_precision))
        )
        self._recall = np.minimum(recall * say, _MOST_TRUST) * (recall * say >= _LEAST_TRUST)
        self._jump = -np.log1p(-np.minimum(precision * say, _MOST_TRUST)) * (say >= _LEAST_TRUST)

        self._vouched = np.zeros(count, np.float32)
        np.maximum.at(self._vouched, page, self._recall)
        jump, page_signal_rate = np.zeros((2, count), np.float32)
        np.maximum.at(jump, page, self._jump)
        np.maximum.at(page_signal_rate, page, recall * rate / precision * counted)
        log_cost = power * np.log(page_rate) - np.log(whole.weight).astype(np.float32)
        self._following = _SignalDemand(page_signal_rate, jump, log_cost, power)

        # A source is read for what it may come to be worth, or it could never prove itself.
        listed = self._following.of(page)
        hopeful = replace(listed, jump=np.maximum(listed.jump, _HOPED_JUMP))
        followed = hopeful.share(guess) * whole.weight[page] * (rate * hoped * hoped_say)
        changes = np.bincount(document, followed, len(sizes)).astype(np.float64)
        self._reading, self._bidding, self._undelegated = self._read_bids(changes, sizes, power)
        self.situation = self._silent_situation(guess)

    def _precision(self, slowness: Singles) -> Singles:
        """For each listing. Half of all false signals are taken to favour busy pages."""
        listings, documents = self._facts
        overall = np.maximum(documents.precision, 1e-3).astype(np.float32)[self._document]
        prior = overall / (overall + (1 - overall) * (1 + slowness) / 2)
        own = (listings.true + _PAGE_STRENGTH * prior) / (
            listings.true + listings.false + _PAGE_STRENGTH
        )
        # A page's good past does not outlast its source's.
        result: Singles = np.clip(own, 1e-4, np.minimum(3 * overall, 1))
        return result

    def _read_bids(
        self, changes: Floats, sizes: Floats, power: int
    ) -> tuple[_DocumentDemand, Flags, Floats]:
        """A new page counts as a change. An index takes on those of documents that seldom move."""
        documents, unit = self._facts.documents, self._whole.unit
        changes = (changes + documents.found_rate * unit) * documents.working
        indexed = (documents.parent >= 0) & documents.working[documents.parent]
        still = np.exp(-documents.dating_rate * np.minimum(documents.when_dated, unit))
        handed = changes * indexed * documents.index_recall * still
        kept = changes - handed + np.bincount(documents.parent * indexed, handed, len(changes))
        bidding = (kept > 0) | (sizes > 0)
        reading = _DocumentDemand(
            changes=kept,
            least=np.minimum(_TRIAL_SHARE * sizes, _MOST_TRIALS),
            most=np.minimum(unit / np.maximum(documents.shortest, 1e-300), self._whole.budget),
            routine=documents.routine_rate * unit,
            power=power,
        )
        return reading.of(bidding), bidding, changes[bidding]

    def _silent_situation(self, guess: float) -> Situation:
        """Savings are kept for signals as far as changes come that way."""
        whole, vouched, total = self._whole, 0.0, 1e-300
        for part in parts(len(whole.weight)) if whole.savings_limit else ():
            share = self._following.of(part).share(guess) + 1e-3
            changes = whole.weight[part] * whole.beliefs.rate[part] * share
            vouched += float(changes @ self._vouched[part])
            total += float(changes.sum())
        kept = whole.savings_limit * (vouched / total)
        saving = min(max(kept - whole.savings, 0) / _REFILL, _MOST_SAVED * whole.budget)
        return replace(
            whole,
            weight=whole.weight * (1 - self._vouched) if self._vouched.any() else whole.weight,
            budget=whole.budget - saving,
            savings=max(whole.savings - kept, 0),
            savings_limit=whole.savings_limit - kept,
        )

    def demand(self, silent: Demand) -> Demand:
        return _JointDemand(silent, self._following, self._reading)

    def hosts(self, of_pages: Indexes) -> Indexes:
        of_documents = self._facts.documents.host[self._bidding]
        return np.append(of_pages, narrow(of_documents, len(of_pages)))

    def settle(self, shares: Shares) -> Shares:
        """The policy's own part of the market's shares, which it overwrites."""
        count = len(self._vouched)
        self._thresholds = of_rows(shares.log_thresholds, slice(count))
        self._read_thresholds = of_rows(shares.log_thresholds, slice(count, None))
        visits = shares.visit_rate[:count]
        for part in parts(count):
            followed = self._following.of(part).at(of_rows(self._thresholds, part))
            visits[part] = np.maximum(visits[part] - followed, visits[part] * 1e-3)
        return Shares(visits, shares.log_threshold, self._thresholds)

    def plan(self, surcharge: float) -> SignalPlan:
        """While the policy sweeps, reads and doubtful signals must outbid surely stale pages."""
        unit, following, surcharge = self._whole.unit, self._following, max(surcharge, 0)
        # Without savings a read holds up the sweep, which counts as far as the source misses.
        missed = (1 - self._facts.documents.recall[self._bidding]) * (not self._whole.savings_limit)
        read_thresholds = self._read_thresholds + surcharge * missed
        read_rate, when_dated = np.zeros((2, len(self._bidding)))
        read_rate[self._bidding] = self._reading.rate(read_thresholds) / unit
        alone = replace(self._reading, changes=self._undelegated).rate(read_thresholds)
        when_dated[self._bidding] = unit / np.maximum(alone, _DATED_READS)
        self._surcharge = surcharge
        needed = self._needed(self._page)
        # A stale copy is no worse for waiting, but its age grows, and so does a visit's worth.
        ripening = needed / self._rate * unit if following.power > 1 else np.full(len(needed), inf)
        return SignalPlan(
            read_rate, when_dated, self._recall, self._jump, needed, ripening, self._rate / unit
        )

    def _needed(self, pages: Indexes) -> Singles:
        return self._following.of(pages).needed(of_rows(self._thresholds, pages) + self._surcharge)

    def waits(self, silent: Floats) -> Floats:
        """From each page's last visit to its next, given the policy's waits. After `plan`."""
        whole, count = self._whole, len(silent)

        def staggered(part: slice) -> Floats:
            # Or else pages that were swept together would reach the limit together, every time.
            place = fraction(np.arange(*part.indices(count)) * 0.618034)
            longest = whole.max_interval * (1 - _STAGGER * self._vouched[part] * place)
            return np.asarray(np.minimum(silent[part], longest))

        waits = by_parts(count, staggered)
        pages, hazard, since = self._signalled()
        needed = self._needed(pages).astype(np.float64)
        urgency = np.minimum(np.minimum(hazard, SURE) / needed, MOST_URGENT)
        left = np.maximum(1 - urgency, 1e-9)
        sooner = waits[pages] * left
        if self._following.power > 1:
            sooner = np.minimum(sooner, since + left * needed / whole.beliefs.rate[pages])
        waits[pages] = np.where(urgency >= 1, since - urgency, sooner)
        return waits

    def _signalled(self) -> tuple[Indexes, Floats, Floats]:
        """The pages with signals, their hazard, and how long after the last visit it began."""
        listings, whole = self._facts.listings, self._whole
        rows = np.flatnonzero(listings.signals * self._jump > 0)
        pages, slot = np.unique(self._page[rows], return_inverse=True)
        hazard = np.bincount(slot, (listings.signals * self._jump)[rows], len(pages))
        since = np.full(len(pages), inf)
        np.minimum.at(since, slot, (listings.silent_until[rows] - self._snapshot.now) / whole.unit)
        return pages, hazard.astype(np.float64), np.maximum(since + whole.elapsed[pages], 0)

    def planned(self, interval: Floats, plan: SignalPlan) -> tuple[float, float]:
        """Mean freshness and age in the long run, at the policy's intervals."""
        whole, documents = self._whole, self._facts.documents
        reads = np.maximum(plan.read_rate, documents.routine_rate) * whole.unit + 1e-9
        soonest = self._soonest(1 / reads)

        def in_effect(part: slice) -> Floats:
            following = self._following.of(part)
            share = following.share(of_rows(self._thresholds, part))
            followed = self._vouched[part] * share
            silent = 1 / (1 / interval[part] + following.signal_rate * share / 2 + 1e-12)
            silent = np.minimum(silent, whole.max_interval)
            delay = np.minimum(soonest[part], silent)
            return np.asarray((1 - followed) * silent + followed * delay)

        return whole.beliefs.planned(in_effect, whole.weight)

    def heard(self, pages: Indexes | slice) -> Heard:
        whole, documents = self._whole, self._facts.documents
        recall, hazard, since = np.zeros((3, len(self._vouched)), np.float32)
        likely = documents.likely_recall.astype(np.float32)[self._document]
        np.maximum.at(recall, self._page, likely * self._voice * (self._recall > 0))
        unread = self._soonest((self._snapshot.now - documents.read_at) / whole.unit)
        rows, *signalled = self._signalled()
        hazard[rows], since[rows] = signalled
        waited = np.maximum(whole.elapsed[pages] - since[pages], 0)
        return Heard(recall[pages], unread[pages], hazard[pages], waited)

    def _soonest(self, by_document: Floats) -> Floats:
        """For each page, the least value among the documents that vouch for it."""
        result = np.full(len(self._vouched), inf, real_type(len(self._vouched)))
        values = np.where(self._recall > 0, by_document.astype(result.dtype)[self._document], inf)
        np.minimum.at(result, self._page, values)
        return result
