"""The verdict of an A/B test, from probes that each scored every arm at once.

Probes of one page are alike, since an arm's luck in learning that page lasts. So are probes close
in time, since a site's pages change together. Dense probes therefore say less than their number
suggests, and the standard error is clustered both ways: by page and by block of time.
"""

import math
from itertools import combinations
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scheduler.measure.freshness import AgeBounds, Measured, measured_age, measured_freshness
from scheduler.measure.paired import Interval, critical_value

Floats = NDArray[np.float64]
Indexes = NDArray[np.int64]
Metric = Literal["freshness", "age"]

POWER = 0.8
_FEWEST_BLOCKS, _MOST_BLOCKS = 10, 30
# Planning figures: how often two arms' copies differ at about one change a cycle, and the
# standard deviation, between pages, of the difference that a policy makes.
_USUAL_DISCORD = 0.3
_USUAL_PAGE_SPREAD = 0.12


class PairedProbes(NamedTuple):
    """The probes of an A/B test, each of which scores every arm.

    The probes of an A/B test, a row each, with a column of scores for each arm.
    """

    elapsed: Floats
    page: Indexes
    fresh: Floats  # 1, 0, or NaN where it is unknown
    age_low: Floats
    age_high: Floats


class Comparison(NamedTuple):
    """Arm b's score less arm a's, with its interval."""

    a: int
    b: int
    interval: Interval  # allows for the worst that the failed probes could hide
    answered: Interval  # leaves the failed probes out


class ArmsVerdict(NamedTuple):
    """The scores of an A/B test's arms, their differences and the winner."""

    freshness: list[Measured]  # for each arm
    age: list[AgeBounds]
    differences: dict[Metric, list[Comparison]]  # age is compared by its upper bound
    winner: int | None  # the arm that beats every other in the metric


def judge(
    probes: PairedProbes, *, metric: Metric, warmup: float, duration: float, cycle: float
) -> ArmsVerdict:
    """The intervals of all pairs of arms hold at once with 95% confidence (Bonferroni)."""
    counted = (probes.elapsed >= warmup) & (probes.elapsed <= duration)
    elapsed, page, fresh, age_low, age_high = PairedProbes._make(part[counted] for part in probes)
    blocks = _blocks(duration - warmup, cycle)
    block = np.minimum((elapsed - warmup) / (duration - warmup) * blocks, blocks - 1)
    pairs = list(combinations(range(fresh.shape[1]), 2))
    clusters = _Clusters(page, block.astype(np.int64), len(pairs))

    known = ~np.isnan(fresh)
    stale_ages = age_high[fresh == 0]
    stale_age = float(stale_ages.mean()) if stale_ages.any() else cycle
    differences: dict[Metric, list[Comparison]] = {
        "freshness": [_compare(fresh, a, b, 1.0, clusters) for a, b in pairs],
        "age": [
            _compare(np.where(known, age_high, np.nan), a, b, stale_age, clusters) for a, b in pairs
        ],
    }
    return ArmsVerdict(
        [
            measured_freshness(int((arm == 1).sum()), int((arm == 0).sum()), int((~ok).sum()))
            for arm, ok in zip(fresh.T, known.T, strict=True)
        ],
        [
            measured_age(float(low[ok].sum()), float(high[ok].sum()), int(ok.sum()))
            for low, high, ok in zip(age_low.T, age_high.T, known.T, strict=True)
        ],
        differences,
        _winner(differences[metric], metric, fresh.shape[1]),
    )


def better_arm(comparison: Comparison, metric: Metric) -> int | None:
    if not comparison.interval.excludes_zero:
        return None
    b_is_higher = comparison.interval.low > 0
    return comparison.b if b_is_higher == (metric == "freshness") else comparison.a


def smallest_detectable(*, probes: float, pages: float, cycles: float, arms: int) -> float:
    """About the least difference in freshness that a test finds four times in five.

    `probes` and `cycles` count from the end of the warm-up. For age, read the result in cycles.
    It is infinite where the test is too small to find any difference.
    """
    freedom = min(pages, probes, _blocks(cycles, 1.0)) - 1
    if freedom < 1:
        return math.inf
    # A copy's state is drawn anew about twice a cycle, however often it is probed.
    variance = _USUAL_DISCORD * (1 / probes + 1 / (2 * pages * cycles))
    variance += _USUAL_PAGE_SPREAD**2 / pages + 2 / probes**2
    errors = critical_value(freedom, math.comb(arms, 2)) + NormalDist().inv_cdf(POWER)
    difference = errors * math.sqrt(variance)
    return difference if difference < 1 else math.inf


def _blocks(window: float, cycle: float) -> int:
    return int(min(max(window / cycle, _FEWEST_BLOCKS), _MOST_BLOCKS))


class _Clusters(NamedTuple):
    """The page and the block of time of each probe, within which probes are alike."""

    page: Indexes
    block: Indexes
    comparisons: int

    def interval(self, values: Floats, step: float) -> Interval:
        """For the mean of the values that are not NaN. `step` is the size of a usual value."""
        known = ~np.isnan(values)
        values, page, block = values[known], self.page[known], self.block[known]
        mean = float(values.mean()) if len(values) else math.nan
        by_page, page_freedom = _jackknife(values - mean, page)
        by_block, block_freedom = _jackknife(values - mean, block)
        by_both, _ = _jackknife(values - mean, page * _MOST_BLOCKS + block)
        if not (freedom := min(page_freedom, block_freedom)):
            return Interval(mean, math.nan, math.nan)
        variance = max(by_page, by_block, by_page + by_block - by_both)
        # As if one more probe had favoured each arm, so that a few that agree prove nothing.
        variance += 2 * (step / len(values)) ** 2
        half = critical_value(freedom, self.comparisons) * math.sqrt(variance)
        return Interval(mean, mean - half, mean + half)


def _jackknife(residuals: Floats, cluster: Indexes) -> tuple[float, float]:
    """The variance of the mean, by leaving out a cluster at a time, and its degrees of freedom."""
    _, index, sizes = np.unique(cluster, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return math.nan, 0.0
    shifts = np.bincount(index, residuals) / (len(residuals) - sizes)
    # A few heavy pages draw most probes, and then count as few clusters.
    effective = len(residuals) ** 2 / float(np.sum(sizes.astype(np.float64) ** 2))
    return float(np.sum(shifts**2)) * (1 - 1 / len(sizes)), max(effective - 1, 1.0)


def _compare(scores: Floats, a: int, b: int, step: float, clusters: _Clusters) -> Comparison:
    """A score that is unknown may be anything from 0 to `step`."""
    answered = clusters.interval(scores[:, b] - scores[:, a], step)
    if not np.isnan(scores[:, [a, b]]).any():
        return Comparison(a, b, answered, answered)
    least, most = np.nan_to_num(scores, nan=0.0), np.nan_to_num(scores, nan=step)
    low = clusters.interval(least[:, b] - most[:, a], step).low
    high = clusters.interval(most[:, b] - least[:, a], step).high
    return Comparison(a, b, Interval(answered.mean, low, high), answered)


def _winner(comparisons: list[Comparison], metric: Metric, arms: int) -> int | None:
    wins = [better_arm(comparison, metric) for comparison in comparisons]
    return next((arm for arm in range(arms) if wins.count(arm) == arms - 1), None)
