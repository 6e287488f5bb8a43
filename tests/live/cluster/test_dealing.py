import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.core.policy_runner import THRESHOLDS
from scheduler.live.cluster.dealing import affordable, deal_hosts, split_budget
from store.cluster.leases import Lease


def leases_of(hosts):
    return [Lease(n, None, worker, 0, pages) for n, (pages, worker) in enumerate(hosts)]


def after(leases, moves):
    return [one._replace(dealt_to=moves.get(one.host_id, one.dealt_to)) for one in leases]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 1000), st.none() | st.integers(1, 6)), max_size=40),
    st.lists(st.integers(1, 6), min_size=1, unique=True),
)
def test_one_deal_evens_out_the_pages_and_the_next_moves_nothing(hosts, workers):
    leases = leases_of(hosts)
    leases = after(leases, deal_hosts(leases, workers))
    assert {one.dealt_to for one in leases} <= set(workers)
    loads = [sum(one.pages for one in leases if one.dealt_to == worker) for worker in workers]
    largest = max((pages for pages, _ in hosts), default=0)
    assert max(loads) - min(loads) <= max(largest, 0.1 * np.mean(loads))
    assert deal_hosts(leases, workers) == {}


def test_a_newcomer_gets_its_part_and_nothing_else_moves():
    moves = deal_hosts(leases_of((100, 1 + n % 2) for n in range(12)), [1, 2, 3])
    assert list(moves.values()) == [3] * 4


def test_workers_spend_what_their_hosts_are_worth_at_one_threshold():
    # The demands 8/μ and 2/√μ add up to 3 at μ = 4.
    threshold, shares = split_budget([10, 10], [8 / THRESHOLDS, 2 / np.sqrt(THRESHOLDS)], 3.0)
    assert threshold == pytest.approx(4, rel=0.02)
    assert shares == pytest.approx([2 / 3, 1 / 3], abs=0.003)


def test_what_capped_hosts_cannot_spend_goes_to_the_others():
    demand = 100 / THRESHOLDS
    _, shares = split_budget([10, 10], [np.minimum(demand, 2.0), demand], 10.0)
    assert shares == pytest.approx([0.2, 0.8])


def test_a_worker_without_a_curve_is_paid_by_pages_and_nobody_gets_nothing():
    _, shares = split_budget([30, 10, 40], [1 / THRESHOLDS, 3 / THRESHOLDS, None], 5.0)
    assert shares == pytest.approx([0.125, 0.375, 0.5])
    _, shares = split_budget([10, 10, 0], [1 / THRESHOLDS, 0 * THRESHOLDS, None], 5.0)
    assert shares.min() > 0
    assert shares.sum() == pytest.approx(1)
    assert split_budget([0, 0], [None, None], 0.0)[1].tolist() == [0.5, 0.5]


def test_a_rise_waits_until_the_others_have_cut_back():
    wanted = np.array([0.2, 0.4, 0.4])
    assert affordable(wanted, np.array([1.0, 0, 0])).tolist() == [0.2, 0, 0]
    assert affordable(wanted, np.array([0.6, 0, 0])) == pytest.approx([0.2, 0.2, 0.2])
    assert affordable(wanted, np.array([0.2, 0.2, 0.2])) == pytest.approx(wanted)
