"""One reply that brought a page, beside the copy that it is compared with."""

import json
from collections.abc import Callable
from functools import partial
from typing import TypeVar
from zlib import adler32, crc32

from multidict import CIMultiDict
from xxhash import xxh3_128_digest

from scheduler.content.head import forwarding_target
from scheduler.content.noise.differences import skeleton
from scheduler.content.pdf_text import AS_TEXT, is_pdf
from scheduler.content.reading import CompareRules, Reading, is_html, read
from scheduler.content.rereading.reread import recalled, reread
from scheduler.content.rereading.sketch import Sketch
from scheduler.content.session_ids import without_session
from scheduler.detect import short_way
from scheduler.detect.copy_state import NO_DIGEST, CopyNotes, Fingerprint
from scheduler.detect.interface import INLINE_SIZE, HeldCopy, JudgeIO
from scheduler.errors import UnreadableError
from scheduler.fetch.reply import Reply, http_date
from store.rows import Version

T = TypeVar("T")

GOOD_STATUSES = (200, 203)
MAX_VERSIONS = 6


class ReplyComparison:
    """A reply and a copy, which it keeps read under the same rules and the same learnt noise.

    Equal bytes need no reading. For anything more, call `read_reply` and then `adopt`.
    """

    reading: Reading  # of the reply
    digest: bytes  # of the reply, under `notes`
    letters: int  # likewise

    def __init__(
        self,
        held: HeldCopy,
        reply: Reply,
        io: JudgeIO,
        now: float,
        rules: CompareRules,
        rules_number: int,
    ) -> None:
        self.held, self.reply, self.io, self.now = held, reply, io, now
        self.rules, self.rules_number = rules, rules_number
        self.notes = notes = CopyNotes.parse(held.copy.notes)
        self.fingerprint = Fingerprint.unpack(held.copy.fingerprint)  # the copy's, under `notes`
        self.body_hash = xxh3_128_digest(reply.body)
        self.same_bytes = self.body_hash == held.copy.seen_hash
        self.same_rules = held.copy.rules == rules_number
        self._made_with = (notes.masks, notes.order) if self.same_rules else None
        self._stored: tuple[Version, Reading] | None = None
        self._may_be_stored = bool(held.copy.version)
        self.sketched: short_way.SketchedReading | None = None
        self._old_sketch: short_way.OldSketch | None = None
        self._may_have_sketch = False  # and it has not been asked for yet
        # With masks, or after a drift, the digest is not that of the stored version's text.
        plain = self.same_rules and not (notes.masks or self.fingerprint.drifted)
        self._text_digest = self.fingerprint.digest if plain else None

    async def read_reply(self) -> None:
        """Set `reading`, by the page's sketch if it has one that will do."""
        held, reply, rules, fingerprint = self.held, self.reply, self.rules, self.fingerprint
        body, content_type = reply.body, reply.headers.get("Content-Type")
        if not (
            short_way.is_worth_a_sketch(held.copy, body, rules) and is_html(body, content_type)
        ):
            self.reading = await self.read(reply)
            return
        self._may_have_sketch = short_way.may_rely_on_sketch(held.copy, held.page.id)
        old = await self._sketch() if fingerprint.sketched else None
        read_it = partial(
            short_way.read_cheaply, old, fingerprint.misses, body, content_type, rules
        )
        self.sketched = result = await self.work(
            max(len(body), len(old.body if old else "")), read_it
        )
        self.reading, self.fingerprint = result.reading, short_way.after(fingerprint, result)

    async def _sketch(self) -> short_way.OldSketch | None:
        if self._may_have_sketch:
            self._may_have_sketch = False
            stored = await self.io.sketch(self.held.arm)
            self._old_sketch = short_way.OldSketch.of(stored, self.rules_number)
        return self._old_sketch

    async def sketch_of_copy(self, body_hash: bytes | None = None) -> Sketch | None:
        """The page's sketch, if it is known to hold the text of the copy, whose hash may help."""
        if (old := await self._sketch()) is None:
            return None
        of_copy = old.body_hash == body_hash
        digest = None if of_copy else Reading(old.body, old.sketch.compared).digest()
        return old.sketch if of_copy or digest == self._text_digest else None

    async def adopt(self, notes: CopyNotes) -> None:
        """Go by these notes. A fingerprint made in another way is made again from stored bytes."""
        made_with, self._made_with = self._made_with, (notes.masks, notes.order)
        if made_with is None and notes.versions:
            notes = await self._with_versions_read_again(notes)
        self.notes = notes
        self.digest = await self.digest_of(self.reading, notes)
        self.letters = await self.letters_of(self.reading)
        if made_with != self._made_with and (stored := await self.stored()):
            old = stored[1]
            self.fingerprint = self.fingerprint._replace(
                digest=await self.digest_of(old, notes),
                previous_digest=NO_DIGEST,
                size=size_of(old),
                heading=heading_of(old),
                lines=line_count(old),
                letters=await self.letters_of(old),
                drifted=False,
            )

    async def _with_versions_read_again(self, notes: CopyNotes) -> CopyNotes:
        """Digests made under other rules may match nothing now. Renew those that have a body."""
        fingerprint, copy = self.fingerprint, self.held.copy
        readings = [self.reading] if self.same_bytes else []
        if stored := await self.stored():
            readings.append(stored[1])
        if fingerprint.previous_digest.hex() in notes.versions and (
            before := await self.io.stored(self.held.arm, copy.version - 1)
        ):
            readings.append(await self.read_stored(before))
        renewed = [(await self.digest_of(reading, notes)).hex() for reading in readings]
        still_good = notes.versions if fingerprint.digest.hex() in renewed else ()
        lost = max(len(notes.versions) + notes.lost_versions - len(set(renewed)), 0)
        versions = tuple(dict.fromkeys([*still_good, *renewed]))
        return notes._replace(versions=versions, lost_versions=min(lost, MAX_VERSIONS))

    @property
    def differs(self) -> bool:
        """Whether the reply is neither the copy nor a version known to take turns with it."""
        digest = self.digest
        return digest != self.fingerprint.digest and digest.hex() not in self.notes.versions

    async def only_noise_under(self, notes: CopyNotes) -> bool:
        """Whether the noise in these notes is all that sets the reply apart from the copy."""
        if (stored := await self.stored()) is None:
            return False
        old, new = await self.digest_of(stored[1], notes), await self.digest_of(self.reading, notes)
        return old == new or {old.hex(), new.hex()} <= set(notes.versions)

    @property
    def streak(self) -> int:
        """How many good visits in a row, just before this one, found a change."""
        copy = self.held.copy
        return self.fingerprint.streak if copy.changed_at == copy.checked_at else 0

    async def stored(self) -> tuple[Version, Reading] | None:
        """The copy's current version and its reading, asked for at most once."""
        if self._may_be_stored:
            self._may_be_stored = False
            if version := await self.io.stored(self.held.arm, self.held.copy.version):
                self._stored = version, await self._read_copy(version)
        return self._stored

    async def _read_copy(self, version: Version) -> Reading:
        body, content_type = version.body, version.content_type
        if is_html(body, content_type) and (sketch := await self.sketch_of_copy(version.body_hash)):
            return await self.work(
                len(body), lambda: recalled(sketch, body, content_type, self.rules)
            )
        return await self.read_stored(version)

    async def holds_only_the_way_here(self) -> bool:
        """Whether the copy is a page that forwards as this visit was, which version 0.1 stored."""
        if self.same_rules or not self.reply.forward or not (stored := await self.stored()):
            return False
        (url, target), version = self.reply.forward, stored[0]
        headers = CIMultiDict[str](json.loads(version.headers))
        old = forwarding_target(version.body, headers, url)
        return old is not None and without_session(old) == without_session(target)

    async def stored_at(self) -> float:
        """When the server sent the stored version, by its own clock if it told the time."""
        headers = json.loads(stored[0].headers) if (stored := await self.stored()) else []
        date = http_date(next((value for name, value in headers if name.lower() == "date"), None))
        return date or self.held.copy.checked_at or 0.0

    async def read_stored(self, version: Version) -> Reading:
        try:
            return await self._reading_of(version.body, version.content_type)
        except UnreadableError:
            return Reading(version.body, None)

    async def read(self, reply: Reply) -> Reading:
        """Raises UnreadableError for a broken PDF, unless the copy is a PDF compared by bytes."""
        try:
            return await self._reading_of(reply.body, reply.headers.get("Content-Type"))
        except UnreadableError:
            stored = await self.stored()
            if stored and is_pdf(stored[1].body) and stored[1].text is None:
                return Reading(reply.body, None)
            raise

    async def read_again(self, reply: Reply) -> Reading:
        """Another reply for the same page, which is most often much like the first."""
        body, content_type, first = reply.body, reply.headers.get("Content-Type"), self.reply
        if (body, content_type) == (first.body, first.headers.get("Content-Type")):
            return self.reading
        if self.sketched and (sketch := self.sketched.sketch):
            read_it = partial(reread, sketch, first.body, body, content_type, self.rules)
            if result := await self.work(max(len(body), len(first.body)), read_it):
                return result.reading
        return await self.read(reply)

    async def _reading_of(self, body: bytes, content_type: str | None) -> Reading:
        rules = self.rules
        if is_pdf(body) and rules.compare != "bytes" and (text := await self.io.pdf_text(body)):
            reading = await self.work(len(text), lambda: read(text.encode(), AS_TEXT, rules))
            return reading._replace(body=body)
        return await self.work(len(body), lambda: read(body, content_type, rules))

    async def digest_of(self, reading: Reading, notes: CopyNotes) -> bytes:
        if not notes.masks and notes.order == "kept" and self.rules.compare != "unordered":
            return reading.digest()
        return await self.work(len(reading.body), lambda: reading.digest(notes.masks, notes.order))

    async def letters_of(self, reading: Reading) -> int:
        """The low half of Adler-32 is a sum of the bytes, whatever their order."""
        masks, size = self.notes.masks, len(reading.text or "")
        return await self.work(
            size, lambda: adler32((reading.compared(masks) or "").encode()) & 0xFFFF
        )

    async def work(self, size: int, function: Callable[[], T]) -> T:
        """Call `function` on something of `size` bytes without holding up other visits."""
        return function() if size <= INLINE_SIZE else await self.io.in_thread(function)


def size_of(reading: Reading) -> int:
    return min(len(reading.body if reading.text is None else reading.text), 2**32 - 1)


def line_count(reading: Reading) -> int:
    return (reading.text or "").count("\n") % 2**16


def heading_of(reading: Reading) -> int:
    return crc32(skeleton((reading.text or "")[:100].partition("\n")[0]).encode()) & 0xFFFF
