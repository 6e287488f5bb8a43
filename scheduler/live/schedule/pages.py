"""The pages and copies of a run, in memory.

A `page` is the planner's index, and a `page_id` the database's. Bodies are not held here, so a
visit that needs the stored one reads it from the database.
"""

from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np

from scheduler.core.snapshot import Indexes
from scheduler.live.schedule.packed_rows import PackedRows
from scheduler.rules import RuleBook
from store.rows import Copy, Page

ABSENT = -1


class PageTable:
    """Each page's row and each arm's copy of it, by the planner's index."""

    def __init__(self, arm_ids: Sequence[int], rules: RuleBook) -> None:
        self.rules = rules
        self.arm_ids = arm_ids  # the database's, for each of the planner's arms
        self.page_ids = array("q")
        self._index = array("i")  # by page id
        self._pages = PackedRows()
        self._copies = [PackedRows() for _ in arm_ids]

    def index(self, page_id: int) -> int:
        return self._index[page_id] if page_id < len(self._index) else ABSENT

    def index_table(self) -> Indexes:
        return np.array(self._index, np.int64)

    def append(self, page_ids: Sequence[int]) -> None:
        self._index.extend(array("i", [ABSENT]) * (max(page_ids) + 1 - len(self._index)))
        for page, page_id in enumerate(page_ids, len(self.page_ids)):
            self._index[page_id] = page
        self.page_ids.extend(page_ids)
        for column in (self._pages, *self._copies):
            column.grow(len(page_ids))

    def page(self, page: int) -> Page:
        return Page._make(self._pages.get(page))

    def copy(self, arm: int, page: int) -> Copy:
        return Copy._make(self._copies[arm].get(page))

    def has_copy(self, arm: int, page: int) -> bool:
        return self._copies[arm].has(page)

    def put_page(self, page: int, row: tuple[Any, ...]) -> None:
        self._pages.put(page, row)

    def put_copy(self, arm: int, page: int, row: tuple[Any, ...]) -> None:
        self._copies[arm].put(page, tuple(row))

    def forget(self, page: int) -> None:
        """Another worker may change these rows, so they must be read again before use."""
        for column in (self._pages, *self._copies):
            column.clear(page)
