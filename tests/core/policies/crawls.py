"""Small made-up inputs for the replanner. Time is in cycles unless a test says otherwise."""

from math import inf

import numpy as np

from scheduler.core.snapshot import Evidence, Snapshot
from scheduler.lab import simulator
from scheduler.settings import Settings


def evidence(page=(), time=(), gap=(), changed=(), change_age=np.nan, quiet=np.nan):
    page = np.array(page, dtype=np.int64)
    columns = zip((time, gap, changed, change_age, quiet), "dd?dd", strict=True)
    return Evidence(page, *(np.broadcast_to(x, page.shape).astype(kind) for x, kind in columns))


def history(rate, cycles, seed=0, start=0.0, edits=()):
    """Each page visited once a cycle, in turn. `edits` are times at which every page changes."""
    pages = len(rate)
    page = np.tile(np.arange(pages), cycles)
    time = start + (np.arange(len(page)) + 0.5) / pages
    changed = np.random.default_rng(seed).random(len(page)) < -np.expm1(-np.asarray(rate)[page])
    for edit in edits:
        changed |= (time - 1 < edit) & (edit <= time)
    return evidence(page, time, 1.0, changed)


def rows(visits, keep):
    return Evidence._make(column[keep] for column in visits)


def snapshot(pages, now=0.0, visits=None, **given):
    visits = evidence() if visits is None else visits
    checked_at = np.zeros(pages)
    checked_at[visits.page] = visits.time
    values = {
        "cycle": 1.0,
        "budget": float(pages),
        "max_interval": inf,
        "savings": 0.0,
        "savings_limit": 0.0,
        "host": np.zeros(pages, np.int64),
        "weight": np.ones(pages),
        "active": np.ones(pages, bool),
        "checked_at": checked_at,
    } | given
    values.setdefault("host_cap", np.full(values["host"].max(initial=0) + 1, inf))
    return Snapshot(now=now, evidence=visits, **values)


def teach(replanner, visits, pages, step=0.25, **given):
    """Replan through a history as a crawl would. Returns the last plan and the last visits."""
    checked_at = np.full(pages, np.floor(visits.time.min()))
    for now in np.arange(checked_at[0], visits.time.max(), step) + step:
        new = rows(visits, (visits.time > now - step) & (visits.time <= now))
        checked_at[new.page] = new.time
        plan = replanner.replan(snapshot(pages, now, new, checked_at=checked_at.copy(), **given))
    return plan, checked_at


def simulate(world, policy, edges, *, known_rates=False, last_modified=False, **options):
    settings = Settings(policy=policy, host_delay=0, probe_share=0, seed=0, **options)
    known_rates |= policy == "uniform"  # it has no use for them, and runs faster
    run = simulator.run(
        world, settings, edges, known_rates=known_rates, last_modified=last_modified
    )
    return run.arms[0]


def predicted_staleness(arm, start, end):
    time, _, predicted = np.array([one for one in arm.forecasts if one.time >= start]).T
    return 1 - np.average(predicted, weights=np.diff(time, append=end))
