"""Turns what a policy has learnt into bytes and back, whatever its attributes are.

The first piece is JSON that describes the objects, and the others hold their arrays. Unlike a
pickle it names no function to call: it can make only plain values, and instances of this package's
classes. A class lists in `UNSAVED` the attributes that are to come back as None.
"""

import json
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

_PACKAGE = f"{__package__}."
_PIECE = 2**20  # bytes
_PLAIN = (type(None), bool, int, float, str)
_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_ARRAY_KINDS = "biufS"


def pack(value: object) -> Iterator[bytes]:
    """Nothing may change `value` until the last piece is taken. It is never copied whole.

    Raises TypeError at once if it holds something that cannot be packed.
    """
    describer = _Describer()
    tree = describer.describe(value)
    shapes = [(one.dtype.str, one.shape) for one in describer.arrays]
    return chain([json.dumps([tree, shapes]).encode()], _pieces_of(describer.arrays))


def _pieces_of(arrays: list[NDArray[Any]]) -> Iterator[bytes]:
    piece = bytearray()
    for array in arrays:
        rest = _bytes_of(np.ascontiguousarray(array))
        while rest:
            room = _PIECE - len(piece)
            piece += rest[:room]
            rest = rest[room:]
            if len(piece) == _PIECE:
                yield bytes(piece)
                piece.clear()
    if piece:
        yield bytes(piece)


def unpack(pieces: Iterable[bytes]) -> Any:
    """Raises ValueError for what `pack` did not give. No object is made before the last piece."""
    pieces = iter(pieces)
    try:
        tree, shapes = json.loads(next(pieces, b""))
        arrays = [np.empty(shape, _plain_dtype(dtype)) for dtype, shape in shapes]
        _fill(arrays, pieces)
        return _Builder(arrays).build(tree)
    except (TypeError, LookupError, AttributeError, MemoryError) as error:
        raise ValueError(repr(error)) from error


def _fill(arrays: list[NDArray[Any]], pieces: Iterator[bytes]) -> None:
    piece = memoryview(b"")
    for array in arrays:
        rest = _bytes_of(array)
        while rest:
            if not (piece := piece or memoryview(next(pieces, b""))):
                raise ValueError("it ends too soon")
            size = min(len(rest), len(piece))
            rest[:size] = piece[:size]
            rest, piece = rest[size:], piece[size:]
    if piece or any(pieces):
        raise ValueError("it goes on after its end")


def _bytes_of(array: NDArray[Any]) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _plain_dtype(name: str) -> np.dtype[Any]:
    if (dtype := np.dtype(name)).kind not in _ARRAY_KINDS:
        raise TypeError(f"an array of {dtype} cannot be packed")
    return dtype


def _own_class(module: str, name: str) -> Any:
    kind = vars(sys.modules[module]).get(name) if module.startswith(_PACKAGE) else None
    if not isinstance(kind, type) or kind.__module__ != module:
        raise TypeError(f"{module}.{name} cannot be packed")
    return kind


class _Describer:
    """Describes objects as JSON, and collects their arrays. Each is numbered when first met."""

    def __init__(self) -> None:
        self.arrays: list[NDArray[Any]] = []
        self._met: dict[int, tuple[int, object]] = {}  # held, so that no id is used again

    def describe(self, value: Any) -> Any:
        kind = type(value)
        if kind in _PLAIN:
            return value
        if isinstance(value, np.generic):
            return ["number", value.dtype.str, value.item()]
        if id(value) in self._met:
            return ["same", self._met[id(value)][0]]
        self._met[id(value)] = len(self._met), value
        if kind is np.ndarray:
            _plain_dtype(value.dtype.str)
            turned = bool(value.flags.fnc)  # the layout decides the order of sums, and so rounding
            self.arrays.append(value.T if turned else value)
            return ["array", len(self.arrays) - 1, turned]
        if kind is dict:
            return ["dict", *([self.describe(k), self.describe(v)] for k, v in value.items())]
        if kind in _COLLECTIONS.values():
            return [kind.__name__, *map(self.describe, value)]
        name = kind.__module__, kind.__name__
        _own_class(*name)
        if isinstance(value, tuple):
            return ["record", name, *map(self.describe, value)]
        state: Any = object.__getstate__(value)
        plain, slots = state if isinstance(state, tuple) else (state, {})
        attributes = (plain or {}) | slots | dict.fromkeys(getattr(kind, "UNSAVED", ()))
        return ["object", name, {key: self.describe(one) for key, one in attributes.items()}]


class _Builder:
    """Makes the objects that a `_Describer` met, in the same order."""

    def __init__(self, arrays: list[NDArray[Any]]) -> None:
        self._arrays = arrays
        self._made: list[Any] = []

    def build(self, node: Any) -> Any:
        if type(node) in _PLAIN:
            return node
        what, *parts = node
        if what == "number":
            return _plain_dtype(parts[0]).type(parts[1])
        if what == "same":
            return self._made[parts[0]]
        number = len(self._made)
        self._made.append(None)
        made: Any
        if what == "array":
            made = self._arrays[parts[0]].T if parts[1] else self._arrays[parts[0]]
        elif what == "dict":
            made = {self.build(key): self.build(value) for key, value in parts}
        elif what == "record":
            made = _own_class(*parts[0])._make(map(self.build, parts[1:]))
        elif what == "object":
            made = self._made[number] = object.__new__(_own_class(*parts[0]))
            for key, value in parts[1].items():
                object.__setattr__(made, key, self.build(value))
        else:
            made = _COLLECTIONS[what](map(self.build, parts))
        self._made[number] = made
        return made
