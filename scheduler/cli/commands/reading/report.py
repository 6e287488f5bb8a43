"""`recrawl report`."""

import os
from typing import Annotated

import typer

from scheduler.cli.options import Config, Db, flag, parsed_if_given, stored_crawl
from scheduler.cli.output import say
from scheduler.errors import InputError
from scheduler.units import parse_duration

commands = typer.Typer()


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
    db: Db = None,
    config: Config = None,
) -> None:
    """Write one self-contained HTML file on a crawl or an A/B test."""
    from scheduler.results.experiment import experiment_ids
    from scheduler.results.files import STDOUT, check_output
    from scheduler.results.status import holds_only_tests
    from scheduler.views import report as reports
    from scheduler.views.truth import read_truth

    about_crawl = since is not None or truth is not None
    if about_crawl and experiment is not None:
        raise InputError("--since and --truth are for a crawl; leave them out with --experiment")
    seconds = parsed_if_given("since", parse_duration, since)
    series = None if truth is None else read_truth(truth)
    if truth not in (None, STDOUT) and _same_file(output, truth):
        raise InputError(f"writing {output} would destroy the --truth file; name another file")
    with stored_crawl(db, config) as crawl:
        database = crawl.db
        check_output(output, database.path)
        if experiment is not None or (not about_crawl and holds_only_tests(database)):
            html, hint = reports.experiment_report(database, _test_number(experiment)), ""
        else:
            html = reports.crawl_report(database, crawl.settings(), since=seconds, truth=series)
            hint = "; for the A/B test, add --experiment last" * bool(experiment_ids(database))
        reports.write(html, output, database)
    if output != STDOUT:
        say(f"Wrote {output}{hint}")


def _test_number(text: str | None) -> int | None:
    if text is None or text.strip().lower() in ("last", "latest"):
        return None
    if not text.strip().isdecimal():
        raise InputError(f"--experiment {text!r} is not a test; give its number, or last")
    return int(text)


def _same_file(first: str, second: str | None) -> bool:
    return second is not None and os.path.realpath(first) == os.path.realpath(second)
