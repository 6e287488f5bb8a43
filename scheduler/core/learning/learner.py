"""One model of change: each page's own rate, plus its site's bulk edits."""

from collections.abc import Iterator
from math import ceil, floor

import numpy as np

from scheduler.core.learning import activity as ticking
from scheduler.core.learning.activity import Activity, Spans
from scheduler.core.learning.beliefs import Beliefs
from scheduler.core.learning.columns import Singles, chunks, grown
from scheduler.core.learning.outlook import FAR, NEAR, Outlook
from scheduler.core.learning.rates import Rates, log_likelihoods
from scheduler.core.learning.sites import Sites
from scheduler.core.snapshot import Evidence, Flags, Floats, Indexes

# A long history is replayed in short steps where it is recent, and in a few long ones before.
_STEP = 0.5  # cycles
_SHORT_STEPS = 64
_LONG_STEPS = 16
_TO_NOTICE = 4.0  # visits that it takes to notice an edit
_SLIGHT = 0.05  # the share of bulk changes in edits too small to sweep for
_REFIT = 0.5  # visits for each page between fits of the priors
_PHASE = 0.382  # keeps visits at round times clear of the ticks, and so of rounding


class Learner:
    def __init__(self, origin: float, cycle: float) -> None:
        self.cycle = cycle  # the unit of time of all that is learnt
        self.seen = np.zeros(0, np.bool_)  # has any evidence
        self._origin = origin
        self._sites = Sites()
        self._rates = Rates()
        self._activity = Activity(0)
        self._summary = np.zeros((3, 0), np.float32)
        self._outdated = np.zeros(0, np.bool_)  # in the summary
        self._rows = self._rows_at_fit = 0

    def grow(self, host: Indexes) -> None:
        if len(host) > len(self.seen):
            self._sites.update(host)
            self._rates.grow(len(host), self._sites.count)
            self._activity.grow(len(host), self._sites.count)
            self.seen = grown(self.seen, len(host))
            self._summary = grown(self._summary, len(host), axis=1)
            self._outdated = grown(self._outdated, len(host), True)

    def rescale(self, now: float, cycle: float, counted: Flags) -> None:
        self._rates.rescale(cycle / self.cycle)
        self._activity = self._activity.restarted(0, self._sites.of_page)
        self._origin, self.cycle = now, cycle
        for _ in range(3):
            self._fit(counted)

    def learn(self, evidence: Evidence, now: float, counted: Flags) -> Floats:
        """Returns each row's chance of a change, from before it was learnt.

        The priors are fitted to the `counted` pages.
        """
        chance = np.empty(len(evidence.page))
        for rows in self._steps(evidence):
            step = Evidence._make(column[rows] for column in evidence)
            self._advance(min(step.time.max(), now))
            chance[rows] = self._learn_step(step)
            self._rows += len(rows)
            # While evidence is scarce, each addition to it may move the priors a lot.
            enough = min(self._rows / 5, np.count_nonzero(counted) * _REFIT)
            if self._rows - self._rows_at_fit >= enough:
                self._fit(counted)
        self._advance(now)
        return chance

    def restore(self, pages: Indexes, host: Indexes, evidence: Evidence, now: float) -> None:
        """Replay the pages' history in a learner of their own, and take over what it finds."""
        self.grow(host)
        self._advance(now)
        sites, site = np.unique(self._sites.of_page[pages], return_inverse=True)
        place = np.zeros(len(host), np.int64)
        place[pages] = np.arange(len(pages))
        evidence = evidence._replace(page=place[evidence.page])

        part = Learner(self._origin, self.cycle)
        part._sites = Sites.given(site, len(sites))
        part._activity = Activity(min(self._tick(evidence.time.min(initial=now)), self._tick(now)))
        part.grow(host[pages])
        part.learn(evidence, now, np.ones(len(pages), np.bool_))
        part._activity.advance(self._activity.tick, site)

        self._rates.adopt(part._rates, pages, sites)
        self._activity.adopt(part._activity, pages, sites)
        self.seen[pages], self._outdated[:] = part.seen, True
        self._rows = self._rows_at_fit = self._rows + part._rows

    def beliefs(self, checked_at: Floats, pages: Indexes | slice) -> Beliefs:
        site = self._sites.of_page
        outdated = self._outdated.nonzero()[0]
        self._summary[:, outdated] = self._rates.summarise(outdated, site[outdated])
        self._outdated[:] = False
        self._activity.visited(slice(None), self._ticks(checked_at))
        rate, near, far = self._summary[:, pages]
        bulk_rate = self._activity.rate.take(site[pages])
        # An edit that is seen brings a sweep whatever was planned, so it is no reason to visit
        # sooner. What counts is the part that goes unseen, or is slight beside the page's own rate.
        unseen = (_TO_NOTICE / np.maximum(self._sites.sizes, 1) + _SLIGHT).astype(np.float32)
        creep = bulk_rate * np.minimum(unseen.take(site[pages]) + far / FAR, 1)
        return Beliefs(
            rate=np.add(rate, bulk_rate, dtype=np.float64),
            outlook=Outlook.matching(near + NEAR * creep, far + FAR * creep),
            own=Outlook.matching(near, far),
            site=site[pages],
            bulk_rate=bulk_rate,
            creep=creep,
            bulk_hazard=self._activity.pending(site)[pages],
        )

    def _tick(self, time: float) -> int:
        """The first tick after `time`."""
        return floor((time - self._origin) * (ticking.TICKS / self.cycle) + _PHASE)

    def _ticks(self, times: Floats) -> Indexes:
        ticks = np.floor((times - self._origin) * (ticking.TICKS / self.cycle) + _PHASE)
        return np.fmin(ticks, self._activity.tick).astype(np.int64)

    def _advance(self, time: float) -> None:
        self._activity.advance(self._tick(time), self._sites.of_page)

    def _steps(self, evidence: Evidence) -> Iterator[Indexes]:
        """The rows of each step in time, sorted by page."""
        if not len(evidence.page):
            return
        latest, length = evidence.time.max(), _STEP * self.cycle
        span = (latest - evidence.time.min()) / length
        if span <= 1:
            yield np.argsort(evidence.page, kind="stable")
            return
        short = min(ceil(span), _SHORT_STEPS)
        backs = np.append(np.arange(1, short), np.geomspace(short, max(span, short), _LONG_STEPS))
        step = np.searchsorted(latest - backs[::-1] * length, evidence.time).astype(np.uint8)
        for number in np.bincount(step).nonzero()[0]:
            rows = (step == number).nonzero()[0]
            yield rows[np.argsort(evidence.page[rows], kind="stable")]

    def _learn_step(self, evidence: Evidence) -> Singles:
        page, time, seconds, changed, _ = evidence
        site, activity, drift = self._sites.of_page[page], self._activity, self._rates.drift
        gap = np.clip(seconds / self.cycle, 1e-9, 1e9).astype(np.float32)
        held, redrawn = self._rates.stay_chances(page, site, gap)
        own = -np.log(held + drift.chance(gap) * (redrawn - held))
        first = self._ticks(time - seconds)
        closed = activity.closed(page, first)
        spans = Spans(site, first, self._ticks(time), own + closed)
        before = activity.open(spans)
        chance: Singles = -np.expm1(-(spans.hazard + before))

        # A page's first verdict says more about the prior than about any edit.
        seen, dated = self.seen[page], changed & ~np.isnan(evidence.change_age)
        quiet, within = gap * ~changed, gap * changed
        unchanged, changes = spans.of(seen & ~changed), spans
        if dated.any():
            # A date puts the change on one tick, and leaves the time since then unchanged.
            age = np.where(dated, np.clip(evidence.change_age, 0, seconds), 0)
            tick = np.minimum(self._ticks(time - age), activity.tick - 1)
            quiet += (age / self.cycle).astype(np.float32)
            within[dated] = 1 / ticking.TICKS
            since = spans._replace(first=np.minimum(tick + 1, spans.end))
            unchanged = unchanged.plus(since.of(seen & dated))
            changes = Spans(
                site,
                np.where(dated, tick, first),
                np.where(dated, tick + 1, spans.end),
                np.where(dated, own / gap * within, spans.hazard),
            )
            before, closed = activity.open(changes), closed * ~dated
        activity.learn(unchanged, changes.of(seen & changed))
        activity.visited(page, spans.end)

        # A lone change must not be explained by the edit that it alone suggests.
        alone = 1 / np.maximum(np.bincount(site, changed)[site], 1).astype(np.float32)
        bulk = activity.open(changes)
        bulk += closed + alone * (before - bulk)
        for part in chunks(len(page)):
            rows = log_likelihoods(quiet[part], within[part], dated[part], bulk[part])
            self._rates.learn(page[part], site[part], gap[part], rows)
        spared = np.exp(-np.where(dated, activity.open(spans), bulk))
        drift.score(gap, np.abs(changed - held * spared) + 1e-9, np.abs(changed - redrawn * spared))
        self.seen[page] = self._outdated[page] = True
        return chance

    def _fit(self, counted: Flags) -> None:
        page = (counted & self.seen).nonzero()[0]
        page = page[np.argsort(self._sites.of_page[page], kind="stable")]
        self._rates.fit_priors(page, self._sites.of_page[page])
        self._rates.drift.settle()
        self._rows_at_fit = self._rows
        self._outdated[:] = True
