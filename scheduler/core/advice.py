"""What would make a crawl fresher, and by about how much. Time is in cycles.

One rough formula gives the staleness that a setup leaves in the long run, on the learner's
beliefs. A remedy is a change to the setup, and its gain is the difference that it makes there.
"""

from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np

from scheduler.core.learning.columns import GOLDEN, Singles, by_parts, fraction, parts
from scheduler.core.policies.optimal import Optimal
from scheduler.core.policies.policy import Policy, Situation
from scheduler.core.snapshot import Flags, Floats, Plan, Snapshot
from scheduler.model.demand import Demand, share_demand
from scheduler.model.market import Market
from scheduler.records import Remedy

_SAMPLE = 20_000  # pages
_DRIFT = 0.1  # in the size of the crawl, at which it is looked at out of turn
_FEWEST_REVISITS, _FEWEST_CHANGES = 4, 30  # the first for the mean page, the second in all
_LEAST_SHARE = 0.15  # of the staleness, that a remedy must end
_LEAST_FREE, _LEAST_PAID = 0.001, 0.03  # of freshness; a remedy is paid if it takes more requests
_NOTICE = 0.07  # from a change to a prompt visit
_READS = 0.25  # the share of the budget that following sitemaps takes
_SITEMAP_PAGES = 20  # a host with fewer is hardly helped by one
_WAITS = np.geomspace(_NOTICE, 1e3, 64)
_FOREVER = 1e9


class _Setup(NamedTuple):
    """What a user can change about a crawl."""

    demand: Demand
    budget: float
    cap: Floats  # by host
    saved: float  # the cycles of budget that may be saved up
    recall: Floats  # the share of each page's changes that a source announces


class Adviser:
    """Looks at a plan now and then, and keeps the remedies that are worth telling of."""

    def __init__(self, every: float) -> None:
        self.every = every  # seconds
        self.remedies: list[Remedy] | None = None  # the best first; None before any plan
        self._weighed_at, self._sizes = -inf, np.zeros(4)

    def consider(
        self,
        snapshot: Snapshot,
        situation: Situation,
        plan: Plan,
        policy: Policy,
        run_gap: float | None,
    ) -> None:
        """`run_gap` is the seconds between runs with `--once`."""
        listings = len(snapshot.signals.listings.page) if snapshot.signals else 0
        sizes = np.array([len(situation.weight), situation.budget, listings, run_gap or 0]) + 1.0
        if snapshot.now < self._weighed_at + self.every and np.allclose(sizes, self._sizes, _DRIFT):
            return
        if not _has_evidence(situation, plan):
            self.remedies = []
            return
        self._weighed_at, self._sizes = snapshot.now, sizes
        crawl = _CrawlSample(snapshot, situation, plan, policy, run_gap)
        self.remedies = sorted(filter(_is_notable, crawl.remedies()), key=lambda one: one.after)


def _has_evidence(situation: Situation, plan: Plan) -> bool:
    revisits, rate = situation.beliefs.revisits, situation.beliefs.rate
    if situation.budget <= 0 or revisits.mean() < _FEWEST_REVISITS:
        return False
    interval, changes = plan.interval[situation.pages], 0.0
    for part in parts(len(rate)):
        chance = np.minimum(rate[part] * (interval[part] / situation.unit), 1)
        changes += float(chance @ revisits[part])
    return changes >= _FEWEST_CHANGES


def _is_notable(remedy: Remedy) -> bool:
    least = _LEAST_PAID if remedy.code in ("raise-budget", "lower-delay") else _LEAST_FREE
    return remedy.before - remedy.after >= max(least, _LEAST_SHARE * remedy.before)


