"""The one thread that stores a run's results, many to a transaction."""

import logging
import threading
import time
import uuid
from collections import Counter, deque
from collections.abc import Iterable
from typing import Self

from sqlalchemy import Connection

from store import bodies
from store.cluster.fence import Epochs, Fence, admit
from store.database import Database
from store.errors import StoreError, TransientStoreError
from store.rows import Version
from store.run import retention
from store.run.batch import Item, WriteBatch, pack_bodies, record_of
from store.run.retention import Retention
from store.run.sketches import store_sketches
from store.running import DATABASE_TIME
from store.schema import batches

log = logging.getLogger("recrawl.store")

_QUEUE_ITEMS = 20_000
_QUEUE_BYTES = 64_000_000
_BATCH_ITEMS = 4000
_BATCH_BYTES = 16_000_000
_PERIODS_BETWEEN_MERGES = 60
_RETRY_WAIT = 0.25
# Larger batches are cheaper for each visit, so a crawl of over 250 a second gathers for longer.
_GATHER_FOR_A_VISIT, _LONGEST_GATHER = 0.004, 1.0
_MARK_LIFETIME = 30 * 86400.0
_NO_EPOCHS: Epochs = {}

_Stamped = tuple[Item, Epochs]


class Writer:
    """Stores a run's results on a thread of its own.

    Items are stored in the order of their submission, each exactly once or not at all.
    While the database is away, the writer keeps its queue and tries again. With a `fence`, what
    concerns a host is stored only if the lease under which it was submitted still stands.
    """

    def __init__(
        self,
        db: Database,
        keep: Retention | None = None,
        *,
        fence: Fence | None = None,
        gather: float = 0.15,
    ) -> None:
        self.failure: StoreError | None = None  # once set, nothing more is stored
        self.trouble: StoreError | None = None  # why the current batch is being tried again
        self.fence = fence
        self.db = db
        self.keep = keep or Retention()
        self._gather, self._last_visits = gather, 0
        self._compressor = bodies.Compressor()
        self._name = uuid.uuid4().hex
        self._batch_number = 0
        self._periods_since_merge: Counter[int] = Counter()

        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._queue: deque[_Stamped] = deque()
        self._queued_versions: dict[tuple[int, int, int], Version] = {}
        self._submitted = self._done = self._awaited = self._bytes = 0
        self._closing = False
        self._thread = threading.Thread(target=self._run, name="recrawl-writer", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def full(self) -> bool:
        """Start no fetch while this is true. What is in flight may still be submitted."""
        return self._submitted - self._done >= _QUEUE_ITEMS or self._bytes >= _QUEUE_BYTES

    @property
    def progress(self) -> tuple[int, int]:
        """How many items have been submitted, and how many of them are stored."""
        return self._submitted, self._done

    def submit(self, item: Item) -> None:
        """Never blocks."""
        with self._lock:
            self._enqueue(item)

    def submit_all(self, items: Iterable[Item]) -> None:
        with self._lock:
            for item in items:
                self._enqueue(item)

    def read_version(
        self, arm: int, page_id: int, number: int, *, inline: bool = False
    ) -> Version | None:
        """A version, whether it is stored or still queued. Blocks."""
        queued = self._queued_versions.get((arm, page_id, number))
        return queued or bodies.read_version(self.db, arm, page_id, number, inline=inline)

    def flush(self, timeout: float | None = None) -> bool:
        """Wait until all that was submitted is stored. False if the time ran out first."""
        with self._lock:
            goal = self._awaited = self._submitted
            self._changed.notify_all()
            done = self._changed.wait_for(lambda: self._done >= goal or bool(self.failure), timeout)
        if self.failure:
            raise self.failure
        return done

    def close(self, patience: float = 20.0) -> None:
        """Store the rest and end. Gives up after `patience` seconds in which nothing is stored."""
        with self._lock:
            self._closing = True
            self._changed.notify_all()
        while self._thread.is_alive() and not self.failure:
            done = self._done
            self._thread.join(patience)
            if self._thread.is_alive() and self._done == done:
                self._fail(self._unsaved(f"{self.db.name} does not answer"))
        if self.failure:
            raise self.failure

    def _enqueue(self, item: Item) -> None:
        if self._closing and not self.failure:
            raise StoreError("the writer is closed")
        self._queue.append((item, self.fence.epochs if self.fence else _NO_EPOCHS))
        self._submitted += 1
        if (record := record_of(item)) and record.version:
            self._queued_versions[record.arm, record.page_id, record.copy.version] = record.version
        self._bytes += _size_of(item)
        if len(self._queue) == 1:
            self._changed.notify_all()

    def _run(self) -> None:
        try:
            while stamped := self._take():
                self._store_patiently(stamped)
                self._forget(stamped)
                self.db.trim_log()
        except StoreError as error:
            self._fail(error)
        except Exception as error:
            failure = StoreError(f"writing to {self.db.name} failed: {error!r}")
            failure.__cause__ = error
            self._fail(failure)

    def _take(self) -> list[_Stamped]:
        """The next batch; empty at the end."""
        with self._lock:
            self._changed.wait_for(lambda: self._queue or self._closing)
            busy = min(_GATHER_FOR_A_VISIT * self._last_visits, _LONGEST_GATHER)
            self._changed.wait_for(self._is_pressed, max(self._gather, busy))
        taken: list[_Stamped] = []
        size = 0
        while self._queue and len(taken) < _BATCH_ITEMS and size < _BATCH_BYTES:
            taken.append(self._queue.popleft())
            size += _size_of(taken[-1][0])
        return taken

    def _is_pressed(self) -> bool:
        backlog = len(self._queue) >= _BATCH_ITEMS or self._bytes >= _BATCH_BYTES
        return backlog or self._closing or self._awaited > self._done

    def _store_patiently(self, stamped: list[_Stamped]) -> None:
        packed = pack_bodies((item for item, _ in stamped), self._compressor)
        self._batch_number += 1
        while not self.failure:
            try:
                lost = self.db.write_retrying(lambda c: self._store(c, stamped, packed))
            except TransientStoreError as error:
                if self._closing:
                    raise self._unsaved(str(error).partition(";")[0]) from error
                if not self.trouble:
                    log.warning("results wait in memory: %s", error)
                self.trouble = error
                time.sleep(_RETRY_WAIT)
                continue
            if self.trouble:
                log.info("%s is taking results again", self.db.name)
            self.trouble = None
            if lost and self.fence:
                self.fence.on_refusal(lost)
            return
        raise self.failure

    def _store(
        self, connection: Connection, stamped: list[_Stamped], packed: dict[bytes, bytes]
    ) -> Epochs:
        """Returns the leases found lost."""
        if not self.db.is_sqlite and not self._mark_batch(connection):
            return {}
        items, lost = admit(connection, stamped) if self.fence else ([i for i, _ in stamped], {})
        batch = WriteBatch(items)
        self._last_visits = len(batch.records)
        for period in batch.periods:
            if self._periods_since_merge[period.arm] % _PERIODS_BETWEEN_MERGES == 0:
                retention.merge_periods(connection, period.arm)
            self._periods_since_merge[period.arm] += 1
        store_sketches(connection, batch.records)
        batch.store(connection, packed, self.keep)
        return lost

    def _mark_batch(self, connection: Connection) -> bool:
        """False if an earlier try committed this batch, and only the server's answer was lost."""
        if self._batch_number == 1:
            connection.execute(
                batches.delete().where(batches.c.time < DATABASE_TIME - _MARK_LIFETIME)
            )
        values = {"number": self._batch_number, "time": DATABASE_TIME}
        mark = self.db.upsert(batches).values(writer=self._name, **values)
        mark = mark.on_conflict_do_update(
            index_elements=[batches.c.writer],
            set_=values,
            where=batches.c.number < self._batch_number,
        )
        return connection.execute(mark.returning(batches.c.number)).first() is not None

    def _forget(self, stamped: list[_Stamped]) -> None:
        with self._lock:
            for item, _ in stamped:
                if (record := record_of(item)) and record.version:
                    key = record.arm, record.page_id, record.copy.version
                    self._queued_versions.pop(key, None)
                self._bytes -= _size_of(item)
            self._done += len(stamped)
            self._changed.notify_all()

    def _unsaved(self, cause: str) -> StoreError:
        return StoreError(f"{cause}; the last visits were not stored, and will be made again")

    def _fail(self, error: StoreError) -> None:
        with self._lock:
            self.failure = self.failure or error
            self._changed.notify_all()


def _size_of(item: Item) -> int:
    if (record := record_of(item)) is None:
        return 0
    size, sketch = len(record.version.body) if record.version else 0, record.sketch
    return size + len(sketch.data) + len(sketch.body or b"") if sketch else size
