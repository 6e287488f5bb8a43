"""One model of change: a page's own rate, its site's bulk edits and its kin, on a clock."""

from collections.abc import Iterator
from math import ceil, floor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scheduler.core.learning.activity import TICKS
from scheduler.core.learning.beliefs import Beliefs
from scheduler.core.learning.clock import PublishingHours
from scheduler.core.learning.clocks import Clocks
from scheduler.core.learning.columns import Singles, by_parts, chunks, columns_by_parts, grown
from scheduler.core.learning.edits import Edits, Exposure, Gaps
from scheduler.core.learning.first_dates import date_likelihoods, judge_first_dates
from scheduler.core.learning.forecaster import Forecaster
from scheduler.core.learning.hints import PageHints
from scheduler.core.learning.outlook import FAR, NEAR, Outlook
from scheduler.core.learning.rates import RateModel, log_likelihoods
from scheduler.core.learning.rhythms import Rhythms
from scheduler.core.learning.sites import Sites
from scheduler.core.learning.stretches import VisitStretches
from scheduler.core.snapshot import Evidence, Flags, Floats, Indexes
from scheduler.core.sorting import order_of_groups

# A long history is replayed in short steps where it is recent, and in a few long ones before.
_STEP = 0.5013  # cycles; not round, for the same reason as the phase
_LAST_STEPS = np.array([1 / 8, 1 / 4, 1 / 2, 3 / 4, 3 / 2])  # leads need finer steps
_SHORT_STEPS = 64
_LONG_STEPS = 16
_FITS_ANEW = 4  # after a replay or a change of cycle
_REFIT = 0.5  # visits for each page between fits of the priors
_FASTEST = 6.0  # changes a cycle; a page that seems faster may only be regular
_LATEST_NEWS = 1 / 4  # cycles by which a visit may be learnt late, as it is under a long plan
_STRICT = 0.4  # the idleness of a clock that leaves its pages no rhythms of their own
_MOST_DESCRIBED = 1000  # hosts
_PHASE = 0.382  # keeps visits at round times clear of the ticks, and so of rounding


