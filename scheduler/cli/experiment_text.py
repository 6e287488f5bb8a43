"""What `ab` says before, during and after a test."""

import logging
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from scheduler.cli.output import print_columns, print_json, with_interval
from scheduler.live.progress import Progress
from scheduler.measure.design import Design
from scheduler.results.experiment import ExperimentResult
from scheduler.results.values import counted, finite, per_day
from scheduler.units import HOUR, format_duration, format_rate

log = logging.getLogger("recrawl")


def print_design(design: Design, *, as_json: bool) -> None:
    if not as_json:
        print(*announcement(design), sep="\n")
        return
    print_json(
        {
            "metric": design.metric,
            "pages": design.pages,
            "budget_per_day": per_day(design.budget),
            "load_per_day": per_day(design.load),
            "duration_s": design.duration,
            "warmup_s": design.warmup,
            "expected_probes": round(design.expected_probes),
            "smallest_detectable": finite(design.smallest_detectable),
        }
    )


def log_start(number: int, design: Design, done: float) -> None:
    if done:
        log.info("Resuming test %d after %s.", number, format_duration(done))
    else:
        log.info("Starting test %d.", number)
    for line in announcement(design):
        log.info("%s", line)


def announcement(design: Design) -> list[str]:
    load = (
        f"Total load: {format_rate(design.load)} for {format_duration(design.duration)}, about "
        f"{design.load * design.duration:,.0f} requests ({format_rate(design.budget)} for each arm"
    )
    if design.load < design.total_budget:
        load += ", of which the hosts' delays and --max-rate allow only part"
    detectable = design.smallest_detectable
    amount = f"{detectable:.3f}" if design.metric == "freshness" else format_duration(detectable)
    return [
        f"{' against '.join(design.names)} on {counted(design.pages, 'page')}, "
        f"judged by {design.metric}; a cycle takes {format_duration(design.cycle)}.",
        f"{load}), and a first copy of each page.",
        f"After a warm-up of {format_duration(design.warmup)}, about "
        f"{design.expected_probes:,.0f} probes will score the arms.",
        f"The smallest difference in {design.metric} that it can detect is about {amount}."
        if math.isfinite(detectable)
        else "That is too small a test to detect any difference; give it more pages or more time.",
    ]


@contextmanager
def showing_progress(
    done_before: float, duration: float, log_format: str
) -> Iterator[Callable[[Progress], None]]:
    """A bar on a terminal, and elsewhere a log line at each tenth or each hour."""
    on_terminal = sys.stderr.isatty() and log_format == "text"
    every = min(duration / 10, HOUR)
    due = every
    columns = (bars.BarColumn(20), bars.TextColumn("{task.description}"))
    with bars.Progress(
        *columns, console=Console(stderr=True), transient=True, disable=not on_terminal
    ) as bar:
        task = bar.add_task("", total=duration)

        def show(progress: Progress) -> None:
            nonlocal due
            done = min(done_before + progress.elapsed_s, duration)
            text = (
                f"{format_duration(done)} of {format_duration(duration)}: "
                f"{counted(progress.requests, 'request')}, {counted(progress.errors, 'error')}"
            )
            if on_terminal:
                bar.update(task, completed=done, description=text)
            elif progress.elapsed_s >= due:
                due = progress.elapsed_s + every
                log.info("%s", text)

        yield show


def print_result(result: ExperimentResult) -> None:
    print(result["verdict"])
    if not result["finished"]:
        print(f"The same command resumes it, and so does `recrawl ab --resume {result['id']}`.")
        return
    print(
        f"\nTest {result['id']}: {counted(result['pages'], 'page')} for "
        f"{format_duration(result['duration_s'])}, with {counted(result['probes'] or 0, 'probe')} "
        f"after a warm-up of {format_duration(result['warmup_s'])}.\n"
    )
    arms = result["arms"]
    print_columns(
        {
            "Arm": [arm["name"] for arm in arms],
            "Requests": [f"{arm['requests']:,}" for arm in arms],
            "Freshness (95%)": [with_interval(a["measured"], a["low"], a["high"]) for a in arms],
            "Age at most": [
                with_interval(a["age_high_s"], None, None, format_duration) for a in arms
            ],
        }
    )
    print()
    pairs = result["differences"]
    columns = {
        "Difference": [f"{pair['b']} - {pair['a']}" for pair in pairs],
        "Freshness (95%)": [
            with_interval(pair["difference"], pair["low"], pair["high"], "{:+.3f}".format)
            for pair in pairs
        ],
    }
    if result["metric"] == "age":
        columns["Age at most (95%)"] = [
            with_interval(pair["difference_s"], pair["low_s"], pair["high_s"], format_duration)
            for pair in result["age_differences"]
        ]
    print_columns(columns)
    for warning in result["warnings"]:
        print(f"\n{warning}")
