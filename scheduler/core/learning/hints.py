"""What is known of pages before any revisit: their URLs, and when they say that they changed."""

from collections.abc import Sequence
from functools import lru_cache
from zlib import crc32

import numpy as np

from scheduler.core.learning.columns import grown
from scheduler.core.snapshot import Indexes

PLACE_BYTES = 24
_MOST_FOLDERS = 6


class PageHints:
    """A row for each page. Columns are replaced, never resized, so a thread may read them."""

    def __init__(self) -> None:
        self.place = np.zeros(0, f"S{PLACE_BYTES}")  # sorts much as the path does
        self.name = np.zeros(0, np.uint32)  # a hash of the file name; 0 without a URL
        self.modified_at = np.zeros(0)  # NaN where the page gave no date

    def add(self, pages: range, urls: Sequence[str] | None) -> None:
        if pages.stop > len(self.name):
            room = max(pages.stop, len(self.name) * 9 // 8)
            self.place = np.concatenate([self.place, np.zeros(room - len(self.name), "S1")])
            self.modified_at = grown(self.modified_at, room, np.nan)
            self.name = grown(self.name, room)
        if urls:
            rows = slice(pages.start, pages.stop)
            self.place[rows], self.name[rows] = zip(*map(_place_and_name, urls), strict=True)

    def keep(self, count: int) -> None:
        """Drop the rows after so many."""
        vars(self).update({name: column[:count] for name, column in vars(self).items()})

    def part(self, pages: Indexes) -> "PageHints":
        part = PageHints()
        part.place, part.name = self.place[pages], self.name[pages]
        part.modified_at = self.modified_at[pages]
        return part


def _place_and_name(url: str) -> tuple[bytes, int]:
    folder, _, name = url.rstrip("/").rpartition("/")
    if name.startswith(("index.", "_index.")):  # it stands for its folder
        folder, _, name = folder.rpartition("/")
    spelt = name.encode(errors="replace")
    return _place_of(folder) + spelt, crc32(spelt) | 1


@lru_cache(maxsize=4096)
def _place_of(folder: str) -> bytes:
    """Two letters of each folder keep the order, and a hash keeps like ones apart."""
    folders = folder.encode(errors="replace").split(b"/")[3 if "://" in folder else 0 :]
    folders[_MOST_FOLDERS - 1 :] = [b"/".join(folders[_MOST_FOLDERS - 1 :])]
    return b"".join(one[:2] + bytes([crc32(one) % 255 + 1]) for one in folders if one)
