"""A crawl's observed changes as a trace, for `simulate --trace` to replay."""

import gzip
import io
import math
from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from typing import BinaryIO, NamedTuple

from scheduler.results.changes import iterate_changes
from scheduler.results.exports.tables import write_csv
from scheduler.results.pages import require_copies
from store.database import Database
from store.reads.pages import page_rows


class TraceSummary(NamedTuple):
    """What went into an exported trace."""

    pages: int
    changes: int
    start: float  # the moment that the trace's times count from


def write_trace(db: Database, file: BinaryIO, *, compress: bool = False) -> TraceSummary:
    """It comes from the change feed, and starts at the oldest event that is kept.

    The visits' history would not do: retention cuts it sooner for a busy page than for a quiet
    one, which would hide the changes of just the pages that change most.
    """
    require_copies(db)
    start = math.inf
    times: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))
    for change in iterate_changes(db):
        when = change.time.timestamp()
        start = min(start, when)
        if change.kind == "changed":
            times[change.url].append(when)
    pages = changes = 0

    def rows() -> Iterator[tuple[str, float | None, str, float]]:
        nonlocal pages, changes
        for page in page_rows(db):
            if page.version:  # a page that was never seen is not one that never changed
                seconds = [round(when - start, 3) for when in sorted(times.get(page.url, ()))]
                pages, changes = pages + 1, changes + len(seconds)
                yield from ((page.url, second, page.host, page.weight) for second in seconds)
                if not seconds:
                    yield page.url, None, page.host, page.weight

    with gzip.GzipFile("", "wb", 6, file) if compress else nullcontext(file) as stream:
        text = io.TextIOWrapper(stream, "utf-8", newline="")
        write_csv(text, ("page", "time", "host", "weight"), rows())
        text.detach()
    return TraceSummary(pages, changes, start)
