"""The visit rates and the freshness of a schedule that is known only from its log."""

from typing import NamedTuple

import numpy as np

from scheduler.model.closed_forms import Floats, freshness

_USUAL_LIFE = 0.9  # the quantile of the pages' times in the log that stands for its length


class LoggedSchedule(NamedTuple):
    """What a log shows of each of its pages, with times in seconds."""

    requests: Floats
    first_at: Floats
    last_at: Floats
    revisits: Floats  # the requests that showed whether the page had changed
    changes: Floats
    watched: Floats  # the sum of their gaps
    fresh: Floats  # of that time, how long the copy was likely fresh
    rate: Floats

    def visit_rate(self) -> Floats:
        return self.requests / self._span()

    def freshness(self) -> Floats:
        """Over the gaps that were watched, and the one that the log leaves open."""
        open_gap = self._span() - (self.last_at - self.first_at)
        fresh = self.fresh + open_gap * freshness(self.rate * open_gap)
        return fresh / (self.watched + open_gap)

    def _span(self) -> Floats:
        """The time over which a page's requests were spread.

        That is until the log ends, and at least one mean gap past its last request. A page with
        few requests may have been waiting for its turn before the first, and not have been new.
        """
        life = self.last_at.max() - self.first_at
        mean_gap = (self.last_at - self.first_at) / np.maximum(self.requests - 1, 1)
        usual = float(np.quantile(life, _USUAL_LIFE)) or float(life.max()) or 1.0
        return np.asarray(np.max([life, mean_gap * self.requests, usual / self.requests], axis=0))
