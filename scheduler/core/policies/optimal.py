"""The learning policy: visit the pages whose visits are worth most, on all that is believed.

In the long run one threshold spends the budget. From plan to plan the threshold moves, so that as
many pages fall due as there are visits to spend: it rises after a bulk edit and when savings run
low, and falls when they are full.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scheduler.core.learning.beliefs import Beliefs
from scheduler.core.learning.columns import (
    GOLDEN,
    Singles,
    by_parts,
    columns_by_parts,
    fraction,
    of_rows,
    parts,
)
from scheduler.core.learning.outlook import POWER, Outlook
from scheduler.core.policies.policy import Policy, Situation
from scheduler.core.policies.textbook import textbook_demand
from scheduler.core.snapshot import Flags, Floats, Indexes
from scheduler.core.sorting import order_of
from scheduler.model.demand import Demand
from scheduler.model.market import Shares
from scheduler.settings import Objective
from scheduler.units import HOUR

_LOOKOUT = 0.4  # the share of a site's planned pace that it gets even when nothing is due
_IDLE_LOOKOUT = 0.04  # the same where a clock says that nothing happens, in case it is wrong
_IDLEST = 0.8  # a site this idle needs no other lookouts
_SCATTER = 0.02  # of each gap, so that neighbours are not visited together
_SEARCH = 0.7  # the same for a page that every visit finds changed
_SEARCHED = 20.0  # visits, after which the search narrows unless it has found a clock
_FOUND = 0.2  # the idleness of a clock that counts as found
_LEAST_HOPE = 0.3  # the share of the search that goes on, in case a schedule begins
_REGROUP = 1.5  # the scatter after a visit that followed a lead, or kin would stay in step
_SHORTEST_SEARCHED = 6 * HOUR  # a shorter cycle brings visits at all hours anyway
_LATENCY = 0.02  # the staleness that waiting for the next plan may add, as a share of all
_SHORTEST, _LONGEST = 1 / 32, 1 / 4  # life of a plan
_FALL, _RISE = 1.4, 6.0  # how far the log threshold may move from its long-run value
_SWEEPS = 1.5  # kept in reserve for bulk edits
_PAYBACK = 30.0  # cycles within which a saved visit must earn its keep
_DEAREST = 0.6  # the worth at which even the last saved visit is spent
_WIDTH = 1.5  # of log worth, over which the reserve is spent
_CUSHION = 0.3  # cycles of budget held back for each step of log worth below the threshold
_FORESIGHT = 3.0  # cycles over which visits are saved for a publication
_SURE = 4.0  # the most hazard that a regular page waits for
_EDITED = 0.7  # the hazard from edits at which it waits no longer
_FORCED = 100.0  # a log worth above all others


@dataclass(frozen=True, slots=True)
class _PosteriorDemand:
    """The visit rates that pages ask for when their change rates are uncertain."""

    outlook: Outlook
    log_weight: Singles
    objective: Objective

    def at(self, log_threshold: Floats | float) -> Floats:
        def visit_rate(part: slice) -> Floats:
            threshold, log_weight = of_rows(log_threshold, part), self.log_weight[part]
            log_worth = np.subtract(threshold, log_weight, dtype=np.float32)
            log_interval = self.outlook.of(part).log_interval(log_worth, self.objective)
            return np.exp(-np.maximum(log_interval, -60)).astype(np.float64)

        return by_parts(len(self.log_weight), visit_rate)

    def of(self, pages: Flags) -> Self:
        return replace(self, outlook=self.outlook.of(pages), log_weight=self.log_weight[pages])


class Optimal(Policy):
    """The policy that visits the pages whose visits are worth most, on all that is believed."""

    heeds_signals = True

    def __init__(self, objective: Objective) -> None:
        super().__init__(objective)
        self.power = POWER[objective]

    def demand(self, situation: Situation) -> Demand:
        if situation.rates_known:
            return textbook_demand(situation.beliefs.rate, situation.weight, self.objective)
        outlook = situation.beliefs.usual_outlook()
        return _PosteriorDemand(outlook, _log_of(situation.weight), self.objective)

    def horizon(self, situation: Situation, staleness: float) -> float:
        bulk_rate = float(situation.beliefs.bulk.rate.mean()) + 1e-12
        if beats := situation.beliefs.beats:  # a visit that comes too early needs a new plan
            bulk_rate += float(np.mean(beats.regular / beats.period))
        horizon = min(max(_LATENCY * staleness / bulk_rate, _SHORTEST), _LONGEST)
        return situation.beliefs.clocks.next_publication(1.5 * horizon) or horizon

    def waits(self, situation: Situation, shares: Shares, horizon: float) -> Floats | None:
        if situation.rates_known:
            return None
        elapsed = situation.elapsed
        worth, speed, timing = columns_by_parts(
            len(elapsed), lambda part: self._worth(situation, part, shares, horizon)
        )
        regular, beat = _beat_waits(situation, shares, self.power)
        worth[regular] = np.where(beat < elapsed[regular] + horizon, _RISE, -_FORCED)
        worth[elapsed + np.float32(horizon) >= situation.max_interval] = _FORCED
        worth[situation.stuck] = -_FORCED

        lookouts, lookout_in = _lookouts(situation, shares, worth, horizon)
        worth[lookouts] = _FORCED
        shift = self.surcharge = _clearing_shift(situation, shares, worth, horizon)

        def usual_wait(part: slice) -> Floats:
            beliefs, since, own = situation.beliefs.of(part), elapsed[part], worth[part]
            threshold = of_rows(shares.log_thresholds, part) + shift
            threshold = np.subtract(threshold, timing[part], dtype=float)
            log_worth = np.subtract(threshold, _log_of(situation.weight[part]), dtype=np.float32)
            log_wait = beliefs.outlook.log_interval(log_worth, self.objective)
            wait = np.where(log_wait < 40, np.exp(np.minimum(log_wait, 40)) / speed[part], np.inf)
            wait = wait.astype(np.float64)
            if beliefs.clocks.running:
                pace, passed = _on_the_clock(beliefs, since, horizon)
                wait -= passed
                wait[:] = since + np.where(wait > 0, wait / pace, wait)
            # The worth of a copy that is surely stale no longer grows, so it gives no time.
            missed = (own >= shift) & (own < _FORCED) & (wait > since + 2 * horizon)
            wait[missed] = since[missed] * 0.999
            return wait

        wait = by_parts(len(elapsed), usual_wait)
        wait[regular], self.timed = beat, regular
        wait[lookouts] = np.minimum(wait[lookouts], elapsed[lookouts] + lookout_in)
        return wait

    def _worth(
        self, situation: Situation, part: slice, shares: Shares, horizon: float
    ) -> tuple[Singles, Singles, Singles]:
        """A visit's log worth over its threshold, its `_speed`, and what timing adds to it."""
        beliefs = situation.beliefs.of(part)
        pace, passed = _on_the_clock(beliefs, situation.elapsed[part], horizon)
        gap = passed + np.float32(horizon) * pace
        speed = _speed(beliefs, part.start or 0, situation.unit, gap, gap - passed)
        worth = beliefs.outlook.log_worth(gap * speed, self.objective)
        timing = np.zeros(len(gap), np.float32)
        if beliefs.clocks.running and self.objective == "freshness":
            # A visit buys the wait for the next change, which is longest just after a publication.
            log_wait = worth - np.log(beliefs.outlook.stale_chance(gap * speed))
            timing = beliefs.clocks.log_stretch(log_wait)
        worth += _log_of(situation.weight[part]) + timing
        worth -= of_rows(shares.log_thresholds, part)
        return worth, speed, timing


