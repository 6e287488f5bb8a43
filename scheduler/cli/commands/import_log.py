"""`recrawl import`."""

from typing import Annotated

import typer

from scheduler.cli.options import Config, Db, Json, stored_crawl
from scheduler.cli.output import print_json, say
from scheduler.results.values import counted

commands = typer.Typer()


@commands.command("import")
def import_log(
    logs: Annotated[
        list[str],
        typer.Argument(
            metavar="LOG...",
            help="CSV or JSON Lines, plain or compressed, or - for standard input.",
            show_default=False,
        ),
    ],
    db: Db = None,
    config: Config = None,
    json: Json = False,
) -> None:
    """Learn change rates from a crawler's log, and track its pages.

    A row has url, time (or fetched_at), and one of hash, etag and changed. status is optional.
    """
    from rich.console import Console

    from scheduler.actions.import_log import import_logs
    from scheduler.cli.tuning import tuned_process

    spinner = Console(stderr=True).status("Reading")
    with tuned_process(), stored_crawl(db, config) as crawl, spinner as status:
        done = import_logs(crawl, logs, status.update)
    for message in done.problems:
        say(message)
    if json:
        counts = ("imported", "known", "rejected", "added")
        print_json({name: getattr(done, name) for name in counts})
        return
    print(
        f"Imported {counted(done.imported, 'row')} ({done.known:,} known, {done.rejected:,} "
        f"rejected), and added {counted(done.added, 'page')}."
    )
    if done.imported:
        print(
            "`recrawl plan` says how fresh that schedule kept them, and what its budget could do."
        )
