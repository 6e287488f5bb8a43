"""`recrawl check`."""

from collections import Counter
from typing import TYPE_CHECKING

import typer

from scheduler.cli.options import All, Config, Db, Host, Json, Match, Tag, Urls, stored_crawl
from scheduler.cli.output import print_json, printable
from scheduler.results.values import counted

if TYPE_CHECKING:
    from scheduler.results.types import Checked

commands = typer.Typer()


@commands.command()
def check(
    urls: Urls = None,
    host: Host = None,
    match: Match = None,
    tag: Tag = None,
    every_page: All = False,
    db: Db = None,
    config: Config = None,
    json: Json = False,
) -> None:
    """Visit some pages now, and say which have changed.

    It obeys robots.txt and each host's delay, and takes nothing from the budget.
    """
    import asyncio

    from scheduler.actions import check as action
    from scheduler.cli.logs import start_logging
    from scheduler.cli.progress import showing_checks
    from scheduler.cli.signals import stopping_on_signals
    from scheduler.cli.tuning import tuned_process
    from scheduler.results.selection import Selection

    crawl = stored_crawl(db, config)
    selection = Selection.of(urls, host, match, tag, every_page)
    start_logging(log_format := crawl.settings_over({}).log_format)
    stop = asyncio.Event()

    async def until_done() -> "list[Checked]":
        with stopping_on_signals(stop.set), showing_checks(log_format) as show:
            return await action.check(crawl, selection, stop=stop, on_progress=show)

    with tuned_process(), crawl:
        pages = asyncio.run(until_done())
    if json:
        for page in pages:
            print_json(page)
    else:
        _print(pages, stopped=stop.is_set())
    if stop.is_set():
        raise typer.Exit(130)


def _print(pages: "list[Checked]", *, stopped: bool) -> None:
    for page in pages:
        if page["verdict"] not in ("unchanged", "paused"):
            detail = f"  ({page['detail']})" if page["detail"] else ""
            print(printable(f"{page['verdict']:<10}  {page['url']}{detail}"))
    counts = Counter({"changed": 0, "unchanged": 0})
    counts.update(page["verdict"] for page in pages)
    verdicts = ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items())
    print(f"{'Stopped after' if stopped else 'Checked'} {counted(len(pages), 'page')}: {verdicts}.")
