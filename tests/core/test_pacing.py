import numpy as np
import pytest

from scheduler.records import ALL_ARMS, Outcome, Purpose, Verdict
from tests.core.driver import drive, make_planner, times, unchanged


def test_uniform_is_an_evenly_paced_round_robin():
    visits = drive(make_planner(10, 2.0), 50.1)
    assert [visit.page for visit in visits] == [*range(10)] * 10
    assert np.diff(times(visits)) == pytest.approx(0.5, abs=1e-5)


@pytest.mark.parametrize("policy", ["uniform", "optimal"])
@pytest.mark.parametrize("save_up", [0, 20])
def test_spend_never_runs_ahead_of_the_budget(policy, save_up):
    planner = make_planner(
        50, 5.0, hosts=3, host_delay=0.3, probe_share=0.2, policy=policy, save_up=save_up
    )
    spent = times(drive(planner, 300, lambda v: Verdict.CHANGED if v.page < 9 else unchanged(v)))
    assert (np.arange(1, len(spent) + 1) <= 5.0 * spent + 1e-6).all()
    assert len(spent) >= 0.98 * 5.0 * (300 - save_up)


def test_downtime_is_not_made_up_for():
    planner = make_planner(100, 1.0)
    drive(planner, 50)
    assert len(drive(planner, 10_010, start=10_000)) <= 12


def test_a_short_run_after_a_long_rest_gets_one_visit():
    planner = make_planner(10, 0.01)
    planner.start(0.0, unspent=80)
    assert len(drive(planner, 50)) == 1


def test_random_order_shuffles_each_round_anew():
    pages = np.array([v.page for v in drive(make_planner(40, 40.0, order="random"), 20.01)])
    rounds = pages.reshape(20, 40)
    assert (np.sort(rounds) == np.arange(40)).all()
    assert len({tuple(order) for order in rounds}) == 20


def test_purely_random_order_has_exponential_gaps():
    visits = drive(make_planner(200, 200.0, order="purely-random"), 60)
    gaps = np.concatenate([np.diff(times(visits, page=page)) for page in range(0, 200, 4)])
    assert gaps.std() == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize(("points", "at_start"), [("start", 100), ("mostly-start", 80)])
def test_sync_points_put_a_periods_visits_at_its_start(points, at_start):
    spent = times(drive(make_planner(500, 10.0, sync_points=points, sync_period=10), 49.99))
    assert len(spent) == pytest.approx(500, abs=1)
    assert (spent % 10 < 1e-3).sum() == pytest.approx(5 * at_start, abs=4)


def test_a_restart_does_not_earn_a_second_start_of_the_period():
    planner = make_planner(500, 10.0, sync_points="start", sync_period=10)
    planner.start(0.0, unspent=30 - 100)  # three seconds after a period was spent
    assert times(drive(planner, 9)).min() == pytest.approx(7)


def test_first_copies_come_at_once_and_free():
    visits = drive(make_planner(30, 0.01, hosts=3, host_delay=1, copies=False), 20)
    assert {(v.purpose, v.paid) for v in visits} == {(Purpose.FIRST, False)}
    assert (len(visits), times(visits).max()) == (30, 9)


def test_a_paced_first_pass_is_paid_for_and_comes_before_revisits():
    visits = drive(make_planner(10, 1.0, copies=False, first_pass="paced"), 15.5)
    assert [v.purpose for v in visits] == [Purpose.FIRST] * 10 + [Purpose.REVISIT] * 5
    assert times(visits) == pytest.approx(np.arange(1, 16), abs=1e-5)


def test_a_paid_errand_takes_the_place_of_a_visit():
    planner = make_planner(10, 1.0)
    planner.ask(7, 0, ALL_ARMS, 0.0, paid=True)
    visits = drive(planner, 3.5)
    assert [v.purpose for v in visits] == [Purpose.OTHER, Purpose.REVISIT, Purpose.REVISIT]
    assert visits[0].page == 7


def test_replanning_on_unchanged_input_changes_nothing():
    planner = make_planner(50, 5.0, policy="optimal")
    drive(planner, 100, lambda v: Verdict.CHANGED if v.page < 9 else Verdict.UNCHANGED)
    planner.replan(100)
    before = np.array(planner.arms[0].queue.due)
    planner.replan(100)
    assert np.array(planner.arms[0].queue.due) == pytest.approx(before)


def test_visits_made_while_a_plan_was_being_made_are_not_repeated():
    planner = make_planner(10, 1.0)
    drive(planner, 10.5)
    work = planner.begin_replan(10.5)
    meanwhile = drive(planner, 13.5, start=10.5)
    (in_flight,) = planner.take(14.01)
    planner.install(work.run(), 14.01)
    planner.hosts.check_in(0, 14.01)
    planner.record(in_flight, Outcome(Verdict.UNCHANGED, 14.01))
    pages = [v.page for v in (*meanwhile, in_flight, *drive(planner, 30.5, start=14.01))]
    assert pages == [*range(10)] * 2


def test_a_dropped_page_is_never_visited_again():
    planner = make_planner(5, 5.0, probe_share=0.3)
    drive(planner, 3)
    planner.drop(2)
    assert {v.page for v in drive(planner, 20, start=3)} == {0, 1, 3, 4}


def test_first_copies_get_their_turn_when_revisits_could_fill_every_connection():
    planner = make_planner(10, 1000.0)
    for page in planner.add_pages(np.full(5, planner.add_host()), np.ones(5)):
        planner.want_first(page)
    planner.replan(0.0)
    purposes = []
    for now in range(1, 11):
        (visit,) = planner.take(now, 1)
        purposes.append(visit.purpose)
        planner.hosts.check_in(visit.host, now)
        planner.record(visit, Outcome(unchanged(visit), now))
    assert purposes.count(Purpose.FIRST) == 5
