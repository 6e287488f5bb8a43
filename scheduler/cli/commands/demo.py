"""`recrawl demo`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scheduler.cli import options
from scheduler.cli.options import flag, parsed
from scheduler.cli.output import (
    check_outputs,
    print_columns,
    print_json,
    progress_bar,
    say,
    with_interval,
)
from scheduler.errors import InputError
from scheduler.units import DAY, format_duration, format_rate, parse_duration

if TYPE_CHECKING:
    from scheduler.actions.demo import DemoDesign, DemoScore

commands = typer.Typer()

_SHORTEST, _LONGEST = 5.0, 3600.0


@commands.command()
def demo(
    duration: Annotated[str, flag("DURATION", "How long to crawl. Default: 50s.")] = "50s",
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Seed of the world.")] = 0,
    report: Annotated[
        str, typer.Option("--report", "-o", metavar="FILE", help="Where to write the report.")
    ] = "recrawl-demo.html",
    json: options.Json = False,
) -> None:
    """Crawl a mock web under three policies, and check the figures."""
    import signal
    import tempfile

    seconds = parsed("duration", parse_duration, duration)
    if not _SHORTEST <= seconds <= _LONGEST:
        raise InputError(f"duration: {duration} does not suit the demo; give from 5s to 1h")
    check_outputs([report], inputs=[])

    from scheduler.actions.demo import DemoDesign, run_demo
    from scheduler.cli.tuning import tuned_process

    _ignore_the_users_settings()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the folder is removed
    design = DemoDesign(seconds, seed)
    say(
        f"A mock web on this machine has {design.pages} pages: a few change all the time, and "
        f"most seldom.\nThree policies each crawl it over HTTP at {format_rate(design.budget)} "
        f"for {format_duration(seconds)}, knowing nothing at the start."
    )
    with tempfile.TemporaryDirectory(prefix="recrawl-demo-") as folder:
        with progress_bar("Crawling") as progress:
            scores = run_demo(design, Path(folder), progress, tuned_process)
        if json:
            _print_json(design, scores)
        else:
            _print_table(design, scores)
        _write_report(design, scores, report)
    say(f"\nThe charts are in {report}. Next: recrawl run urls.txt --budget 5000/day")


def _ignore_the_users_settings() -> None:
    """They are meant for a real crawl, whose webhook or proxy must hear nothing of this one."""
    for name in list(os.environ):
        ours = name.startswith("RECRAWL_") and name != "RECRAWL_TRACEBACK"
        if ours or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ["no_proxy"] = "*"  # some systems keep a proxy outside the environment


def _print_table(design: "DemoDesign", scores: list["DemoScore"]) -> None:
    print(f"\nFreshness after a warm-up of {format_duration(design.warmup)}:\n")
    print_columns(
        {
            "Policy": [each.policy for each in scores],
            "Model": [f"{each.model:.3f}" for each in scores],
            "Measured (95%)": [
                with_interval(each.measured, each.low, each.high) for each in scores
            ],
            "True": [f"{each.true:.3f}" for each in scores],
            "True age": [format_duration(each.age) for each in scores],
            "Requests": [f"{each.requests:,}" for each in scores],
        }
    )
    print(
        "\nModel is what the crawler predicted from the rates that it learnt. Measured is what its"
        "\nrandom probes found. True is exact, from the mock's own change times.",
        flush=True,
    )
    if min(each.pace for each in scores) < 0.9 * design.budget:
        say("\nThis machine was too busy to spend the whole budget, so all copies were staler.")


def _print_json(design: "DemoDesign", scores: list["DemoScore"]) -> None:
    fields = ("policy", "model", "measured", "low", "high", "true", "requests")
    print_json(
        {
            "pages": design.pages,
            "budget_per_day": design.budget * DAY,
            "duration_s": design.duration,
            "warmup_s": design.warmup,
            "results": [
                {name: getattr(each, name) for name in fields} | {"age_s": each.age}
                for each in scores
            ],
        }
    )


def _write_report(design: "DemoDesign", scores: list["DemoScore"], path: str) -> None:
    from scheduler.views.inputs import Demo, DemoCrawl, Series
    from scheduler.views.report import write_demo_report

    crawls = [
        DemoCrawl(
            policy=each.policy,
            database=str(each.database),
            model=each.model,
            measured=each.measured,
            low=each.low,
            high=each.high,
            true=each.true,
            requests=each.requests,
            truth=Series(each.times, each.series),
        )
        for each in scores
    ]
    write_demo_report(
        Demo(
            world=design.description,
            pages=design.pages,
            budget=design.budget,
            duration=design.duration,
            warmup=design.warmup,
            crawls=crawls,
        ),
        path,
    )
