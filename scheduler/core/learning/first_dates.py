"""What the age of a first date says about the rate: a page that has long stood still is slow."""

import numpy as np

from scheduler.core.learning.columns import Singles
from scheduler.core.learning.rates import RATES
from scheduler.core.snapshot import Flags, Floats, Indexes
from scheduler.core.sorting import order_of
from scheduler.units import MINUTE

_YOUNGEST = MINUTE  # any younger cannot be told from a date that is always now
_CLOSE = 10 * MINUTE  # dates of one build or bulk edit
_CROWD = 8  # pages
_MOST_CROWDED = 0.95  # of a host's dates, beyond which they tell its pages no longer apart
_HEAD_START = 1.0  # cycles added to each age, so that no date alone makes a page too fast to keep
_STEADINESS = 2.0  # the shape of the gamma by which a past rate may have differed from today's
_WRONG = 0.1  # the chance that a date means nothing
_OLDEST = 300.0  # cycles


def judge_first_dates(host: Indexes, date: Floats, age: Floats) -> tuple[Flags, Flags]:
    """Which dates are of use, and which of them look like a change of the page's own.

    A date that many pages share comes from a build or a bulk edit, and says only that the page
    has not changed since.
    """
    order = order_of(date, within=host)
    apart = (np.diff(date[order]) > _CLOSE) | (np.diff(host[order]) != 0)
    crowd = np.empty(len(host), np.int64)
    crowd[order] = np.append(0, apart.cumsum())
    size = np.bincount(crowd)[crowd]
    largest = np.zeros(host.max() + 1, np.int64)
    np.maximum.at(largest, host, size * (size > 1))
    varied = largest <= _MOST_CROWDED * np.bincount(host)
    return varied[host] & (age >= _YOUNGEST), size < _CROWD


def date_likelihoods(age: Floats, own: Flags, prior: Singles) -> Singles:
    """A row over the rates for each date, which is `age` cycles old."""
    changes = (np.minimum(age, _OLDEST) + _HEAD_START).astype(np.float32)[:, None] * RATES
    quiet = 1 / (1 + changes / _STEADINESS)
    rows = quiet**_STEADINESS * np.where(own[:, None], changes * quiet, 1)
    rows /= (rows * prior).sum(axis=1, keepdims=True)
    return np.asarray((1 - _WRONG) * rows + _WRONG, np.float32)
