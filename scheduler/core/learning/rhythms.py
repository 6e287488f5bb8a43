"""Pages that change at a regular period of their own.

Every page is followed as if it did: a Kalman filter keeps the time of its next change and its
period. That forecast is scored against the general model's at each visit, and it is believed only
while it is far ahead. So a page that changes at random, or by its host's clock, is left alone.
"""

from typing import NamedTuple

import numpy as np

from scheduler.core.learning.columns import Singles, chunks, grown, run_starts
from scheduler.core.learning.stretches import VisitStretches
from scheduler.core.snapshot import Flags, Floats, Indexes

_JITTER, _WANDER = 0.02, 0.002  # of the period: how far each change strays, and the period itself
_STRAY = 0.05  # the share of outcomes that the general model explains even so
_LOST, _BELIEVED, _SUREST = -1.5, 5.0, 12.0  # log-likelihood ratios
_SURE = 4.0  # the greatest hazard that is forecast
_SCALE = np.sqrt(3) / np.pi  # of a logistic distribution with a variance of 1
_POINTS = (np.arange(12) + 0.5) / 12


class Beats(NamedTuple):
    """When the regular pages next change, as a logistic distribution from their last visits."""

    regular: Flags  # the other columns mean nothing for the other pages
    next: Singles
    scale: Singles
    period: Singles

    def of(self, pages: Indexes | slice) -> "Beats":
        return Beats._make(column[pages] for column in self)

    def hazard(self, start: Floats | float, end: Floats) -> Floats:
        low, high = (np.logaddexp(0, (time - self.next) / self.scale) for time in (start, end))
        return np.asarray(high - low)

    def time_of(self, hazard: Floats) -> Floats:
        """When the hazard since the last visit will have come to so much, which is above 0."""
        total = hazard + np.logaddexp(0, -self.next / self.scale)
        return np.asarray(self.next + self.scale * (total + np.log(-np.expm1(-total))))


class Rhythms:
    """Follows each page's period, and knows which pages have proved to keep one."""

    def __init__(self) -> None:
        # In seconds: the time from the last visit to the next change, the period, their variances
        # and their covariance. Then the score. After one change, the period is 0.
        self._state = np.zeros((6, 0), np.float32)

    def grow(self, pages: int) -> None:
        self._state = grown(self._state, pages, np.nan, axis=1)

    def learn(
        self, page: Indexes, shown: VisitStretches, changed: Flags, otherwise: Floats
    ) -> Singles:
        """The rows are sorted by page, and `otherwise` is the general model's chance of each.

        Returns the hazard that was forecast for each gap, or NaN where the page was not regular.
        """
        timed = np.full(len(page), np.nan, np.float32)
        gap = shown.end - shown.start
        low, high = shown.low - shown.start, shown.high - shown.start
        starts = run_starts(page)
        turn = np.arange(len(page)) - starts.repeat(np.diff(starts, append=len(page)))
        left = np.arange(len(page))
        for number in range(turn.max() + 1):
            now, left = left[turn[left] == number], left[turn[left] > number]
            now = now[changed[now] | ~np.isnan(self._state[0, page[now]])]
            for rows in (now[part] for part in chunks(len(now), 65_536)):
                state = self._state[:, page[rows]].astype(np.float64)
                beats = Beats(state[5] >= _BELIEVED, state[0], _SCALE * state[2] ** 0.5, state[1])
                with np.errstate(invalid="ignore"):  # for pages that have yet to change
                    before, whole = beats.hazard(0, low[rows]), beats.hazard(0, gap[rows])
                    within = beats.hazard(low[rows], high[rows])
                timed[rows] = np.where(beats.regular, np.clip(whole, 1e-6, _SURE), np.nan)
                chance = np.exp(-before) * np.where(changed[rows], -np.expm1(-within), 1)
                state[5] += np.log(_STRAY + (1 - _STRAY) * chance / otherwise[rows])
                np.minimum(state[5], _SUREST, out=state[5])
                if len(hit := changed[rows].nonzero()[0]):
                    at = rows[hit]
                    state[:, hit] = _after_change(state[:, hit], low[at], high[at], gap[at])
                state[0] -= gap[rows]
                self._state[:, page[rows]] = state
        return timed

    def beats(self, pages: Indexes | slice, cycle: float) -> Beats | None:
        """In cycles, if any of these pages is regular."""
        if not (regular := self._state[5, pages] >= _BELIEVED).any():
            return None
        ahead, period, doubt = self._state[:3, pages]
        columns = (ahead, _SCALE * np.sqrt(doubt), period)
        return Beats(regular, *(np.where(regular, x / cycle, 1).astype("f") for x in columns))

    def adopt(self, other: "Rhythms", pages: Indexes) -> None:
        self._state[:, pages] = other._state


def _after_change(state: Floats, low: Floats, high: Floats, gap: Floats) -> Floats:
    """The state once a change is known to have come between `low` and `high`."""
    ahead, period, doubt, period_doubt, shared, score = state
    scale = _SCALE * np.sqrt(doubt)
    first, last = (np.tanh(np.clip((x - ahead) / scale / 2, -8, 8)) for x in (low, high))
    times = ahead + 2 * scale * np.arctanh(first + (last - first) * _POINTS[:, None])
    time, spread = times.mean(axis=0), np.minimum(times.var(axis=0), doubt)
    lean = shared / doubt
    kept = np.array(
        [
            time,
            period + lean * (time - ahead),
            spread,
            period_doubt - lean**2 * (doubt - spread),
            lean * spread,
            score,
        ]
    )
    # Or else the period is taken anew from the last two changes.
    time, spread = (low + high) / 2, (high - low) ** 2 / 12
    anew = np.array([time, time - (ahead - period), spread, 2 * spread, spread, 0 * time])
    state = np.where(score > _LOST, kept, anew)
    # A period that is shorter than the gap cannot be told from its multiples.
    unknown = ~(state[0] + state[1] > gap)
    state[0, unknown], state[1, unknown], state[5, unknown] = time[unknown], 0, np.nan
    ahead, period, doubt, period_doubt, shared, _ = state
    ahead += period
    doubt += 2 * shared + period_doubt + (_JITTER * period) ** 2
    shared += period_doubt
    period_doubt += (_WANDER * period) ** 2
    return state
