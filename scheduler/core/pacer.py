"""One arm's budget, as tokens that are earned with time and never borrowed.

A visit may need further requests: hops, robots.txt and tests for noise. On a slow budget each would
wait for hours, and a short run would end first, every time. So some of what has been earned is kept
in reserve for them. Tokens below 0 are what the reserve lacks; no visit starts until it is full.
"""

from math import inf

from scheduler.settings import Settings

_AT_START = {"even": 0.0, "start": 1.0, "mostly-start": 0.8}
_ROUNDING = 1e-7
# A driver that wakes this many seconds late still spends all of its budget.
_LATENESS = 0.25
# Probes come at random times and must not wait, so they have a purse of their own. It fills a
# little faster than they empty it, and what it cannot hold goes to visits.
_PURSE_SIZE = 4.0
_PURSE_MARGIN = 1.5
LONG_WAIT = 5.0  # for a further request's token; the reserve grows to prevent the next such wait
_RESERVE_GROWTH, _RESERVE_FROM_DOWNTIME, _LARGEST_RESERVE = 2.0, 12.0, 60.0
_ACCRUED_CYCLES = 2.0  # enough for one visit to each page, and a further request with each


def most_accrued(settings: Settings, budget: float, cycle: float) -> float:
    """The most requests that can be earned and left unspent, from one run to the next."""
    return (settings.save_up + _ACCRUED_CYCLES * cycle) * budget + _LARGEST_RESERVE


class Pacer:
    """A token bucket that fills at one arm's budget, with a separate purse for probes."""

    def __init__(self, settings: Settings, now: float, *, accrues: bool = False) -> None:
        """One that `accrues` may spend at once all that was earned while the crawl was stopped."""
        self._settings, self._accrues = settings, accrues
        self._at_start = _AT_START[settings.sync_points]
        self._period = settings.sync_period
        self._next_period = now if self._at_start else inf
        self._time = now
        self._flow = self._lump = self._purse_share = self._purse = 0.0
        self._most, self._headroom = 2.0, 0.0
        self.tokens = 0.0
        self.reserve = self.needed_reserve = 0.0  # when full; and what visits have shown to need
        self.savings_limit = 0.0
        self.enough = 1 - _ROUNDING  # for a page that is due
        self.full = self.enough  # for any page
        self.overflow = inf  # beyond this, the driver is about to lose budget

    def configure(
        self, now: float, budget: float, cycle: float, probe_rate: float, spare: float
    ) -> None:
        """`spare` tokens may be held back for a due page whose host is not yet free."""
        if now > self._time:
            self.advance(now)
        lumped = self._at_start * max(budget - probe_rate, 0.0)
        self._lump = lumped * self._period
        self._flow = budget - lumped
        to_purse = min(_PURSE_MARGIN * probe_rate, (probe_rate + self._flow) / 2, self._flow)
        self._purse_share = to_purse / self._flow if to_purse else 0.0
        self.savings_limit = self._settings.save_up * budget
        self.full = self.enough + self.savings_limit + spare
        self._most = self.full + self._lump + max(1.0, budget * min(_LATENESS, cycle / 4))
        if self._accrues:
            self._most = most_accrued(self._settings, budget, cycle)
        self.overflow = (self.full + self._lump + self._most) / 2 + self._headroom
        self._most += self._headroom

    def widen(self, tokens: float) -> None:
        """Hold so many more from now on, for visits that are paid for together."""
        self._headroom += tokens
        self._most += tokens
        self.overflow += tokens

    def start(self, now: float, unspent: float, needed_reserve: float = 0.0) -> None:
        """Start with what earlier runs have earned and not spent, which is below 0 for a debt.

        A steady run takes of that its savings and one visit, so that short runs get a turn.
        """
        self._time, self.needed_reserve = now, needed_reserve
        self.tokens = min(unspent - needed_reserve, self._most if self._accrues else self.full)
        self.reserve = max(needed_reserve, min(unspent - self.tokens, _RESERVE_FROM_DOWNTIME))
        if self._lump:  # the last period was paid in advance, and the next begins once it is earned
            self._next_period = now + max(-self.tokens, 0.0) / self._lump * self._period
            self.tokens = max(self.tokens, 0.0) * (self._flow > 0)

    def expect_further(self, now: float, requests: int) -> None:
        """So many further requests want a token. Grow the reserve if they must wait long."""
        self.advance(now)
        if self.time_of(requests * self.enough - self.reserve) > now + LONG_WAIT:
            grown = min(self.reserve + _RESERVE_GROWTH, _LARGEST_RESERVE)
            self.tokens -= grown - self.reserve
            self.reserve = self.needed_reserve = grown

    def refill_from_reserve(self) -> None:
        """Fill the bucket, as far as the reserve holds more than visits have shown to need."""
        moved = max(min(self.full - self.tokens, self.reserve - self.needed_reserve), 0.0)
        self.tokens += moved
        self.reserve -= moved

    def advance(self, now: float) -> None:
        earned = (now - self._time) * self._flow
        self._time = now
        if self._purse_share:
            kept = min(earned * self._purse_share, _PURSE_SIZE - self._purse)
            self._purse += kept
            earned -= kept
        if now >= self._next_period:
            earned += self._lump
            self._next_period += ((now - self._next_period) // self._period + 1) * self._period
        tokens = self.tokens + earned
        self.tokens = tokens if tokens < self._most else self._most

    def time_of(self, level: float) -> float:
        """When to look again for `level` tokens."""
        need = level - self.tokens
        if need <= 0:
            return self._time
        if not self._flow:
            return self._next_period
        if share := self._purse_share:
            room = _PURSE_SIZE - self._purse
            need += room if need * share >= room * (1 - share) else need * share / (1 - share)
        time = self._time + (need + _ROUNDING) / self._flow
        return time if time < self._next_period else self._next_period

    @property
    def enough_to_read(self) -> float:
        """A source's read may use the reserve that visits do not need, or short runs had none."""
        return self.enough - (self.reserve - self.needed_reserve)

    @property
    def is_regular(self) -> bool:
        """Whether the user has left it to the planner just when visits are made."""
        return not self._at_start and self._settings.order == "fixed"

    def can_probe(self, cost: float) -> bool:
        return self._purse >= cost

    def pay_probe(self, cost: float) -> None:
        self._purse -= cost

    @property
    def savings(self) -> float:
        return min(max(self.tokens, 0.0), inf if self._accrues else self.savings_limit)
