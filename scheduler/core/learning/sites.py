"""Which hosts are modelled on their own."""

from typing import Self

import numpy as np

from scheduler.core.learning.columns import grown
from scheduler.core.snapshot import Indexes

_SMALLEST = 4  # pages
_LARGE = 50
_MOST_SMALL = 30_000  # bounds the memory


class Sites:
    """A site is a host with a prior and an activity of its own. Site 0 pools the other hosts."""

    def __init__(self) -> None:
        self.count = 1
        self.sizes = np.zeros(1, np.int64)
        self.of_page = np.zeros(0, np.int64)
        self._of_host = np.zeros(0, np.int64)

    @classmethod
    def given(cls, of_page: Indexes, count: int) -> Self:
        sites = cls()
        sites.of_page, sites.count = of_page, max(count, 1)
        return sites

    def update(self, host: Indexes) -> None:
        if len(host) == len(self.of_page):
            return
        sizes = np.bincount(host, minlength=len(self._of_host))
        self._of_host = grown(self._of_host, len(sizes))
        new = np.flatnonzero((sizes >= _SMALLEST) & (self._of_host == 0))
        new = new[(sizes[new] >= _LARGE) | (np.arange(len(new)) < _MOST_SMALL - self.count)]
        self._of_host[new] = self.count + np.arange(len(new))
        self.count += len(new)
        self.of_page = self._of_host[host]
        self.sizes = np.bincount(self.of_page, minlength=self.count)