class _CrawlSample:
    """Pages that stand for a whole crawl, and how stale they would be under each setup."""

    def __init__(
        self,
        snapshot: Snapshot,
        situation: Situation,
        plan: Plan,
        policy: Policy,
        run_gap: float | None,
    ) -> None:
        host = snapshot.host[situation.pages]
        count = len(host)
        kept = by_parts(
            count, lambda part: fraction(np.arange(*part.indices(count)) * GOLDEN) < _SAMPLE / count
        )
        pages = kept if isinstance(situation.pages, slice) else situation.pages[kept]
        self._host, hosts = host[kept], len(snapshot.host_cap)
        self._pages = np.bincount(host, minlength=hosts)
        self._drawn = np.bincount(self._host, minlength=hosts) / np.maximum(self._pages, 1)
        self._scale = float(kept.mean())
        self._share = situation.weight[kept] / situation.weight[kept].sum()
        self._longest, self._run_gap = situation.max_interval, (run_gap or 0.0) / situation.unit

        beliefs = situation.beliefs.of(np.flatnonzero(kept))
        self._outlook, bulk = beliefs.usual_outlook(), beliefs.bulk
        # Only edits that were seen count, and of those what a sweep would catch.
        self._edits = bulk.seen_rate * (1 - bulk.creep / (bulk.rate + 1e-20))
        self._reach = bulk.reach.astype(np.float64)
        self._published = beliefs.clocks.burst_share.astype(np.float64)
        self._publications = beliefs.clocks.bursts.astype(np.float64)

        self._is_optimal = isinstance(policy, Optimal)
        sample = replace(situation, beliefs=beliefs, weight=situation.weight[kept])
        self._optimal = Optimal(policy.objective).demand(sample)
        pace = 1 / np.minimum(plan.interval[pages] / situation.unit, _FOREVER)
        listed, recall = _listings(snapshot, plan)[:, pages].astype(np.float64)
        self._unlisted = (listed == 0) & (self._pages[self._host] >= _SITEMAP_PAGES)
        self._setup = _Setup(
            demand=self._optimal if self._is_optimal else share_demand(pace),
            budget=situation.budget,
            cap=np.maximum(snapshot.host_cap * situation.unit, 1e-12),
            saved=situation.savings_limit / situation.budget if self._is_optimal else 0.0,
            recall=recall,
        )

    def remedies(self) -> list[Remedy]:
        setup = self._setup
        before = self._staleness(setup)
        spent = np.bincount(self._host, self._visit_rate(setup), len(setup.cap))
        capped = spent > 0
        capped[capped] = spent[capped] >= 0.98 * setup.cap[capped] * self._drawn[capped]
        others = {
            "raise-budget": setup._replace(budget=2 * setup.budget),
            "lower-delay": setup._replace(cap=setup.cap * (1 + capped)),
        }
        if not self._is_optimal:
            others["use-optimal"] = setup._replace(demand=self._optimal)
        else:
            others["add-sitemap"] = setup._replace(recall=np.maximum(setup.recall, self._unlisted))
            if not self._run_gap:
                others["save-up"] = setup._replace(saved=inf)
        found = []
        for code, other in others.items():
            after = self._staleness(other)
            gains = np.bincount(self._host, before - after, len(capped))
            at_fault = capped if code == "lower-delay" else self._hosts_of(self._unlisted)
            host = int(np.where(at_fault, gains, -inf).argmax())
            count = int(at_fault.sum()) if code in ("lower-delay", "add-sitemap") else 0
            found.append(Remedy(code, float(before.sum()), float(after.sum()), count, host))
        return found

    def _hosts_of(self, pages: Flags) -> Flags:
        return np.bincount(self._host[pages], minlength=len(self._pages)) > 0

    def _visit_rate(self, setup: _Setup) -> Floats:
        cap = np.where(self._drawn > 0, setup.cap, 1.0) * (self._drawn + 1e-12)
        market = Market(setup.demand, self._host, cap, self._longest, setup.budget * self._scale)
        return market.share_out(0.0).visit_rate

    def _staleness(self, setup: _Setup) -> Floats:
        """Each page's part of the crawl's."""
        visit_rate = self._visit_rate(setup)
        interval = np.maximum(1 / np.maximum(visit_rate, 1 / _FOREVER), self._run_gap)
        # A sweep goes at the budget's pace, unless savings pay for it, and never beats its host's.
        pages, cap = self._pages[self._host], setup.cap[self._host]

        def sweep(size: Floats) -> Floats:
            unpaid = np.maximum(size / setup.budget - setup.saved, self._run_gap)
            return np.asarray(np.maximum(unpaid, np.minimum(size, pages) / cap) / 2 + _NOTICE)

        own = self._outlook.mean_staleness(interval.astype(np.float32)).astype(np.float64)
        edited = self._edits * interval / 2
        if setup.demand is self._optimal:
            edited = self._edits * np.minimum(sweep(self._reach), interval / 2)
            # A visit just after a publication spares the wait for that one, but for no other.
            spared = self._published / np.maximum(self._publications * interval, 1)
            own = own * (1 - spared * np.maximum(1 - 2 * sweep(pages * self._published), 0))
        blind = 1 - (1 - own) / (1 + edited)
        if not setup.recall.any():
            return np.asarray(self._share * blind)
        told = np.minimum(self._staleness_if_told(visit_rate, sweep(self._reach)), blind)
        return np.asarray(self._share * (blind + setup.recall * (told - blind)))

    def _staleness_if_told(self, visit_rate: Floats, sweep: Floats) -> Floats:
        """Each change is announced, and waits as long as its host's visits make it."""
        rate = np.exp(self._outlook.log_rate, dtype=np.float64)
        affordable = np.bincount(self._host, visit_rate) * (1 - _READS)
        wait = np.full(len(affordable), _WAITS[-1])
        for shorter in _WAITS[::-1]:
            visits = (rate + self._edits) / (1 + (rate + self._edits) * shorter)
            wait[np.bincount(self._host, visits) <= affordable] = shorter
        delay = np.maximum(wait[self._host], self._run_gap / 2)
        return np.asarray(1 - 1 / (1 + rate * delay + self._edits * np.maximum(sweep, delay)))


def _listings(snapshot: Snapshot, plan: Plan) -> Singles:
    """Two rows: whether a source dates each page, and the recall of the best that does."""
    found = np.zeros((2, len(snapshot.host)), np.float32)
    if snapshot.signals and plan.signals:
        page, standing = snapshot.signals.listings.page, snapshot.signals.listings.document >= 0
        found[0, page[standing]] = 1
        np.maximum.at(found[1], page[standing], plan.signals.recall[standing])
    return found
