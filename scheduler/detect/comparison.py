"""One good reply under examination, beside the copy that it is compared with."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar
from zlib import crc32

from xxhash import xxh3_128_digest

from scheduler.content.learning import skeleton
from scheduler.content.reading import Reading, Rules, read
from scheduler.detect.copy_state import Marks, Notes
from scheduler.detect.finding import Case, Errands
from scheduler.fetch.reply import Reply, http_date
from store.rows import Version

T = TypeVar("T")

GOOD_STATUSES = (200, 203)
_INLINE_SIZE = 48_000  # more is worked on in a thread
# The body is stored decoded and whole, so the headers that frame it no longer hold.
_UNSTORED = {"set-cookie", "set-cookie2", "content-encoding", "transfer-encoding", "content-length"}


async def work(size: int, function: Callable[[], T]) -> T:
    """Call `function` on something of `size` bytes without stalling the event loop."""
    return function() if size <= _INLINE_SIZE else await asyncio.to_thread(function)


async def read_body(body: bytes, content_type: str | None, rules: Rules) -> Reading:
    return await work(len(body), lambda: read(body, content_type, rules))


async def read_reply(reply: Reply, rules: Rules) -> Reading:
    return await read_body(reply.body, reply.headers.get("Content-Type"), rules)


async def digest_of(reading: Reading, notes: Notes) -> bytes:
    if not notes.masks and notes.order == "kept":
        return reading.fingerprint()
    return await work(len(reading.body), lambda: reading.fingerprint(notes.masks, notes.order))


def version_of(reply: Reply) -> Version:
    headers = [pair for pair in reply.headers.items() if pair[0].lower() not in _UNSTORED]
    content_type = reply.headers.get("Content-Type")
    if content_type is not None and not (content_type.isascii() and content_type.isprintable()):
        content_type = "".join(char for char in content_type if " " <= char <= "~")
    return Version(xxh3_128_digest(reply.body), reply.body, content_type, json.dumps(headers))


def size_of(reading: Reading) -> int:
    return min(len(reading.body if reading.text is None else reading.text), 2**32 - 1)


def heading_of(reading: Reading) -> int:
    return crc32(skeleton((reading.text or "")[:100].partition("\n")[0]).encode()) & 0xFFFF


@dataclass(slots=True)
class Inquiry:
    case: Case
    errands: Errands
    rules: Rules
    reply: Reply
    reading: Reading
    now: float
    marks: Marks
    _stored: list[tuple[Version, Reading] | None] = field(default_factory=list)

    async def stored(self) -> tuple[Version, Reading] | None:
        """The copy's current version, read from the database at most once."""
        if not self._stored:
            version = await self.errands.stored(self.case.arm, self.case.copy.version)
            self._stored.append(
                version
                and (version, await read_body(version.body, version.content_type, self.rules))
            )
        return self._stored[0]

    @property
    def streak(self) -> int:
        """How many good visits in a row, just before this one, found a change."""
        copy = self.case.copy
        return self.marks.streak if copy.changed_at == copy.checked_at else 0


def sent_at(version: Version) -> float | None:
    """When the server sent a stored version, by its own clock."""
    dates = (value for name, value in json.loads(version.headers) if name.lower() == "date")
    return http_date(next(dates, None))
