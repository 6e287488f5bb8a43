"""Each page's own change rate: a likelihood on a grid, and a prior fitted to its host.

Rates are changes a cycle. A *site* is a host with a model of its own; see `sites.py`.
"""

import numpy as np

from scheduler.core.learning.columns import Singles, chunks, grown, run_starts
from scheduler.core.learning.drift import Drift
from scheduler.core.learning.likelihoods import Likelihoods
from scheduler.core.learning.outlook import FAR, NEAR
from scheduler.core.snapshot import Flags, Floats, Indexes

CELLS = 28
# Finest around one change a cycle, where the best interval depends most on the rate.
LOG_RATES = np.log(0.6) + 1.6 * np.sinh(np.linspace(-2.8, 1.95, CELLS))
RATES = np.exp(LOG_RATES).astype(np.float32)
ONES = np.ones(CELLS, np.float32)

_CRAWL_STRENGTH = 10.0  # pages' worth of weight that the first guess has in the crawl's prior
_SITE_STRENGTH = 20.0  # and that the crawl's prior has in a site's
_STEPS = 2
_WANDER = 3.0  # variance that a log rate gains in the mean time between redraws
_MOST_WANDER = 0.04  # in one gap; much more would overshoot the neighbouring cells
_AHEAD = 3.0  # cycles of drift that a forecast allows for
_SUMMARIES = np.stack(
    [RATES, *(f(-RATES * gap) for gap in (NEAR, FAR) for f in (np.exp, np.expm1)), ONES], axis=1
)


def _first_guess() -> Floats:
    """A broad prior with heavy tails, so that the evidence can reach any rate."""
    mass: Floats = (1 + ((LOG_RATES - np.log(0.3)) / 4) ** 2) ** -2.5
    mass *= np.gradient(LOG_RATES) / (1 + RATES / 5)
    return mass / np.sum(mass)


def _neighbours() -> Singles:
    """How a likelihood changes as the log rate wanders by one unit of variance."""
    step = np.diag(0.5 / np.diff(LOG_RATES) ** 2, k=1)
    return np.array(step + step.T - np.diag((step + step.T).sum(axis=0)), np.float32)


_FIRST_GUESS = _first_guess()
_WANDERING = _neighbours()


def log_likelihoods(quiet: Singles, chance: Singles, dated: Flags, bulk: Singles) -> Singles:
    """A row for each visit. Over `quiet` the page did not change, and within `chance` it did.

    `bulk` is the hazard that bulk edits add to `chance`. A dated change was seen at an instant,
    so it has a density in place of a probability.
    """
    result: Singles = quiet[:, None] * -RATES
    changed = chance.nonzero()[0]
    hazard = chance[changed, None] * RATES + bulk[changed, None]
    hit = np.maximum(1 - np.exp(-np.minimum(hazard, 30)), hazard / (1 + hazard))
    result[changed] += np.log(np.where(dated[changed, None], hazard, hit))
    return result


