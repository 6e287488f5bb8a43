"""How often a page's rate is drawn afresh from the prior, learnt from how forecasts fare."""

import numpy as np

from scheduler.core.learning.columns import Singles

_LOG_PACES = np.linspace(np.log(1e-6), np.log(0.3), 20)  # redraws a cycle
_PACES = np.exp(_LOG_PACES).astype(np.float32)
_LOG_PRIOR = -0.5 * ((_LOG_PACES - np.log(0.005)) / 1.5) ** 2
_MOST_ROWS = 4096  # scored in one batch
_FADE = 0.98


class Drift:
    def __init__(self) -> None:
        self._scores = np.zeros(len(_PACES))
        self.settle()

    def chance(self, gap: Singles | np.float32) -> Singles:
        odds = self.pace * gap
        return np.asarray(odds / (1 + odds) + 1e-12)

    def score(self, gap: Singles, held: Singles, redrawn: Singles) -> None:
        """Each visit's verdict had these two chances: if the rate had held, and if not."""
        rows = slice(None, None, len(gap) // _MOST_ROWS + 1)
        odds = _PACES[:, None] * gap[rows]
        self._scores += np.log((1 + odds * (redrawn[rows] / held[rows])) / (1 + odds)).sum(axis=1)

    def settle(self) -> None:
        """Take up the pace that the scores favour, and let them fade."""
        score = self._scores + _LOG_PRIOR
        weight = np.exp(score - score.max())
        self.pace = float(np.exp(weight @ _LOG_PACES / weight.sum()))
        self._scores *= _FADE

    def adopt(self, other: "Drift") -> None:
        self._scores += other._scores
        self.settle()
