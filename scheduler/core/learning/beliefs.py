"""What is believed of the active pages, and the freshness that follows. Time is in cycles."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Self

import numpy as np
from numpy.typing import NDArray

from scheduler.core.learning.clocks import ClockReading, Clocks
from scheduler.core.learning.columns import WHOLE, Singles, columns_by_parts, parts
from scheduler.core.learning.edits import Exposure
from scheduler.core.learning.outlook import Outlook
from scheduler.core.learning.rhythms import Beats
from scheduler.core.snapshot import Floats, Indexes

_FOREVER = 1e9


@dataclass(frozen=True, slots=True)
class Beliefs:
    """What has been learnt of how each active page changes, as the policies use it."""

    rate: Floats  # of all changes, in the long run
    outlook: Outlook  # for its own changes and the creep
    own: Outlook
    bulk: Exposure
    site: Indexes
    revisits: NDArray[np.uint32]
    kin_rate: Singles  # by site, of the changes that leads foretell
    led: Singles  # the share that leads had in the forecast for its last visit
    clocks: ClockReading
    beats: Beats | None = None

    @classmethod
    def known(cls, rate: Floats) -> Self:
        outlook, nothing = Outlook.known(rate), np.zeros(len(rate), np.float32)
        site, revisits = np.zeros(len(rate), np.int64), np.zeros(len(rate), np.uint32)
        clocks = Clocks(1.0).reading(site, rate, 0.0)
        bulk = Exposure(*[nothing] * 5)
        return cls(rate, outlook, outlook, bulk, site, revisits, nothing, nothing, clocks)

    def of(self, part: Indexes | slice) -> Self:
        if part is WHOLE:
            return self
        return type(self)(
            rate=self.rate[part],
            outlook=self.outlook.of(part),
            own=self.own.of(part),
            bulk=Exposure._make(column[part] for column in self.bulk),
            site=self.site[part],
            revisits=self.revisits[part],
            kin_rate=self.kin_rate,
            led=self.led[part],
            clocks=self.clocks.of(part),
            beats=self.beats and self.beats.of(part),
        )

    def usual_outlook(self) -> Outlook:
        """In the long run, when a page that is published changes at most once each time."""
        if not self.clocks.running:
            return self.outlook

        def slowed(part: slice) -> Outlook:
            outlook = self.outlook.of(part)
            return outlook.slowed(self.clocks.of(part).distinct(np.exp(outlook.log_rate)))

        log_rate, log_scale = columns_by_parts(len(self.rate), lambda part: slowed(part)[:2])
        return Outlook(log_rate, log_scale, self.outlook.row)

    def planned(self, interval: Callable[[slice], Floats], weight: Floats) -> tuple[float, float]:
        """Mean freshness and age, at the intervals that it is given for each part of the pages."""
        total = weight.sum()
        sums = [
            self.of(part)._planned(interval(part), weight[part] / total)
            for part in parts(len(weight))
        ]
        return sum(freshness for freshness, _ in sums), sum(age for _, age in sums)

    def _planned(self, interval: Floats, share: Floats) -> tuple[float, float]:
        finite = np.minimum(interval, _FOREVER).astype(np.float32)
        # The rest of the bulk rate is taken to be independent of the outlook.
        rest = (self.bulk.rate - self.bulk.creep) * finite
        spared = 1 / (1 + rest / 2)
        outlook = self.usual_outlook()
        freshness = float(((1 - outlook.mean_staleness(finite)) * spared) @ share)
        if share[(interval == inf) & (self.rate > 0)].any():
            return freshness, inf
        age = outlook.mean_age(finite) + (1 - spared) * finite / 3
        return freshness, float(age @ (share * (self.rate > 0)))
