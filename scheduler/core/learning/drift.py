"""How often a page's rate is drawn afresh from the prior, learnt from how forecasts fare."""

import numpy as np

from scheduler.core.learning.columns import Singles

_LOG_PACES = np.linspace(np.log(1e-7), np.log(0.3), 22)  # redraws a cycle
_PACES = np.exp(_LOG_PACES).astype(np.float32)
_USUAL = 0.005  # the first guess, unless that would forget a page before it has changed twice
_FOR_EACH_CHANGE = 0.5
_WIDTH = 1.5  # of the prior on the log pace
_MOST_ROWS = 4096  # scored in one batch
_FADE = 0.98


class Drift:
    """The estimate of how often pages take on a new change rate."""

    def __init__(self) -> None:
        self._scores = np.zeros(len(_PACES))
        self.pace = _USUAL

    def chance(self, gap: Singles | np.float32) -> Singles:
        odds = self.pace * gap
        return np.asarray(odds / (1 + odds) + 1e-12)

    def score(self, gap: Singles, held: Singles, redrawn: Singles) -> None:
        """Each visit's verdict had these two chances: if the rate had held, and if not."""
        rows = slice(None, None, len(gap) // _MOST_ROWS + 1)
        odds = _PACES[:, None] * gap[rows]
        self._scores += np.log((1 + odds * (redrawn[rows] / held[rows])) / (1 + odds)).sum(axis=1)

    def settle(self, changing: float) -> None:
        """Take up the pace that the scores favour, and let them fade.

        `changing` is the share of the pages that change in a cycle.
        """
        guess = min(_USUAL, _FOR_EACH_CHANGE * changing)
        score = self._scores - 0.5 * ((_LOG_PACES - np.log(guess)) / _WIDTH) ** 2
        weight = np.exp(score - score.max())
        self.pace = float(np.exp(weight @ _LOG_PACES / weight.sum()))
        self._scores *= _FADE

    def adopt(self, other: "Drift") -> None:
        self._scores += other._scores
        self.pace = other.pace
