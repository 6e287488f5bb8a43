"""One model of change: each page's own rate, plus its site's bulk edits."""

from collections.abc import Iterator
from math import ceil, floor

import numpy as np

from scheduler.core.learning.activity import TICKS
from scheduler.core.learning.beliefs import Beliefs
from scheduler.core.learning.columns import Singles, chunks, grown
from scheduler.core.learning.edits import Edits, Gaps
from scheduler.core.learning.outlook import FAR, NEAR, Outlook
from scheduler.core.learning.rates import RateModel, log_likelihoods
from scheduler.core.learning.sites import Sites
from scheduler.core.snapshot import Evidence, Flags, Floats, Indexes
from scheduler.core.sorting import order_of_groups

# A long history is replayed in short steps where it is recent, and in a few long ones before.
_STEP = 0.5013  # cycles; not round, for the same reason as the phase
_SHORT_STEPS = 64
_LONG_STEPS = 16
_FITS_ANEW = 4  # after a replay or a change of cycle
_REFIT = 0.5  # visits for each page between fits of the priors
_PHASE = 0.382  # keeps visits at round times clear of the ticks, and so of rounding


class Learner:
    """Learns from the outcomes of visits how each page and each site changes."""

    def __init__(self, origin: float, cycle: float) -> None:
        self.cycle = cycle  # the unit of time of all that is learnt
        self.seen = np.zeros(0, np.bool_)  # has any evidence
        self._origin = origin
        self._sites = Sites()
        self._rates = RateModel()
        self._edits = Edits(0)
        self._summary = np.zeros((3, 0), np.float32)
        self._outdated = np.zeros(0, np.bool_)  # in the summary
        self._rows = self._rows_at_fit = 0

    def grow(self, host: Indexes) -> None:
        if len(host) > len(self.seen):
            self._sites.update(host)
            self._rates.grow(len(host), self._sites.count)
            self._edits.grow(self._sites)
            self.seen = grown(self.seen, len(host))
            self._summary = grown(self._summary, len(host), axis=1)
            self._outdated = grown(self._outdated, len(host), True)

    def rescale(self, now: float, cycle: float, counted: Flags) -> None:
        self._rates.rescale(cycle / self.cycle)
        self._edits.rescale(cycle / self.cycle)
        self._origin, self.cycle = now, cycle
        for _ in range(_FITS_ANEW):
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
        part = Learner(self._origin, self.cycle)
        if np.array_equal(pages, np.arange(len(pages))):
            # A crawl of one huge host has no memory to spare for copies.
            part._rates.likelihood = self._rates.likelihood[: len(pages)]
            part._rates.likelihood[:] = 1
        else:
            place = np.zeros(len(host), np.int64)
            place[pages] = np.arange(len(pages))
            evidence = evidence._replace(page=place[evidence.page])
        part._sites = self._sites.part(pages)
        part._edits = Edits(self._tick(evidence.time.min(initial=now)))
        part.grow(host[pages])
        part.learn(evidence, now, np.ones(len(pages), np.bool_))
        part._edits.advance(self._edits.tick)
        for _ in range(_FITS_ANEW):
            part._fit(part.seen)

        self._rates.adopt(part._rates, pages, part._sites.of_page, self._sites.of_page[pages])
        self._edits.adopt(part._edits, pages)
        self.seen[pages], self._outdated[:] = part.seen, True
        self._rows = self._rows_at_fit = self._rows + part._rows

    def beliefs(self, checked_at: Floats, pages: Indexes | slice) -> Beliefs:
        site = self._sites.of_page
        outdated = self._outdated.nonzero()[0]
        self._summary[:, outdated] = self._rates.summarise(outdated, site[outdated])
        self._outdated[:] = False
        self._edits.visited(slice(None), self._ticks(checked_at))
        rate, near, far = self._summary[:, pages]
        bulk = self._edits.exposure(pages, far / FAR)
        return Beliefs(
            rate=np.add(rate, bulk.seen_rate, dtype=np.float64),
            outlook=Outlook.matching(near + NEAR * bulk.creep, far + FAR * bulk.creep),
            own=Outlook.matching(near, far),
            bulk=bulk,
            site=site[pages],
        )

    def _tick(self, time: float) -> int:
        """The first tick after `time`."""
        return floor((time - self._origin) * (TICKS / self.cycle) + _PHASE)

    def _ticks(self, times: Floats) -> Indexes:
        ticks = np.floor((times - self._origin) * (TICKS / self.cycle) + _PHASE)
        return np.fmin(ticks, self._edits.tick).astype(np.int64)

    def _advance(self, time: float) -> None:
        self._edits.advance(self._tick(time))

    def _steps(self, evidence: Evidence) -> Iterator[Indexes]:
        """The rows of each step in time, sorted by page."""
        if not len(evidence.page):
            return
        latest, length = evidence.time.max(), _STEP * self.cycle
        span = (latest - evidence.time.min()) / length
        if span <= 1:
            yield order_of_groups(evidence.page)
            return
        short = min(ceil(span), _SHORT_STEPS)
        backs = np.append(np.arange(1, short), np.geomspace(short, max(span, short), _LONG_STEPS))
        step = np.searchsorted(latest - backs[::-1] * length, evidence.time).astype(np.uint8)
        for number in np.bincount(step).nonzero()[0]:
            rows = (step == number).nonzero()[0]
            yield rows[order_of_groups(evidence.page[rows])]

    def _learn_step(self, evidence: Evidence) -> Singles:
        page, time, seconds, changed, _, vouched = evidence
        prompted = vouched >= 0
        site, drift = self._sites.of_page[page], self._rates.drift
        gap = np.minimum(np.maximum(seconds / self.cycle, 1e-9), 1e9).astype(np.float32)
        held, redrawn = self._rates.stay_chances(page, site, gap)
        own = -np.log(held + drift.chance(gap) * (redrawn - held))
        gaps = Gaps(page, self._ticks(time - seconds), self._ticks(time))
        expected = self._edits.hazard(gaps)
        chance: Singles = 1 - np.exp(-own - expected)

        # Each visit shows a stretch of time without a change, one within which there was, or both.
        # A visit that a signal prompted came because of the change, which its source has timed.
        within = np.maximum(gap - np.fmax(vouched, 0) / self.cycle, 1e-9).astype("f") * changed
        quiet, dated = gap - within, changed & ~prompted & (evidence.change_age >= 0)
        still, moved, bulk = gaps, gaps, expected.copy()
        if dated.any():
            age = np.where(dated, np.minimum(evidence.change_age, seconds), 0)
            tick = np.minimum(self._ticks(time - age), self._edits.tick - 1)
            still = gaps._replace(first=np.where(dated, np.minimum(tick + 1, gaps.end), gaps.first))
            moved = Gaps(
                page, np.where(dated, tick, gaps.first), np.where(dated, tick + 1, gaps.end)
            )
            quiet += age / self.cycle
            within[dated] = 1 / TICKS
            bulk = self._edits.hazard(moved)

        # A page's first verdict says more about the prior than about any edit.
        # Prompted visits pick the pages that changed, and would make any change look like one.
        seen = self.seen[page] & ~prompted
        news, calm = seen & changed, seen & (dated | ~changed)
        hazard = (own / gap * within + bulk)[news]
        bulk[news] += self._edits.learn(still.of(calm), moved.of(news), hazard)
        np.maximum(bulk, 0, out=bulk)
        self._edits.visited(page, gaps.end)

        for part in chunks(len(page)):
            rows = log_likelihoods(quiet[part], within[part], dated[part], bulk[part])
            self._rates.learn(page[part], site[part], gap[part], rows)
        spared = np.exp(-np.where(dated, np.maximum(expected, bulk), bulk))
        if_held, if_redrawn = np.abs(changed - held * spared), np.abs(changed - redrawn * spared)
        drift.score(gap, if_held + 1e-9, if_redrawn)
        self.seen[page] = self._outdated[page] = True
        return chance

    def _fit(self, counted: Flags) -> None:
        page = (counted & self.seen).nonzero()[0]
        page = page[np.argsort(self._sites.of_page[page], kind="stable")]
        self._rates.fit_priors(page, self._sites.of_page[page])
        self._rows_at_fit = self._rows
        self._outdated[:] = True