class Learner:
    """Learns from the outcomes of visits how each page and each site changes."""

    def __init__(self, origin: float, cycle: float, hints: PageHints) -> None:
        self.cycle = cycle  # the unit of time of all that is learnt
        self.revisits = np.zeros(0, np.uint32)  # that were evidence
        self._origin = self._now = origin
        self._hints = hints
        self._host = np.zeros(0, np.int64)
        self._sites = Sites()
        self._rates = RateModel()
        self._edits = Edits(0)
        self._clocks = Clocks(cycle)
        self._forecaster = Forecaster()
        self._rhythms = Rhythms()
        self._summary = np.zeros((3, 0), np.float32)
        self._outdated = np.zeros(0, np.bool_)  # in the summary
        self._first_visit = self._last_visit = np.zeros(0)  # NaN until known
        self._date_heard = self._date_used = np.zeros(0, np.bool_)
        self._rows = self._rows_at_fit = 0

    @property
    def hosts_of_pages(self) -> Indexes:
        return self._host

    @property
    def visits_learnt(self) -> int:
        return self._rows

    def reach(self) -> tuple[Floats, float]:
        """The last visit that it knows of each page, and the earliest that it can still learn."""
        return self._last_visit, self._now - _LATEST_NEWS * self.cycle

    def grow(self, host: Indexes) -> None:
        if (count := len(host)) > len(self._host):
            self._host = host
            self._sites.update(host)
            self._hints.add(range(count), None)
            self._rates.grow(count, self._sites.count)
            self._edits.grow(self._sites)
            self._clocks.grow(np.bincount(self._sites.of_page, minlength=self._sites.count))
            self._forecaster.grow(host, self._sites, self._hints)
            self._rhythms.grow(count)
            self.revisits = grown(self.revisits, count)
            self._summary = grown(self._summary, count, axis=1)
            self._outdated = grown(self._outdated, count, True)
            self._first_visit = grown(self._first_visit, count, np.nan)
            self._last_visit = grown(self._last_visit, count, np.nan)
            self._date_heard = grown(self._date_heard, count)
            self._date_used = grown(self._date_used, count)

    def rescale(self, now: float, cycle: float, counted: Flags) -> None:
        self._rates.rescale(cycle / self.cycle)
        self._edits.rescale(cycle / self.cycle)
        self._clocks.set_cycle(cycle)
        self._forecaster.rescale(cycle / self.cycle)
        self._origin, self.cycle = now, cycle
        for _ in range(_FITS_ANEW):
            self._fit(counted)

    def learn(self, evidence: Evidence, now: float, counted: Flags, checked_at: Floats) -> Floats:
        """Returns each row's chance of a change, from before it was learnt.

        The priors are fitted to the `counted` pages.
        """
        began = evidence.time - evidence.gap
        sooner = ~(self._first_visit[evidence.page] <= began)  # few, and `fmin.at` is slow
        np.fmin.at(self._first_visit, evidence.page[sooner], began[sooner])
        del began, sooner
        np.fmin(self._first_visit, checked_at, out=self._first_visit)
        self._learn_first_dates(counted)
        chance = np.empty(len(evidence.page))
        for rows in self._steps(evidence):
            step = Evidence._make(column[rows] for column in evidence)
            self._advance(min(step.time.max(), now))
            chance[rows] = self._learn_step(step)
            self._count_rows(len(rows), counted)
        self._advance(now)
        np.fmax(self._last_visit, checked_at, out=self._last_visit)
        return chance

    def _count_rows(self, rows: int, counted: Flags) -> None:
        self._rows += rows
        # While evidence is scarce, each addition to it may move the priors a lot.
        enough = min(self._rows / 5, np.count_nonzero(counted) * _REFIT)
        if self._rows - self._rows_at_fit >= enough:
            self._fit(counted)

    def restore(self, pages: Indexes, host: Indexes, evidence: Evidence, now: float) -> None:
        """Replay the pages' history in a learner of their own, and take over what it finds."""
        self.grow(host)
        self._advance(now)
        part = Learner(self._origin, self.cycle, self._hints.part(pages))
        if np.array_equal(pages, np.arange(len(pages))):
            # A crawl of one huge host has no memory to spare for copies.
            part._rates.likelihood = self._rates.likelihood.borrow(len(pages))
        else:
            place = np.empty(len(host), np.int32)
            place[pages] = np.arange(len(pages))
            evidence = evidence._replace(page=place[evidence.page].astype(np.int64))
        part._sites, sites = self._sites.part(pages)
        part._now = evidence.time.min(initial=now)
        part._edits = Edits(self._tick(part._now))
        part.grow(host[pages])
        part._clocks = self._clocks.part(sites)
        everything = np.ones(len(pages), np.bool_)
        part.learn(evidence, now, everything, np.full(len(pages), np.nan))
        part._edits.advance(self._edits.tick)
        for _ in range(_FITS_ANEW):
            part._fit(everything)

        self._rates.adopt(part._rates, pages, part._sites.of_page, self._sites.of_page[pages])
        self._edits.adopt(part._edits, pages)
        self._clocks.adopt(part._clocks)
        self._forecaster.adopt(part._forecaster, pages, sites)
        self._rhythms.adopt(part._rhythms, pages)
        self.revisits[pages], self._outdated[:] = part.revisits, True
        self._first_visit[pages], self._last_visit[pages] = part._first_visit, part._last_visit
        self._date_heard[pages], self._date_used[pages] = part._date_heard, part._date_used
        self._rows = self._rows_at_fit = self._rows + part._rows

    def beliefs(self, checked_at: Floats, pages: Indexes | slice) -> Beliefs:
        summary, kin_rate = self._summarise(), self._forecaster.kin_rate()
        wanted = np.zeros(len(checked_at), np.bool_)
        wanted[pages] = True

        def columns(part: slice) -> list[NDArray[Any]]:
            rate, near, far = summary[:, part]
            self._edits.visited(part, self._ticks(checked_at[part]))
            bulk, site = self._edits.exposure(part, far / FAR), self._sites.of_page[part]
            near, far, bulk, led = self._forecaster.prospects(part, near, far, bulk, kin_rate[site])
            outlook = Outlook.matching(near + NEAR * bulk.creep, far + FAR * bulk.creep)
            found: list[Any] = [*outlook, *Outlook.matching(near, far), *bulk, led, rate]
            return found if isinstance(pages, slice) else [one[wanted[part]] for one in found]

        *found, led, rate = columns_by_parts(len(checked_at), columns)
        bulk, site = Exposure._make(found[6:]), self._sites.of_page[pages]
        beats = self._rhythms.beats(pages, self.cycle)
        rate = np.where(beats.regular, 1 / beats.period, rate) if beats else rate
        return Beliefs(
            rate=np.add(rate, bulk.seen_rate, dtype=np.float64),
            outlook=Outlook._make(found[:3]),
            own=Outlook._make(found[3:6]),
            bulk=bulk,
            site=site,
            revisits=self.revisits[pages],
            kin_rate=kin_rate,
            led=led,
            clocks=self._clocks.reading(site, checked_at[pages], self._now),
            beats=beats,
        )

    def publishing_hours(self) -> dict[int, PublishingHours]:
        """By host. Those that share a clock are left out where there are very many."""
        clock, found = self._clocks.of_site[self._sites.of_host], {}
        for number, running in self._clocks.running.items():
            hosts, hours = np.flatnonzero(clock == number), running.hours()
            if any(hours) and len(hosts) <= _MOST_DESCRIBED:
                found.update(dict.fromkeys(hosts.tolist(), hours))
        return found

    def _summarise(self) -> Singles:
        """Three rows: each page's own mean rate, and its hazards over NEAR and FAR."""
        if len(outdated := self._outdated.nonzero()[0]):
            site = self._sites.of_page[outdated]
            self._summary[:, outdated] = self._rates.summarise(outdated, site)
            self._outdated[:] = False
            if len(outdated) == len(self._outdated) or self._forecaster.lacks_rates:
                self._forecaster.set_rates(self._summary[2] / FAR)
        return self._summary

    def _learn_first_dates(self, counted: Flags) -> None:
        """A date from after a page's first visit is left out, since the visits tell of it too."""
        date = self._hints.modified_at[: len(self._host)]
        age = self._first_visit - date
        known = np.isfinite(age)
        if not (new := known & ~self._date_heard).any():
            return
        known &= np.isin(self._host, self._host[new], kind="table")
        page = known.nonzero()[0]
        useful, own = judge_first_dates(self._host[page], date[page], age[page])
        useful &= new[page]
        self._date_heard[page] = True
        page, own = page[useful], own[useful]
        for part in chunks(len(page)):
            prior = self._rates.priors(self._sites.of_page[page[part]])
            rows = date_likelihoods(age[page[part]] / self.cycle, own[part], prior)
            self._rates.likelihood.put(page[part], self._rates.likelihood.take(page[part]) * rows)
        self._date_used[page] = self._outdated[page] = True
        if len(page):
            self._count_rows(len(page), counted)

    def _tick(self, time: float) -> int:
        """The first tick after `time`."""
        return floor((time - self._origin) * (TICKS / self.cycle) + _PHASE)

    def _ticks(self, times: Floats) -> Indexes:
        ticks = np.floor((times - self._origin) * (TICKS / self.cycle) + _PHASE)
        return np.fmin(ticks, self._edits.tick).astype(np.int64)

    def _advance(self, time: float) -> None:
        self._edits.advance(self._tick(time))
        self._forecaster.advance(max(time - self._now, 0) / self.cycle)
        self._now = max(time, self._now)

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
        backs = np.union1d(_LAST_STEPS, backs)
        step = np.searchsorted(latest - backs[::-1] * length, evidence.time).astype(np.uint8)
        for number in np.bincount(step).nonzero()[0]:
            rows = (step == number).nonzero()[0]
            yield rows[order_of_groups(evidence.page[rows])]

    def _passed(self, site: Indexes, start: Floats, end: Floats | float) -> Singles:
        return np.clip(self._clocks.passed(site, start, end), 1e-9, 1e9).astype(np.float32)

    def _elapsed(self) -> Singles:
        site, last = self._sites.of_page, self._last_visit
        return by_parts(
            len(site), lambda part: self._passed(site[part], np.fmax(last[part], -1e12), self._now)
        )

    def _learn_step(self, evidence: Evidence) -> Singles:
        page, changed, shown = evidence.page, evidence.changed, VisitStretches.of(evidence)
        site, drift = self._sites.of_page[page], self._rates.drift
        self._summarise()  # the forecaster needs the rates of the sections
        gap = self._passed(site, shown.start, shown.end)
        held, redrawn = self._rates.stay_chances(page, site, gap)
        own = -np.log(held + drift.chance(gap) * (redrawn - held))
        gaps = Gaps(page, self._ticks(shown.start), self._ticks(shown.end))
        expected = self._edits.hazard(gaps)
        # A visit that a rhythm timed is like one that a signal prompted: its change is no news.
        timed = self._learn_rhythms(page, shown, changed, (own + expected) / gap)
        regular = ~np.isnan(timed)
        shown = shown._replace(prompted=shown.prompted | regular)

        hazard, by_kin = self._forecaster.learn(
            page, gap, changed, (np.where(regular, timed, own), expected), self._elapsed()
        )
        bulk = self._learn_changes(shown, changed, gaps, gap, (own + by_kin, expected))
        spared = np.exp(-np.where(shown.dated, np.maximum(expected, bulk), bulk))
        if_held, if_redrawn = np.abs(changed - held * spared), np.abs(changed - redrawn * spared)
        drift.score(gap, if_held + 1e-9, if_redrawn)

        rate = own / gap + self._edits.seen_rate(page)
        self._learn_clocks(site, shown, changed, np.minimum(rate, _FASTEST) / self.cycle)
        np.add.at(self.revisits, page, np.uint32(1))
        self._last_visit[page], self._outdated[page] = shown.end, True
        return np.asarray(-np.expm1(-hazard))

    def _learn_changes(
        self,
        shown: VisitStretches,
        changed: Flags,
        gaps: Gaps,
        gap: Singles,
        hazards: tuple[Singles, Singles],
    ) -> Singles:
        """Share the changes between bulk edits and own rates. Returns the former's hazard.

        `hazards` are those of all other causes, and of bulk edits. Leads count among the first, or
        the visits that follow them would make an edit of one section look like one of the site.
        """
        page, dated, site = gaps.page, shown.dated, self._sites.of_page[gaps.page]
        other, bulk = hazards[0], hazards[1].copy()
        within = self._passed(site, shown.low, shown.high) * changed
        quiet, still, moved = np.maximum(gap - within, 0), gaps, gaps
        if dated.any():
            tick = np.minimum(self._ticks(shown.low), self._edits.tick - 1)
            still = gaps._replace(first=np.where(dated, np.minimum(tick + 1, gaps.end), gaps.first))
            moved = Gaps(
                page, np.where(dated, tick, gaps.first), np.where(dated, tick + 1, gaps.end)
            )
            half = self.cycle / TICKS / 2
            quiet = np.where(dated, self._passed(site, shown.high, shown.end), quiet)
            within = np.where(dated, self._passed(site, shown.low - half, shown.low + half), within)
            bulk = self._edits.hazard(moved)

        # A page's first verdict says more about the prior than about any edit.
        # Prompted visits pick the pages that changed, and would make any change look like one.
        seen = (self.revisits[page] > 0) & ~shown.prompted
        news, calm = seen & changed, seen & (dated | ~changed)
        hazard = (other / gap * within + bulk)[news]
        bulk[news] += self._edits.learn(still.of(calm), moved.of(news), hazard)
        np.maximum(bulk, 0, out=bulk)
        self._edits.visited(page, gaps.end)

        for part in chunks(len(page)):
            rows = log_likelihoods(quiet[part], within[part], dated[part], bulk[part])
            self._rates.learn(page[part], site[part], gap[part], rows)
        return bulk

    def _learn_clocks(
        self, site: Indexes, shown: VisitStretches, changed: Flags, rate: Singles
    ) -> None:
        quiet, moved = shown.for_clocks(changed)
        stretches = np.hstack([np.vstack([quiet, rate]), np.vstack([moved, rate[changed]])])
        had_change = np.arange(stretches.shape[1]) >= len(site)
        self._clocks.learn(np.append(site, site[changed]), stretches, had_change, self._now)
        self._edits.set_unscheduled(1 - self._clocks.for_sites(lambda clock: clock.idle, 0))

    def _learn_rhythms(
        self, page: Indexes, shown: VisitStretches, changed: Flags, rate: Singles
    ) -> Singles:
        """`rate` is the forecast on the clock. Returns the regular pages' hazards, else NaN."""
        site, shown = self._sites.of_page[page], shown.blurred(self.cycle / TICKS / 2)
        # A date is that of the latest change, so what is known to be quiet comes after it.
        quiet = self._passed(
            site,
            np.where(shown.dated, shown.high, shown.start),
            np.where(shown.dated, shown.end, shown.low),
        )
        within = self._passed(site, shown.low, shown.high)
        chance = np.exp(-rate * quiet) * np.where(changed, -np.expm1(-rate * within), 1)
        # A host's clock has all its pages to go by, so it is the better guide to each of them.
        chance[self._clocks.for_sites(lambda clock: clock.idle, 0)[site] > _STRICT] = np.inf
        return self._rhythms.learn(page, shown, changed, chance + 1e-9)

    def _fit(self, counted: Flags) -> None:
        page = (counted & ((self.revisits > 0) | self._date_used)).nonzero()[0]
        page = page[np.argsort(self._sites.of_page[page], kind="stable")]
        self._rates.fit_priors(page, self._sites.of_page[page])
        self._rows_at_fit = self._rows
        self._outdated[:] = True
