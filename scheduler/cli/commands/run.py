"""`recrawl run`."""

from contextlib import ExitStack

import typer

from scheduler.cli.options import AllowHost, Config, Db, Given, Sources, stored_crawl, with_settings

commands = typer.Typer()


@commands.command()
@with_settings()
def run(
    sources: Sources = None,
    *,
    db: Db = None,
    config: Config = None,
    given: Given,
    allow_host: AllowHost = None,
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
    from scheduler.cli.commands.reading.serve import serving
    from scheduler.cli.logs import start_logging
    from scheduler.cli.progress import showing_progress
    from scheduler.cli.signals import stopping_on_signals
    from scheduler.cli.tuning import tuned_process

    crawl = stored_crawl(db, config, given)
    settings = crawl.settings_over({}, fetching=True)
    check_settings(settings)  # before the dashboard starts
    start_logging(settings.log_format)
    log = logging.getLogger("recrawl")
    if hint := source_hint(sources or ()):
        log.warning("%s", hint)

    async def until_stopped() -> None:
        stop = asyncio.Event()
        with stopping_on_signals(stop.set), showing_progress(settings.log_format) as show:
            await action.run(crawl, sources or (), stop=stop, on_progress=show)

    with tuned_process(), crawl, ExitStack() as stack:
        if settings.serve:
            url = stack.enter_context(serving(crawl.target, settings.serve, allow_host, config))
            log.info("the dashboard is at %s", url)
        asyncio.run(until_stopped())
