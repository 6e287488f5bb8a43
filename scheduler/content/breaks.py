"""Mark where blocks and table cells begin and end, in the source.

White space put before a tag moves nothing in the tree, and comes back in the parser's text. That
spares a walk over the nodes, which would cost more than the parse.
"""

import string

import numpy as np
from numpy.typing import NDArray

BREAK = "\f"

_BLOCKS = (
    "p div li h1 h2 h3 h4 h5 h6 hr br tr dt dd dl ul ol pre table section article aside address"
    " blockquote caption center details summary fieldset figure footer form header main nav option"
    " title"
)
_BLOCK, _CELL = b"\xff", b"\xfe"  # UTF-8 has neither, so each can stand for a "<" for a while
_BASE = 37  # the characters of a name, and 0 for its end

_SYMBOLS = np.zeros(256, np.intp)
for _number, _char in enumerate(string.ascii_lowercase + string.digits, 1):
    _SYMBOLS[[ord(_char), ord(_char.upper())]] = _number


def _codes(source: NDArray[np.uint8], starts: NDArray[np.intp]) -> NDArray[np.intp]:
    """Three characters tell every block from every inline element."""
    first, second, third = (_SYMBOLS.take(source[at:].take(starts)) for at in range(3))
    return (first * _BASE + second) * _BASE + third * (second > 0)


_MARKS = np.full(_BASE**3, ord("<"), np.uint8)
for _names, _mark in ((_BLOCKS, _BLOCK), ("td th", _CELL)):
    for _name in _names.split():
        _MARKS[_codes(np.frombuffer(f"{_name}  ".encode(), np.uint8), np.array([0]))] = _mark[0]


def mark_breaks(source: bytes) -> bytes:
    """UTF-8 `source`, with `BREAK` before the tags of blocks and a space before those of cells."""
    padded = np.frombuffer(bytearray().join((source, b"    ")), np.uint8)
    tags = (padded == ord("<")).nonzero()[0]
    names = tags + 1
    names += padded.take(names) == ord("/")
    padded[tags] = _MARKS.take(_codes(padded, names))
    return padded[:-4].tobytes().replace(_BLOCK, BREAK.encode() + b"<").replace(_CELL, b" <")
