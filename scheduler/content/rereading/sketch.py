"""What is kept of one reading of a page, so that the next need only look at the differences."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

# Raise it whenever a field, or what the grounds of a reading hold, changes its meaning.
_FORMAT = 1
_START = struct.Struct("<BqIdII??")
_APART = b"\xff"  # which UTF-8 lacks


class Sketch(NamedTuple):
    """The text of one page under some rules, and what that text depends on."""

    rules: int
    titled: bool
    lines: str  # before any noise is masked
    text: str | None = None  # after that; None if it is the same
    recoded_from: str | None = None  # the content type, where the source is not the body's bytes
    head: int = 0  # its size
    chunks: Sequence[int] = ()  # the sizes of those after the head
    small: bool = False  # so its nesting was not looked at
    # The reading's grounds. The last two have single spaces.
    slack: float = 0.0
    values: Sequence[int] = ()
    parts: Sequence[str] = ()
    examined: str = ""
    outside: str = ""

    @property
    def compared(self) -> str:
        return self.lines if self.text is None else self.text

    def pack(self) -> bytes:
        numbers = (*self.chunks, *self.values)
        counts = len(self.chunks), len(self.values)
        start = _START.pack(
            _FORMAT, self.rules, self.head, self.slack, *counts, self.small, self.titled
        )
        optional = ("" if each is None else f"={each}" for each in (self.recoded_from, self.text))
        texts = (*optional, self.lines, self.examined, self.outside, *self.parts)
        packed = _APART.join([text.encode(errors="surrogatepass") for text in texts])
        return start + struct.pack(f"<{len(numbers)}I", *numbers) + packed

    @classmethod
    def unpack(cls, packed: bytes, rules: int) -> "Sketch | None":
        """None if it was made in another way, or under other rules."""
        if packed[0] != _FORMAT:
            return None
        _, made_under, head, slack, chunks, values, small, titled = _START.unpack_from(packed)
        if made_under != rules:
            return None
        numbers = struct.unpack_from(f"<{chunks + values}I", packed, _START.size)
        texts = packed[_START.size + 4 * len(numbers) :].split(_APART)
        recoded_from, text, lines, examined, outside, *parts = [
            each.decode(errors="surrogatepass") for each in texts
        ]
        return cls(
            rules=rules,
            titled=titled,
            lines=lines,
            text=text[1:] if text else None,
            recoded_from=recoded_from[1:] if recoded_from else None,
            head=head,
            chunks=numbers[:chunks],
            small=small,
            slack=slack,
            values=numbers[chunks:],
            parts=parts,
            examined=examined,
            outside=outside,
        )
