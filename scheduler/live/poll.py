"""How a run watches for what others store, which is most of what a slow crawl's CPU goes to."""

from collections.abc import Callable
from typing import Generic, TypeVar

from scheduler.live.threads import in_background
from store.database import Database

T = TypeVar("T")


class Poll(Generic[T]):
    """A query that is asked again and again. Its answer stands until something is committed."""

    def __init__(self, db: Database, query: Callable[[Database], T]) -> None:
        self._db, self._query = db, query
        self._last: tuple[object, T] | None = None

    async def answer(self) -> T:
        mark, last = self._db.commit_mark(), self._last
        if last is None or last[0] != mark:
            last = self._last = mark, await in_background(lambda: self._query(self._db))
        return last[1]
