"""Importing crawl logs: store their fetches, then learn from all that is not yet learnt.

Both steps commit in parts and can be repeated, so the same command finishes what a kill cut short.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from scheduler.core.learning.from_log import fresh_time, rates_from
from scheduler.core.snapshot import Evidence
from scheduler.inputs.crawl_log import LogReader
from scheduler.inputs.text_files import FileName
from scheduler.one_thread import one_blas_thread
from scheduler.results.stored import StoredCrawl
from scheduler.results.values import finite
from store.database import Database
from store.logs import table
from store.logs.fetches import Fetches

_PAGES_LEARNT_TOGETHER, _FETCHES_LEARNT_TOGETHER = 20_000, 1_000_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Imported:
    """How many of a log's rows were new, known or rejected, and how many pages they added."""

    imported: int
    known: int  # or older than the fetches that are kept of their page
    rejected: int
    added: int  # pages
    problems: tuple[str, ...]  # why rows were rejected


def import_logs(
    crawl: StoredCrawl, logs: Sequence[FileName], on_progress: Callable[[str], None] | None = None
) -> Imported:
    """Creates the database, unless there is nothing to import."""
    tell, now = on_progress or (lambda _: None), time.time()
    reader, imported, added = LogReader(now), 0, 0
    for batch in reader.batches(logs):
        tell(f"Storing {reader.rows:,} rows")
        merged = table.merge_fetches(crawl.open(create=True), *batch, now)
        imported, added = imported + merged.fetches, added + merged.pages
        del batch
    groups = table.pages_to_learn(crawl.db, _PAGES_LEARNT_TOGETHER, _FETCHES_LEARNT_TOGETHER)
    with one_blas_thread():
        for done, page_ids in enumerate(groups):
            tell(f"Learning: {done / len(groups):.0%}")
            _learn(crawl.db, page_ids)
    return Imported(
        imported=imported,
        known=reader.rows - imported,
        rejected=reader.rejected,
        added=added,
        problems=tuple(reader.messages()),
    )


def _learn(db: Database, page_ids: list[int]) -> None:
    pages = table.logged_pages(db, page_ids)
    count = len(pages)
    fetches = Fetches.unpack(range(count), [page.fetches for page in pages])
    evidence = Evidence(*fetches.evidence())
    host = np.unique([page.host_id for page in pages], return_inverse=True)[1]
    rate = rates_from(evidence, host, [page.url for page in pages])
    requests, times = np.bincount(fetches.page), fetches.rows["time"]
    columns = (
        requests,
        times[requests.cumsum() - requests],
        times[requests.cumsum() - 1],
        np.bincount(evidence.page, minlength=count),
        np.bincount(evidence.page[evidence.changed], minlength=count),
        np.bincount(evidence.page, evidence.gap, count),
        fresh_time(evidence, rate),
    )
    rate[~np.isin(np.arange(count), fetches.living_pages())] = np.nan
    rows = zip(*(column.tolist() for column in columns), map(finite, rate.tolist()), strict=True)
    table.store_figures(db, list(zip(pages, map(table.LogFigures._make, rows), strict=True)))
