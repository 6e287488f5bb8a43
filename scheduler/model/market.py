"""Find the threshold μ at which pages' demand spends a budget, within the hosts' caps.

One μ makes the demand meet the budget, and a host that would pass its cap gets a higher μ of its
own. Both the planner and `allocate` share their budgets here.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scheduler.model.closed_forms import Floats
from scheduler.model.demand import Demand
from scheduler.model.roots import Flags, bracket_roots

Indexes = NDArray[np.intp]

# How near to a target is near enough to be scaled onto it.
_ROUGH, _EXACT = 0.004, 1e-9
# The share of pages still in play below which copying them pays, in `benchmarks/allocation.py`.
_WORTH_PRUNING = 0.7
_TINY = 1e-300


class Shares(NamedTuple):
    """The budget, shared out for the long run."""

    visit_rate: Floats
    log_threshold: float
    log_thresholds: Floats | float  # for each page; higher on a host that is at its cap


class Market:
    """Shares a budget among pages that bid for visits.

    Each gets at least its floor, which `max_interval` sets. Caps are above 0. Unless the market is
    `exact` it stops searching within 0.4% of the budget, since a planner soon plans again.
    """

    def __init__(
        self,
        demand: Demand,
        host: Indexes,
        cap: Floats,
        max_interval: float,
        budget: float,
        *,
        exact: bool = False,
    ) -> None:
        self._budget, self._exact = budget, exact
        self._close = _EXACT if exact else _ROUGH
        sizes = np.bincount(host, minlength=len(cap))
        # Hosts whose caps are out of reach count as one host without a cap, the last.
        limited = (sizes > 0) & (cap < budget)
        self._cap = np.append(cap[limited], np.inf)
        self._bidders = _Bidders(demand, min(1 / max_interval, budget / len(host)), None)
        self._reachable = np.inf
        if limited.any():
            group = np.where(limited, limited.cumsum() - 1, len(self._cap) - 1)
            group = group.astype(host.dtype)[host]
            floor = np.minimum(1 / max_interval, cap / np.maximum(sizes, 1))[host]
            if floor.sum() > budget:
                floor *= budget / floor.sum()
            self._bidders = _Bidders(demand, floor if np.ptp(floor) else floor[0], group)
            self._reachable = float(cap[sizes > 0].sum())

    def spend(self, log_threshold: float) -> float:
        return float(np.minimum(self._by_host(self._bidders.ask(log_threshold)), self._cap).sum())

    def shares_at(self, log_threshold: float) -> Shares:
        """The shares at a given threshold, whatever they add up to."""
        return self._within_caps(self._bidders.ask(log_threshold), log_threshold)

    def share_out(self, start: float) -> Shares:
        """The shares that spend the budget. `start` is a guess at the log threshold."""
        target = np.array([min(self._budget, self._reachable)])
        live, asked, settled = self._bidders, np.zeros(0), np.zeros(len(self._cap))

        def total(log_threshold: Floats, _: Flags) -> Floats:
            nonlocal live, asked, settled
            asked = live.ask(log_threshold[0])
            by_host = settled + live.sums(asked, len(self._cap))
            spent = self._snapped(np.minimum(by_host, self._cap).sum(keepdims=True), target)
            # In a long search, leave out the pages at their floors once μ can only rise.
            if self._exact and spent > target:
                keep = asked > live.floor
                if np.count_nonzero(keep) < _WORTH_PRUNING * len(keep):
                    settled = settled + live.sums(np.where(keep, 0, asked), len(self._cap))
                    live = live.of(keep)
            return spent

        low, high, blend = (float(end[0]) for end in bracket_roots(total, target, start))
        if low < high:
            asked = self._bidders.ask(low)
            less = self._bidders.ask(high)
            part = blend * self._reach(asked, less) if self._exact else blend
            asked *= part
            asked += np.multiply(less, 1 - part, out=less)
            del less
        elif live is not self._bidders:
            asked = self._bidders.ask(low)
        shares = self._within_caps(asked, blend * low + (1 - blend) * high)
        return shares._replace(visit_rate=self._scaled_to_budget(shares.visit_rate))

    def _by_host(self, asked: Floats) -> Floats:
        return self._bidders.sums(asked, len(self._cap))

    def _for_pages(self, by_host: Floats) -> Floats:
        return by_host if self._bidders.group is None else by_host[self._bidders.group]

    def _reach(self, more: Floats, less: Floats) -> Floats:
        """How far from `less` towards `more` each page can go before its host meets its cap."""
        most, least, cap = self._by_host(more), self._by_host(less), self._cap
        meets = (least <= cap) & (cap < most)
        reach = np.divide(cap - least, most - least, out=np.ones(len(cap)), where=meets)
        return self._for_pages(reach)

    def _within_caps(self, asked: Floats, start: float) -> Shares:
        """Bring the hosts that ask too much down to their caps, each by a threshold of its own."""
        host = self._bidders.group
        if host is None or not (over := self._by_host(asked) > self._cap).any():
            return Shares(asked, start, start)
        pages, cap = over[host], self._cap[over]
        if self._exact:  # their thresholds can only rise
            pages &= asked > self._bidders.floor
        group = live_group = (over.cumsum() - 1)[host[pages]]
        bidders = live = self._bidders._replace(group=None).of(pages)
        settled, live_hosts = self._by_host(np.where(pages, 0, asked))[over], len(cap)

        def total(log_threshold: Floats, unsolved: Flags) -> Floats:
            nonlocal live, live_group, live_hosts
            if unsolved.sum() < _WORTH_PRUNING * live_hosts:
                keep = unsolved[live_group]
                live, live_group, live_hosts = live.of(keep), live_group[keep], int(unsolved.sum())
            visit_rate = live.ask(log_threshold[live_group])
            return self._snapped(settled + np.bincount(live_group, visit_rate, len(cap)), cap)

        low, high, blend = (column[group] for column in bracket_roots(total, cap, start))
        asked[pages] = blend * bidders.ask(low) + (1 - blend) * bidders.ask(high)
        log_thresholds = np.full(len(asked), start)
        log_thresholds[pages] = blend * low + (1 - blend) * high
        return Shares(asked, start, log_thresholds)

    def _snapped(self, total: Floats, target: Floats) -> Floats:
        return np.where(np.abs(total - target) <= self._close * target, target, total)

    def _scaled_to_budget(self, asked: Floats) -> Floats:
        """Scale away the last of the error, keeping to floors and caps. It overwrites `asked`."""
        extra = asked - self._bidders.floor
        wanted, floors = self._by_host(extra), self._by_host(np.subtract(asked, extra, out=asked))
        room = np.maximum(self._cap - floors, 0)
        full = wanted >= room * (1 - self._close)
        spare = self._budget - floors.sum()
        left = max(spare - room[full].sum(), 0)
        given = np.where(full, room, wanted * ~full * left / (wanted[~full].sum() + _TINY))
        given = np.minimum(given, room)
        factor = given * min(1.0, max(spare, 0) / (given.sum() + _TINY)) / (wanted + _TINY)
        extra *= self._for_pages(factor)
        return np.add(extra, self._bidders.floor, out=extra)


class _Bidders(NamedTuple):
    """Some pages of a market, with the least that each gets and the group that it is in."""

    demand: Demand
    floor: Floats | float
    group: Indexes | None  # None where all are in one

    def ask(self, log_threshold: Floats | float) -> Floats:
        asked = self.demand.at(log_threshold)
        return (
            np.maximum(asked, self.floor, out=asked) if np.ndim(self.floor) or self.floor else asked
        )

    def sums(self, asked: Floats, groups: int) -> Floats:
        if self.group is None:
            return np.array([asked.sum()])
        return np.bincount(self.group, asked, groups).astype(np.float64, copy=False)

    def of(self, pages: Flags) -> "_Bidders":
        floor = self.floor[pages] if isinstance(self.floor, np.ndarray) else self.floor
        group = None if self.group is None else self.group[pages]
        return _Bidders(self.demand.of(pages), floor, group)
