"""From the flags of `ab` to a test that has run. Bad input is refused before anything is stored."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from scheduler.actions import ab_test as testing
from scheduler.actions.add import Batch, read_sources, with_credentials
from scheduler.actions.checks import check_settings, warn_of_missed_hosts
from scheduler.cli.experiment_text import announcement, print_result, showing_progress
from scheduler.cli.logs import start_logging
from scheduler.cli.output import print_json
from scheduler.cli.signals import stopping_on_signals
from scheduler.cli.tuning import tuned_process
from scheduler.cli.world_options import parsed_if_given
from scheduler.config import database_target, load_settings
from scheduler.errors import InputError
from scheduler.measure.design import Design
from scheduler.measure.verdict import Metric
from scheduler.results.experiment import experiment_result, find_experiment
from scheduler.results.values import finite, per_day
from scheduler.settings import Settings, make_settings
from scheduler.units import format_duration, parse_duration
from store.database import Database, open_database
from store.errors import UnusableDatabaseError
from store.experiments import Experiment, crawl_pages
from store.facts import get_fact
from store.running import is_running, run_lock

log = logging.getLogger("recrawl")

Flags = Mapping[str, Any]

_METRICS: dict[str, Metric] = {"freshness": "freshness", "age": "age"}


def start(flags: Flags) -> None:
    """A new test, or the unfinished one that the same command began."""
    _begin(flags)
    batch = read_sources(flags["sources"] or [])
    if batch.sources:
        raise InputError(
            "a test needs a fixed set of pages, not an index of sitemaps; "
            "crawl it with `recrawl run` first, then use `recrawl ab` without a SOURCE"
        )
    target = database_target(flags["db"], flags["config"])
    with ExitStack() as stack:
        try:
            db = stack.enter_context(open_database(target, create=False))
        except UnusableDatabaseError:
            if not batch.pages:
                raise
            db = None  # created, or refused for good, once the design is known to be sound
        request = _request(flags, batch, get_fact(db, "settings") if db else None)
        waiting = {each.design["command"]: each for each in testing.unfinished(db)} if db else {}
        experiment = waiting.pop(request.digest(), None)
        pages = crawl_pages(db) if db and request.pages is None else request.pages or []
        design = Design(**experiment.design) if experiment else testing.design_test(request, pages)
        for problem in batch.messages():
            log.warning("%s", problem)
        if flags["dry_run"]:
            _print_design(design, as_json=flags["json"])
            return

        db = db or stack.enter_context(open_database(target, create=True))
        _run_alone(db, stack)
        if experiment is None:
            experiment = testing.store_test(db, design, pages)
            for other in waiting.values():
                log.info(
                    "Test %d has another design; --resume %d goes on with it.", *[other.id] * 2
                )
        _run(db, experiment, with_credentials(request.settings, batch.credentials))
        _report(db, experiment, as_json=flags["json"])


def revisit(flags: Flags) -> None:
    """`--show` and `--resume`."""
    _begin(flags)
    action, other = ("show", "resume") if flags["resume"] is None else ("resume", "show")
    for name in (other, "sources", "policy", "warmup", "metric", "dry_run", *sorted(testing.FIXED)):
        if flags[name] is not None and flags[name] is not False:
            what = "a SOURCE" if name == "sources" else f"--{name.replace('_', '-')}"
            raise InputError(f"--{action} takes a test as it was stored; leave out {what}")
    text = flags[action].strip().lower()
    if text != "last" and not text.isdecimal():
        raise InputError(f"--{action} {text!r} names no test; give its number, or last")

    with ExitStack() as stack:
        target = database_target(flags["db"], flags["config"])
        db = stack.enter_context(open_database(target, create=False))
        experiment = find_experiment(db, None if text == "last" else int(text))
        if action == "resume" and experiment.finished_at is None:
            settings = _settings(flags, experiment.design["settings"])
            _run_alone(db, stack)
            _run(db, experiment, settings)
        _report(db, experiment, as_json=flags["json"])


def _begin(flags: Flags) -> None:
    settings = _settings(flags, None)
    check_settings(settings)
    start_logging(settings.log_format)


def _settings(flags: Flags, remembered: Mapping[str, Any] | None) -> Settings:
    given = {name: flags.get(name) for name in Settings.model_fields if name != "policy"}
    fetching = flags["show"] is None and not flags["dry_run"]
    return load_settings(given, flags["config"], remembered, fetching=fetching)


def _request(flags: Flags, batch: Batch, last_run: Mapping[str, Any] | None) -> testing.Request:
    settings = _settings(flags, testing.inherited(last_run))
    names = (flags["policy"] or "").lower().replace("_", "-").replace(",", " ").split()
    metric = (flags["metric"] or settings.objective).strip().lower()
    if metric not in _METRICS:
        raise InputError(f"--metric cannot be {metric!r}; choose freshness or age")
    return testing.Request(
        policies=[make_settings({"policy": name}).policy for name in names],
        metric=_METRICS[metric],
        warmup=parsed_if_given("warmup", parse_duration, flags["warmup"]),
        settings=settings,
        pages=list(batch.pages.values()) or None,
    )


def _run_alone(db: Database, stack: ExitStack) -> None:
    if is_running(db):
        raise InputError(
            f"a crawl or a test is running on {db.name}; stop it, or test in another --db"
        )
    stack.enter_context(run_lock(db))


def _run(db: Database, experiment: Experiment, settings: Settings) -> None:
    design, done = Design(**experiment.design), testing.running_time(db, experiment)
    if done:
        log.info("Resuming test %d after %s.", experiment.id, format_duration(done))
    else:
        log.info("Starting test %d.", experiment.id)
    for line in announcement(design):
        log.info("%s", line)
    warn_of_missed_hosts(db, settings)

    async def run() -> None:
        stop = asyncio.Event()
        with (
            stopping_on_signals(stop.set),
            showing_progress(done, design.duration, settings.log_format) as show,
        ):
            await testing.run_test(db, experiment, settings, stop=stop, on_progress=show)

    with tuned_process():
        asyncio.run(run())


def _report(db: Database, experiment: Experiment, *, as_json: bool) -> None:
    result = experiment_result(db, experiment.id)
    if as_json:
        print_json(result)
    else:
        print_result(result)


def _print_design(design: Design, *, as_json: bool) -> None:
    if not as_json:
        print(*announcement(design), sep="\n")
        return
    print_json(
        {
            "metric": design.metric,
            "pages": design.pages,
            "budget_per_day": per_day(design.budget),
            "load_per_day": per_day(design.load),
            "duration_s": design.duration,
            "warmup_s": design.warmup,
            "expected_probes": round(design.expected_probes),
            "smallest_detectable": finite(design.smallest_detectable),
        }
    )
