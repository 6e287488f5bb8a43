"""Share a budget of visits among pages, within host caps and a longest interval.

Any one unit of time will do. A policy is a demand curve (`demand.py`) put to a `Market`.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from scheduler.model.closed_forms import Floats
from scheduler.model.demand import CurveDemand, optimal_demand, share_demand
from scheduler.model.market import Indexes, Market
from scheduler.model.roots import Flags

POLICIES = ("uniform", "proportional", "optimal")

_FASTEST = 1e60  # stands in for an infinite change rate
_TOLERANCE = 1e-8


class Allotment(NamedTuple):
    """The visit rates that a budget buys for pages with known change rates."""

    visit_rate: Floats
    # The μ of the hosts below their caps: 0 if there is budget to spare, infinite if the
    # longest interval takes it all. Only `optimal` gives it a meaning.
    threshold: float
    capped: Flags  # for each host, whether it is at its cap


def allocate(
    rate: ArrayLike,
    budget: float,
    *,
    policy: str = "optimal",
    objective: str = "freshness",
    weight: ArrayLike | None = None,
    host: ArrayLike | None = None,
    host_cap: ArrayLike | None = None,
    max_interval: float = math.inf,
) -> Allotment:
    """Visit rates that add up to `budget`, or to all that the caps allow.

    `host` indexes `host_cap`, whose entries may be infinite. Only `optimal` heeds the weights and
    the objective. Where the budget or a cap cannot honour `max_interval`, the pages concerned
    share what there is evenly. So do pages that never change or weigh nothing, if the others
    cannot use the whole budget.
    """
    rates, weights, hosts, caps = _columns(rate, weight, host, host_cap)
    wanted, demand = _demand(rates, weights, policy, objective)
    sizes = np.bincount(hosts, minlength=len(caps))

    floor = 1 / max_interval
    if policy == "uniform" or np.minimum(sizes * floor, caps).sum() >= budget:
        visit_rate, threshold = _evenly(budget, sizes, caps)[hosts], math.inf
    else:
        visit_rate, bidding, room = _floors(wanted, hosts, caps, floor)
        has_bidders = np.bincount(hosts[bidding], minlength=len(caps)) > 0
        spare = budget - np.minimum(sizes * floor, caps).sum()
        threshold = 0.0
        if bidders := np.count_nonzero(bidding):
            demand = demand.of(bidding[wanted])
            market = _market(demand, hosts[bidding], room, max_interval, spare)
            shares = market.share_out(demand.guess(floor + spare / bidders))
            visit_rate[bidding] = shares.visit_rate
            threshold = math.exp(min(max(shares.log_threshold, -700), 700))
        if (unused := spare - room[has_bidders].sum()) >= 0:
            visit_rate += _evenly(unused, np.where(has_bidders, 0, sizes), room)[hosts]
            threshold = 0.0
    spent = np.bincount(hosts, visit_rate, len(caps))
    return Allotment(visit_rate, threshold, (sizes > 0) & (spent >= caps * (1 - _TOLERANCE)))


def demand_at(
    rate: ArrayLike,
    threshold: float,
    *,
    objective: str = "freshness",
    weight: ArrayLike | None = None,
    host: ArrayLike | None = None,
    host_cap: ArrayLike | None = None,
    max_interval: float = math.inf,
) -> Floats:
    """The optimal visit rates at a given positive μ, whatever they add up to."""
    rates, weights, hosts, caps = _columns(rate, weight, host, host_cap)
    wanted, demand = _demand(rates, weights, "optimal", objective)
    visit_rate, bidding, room = _floors(wanted, hosts, caps, 1 / max_interval)
    if math.isfinite(threshold) and bidding.any():
        market = _market(demand.of(bidding[wanted]), hosts[bidding], room, max_interval, math.inf)
        visit_rate[bidding] = market.shares_at(math.log(threshold)).visit_rate
    return visit_rate


def _floors(
    wanted: Flags, hosts: Indexes, caps: Floats, floor: float
) -> tuple[Floats, Flags, Floats]:
    """Each page's least visit rate, whether it may bid for more, and each host's room for more."""
    sizes = np.bincount(hosts, minlength=len(caps))
    room = np.maximum(caps - sizes * floor, 0)
    return np.minimum(floor, caps / np.maximum(sizes, 1))[hosts], wanted & (room > 0)[hosts], room


def _market(
    demand: CurveDemand, hosts: Indexes, room: Floats, max_interval: float, spare: float
) -> Market:
    """A market for the bidders alone, which have `room` and `spare` above their own floors."""
    floors = np.bincount(hosts, minlength=len(room)) / max_interval
    return Market(demand, hosts, room + floors, max_interval, spare + floors.sum(), exact=True)


def _columns(
    rate: ArrayLike, weight: ArrayLike | None, host: ArrayLike | None, host_cap: ArrayLike | None
) -> tuple[Floats, Floats, Indexes, Floats]:
    rates = np.minimum(np.asarray(rate, dtype=np.float64), _FASTEST)
    weights = np.ones(len(rates)) if weight is None else np.asarray(weight, dtype=np.float64)
    if not ((rates >= 0).all() and (weights >= 0).all()):
        raise ValueError("rates and weights must be numbers, and not negative")
    if host is None or host_cap is None:
        return rates, weights, np.zeros(len(rates), np.intp), np.array([math.inf])
    return rates, weights, np.asarray(host, dtype=np.intp), np.asarray(host_cap, dtype=np.float64)


def _demand(
    rates: Floats, weights: Floats, policy: str, objective: str
) -> tuple[Flags, CurveDemand]:
    """Which pages the policy has any use for, and their demand."""
    if policy not in POLICIES:
        raise ValueError(f"no such allocation: {policy!r}")
    if policy == "optimal":
        wanted = (rates > 0) & (weights > 0)
        return wanted, optimal_demand(rates[wanted], weights[wanted], objective)
    return rates > 0, share_demand(rates[rates > 0])


def _evenly(budget: float, sizes: Indexes, caps: Floats) -> Floats:
    """For each host, its pages' visit rate when all pages get the same as far as caps allow."""
    result = np.zeros(len(caps))
    used = np.flatnonzero(sizes)
    most = caps[used] / sizes[used]
    tightest_first = used[np.argsort(most)]
    spent_before = np.concatenate([[0], np.cumsum(caps[tightest_first])])[:-1]
    pages_left = np.cumsum(sizes[tightest_first][::-1])[::-1]
    # Pinning a host raises the level of the rest exactly when that host was over its cap.
    level = np.max((budget - spent_before) / pages_left, initial=0)
    result[used] = np.minimum(level, most)
    return result
