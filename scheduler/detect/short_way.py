"""Read a revisited page by its sketch where that will do, and keep the sketch up to date.

Sketches are in the database. Only a page whose bytes have been seen to differ gets one, and a page
that keeps differing in ways that a sketch cannot follow gets one ever more seldom.
"""

from typing import NamedTuple

from scheduler.content.reading import CompareRules, Reading
from scheduler.content.rereading.reread import may_sketch, read_and_sketch, reread
from scheduler.content.rereading.sketch import Sketch
from scheduler.detect.copy_state import Fingerprint
from store.rows import Copy, StoredSketch

# A smaller page is read as quickly as its sketch is fetched.
_SMALLEST, _LARGEST = 8_000, 2_000_000
_MOST_MISSES = 64
_FULL_READING_EVERY = 200  # visits, so that no fault of a sketch could hide an edit for good


class SketchedReading(NamedTuple):
    """A reply's reading, and what it means for the page's sketch."""

    reading: Reading
    sketch: Sketch | None  # of the reply
    old_text: str | None = None  # that of the sketch by which it was read
    lost_lines: tuple[str, ...] = ()  # of that text

    @property
    def by_sketch(self) -> bool:
        return self.old_text is not None

    def to_store(self, body_hash: bytes, *, is_version: bool) -> StoredSketch | None:
        """A sketch that has just served stays, unless its body ceases to be the copy."""
        if self.sketch is None or (self.by_sketch and not is_version):
            return None
        return StoredSketch(
            body_hash, self.sketch.pack(), None if is_version else self.reading.body
        )


def is_worth_a_sketch(copy: Copy, body: bytes, rules: CompareRules) -> bool:
    return bool(copy.version) and _SMALLEST <= len(body) <= _LARGEST and may_sketch(rules)


def should_try(copy: Copy, page_id: int, fingerprint: Fingerprint) -> bool:
    return fingerprint.sketched and (copy.visits + page_id) % _FULL_READING_EVERY > 0


def should_make(fingerprint: Fingerprint) -> bool:
    """After one miss in a row, two, four and so on."""
    return (fingerprint.misses + 1).bit_count() == 1


def after(fingerprint: Fingerprint, result: SketchedReading | None) -> Fingerprint:
    """`result` is None for a reply that was read with no thought of a sketch."""
    if result and result.by_sketch:
        return fingerprint._replace(misses=0) if fingerprint.misses else fingerprint
    misses = fingerprint.misses + 1
    return fingerprint._replace(
        sketched=bool(result and result.sketch),
        misses=misses if misses < _MOST_MISSES else _MOST_MISSES // 2,
    )


def by_sketch(
    stored: StoredSketch, body: bytes, content_type: str | None, rules: CompareRules
) -> SketchedReading | None:
    if stored.body is None or (sketch := Sketch.unpack(stored.data, rules.number())) is None:
        return None
    if (result := reread(sketch, stored.body, body, content_type, rules)) is None:
        return None
    return SketchedReading(result.reading, result.sketch, sketch.compared, result.lost_lines)


def in_full(body: bytes, content_type: str | None, rules: CompareRules) -> SketchedReading:
    return SketchedReading(*read_and_sketch(body, content_type, rules))
