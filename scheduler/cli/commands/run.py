"""`recrawl run`."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated, Any

import typer

from scheduler.cli import options as o
from scheduler.cli.commands.sources import Sources, source_hint
from scheduler.cli.commands.views import AllowHost, serving
from scheduler.cli.options import flag

if TYPE_CHECKING:
    from scheduler.api.crawler import Crawler

commands = typer.Typer()

_POLICIES = "optimal (the default), uniform, proportional, optimal-point, nutch or stormcrawler."


@commands.command()
def run(
    sources: Sources = None,
    db: o.Db = None,
    config: o.Config = None,
    budget: o.Budget = None,
    policy: Annotated[str | None, flag("NAME", _POLICIES)] = None,
    objective: o.Objective = None,
    duration: Annotated[str | None, flag("DURATION", "Stop after this long.")] = None,
    serve: Annotated[str | None, flag("HOST:PORT", "Serve the dashboard and metrics.")] = None,
    allow_host: AllowHost = None,
    order: o.Order = None,
    sync_points: o.SyncPoints = None,
    sync_period: o.SyncPeriod = None,
    save_up: o.SaveUp = None,
    first_pass: o.FirstPass = None,
    max_rate: o.MaxRate = None,
    host_delay: o.HostDelay = None,
    host_concurrency: o.HostConcurrency = None,
    max_interval: o.MaxInterval = None,
    probe_share: o.ProbeShare = None,
    seed: o.Seed = None,
    concurrency: o.Concurrency = None,
    user_agent: o.UserAgent = None,
    timeout: o.Timeout = None,
    max_size: o.MaxSize = None,
    compare: o.Compare = None,
    allow_private: o.AllowPrivate = None,
    keep_visits: Annotated[str | None, flag("N", "History kept of a page. Default: 100.")] = None,
    keep_versions: Annotated[str | None, flag("N", "Bodies kept of a page. Default: 5.")] = None,
    keep_events: Annotated[
        str | None, flag("N", "Length of the change feed. Default: 100000, or 10 a page.")
    ] = None,
    lease: Annotated[
        str | None, flag("DURATION", "How long a silent worker keeps its hosts. Default: 30s.")
    ] = None,
    webhook: Annotated[
        str | None, flag("URL", "POST each change here, signed with RECRAWL_WEBHOOK_SECRET.")
    ] = None,
    log_format: Annotated[str | None, flag("NAME", "text (the default) or json.")] = None,
) -> None:
    """Crawl until Ctrl-C or --duration, resuming the last run.

    A setting that is not given comes from RECRAWL_*, then recrawl.toml, then the last run. The
    value `default` undoes a remembered one.
    """
    given: dict[str, Any] = dict(locals())
    for name in ("sources", "db", "config", "allow_host"):
        del given[name]

    import asyncio
    import logging

    from scheduler import Crawler
    from scheduler.cli.logs import start_logging
    from scheduler.cli.tuning import tuned_process
    from scheduler.config import database_target, load_settings

    settings = load_settings(given, config)
    for name in ("duration", "serve", "log_format"):
        del given[name]
    crawler = Crawler(db, config=config, **given)
    start_logging(settings.log_format)
    if hint := source_hint(sources or ()):
        logging.getLogger("recrawl").warning("%s", hint)
    with tuned_process(), ExitStack() as stack:
        if settings.serve:
            target = database_target(db, config)
            url = stack.enter_context(serving(target, settings.serve, allow_host, config))
            logging.getLogger("recrawl").info("the dashboard is at %s", url)
        asyncio.run(_run(crawler, sources or [], duration, settings.log_format))


async def _run(
    crawler: "Crawler", sources: list[str], duration: str | None, log_format: str
) -> None:
    from scheduler.cli.progress import showing_progress
    from scheduler.cli.signals import stopping_on_signals

    async with crawler:
        with stopping_on_signals(crawler.stop), showing_progress(log_format) as show:
            await crawler.run(sources, duration=duration, on_progress=show)
