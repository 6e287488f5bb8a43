"""Find what varies between texts of one page, and describe it as masks.

Only a small part of a page is ever called noise, and never a price or a version. Where most of a
page varies, that is its content.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, takewhile
from typing import NamedTuple

from scheduler.content.noise.masks import ANY_FIGURE, LONGEST_WORDS, TOKEN, Mask, Shape
from scheduler.content.vocabulary import MONEY, STAMP, VALUE_LABELS

MAX_MASKS = 8
_MAX_LINES = 60  # that differ
_MAX_MIDDLE = 20_000  # lines from the first difference to the last
_LONGEST_LINE = 1000
_SHORT_LINE = 120  # a number in a longer line is part of a sentence
_WORDS_SHARE = 0.15
_CONTEXT = 24

_TOKENS = re.compile(
    rf"{STAMP}(?![0-9A-Za-z]|:\w)|(?:(?<![^\s(])[-_+/]++)?{TOKEN}(?:[-_+/]++(?!\S))?|[^\W\da-zA-Z_]+|.",
    re.S,
)
_FIGURE = re.compile(f"({TOKEN})")
_NUMBER = re.compile(r"[-+]?\d+(?:[.,:/-]\d+)*")
_DIGIT = re.compile(r"\d")
_LETTER = re.compile(r"[^\W\d_]")
_STAMP = re.compile(STAMP)


class _Spot(NamedTuple):
    """A stretch of one line that varies."""

    line: int  # in the last text
    start: int
    end: int
    values: tuple[str, ...]  # one for each text


def find_masks(texts: Sequence[str], is_noise: Callable[[tuple[str, ...]], bool]) -> list[Mask]:
    """Masks for the spots whose values, one from each text, satisfy `is_noise`."""
    spots = [spot for spot in _spots(texts) if is_noise(spot.values)]
    lines = texts[-1].split("\n", max((spot.line for spot in spots), default=0) + 1)
    varying = sum(len(lines[number]) for number in {spot.line for spot in spots})
    if not spots or 2 * varying > len(texts[-1]):
        return []
    shaped = [(spot, shape) for spot in spots if (shape := _shape(spot, lines[spot.line]))]
    prose = sum(spot.end - spot.start for spot, shape in shaped if shape == "words")
    if prose > _WORDS_SHARE * len(texts[-1]):
        shaped = [(spot, shape) for spot, shape in shaped if shape != "words"]

    starts = [0]
    for line in lines:
        starts.append(starts[-1] + len(line) + 1)
    spans = [(starts[s.line] + s.start, starts[s.line] + s.end) for s, _ in shaped]
    masks = {
        mask: None
        for (_, shape), span in zip(shaped, spans, strict=True)
        if (mask := _anchor(shape, span, spans, texts))
    }
    return list(masks) if len(masks) <= MAX_MASKS else []


def skeleton(text: str) -> str:
    """`text` with every token that has a digit made alike."""
    parts = _FIGURE.split(text)
    parts[1::2] = [t if t.isalpha() or not _DIGIT.search(t) else ANY_FIGURE for t in parts[1::2]]
    return "".join(parts)


def _spots(texts: Sequence[str]) -> Iterator[_Spot]:
    for number, versions in _varying_lines(texts):
        if max(map(len, versions)) <= _LONGEST_LINE:
            yield from _line_spots(number, [_TOKENS.findall(line) for line in versions])


def _middles(texts: Sequence[str]) -> tuple[int, list[list[str]]]:
    """How many lines all the texts begin with, and their lines less the common start and end."""

    def alike(split: Iterable[Iterable[str]]) -> int:
        rows = zip(*split, strict=False)
        return sum(1 for _ in takewhile(lambda row: row.count(row[0]) == len(row), rows))

    split = [text.split("\n") for text in texts]
    start = alike(split)
    split = [lines[start:] for lines in split]
    end = alike(map(reversed, split))
    return start, [lines[: len(lines) - end] for lines in split]


def _varying_lines(texts: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Each line of the last text that is not in all of them, with its like in the others."""
    skipped, split = _middles(texts)
    if max(map(len, split)) > _MAX_MIDDLE:
        return
    common = Counter(split[0])
    for lines in split[1:]:
        common &= Counter(lines)
    rests = []
    for lines in split:
        spare = common.copy()
        rest = []
        for number, line in enumerate(lines, skipped):
            spare[line] -= 1
            if spare[line] < 0:
                rest.append((number, line))
        rests.append(rest)
    if max(map(len, rests)) > _MAX_LINES:
        return

    # Lines are matched by skeleton, and whatever is left over by position.
    alike: defaultdict[str, list[list[tuple[int, str]]]] = defaultdict(lambda: [[] for _ in texts])
    for index, rest in enumerate(rests):
        for numbered in rest:
            alike[skeleton(numbered[1])][index].append(numbered)
    groups = [group for group in alike.values() if len(set(map(len, group))) == 1]
    matched = [{pair for group in groups for pair in group[index]} for index in range(len(texts))]
    others = [[p for p in rest if p not in done] for rest, done in zip(rests, matched, strict=True)]
    if len(set(map(len, others))) == 1:
        groups.append(others)
    for group in groups:
        for row in zip(*group, strict=True):
            yield row[-1][0], [line for _, line in row]


