"""`recrawl run`."""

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
    stored_crawl,
    with_settings,
)
from scheduler.cli.output import print_json
from scheduler.errors import InputError
from scheduler.results.values import counted
from scheduler.units import format_duration

if TYPE_CHECKING:
    from scheduler.results.types import OnceSummary

commands = typer.Typer()


@commands.command()
@with_settings()
def run(
    sources: Sources = None,
    *,
    once: Annotated[
        bool, typer.Option("--once", help="Spend the budget that has accrued, and exit. For cron.")
    ] = False,
    db: Db = None,
    config: Config = None,
    given: Given,
    allow_host: AllowHost = None,
    json: Json = False,
) -> None:
    """Crawl until Ctrl-C or --duration, resuming the last run.

    A setting that is not given comes from RECRAWL_*, then recrawl.toml, then the last run. The
    value `default` undoes a remembered one.
    """
    import asyncio
    import logging

    from scheduler.actions import run as action
    from scheduler.actions.before_fetching import check_settings
    from scheduler.cli.commands.add import source_hint
    from scheduler.cli.commands.reading.serve import serving_beside
    from scheduler.cli.logs import start_logging
    from scheduler.cli.progress import showing_progress
    from scheduler.cli.signals import stopping_on_signals
    from scheduler.cli.tuning import tuned_process
    from scheduler.views.dashboard.listening import given_token

    if json and not once:
        raise InputError("--json prints the summary of --once; for the log, use --log-format json")
    crawl = stored_crawl(db, config, given)
    settings = crawl.settings_over({}, fetching=True)
    check_settings(settings)  # before the dashboard starts
    start_logging(settings.log_format)
    log = logging.getLogger("recrawl")
    if hint := source_hint(sources or ()):
        log.warning("%s", hint)

    may_be_empty = bool(settings.serve and not once and given_token())

    async def until_stopped() -> "OnceSummary | None":
        stop = asyncio.Event()
        showing = showing_progress(settings.log_format, last_line=not once)
        with stopping_on_signals(stop.set), showing as show:
            return await action.run(
                crawl,
                sources or (),
                once=once,
                may_be_empty=may_be_empty,
                stop=stop,
                on_progress=show,
            )

    with tuned_process(), crawl, ExitStack() as stack:
        if settings.serve:
            stack.enter_context(serving_beside(crawl, settings.serve, allow_host))
        done = asyncio.run(until_stopped())
    if json:
        print_json(done)
    elif done:
        print(_summary(done))


def _summary(done: "OnceSummary") -> str:
    return (
        f"Revisited {done['visits']:,} of {counted(done['pages'], 'page')} in "
        f"{format_duration(done['elapsed_s'])}: {counted(done['changes'], 'change')}, "
        f"{counted(done['errors'], 'error')}. Sent {counted(done['requests'], 'request')}, "
        f"{done['paid']:,} of them from the budget, which has {done['unspent']:,} left."
    )
