"""Reads a trace: a table with one row for each change, and an empty time for a page with none.

A crawl log will do too. Its rows are visits, and a column says what each one found.
"""

import logging
from array import array

import numpy as np

from scheduler.errors import InputError
from scheduler.inputs.cells import page_name
from scheduler.inputs.tables import Table, is_date, open_table, quoted
from scheduler.inputs.text_files import FileName
from scheduler.lab.worlds import Events, Trace, number_hosts
from scheduler.model.closed_forms import Floats
from scheduler.urls import host_of, try_normalise

_UNIX_TIME_FROM = 5e8  # 1985; no trace waits 16 years for its first change
_UNIX_TIME_UNTIL = 1e11
_SERIAL_FROM, _SERIAL_UNTIL = 32_874, 51_136  # 1990 to 2040, in a spreadsheet's days
_FINDINGS = ("changed", "hash", "etag")  # the most telling first
_TIMES_OF_VISITS = ("fetchedat", "crawledat", "visitedat")
_YES, _NO = ("1", "true", "yes", "y", "t", "changed"), ("0", "false", "no", "n", "f", "unchanged")

log = logging.getLogger("recrawl")


def read_trace(path: FileName) -> Trace:
    """Seconds count from 0. With dates or Unix times, the trace starts at the earliest.

    Pages are numbered in order of name, so the order of the rows makes no difference.
    """
    numbers: dict[str, int] = {}
    hosts: dict[str, str] = {}
    weights: dict[str, float] = {}
    pages, times = array("q"), array("d")
    date_line = seconds_line = 0
    found: dict[str, int] = {}  # a number for each thing that visits found
    findings = array("q")
    with open_table(path, ("page", "time"), optional=("host", "weight"), texts=_FINDINGS) as table:
        column = _column_of_findings(table)
        for line, (page, time, host, weight, *cells) in table:
            page, host = page_name(page), page_name(host)
            if not page:
                raise table.error(line, "page is empty; name the page that changed")
            number = numbers.setdefault(page, len(numbers))
            if host and hosts.setdefault(page, host.lower()) != host.lower():
                raise table.error(line, f"page {quoted(page)} has a second host; give it one")
            if weight:
                value = table.number(weight, line, "weight")
                if weights.setdefault(page, value) != value:
                    raise table.error(line, f"page {quoted(page)} has a second weight; give it one")
            if not time:
                continue
            seconds = table.time(time, line, "time")
            if is_date(time):
                date_line = line
            elif seconds > _UNIX_TIME_UNTIL:
                raise table.error(line, f"time {quoted(time)} is too large; give seconds or a date")
            elif seconds < _UNIX_TIME_FROM:
                seconds_line = line
            if date_line and seconds_line:
                raise table.error(
                    line,
                    f"line {date_line} has a date and line {seconds_line} has seconds; "
                    "write all times the same way",
                )
            pages.append(number)
            times.append(seconds)
            if column:
                findings.append(
                    _finding(table, line, column, cells[_FINDINGS.index(column)], found)
                )
    if not numbers:
        raise InputError(f"{table.name} has no rows; give one for each change, like p1,3600")

    if (
        len(times) > 1
        and _SERIAL_FROM <= min(times) <= max(times) <= _SERIAL_UNTIL
        and seconds_line
        and table.heading("time") != "timeseconds"
    ):
        raise InputError(
            f"{table.name}: times like {times[0]:.0f} look like a spreadsheet's serial dates; "
            "format the column as dates, or name it time_seconds if it holds seconds"
        )

    names = sorted(numbers)
    renumbered = np.argsort([numbers[name] for name in names])
    rows = np.column_stack([renumbered[np.array(pages, np.int64)], times])
    if column:
        rows = _changes_in_log(table, column, np.column_stack([rows, findings]))
    rows = np.unique(rows, axis=0)
    origin = 0.0 if seconds_line or not times else min(times)
    return Trace(
        len(names),
        Events.of(rows[:, 0], rows[:, 1] - origin),
        host=number_hosts([hosts.get(name) or _host_in(name) for name in names]),
        weight=[weights.get(name, 1.0) for name in names],
        names=names,
    )


def _column_of_findings(table: Table) -> str | None:
    column = next((name for name in _FINDINGS if table.has(name)), None)
    if column is None and table.heading("time") in _TIMES_OF_VISITS:
        raise InputError(
            f"{table.name} is a crawl log, whose rows are visits and not changes; "
            "add a column named hash, etag or changed"
        )
    return column


def _finding(table: Table, line: int, column: str, cell: str, found: dict[str, int]) -> int:
    """-1 where the visit found nothing, as when it failed."""
    if not cell:
        return -1
    if column != "changed":
        return found.setdefault(cell, len(found))
    if cell.lower() not in _YES + _NO:
        raise table.error(line, f"changed {quoted(cell)} is unclear; write true or false")
    return cell.lower() in _YES


def _changes_in_log(table: Table, column: str, visits: Floats) -> Floats:
    """Of rows of page, time and finding: the page and time of each visit that found a change."""
    visits = np.unique(visits[visits[:, 2] >= 0], axis=0)  # in order of page, and then time
    if column == "changed":
        changes: Floats = visits[visits[:, 2] == 1]
    else:
        again = visits[1:, 0] == visits[:-1, 0]
        differs = visits[1:, 2] != visits[:-1, 2]
        changes = visits[1:][again & differs]
    log.warning(
        "%s is read as a crawl log: by its column %s, %s of %s visits found a change. "
        "If each row is a change, delete that column",
        *(table.name, column, f"{len(changes):,}", f"{len(visits):,}"),
    )
    return changes[:, :2]


def _host_in(page: str) -> str:
    url = try_normalise(page) if "://" in page else None
    return host_of(url) if url else ""
