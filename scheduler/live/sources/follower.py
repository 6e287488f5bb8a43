"""Following a crawl's sitemaps, feeds and sites while it runs.

A source's first read is free, and as quick as politeness allows. After it, the sources take turns
at single requests, spaced so that together they never use more than a share of the budget.
"""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable
from math import inf

from scheduler.live.sources.reader import SourceReader
from scheduler.live.visit.gateway import Gateway
from store.database import Database
from store.errors import TransientStoreError
from store.sources import SourceEditedError, load_source, read_times

BUDGET_SHARE = 0.1
_AT_ONCE = 16
_LOOK_EVERY = 1.0  # for sources that were added, edited or removed
_SHORTEST_SLEEP = 0.02


async def follow_sources(
    db: Database, gateway: Gateway, first_reads_done: asyncio.Event, budget: Callable[[], float]
) -> None:
    """Runs until cancelled. The event is set once every source has been read, or has failed."""
    await _SourceFollower(db, gateway, budget).run(first_reads_done)


class _SourceFollower:
    """Decides which source is read next, within the sources' share of the budget."""

    def __init__(self, db: Database, gateway: Gateway, budget: Callable[[], float]) -> None:
        self._db, self._gateway, self._budget = db, gateway, budget
        # A source is waiting in one of these two, the longest wait first, or else is being read.
        self._new: OrderedDict[int, SourceReader] = OrderedDict()
        self._known: OrderedDict[int, SourceReader] = OrderedDict()
        self._reading: dict[asyncio.Task[None], SourceReader] = {}
        self._parsing = asyncio.Lock()
        self._last_paid = -inf

    async def run(self, first_reads_done: asyncio.Event) -> None:
        looked_at = -inf
        try:
            while True:
                if time.monotonic() >= looked_at + _LOOK_EVERY:
                    try:
                        await self._look_for_edits()
                    except TransientStoreError:
                        await asyncio.sleep(_LOOK_EVERY)
                        continue
                    looked_at = time.monotonic()
                while self._new and len(self._reading) < _AT_ONCE:
                    self._start(self._new.popitem(last=False)[1])
                if not any(reader.on_first_read for reader in self._reading.values()):
                    first_reads_done.set()
                await self._collect(min(max(self._start_reread(), _SHORTEST_SLEEP), _LOOK_EVERY))
        finally:
            for task in self._reading:
                task.cancel()
            await asyncio.gather(*self._reading, return_exceptions=True)

    async def _look_for_edits(self) -> None:
        times = await asyncio.to_thread(read_times, self._db)
        for source_id in [i for i in self._new if i not in times]:
            del self._new[source_id]
        for source_id in [i for i in self._known if times.get(i) is None]:
            del self._known[source_id]  # removed, or to be read afresh
        busy = {reader.source.id for reader in self._reading.values()}
        for source_id in sorted(times.keys() - self._new.keys() - self._known.keys() - busy):
            if source := await asyncio.to_thread(load_source, self._db, source_id):
                self._last_paid = max(self._last_paid, min(source.read_at or -inf, time.time()))
                self._wait(SourceReader(self._db, self._gateway, source, self._parsing))

    def _start_reread(self) -> float:
        """Start one if the share allows it. Returns the time until it is worth asking again."""
        now, rate = time.time(), BUDGET_SHARE * self._budget()
        if rate <= 0 or len(self._reading) >= 2 * _AT_ONCE:
            return inf
        self._last_paid = min(self._last_paid, now)  # the clock may have been set back
        if (wait := self._last_paid + 1 / rate - now) > 0:
            return wait
        soonest = inf
        for source_id, reader in self._known.items():
            if (due := reader.due()) <= now:
                self._start(self._known.pop(source_id))
                self._last_paid = now
                return 1 / rate
            soonest = min(soonest, due)
        return soonest - now

    def _start(self, reader: SourceReader) -> None:
        self._reading[asyncio.create_task(reader.read_next())] = reader

    def _wait(self, reader: SourceReader) -> None:
        (self._new if reader.on_first_read else self._known)[reader.source.id] = reader

    async def _collect(self, timeout: float) -> None:
        if not self._reading:
            await asyncio.sleep(timeout)
            return
        done, _ = await asyncio.wait(
            self._reading, timeout=timeout, return_when=asyncio.FIRST_COMPLETED
        )
        for task in done:
            reader = self._reading.pop(task)
            try:
                task.result()
            except (SourceEditedError, TransientStoreError):
                continue  # the next look loads it again, if it is still there
            self._wait(reader)
