"""What the judge remembers of one copy, and how that is stored."""

import json
import struct
import sys
from functools import lru_cache
from typing import NamedTuple

from scheduler.content.noise.masks import Mask
from scheduler.content.noise.ordering import Order

_LAYOUT = struct.Struct("<8s8sIH2xHB??x?HH??B")  # version 0.1 used the padding
_FIRST_SIZE = 31  # of the fingerprints that version 0.1 stored, whose further fields read as zero
NO_DIGEST = bytes(8)
MISSING, MOVED, SOFT_ERROR = "missing", "moved", "stand-in"  # as they are stored


class Fingerprint(NamedTuple):
    """A summary of a copy that is enough to judge most replies without the stored body."""

    digest: bytes = NO_DIGEST  # of what is compared
    previous_digest: bytes = NO_DIGEST  # of the version before
    size: int = 0  # of what is compared
    heading: int = 0  # a short hash of its first line
    changed_on: int = 0  # the number of the last visit that found a change, modulo 2¹⁶
    streak: int = 0  # changes in a row, up to that visit
    steady: bool = False  # known not to differ at every request
    reverted: bool = False  # the last change was back to the version before
    after_304: bool = False  # the last good visit brought no body
    lines: int = 0  # how many the digest covers, modulo 2¹⁶
    letters: int = 0  # a short hash of what is compared, which no reordering alters
    drifted: bool = False  # the digest is of a reply that differed from the copy, but by no edit
    sketched: bool = False  # the page has a sketch that is worth trying
    misses: int = 0  # readings in a row that no sketch spared

    @classmethod
    def unpack(cls, packed: bytes | None) -> "Fingerprint":
        if packed is None or not _FIRST_SIZE <= len(packed) <= _LAYOUT.size:
            return cls()
        return cls._make(_LAYOUT.unpack(packed.ljust(_LAYOUT.size, b"\0")))

    def pack(self) -> bytes:
        return _LAYOUT.pack(*self)


class Unconfirmed(NamedTuple):
    """A 404, a redirect or a soft error that a later visit has to confirm."""

    kind: str  # MISSING, MOVED or SOFT_ERROR
    about: str  # the new URL, or the soft error's key
    since: float


class CopyNotes(NamedTuple):
    """The noise learnt for one copy, and any reply not believed yet; most copies have neither."""

    masks: tuple[Mask, ...] = ()
    order: Order = "kept"
    versions: tuple[str, ...] = ()  # digests of the versions that the server takes turns with
    proven: bool = False  # the instability showed within one visit
    reordered: int = 0  # changes in a row that only moved things about
    last_shown: str = ""  # the digest of what an unstable page last showed
    still_visits: int = 0  # in a row, at which the noise stood still
    still_since: float = 0.0
    unconfirmed: Unconfirmed | None = None
    lost_versions: int = 0  # known ones whose digests were made in a way that no longer holds

    @property
    def unstable(self) -> bool:
        return bool(self.versions) or self.order != "kept"

    @staticmethod
    def parse(text: str | None) -> "CopyNotes":
        return _parse(text) if text else _NO_NOTES

    def dump(self) -> str | None:
        if self == _NO_NOTES:
            return None
        given = {
            key: value
            for key, value, default in zip(_FIELDS_BY_KEY, self, _NO_NOTES, strict=True)
            if value != default
        }
        # The pages of one template have the same noise, and so share one string.
        return sys.intern(json.dumps(given, separators=(",", ":")))


_NO_NOTES = CopyNotes()
_STORED_AS = {"last_shown": "last", "still_visits": "run", "unconfirmed": "doubt"}
_FIELDS_BY_KEY = {_STORED_AS.get(name, name): name for name in CopyNotes._fields}


@lru_cache(maxsize=4096)
def _parse(text: str) -> CopyNotes:
    stored = json.loads(text)
    given = {name: stored[key] for key, name in _FIELDS_BY_KEY.items() if key in stored}
    given["masks"] = tuple(Mask(*mask) for mask in given.get("masks", ()))
    given["versions"] = tuple(given.get("versions", ()))
    given["unconfirmed"] = Unconfirmed(*given["unconfirmed"]) if "unconfirmed" in given else None
    return CopyNotes(**given)
