"""The pages and copies of a run.

A `page` is the planner's index, and a `page_id` the database's. Bodies are not held here, so a
visit that needs the stored one reads it from the database.
"""

from array import array
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scheduler.core.snapshot import Indexes
from scheduler.live.schedule.packed_rows import PackedRows
from scheduler.rules import RuleBook
from store.rows import Copy, Page
from store.run.sound_copies import copy_row, page_row
from store.run.writer import Writer

ABSENT = -1

_MOST_HELD = 100_000  # pages
_WRITTEN_AT_ONCE = 2000

Row = tuple[Any, ...]


class PageTable:
    """Each page's row and each arm's copy of it, by the planner's index.

    Given the `writer` of an SQLite database, it reads rows when they are first needed, and holds
    only the first pages' in memory. A server is too far away for that, so there it holds all.
    """

    def __init__(
        self, arm_ids: Sequence[int], rules: RuleBook, writer: Writer | None = None
    ) -> None:
        self.rules = rules
        self.arm_ids = arm_ids  # the database's, for each of the planner's arms
        self.page_ids = array("q")
        self._index = array("i")  # by page id
        self._loaded = [bytearray() for _ in arm_ids]
        self._pages: PackedRows | _StoredRows = PackedRows()
        self._copies: list[PackedRows | _StoredRows] = [PackedRows() for _ in arm_ids]
        self.reads_on_demand = bool(writer and writer.db.is_sqlite)
        if writer and self.reads_on_demand:
            stored = partial(_StoredRows, writer, self.page_ids)
            self._pages = stored(partial(page_row, writer.db))
            self._copies = [stored(partial(copy_row, writer.db, arm_id)) for arm_id in arm_ids]

    def index(self, page_id: int) -> int:
        return self._index[page_id] if page_id < len(self._index) else ABSENT

    def indexes(self, page_ids: Indexes) -> Indexes:
        known, pages = page_ids < len(self._index), np.full(len(page_ids), ABSENT)
        pages[known] = np.asarray(self._index)[page_ids[known]]
        return pages

    def index_table(self) -> NDArray[np.int32]:
        return np.array(self._index)

    def append(self, page_ids: Sequence[int] | Indexes) -> None:
        ids, start = np.asarray(page_ids, np.int64), len(self.page_ids)
        self._index.extend(array("i", [ABSENT]) * (int(ids.max(initial=0)) + 1 - len(self._index)))
        np.asarray(self._index)[ids] = np.arange(start, start + len(ids), dtype=np.int32)
        self.page_ids.frombytes(ids.tobytes())
        for loaded in self._loaded:
            loaded.extend(bytes(len(ids)))
        for column in (self._pages, *self._copies):
            column.grow(len(ids))

    def page(self, page: int) -> Page:
        return Page._make(self._pages.get(page))

    def copy(self, arm: int, page: int) -> Copy:
        return Copy._make(self._copies[arm].get(page))

    def has_copy(self, arm: int, page: int) -> bool:
        return bool(self._loaded[arm][page])

    def load_page(self, page: int, row: Row) -> None:
        """A row as the database has it."""
        self._pages.load(page, row)

    def load_copy(self, arm: int, page: int, row: Row) -> None:
        self._loaded[arm][page] = True
        self._copies[arm].load(page, row)

    def load_on_demand(self, arm: int, pages: Indexes) -> None:
        np.asarray(self._loaded[arm])[pages] = True

    def put_copy(self, arm: int, page: int, row: Row) -> None:
        """A row that is about to be submitted to the writer."""
        self._copies[arm].put(page, tuple(row))

    def forget(self, page: int) -> None:
        """Another worker may change these rows, so they must be loaded again before use."""
        for loaded in self._loaded:
            loaded[page] = False
        for column in (self._pages, *self._copies):
            column.clear(page)


class _StoredRows:
    """Rows that are read from the database, unless they are held or may not be stored yet."""

    def __init__(self, writer: Writer, page_ids: Sequence[int], read: Callable[[int], Row]) -> None:
        self._writer, self._page_ids, self._read = writer, page_ids, read
        self._held, self._room = PackedRows(), 0
        self._latest: dict[int, Row] = {}
        self._earlier: dict[int, Row] = {}  # all among the writer's first `_submitted` items
        self._submitted = 0

    def grow(self, count: int) -> None:
        self._held.grow(count := min(count, _MOST_HELD - self._room))
        self._room += count

    def get(self, page: int) -> Any:
        if page < self._room and self._held.has(page):
            return self._held.get(page)
        if row := self._latest.get(page) or self._earlier.get(page):
            return row
        self.load(page, row := self._read(self._page_ids[page]))
        return row

    def load(self, page: int, row: Row) -> None:
        if page < self._room:
            self._held.put(page, row)

    def clear(self, page: int) -> None:
        if page < self._room:
            self._held.clear(page)

    def put(self, page: int, row: Row) -> None:
        if page < self._room:
            self._held.put(page, row)
            return
        if len(self._latest) >= _WRITTEN_AT_ONCE:
            submitted, stored = self._writer.progress
            if stored >= self._submitted:
                self._earlier, self._latest, self._submitted = self._latest, {}, submitted
        self._latest[page] = row
