"""Joins the signs of a change into one hazard for each page. Time is in cycles of its clock."""

from typing import NamedTuple

import numpy as np

from scheduler.core.learning.blend import BULK, KIN, STEADY, Blend, bulk_signs, kin_signs, weighed
from scheduler.core.learning.columns import Singles, chunks, grown
from scheduler.core.learning.edits import Exposure
from scheduler.core.learning.hints import PageHints
from scheduler.core.learning.kin import Kin
from scheduler.core.learning.outlook import FAR, NEAR
from scheduler.core.learning.sites import Sites
from scheduler.core.snapshot import Flags, Indexes

_EXPECTED = 0.1  # a hazard of a page's own at which its change is only half a surprise
_LARGE_EDIT = 0.5  # a bulk hazard
_RESTLESS = 1.5  # cycles for which a surprising change makes another likelier
_FASTEST_MEAN = 0.3
_MEAN_MEMORY = 30.0  # cycles
_LIVELIEST = 4.0
_KIN_CREEP = 0.3  # the share of the changes that leads foretell, but that act like a steady rate


class Prospects(NamedTuple):
    """The blend of all signs, for each page."""

    near: Singles  # the steady hazard over NEAR
    far: Singles
    sudden: Exposure  # to bulk edits and to those of its kin
    led: Singles  # the share that leads had in the forecast for its last visit


class Forecaster:
    """Keeps the signs that each page has changed, and learns what each is worth."""

    def __init__(self) -> None:
        self._blend, self._kin = Blend(), Kin()
        self._site = np.zeros(0, np.int64)
        self._restless = np.zeros(0, np.float32)  # surprising changes of late, at the last visit
        self._surprises = np.zeros((2, 1))  # by site: how many, and in how much time
        self._led = np.zeros(0, np.float32)
        self._section = self._liveliness = np.zeros(0, np.float32)

    def grow(self, host: Indexes, sites: Sites, hints: PageHints) -> None:
        self._site, self._restless = sites.of_page, grown(self._restless, len(host))
        self._surprises = grown(self._surprises, sites.count, axis=1)
        self._led = grown(self._led, len(host))
        self._blend.grow(sites.count)
        self._kin.grow(host, hints.place[: len(host)], hints.name[: len(host)])

    @property
    def lacks_rates(self) -> bool:
        return len(self._section) < len(self._site)

    def rescale(self, factor: float) -> None:
        """The cycle has become `factor` times as long, so the signs have to earn their say anew."""
        self._surprises[1] /= factor
        self._blend = Blend()
        self._blend.grow(self._surprises.shape[1])

    def set_rates(self, rate: Singles) -> None:
        """Every page's own rate, from which its section's follows."""
        root, site = np.sqrt(rate), self._site
        typical = np.bincount(site, root) / np.maximum(np.bincount(site), 1)
        self._liveliness = np.minimum(root / typical.astype(np.float32)[site], _LIVELIEST)
        self._section = self._kin.of_section(rate)
        # Until there are surprises to go by, the site's mean is that of the rates.
        sites = len(typical)
        count, time = self._surprises[:, :sites]
        mean = (count + 1) / (time + 1 / (typical**2 + 1e-12))
        self._mean: Singles = np.minimum(mean, _FASTEST_MEAN).astype(np.float32)

    def _steady_signs(self, pages: Indexes | slice, own: Singles, gap: Singles | float) -> Singles:
        restless = self._restless[pages] * (_RESTLESS * -np.expm1(-gap / _RESTLESS))
        mean, section = self._mean[self._site[pages]], self._section[pages]
        return np.array([own, mean * gap, section * gap, restless], np.float32)

    def learn(
        self,
        page: Indexes,
        gap: Singles,
        changed: Flags,
        hazards: tuple[Singles, Singles],
        elapsed: Singles,
    ) -> tuple[Singles, Singles]:
        """From each visit's own and bulk hazards: its forecast one, and the part due to leads.

        `elapsed` is for all pages.
        """
        own, bulk = hazards
        site, (forecast, by_kin) = self._site[page], np.empty((2, len(page)), np.float32)
        for part in chunks(len(page), 65_536):
            signs = np.concatenate(
                [
                    self._steady_signs(page[part], own[part], gap[part]),
                    bulk_signs(bulk[part], self._liveliness[page[part]]),
                    kin_signs(self._kin.leads[:, page[part]]),
                ]
            )
            weights = self._blend.weights_of(site[part])
            forecast[part], by_kin[part] = (
                weighed(weights, signs),
                weighed(weights, signs[KIN], KIN),
            )
            self._blend.learn(site[part], signs, gap[part], changed[part])

        # A change that a large edit of the whole site explains says nothing of the kin.
        telling = _EXPECTED / (_EXPECTED + own + np.maximum(bulk - _LARGE_EDIT, 0))
        news = telling * changed
        self._kin.learn(page, gap, news, telling, elapsed)
        for row, tally in zip(self._surprises, (news, telling * gap), strict=True):
            row += np.bincount(site, tally, len(row))
        fading = gap / _RESTLESS
        faded = -np.expm1(-fading)
        self._restless[page] = self._restless[page] * (1 - faded) + news * faded / fading
        self._led[page] = by_kin / (forecast + 1e-20)
        return forecast, by_kin

    def advance(self, cycles: float) -> None:
        self._surprises *= np.exp(-min(cycles / _MEAN_MEMORY, 1))
        self._blend.advance(cycles)

    def kin_rate(self) -> Singles:
        """For each site, that of the changes that leads foretell."""
        return self._blend.kin_rate()

    def prospects(
        self, pages: slice, near: Singles, far: Singles, bulk: Exposure, kin_rate: Singles
    ) -> Prospects:
        """From the pages' own hazards over NEAR and FAR, and their exposure to edits."""
        weights, lively = self._blend.weights_of(self._site[pages]), self._liveliness[pages]
        near = weighed(weights, self._steady_signs(pages, near, NEAR), STEADY)
        far = weighed(weights, self._steady_signs(pages, far, FAR), STEADY)
        creep = weighed(weights, bulk_signs(bulk.creep, lively), BULK)
        hazard = weighed(weights, bulk_signs(bulk.hazard, lively), BULK)
        hazard += weighed(weights, kin_signs(self._kin.leads[:, pages]), KIN)
        rate = bulk.rate - bulk.creep + creep + kin_rate
        creep += _KIN_CREEP * kin_rate
        sudden = bulk._replace(rate=rate, creep=creep, hazard=hazard)
        return Prospects(near, far, sudden, self._led[pages])

    def adopt(self, other: "Forecaster", pages: Indexes, sites: Indexes) -> None:
        """Take over what `other` knows of `pages`. `sites` are the numbers of its sites here."""
        self._restless[pages], self._kin.leads[:, pages] = other._restless, other._kin.leads
        self._led[pages] = other._led
        self._surprises[:, sites] = other._surprises
        self._blend.adopt(other._blend, sites)
