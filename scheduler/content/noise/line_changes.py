"""Where two texts differ, line by line, in time that is close to linear."""

from bisect import bisect_left
from collections import Counter
from itertools import compress, pairwise
from operator import ne
from typing import NamedTuple


class LineChange(NamedTuple):
    """Some lines that gave way to others. Either may be none."""

    at: int  # the number of lines before it, in the new text
    removed: list[str]
    added: list[str]


def line_changes(old: list[str], new: list[str]) -> list[LineChange]:
    changes = []
    marks = [(-1, -1), *_landmarks(old, new), (len(old), len(new))]
    for (old_start, start), (old_end, end) in pairwise(marks):
        old_start, start = old_start + 1, start + 1
        while old_start < old_end and start < end and old[old_start] == new[start]:
            old_start, start = old_start + 1, start + 1
        while old_start < old_end and start < end and old[old_end - 1] == new[end - 1]:
            old_end, end = old_end - 1, end - 1
        if old_start < old_end or start < end:
            changes.append(LineChange(start, old[old_start:old_end], new[start:end]))
    return changes


def displaced_lines(old: str, new: str) -> list[str]:
    """The lines of `old` in whose place `new` has another line, or none."""
    before, after = old.split("\n"), new.split("\n")
    return [*compress(before, map(ne, before, after)), *before[len(after) :]]


def lines_in(changes: list[LineChange]) -> set[str]:
    return {line for change in changes for line in (*change.removed, *change.added)}


def _landmarks(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The places of the most lines that each text has once, and in the same order."""
    old_counts, new_counts = Counter(old), Counter(new)
    places = {line: at for at, line in enumerate(old) if old_counts[line] == new_counts[line] == 1}
    ends: list[int] = []  # the least last place in `old`, of a rising run of each length
    runs: list[tuple[int, int, int]] = []  # a place in each text, and the length of its run
    for at, line in enumerate(new):
        if (place := places.get(line)) is not None:
            length = bisect_left(ends, place)
            ends[length : length + 1] = [place]
            runs.append((place, at, length))
    chosen, wanted = [], len(ends) - 1
    for place, at, length in reversed(runs):
        if length == wanted:
            chosen.append((place, at))
            wanted -= 1
    return chosen[::-1]
