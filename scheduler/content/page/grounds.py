"""What one reading of a page went by, and so what must stay for another to go the same way.

Code that decides what counts on a page looks at it through the functions here: `text_of` for a
node's words, `value_of` for an attribute that `rereading.meanings` lists as noted, and `is_less`
for the size of a large part. Whatever it looks at in another way has to be told to `rereading`.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from zlib import crc32

from selectolax.lexbor import LexborNode

KEY = re.compile(r"[\w/.:#-]*", re.ASCII)  # of a value: its start, which markup seldom escapes


@dataclass(slots=True)
class Grounds:
    """All that the choices of one reading rested on, apart from the page's structure."""

    examined: set[str] = field(default_factory=set)  # texts that were looked at, or taken out
    outside: str = ""  # text that neither counts nor was looked at
    values: set[int] = field(default_factory=set)  # `key_of` the attributes' values that were used
    parts: set[str] = field(default_factory=set)  # ids of the parts that a script may put in place
    slack: float = 2**31  # by so many characters the text may grow or shrink
    whole: bool = False  # the page was read as a tree, to the end
    room: int = 4_000_000  # for more examined text, which nested parts may repeat many times

    @property
    def are_known(self) -> bool:
        return self.whole and self.room >= 0


_current: ContextVar[Grounds | None] = ContextVar("grounds", default=None)
current_grounds = _current.get


@contextmanager
def noting_grounds() -> Iterator[Grounds]:
    token = _current.set(grounds := Grounds())
    try:
        yield grounds
    finally:
        _current.reset(token)


def text_of(node: LexborNode) -> str:
    text = node.text_lexbor()
    if (grounds := current_grounds()) and grounds.room >= 0 and text not in grounds.examined:
        grounds.examined.add(text)
        grounds.room -= len(text)
    return text


def note_text(node: LexborNode) -> None:
    if current_grounds():
        text_of(node)


def remove(node: LexborNode) -> None:
    note_text(node)
    node.decompose(recursive=False)


def value_of(node: LexborNode, attribute: str) -> str:
    value = node.attrs.get(attribute) or ""
    note_values((value,))
    return value


def note_values(values: Iterable[str | None]) -> None:
    if grounds := current_grounds():
        grounds.values.update(key_of(value or "") for value in values)


def key_of(value: str) -> int:
    return crc32(KEY.match(value)[0].encode())  # type: ignore[index]


def is_less(size: float, limit: float) -> bool:
    """An edit of one character may move the two by at most one against each other."""
    if grounds := current_grounds():
        grounds.slack = min(grounds.slack, abs(limit - size))
    return size < limit
