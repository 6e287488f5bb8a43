"""`recrawl ab`."""

from typing import Annotated, Any

import typer

from scheduler.cli import options as o
from scheduler.cli.commands.sources import Sources
from scheduler.cli.options import flag

commands = typer.Typer()


@commands.command()
def ab(
    sources: Sources = None,
    policy: Annotated[
        str | None, flag("A,B", "The policies to compare. One named twice makes an A/A test.")
    ] = None,
    budget: Annotated[
        str | None, flag("RATE", "Requests for each arm. Default: one a page a day.")
    ] = None,
    duration: Annotated[
        str | None, flag("DURATION", "Running time, with the warm-up. Default: 30 cycles.")
    ] = None,
    warmup: Annotated[
        str | None, flag("DURATION", "Time left unscored. Default: a third, at most 20 cycles.")
    ] = None,
    metric: Annotated[
        str | None, flag("NAME", "Judge by freshness or by age. Default: the objective.")
    ] = None,
    probe_share: Annotated[
        str | None, flag("SHARE", "Share of each budget spent on probes. Default: 0.2.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="State the load and what it can detect, and stop.")
    ] = False,
    show: Annotated[str | None, flag("N|last", "Show a stored test, and fetch nothing.")] = None,
    resume: Annotated[str | None, flag("N|last", "Go on with an unfinished test.")] = None,
    db: o.Db = None,
    config: o.Config = None,
    json: o.Json = False,
    objective: o.Objective = None,
    order: o.Order = None,
    sync_points: o.SyncPoints = None,
    sync_period: o.SyncPeriod = None,
    save_up: o.SaveUp = None,
    first_pass: o.FirstPass = None,
    max_rate: o.MaxRate = None,
    host_delay: o.HostDelay = None,
    host_concurrency: o.HostConcurrency = None,
    max_interval: o.MaxInterval = None,
    seed: o.Seed = None,
    concurrency: o.Concurrency = None,
    user_agent: o.UserAgent = None,
    timeout: o.Timeout = None,
    max_size: o.MaxSize = None,
    compare: o.Compare = None,
    allow_private: o.AllowPrivate = None,
    log_format: Annotated[str | None, flag("NAME", "text (the default) or json.")] = None,
) -> None:
    """Test policies against each other on live pages.

    The pages are those named, or else the crawl's. The verdict waits for the end. If the test is
    stopped, the same command resumes it.
    """
    flags: dict[str, Any] = dict(locals())

    from scheduler.cli import experiment_steps

    if show is None and resume is None:
        experiment_steps.start(flags)
    else:
        experiment_steps.revisit(flags)
