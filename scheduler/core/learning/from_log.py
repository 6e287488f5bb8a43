"""What another crawler's visits say of its pages' rates, and of how fresh it kept them."""

from collections.abc import Sequence

import numpy as np

from scheduler.core.learning.hints import PageHints
from scheduler.core.learning.learner import Learner
from scheduler.core.snapshot import Evidence, Floats, Indexes
from scheduler.model.closed_forms import change_gain


def rates_from(evidence: Evidence, host: Indexes, urls: Sequence[str]) -> Floats:
    """Each page's changes a second, as a run would learn them. NaN if there is no evidence."""
    if not len(evidence.page):
        return np.full(len(host), np.nan)
    end, cycle, hints = float(evidence.time.max()), float(evidence.gap.mean()), PageHints()
    hints.add(range(len(host)), urls)
    learner = Learner(end, cycle, hints)
    learner.restore(np.arange(len(host)), host, evidence, end)
    return learner.beliefs(np.full(len(host), end), slice(None)).rate / cycle


def fresh_time(evidence: Evidence, rate: Floats) -> Floats:
    """For each page, how much of its gaps a copy stayed fresh: all, or until the first change."""
    ratio = np.maximum(rate[evidence.page] * evidence.gap, 1e-9)
    share = np.where(evidence.changed, change_gain(ratio) / ratio / -np.expm1(-ratio), 1.0)
    return np.bincount(evidence.page, share * evidence.gap, len(rate)).astype(np.float64)
