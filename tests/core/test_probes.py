import numpy as np
import pytest

from scheduler.records import ALL_ARMS, Outcome, Purpose, Verdict
from tests.core.driver import drive, make_planner, times


def test_probes_take_their_share_and_pick_pages_by_weight():
    planner = make_planner(100, 100.0, probe_share=0.1, weights=[3] * 50 + [1] * 49 + [0])
    visits = drive(planner, 200)
    pages = np.array([visit.page for visit in visits if visit.purpose is Purpose.PROBE])
    assert len(pages) / len(visits) == pytest.approx(0.1, abs=0.01)
    assert (pages < 50).mean() == pytest.approx(0.75, abs=0.03)
    assert 99 not in pages


def test_a_slow_host_slows_all_probes_and_keeps_most_of_its_turns_for_visits():
    planner = make_planner(200, 100.0, hosts=2, probe_share=0.05)
    planner.hosts.set_delay(0, 10.0, 0.0)
    planner.set_budget(2.0, 100.0, 0.0)
    visits = drive(planner, 10_000)
    slow, quick = (len(times(visits, host=host, purpose=Purpose.PROBE)) for host in (0, 1))
    assert slow == pytest.approx(quick, rel=0.2)
    assert slow <= 0.3 * len(times(visits, host=0))


def test_probes_of_a_paused_host_are_unknown_and_not_dropped():
    planner = make_planner(20, 20.0, hosts=2, probe_share=0.2)
    planner.hosts.pause(0, 1000.0)
    drive(planner, 100)
    scores = {(result.page % 2, result.fresh) for result in planner.probes.results}
    assert scores == {(0, None), (1, True)}


def test_a_page_is_not_probed_during_its_own_retry_after():
    planner = make_planner(4, 20.0, probe_share=0.3)
    planner.replan(0.0)
    now = 0.0
    while not (permits := planner.take(now, 1)):
        now = planner.wake_at(now)
    (refused,) = permits
    planner.release(refused, now)
    planner.record(refused, Outcome(Verdict.FAILED, now, retry_in=50.0))
    assert 50 <= min(times(drive(planner, 100, start=now), page=refused.page)) < 60
    scores = {(r.time > 60, r.fresh) for r in planner.probes.results if r.page == refused.page}
    assert scores >= {(False, None), (True, True)}


def test_one_probe_scores_all_arms_and_updates_none():
    planner = make_planner(10, 10.0, probe_share=0.5, policies=["uniform", "uniform"])
    planner.replan(0.0)
    now = 0.0
    while not (probes := [v for v in planner.take(now) if v.purpose is Purpose.PROBE]):
        planner.hosts.free[0] = 8
        now = planner.wake_at(now)
    planner.record(probes[0], Outcome(Verdict.UNCHANGED, now, stale=(True, False)))
    assert probes[0].arm == ALL_ARMS
    assert [(r.arm, r.fresh, r.age_high) for r in planner.probes.results] == [
        (0, False, now),
        (1, True, 0),
    ]
    assert [arm.checked_at[probes[0].page] for arm in planner.arms] == [0, 0]


@pytest.mark.parametrize(
    ("overtaken", "verdict", "time", "fresh"),
    [
        (True, Verdict.UNCHANGED, 11, False),
        (False, Verdict.UNCHANGED, 99, True),
        (False, Verdict.CHANGED, 99, None),
        (False, Verdict.SUSPECT, 11, None),
    ],
)
def test_a_probe_scores_the_copy_as_it_stood_when_drawn(overtaken, verdict, time, fresh):
    probes = make_planner(1, 1.0).probes
    probes.begin(0, 10.0, deadline=12.0, checked_at=[5.0])
    if overtaken:
        probes.overtake(0, 0)
    probes.finish(0, Outcome(verdict, time))
    assert probes.results[0].fresh is fresh


def test_probes_keep_to_their_share_when_the_driver_cannot_keep_up():
    planner = make_planner(1000, 1000.0, probe_share=0.05)
    planner.replan(0.0)
    purposes = []
    for now in np.arange(0, 100, 0.1).tolist():
        for visit in planner.take(now, 5):
            purposes.append(visit.purpose)
            planner.hosts.check_in(visit.host, now)
            planner.record(visit, Outcome(Verdict.UNCHANGED, now))
    assert purposes.count(Purpose.PROBE) / len(purposes) == pytest.approx(0.05, abs=0.01)
