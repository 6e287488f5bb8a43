"""An A/B test's life. Bad input is refused before anything is stored.

test = prepare_test(crawl, ...)  # or stored_test(crawl, number)
with begin_test(crawl, test) as experiment:
    await run_test(crawl.db, experiment, test.settings, stop=stop)
"""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import NamedTuple

from scheduler.actions.ab_design import FIXED, AbRequest, design_test, inherited
from scheduler.actions.before_fetching import warn_of_missed_hosts, with_logins
from scheduler.config import plain_name
from scheduler.errors import InputError
from scheduler.inputs.named_pages import read_sources
from scheduler.live.progress import Progress
from scheduler.live.run import crawl
from scheduler.measure.design import Design
from scheduler.measure.verdict import Metric
from scheduler.plugins import check_policy, named_policy
from scheduler.results.stored import StoredCrawl, remembered_settings
from scheduler.settings import Settings, make_settings
from store import experiments
from store.database import Database
from store.errors import UnusableDatabaseError
from store.experiments import Experiment
from store.rows import NewPage
from store.running import is_running, run_lock

log = logging.getLogger("recrawl")

_METRICS: dict[str, Metric] = {"freshness": "freshness", "age": "age"}


class PreparedTest(NamedTuple):
    """An A/B test that is ready to begin, or to go on."""

    design: Design
    settings: Settings
    stored: Experiment | None  # None for a new one
    done: float  # seconds of running time
    pages: Sequence[NewPage] = ()  # of a new one


def prepare_test(
    crawl: StoredCrawl,
    sources: Sequence[str],
    policies: Sequence[str],
    *,
    metric: str | None = None,
    warmup: float | None = None,
    fetching: bool = True,
) -> PreparedTest:
    """A new test, or the unfinished one that was asked for in the same way. Stores nothing."""
    named = read_sources(sources)
    if named.sources:
        raise InputError(
            "a test needs a fixed set of pages, not an index of sitemaps; "
            "crawl it with `recrawl run` first, then use `recrawl ab` without a SOURCE"
        )
    try:
        db = crawl.db
    except UnusableDatabaseError:
        if not named.pages:
            raise
        db = None  # created, or refused for good, once the design is known to be sound
    last_run = remembered_settings(db) if db else {}
    settings = crawl.settings_over(inherited(last_run), fetching=fetching)
    metric = plain_name(metric or settings.objective)
    if metric not in _METRICS:
        raise InputError(f"--metric cannot be {metric!r}; choose freshness or age")
    arms = [named_policy(name) for name in policies]
    for name in arms:
        check_policy(name)
    pages = list(named.pages.values())
    request = AbRequest(arms, _METRICS[metric], warmup, settings, pages or None)

    settings = with_logins(settings, named.credentials)
    waiting = {each.design["command"]: each for each in _unfinished(db)} if db else {}
    if stored := waiting.get(request.digest()):
        test = _resumed(crawl.db, stored, settings)
    else:
        pages = pages or experiments.crawl_pages(crawl.db)
        test = PreparedTest(design_test(request, pages), settings, None, 0.0, pages)
    for problem in named.messages():
        log.warning("%s", problem)
    return test


def stored_test(crawl: StoredCrawl, experiment: Experiment) -> PreparedTest:
    for name in experiment.design["policies"]:
        check_policy(name)
    settings = crawl.settings_over(experiment.design["settings"], fetching=True)
    return _resumed(crawl.db, experiment, settings)


@contextmanager
def begin_test(crawl: StoredCrawl, test: PreparedTest) -> Iterator[Experiment]:
    """Hold the run lock, and store the test if it is new."""
    db = crawl.open(create=True)
    if is_running(db):
        raise InputError(
            f"a crawl or a test is running on {db.name}; stop it, or test in another --db"
        )
    with run_lock(db):
        for other in () if test.stored else _unfinished(db):
            log.info("Test %d has another design; --resume %d goes on with it.", other.id, other.id)
        experiment = test.stored or store_test(db, test.design, test.pages)
        warn_of_missed_hosts(db, test.settings)
        yield experiment


def store_test(db: Database, design: Design, pages: Sequence[NewPage]) -> Experiment:
    return experiments.create_experiment(db, asdict(design), design.policies, pages, time.time())


async def run_test(
    db: Database,
    experiment: Experiment,
    settings: Settings,
    *,
    stop: asyncio.Event,
    on_progress: Callable[[Progress], None] | None = None,
) -> None:
    """Run for the time that is left, or until `stop`. The caller holds the run lock.

    The stored design overrides whatever `settings` say of the same things.
    """
    design = Design(**experiment.design)
    fixed = make_settings(design.settings).model_dump(include=set(FIXED))
    arms = list(zip(experiment.arms, design.policies, strict=True))

    def without_scores(progress: Progress) -> None:
        if on_progress:
            on_progress(replace(progress, predicted=None, measured=None, low=None, high=None))

    while (done := await asyncio.to_thread(_running_time, db, experiment)) < design.duration:
        if stop.is_set():
            return
        this_run = {
            "budget": design.budget,
            "duration": design.duration - done,
            "seed": design.seed + round(done * 1000),  # a resumed test must draw new probes
        }
        await crawl(
            db,
            settings.model_copy(update=fixed | this_run),
            arms=arms,
            stop=stop,
            on_progress=without_scores,
        )
    await asyncio.to_thread(experiments.finish_experiment, db, experiment, time.time())


def _unfinished(db: Database) -> list[Experiment]:
    return [each for each in experiments.list_experiments(db) if each.finished_at is None]


def _resumed(db: Database, experiment: Experiment, settings: Settings) -> PreparedTest:
    done = _running_time(db, experiment)
    return PreparedTest(Design(**experiment.design), settings, experiment, done)


def _running_time(db: Database, experiment: Experiment) -> float:
    return experiments.spent(db, experiment.arms[0]).covered
