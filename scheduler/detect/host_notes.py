"""What the judge has learnt about one host, and how that is stored.

The notes count the pages on which a pattern proved to be noise, and those on which it proved to be
content, which spares other pages the test. A mask is never applied to a whole host: each page
takes it up for itself.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar
from zlib import crc32

from scheduler.content.noise.masks import Mask

# The two validators; Last-Modified as the time of a change; a source's lastmod.
TRUST_SUBJECTS = ("etag", "last_modified", "dates", "lastmod")
MANY = 3  # so many pages with one fault show a fault of the host
MASKS_REMEMBERED = 32
_VOTES = 2  # pages that must agree before the host's other pages go untested
_FIRST_TESTS = 2  # after so many, only differences that look like noise are tested
_SOFT_ERRORS_REMEMBERED = 8
_TEMPLATE_LINES_REMEMBERED = 400
_SELECTORS_REMEMBERED, UNMATCHED_PAGES_REMEMBERED = 8, 5

T = TypeVar("T")


@dataclass(slots=True)
class HostNotes:
    """What a host's replies have shown about its validators, its noise and its error pages."""

    name: str
    pages: int = 0  # how many are tracked; kept by the caller
    dirty: bool = False  # `dump()` has news; the caller stores it and clears this
    last_served: float = 0.0  # when the latest good visit began
    thrifty: bool = False  # one of the first tests will do for this run
    tested_enough: bool = False
    # The rest is stored.
    trust: dict[str, int] = field(default_factory=dict)  # a score for each of TRUST_SUBJECTS
    needless_bodies: int = 0  # conditional requests in a row that deserved a 304, and got none
    noise_tests: int = 0
    noise_votes: dict[Mask, int] = field(default_factory=dict)
    content_votes: dict[str, int] = field(default_factory=dict)  # by `place_of` a mask
    soft_errors: dict[str, list[str]] = field(default_factory=dict)  # the pages with each text
    rewrites: int = 0  # wholly different texts that proved to be edits
    missing: list[int] = field(default_factory=list)  # pages with a 404 since `last_served`
    template_lines: tuple[str, ...] = ()  # `short_hash`es of lines that came or went on many pages
    template_changed_at: float = 0.0
    unmatched: dict[str, list[str]] = field(default_factory=dict)  # some URLs for each selector
    hours: list[object] = field(default_factory=list)  # when it publishes; kept by the caller

    def load(self, stored: str | None) -> None:
        """Take up what `dump` gave, in this run or another."""
        given = json.loads(stored) if stored else {}
        self.trust = {subject: given[subject] for subject in TRUST_SUBJECTS if subject in given}
        self.needless_bodies = given.get("needless", 0)
        self.noise_tests = given.get("tests", 0)
        self.noise_votes = {Mask(*mask): votes for votes, *mask in given.get("noise", ())}
        self.content_votes = given.get("content", {})
        self.soft_errors = given.get("stand_ins", {})
        self.rewrites = given.get("rewrites", 0)
        self.missing = given.get("missing", [])
        self.template_lines = tuple(given.get("template", "").split())
        self.template_changed_at = given.get("template_at", 0.0)
        self.unmatched = given.get("unmatched", {})
        self.hours = given.get("hours", [])

    def dump(self) -> str:
        """The JSON for the host's `notes` column."""
        given = {
            **self.trust,
            "needless": self.needless_bodies,
            "tests": self.noise_tests,
            "noise": [[votes, *mask] for mask, votes in self.noise_votes.items()],
            "content": self.content_votes,
            "stand_ins": self.soft_errors,
            "rewrites": self.rewrites,
            "missing": self.missing,
            "template": " ".join(self.template_lines),
            "template_at": self.template_changed_at,
            "unmatched": self.unmatched,
            "hours": self.hours,
        }
        return json.dumps({k: value for k, value in given.items() if value}, separators=(",", ":"))

    @property
    def many_pages(self) -> int:
        """How many of this host's pages must share a fault for it to be the host's."""
        return max(2, min(MANY, self.pages))

    def set_trust(self, subject: str, score: int) -> None:
        if self.trust.get(subject, 0) != score:
            self.trust[subject], self.dirty = score, True

    @property
    def little_tested(self) -> bool:
        return self.noise_tests < _FIRST_TESTS and not self.tested_enough

    def count_test(self) -> None:
        if self.noise_tests < _FIRST_TESTS:
            self.noise_tests, self.dirty = self.noise_tests + 1, True
        self.tested_enough = self.thrifty

    def noise(self, *, sure: bool = True) -> list[Mask]:
        """The host's noise, less what has proved to be content about as often."""
        return [
            mask
            for mask, votes in self.noise_votes.items()
            if votes - self.content_votes.get(place_of(mask), 0) >= (_VOTES if sure else 1)
        ]

    def vote_noise(self, mask: Mask) -> None:
        votes = self.noise_votes
        if mask not in votes and len(votes) >= MASKS_REMEMBERED:
            del votes[min(votes, key=votes.__getitem__)]
        votes[mask], self.dirty = votes.get(mask, 0) + 1, True

    def is_content(self, places: Sequence[str]) -> bool:
        return all(self.content_votes.get(place, 0) >= _VOTES for place in places)

    def vote_content(self, places: Sequence[str]) -> None:
        votes = self.content_votes
        for place in places:
            if place not in votes and len(votes) >= MASKS_REMEMBERED:
                del votes[min(votes, key=votes.__getitem__)]
            if (count := votes.get(place, 0)) < _VOTES:
                votes[place], self.dirty = count + 1, True

    def note_template(self, lines: Iterable[str], now: float) -> None:
        latest = dict.fromkeys(sorted(map(short_hash, lines)))
        known = (*(line for line in self.template_lines if line not in latest), *latest)
        self.template_lines = known[-_TEMPLATE_LINES_REMEMBERED:]
        self.template_changed_at, self.dirty = now, True

    def note_unmatched(self, url: str, selectors: Sequence[str]) -> None:
        """These selectors, and no others, now fail to match on the page."""
        noted: dict[str, list[str]] = {}
        for selector in dict.fromkeys([*self.unmatched, *selectors]):
            urls = {*self.unmatched.get(selector, ()), url}
            if selector not in selectors:
                urls.remove(url)
            if urls and len(noted) < _SELECTORS_REMEMBERED:
                noted[selector] = sorted(urls)[:UNMATCHED_PAGES_REMEMBERED]
        if noted != self.unmatched:
            self.unmatched, self.dirty = noted, True

    def is_common_error(self, key: str) -> bool:
        return len(self.soft_errors.get(key, ())) >= self.many_pages

    def note_soft_error(self, key: str, page: str) -> None:
        known = self.soft_errors
        if key not in known and len(known) >= _SOFT_ERRORS_REMEMBERED:
            del known[min(known, key=lambda other: len(known[other]))]
        pages = known.setdefault(key, [])
        if page not in pages and len(pages) < MANY:
            pages.append(page)
            self.dirty = True

    def forget_soft_error(self, key: str) -> None:
        """A page no longer shows this text. One that many showed stays known."""
        if key in self.soft_errors and not self.is_common_error(key):
            del self.soft_errors[key]
            self.dirty = True


def unmatched_selectors(stored_notes: str | None) -> dict[str, list[str]]:
    """Some of the URLs on which each selector fails, from a host's notes as they are stored."""
    return stored_note(stored_notes, "unmatched", {})


def stored_note(stored_notes: str | None, key: str, default: T) -> T:
    """One of the notes. `status` asks this of every host, so most are not even parsed."""
    if not stored_notes or f'"{key}"' not in stored_notes:
        return default
    note: T = json.loads(stored_notes).get(key, default)
    return note


def place_of(mask: Mask) -> str:
    """Names a place in a template, whatever the shape of its value."""
    return short_hash(f"{mask.before}|{mask.after}")


def short_hash(text: str) -> str:
    return f"{crc32(text.encode()):08x}"
