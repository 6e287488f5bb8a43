"""Share a budget of visits among pages, within host caps and a longest interval.

Any one unit of time will do. Every policy is a demand curve (see `demand.py`): one threshold μ
makes the demand meet the budget, and a host that would pass its cap gets a higher μ of its own.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scheduler.model.closed_forms import Floats
from scheduler.model.demand import Demand, optimal_demand, share_demand
from scheduler.model.roots import Flags, bracket_roots

Indexes = NDArray[np.intp]

POLICIES = ("uniform", "proportional", "optimal")

_FASTEST = 1e60  # stands in for an infinite change rate
_TOLERANCE = 1e-8
_WORTH_PRUNING = 0.7  # the share of pages still in play below which copying them pays


class Allocation(NamedTuple):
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
) -> Allocation:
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
        visit_rate = np.minimum(floor, caps / np.maximum(sizes, 1))[hosts]
        room = np.maximum(caps - sizes * floor, 0)
        spare = budget - np.minimum(sizes * floor, caps).sum()
        has_room = room[hosts] > 0
        bidding = wanted & has_room
        extra, threshold = _auction(demand.of(has_room[wanted]), floor, hosts[bidding], room, spare)
        visit_rate[bidding] += extra
        if threshold == 0:
            idle = np.where(np.bincount(hosts[bidding], minlength=len(caps)) > 0, 0, sizes)
            visit_rate += _evenly(max(spare - extra.sum(), 0), idle, room)[hosts]
    spent = np.bincount(hosts, visit_rate, len(caps))
    return Allocation(visit_rate, threshold, (sizes > 0) & (spent >= caps * (1 - _TOLERANCE)))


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
    sizes = np.bincount(hosts, minlength=len(caps))
    floor = 1 / max_interval
    visit_rate = np.minimum(floor, caps / np.maximum(sizes, 1))[hosts]
    if math.isfinite(threshold):
        room = np.maximum(caps - sizes * floor, 0)
        has_room = room[hosts] > 0
        bidding, demand = wanted & has_room, demand.of(has_room[wanted])
        log_threshold = math.log(threshold)
        extra = _above(demand, floor, log_threshold)
        over = np.bincount(hosts[bidding], extra, len(caps)) > room
        visit_rate[bidding] += _pinned(
            extra, demand, floor, hosts[bidding], room, over, log_threshold
        )
    return visit_rate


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


def _demand(rates: Floats, weights: Floats, policy: str, objective: str) -> tuple[Flags, Demand]:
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


def _above(demand: Demand, floor: float, log_threshold: Floats | float) -> Floats:
    asked = demand.at(log_threshold)
    return np.maximum(asked - floor, 0) if floor else asked


def _auction(
    demand: Demand, floor: float, hosts: Indexes, room: Floats, spare: float
) -> tuple[Floats, float]:
    """What each page gets above the floor, and the common μ."""
    if not len(hosts):
        return np.zeros(0), 0.0
    present = np.bincount(hosts, minlength=len(room)) > 0
    start = demand.guess(floor + spare / len(hosts))
    if room[present].sum() <= spare:
        return _pinned(np.zeros(len(hosts)), demand, floor, hosts, room, present, start), 0.0

    live_demand, live_hosts = demand, hosts

    def total(log_threshold: Floats, _: Flags) -> Floats:
        nonlocal live_demand, live_hosts
        asked = _above(live_demand, floor, log_threshold[0])
        spent = np.minimum(np.bincount(live_hosts, asked, len(room)), room).sum()
        # μ can only rise from here, so a page that asks for nothing never will.
        if spent > spare and np.count_nonzero(asked) < _WORTH_PRUNING * len(asked):
            live_demand, live_hosts = live_demand.of(asked > 0), live_hosts[asked > 0]
        return np.array([spent])

    low, high, blend = (float(end[0]) for end in bracket_roots(total, np.array([spare]), start))
    more, less = _above(demand, floor, low), _above(demand, floor, high)
    host_more, host_less = (np.bincount(hosts, ask, len(room)) for ask in (more, less))
    # A host that meets its cap inside the bracket moves only as far as that.
    reach = np.divide(
        room - host_less,
        host_more - host_less,
        out=np.ones(len(room)),
        where=(host_less <= room) & (room < host_more),
    )
    over, asking = host_less > room, less > 0
    extra = less + np.where(over, 0, blend * reach)[hosts] * (more - less)
    extra[asking] = _pinned(
        extra[asking], demand.of(asking), floor, hosts[asking], room, over, high
    )
    return extra, math.exp(min(max(blend * low + (1 - blend) * high, -700), 700))


def _pinned(
    extra: Floats,
    demand: Demand,
    floor: float,
    hosts: Indexes,
    room: Floats,
    over: Flags,
    start: float,
) -> Floats:
    """`extra`, rewritten in place so that each host marked `over` uses exactly its room."""
    if not over.any():
        return extra
    pages = over[hosts]
    demand, group = demand.of(pages), (np.cumsum(over) - 1)[hosts[pages]]
    live_demand, live_group, live_hosts = demand, group, over.sum()

    def total(log_threshold: Floats, unsolved: Flags) -> Floats:
        nonlocal live_demand, live_group, live_hosts
        if unsolved.sum() < _WORTH_PRUNING * live_hosts:
            keep = unsolved[live_group]
            live_demand, live_group = live_demand.of(keep), live_group[keep]
            live_hosts = unsolved.sum()
        asked = _above(live_demand, floor, log_threshold[live_group])
        return np.bincount(live_group, asked, len(unsolved)).astype(float)

    low, high, blend = (column[group] for column in bracket_roots(total, room[over], start))
    extra[pages] = blend * _above(demand, floor, low) + (1 - blend) * _above(demand, floor, high)
    return extra
