"""Which hosts are modelled on their own."""

import numpy as np

from scheduler.core.learning.columns import grown, narrow
from scheduler.core.snapshot import Indexes

_SMALLEST = 4  # pages
_LARGE = 50
_MOST_SMALL = 30_000  # bounds the memory
_FEWEST_SHARING = 4  # small sites that are worth watching together


class Sites:
    """Assigns pages to sites, which are the hosts modelled on their own and site 0 for the rest."""

    def __init__(self) -> None:
        self.count = 1
        self.of_page = np.zeros(0, np.int64)
        self.shared = np.zeros(0, np.int8)  # 1 for the pages of small hosts, else 0
        self.of_host = np.zeros(0, np.int64)

    def update(self, host: Indexes) -> None:
        if len(host) == len(self.of_page):
            return
        sizes = np.bincount(host, minlength=len(self.of_host))
        self.of_host = grown(self.of_host, len(sizes))
        new = np.flatnonzero((sizes >= _SMALLEST) & (self.of_host == 0))
        new = new[(sizes[new] >= _LARGE) | (np.arange(len(new)) < _MOST_SMALL - self.count)]
        self.of_host[new] = self.count + np.arange(len(new))
        self.count += len(new)
        self.of_page = narrow(self.of_host, len(host))[host]
        small = (sizes > 0) & (sizes < _LARGE)
        if np.count_nonzero(small) < _FEWEST_SHARING:
            small &= self.of_host == 0
        self.shared = small.view(np.int8)[host]

    def part(self, pages: Indexes) -> tuple["Sites", Indexes]:
        """Of some pages alone, with their sites numbered anew; and the sites' numbers here."""
        used = np.union1d(0, self.of_page[pages])
        part = Sites()
        part.count, part.shared = len(used), self.shared[pages]
        part.of_page = np.searchsorted(used, self.of_page[pages])
        return part, used
