"""The leader's arithmetic: who gets which hosts, and how much of the budget."""

from bisect import bisect_left, insort
from collections.abc import Sequence

import numpy as np

from scheduler.core.policy_runner import THRESHOLDS
from scheduler.core.snapshot import Floats
from store.cluster.leases import Lease

_TOLERATED_IMBALANCE = 0.1  # of a fair share; each move costs its host a reload
# Whatever its demand, a worker keeps this much of its share by pages: enough for the longest
# interval's visits, first copies, and rereading sources.
_LEAST = 0.1


def deal_hosts(leases: Sequence[Lease], workers: Sequence[int]) -> dict[int, int]:
    """New workers for the fewest hosts that it takes to even out the pages. By host id."""
    hands: dict[int, list[tuple[int, int]]] = {worker: [] for worker in workers}
    loads = dict.fromkeys(workers, 0)
    dealt = {}

    def give(worker: int, pages: int, host_id: int) -> None:
        insort(hands[worker], (pages, host_id))
        loads[worker] += pages
        dealt[host_id] = worker

    free = []
    for lease in sorted(leases, key=lambda lease: (lease.pages, lease.host_id)):
        if lease.dealt_to in hands:
            give(lease.dealt_to, lease.pages, lease.host_id)
        else:
            free.append(lease)
    for lease in reversed(free):
        give(min(workers, key=loads.__getitem__), lease.pages, lease.host_id)

    def move_one() -> bool:
        poor = min(workers, key=loads.__getitem__)
        for rich in sorted(workers, key=loads.__getitem__, reverse=True):
            gap, hand = loads[rich] - loads[poor], hands[rich]
            if gap <= tolerance:
                break
            # Any host smaller than the gap narrows it, and one of half its size closes it.
            middle = bisect_left(hand, (gap / 2, 0))
            near = [host for host in hand[max(middle - 1, 0) : middle + 1] if 0 < host[0] < gap]
            if near:
                pages, host_id = min(near, key=lambda host: abs(host[0] - gap / 2))
                del hand[bisect_left(hand, (pages, host_id))]
                loads[rich] -= pages
                give(poor, pages, host_id)
                return True
        return False

    tolerance = _TOLERATED_IMBALANCE * sum(loads.values()) / len(workers)
    while move_one():
        pass
    return {one.host_id: dealt[one.host_id] for one in leases if dealt[one.host_id] != one.dealt_to}


def split_budget(
    pages: Sequence[int], demands: Sequence[Sequence[float] | None], budget: float
) -> tuple[float | None, Floats]:
    """The threshold at which the demands add up to `budget`, and each worker's fraction.

    A worker that has no demand curve yet gets its share by pages.
    """
    by_pages = page_shares(pages)
    known = [i for i, demand in enumerate(demands) if demand is not None and pages[i]]
    curves = np.array([demands[i] for i in known]).reshape(len(known), len(THRESHOLDS))
    rest = by_pages[known].sum()
    if not curves.any() or budget <= 0:
        return None, by_pages
    threshold, spend = _meet(curves, budget * rest)
    shares = by_pages.copy()
    if spend.any():
        shares[known] = np.maximum(rest * spend / spend.sum(), _LEAST * by_pages[known])
    return threshold, shares / shares.sum()


def _meet(curves: Floats, budget: float) -> tuple[float, Floats]:
    """Demand falls as the threshold rises. Between two rungs of the ladder it is a line."""
    total = curves.sum(axis=0)
    above = int(np.count_nonzero(total > budget))
    if above in (0, len(total)):
        rung = max(above - 1, 0)
        return float(THRESHOLDS[rung]), curves[:, rung]
    low, high = above - 1, above
    part = (total[low] - budget) / (total[low] - total[high])
    threshold = THRESHOLDS[low] ** (1 - part) * THRESHOLDS[high] ** part
    return float(threshold), (1 - part) * curves[:, low] + part * curves[:, high]


def page_shares(pages: Sequence[int]) -> Floats:
    """Never zero, since a worker without pages may have sources to read."""
    counts = np.array(pages, dtype=np.float64)
    counts = np.maximum(counts, max(counts.sum(), 1.0) / 1000)
    return counts / float(counts.sum())


def affordable(wanted: Floats, most: Floats) -> Floats:
    """Cuts are granted at once, and rises only out of what others are known to have let go."""
    rises = np.maximum(wanted - most, 0.0)
    spare = max(1.0 - float(most.sum()), 0.0)
    scale = min(1.0, spare / rises.sum()) if rises.any() else 0.0
    return np.minimum(wanted, most) + scale * rises
