"""Finds the threshold at which a policy's demand spends the budget, within the hosts' caps."""

import numpy as np

from scheduler.core.policies.policy import Demand, Shares
from scheduler.core.snapshot import Flags, Floats, Indexes
from scheduler.model.roots import bracket_roots

_CLOSE = 0.004  # near enough to a target to be scaled onto it
_TINY = 1e-300


class Market:
    """Pages that bid for visits. Each gets at least its floor, which `max_interval` sets."""

    def __init__(
        self, demand: Demand, host: Indexes, cap: Floats, max_interval: float, budget: float
    ) -> None:
        self._demand, self._budget = demand, budget
        sizes = np.bincount(host, minlength=len(cap))
        cap = np.maximum(cap, 1e-12)
        # Hosts whose caps are out of reach count as one host without a cap, the last.
        limited = (sizes > 0) & (cap < budget)
        self._cap = np.append(cap[limited], np.inf)
        self._host: Indexes | None = None
        self._floor: Floats | float = min(1 / max_interval, budget / len(host))
        self._reachable = np.inf
        if limited.any():
            self._host = np.where(limited, limited.cumsum() - 1, len(self._cap) - 1)[host]
            floor = np.minimum(1 / max_interval, cap / np.maximum(sizes, 1))[host]
            self._floor = floor * min(1.0, budget / (floor.sum() + _TINY))
            self._reachable = float(cap[sizes > 0].sum())

    def _asked(self, log_threshold: Floats | float) -> Floats:
        return np.maximum(self._demand.at(log_threshold), self._floor)

    def _by_host(self, asked: Floats) -> Floats:
        if self._host is None:
            return np.array([asked.sum()])
        return np.bincount(self._host, asked, len(self._cap)).astype(np.float64)

    def spend(self, log_threshold: float) -> float:
        return float(np.minimum(self._by_host(self._asked(log_threshold)), self._cap).sum())

    def share_out(self, start: float) -> Shares:
        """`start` is a guess at the log threshold."""
        target = min(self._budget, self._reachable)
        tried: dict[float, Floats] = {}

        def total(log_threshold: Floats, _: Flags) -> Floats:
            tried.clear()
            asked = tried[log_threshold[0]] = self._asked(log_threshold[0])
            return _snapped(np.minimum(self._by_host(asked), self._cap).sum(keepdims=True), target)

        low, high, blend = (float(x[0]) for x in bracket_roots(total, np.array([target]), start))
        asked = np.zeros(1)
        for end, share in ((low, blend), (high, 1 - blend)):
            if share:
                asked = asked + share * (tried[end] if end in tried else self._asked(end))
        log_threshold = blend * low + (1 - blend) * high
        log_thresholds: Floats | float = log_threshold
        if self._host is not None and (over := self._by_host(asked) > self._cap).any():
            log_thresholds = self._pin(asked, self._host, over, log_threshold)
        return Shares(self._exact(asked), log_threshold, log_thresholds)

    def _pin(self, asked: Floats, host: Indexes, over: Flags, start: float) -> Floats:
        """Bring the hosts that are `over` down to their caps, each by a threshold of its own."""
        pages = over[host]
        demand, group, cap = (
            self._demand.of(pages),
            (over.cumsum() - 1)[host[pages]],
            self._cap[over],
        )
        floor = np.broadcast_to(self._floor, len(host))[pages]

        def total(log_threshold: Floats, _: Flags) -> Floats:
            visit_rate = np.maximum(demand.at(log_threshold[group]), floor)
            return _snapped(np.bincount(group, visit_rate, len(cap)).astype(np.float64), cap)

        low, high, blend = (column[group] for column in bracket_roots(total, cap, start))
        asked[pages] = blend * np.maximum(demand.at(low), floor)
        asked[pages] += (1 - blend) * np.maximum(demand.at(high), floor)
        result = np.full(len(host), start)
        result[pages] = blend * low + (1 - blend) * high
        return result

    def _exact(self, asked: Floats) -> Floats:
        """Scale away the last of the error, keeping to floors and caps."""
        extra = asked - self._floor
        wanted, floors = self._by_host(extra), self._by_host(asked - extra)
        room = np.maximum(self._cap - floors, 0)
        full = wanted >= room * (1 - _CLOSE)
        spare = self._budget - floors.sum()
        given = np.where(
            full, room, wanted * max(spare - room[full].sum(), 0) / (wanted[~full].sum() + _TINY)
        )
        given = np.minimum(given, room)
        factor = given * min(1.0, max(spare, 0) / (given.sum() + _TINY)) / (wanted + _TINY)
        result: Floats = self._floor + extra * (
            factor[0] if self._host is None else factor[self._host]
        )
        return result


def _snapped(total: Floats, target: Floats | float) -> Floats:
    return np.where(np.abs(total - target) <= _CLOSE * target, target, total)
