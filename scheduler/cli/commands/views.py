"""`recrawl report` and `recrawl serve`, and the dashboard of `run --serve`."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Annotated

import typer

from scheduler.cli import options
from scheduler.cli.options import flag
from scheduler.cli.output import say
from scheduler.cli.world_options import parsed_if_given
from scheduler.errors import InputError

commands = typer.Typer()

AllowHost = Annotated[
    list[str] | None,
    flag("NAME", "A host name that the dashboard answers to, besides localhost and IP addresses."),
]


@commands.command()
def report(
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="The file to write; - for stdout.")
    ] = "report.html",
    since: Annotated[str | None, flag("DURATION", "Cover only this much of the past.")] = None,
    experiment: Annotated[
        str | None, flag("N|last", "Report on an A/B test, and not on the crawl.")
    ] = None,
    truth: Annotated[
        str | None, flag("FILE", "Draw the true freshness that `mock --truth` saved.")
    ] = None,
    db: options.Db = None,
    config: options.Config = None,
) -> None:
    """Write one self-contained HTML file on a crawl or an A/B test."""
    from scheduler.config import database_target
    from scheduler.results.experiment import experiment_ids
    from scheduler.results.files import STDOUT, check_output
    from scheduler.units import parse_duration
    from scheduler.views import report as reports
    from scheduler.views.crawl import crawl_settings
    from scheduler.views.truth import read_truth
    from store.database import open_database

    about_crawl = since is not None or truth is not None
    if about_crawl and experiment is not None:
        raise InputError("--since and --truth are for a crawl; leave them out with --experiment")
    seconds = parsed_if_given("since", parse_duration, since)
    series = None if truth is None else read_truth(truth)
    if truth not in (None, STDOUT) and _same_file(output, truth):
        raise InputError(f"writing {output} would destroy the --truth file; name another file")
    with open_database(database_target(db, config), create=False) as database:
        check_output(output, database.path)
        if experiment is not None or (not about_crawl and reports.holds_only_tests(database)):
            html, hint = reports.experiment_report(database, _test_number(experiment)), ""
        else:
            settings = crawl_settings(database, config)
            html = reports.crawl_report(database, settings, since=seconds, truth=series)
            hint = "; for the A/B test, add --experiment last" * bool(experiment_ids(database))
        reports.write(html, output, database)
    if output != STDOUT:
        say(f"Wrote {output}{hint}")


@commands.command()
def serve(
    address: Annotated[
        str, typer.Argument(metavar="[HOST:PORT]", help="Where to listen. Port 0 is any free one.")
    ] = "127.0.0.1:8080",
    allow_host: AllowHost = None,
    db: options.Db = None,
    config: options.Config = None,
) -> None:
    """Show the dashboard of a crawl that is running or has ended."""
    from scheduler.config import database_target
    from scheduler.views.crawl import crawl_settings
    from scheduler.views.dashboard import listening, server
    from store.database import open_database

    place = listening.parse_address(address)
    names = listening.allowed_names(place, _further_names(allow_host))
    target = database_target(db, config)
    with open_database(target, create=False) as database:
        crawl_settings(database, config)  # so that a fault is told here, and not in the browser
    with listening.listen(place) as listener:
        say(f"The dashboard is at {listening.url_of(listener)}")
        server.serve(target, listener, names, config)


def serving(
    target: str,
    address: str,
    allow_hosts: Sequence[str] | None = None,
    config: str | None = None,
) -> AbstractContextManager[str]:
    """The dashboard in a child process that ends with this one. Entering gives its URL."""
    from scheduler.views.dashboard.child import in_child

    return in_child(target, address, _further_names(allow_hosts), config)


def _further_names(given: Sequence[str] | None) -> Sequence[str]:
    return given or [os.environ.get("RECRAWL_ALLOW_HOST", "")]


def _test_number(text: str | None) -> int | None:
    if text is None or text.strip().lower() in ("last", "latest"):
        return None
    if not text.strip().isdecimal():
        raise InputError(f"--experiment {text!r} is not a test; give its number, or last")
    return int(text)


def _same_file(first: str, second: str | None) -> bool:
    return second is not None and os.path.realpath(first) == os.path.realpath(second)
