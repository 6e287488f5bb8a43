"""When in the week one host publishes, as a pace for each half hour. The paces average 1.

The pace is built in layers. Each holds a posterior over a family of patterns, among them none at
all, and explains what the other layers leave. A daily layer moves a share of the changes to one
hour, or to several that are evenly spaced. A weekly layer makes a run of days quiet.

Visits are scored a round at a time, and one round can say only so much. So a pattern must repeat
before it is believed, and one bulk edit does not make a timetable.
"""

from functools import cache

import numpy as np

from scheduler.core.learning.columns import Singles
from scheduler.core.snapshot import Floats, Indexes

DAY_SLOTS = 48
SLOTS = 7 * DAY_SLOTS

_PERIODS = np.array([48, 24, 16, 12, 8])  # slots between publications
_PERIOD_ODDS = np.array([0.7, 0.12, 0.04, 0.07, 0.07])
_SHARES = np.array([0.25, 0.5, 0.8, 0.98], np.float32)
_JITTERS = (0.0, 0.8, 2.5)  # standard deviations, in slots
_QUIET_DAYS = (1, 2, 6)
_QUIET_ODDS = np.array([0.15, 0.6, 0.25])
_QUIET_PACES = (0.6, 0.25, 0.02)
_QUIET_STEP = 12  # slots between the starts that are tried
_DAILY_LAYERS, _WEEKLY_LAYERS = 3, 2
_ANY = 0.05  # the first guess at the chance that a layer has a pattern
_SWITCH = 0.02  # the chance in a round that a layer's pattern is drawn afresh
_SLIP = 0.05  # and that its hour moves a little
_LEAST = np.exp(-3.0)  # likelihood of a pattern in one round, beside the best one's


class Timetable:
    """The posterior over the hours and weekdays at which one host publishes."""

    def __init__(self) -> None:
        self._daily = np.tile(_daily_prior(), (_DAILY_LAYERS, 1))
        self._weekly = np.tile(_weekly_prior(), (_WEEKLY_LAYERS, 1))
        self._days = np.ones((_WEEKLY_LAYERS, SLOTS))  # each weekly layer's factor on the pace
        self.pace: Floats = np.ones(SLOTS)

    def learn(self, hazard: Singles) -> None:
        """Take in a round of visits, as the hazard that each slot would bring at an even pace.

        Column 0 is for all the time that passed without a change. Each further column is for one
        stretch of time that had a change.
        """
        hours = np.tile(self._learn_hours(hazard), 7)
        for layer, chances in enumerate(self._weekly):
            others = hours * np.delete(self._days, layer, axis=0).prod(axis=0)
            paces = _quiet_runs() * others
            paces /= paces.mean(axis=1, keepdims=True)
            scores = _log_likelihood(paces.astype(np.float32) @ hazard)
            _update(chances, np.exp(scores - scores.max()), _weekly_prior())
            self._days[layer] = chances @ paces / others
        pace = hours * self._days.prod(axis=0)
        self.pace = pace / pace.mean()

    def _learn_hours(self, hazard: Singles) -> Floats:
        days = self._days.prod(axis=0)
        hazard = hazard * (days / days.mean()).astype(np.float32)[:, None]
        hazard = hazard.reshape(7, DAY_SLOTS, -1).sum(axis=0)
        punctual, blurs, shares = _punctual(), _blurs(), _SHARES[:, None, None]
        moved, hours = shares * (punctual @ hazard), np.ones(DAY_SLOTS)
        for chances in self._daily:
            plain = (hours @ hazard).astype(np.float32)
            none, each = _log_likelihood(plain), _log_likelihood(moved + (1 - shares) * plain)
            best = max(none, each.max())
            # Jitter moves a publication as a whole, so it blurs the likelihood and not the pace.
            ratios = np.append(np.exp(none - best), np.exp(each - best) @ blurs)
            _update(chances, ratios, _daily_prior())
            patterns = chances[1:].reshape(len(_JITTERS), len(_SHARES), -1)
            patterns += _SLIP * (patterns @ blurs[1] - patterns)
            taken = np.einsum("jp,jpq->q", _SHARES @ patterns, blurs)
            hours = hours * (1 - taken.sum()) + taken @ punctual
        return hours


def _log_likelihood(hazard: Singles) -> Floats:
    changed = np.log(1e-9 - np.expm1(-hazard[..., 1:])).sum(axis=-1, dtype=np.float64)
    return np.asarray(changed - hazard[..., 0])


def _update(chances: Floats, likelihood: Floats, prior: Floats) -> None:
    chances *= likelihood + _LEAST * likelihood.max()
    chances += _SWITCH * (prior * chances.sum() - chances)
    chances /= chances.sum()


def _ways() -> tuple[Indexes, Indexes]:
    """The period and the first slot of each way to publish in a day."""
    return _PERIODS.repeat(_PERIODS), np.concatenate([np.arange(one) for one in _PERIODS])


@cache
def _punctual() -> Singles:
    """The pace through a day, for each way to publish."""
    period, first = (column[:, None] for column in _ways())
    return np.array((np.arange(DAY_SLOTS) % period == first) * period, np.float32)


@cache
def _blurs() -> Floats:
    """For each jitter, the chance that one way to publish comes out as another."""
    period, first = _ways()
    apart = np.abs(first[:, None] - first)
    apart = np.minimum(apart, np.abs(period - apart))
    widths = np.array(_JITTERS)[:, None, None] + 1e-9
    near: Floats = np.exp(-0.5 * (apart / widths) ** 2) * (period[:, None] == period)
    return np.asarray(near / near.sum(axis=2, keepdims=True))


@cache
def _quiet_runs() -> Floats:
    """The pace through an even week, and then through one with each run of quiet days."""
    since = (np.arange(SLOTS) - np.arange(0, SLOTS, _QUIET_STEP)[:, None]) % SLOTS
    runs = [
        np.where(since < days * DAY_SLOTS, pace, 1.0)
        for days in _QUIET_DAYS
        for pace in _QUIET_PACES
    ]
    return np.vstack([np.ones(SLOTS), *runs])


@cache
def _daily_prior() -> Floats:
    ways = (_PERIOD_ODDS / _PERIODS).repeat(_PERIODS)
    return _prior(np.tile(ways, len(_JITTERS) * len(_SHARES)))


@cache
def _weekly_prior() -> Floats:
    return _prior(_QUIET_ODDS.repeat(len(_QUIET_PACES) * SLOTS // _QUIET_STEP))


def _prior(odds: Floats) -> Floats:
    return np.append(1 - _ANY, _ANY * odds / odds.sum())
