"""Reads a trace: a table with one row for each change, and an empty time for a page with none."""

import unicodedata
from array import array

import numpy as np

from scheduler.errors import InputError
from scheduler.inputs.tables import is_date, open_table, quoted
from scheduler.inputs.text_files import FileName
from scheduler.lab.worlds import Events, Trace, number_hosts
from scheduler.urls import host_of, try_normalise

_UNIX_TIME_FROM = 5e8  # 1985; no trace waits 16 years for its first change
_UNIX_TIME_UNTIL = 1e11


def read_trace(path: FileName) -> Trace:
    """Seconds count from 0. With dates or Unix times, the trace starts at the earliest.

    Pages are numbered in order of name, so the order of the rows makes no difference.
    """
    numbers: dict[str, int] = {}
    hosts: dict[str, str] = {}
    weights: dict[str, float] = {}
    pages, times = array("q"), array("d")
    date_line = seconds_line = 0
    with open_table(path, ("page", "time"), optional=("host", "weight")) as table:
        for line, (page, time, host, weight) in table:
            if not page:
                raise table.error(line, "page is empty; name the page that changed")
            page = unicodedata.normalize("NFC", page)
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
    if not numbers:
        raise InputError(f"{table.name} has no rows; give one for each change, like p1,3600")

    names = sorted(numbers)
    renumbered = np.argsort([numbers[name] for name in names])
    rows = np.unique(np.column_stack([renumbered[np.array(pages, np.int64)], times]), axis=0)
    origin = 0.0 if seconds_line or not times else min(times)
    return Trace(
        len(names),
        Events.of(rows[:, 0], rows[:, 1] - origin),
        host=number_hosts([hosts.get(name) or _host_in(name) for name in names]),
        weight=[weights.get(name, 1.0) for name in names],
    )


def _host_in(page: str) -> str:
    url = try_normalise(page) if "://" in page else None
    return host_of(url) if url else ""