def _log_of(weight: Floats) -> Singles:
    return np.log(weight).astype(np.float32)


def _on_the_clock(beliefs: Beliefs, elapsed: Singles, horizon: float) -> tuple[Singles, Singles]:
    """The pace to come, and the time that has passed. A publication counts only once it is over."""
    return np.minimum(beliefs.clocks.pace(horizon), 1), elapsed * beliefs.clocks.pace_so_far


def _speed(beliefs: Beliefs, first: int, unit: float, gap: Singles, ahead: Singles) -> Singles:
    """The factor on each page's gap. It is over 1 if edits have brought more hazard than usual."""
    chance = np.minimum(beliefs.own.stale_chance(gap), 0.9999)
    own, creep = -np.log(1 - chance) + 1e-7, beliefs.bulk.creep
    speed = (own + beliefs.bulk.hazard + ahead * creep) / (own + gap * creep)
    # Visits a day apart say nothing of the hour, so gaps vary where that costs little.
    hope = np.exp(-np.square(beliefs.revisits / _SEARCHED, dtype=np.float32))
    hope = np.clip(hope + beliefs.clocks.idle / _FOUND, _LEAST_HOPE, 1)
    searching = hope * (unit >= _SHORTEST_SEARCHED)
    width = _SCATTER + _SEARCH * searching * np.expm1(-beliefs.rate.astype(np.float32) * gap) ** 2
    width += _REGROUP * beliefs.led
    turn = np.arange(first, first + len(gap)) * GOLDEN + beliefs.revisits * np.sqrt(2)
    width *= (fraction(turn) - 0.5).astype(np.float32)
    return np.asarray(speed * np.exp(width))


