"""What a visit shows: a stretch of time without a change, one within which there was, or both."""

from typing import NamedTuple

import numpy as np

from scheduler.core.learning.clock import SLOT
from scheduler.core.snapshot import Evidence, Flags, Floats


class VisitStretches(NamedTuple):
    """For each visit, when its gap began, and from when to when its change came, if it had one."""

    start: Floats
    low: Floats
    high: Floats
    end: Floats
    dated: Flags  # the change came at one known moment; what went before is hidden
    prompted: Flags  # the visit came because of the change, which its source has timed

    @classmethod
    def of(cls, evidence: Evidence) -> "VisitStretches":
        start, end, prompted = evidence.time - evidence.gap, evidence.time, evidence.quiet >= 0
        dated = evidence.changed & ~prompted & (evidence.change_age >= 0)
        moment = end - np.minimum(evidence.change_age, evidence.gap)
        earliest = np.minimum(start + np.fmax(evidence.quiet, 0), end)
        low = np.where(dated, moment, np.where(evidence.changed, earliest, end))
        return cls(start, low, np.where(dated, moment, end), end, dated, prompted)

    def blurred(self, seconds: float) -> "VisitStretches":
        """With each dated change anywhere within so many seconds of its date."""
        blur = self.dated * seconds
        low, high = np.maximum(self.low - blur, self.start), np.minimum(self.high + blur, self.end)
        return self._replace(low=low, high=high)

    def for_clocks(self, changed: Flags) -> tuple[Floats, Floats]:
        """The starts and ends of the quiet stretches, and of those with a change.

        A dated change stands for its whole slot, in which a page that is published changes once.
        """
        slot = self.low // SLOT * SLOT
        low = np.where(self.dated, np.maximum(slot, self.start), self.low)
        high = np.where(self.dated, np.minimum(slot + SLOT, self.end), self.high)
        quiet = np.where(self.dated, (high, self.end), (self.start, low))
        return quiet, np.array([low[changed], high[changed]])
