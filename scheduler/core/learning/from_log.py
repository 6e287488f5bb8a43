"""What another crawler's visits say of its pages' rates, and of how fresh it kept them."""

from collections.abc import Sequence

import numpy as np

from scheduler.core.learning.hints import PageHints
from scheduler.core.learning.learner import Learner
from scheduler.core.snapshot import Evidence, Floats, Indexes
from scheduler.model.closed_forms import change_gain, freshness

_RATIOS = np.geomspace(1e-6, 1e4, 400)


def rates_from(evidence: Evidence, host: Indexes, urls: Sequence[str]) -> Floats:
    """Each page's changes a second, or NaN for all if there is no evidence.

    A log leaves a rate uncertain, and the mean of what is believed would overstate staleness. So
    this is the rate that gives the expected staleness, at the page's mean gap.
    """
    count = len(host)
    if not len(evidence.page):
        return np.full(count, np.nan)
    end, cycle, hints = float(evidence.time.max()), float(evidence.gap.mean()), PageHints()
    hints.add(range(count), urls)
    learner = Learner(end, cycle, hints)
    learner.restore(np.arange(count), host, evidence, end)
    beliefs = learner.beliefs(np.full(count, end), slice(None))
    watched = np.bincount(evidence.page, evidence.gap / cycle, count)
    gap = np.where(watched > 0, watched / np.maximum(beliefs.revisits, 1), 1.0)
    staleness = beliefs.own.mean_staleness(gap.astype(np.float32))
    own = np.interp(staleness, 1 - freshness(_RATIOS), _RATIOS) / gap
    return np.asarray((own + beliefs.bulk.seen_rate) / cycle)


def fresh_time(evidence: Evidence, rate: Floats) -> Floats:
    """For each page, how much of its gaps a copy stayed fresh: all, or until the first change."""
    ratio = np.maximum(rate[evidence.page] * evidence.gap, 1e-9)
    share = np.where(evidence.changed, change_gain(ratio) / ratio / -np.expm1(-ratio), 1.0)
    return np.bincount(evidence.page, share * evidence.gap, len(rate)).astype(np.float64)
