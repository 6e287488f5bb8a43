"""The planner with sources, on pages that change when a test says so. A cycle is 100 seconds."""

from math import inf

import numpy as np
import pytest

from scheduler.core.signals.reads import PUSHED
from scheduler.core.signals.scores import Score, TrackRecord
from scheduler.records import Outcome, Purpose, ReadOutcome, Routine, Verdict
from tests.core.driver import drive, make_planner, times

PAGES = 100
NO_ROUTINE = Routine(inf, inf)


def trusted():
    return TrackRecord(Score(hits=200), Score(hits=200), Score(hits=200))


def with_source(routine=NO_ROUTINE, **options):
    planner, record = make_planner(PAGES, 1.0, **{"policy": "optimal"} | options), trusted()
    document = planner.add_document(0, planner.add_source(0, record), 0, routine, 0.0)
    planner.list_pages(0, document, range(PAGES))
    return planner, document, record


def visited(permits):
    return [permit.page for permit in permits if permit.purpose is Purpose.REVISIT]


@pytest.mark.parametrize("policy", ["uniform", "proportional", "optimal-point"])
def test_a_textbook_policy_rereads_by_routine_and_heeds_no_signal(policy):
    def crawl(moves):
        planner, _, _ = with_source(Routine(0.5, inf), policy=policy)
        return drive(planner, 301, read=lambda permit: ReadOutcome(permit.time, moves))

    permits = crawl([(77, inf)])
    assert permits == crawl([])
    assert np.diff(times(permits, purpose=Purpose.READ)) == pytest.approx(50, abs=1.01)
    assert len(permits) <= 301


def test_a_huge_source_keeps_to_a_tenth_of_the_budget_and_starves_no_feed():
    planner = make_planner(PAGES, 1.0)
    huge = planner.add_source(0)
    for _ in range(2000):
        planner.add_document(0, huge, 0, Routine(0.5, inf), -1e6)
    feed = planner.add_document(0, planner.add_source(0), 0, Routine(0.5, inf), -10.0)
    permits = drive(planner, 1000)
    assert 80 <= len(times(permits, purpose=Purpose.READ)) <= 101
    assert len(times(permits, purpose=Purpose.READ, page=feed)) >= 12


def test_a_page_gets_a_runs_first_turn_unless_sources_are_to_go_first():
    def first_purposes(sources_first):
        planner = make_planner(PAGES, 1.0)
        for _ in range(3):
            planner.add_document(0, planner.add_source(0), 0, Routine(0.5, inf), -1e6)
        planner.replan(0.0)
        if sources_first:
            planner.read_sources_first()
        return [permit.purpose for permit in drive(planner, 4.5)]

    assert first_purposes(False)[0] is Purpose.REVISIT
    assert first_purposes(True) == [Purpose.READ] * 3 + [Purpose.REVISIT]


def test_a_pushed_signal_sends_its_page_next_without_any_read():
    planner, document, _ = with_source(PUSHED)
    permits = drive(planner, 10.5)
    planner.record_read(0, document, ReadOutcome(10.5, [(77, 10.5)]))
    permits += (after := drive(planner, 300, start=10.5))
    assert visited(after)[0] == 77
    assert not len(times(permits, purpose=Purpose.READ))


def test_a_signal_that_comes_during_a_visit_is_kept_for_the_next():
    planner, document, _ = with_source(PUSHED)
    planner.replan(0.0)
    (permit,) = planner.take(1.5)
    planner.record_read(0, document, ReadOutcome(1.6, [(permit.page, 1.6)]))
    planner.release(permit, 1.7, 0.2)
    planner.record(permit, Outcome(Verdict.UNCHANGED, 1.7))
    assert visited(drive(planner, 3, start=1.7))[0] == permit.page


