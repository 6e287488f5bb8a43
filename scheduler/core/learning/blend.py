"""How much each sign of a change counts on each site, learnt from how the forecasts fare.

A page's hazard since its last visit is a weighted sum of signs: its own rate, its site's mean, its
section's, its latest changes, bulk edits, and the leads from its kin. The weights are those under
which the visits made were likeliest. A sign that forecasts nothing on a site loses its say there.
If all do, the site's mean is left, which is the same for every page, and the plan is uniform.
"""

from typing import NamedTuple

import numpy as np

from scheduler.core.learning.columns import Singles, grown
from scheduler.core.learning.kin import CIRCLES
from scheduler.core.snapshot import Flags, Floats, Indexes

# For each sign: the first guess at its weight, and the hazard that this guess is worth.
_STEADY = ((0.7, 5), (0.1, 5), (0.1, 5), (0.02, 20))  # own, mean, section, latest changes
_BULK = ((0.5, 2), (0.2, 2), (1.0, 200))  # slight, slight by the page's rate, the rest
_KIN = ((0.03, 10),) * CIRCLES + ((0.4, 0.5),) * CIRCLES  # the leads, and their squares
_GUESS, _STRENGTH = np.array(_STEADY + _BULK + _KIN).T
STEADY = slice(0, len(_STEADY))
BULK = slice(STEADY.stop, STEADY.stop + len(_BULK))
KIN = slice(BULK.stop, len(_GUESS))

_SLIGHT = 0.25  # a bulk hazard
_MEMORY = 30.0  # cycles
_REFIT = 0.2437  # cycles; not round, so that rounding never decides
_STEPS = 4
_MOST_CHANGES = 4096  # that are fitted anew each time; the share-out of older ones stands


def weighed(weights: Singles, signs: Singles, kinds: slice = slice(None)) -> Singles:
    """The hazard. `weights` has a row for each page, and `signs` one for each of the `kinds`."""
    return np.asarray(np.einsum("pk,kp->p", weights[:, kinds], signs))


def bulk_signs(hazard: Singles, liveliness: Singles) -> Singles:
    """A slight edit may favour the pages that change most anyway. A large one spares none."""
    slight = np.minimum(hazard, _SLIGHT)
    return np.array([slight, slight * liveliness, hazard - slight])


def kin_signs(leads: Singles) -> Singles:
    """The squares let a lead that is confirmed count for much more than one that is not."""
    return np.concatenate([leads, leads * leads])


class FoundChanges(NamedTuple):
    """Visits that found a change, with the signs that they had beforehand."""

    site: Indexes
    signs: Singles  # a row for each visit
    weight: Floats  # fades


class Blend:
    """The weight of each sign of a change, for each site."""

    def __init__(self) -> None:
        # Tables have a row for each site.
        self.weights = _GUESS[None].astype(np.float32)
        self._shown = np.zeros((1, len(_GUESS)))  # the sum of each sign over all visits
        self._settled = np.zeros((1, len(_GUESS)))  # the older changes that are put down to it
        self._watched = np.zeros(1)  # cycles
        self._changes = [self._no_changes()]
        self._unfitted = 0.0  # cycles

    @staticmethod
    def _no_changes() -> FoundChanges:
        signs = np.zeros((0, len(_GUESS)), np.float32)
        return FoundChanges(np.zeros(0, np.int64), signs, np.zeros(0))

    def grow(self, sites: int) -> None:
        if sites > len(self.weights):
            self._shown, self._settled = grown(self._shown, sites), grown(self._settled, sites)
            self._watched = grown(self._watched, sites)
            self.weights = self.weights[np.minimum(np.arange(sites), len(self.weights) - 1)]
            self.fit()

    def weights_of(self, site: Indexes) -> Singles:
        return np.asarray(self.weights.take(site, axis=0))

    def kin_rate(self) -> Singles:
        """For each site, the changes a cycle that leads foretell for each of its pages."""
        foretold = (self.weights * self._shown)[:, KIN].sum(axis=1)
        return np.asarray(foretold / (self._watched + 1), np.float32)

    def learn(self, site: Indexes, signs: Singles, gap: Singles, changed: Flags) -> None:
        self._shown += self._by_site(site, signs.T)
        self._watched += np.bincount(site, gap, len(self._watched))
        found = signs.T[changed]
        self._changes.append(FoundChanges(site[changed], found, np.ones(len(found))))
        if sum(len(one.site) for one in self._changes) > 2 * _MOST_CHANGES:
            self.fit()

    def advance(self, cycles: float) -> None:
        self._unfitted += cycles
        if self._unfitted >= _REFIT:
            self.fit()

    def fit(self) -> None:
        """A few steps of expectation-maximisation. Each site is drawn towards the whole crawl."""
        fade, self._unfitted = np.exp(-min(self._unfitted / _MEMORY, 1)), 0.0
        site, signs, weight = (np.concatenate(one) for one in zip(*self._changes, strict=True))
        old = np.arange(len(site)) < len(site) - _MOST_CHANGES
        old |= weight < 0.05
        self._settled += self._put_down(FoundChanges(site[old], signs[old], weight[old]))
        changes = FoundChanges(site[~old], signs[~old], weight[~old] * fade)
        self._changes = [changes]
        for table in (self._shown, self._settled, self._watched):
            table *= fade
        for _ in range(_STEPS):
            counts = self._settled + self._put_down(changes)
            crawl = (counts.sum(axis=0) + _STRENGTH * _GUESS) / (
                self._shown.sum(axis=0) + _STRENGTH
            )
            weights = (counts + _STRENGTH * crawl) / (self._shown + _STRENGTH)
            self.weights = weights.astype(np.float32)

    def _put_down(self, changes: FoundChanges) -> Floats:
        """How many changes each sign is expected to have brought, by site."""
        parts = self.weights_of(changes.site) * changes.signs
        chance = -np.expm1(-parts.sum(axis=1) - 1e-9)
        return self._by_site(changes.site, parts * (changes.weight / chance)[:, None])

    def _by_site(self, site: Indexes, rows: Floats | Singles) -> Floats:
        cells = site[:, None] * len(_GUESS) + np.arange(len(_GUESS))
        sums = np.bincount(cells.ravel(), rows.ravel(), self._shown.size)
        return sums.reshape(self._shown.shape).astype(np.float64)

    def adopt(self, other: "Blend", sites: Indexes) -> None:
        """Take over what `other` knows. `sites` are the numbers that its sites have here."""
        self.fit()
        other.fit()
        (mine,), (theirs,) = self._changes, other._changes
        kept = ~np.isin(mine.site, sites)
        self._changes = [
            FoundChanges._make(column[kept] for column in mine),
            theirs._replace(site=sites[theirs.site]),
        ]
        self.weights[sites], self._watched[sites] = other.weights, other._watched
        self._shown[sites], self._settled[sites] = other._shown, other._settled
        self.fit()
