"""`recrawl alert`."""

import typer

from scheduler.cli.options import Config, Db, Json, stored_crawl
from scheduler.cli.output import print_json

commands = typer.Typer()

_alert = typer.Typer(help="Try the alerts of recrawl.toml.", rich_markup_mode=None)
commands.add_typer(_alert, name="alert")


@_alert.command()
def test(db: Db = None, config: Config = None, json: Json = False) -> None:
    """Send a sample to each alert, and say which did not take it."""
    import asyncio

    from scheduler.actions.alerts import send_samples

    with stored_crawl(db, config) as crawl:
        trials = asyncio.run(send_samples(crawl.settings_over({})))
    for trial in trials:
        if json:
            print_json(trial)
        else:
            print(f"{trial['name']}: {trial['error'] or 'sent'}")
    if not all(trial["sent"] for trial in trials):
        raise typer.Exit(1)
