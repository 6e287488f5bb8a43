"""How a run shows its progress: a live display on a terminal, and log lines elsewhere."""

import dataclasses
import logging
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import ceil

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from scheduler.cli.output import progress_bar
from scheduler.live.progress import Progress
from scheduler.results.values import counted
from scheduler.units import DAY, format_duration, format_rate

log = logging.getLogger("recrawl")

_FIRST_LINE_AFTER, _LONGEST_SILENCE = 5.0, 600.0
_PACE_OVER = 10  # requests, or seconds if that is more


@contextmanager
def showing_progress(
    log_format: str, *, last_line: bool = True
) -> Iterator[Callable[[Progress], None]]:
    """Yields the function to give each `Progress` to. The last one is logged at the end."""
    latest: deque[Progress] = deque(maxlen=1)
    on_terminal = sys.stderr.isatty() and log_format == "text"
    with _display() if on_terminal else _log_lines() as show:

        def remember_and_show(progress: Progress) -> None:
            latest.append(progress)
            show(progress)

        yield remember_and_show
    if latest and last_line:
        _log(f"stopped after {format_duration(latest[0].elapsed_s)}: ", latest[0])


@contextmanager
def showing_checks(log_format: str) -> Iterator[Callable[[int, int], None]]:
    """Yields the function to tell how many pages are checked, and of how many."""
    began, due = time.monotonic(), _FIRST_LINE_AFTER

    def log_line(done: int, total: int) -> None:
        nonlocal due
        if (elapsed := time.monotonic() - began) >= due:
            due = elapsed + min(elapsed, _LONGEST_SILENCE)
            fields = {"checked": done, "pages": total}
            log.info(f"{done:,} of {counted(total, 'page')} checked", extra={"fields": fields})

    if sys.stderr.isatty() and log_format == "text":
        with progress_bar("Checking") as show:
            yield lambda done, total: show(done / total)
    else:
        yield log_line


@contextmanager
def _log_lines() -> Iterator[Callable[[Progress], None]]:
    due = _FIRST_LINE_AFTER

    def show(progress: Progress) -> None:
        nonlocal due
        if progress.elapsed_s >= due:
            due = progress.elapsed_s + min(progress.elapsed_s, _LONGEST_SILENCE)
            _log("", progress)

    yield show


def _log(prefix: str, progress: Progress) -> None:
    log.info(
        f"{prefix}{progress.copies:,} of {progress.pages:,} pages copied, {_counts(progress)}; "
        f"freshness {_freshness(progress)}",
        extra={"fields": dataclasses.asdict(progress)},
    )


@contextmanager
def _display() -> Iterator[Callable[[Progress], None]]:
    marks: deque[tuple[float, int]] = deque([(0.0, 0)])  # time and requests, each time they rose

    def show(progress: Progress) -> None:
        now = progress.elapsed_s
        if progress.requests > marks[-1][1]:
            marks.append((now, progress.requests))
        while (
            len(marks) > 2
            and now - marks[1][0] > _PACE_OVER
            and progress.requests - marks[1][1] > _PACE_OVER
        ):
            marks.popleft()
        pace = (progress.requests - marks[0][1]) / max(now - marks[0][0], 1e-3)
        live.update(_table(progress, pace), refresh=True)

    with Live(console=Console(stderr=True), auto_refresh=False, transient=True) as live:
        yield show


def _table(progress: Progress, pace: float) -> Table:
    copies = Table.grid(padding=(0, 1))
    bar = ProgressBar(max(progress.pages, 1), progress.copies, width=24)
    copies.add_row(bar, f"{progress.copies:,} of {progress.pages:,} pages")
    budget = format_rate(progress.budget_per_day / DAY)
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold")
    table.add_row("Freshness", _freshness(progress))
    table.add_row("Copies", copies)
    table.add_row("Pace", f"{format_rate(pace)} lately, on a budget of {budget}")
    table.add_row("So far", _counts(progress))
    table.add_row("Running", f"{format_duration(max(progress.elapsed_s // 1, 0))}; Ctrl-C stops")
    return table


def _counts(progress: Progress) -> str:
    counts = {"request": progress.requests, "change": progress.changes, "error": progress.errors}
    return ", ".join(counted(count, noun) for noun, count in counts.items())


def _freshness(progress: Progress) -> str:
    measured = "not measured, as no probe is planned"
    if (wait := progress.next_probe_s) is not None:
        measured = f"not yet measured (the first probe is due in {format_duration(ceil(wait))})"
    if progress.measured is not None:
        measured = f"{progress.measured:.1%} measured ({progress.low:.1%} to {progress.high:.1%})"
    if progress.predicted is None:
        return measured
    return f"{measured}, {progress.predicted:.1%} predicted now"
