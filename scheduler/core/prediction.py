"""How fresh the model believes the copies to be: now, and while a plan stands. Time is in cycles.

The one cannot stand in for the other. A plan is often made just when a host has published, and
savings then sweep the host at once. So for the mean, each page is looked at at a moment of its
own, and those moments are spread evenly over the plan's life.
"""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

import numpy as np

from scheduler.core.learning.columns import GOLDEN, WHOLE, Singles, fraction, narrow, real_type
from scheduler.core.policies.policy import Situation
from scheduler.core.snapshot import Floats, Indexes, SignalPlan, Snapshot
from scheduler.core.sorting import order_of

_MOST_PAGES = 32_768  # that are looked at; more are sampled by weight
_TO_NOTICE = 0.15  # from an edit of some kin until it gives a lead
_SLIGHT = 0.25  # a hazard from edits, up to which it may rest on first guesses alone
_UNTRIED = 2.0  # revisits of the mean page, at which such a hazard counts by half
_LEAST_FOR_VISITS = 0.1  # of the budget, whatever the reads take


class Prediction(NamedTuple):
    """The copies' mean freshness and age now, and the means of both while a plan stands."""

    freshness: float
    age: float
    coming_freshness: float
    coming_age: float


class Heard(NamedTuple):
    """What the sources have said of each page since its last visit."""

    recall: Singles
    unread: Floats  # the time since they last spoke
    hazard: Singles  # from their signals
    waited: Singles  # since the first of those


Hearing = Callable[[Indexes | slice], Heard]  # for some of the pages


def visit_times(
    snapshot: Snapshot,
    situation: Situation,
    due: Floats,
    horizon: float,
    signals: SignalPlan | None,
) -> Floats:
    """How soon the planner will serve each active page, if that is within about `horizon`."""
    count, real = len(situation.stuck), real_type(len(situation.stuck))
    with np.errstate(over="ignore"):
        due_in = ((due[situation.pages] - snapshot.now) / situation.unit).astype(real, copy=False)
    due_in[situation.stuck] = inf
    reads = float(signals.read_rate.sum()) * situation.unit if signals else 0.0
    pace = max(situation.budget - reads, _LEAST_FOR_VISITS * situation.budget, 1e-12)
    host, cap = snapshot.host[situation.pages], snapshot.host_cap * situation.unit + 1e-12
    earliest = np.zeros(count, real)
    if len(slow := np.flatnonzero((np.bincount(host, minlength=len(cap)) > cap * horizon)[host])):
        slow = slow[order_of(due_in[slow], within=host[slow])]
        sizes = np.bincount(host[slow])
        place = np.arange(len(slow)) - (sizes.cumsum() - sizes)[host[slow]]
        earliest[slow] = place / cap[host[slow]]
    del host
    pages = narrow(np.flatnonzero((due_in < inf) & (earliest < horizon)), count)
    if len(pages) > (served := int(situation.savings + pace * horizon) + 1):
        pages = pages[np.argpartition(due_in[pages], served)[:served]]
    pages = pages[order_of(due_in[pages])]
    paid_for = (np.arange(len(pages)) + 0.5 - situation.savings) / pace
    # A page goes before it is due once the savings are full.
    times = np.clip(due_in[pages], paid_for, paid_for + situation.savings_limit / pace)
    result = np.full(count, inf, real)
    result[pages] = np.maximum(times, earliest[pages])
    return result


def predict(
    situation: Situation,
    visit_in: Floats,
    interval: Floats,
    horizon: float,
    heard: Hearing | None = None,
) -> Prediction:
    """Each page is visited after `visit_in`, and from then on at its `interval`."""
    sample = _Copies(situation, heard)
    elapsed = sample.elapsed
    now = sample.at(np.zeros(len(elapsed)), elapsed)

    visit_in, interval = np.maximum(visit_in[sample.pages], 0), interval[sample.pages]
    turn = np.arange(len(elapsed)) * GOLDEN + int(situation.beliefs.revisits.sum()) * np.sqrt(2)
    ahead = fraction(turn) * horizon
    elapsed = elapsed + ahead
    visited = np.flatnonzero(visit_in < ahead)
    elapsed[visited] = (ahead[visited] - visit_in[visited]) % interval[visited] + 1e-9
    return Prediction(*now, *sample.at(ahead, elapsed))


