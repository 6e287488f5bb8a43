"""What the examiner remembers of one copy, and how that is stored."""

import json
import struct
import sys
from functools import lru_cache
from typing import NamedTuple

from scheduler.content.masks import Mask, Order

_LAYOUT = struct.Struct("<8s8sIHHHB????")
NO_DIGEST = bytes(8)


class Marks(NamedTuple):
    """Packed into `Copy.fingerprint`: enough to judge most replies without the stored body."""

    digest: bytes = NO_DIGEST  # of what is compared
    previous: bytes = NO_DIGEST  # of the version before
    size: int = 0  # of what is compared
    heading: int = 0  # a short hash of its first line
    claim: int = 0  # a short hash of the source's lastmod at the last good visit; 0 for none
    changed_on: int = 0  # the number of the last visit that found a change, modulo 2¹⁶
    streak: int = 0  # changes in a row, up to that visit
    vetted: bool = False  # known not to differ at every request
    returned: bool = False  # the last change was back to the version before
    unclaimed: bool = False  # it has changed since the source's lastmod last moved
    hearsay: bool = False  # the last good visit was a 304

    @classmethod
    def unpack(cls, packed: bytes | None) -> "Marks":
        if packed is None or len(packed) != _LAYOUT.size:
            return cls()
        return cls._make(_LAYOUT.unpack(packed))

    def pack(self) -> bytes:
        return _LAYOUT.pack(*self)


def on_hearsay(packed: bytes) -> bytes:
    """The same marks with `hearsay` set. A 304 is too common to unpack them for it."""
    return packed if packed[-1] else packed[:-1] + b"\1"


class Doubt(NamedTuple):
    """A reply that is not believed yet."""

    kind: str  # missing, moved or stand-in
    about: str  # the new URL, or the stand-in's key
    since: float


class Notes(NamedTuple):
    """`Copy.notes`. An ordinary page has none."""

    masks: tuple[Mask, ...] = ()
    order: Order = "kept"
    versions: tuple[str, ...] = ()  # digests of the versions that the server takes turns with
    proven: bool = False  # the instability showed within one visit
    reordered: bool = False  # the last change only moved things about
    last: str = ""  # what an unstable page last showed
    run: int = 0  # visits in a row at which the noise stood still
    still_since: float = 0.0
    doubt: Doubt | None = None

    @property
    def unstable(self) -> bool:
        return bool(self.versions) or self.order != "kept"

    @staticmethod
    def parse(text: str | None) -> "Notes":
        return _parse(text) if text else NO_NOTES

    def dump(self) -> str | None:
        if self == NO_NOTES:
            return None
        given = {
            name: value
            for name, value, default in zip(self._fields, self, NO_NOTES, strict=True)
            if value != default
        }
        # The pages of one template have the same noise, and so share one string.
        return sys.intern(json.dumps(given, separators=(",", ":")))


NO_NOTES = Notes()


@lru_cache(maxsize=4096)
def _parse(text: str) -> Notes:
    given = {name: value for name, value in json.loads(text).items() if name in Notes._fields}
    given["masks"] = tuple(Mask(*mask) for mask in given.get("masks", ()))
    given["versions"] = tuple(given.get("versions", ()))
    given["doubt"] = Doubt(*given["doubt"]) if "doubt" in given else None
    return Notes(**given)
