"""A unified diff that stays quick on long texts, where difflib alone takes minutes.

As in a patience diff, lines that each side has just once cut the texts into small pieces, and
difflib gets only those.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from difflib import Match, SequenceMatcher
from itertools import pairwise

_MOST_PAIRS = 4_000_000  # of lines for difflib to compare; past that, a piece is replaced whole


def unified(before: list[str], after: list[str], context: int) -> list[str]:
    """Without the two lines that name the files."""
    lines = []
    for hunk in _Matcher(before, after).get_grouped_opcodes(context):
        old, new = _range(hunk[0][1], hunk[-1][2]), _range(hunk[0][3], hunk[-1][4])
        lines.append(f"@@ -{old} +{new} @@")
        for tag, old_start, old_end, new_start, new_end in hunk:
            lines += [(" " if tag == "equal" else "-") + line for line in before[old_start:old_end]]
            if tag != "equal":
                lines += ["+" + line for line in after[new_start:new_end]]
    return lines


class _Matcher(SequenceMatcher[str]):
    """Finds the lines that two texts have in common, for a unified diff."""

    def __init__(self, before: list[str], after: list[str]) -> None:
        super().__init__()
        self._before, self._after = before, after

    def get_matching_blocks(self) -> list[Match]:
        runs: list[list[int]] = []
        for old, new in equal_items(self._before, self._after):
            if runs and (old - runs[-1][0], new - runs[-1][1]) == (runs[-1][2],) * 2:
                runs[-1][2] += 1
            else:
                runs.append([old, new, 1])
        return [*map(Match._make, runs), Match(len(self._before), len(self._after), 0)]


def equal_items(before: list[str], after: list[str]) -> Iterator[tuple[int, int]]:
    """The positions, on each side, of the lines or words that stay."""
    allowance = _MOST_PAIRS
    cuts = [(-1, -1), *_anchors(before, after), (len(before), len(after))]
    for (old, new), (old_cut, new_cut) in pairwise(cuts):
        if old >= 0:
            yield old, new
        old, new, old_end, new_end = old + 1, new + 1, old_cut, new_cut
        while old < old_end and new < new_end and before[old] == after[new]:
            yield old, new
            old, new = old + 1, new + 1
        while old < old_end and new < new_end and before[old_end - 1] == after[new_end - 1]:
            old_end, new_end = old_end - 1, new_end - 1
        if 1 < (pairs := (old_end - old) * (new_end - new)) <= allowance:
            allowance -= pairs
            piece = SequenceMatcher(None, before[old:old_end], after[new:new_end])
            for i, j, size in piece.get_matching_blocks():
                yield from ((old + i + step, new + j + step) for step in range(size))
        yield from zip(range(old_end, old_cut), range(new_end, new_cut), strict=True)


def _anchors(before: list[str], after: list[str]) -> list[tuple[int, int]]:
    """The longest chain of lines that each side has once, and in the same order."""
    in_before, in_after = Counter(before), Counter(after)
    position = {line: new for new, line in enumerate(after) if in_after[line] == 1}
    ends: list[int] = []  # for each length of chain, its lowest end in `after`
    links = []
    for old, line in enumerate(before):
        if in_before[line] == 1 and (new := position.get(line)) is not None:
            length = bisect_left(ends, new)
            ends[length : length + 1] = [new]
            links.append((length, old, new))
    chain: list[tuple[int, int]] = []
    for length, old, new in reversed(links):
        if length == len(ends) - 1 - len(chain):
            chain.append((old, new))
    return chain[::-1]


def _range(start: int, end: int) -> str:
    count = end - start
    return str(end) if count == 1 else f"{start + bool(count)},{count}"