def _line_spots(number: int, rows: list[list[str]]) -> Iterator[_Spot]:
    def spot(first: int, trailing: int) -> _Spot:
        values = tuple("".join(row[first : len(row) - trailing]) for row in rows)
        start = sum(map(len, rows[-1][:first]))
        return _Spot(number, start, start + len(values[-1]), values)

    size = min(map(len, rows))
    same = [len(set(column)) == 1 for column in zip(*rows, strict=False)]
    if size == max(map(len, rows)):
        runs = [list(run) for alike, run in groupby(range(size), same.__getitem__) if not alike]
        spots = [spot(run[0], size - run[-1] - 1) for run in runs]
        if all(any(map(_DIGIT.search, each.values)) for each in spots):
            yield from spots
            return
    # Words come and go, so all from the first difference to the last is one spot.
    first = same.index(False) if False in same else size
    trailing = 0
    while first + trailing < size and len({row[-1 - trailing] for row in rows}) == 1:
        trailing += 1
    yield spot(first, trailing)


def _shape(spot: _Spot, line: str) -> Shape | None:
    near = line[max(0, spot.start - 20) : spot.start].rsplit("|", 1)[-1]
    if (
        not all(spot.values)
        or VALUE_LABELS.search(re.split(r"\d", near)[-1])
        or MONEY.search(line[max(0, spot.start - 5) : spot.end + 5])
        or any(MONEY.search(value) for value in spot.values)
    ):
        return None
    if all(_STAMP.fullmatch(value) for value in spot.values):
        return "clock"
    if all(_NUMBER.fullmatch(value) for value in spot.values):
        return "number" if len(line) <= _SHORT_LINE else None
    if any(map(_DIGIT.search, spot.values)) and all(
        _FIGURE.fullmatch(value.strip("-_+/")) for value in spot.values
    ):
        return "token"
    return "words" if max(map(len, spot.values)) <= LONGEST_WORDS and spot.line else None


def _anchor(
    shape: Shape, span: tuple[int, int], spans: list[tuple[int, int]], texts: Sequence[str]
) -> Mask | None:
    """The mask with the least context that matches this spot, and nothing that stays."""
    text = texts[-1]
    head = skeleton(("\n" + text[: span[0]])[-400:])
    tail = skeleton((text[span[1] :] + "\n")[:400])
    before = head[max(head.rfind("\n"), len(head) - _CONTEXT, 0) :]
    after = tail[: min(tail.find("\n") + 1 or _CONTEXT, _CONTEXT)]
    wide_before, wide_after = head[-2 * _CONTEXT :], tail[: 2 * _CONTEXT]
    for left, right in ((before, after), (wide_before, after), (before, wide_after)):
        if shape == "words" and not _LETTER.search(left + right):
            continue
        found = Mask(shape, left, right).spans(text)
        mask = Mask(shape, left, right, len(found))
        if span in found and set(found) <= set(spans) and all(map(mask.values, texts)):
            return mask
    return None