class RateModel:
    """The likelihood of each page's own change rate, and each site's prior for it."""

    def __init__(self) -> None:
        self.likelihood = Likelihoods(CELLS)
        self.counts = np.zeros((1, CELLS), np.float32)  # each site's pages, by their rates
        self.prior = _FIRST_GUESS[None].astype(np.float32)
        self.drift = Drift()

    def grow(self, pages: int, sites: int) -> None:
        self.likelihood.grow(pages)
        if sites > len(self.counts):
            self.counts = grown(self.counts, sites)
            self.set_priors()

    def set_priors(self) -> None:
        total = self.counts.sum(axis=0) + _CRAWL_STRENGTH * _FIRST_GUESS
        prior = self.counts + (total * (_SITE_STRENGTH / total.sum())).astype(np.float32)
        self.prior = prior / (prior @ ONES)[:, None]

    def priors(self, site: Indexes) -> Singles:
        return self.prior.take(site, axis=0)

    def stay_chances(self, page: Indexes, site: Indexes, gap: Singles) -> Singles:
        """Each page's chance of no change of its own: if its rate has held, and if redrawn."""
        result = np.empty((2, len(page)), np.float32)
        for part in chunks(len(page)):
            prior, likelihood = self.priors(site[part]), self.likelihood.take(page[part])
            # Summing the chances of a change keeps the digits of the small ones.
            hit = prior - prior * np.exp(np.maximum(gap[part, None] * -RATES, -30))
            result[0, part] = ((likelihood * hit) @ ONES) / ((likelihood * prior) @ ONES)
            result[1, part] = hit @ ONES
        return 1 - np.minimum(np.maximum(result, 1e-6), 1 - 1e-6)

    def learn(self, page: Indexes, site: Indexes, gap: Singles, rows: Singles) -> None:
        """Take in `rows` of log-likelihoods, which are sorted by page."""
        starts = run_starts(page)
        if len(starts) < len(page):
            rows, gap = np.add.reduceat(rows, starts), np.add.reduceat(gap, starts)
            page, site = page[starts], site[starts]
        likelihood, redrawn = self.likelihood.take(page), self.drift.chance(gap)[:, None]
        likelihood += np.minimum(_WANDER * redrawn, _MOST_WANDER) * (likelihood @ _WANDERING)
        likelihood *= (1 - redrawn) / ((likelihood * self.priors(site)) @ ONES)[:, None]
        rows -= rows.max(axis=1, keepdims=True)
        self.likelihood.put(page, (likelihood + redrawn) * np.exp(np.maximum(rows, -30)))

    def fit_priors(self, page: Indexes, site: Indexes) -> None:
        """A few steps of expectation-maximisation over pages that are sorted by site."""
        for _ in range(_STEPS):
            totals = np.zeros_like(self.counts)
            for part in chunks(len(page)):
                likelihood, sites = self.likelihood.take(page[part]), site[part]
                if sites[0] == sites[-1]:
                    totals[sites[0]] += (1 / (likelihood @ self.prior[sites[0]])) @ likelihood
                else:
                    likelihood /= ((likelihood * self.priors(sites)) @ ONES)[:, None]
                    starts = run_starts(sites)
                    totals[sites[starts]] += np.add.reduceat(likelihood, starts)
            self.counts = totals * self.prior
            self.set_priors()
        if len(page):
            self.drift.settle(float(self.counts.sum(axis=0) @ -np.expm1(-RATES)) / len(page))

    def summarise(self, page: Indexes, site: Indexes) -> Singles:
        """Three rows: the mean rate, and the hazards over NEAR and FAR."""
        result = np.empty((3, len(page)), np.float32)
        redrawn = self.drift.chance(np.float32(_AHEAD))
        afresh = (self.prior @ _SUMMARIES)[:, 1:5].T * redrawn
        for part in chunks(len(page)):
            mass = self.likelihood.take(page[part]) * self.priors(site[part])
            sums = _SUMMARIES.T @ mass.T
            result[0, part] = sums[0] / sums[5]
            chances = sums[1:5] * ((1 - redrawn) / sums[5]) + afresh.take(site[part], axis=1)
            result[1:, part] = np.log1p(-chances[1::2] / (chances[::2] + 1e-12))
        return result

    def rescale(self, factor: float) -> None:
        """The cycle has become `factor` times as long."""
        # The end cells stand for all the rates beyond them.
        source = LOG_RATES - np.log(factor)
        shift = np.array([np.interp(source, LOG_RATES, unit) for unit in np.eye(CELLS)], np.float32)
        end = -1 if factor > 1 else 0
        beyond = source[end] <= LOG_RATES if factor > 1 else source[end] >= LOG_RATES
        for part in chunks(len(self.likelihood)):
            old = self.likelihood.take(part)
            new = np.exp(np.log(old + 1e-30) @ shift)
            new[:, end] = np.maximum(new[:, end], old[:, beyond].max(axis=1, initial=0))
            self.likelihood.put(part, new / new.max(axis=1, keepdims=True) + 1e-20)
        self.counts[:] = 0
        self.drift = Drift()
        self.set_priors()

    def adopt(self, other: "RateModel", pages: Indexes, site_there: Indexes, site: Indexes) -> None:
        """Take over what `other` knows of `pages` and of their sites."""
        for part in chunks(len(pages)):
            self.likelihood.put(pages[part], other.likelihood.take(part)[: len(pages[part])])
        sites_there, firsts = np.unique(site_there, return_index=True)
        self.counts[site[firsts]] = other.counts[sites_there]
        self.drift.adopt(other.drift)
        self.set_priors()
