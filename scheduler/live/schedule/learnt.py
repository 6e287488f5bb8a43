"""Stores what the crawl has learnt, so that the next run need not learn it again.

A snapshot is the policy's runner as it stood, with the pages and hosts that its indexes meant. The
next run gives them the same indexes, and so goes on as if it had only paused. `replay.py` then
holds each page against its history. All calls here block.
"""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from math import inf
from pathlib import Path
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_hexdigest

from scheduler.core import packing
from scheduler.core.learning.columns import chunks
from scheduler.core.policy_runner import PolicyRunner
from scheduler.core.snapshot import Indexes
from scheduler.live.schedule.state import Schedule
from scheduler.units import MINUTE
from store.database import Database
from store.errors import StoreError
from store.rows import CRAWL_ARM
from store.run import learnt, loading
from store.run.learnt import SnapshotLabel
from store.run.writer import Writer

log = logging.getLogger("recrawl")

# What is packed means something only to the code that made it, so any edit makes a new version.
_SOURCE = [*sorted(Path(packing.__file__).parent.rglob("*.py")), Path(__file__)]
VERSION = xxh3_64_hexdigest(b"".join(file.read_bytes() for file in _SOURCE))

_WORTH_STORING = 0.1  # new visits for each page; fewer are sooner caught up with than stored
_REST = (10 * MINUTE, 200)  # between snapshots: seconds, and multiples of the last one's CPU time
_MOST_ROOM = 3  # pages in a snapshot for each that is wanted; the rest would only take memory
_OTHER_CYCLE = 2.0  # the factor beyond which history teaches more than a rescaled snapshot
_CLOCKS_APART = 60.0  # those of two workers
_FLUSH_WAIT = (5.0, 1e-5)  # seconds, and more for each page: a plan's estimates are ahead in line


class Learning(NamedTuple):
    """A policy's runner, and the database's ids for its pages and hosts."""

    runner: PolicyRunner
    page_ids: Indexes
    host_ids: Indexes
    cycle: float


class _AbandonedError(Exception):
    """The run has ended while a snapshot was being written."""


class LearningCache:
    """Reads and writes the snapshots of an ordinary crawl. An A/B test has none."""

    def __init__(self, db: Database, schedule: Schedule) -> None:
        self._db, self._schedule = db, schedule
        self._wanted = list(schedule.pages.arm_ids) == [CRAWL_ARM]
        self._history: str | None = None  # its version when this run began to learn
        self._stored_visits = 0
        self._rest_until = -inf

    def history_was_rewritten(self) -> bool:
        history = learnt.history_version(self._db)
        self._history = self._history or history
        return history != self._history

    def _version(self) -> str:
        return f"{VERSION} {self._schedule.planner.arms[0].runner.aim} {self._history}"

    def read(self, host_ids: Sequence[int] | None) -> Learning | None:
        """The snapshot that suits a run with these hosts, or with all, if there is one."""
        planner, clock, *_ = self._schedule
        if self.history_was_rewritten() or not self._wanted:
            return None
        room = _MOST_ROOM * loading.count_tracked(self._db, CRAWL_ARM, host_ids)
        wanted = SnapshotLabel(self._version(), clock.now() + _CLOCKS_APART, room, host_ids or ())
        try:
            with learnt.best_snapshot(self._db, wanted, any_hosts=host_ids is None) as pieces:
                found = Learning(*packing.unpack(pieces)) if pieces else None
        except (StoreError, ValueError) as error:
            log.info("what the crawl had learnt cannot be read, so it is relearnt from its history")
            log.debug("the cause: %s", error)
            return None
        suits = found and 1 / _OTHER_CYCLE <= planner.cycle / found.cycle <= _OTHER_CYCLE
        return found if suits else None

    def note_resumed(self) -> None:
        """What the planner now knows is stored already."""
        self._stored_visits = self._schedule.planner.arms[0].runner.visits_learnt

    def write_if_due(self, writer: Writer, abandoned: Callable[[], bool], *, last: bool) -> None:
        """On the policies' thread, so that nothing is learnt meanwhile."""
        planner, clock, pages, hosts, _ = self._schedule
        runner, now = planner.arms[0].runner, clock.now()
        count, news = len(runner.hosts_of_pages), runner.visits_learnt - self._stored_visits
        if not self._wanted or news <= _WORTH_STORING * count:
            return
        if not last and now < self._rest_until:
            return
        started, host_ids = time.thread_time(), hosts.ids[:]
        held = [one for one, notes in zip(host_ids, hosts.notes, strict=False) if notes.pages]
        page_ids = np.empty(count, np.int64)
        for part in chunks(count):  # in one go, the copy would hold up the event loop
            page_ids[part] = pages.page_ids[part.start : min(part.stop, count)]
        state = (runner, page_ids, np.array(host_ids), planner.cycle)
        try:
            pieces = _unless(abandoned, packing.pack(state))
        except TypeError as error:  # a policy of the user's own
            log.debug("each start has to relearn, since %s", error)
            self._wanted = False
            return
        try:
            # A host's part in a snapshot is of use only if its visits were stored.
            patience = _FLUSH_WAIT[0] + _FLUSH_WAIT[1] * count
            if not self.history_was_rewritten() and writer.flush(patience):
                label = SnapshotLabel(self._version(), now, count, held)
                learnt.write_snapshot(self._db, label, pieces)
                self._stored_visits += news
        except StoreError as error:
            log.warning("what was learnt is not stored, which slows the next start: %s", error)
        except _AbandonedError:
            return
        self._rest_until = now + max(_REST[0], _REST[1] * (time.thread_time() - started))


def _unless(abandoned: Callable[[], bool], pieces: Iterable[bytes]) -> Iterator[bytes]:
    for piece in pieces:
        if abandoned():
            raise _AbandonedError
        yield piece
