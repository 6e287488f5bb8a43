"""`recrawl ab`."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from scheduler.cli.options import (
    AllowHost,
    Config,
    Db,
    Given,
    Json,
    Sources,
    flag,
    parsed_if_given,
    stored_crawl,
    with_settings,
)
from scheduler.cli.output import print_json
from scheduler.errors import InputError
from scheduler.units import parse_duration

if TYPE_CHECKING:
    from scheduler.actions.ab_test import PreparedTest
    from scheduler.results.stored import StoredCrawl

commands = typer.Typer()


@commands.command()
@with_settings(
    budget="Requests for each arm. Default: one a page a day.",
    duration="Running time, with the warm-up. Default: 30 cycles.",
    probe_share="Share of each budget spent on probes. Default: 0.2.",
)
def ab(
    sources: Sources = None,
    *,
    policy: Annotated[
        str | None, flag("A,B", "The policies to compare. One named twice makes an A/A test.")
    ] = None,
    warmup: Annotated[
        str | None, flag("DURATION", "Time left unscored. Default: a third, at most 20 cycles.")
    ] = None,
    metric: Annotated[
        str | None, flag("NAME", "Judge by freshness or by age. Default: the objective.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="State the load and what it can detect, and stop.")
    ] = False,
    show: Annotated[str | None, flag("N|last", "Show a stored test, and fetch nothing.")] = None,
    resume: Annotated[str | None, flag("N|last", "Go on with an unfinished test.")] = None,
    db: Db = None,
    config: Config = None,
    json: Json = False,
    given: Given,
    allow_host: AllowHost = None,
) -> None:
    """Test policies against each other on live pages.

    The pages are those named, or else the crawl's. The verdict waits for the end. If the test is
    stopped, the same command resumes it.
    """
    from scheduler.actions import ab_test
    from scheduler.actions.ab_design import FIXED
    from scheduler.actions.before_fetching import check_settings
    from scheduler.cli.experiment_text import print_design, print_result
    from scheduler.cli.logs import start_logging
    from scheduler.results.experiment import experiment_result, find_experiment

    if show is not None and given["serve"]:
        raise InputError(
            "--show ends at once; to see a stored test in a browser, use `recrawl serve`"
        )
    with stored_crawl(db, config, given) as crawl:
        fetching = show is None and not dry_run
        settings = crawl.settings_over({}, fetching=fetching)
        check_settings(settings)
        start_logging(settings.log_format)
        if show is None and resume is None:
            test = ab_test.prepare_test(
                crawl,
                sources or (),
                (policy or "").replace(",", " ").split(),
                metric=metric,
                warmup=parsed_if_given("warmup", parse_duration, warmup),
                fetching=fetching,
            )
            if dry_run:
                print_design(test.design, as_json=json)
                return
            number = _run(crawl, test, allow_host)
        else:
            own = {"sources": sources, "policy": policy, "warmup": warmup, "metric": metric}
            design = (
                own
                | {"dry_run": dry_run or None}
                | {name: given.get(name) for name in sorted(FIXED)}
            )
            asked = _stored_number(show, resume, design)
            experiment = find_experiment(crawl.db, asked)
            number = experiment.id
            if resume is not None and experiment.finished_at is None:
                _run(crawl, ab_test.stored_test(crawl, experiment), allow_host)
        result = experiment_result(crawl.db, number)
    if json:
        print_json(result)
    else:
        print_result(result)


def _stored_number(show: str | None, resume: str | None, design: Given) -> int | None:
    """The test that `--show` or `--resume` names; None for the last. Its design cannot change."""
    action, text = ("show", show or "") if resume is None else ("resume", resume)
    for name, value in ({"show": None if resume is None else show} | design).items():
        if value is not None:
            what = "a SOURCE" if name == "sources" else f"--{name.replace('_', '-')}"
            raise InputError(f"--{action} takes a test as it was stored; leave out {what}")
    text = text.strip().lower()
    if text != "last" and not text.isdecimal():
        raise InputError(f"--{action} {text!r} names no test; give its number, or last")
    return None if text == "last" else int(text)


def _run(crawl: "StoredCrawl", test: "PreparedTest", allow_hosts: list[str] | None) -> int:
    """Run the test until it ends or is stopped, and give its number."""
    import asyncio
    import logging

    from scheduler.actions.ab_test import begin_test, run_test
    from scheduler.cli.commands.reading.serve import serving_beside
    from scheduler.cli.experiment_text import log_start, showing_progress
    from scheduler.cli.signals import stopping_on_signals
    from scheduler.cli.tuning import tuned_process

    async def until_stopped() -> int:
        stop, design = asyncio.Event(), test.design
        with stopping_on_signals(stop.set), begin_test(crawl, test) as experiment:
            log_start(experiment.id, design, test.done)
            with showing_progress(test.done, design.duration, test.settings.log_format) as show:
                await run_test(crawl.db, experiment, test.settings, stop=stop, on_progress=show)
        return experiment.id

    with ExitStack() as stack:
        try:
            if test.settings.serve:
                stack.enter_context(serving_beside(crawl, test.settings.serve, allow_hosts))
        except InputError as error:
            if crawl.options["serve"]:
                raise
            # The address of the file or the environment may be that of a run beside this test.
            logging.getLogger("recrawl").warning("%s", error)
        with tuned_process():
            return asyncio.run(until_stopped())
