"""The random orders, as a factor on the gap that the policy planned for each page."""

from array import array
from random import Random

from scheduler.settings import Order

_LONGEST_CARRY = 0.5  # of an interval


class RandomGaps:
    """A random factor on each page's next gap, for the two random orders.

    `purely-random` draws exponential gaps; `random` puts one visit anywhere in each window.
    """

    def __init__(self, order: Order, random: Random) -> None:
        self.factor = array("d")
        self._windows = order == "random"
        self._random = random
        self._rest = array("d")  # of the window, after the next visit

    def add(self, count: int) -> None:
        for _ in range(count):
            draw = self._random.random() if self._windows else self._random.expovariate(1)
            self.factor.append(draw)
            self._rest.append(1 - draw)

    def served(self, page: int, early: float) -> None:
        """The page was taken `early` intervals before it was due, and its window stays put."""
        if self._windows:
            self._rest[page] += max(-_LONGEST_CARRY, min(early, _LONGEST_CARRY))

    def draw(self, page: int) -> float:
        if self._windows:
            place = self._random.random()
            self.factor[page] = self._rest[page] + place
            self._rest[page] = 1 - place
        else:
            self.factor[page] = self._random.expovariate(1)
        return self.factor[page]
