"""Drives the planner in virtual time, with requests that take no time."""

import numpy as np

from scheduler.core.planner import Planner
from scheduler.records import Outcome, Purpose, ReadOutcome, Verdict
from scheduler.settings import make_settings


def make_planner(pages, budget, *, hosts=1, copies=True, policies=(), weights=None, **options):
    defaults = {"policy": "uniform", "host_delay": 0, "probe_share": 0, "seed": 1}
    host = np.arange(pages) % hosts if isinstance(hosts, int) else np.array(hosts)
    settings = make_settings(defaults | options)
    planner = Planner(settings, 0.0, budget=budget, cycle=pages / budget, policies=policies)
    for _ in range(host.max() + 1):
        planner.add_host()
    weights = np.ones(pages) if weights is None else np.array(weights, float)
    for page in planner.add_pages(host, weights, checked_at=0.0 if copies else None):
        if not copies:
            planner.want_first(page)
    return planner


def unchanged(visit):
    return Verdict.FIRST if visit.purpose is Purpose.FIRST else Verdict.UNCHANGED


def no_news(permit):
    return ReadOutcome(permit.time)


def drive(planner, end, answer=unchanged, start=0.0, read=no_news):
    now, visits = start, []
    while now < end:
        if now >= planner.replan_at:
            planner.replan(now)
        for visit in planner.take(now):
            visits.append(visit)
            planner.release(visit, now, took=0.0)
            if visit.purpose is Purpose.READ:
                planner.record_read(visit.arm, visit.page, read(visit))
            elif visit.purpose is not Purpose.OTHER:
                planner.record(visit, Outcome(answer(visit), now))
        now = max(now, min(planner.wake_at(now), planner.replan_at))
    return visits


def times(visits, **wanted):
    return np.array(
        [v.time for v in visits if all(getattr(v, name) == value for name, value in wanted.items())]
    )
