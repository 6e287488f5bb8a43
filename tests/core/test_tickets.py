"""Tickets in virtual time, for a client that fetches each batch at once."""

from math import expm1
from random import Random

import numpy as np
import pytest

from scheduler.core.planner import Planner
from scheduler.core.tickets import TicketChooser
from scheduler.records import Outcome, Purpose, RunKind, Verdict
from scheduler.settings import make_settings

PAGES, CYCLE = 400, 400.0


def planner_with_copies(probe_share):
    settings = make_settings({"policy": "uniform", "host_delay": 0, "probe_share": probe_share})
    planner = Planner(settings, 0.0, budget=1.0, cycle=CYCLE, kind=RunKind.TICKETS)
    planner.add_host()
    planner.add_pages(np.zeros(PAGES, int), np.ones(PAGES), checked_at=0.0)
    planner.replan(0.0)
    return planner


@pytest.mark.parametrize("gap", [CYCLE / 50, CYCLE / 2])
def test_probes_measure_the_mean_over_time_even_between_rare_calls(gap):
    planner, random, rate = planner_with_copies(0.2), Random(1), 1 / CYCLE
    chooser, copied_at = TicketChooser(planner, random, 0.0, beside_run=False), np.zeros(PAGES)
    truth, spent, end = [], 0, 60 * CYCLE
    for now in np.arange(gap, end, gap).tolist():
        permits, drawn_again = chooser.take(now, 10_000, 0.0)
        for permit in permits:
            changed = random.random() < -expm1(-rate * (now - copied_at[permit.page]))
            if permit.purpose is Purpose.PROBE:
                chooser.begin_probe(permit.page, now)
            planner.record(permit, Outcome(Verdict.CHANGED if changed else Verdict.UNCHANGED, now))
            copied_at[permit.page] = now
        for page in drawn_again:
            chooser.score_without_request(page, Verdict.UNCHANGED, now)
        spent += len(permits)
        assert spent <= now
        truth.append(np.exp(-rate * (now - copied_at)).mean() * -expm1(-rate * gap) / (rate * gap))
    assert spent > 0.98 * end
    measured = np.mean([result.fresh for result in planner.take_probe_results()])
    assert measured == pytest.approx(np.mean(truth), abs=0.025)


def test_what_has_piled_up_is_not_spent_on_pages_that_were_just_fetched():
    planner, now = planner_with_copies(0), 2 * CYCLE
    chooser = TicketChooser(planner, Random(1), 0.0, beside_run=False)
    permits, _ = chooser.take(now, 10_000, 0.0)
    assert sorted(permit.page for permit in permits) == list(range(PAGES))
    for permit in permits:
        planner.record(permit, Outcome(Verdict.UNCHANGED, now))
    assert chooser.take(now + 10, 10_000, 0.0).permits == []
    assert len(chooser.take(now + 0.6 * CYCLE, 10_000, 0.0).permits) == PAGES
