"""Budget set aside for the further requests of a visit: hops, robots.txt and tests for noise.

On a slow budget they would each wait minutes or hours, and a short run would end first, every
time. The reserve grows to what visits have needed, out of budget that has been earned, and is
refilled before the next visit starts. So spend never runs ahead of the budget.
"""

from typing import NamedTuple

from scheduler.core.pacer import Pacer

_LEAST_GROWTH = 2
_FROM_DOWNTIME, _LARGEST = 12.0, 60.0


class Savings(NamedTuple):
    """The budget that a run had earned and not spent when it ended."""

    time: float
    unspent: float  # requests earned, in the reserve or not
    size: float  # of the reserve


class Reserve:
    """Requests that are kept beside a pacer's tokens, so that a visit can finish promptly.

    A full reserve holds `_size` requests. Tokens below 0 are what it lacks.
    """

    def __init__(self, pacer: Pacer) -> None:
        self._pacer = pacer
        self._size = 0.0

    def draw(self, requests: int, now: float, *, grow: bool) -> bool:
        """Pay for so many requests, if they have been earned."""
        pacer = self._pacer
        pacer.advance(now)
        if pacer.tokens + self._size >= requests * pacer.enough:
            pacer.tokens -= requests
            return True
        if grow:
            grown = min(self._size + max(requests, _LEAST_GROWTH), _LARGEST)
            pacer.tokens -= grown - self._size
            self._size = grown
        return False

    def restore(self, saved: Savings | None, last_paid: float, budget: float, now: float) -> None:
        """What --save-up kept stays. Downtime fills the reserve, and earns one visit at most."""
        if saved is None or saved.time < last_paid:  # the last run was killed, or kept nothing
            saved = Savings(last_paid, 0.0, 0.0)
        pacer = self._pacer
        unspent = saved.unspent + max(now - saved.time, 0.0) * budget
        kept = min(max(saved.unspent - saved.size, 0.0), pacer.savings_limit)
        pacer.tokens = min(unspent - saved.size, pacer.full - pacer.savings_limit + kept)
        self._size = max(saved.size, min(unspent - pacer.tokens, _FROM_DOWNTIME))

    def savings(self, now: float) -> Savings:
        self._pacer.advance(now)
        return Savings(now, self._pacer.tokens + self._size, self._size)