class _Copies:
    """Copies that stand for all, with what is believed and was heard of them."""

    def __init__(self, situation: Situation, heard: Hearing | None) -> None:
        beliefs, weight = situation.beliefs, situation.weight
        self.pages: Indexes | slice = WHOLE
        if len(weight) <= _MOST_PAGES:
            self._share = weight / weight.sum()
        else:
            points = np.sort(np.arange(_MOST_PAGES) * GOLDEN % 1)
            total = weight.cumsum()
            self.pages = total.searchsorted(points * total[-1])
            self._share = np.full(_MOST_PAGES, 1 / _MOST_PAGES)
        pages = self.pages
        self.elapsed = situation.elapsed[pages].astype(np.float64)
        self._heard = heard(pages) if heard else None
        sampled = beliefs.of(pages)
        self._clocks, self._own, self._beats = sampled.clocks, sampled.own, sampled.beats
        self._edited, kin_rate = sampled.bulk.hazard, sampled.kin_rate[sampled.site]
        self._edit_rate = sampled.bulk.rate - kin_rate
        # The leads of a sweep foretell far more than one change of each page.
        self._kin_rate = np.minimum(kin_rate, sampled.rate)
        self._untried = _UNTRIED / (_UNTRIED + float(beliefs.revisits.mean()))

    def at(self, ahead: Floats, elapsed: Floats) -> tuple[float, float]:
        """Mean freshness and age, if each copy is `elapsed` old at a moment that lies `ahead`."""
        gap = np.maximum(self._clocks.passed(ahead - elapsed, ahead), 1e-9)
        own = self._own.slowed((gap / elapsed * self._liveliness(gap)).astype(np.float32))
        span = elapsed.astype(np.float32)
        kept = 1 - own.stale_chance(span)
        if beats := self._beats:
            end = self.elapsed + ahead
            to_come, still_to_come = (np.exp(-beats.hazard(0, x)) for x in (end - elapsed, end))
            kept = np.where(beats.regular, 1 - np.maximum(to_come - still_to_come, 0), kept)
        edits = self._edited * (elapsed > ahead) + self._edit_rate * np.minimum(ahead, elapsed)
        edits += self._kin_rate * np.minimum(gap, _TO_NOTICE + ahead)
        edits -= self._untried * np.minimum(edits, _SLIGHT)
        fresh = kept * np.exp(-edits)
        # An edit is taken to have come halfway through the gap.
        age, half = own.age(span), span * np.float32(0.5)
        age = age - np.expm1(-edits) * (half - age + own.age(half))
        if heard := self._heard:
            unread = np.minimum(heard.unread, elapsed)
            unheard = np.clip(self._clocks.passed(ahead - unread, ahead) / gap, 0, 1)
            vouched = heard.recall * (1 - unheard)
            # Given that nothing changed in the share of the gap that silence vouches for.
            quiet = 1 - own.stale_chance((elapsed * vouched + 1e-9).astype(np.float32))
            fresh = np.minimum((kept + 1e-6) / (quiet + 1e-6), 1) * np.exp(edits * (vouched - 1))
            age *= 1 - heard.recall * (1 - unheard * unread / elapsed)
            signalled = -np.expm1(-heard.hazard)
            fresh *= 1 - signalled
            age += signalled * np.maximum(heard.waited - age, 0)
        return float(fresh @ self._share), float(age @ self._share)

    def _liveliness(self, gap: Floats) -> Floats | float:
        """A page that changes in every publication looks fast, but is not so between them."""
        if not self._clocks.running:
            return 1.0
        distinct = self._clocks.distinct(np.exp(self._own.log_rate))
        return np.asarray(distinct + (1 - distinct) * np.minimum(gap * self._clocks.bursts, 1))
