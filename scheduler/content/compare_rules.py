"""The user's say in what is compared."""

import json
from functools import lru_cache
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from scheduler.rules import PageRules
from scheduler.setting_types import Compare, Watched

# Raise it whenever some body would be read differently. Stored copies are then read again.
FINGERPRINT_VERSION = 2


class CompareRules(NamedTuple):
    """How the user wants a page compared."""

    compare: Compare = "main"
    select: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    watch: tuple[Watched, ...] = ()

    @classmethod
    def of(cls, rules: PageRules) -> "CompareRules":
        return cls(rules.compare, rules.select, rules.exclude, rules.ignore, rules.watch)

    def number(self) -> int:
        """Equal numbers mean comparable fingerprints. It fits a signed 64-bit column."""
        return _number_of(FINGERPRINT_VERSION, self)


@lru_cache(maxsize=4096)
def _number_of(version: int, rules: CompareRules) -> int:
    return xxh3_64_intdigest(json.dumps([version, *rules]).encode()) >> 1
