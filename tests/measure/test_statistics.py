import math

import numpy as np
import pytest
from scipy import stats

from benchmarks.false_winners import Case, naive_winner, run_test
from scheduler.measure.freshness import disagrees, measured_age, measured_freshness
from scheduler.measure.paired import mean_interval, paired_interval
from scheduler.measure.verdict import PairedProbes, judge, smallest_detectable
from scheduler.results.experiment import verdict_in_words

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize(("fresh", "probes"), [(0, 5), (5, 5), (37, 50), (900, 1000)])
def test_the_interval_is_wilsons(fresh, probes):
    found = measured_freshness(fresh, probes - fresh)
    wanted = stats.binomtest(fresh, probes).proportion_ci(method="wilson")
    assert found[:3] == pytest.approx((fresh / probes, *wanted))


def test_failed_probes_count_against_both_ends():
    found = measured_freshness(60, 30, 10)
    assert found.freshness == pytest.approx(2 / 3)
    assert (found.low, found.high) == (
        measured_freshness(60, 40).low,
        measured_freshness(70, 30).high,
    )
    assert measured_freshness(0, 0, 4)[1:] == (0, 1, 4, 4)
    assert math.isnan(measured_freshness(0, 0).low)
    assert measured_age(2, 6, 4) == (0.5, 1.5)


def test_a_disagreement_must_be_both_sure_and_large():
    assert disagrees(0.83, measured_freshness(8000, 2000))
    assert not disagrees(0.83, measured_freshness(80, 20))
    assert not disagrees(0.805, measured_freshness(800_000, 200_000))
    assert not disagrees(math.nan, measured_freshness(80, 20))
    assert not disagrees(0.8, measured_freshness(0, 0))


@pytest.mark.parametrize("comparisons", [1, 3])
def test_paired_intervals_are_students(comparisons):
    a, b = [0.70, 0.72, 0.69, 0.75], [0.73, 0.73, 0.73, 0.77]
    wanted = stats.ttest_rel(b, a).confidence_interval(1 - 0.05 / comparisons)
    assert paired_interval(a, b, comparisons=comparisons) == pytest.approx((0.025, *wanted))


@pytest.mark.parametrize("values", [[], [1.0], [1.0, math.inf]])
def test_repeats_that_cannot_say_give_no_interval(values):
    assert math.isnan(mean_interval(values).low)
    assert not mean_interval(values).excludes_zero


def draw(seed, chances, probes=2000, pages=200, page_luck=0.0, time_luck=0.0):
    """Twenty cycles of probes, where an arm may be lucky with a page or in a cycle."""
    random = np.random.default_rng(seed)
    elapsed, page = random.uniform(0, 20, probes), random.integers(pages, size=probes)
    luck = page_luck * random.uniform(-1, 1, (pages, len(chances)))[page]
    luck += time_luck * random.uniform(-1, 1, (20, len(chances)))[elapsed.astype(int)]
    fresh = (random.random(luck.shape) < chances + luck).astype(float)
    return PairedProbes(elapsed, page, fresh, 0 * fresh, (1 - fresh) * random.random(luck.shape))


def verdict(probes, metric="freshness", warmup=0):
    return judge(probes, metric=metric, warmup=warmup, duration=20, cycle=1)


@pytest.mark.parametrize("luck", [{"page_luck": 0.3, "pages": 20}, {"time_luck": 0.3}])
def test_correlated_probes_fool_a_plain_test_but_not_the_verdict(luck):
    tests = [draw(seed, [0.6, 0.6], **luck) for seed in range(300)]
    assert np.mean([naive_winner(probes) for probes in tests]) > 0.3
    assert np.mean([verdict(probes).winner is not None for probes in tests]) <= 0.07


def test_the_intervals_of_many_arms_hold_together():
    results = [verdict(draw(seed, [0.6] * 4, probes=500)) for seed in range(150)]
    wrong = [any(c.interval.excludes_zero for c in r.differences["freshness"]) for r in results]
    assert np.mean(wrong) <= 0.05


def test_the_smallest_detectable_difference_is_found_about_four_times_in_five():
    step = smallest_detectable(probes=2000, pages=200, cycles=20, arms=2)
    winners = [
        verdict(draw(seed, [0.8 - step / 2, 0.8 + step / 2], page_luck=0.15)).winner
        for seed in range(200)
    ]
    assert 0.7 <= winners.count(1) / 200 <= 0.92
    assert math.isinf(smallest_detectable(probes=2000, pages=1, cycles=20, arms=2))


def test_failures_that_favour_one_arm_win_it_nothing():
    probes = draw(0, [0.6, 0.6])
    probes.fresh[(probes.fresh[:, 1] == 0) & (probes.page < 120), 1] = np.nan
    result = verdict(probes)
    (comparison,) = result.differences["freshness"]
    assert comparison.answered.low > 0
    assert comparison.interval.low < 0
    assert result.winner is None


@pytest.mark.parametrize(
    ("chances", "metric", "winner", "words"),
    [
        ([0.5, 0.7], "freshness", 1, "b wins. Copies under b were fresher than under a by 0."),
        ([0.7, 0.5], "age", 0, "a wins. Copies under a were younger than under b by "),
        ([0.5, 0.9, 0.7], "freshness", 1, "b wins."),
        ([0.5, 0.7, 0.7], "freshness", None, "Inconclusive: no arm beat all the others. Copies"),
        ([0.7, 0.7], "freshness", None, "Inconclusive: the test found no difference"),
    ],
)
def test_the_winner_beats_every_other_arm(chances, metric, winner, words):
    result = verdict(draw(0, chances), metric)
    assert result.winner == winner
    assert verdict_in_words(result, metric, ["a", "b", "c"]).startswith(words)


@pytest.mark.parametrize("size", [{"probes": 0}, {"probes": 1}, {"probes": 3}, {"pages": 1}])
def test_a_tiny_test_is_inconclusive(size):
    result = verdict(draw(0, [0.0, 1.0], **size))
    assert verdict_in_words(result, "freshness", ["a", "b"]).startswith("Inconclusive")


def test_the_warm_up_is_left_out():
    probes = draw(0, [1.0, 1.0])
    probes.fresh[probes.elapsed < 10, 0] = 0
    assert verdict(probes).winner == 1
    assert verdict(probes, warmup=10).differences["freshness"][0].interval.mean == 0


def test_at_most_seven_percent_of_400_a_a_tests_name_a_winner():
    # Short tests, to keep the suite quick; the benchmark runs long ones under every kind of policy.
    case = Case(pages=80, cycles=2.5, probe_share=0.6, order="purely-random")
    results = [run_test(case, seed) for seed in range(400)]
    winners = sum(result.winner is not None for result, _ in results)
    assert winners <= 28
    assert sum(naive_winner(probes) for _, probes in results) > 2 * winners  # the arms do differ
