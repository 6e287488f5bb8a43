"""What tests of some pages have shown about noise, which spares other pages the test.

A host's notes count the pages on which a pattern proved to be noise, and those on which it proved
to be content. A mask is never applied to a whole host: each page takes it up for itself.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from typing import Any
from weakref import WeakValueDictionary
from zlib import crc32

from scheduler.content.masks import Mask
from scheduler.detect.finding import Errands, HostMemory

_VOTES = 2  # pages that must agree before the host's other pages go untested
_FIRST_TESTS = 2  # after so many, only differences that look like noise are tested
_REMEMBERED = 32


class Shared:
    """What all the visits of one run have in common."""

    def __init__(self) -> None:
        self.masks: deque[Mask] = deque(maxlen=_REMEMBERED)  # lately learnt, on any host
        self._locks: WeakValueDictionary[tuple[str, ...], asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def in_turn(
        self, question: tuple[str, ...], patience: float, errands: Errands
    ) -> AsyncIterator[None]:
        """Pages that raise the same question ask it in turn, so that few need to ask.

        A page that waits is not being visited, so none waits longer than `patience`. It gives up
        its connection meanwhile, since the page that it waits for may need that.
        """
        lock, held = self._locks.setdefault(question, asyncio.Lock()), False
        try:
            with suppress(TimeoutError), errands.waiting() if lock.locked() else nullcontext():
                async with asyncio.timeout(patience):
                    held = await lock.acquire()
            yield
        finally:
            if held:
                lock.release()

    def found_noise(self, host: HostMemory, masks: Sequence[Mask]) -> None:
        for mask in masks:
            if mask.shape == "token" or any(map(str.isalpha, mask.before + mask.after)):
                _vote(host, mask)  # on another page, a bare number or time may be anything
                if mask not in self.masks:
                    self.masks.append(mask)


def key(mask: Mask) -> str:
    """Names a place in a template, whatever the shape of its value."""
    return f"{crc32(f'{mask.before}|{mask.after}'.encode()):08x}"


def is_young(host: HostMemory) -> bool:
    return bool(host.notes.get("tests", 0) < _FIRST_TESTS)


def is_content(host: HostMemory, keys: Sequence[str]) -> bool:
    return all(host.notes.get("content", {}).get(each, 0) >= _VOTES for each in keys)


def noise(host: HostMemory, *, sure: bool = True) -> list[Mask]:
    """The host's noise, less what has proved to be content about as often."""
    real, least = host.notes.get("content", {}), _VOTES if sure else 1
    known = ((Mask(*row[1:]), row[0]) for row in host.notes.get("noise", ()))
    return [mask for mask, votes in known if votes - real.get(key(mask), 0) >= least]


def found_content(host: HostMemory, keys: Sequence[str]) -> None:
    for each in keys:
        real: dict[str, int] = host.notes.setdefault("content", {})
        if each not in real and len(real) >= _REMEMBERED:
            del real[min(real, key=real.__getitem__)]
        real[each] = min(real.get(each, 0) + 1, _VOTES)
    tested(host)


def tested(host: HostMemory) -> None:
    host.notes["tests"] = min(host.notes.get("tests", 0) + 1, _FIRST_TESTS)
    host.dirty = True


def _vote(host: HostMemory, mask: Mask) -> None:
    rows: list[list[Any]] = host.notes.setdefault("noise", [])
    row = next((row for row in rows if Mask(*row[1:]) == mask), None)
    if row is None:
        if len(rows) >= _REMEMBERED:
            rows.remove(min(rows, key=lambda row: row[0]))
        rows.append([1, *mask])
    else:
        row[0] += 1
    host.dirty = True
