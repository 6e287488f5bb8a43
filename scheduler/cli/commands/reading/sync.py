"""`recrawl sync`."""

import sys
from dataclasses import asdict
from threading import Event
from typing import TYPE_CHECKING, Annotated

import typer

from scheduler.cli.options import Config, Db, Json, flag, stored_crawl
from scheduler.cli.output import print_json, print_lines, say

if TYPE_CHECKING:
    from scheduler.actions.sync.mirror import Synced

commands = typer.Typer()

_MOST_TOLD = 20


@commands.command()
def sync(
    directory: Annotated[str, typer.Argument(metavar="DIR", show_default=False)],
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep the folder in step as changes come.")
    ] = False,
    format: Annotated[str, flag("NAME", "markdown, text or raw. Default: markdown.")] = "markdown",
    json: Json = False,
    db: Db = None,
    config: Config = None,
) -> None:
    """Mirror the crawl in a folder, as Markdown."""
    from scheduler.actions.sync import mirror

    told: dict[str, str] | None = None
    with stored_crawl(db, config) as crawl:
        for done in mirror.sync(crawl, directory, format, follow=follow, stop=Event()):
            news = [pair for pair in done.skipped.items() if pair not in (told or {}).items()]
            for url, reason in news[:_MOST_TOLD]:
                say(f"Skipped {url}: {reason}")
            if told is None or news or done.written or done.removed:
                print_json(asdict(done)) if json else print_lines([_summary(directory, done)])
                sys.stdout.flush()
            told = done.skipped


def _summary(directory: str, done: "Synced") -> str:
    counts = [
        f"{done.written:,} written",
        f"{done.removed:,} removed",
        f"{done.unchanged:,} unchanged",
    ]
    if done.without_text:
        counts.append(f"{done.without_text:,} without text (--format raw has them)")
    if done.skipped:
        counts.append(f"{len(done.skipped):,} skipped")
    return f"{directory}: {', '.join(counts)}."