def _beat_waits(situation: Situation, shares: Shares, power: int) -> tuple[Indexes, Floats]:
    """The regular pages that are worth a visit for each change, and their waits.

    The cheaper a visit is, beside the doubt about the time, the less sure it need be of a change.
    """
    beliefs = situation.beliefs
    if beliefs.beats is None:
        return np.zeros(0, np.int64), np.zeros(0)
    pages = beliefs.beats.regular.nonzero()[0]
    log_threshold = np.broadcast_to(shares.log_thresholds, len(situation.weight))[pages]
    price = np.exp(np.clip(log_threshold - np.log(situation.weight[pages]), -40, 40))
    worthwhile = price < (beliefs.beats.period[pages] / 2) ** power
    pages, price = pages[worthwhile], price[worthwhile]
    beats = beliefs.beats.of(pages)
    needed = np.clip((2 * price / beats.scale**power) ** (1 / (power + 1)), 1e-3, _SURE)
    edited = beliefs.bulk.hazard[pages] >= _EDITED
    return pages, np.where(edited, 0, beats.time_of(needed))


def _lookouts(
    situation: Situation, shares: Shares, worth: Singles, horizon: float
) -> tuple[Indexes, Floats]:
    """The pages that keep watch on their sites until the next plan, and how soon each goes.

    After a sweep nothing is due for a while, and the next edit would go unseen.
    """
    site = situation.beliefs.site
    sizes = np.bincount(site)
    if not situation.savings_limit and sizes[site[0]] == len(site):  # it gets the whole pace
        return np.zeros(0, np.int64), np.zeros(0)
    pace, rank = np.full(len(sizes), 1e-12), -worth
    for part in parts(len(site)):
        beliefs, elapsed = situation.beliefs.of(part), situation.elapsed[part]
        idle = beliefs.clocks.idle
        share = _LOOKOUT * np.maximum(1 - idle / _IDLEST, 0)
        if beliefs.clocks.running:
            share += _IDLE_LOOKOUT * idle * (1 + beliefs.clocks.pace(horizon))
            # Only a page that often changes can show that the hour has moved.
            lively = beliefs.outlook.stale_chance(np.minimum(elapsed, 0.5))
            by_the_clock = (idle > _IDLEST / 2) & (worth[part] > -_FORCED)
            rank[part] = np.where(by_the_clock, -np.log(lively * elapsed + 1e-20), rank[part])
        pace += np.bincount(beliefs.site, share * shares.visit_rate[part], len(sizes))
    unwatched = (1 / pace).astype(np.float32)
    np.minimum.at(unwatched, site, situation.elapsed)
    order = order_of(rank, within=site)
    counts = np.minimum((horizon + unwatched) * pace, sizes).astype(np.int64)
    site = np.arange(len(sizes)).repeat(counts)
    place = np.arange(len(site)) - (counts.cumsum() - counts)[site]
    pages = order[(sizes.cumsum() - sizes)[site] + place]
    free = rank[pages] < _FORCED
    return pages[free], ((place + 1) / pace[site] - unwatched[site])[free]


def _clearing_shift(situation: Situation, shares: Shares, worth: Singles, horizon: float) -> float:
    """The log worth, over the long-run threshold, down to which visits can be paid for."""
    rate = shares.visit_rate
    repeats = sum(np.maximum(rate[part] * horizon - 1, 0).sum() for part in parts(len(rate)))
    visits = rate.sum() * horizon + situation.savings - repeats
    best = np.sort(worth)[::-1][: max(int(visits), 0) + 2]
    claims = np.arange(len(best), dtype=np.float64)
    if situation.savings_limit:
        claims += _reserve(situation, shares, best)
    paid = np.count_nonzero(claims < visits)
    return min(max(float(best[min(int(paid), len(best) - 1)]), -_FALL), _RISE)


def _reserve(situation: Situation, shares: Shares, worth: Singles) -> Floats:
    """The savings that are better kept than spent on visits of each worth."""
    bulk, weight = situation.beliefs.bulk, situation.weight
    # Many small sites' edits even out. It takes a large one to need savings.
    reach = bulk.reach.astype(np.float64) + 1
    sweep = np.sqrt(reach.sum())
    gain = np.minimum(_PAYBACK * bulk.rate + 1e-12, _DEAREST) * weight
    dearest = np.log(gain @ reach / reach.sum()) - shares.log_threshold
    for_edits = min(_SWEEPS * sweep, situation.savings_limit) * np.clip(
        (dearest - worth) / _WIDTH, 0, 1
    )
    cushion = _CUSHION * situation.budget * np.maximum(-worth, 0)
    coming = shares.visit_rate @ situation.beliefs.clocks.gain(_FORESIGHT)
    for_clocks = coming * np.clip(1 - worth / _WIDTH, 0, 1)
    result: Floats = np.minimum(for_edits + for_clocks + cushion, situation.savings_limit)
    return result
