"""The learning policy: visit the pages whose visits are worth most, on all that is believed.

In the long run one threshold spends the budget. From plan to plan the threshold moves, so that as
many pages fall due as there are visits to spend: it rises after a bulk edit and when savings run
low, and falls when they are full.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scheduler.core.learning.columns import Singles
from scheduler.core.learning.outlook import POWER, Outlook
from scheduler.core.policies.policy import Policy, Situation
from scheduler.core.policies.textbook import textbook_demand
from scheduler.core.snapshot import Flags, Floats, Indexes
from scheduler.core.sorting import order_of
from scheduler.model.demand import Demand
from scheduler.model.market import Shares
from scheduler.settings import Objective

_LOOKOUT = 0.4  # the share of a site's planned pace that it gets even when nothing is due
_LATENCY = 0.02  # the staleness that waiting for the next plan may add, as a share of all
_SHORTEST, _LONGEST = 1 / 32, 1 / 4  # life of a plan
_FALL, _RISE = 1.4, 6.0  # how far the log threshold may move from its long-run value
_SWEEPS = 1.5  # kept in reserve for bulk edits
_PAYBACK = 30.0  # cycles within which a saved visit must earn its keep
_DEAREST = 0.6  # the worth at which even the last saved visit is spent
_WIDTH = 1.5  # of log worth, over which the reserve is spent
_CUSHION = 0.3  # cycles of budget held back for each step of log worth below the threshold
_FORCED = 100.0  # a log worth above all others


@dataclass(frozen=True, slots=True)
class _PosteriorDemand:
    """The visit rates that pages ask for when their change rates are uncertain."""

    outlook: Outlook
    log_weight: Singles
    objective: Objective

    def log_interval(self, log_threshold: Floats | float) -> Singles:
        log_worth = np.subtract(log_threshold, self.log_weight, dtype=np.float32)
        return self.outlook.log_interval(log_worth, self.objective)

    def at(self, log_threshold: Floats | float) -> Floats:
        log_interval = self.log_interval(log_threshold)
        return np.exp(-np.maximum(log_interval, -60)).astype(np.float64)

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
        return self._demand(situation)

    def _demand(self, situation: Situation) -> _PosteriorDemand:
        log_weight = np.log(situation.weight).astype(np.float32)
        return _PosteriorDemand(situation.beliefs.outlook, log_weight, self.objective)

    def horizon(self, situation: Situation, staleness: float) -> float:
        bulk_rate = float(situation.beliefs.bulk.rate.mean()) + 1e-12
        return min(max(_LATENCY * staleness / bulk_rate, _SHORTEST), _LONGEST)

    def waits(self, situation: Situation, shares: Shares, horizon: float) -> Floats | None:
        if situation.rates_known:
            return None
        demand, beliefs = self._demand(situation), situation.beliefs
        gap = situation.elapsed + np.float32(horizon)
        # A page's clock runs fast if edits have brought more hazard than usual, and slow if less.
        own = -np.log(1 - np.minimum(beliefs.own.stale_chance(gap), 0.9999)) + 1e-7
        speed = (own + beliefs.bulk.hazard + horizon * beliefs.bulk.creep) / (
            own + gap * beliefs.bulk.creep
        )
        worth = beliefs.outlook.log_worth(gap * speed, self.objective) + demand.log_weight
        worth -= shares.log_thresholds
        worth[gap >= situation.max_interval] = _FORCED
        worth[situation.stuck] = -_FORCED
        del own, gap

        lookouts, lookout_in = _lookouts(situation, shares, worth, horizon)
        worth[lookouts] = _FORCED
        shift = _clearing_shift(situation, shares, worth, horizon)
        log_wait = demand.log_interval(shares.log_thresholds + shift)
        wait: Floats = np.where(log_wait < 40, np.exp(np.minimum(log_wait, 40)) / speed, np.inf)
        wait = wait.astype(np.float64)
        wait[lookouts] = np.minimum(wait[lookouts], situation.elapsed[lookouts] + lookout_in)
        return wait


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
    pace = _LOOKOUT * np.bincount(site, shares.visit_rate) + 1e-12
    unwatched = (1 / pace).astype(np.float32)
    np.minimum.at(unwatched, site, situation.elapsed)
    order = order_of(-worth, within=site)
    counts = np.minimum((horizon + unwatched) * pace, sizes).astype(np.int64)
    site = np.arange(len(sizes)).repeat(counts)
    place = np.arange(len(site)) - (counts.cumsum() - counts)[site]
    pages = order[(sizes.cumsum() - sizes)[site] + place]
    free = worth[pages] > -_FORCED
    return pages[free], ((place + 1) / pace[site] - unwatched[site])[free]


def _clearing_shift(situation: Situation, shares: Shares, worth: Singles, horizon: float) -> float:
    """The log worth, over the long-run threshold, down to which visits can be paid for."""
    repeats = np.maximum(shares.visit_rate * horizon - 1, 0).sum()
    visits = shares.visit_rate.sum() * horizon + situation.savings - repeats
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
    result: Floats = np.minimum(for_edits + cushion, situation.savings_limit)
    return result
