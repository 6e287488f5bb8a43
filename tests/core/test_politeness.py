import weakref

import numpy as np
import pytest

from scheduler.records import Outcome, Purpose, Verdict
from tests.core.driver import drive, make_planner, times, unchanged


def test_no_host_is_asked_sooner_than_its_delay():
    planner = make_planner(60, 10.0, hosts=4, host_delay=0.5, probe_share=0.1, copies=False)
    visits = drive(planner, 100)
    for host in range(4):
        assert np.diff(times(visits, host=host)).min() >= 0.5 - 1e-9
    assert len(visits) >= 0.98 * 800


def test_what_a_slow_host_cannot_take_is_spent_elsewhere():
    planner = make_planner(110, 1.5, hosts=[0] * 100 + [1] * 10)
    planner.hosts.set_delay(0, 1.0, 0.0)
    visits = drive(planner, 3000)
    assert len(visits) == pytest.approx(4500, rel=0.01)
    assert len(times(visits, host=0)) == pytest.approx(3000, rel=0.03)


@pytest.mark.parametrize(("delay", "in_flight"), [(0, 3), (0.001, 1)])
def test_requests_in_flight_to_one_host(delay, in_flight):
    planner = make_planner(20, 1.0, copies=False, host_delay=delay, host_concurrency=3)
    assert len(planner.take(0.0) + planner.take(5.0)) == in_flight


def test_a_pause_stops_one_host_for_a_day_at_most():
    planner = make_planner(10, 0.001, hosts=2)
    planner.hosts.throttled(0, 0.0, planner.cycle, retry_after=1e9)
    visits = drive(planner, 90_000)
    assert 86_400 <= times(visits, host=0).min() <= 88_000
    assert len(visits) == pytest.approx(90, abs=2)


def test_a_failing_page_backs_off_alone_and_recovers():
    def answer(visit):
        return Verdict.FAILED if visit.page == 0 and visit.time < 200 else Verdict.UNCHANGED

    visits = drive(make_planner(100, 10.0), 300, answer)
    gaps = np.diff(times(visits, page=0))
    assert gaps[:5] == pytest.approx([10 / 64, 2.5, 10, 20, 20], abs=0.11)
    assert gaps[-3:] == pytest.approx(10, abs=0.2)


def test_a_failure_is_no_evidence_and_the_gap_runs_between_good_visits():
    planner = make_planner(1, 1.0)
    planner.replan(0.0)
    gaps = []
    for now, verdict in ((1.1, Verdict.FAILED), (2.1, Verdict.SUSPECT), (3.1, Verdict.CHANGED)):
        (visit,) = planner.take(now)
        planner.hosts.check_in(0, now)
        gaps.append(planner.record(visit, Outcome(verdict, now)).gap)
    assert gaps == [None, None, 3.1]


def test_retries_of_a_first_copy_are_paid_for():
    visits = drive(make_planner(1, 1.0, copies=False), 10, lambda _: Verdict.FAILED)
    assert {visit.purpose for visit in visits} == {Purpose.FIRST}
    assert [visit.paid for visit in visits[:3]] == [False, True, True]


def test_a_gone_page_is_rechecked_every_ten_cycles():
    planner = make_planner(10, 10.0, probe_share=0.2)
    visits = drive(planner, 45, lambda v: Verdict.GONE if v.page == 0 else unchanged(v))
    assert np.diff(times(visits, page=0)) == pytest.approx([10] * 4, abs=0.3)


def test_a_host_that_keeps_failing_is_paused_for_longer_and_longer_up_to_a_cap():
    hosts = make_planner(64, 1.0).hosts
    now, pauses = 0.0, []
    for _ in range(10):
        hosts.failed(0, now, cycle=64)
        pauses.append(max(hosts.paused_until[0] - now, 0))
        now += pauses[-1]
    assert pauses == [0, 0, 1, 2, 4, 8, 16, 32, 32, 32]


def test_arms_share_a_capped_host_equally():
    planner = make_planner(50, 5.0, host_delay=1, policies=["uniform", "proportional"])
    visits = drive(planner, 400)
    assert len(times(visits, arm=0)) == pytest.approx(200, abs=2)
    assert len(times(visits, arm=1)) == pytest.approx(200, abs=2)


def test_a_budget_far_beyond_the_hosts_limit_leaves_the_policy_a_choice():
    planner = make_planner(50, 20.0, host_delay=1)
    planner.replan(0.0)
    assert planner.max_interval == pytest.approx(150)


def test_a_replaced_queue_is_not_kept_alive_by_a_busy_host():
    planner = make_planner(10, 1.0, host_delay=1)
    planner.replan(0.0)
    planner.take(2.0)
    planner.take(4.0)
    queue = weakref.ref(planner.arms[0].queue)
    planner.replan(4.0)
    assert queue() is None
