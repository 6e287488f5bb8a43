"""Mark where blocks, rows and cells begin in the source, and make lines of the parser's text.

White space put before a tag moves nothing in the tree, and comes back in the parser's text. That
spares a walk over the nodes, which would cost more than the parse.
"""

import string
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scheduler.content.pieces import pieces

BREAK = "\f"
CELL = "\r"  # the parser makes line feeds of a source's own, so each one left is a mark
_ROW = "\f \t \t\f"
KEEP_BLANKS = str.maketrans({" ": "\x1f", "\t": "\x1c", "\n": BREAK})  # for preformatted text

_BLOCKS = (
    "p div li h1 h2 h3 h4 h5 h6 hr br dt dd dl ul ol pre section article aside address blockquote"
    " caption center details dialog summary fieldset figure footer form header main nav option"
    " title"
)
_NOTED = "aside iframe img input nav pre script style svg td template textarea time title"
_NOTED_ATTRIBUTES = "aria-controls colspan commandfor itemprop style target"  # by their ends
# UTF-8 has none of these bytes, so each can stand for a mark for a while.
_AT_BLOCK, _AT_CELL, _AT_ROW = b"\xff", b"\xfe", b"\xfd"
_AS_SPACES = bytes.maketrans(b"\f\r\v", _AT_BLOCK + _AT_CELL + _AT_ROW)
_AS_TEXT = bytes.maketrans(b"\x1f\x1c", b" \t")
_BASE = 37  # the characters of a name, and 0 for its end

_SYMBOLS = np.zeros(256, np.intp)
for _number, _char in enumerate(string.ascii_lowercase + string.digits, 1):
    _SYMBOLS[[ord(_char), ord(_char.upper())]] = _number


def _codes(source: NDArray[np.uint8], starts: NDArray[np.intp]) -> NDArray[np.intp]:
    """Three characters tell every block from every inline element."""
    first, second, third = (_SYMBOLS.take(source[at:].take(starts)) for at in range(3))
    return (first * _BASE + second) * _BASE + third * (second > 0)


def _code(name: str) -> int:
    return int(_codes(np.frombuffer(f"{name}  ".encode(), np.uint8), np.array([0]))[0])


_MARKS = np.full(2 * _BASE**3, ord("<"), np.uint8)  # of start tags, then of end tags
for _names, _mark in ((_BLOCKS, _AT_BLOCK), ("tr table", _AT_ROW)):
    for _name in _names.split():
        _MARKS[[_code(_name), _BASE**3 + _code(_name)]] = _mark[0]
_MARKS[[_code("td"), _code("th")]] = _AT_CELL[0]
_BITS = {name: 1 << place for place, name in enumerate(_NOTED.split())}
_BIT_OF_CODE = np.zeros(2 * _BASE**3, np.uint16)
for _name, _bit in _BITS.items():
    _BIT_OF_CODE[_code(_name)] = _bit
_ATTRIBUTE_BITS = {name: 1 << place for place, name in enumerate(_NOTED_ATTRIBUTES.split())}
_BIT_OF_ENDING = np.zeros(_BASE**3, np.uint8)
for _name, _bit in _ATTRIBUTE_BITS.items():
    _BIT_OF_ENDING[_code(_name[-3:])] = _bit


class MarkedSource(NamedTuple):
    """UTF-8 markup with its breaks marked, and which rarer tags and attributes it may hold."""

    source: bytes
    tags: int
    attributes: int

    def may_hold(self, name: str) -> bool:
        """Far quicker than a search of the tree for an element that is not there."""
        return bool(self.tags & _BITS[name])

    def may_set(self, attribute: str) -> bool:
        name = "target" if attribute.endswith("target") else attribute
        return bool(self.attributes & _ATTRIBUTE_BITS[name])


def mark_breaks(source: bytes) -> MarkedSource:
    marked, tags, attributes = [], 0, 0
    for piece in pieces(source, b"<"):
        padded = np.frombuffer(bytearray().join((piece, b"    ")), np.uint8)
        starts = (padded == ord("<")).nonzero()[0]
        ends = padded[1:].take(starts) == ord("/")
        codes = _codes(padded[1:], starts + ends) + ends * _BASE**3
        tags |= int(np.bitwise_or.reduce(_BIT_OF_CODE.take(codes)))
        endings = _codes(padded, (padded[3:] == ord("=")).nonzero()[0])
        attributes |= int(np.bitwise_or.reduce(_BIT_OF_ENDING.take(endings)))
        padded[starts] = _MARKS.take(codes)
        piece = padded[:-4].tobytes().replace(_AT_BLOCK, BREAK.encode() + b"<")
        marked.append(piece.replace(_AT_CELL, b"&#13;<").replace(_AT_ROW, _ROW.encode() + b"<"))
    return MarkedSource(b"".join(marked), tags, attributes)


def may_hold_the_same(one: bytes, other: bytes) -> bool:
    """Whether `mark_breaks` notes the same tags and attributes in both."""
    return _name_parts(one) == _name_parts(other) or mark_breaks(one)[1:] == mark_breaks(other)[1:]


def _name_parts(source: bytes) -> tuple[set[bytes], set[bytes]]:
    """All that the notes depend on. In a few tokens, this is found far sooner than they are."""
    starts, endings = source.split(b"<")[1:], source.split(b"=")[:-1]
    return {part[:4] for part in starts}, {part[-3:] for part in endings}


def lines_of(text: str) -> str:
    """A line for each block of marked text, and a tab before each cell but a row's first."""
    data = _as_seen(text).replace(b"\v", b" ").replace(_ROW.encode(), b"\v")
    data = b"".join(map(_collapsed, pieces(data.translate(_AS_SPACES), _AT_BLOCK)))
    rows = [row.rstrip(b"\t\n") for row in data.split(_AT_ROW) if row]
    data = b"\n".join([row.lstrip(b"\n").removeprefix(b"\t") for row in rows])
    text = data.translate(_AS_TEXT).decode()
    return "\n".join(filter(str.strip, text.split("\n")))


def within_a_line(text: str) -> str:
    """What `lines_of` makes of text that has no marks or other control characters."""
    return b" ".join(_as_seen(text).split()).decode()


def _as_seen(text: str) -> bytes:
    if not text.isascii():
        text = text.replace("\xa0", " ")
        for invisible in "\xad\u200b\ufeff":
            text = text.replace(invisible, "")
    return text.encode(errors="replace")


def _collapsed(data: bytes) -> bytes:
    data = b" ".join(data.split())
    for mark in (_AT_BLOCK, _AT_CELL, _AT_ROW):
        data = data.replace(b" " + mark, mark).replace(mark + b" ", mark)
    data = b"\n".join(filter(None, data.split(_AT_BLOCK))).replace(_AT_CELL, b"\t")
    return b"\n" + data.replace(b"\t\n", b"\t")  # a cell's first block starts where the cell does
