from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.lab.mock.history import RequestHistory
from scheduler.lab.truth import Ledger, Truth
from scheduler.lab.worlds import Events, gamma_world

WEIGHT = np.array([1.0, 2.5, 0.0])
END = 24
events = st.lists(st.tuples(st.integers(0, 2), st.integers(1, END)), max_size=14)


def as_events(pairs):
    return Events.of([page for page, _ in pairs], [time for _, time in pairs])


def by_definition(changes, copies, start, end, fresh_at_start):
    """Events fall on whole seconds, so the middle of each second stands for all of it."""
    held = stale = aged = 0.0
    for now in np.arange(start, end) + 0.5:
        for page, weight in enumerate(WEIGHT):
            taken = [t for p, t in copies if p == page and t <= now] + [0] * fresh_at_start
            if taken:
                missed = [t for p, t in changes if p == page and max(taken) < t <= now]
                held += weight
                stale += weight * bool(missed)
                aged += weight * (now - min(missed, default=now))
    return held, stale, aged


def test_a_case_worked_by_hand():
    # Stale from 2 to 6 and from 9 to 10, so age sums to 4²/2 + 1²/2.
    truth = Ledger(np.ones(1), fresh_at_start=True).advance(
        Events.of([0, 0, 0], [2, 3, 9]), Events.of([0], [6]), [0, 10]
    )
    assert (truth.freshness, truth.age) == (0.5, 0.85)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(events, events, st.sets(st.integers(0, END - 1), min_size=1), st.booleans())
def test_every_block_meets_the_definition(changes, copies, starts, fresh_at_start):
    edges = [*sorted(starts), END]
    ledger = Ledger(WEIGHT, fresh_at_start=fresh_at_start)
    truth = ledger.peek(as_events(changes), as_events(copies), edges)
    expected = [by_definition(changes, copies, *block, fresh_at_start) for block in pairwise(edges)]
    assert np.column_stack([truth.held, truth.stale, truth.aged]) == pytest.approx(
        np.array(expected)
    )

    stepwise = Truth.empty()
    for step in pairwise(sorted({0, *edges})):
        parts = (as_events(each).between(*step) for each in (changes, copies))
        stepwise = stepwise.then(ledger.advance(*parts, step))
    assert stepwise.aged[-len(starts) :] == pytest.approx(truth.aged)
    assert stepwise.stale[-len(starts) :] == pytest.approx(truth.stale)


def test_folding_old_events_bounds_memory_and_loses_nothing():
    world = gamma_world(20, 0.5, 1)
    whole, folded = RequestHistory(world), RequestHistory(world, limit=500)
    random = np.random.default_rng(0)
    for step in range(1, 5001):
        time, page = step / 10, int(random.integers(20))
        for history in (whole, folded):
            history.note_request(time, page if step % 7 else None)
            if step % 300 == 0:
                history.note_edit(time, 3)
            history.tidy(time)
    assert len(folded._times) <= 500 < len(whole._times)
    for window in ((0, 500), (490.123, 499.5)):
        kept, exact = folded.window(*window, 7), whole.window(*window, 1)
        assert kept.requests == exact.requests
        assert kept.truth.freshness == pytest.approx(exact.truth.freshness)
        assert kept.truth.age == pytest.approx(exact.truth.age)
    old = folded.window(100, 200, 1).truth
    assert old.edges == pytest.approx([100, 200], abs=0.5)
    assert old.freshness == pytest.approx(whole.window(*old.edges, 1).truth.freshness)
