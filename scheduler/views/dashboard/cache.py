"""Recent results, so that many open tabs cost the machine no more than one."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")

_MOST_ENTRIES = 64


class Cache:
    """Keeps recent results, so that readers cannot keep the database busy.

    A result is kept for `factor` times as long as it took to make, and at least `least` seconds.

    So a small crawl is always current, and a huge one takes a bounded share of a core.
    """

    def __init__(
        self, least: float, factor: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._least, self._factor, self._clock = least, factor, clock
        self._entries: dict[Hashable, tuple[float, Any]] = {}
        self._making = threading.RLock()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        entry = self._current(key)
        if entry is None:
            with self._making:
                entry = self._current(key) or self._make(key, make)
        value: T = entry[1]
        return value

    def _current(self, key: Hashable) -> tuple[float, Any] | None:
        entry = self._entries.get(key)
        return entry if entry and self._clock() < entry[0] else None

    def _make(self, key: Hashable, make: Callable[[], object]) -> tuple[float, Any]:
        started = self._clock()
        value = make()
        now = self._clock()
        if len(self._entries) >= _MOST_ENTRIES:
            self._entries.clear()
        entry = self._entries[key] = (now + max(self._least, self._factor * (now - started)), value)
        return entry
