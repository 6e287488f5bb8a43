"""Rows of plain values, marshalled into one buffer.

That is a quarter of the size of tuples, and nothing for the garbage collector to walk.
"""

import marshal
from array import array
from typing import Any

_PLAIN = 2  # the marshal version without back-references, which is quicker and shorter here


class PackedRows:
    """A compact list of tuples of plain values.

    A row is overwritten in place. One that outgrows its slot gets a roomier one at the end.
    """

    def __init__(self) -> None:
        self._data = bytearray()
        self._start = array("q")
        self._room = array("I")

    def grow(self, count: int) -> None:
        for column in (self._start, self._room):
            column.frombytes(bytes(count * column.itemsize))

    def has(self, index: int) -> bool:
        return self._room[index] > 0 and self._data[self._start[index]] != 0

    def get(self, index: int) -> Any:
        start = self._start[index]
        return marshal.loads(self._data[start : start + self._room[index]])

    def put(self, index: int, row: tuple[Any, ...]) -> None:
        packed, room = marshal.dumps(row, _PLAIN), self._room[index]
        if len(packed) <= room:
            start = self._start[index]
            self._data[start : start + len(packed)] = packed
        else:
            # Growing by a quarter at least bounds the space that outgrown slots waste.
            self._start[index], self._room[index] = len(self._data), max(len(packed), room * 5 // 4)
            self._data += packed.ljust(self._room[index], b"\0")

    load = put

    def clear(self, index: int) -> None:
        if self._room[index]:
            self._data[self._start[index]] = 0  # no marshalled value begins with this