@pytest.mark.parametrize(("moves", "hits", "misses"), [(True, 201, 0), (False, 200, 1)])
def test_a_change_found_before_the_next_read_is_judged_by_that_read(moves, hits, misses):
    planner, document, record = with_source(PUSHED)
    (page,) = visited(drive(planner, 1.5, lambda _: Verdict.CHANGED))
    assert planner.unannounced(0, document) == [page]
    planner.record_read(0, document, ReadOutcome(1.5, [(page, 0.5)] * moves))
    assert (record.recall.hits, record.recall.misses) == pytest.approx((hits, misses), abs=0.01)
    assert page not in visited(drive(planner, 20, start=1.5))


def test_signals_never_hold_a_page_past_the_longest_interval():
    planner, _, _ = with_source(Routine(0.1, inf), max_interval=300)
    turns = iter(range(10**6))

    def read(permit):
        start = next(turns) % 3 * 30  # far more than the budget can follow
        return ReadOutcome(permit.time, [(page, inf) for page in range(start, start + 30)])

    permits = drive(
        planner, 1000, lambda p: Verdict.CHANGED if p.page < 90 else Verdict.UNCHANGED, read=read
    )
    for page in range(90, PAGES):
        seen = times(permits, purpose=Purpose.REVISIT, page=page)
        assert np.diff([0, *seen, 1000]).max() <= 300


def test_silence_puts_visits_off_only_while_the_source_can_be_read():
    def share_of_listed(failed):
        planner = make_planner(PAGES, 1.0, policy="optimal")
        document = planner.add_document(0, planner.add_source(0, trusted()), 0, Routine(1, inf))
        planner.list_pages(0, document, range(PAGES // 2))
        permits = drive(planner, 600, read=lambda permit: ReadOutcome(permit.time, failed=failed))
        return np.mean(np.array(visited(permits)) < PAGES // 2)

    assert share_of_listed(failed=False) < 0.2
    assert share_of_listed(failed=True) > 0.4


def test_a_trusted_index_is_read_in_place_of_its_documents_and_says_which_to_read():
    planner = make_planner(1000, 10.0, policy="optimal")
    source = planner.add_source(0, trusted())
    index = planner.add_document(0, source, 0, NO_ROUTINE, 0.0)
    for start in range(0, 1000, 100):
        child = planner.add_document(0, source, 0, NO_ROUTINE, 0.0, index)
        planner.list_pages(0, child, range(start, start + 100))
    reads = np.bincount([p.page for p in drive(planner, 100) if p.purpose is Purpose.READ])
    assert reads[index] > 10 * reads[1:].mean()
    planner.record_read(0, index, ReadOutcome(100.0, dated=[child]))
    assert len(times(drive(planner, 104, start=100.0), purpose=Purpose.READ, page=child))


def test_a_listing_page_that_keeps_bringing_pages_is_read_more_often():
    def reads(found):
        planner = make_planner(PAGES, 1.0, policy="optimal")
        planner.add_document(0, planner.add_source(0), 0, Routine(1, inf), 0.0)
        permits = drive(planner, 500, read=lambda permit: ReadOutcome(permit.time, found=found))
        return len(times(permits, purpose=Purpose.READ))

    assert reads(0) <= 5
    assert reads(1) >= 10


def test_signals_that_have_no_say_leave_every_due_time_as_planned():
    planner = make_planner(PAGES, 1.0, policy="optimal", save_up=300)
    document = planner.add_document(0, planner.add_source(0), 0, PUSHED, 0.0)
    planner.list_pages(0, document, range(PAGES))
    for now in range(10):  # dates that move at every read
        planner.record_read(0, document, ReadOutcome(now, [(page, inf) for page in range(PAGES)]))
    drive(planner, 150, start=10.0)
    planner.replan(150.0)
    planned = list(planner.arms[0].queue.due)
    planner.record_read(0, document, ReadOutcome(150.0, [(page, inf) for page in range(PAGES)]))
    assert list(planner.arms[0].queue.due) == planned
