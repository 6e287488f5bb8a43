"""Read a revisited page by its sketch where that will do, and keep the sketch up to date.

Sketches are in the database. Only a page whose bytes have been seen to differ gets one, and a page
that keeps differing in ways that a sketch cannot follow gets a whole one ever more seldom. Its
other sketches hold only the text, which spares a second reading when the copy is needed.
"""

from typing import NamedTuple

from scheduler.content.reading import CompareRules, Reading, read
from scheduler.content.rereading.reread import may_sketch, read_and_sketch, reread, text_sketch
from scheduler.content.rereading.sketch import Sketch
from scheduler.detect.copy_state import Fingerprint
from store.rows import Copy, StoredSketch

# A smaller page is read as quickly as its sketch is fetched.
_SMALLEST, _LARGEST = 8_000, 2_000_000
_MOST_MISSES = 64
_FULL_READING_EVERY = 200  # visits, so that no fault of a sketch could hide an edit for good


class OldSketch(NamedTuple):
    """A page's stored sketch, and the body that it was made of."""

    sketch: Sketch
    body: bytes
    body_hash: bytes

    @classmethod
    def of(cls, stored: StoredSketch | None, rules_number: int) -> "OldSketch | None":
        if stored and stored.body and (sketch := Sketch.unpack(stored.data, rules_number)):
            return cls(sketch, stored.body, stored.body_hash)
        return None


class SketchedReading(NamedTuple):
    """A reply's reading, and what it means for the page's sketch."""

    reading: Reading
    sketch: Sketch | None  # of the reply, if it has a whole one
    replaced: list[str] | None = None  # lines of the old sketch's text, if that was followed

    @property
    def by_sketch(self) -> bool:
        return self.replaced is not None

    def to_store(
        self, body_hash: bytes, rules: CompareRules, *, is_version: bool
    ) -> StoredSketch | None:
        """Unless there is a new version, only a new whole sketch replaces the stored one."""
        if is_version:
            sketch = self.sketch or text_sketch(self.reading, rules)
            return StoredSketch(body_hash, sketch.pack(), None)
        if self.sketch is None or self.by_sketch:
            return None
        return StoredSketch(body_hash, self.sketch.pack(), self.reading.body)


def is_worth_a_sketch(copy: Copy, body: bytes, rules: CompareRules) -> bool:
    return bool(copy.version) and _SMALLEST <= len(body) <= _LARGEST and may_sketch(rules)


def may_rely_on_sketch(copy: Copy, page_id: int) -> bool:
    return (copy.visits + page_id) % _FULL_READING_EVERY > 0


def after(fingerprint: Fingerprint, result: SketchedReading) -> Fingerprint:
    if result.by_sketch:
        return fingerprint._replace(misses=0) if fingerprint.misses else fingerprint
    misses = fingerprint.misses + 1
    return fingerprint._replace(
        sketched=result.sketch is not None,
        misses=misses if misses < _MOST_MISSES else _MOST_MISSES // 2,
    )


def read_cheaply(
    old: OldSketch | None, misses: int, body: bytes, content_type: str | None, rules: CompareRules
) -> SketchedReading:
    """A whole sketch is made at the first miss in a row, the second, the fourth and so on."""
    if old and (result := reread(old.sketch, old.body, body, content_type, rules)):
        return SketchedReading(*result)
    if (misses + 1).bit_count() == 1:
        return SketchedReading(*read_and_sketch(body, content_type, rules))
    return SketchedReading(read(body, content_type, rules), None)
