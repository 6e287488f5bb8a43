"""Work on long text a piece at a time.

One call into C holds the interpreter's lock until it returns, even in a thread, and so would stall
the event loop.
"""

from collections.abc import Iterator
from typing import AnyStr

_SIZE = 200_000


def pieces(text: AnyStr, boundary: AnyStr) -> Iterator[AnyStr]:
    """Cut `text`, only ever just before `boundary`."""
    start = 0
    while (end := text.find(boundary, start + _SIZE)) >= 0:
        yield text[start:end]
        start = end
    yield text[start:]
