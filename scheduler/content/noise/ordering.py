"""One digest for all the texts that differ only in the order of their items.

Items are sorted as wholes, level by level, so a value stays with its item and in its cell.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from xxhash import xxh3_64_digest

from scheduler.content.noise.outline import CLOSE, Outline
from scheduler.content.vocabulary import MONEY

# What may be shuffled without making a change: nothing, items, or also the lists within a line.
Order = Literal["kept", "lines", "words"]

_LEADERS = ("h1", "h2", "h3", "h4", "h5", "h6", "dt")  # each heads the siblings that follow it
_ITEMS = frozenset({"li", "tr", "option"})
_WORD = re.compile(r"[^\W\d_]{3}")
_LIST_MARKS = re.compile(r"[,;:·•|] ")
_WORD_AND_FIGURES = re.compile(r"\S+(?: [^\s\w]*\d\S*)*")
_JSON_TOKEN = re.compile(r'(?:"(?:[^"\\]|\\.)*+"|[^\[\]{},"]|(?<=\d),(?=\d))++|.', re.S)


class Arrangement(NamedTuple):
    """A digest that is blind to order, and the order that each list of items really had."""

    digest: bytes
    lists: dict[bytes, list[bytes]]  # by the list's own digest; none that is numbered


class _Part(NamedTuple):
    """A line, or an element with all that it holds."""

    digest: bytes
    tag: str = ""
    is_value: bool = False  # a bare figure or sign, which means nothing apart from its neighbour


def arrange(outline: Outline, order: Order) -> Arrangement:
    lines, at = outline.text.split("\n"), 0
    lists: dict[bytes, list[bytes]] = {}
    opened: list[tuple[str, list[_Part]]] = [("", [])]

    def close() -> None:
        tag, parts = opened.pop()
        if len(parts) == 1:
            opened[-1][1].append(parts[0]._replace(tag=tag))
        elif tag == "tr":
            opened[-1][1].append(_Part(_joined([part.digest for part in parts]), tag))
        elif parts:
            opened[-1][1].append(_Part(_sorted(parts, {} if tag == "ol" else lists), tag))

    for step in outline.steps:
        if isinstance(step, int):
            piece, at = "\n".join(filter(None, lines[at : at + step])), at + step
            if piece:
                opened[-1][1].append(_line(piece, order))
        elif step != CLOSE:
            opened.append((step, []))
        elif len(opened) > 1:
            close()
    while len(opened) > 1:
        close()
    rest = [_line(line, order) for line in lines[at:] if line]
    return Arrangement(_sorted(opened[0][1] + rest, lists), lists)


def arrange_json(text: str, order: Order) -> Arrangement:
    """Of JSON in its one spelling, in which noise may have been masked.

    An array of numbers is taken for a row or a series, unless the order is "words" and it is
    neither in another array nor beside one of its length.
    """
    lists: dict[bytes, list[bytes]] = {}
    opened: list[tuple[str, list[bytes], list[list[bytes]], list[bool]]] = [("", [], [], [])]
    for token in _JSON_TOKEN.findall(text):
        if token in "[{":
            opened.append((token, [], [], []))
        elif token in "]}" and len(opened) > 1:
            bracket, members, series, figures = opened.pop()
            outer, siblings, their_series, _ = opened[-1]
            members += _of_series(series)
            if bracket == "{":
                siblings.append(_joined(members))
            elif not any(figures):
                siblings.append(_note(members, lists))
            elif order == "words" and outer != "[":
                siblings.append(b"series")
                their_series.append(members)
            else:
                siblings.append(_joined(members))
        elif (token := token.strip()) not in ",":
            opened[-1][1].append(xxh3_64_digest(token.encode()))
            opened[-1][3].append(token[0] in "-0123456789")
    rest = [each for _, members, series, _ in opened for each in (*members, *_of_series(series))]
    return Arrangement(_joined(rest), lists)


def looks_shuffled(old: Arrangement, new: Arrangement) -> bool:
    """Whether some list is in an order that no one would get by moving, swapping or reversing."""
    for key, after in new.lists.items():
        before = old.lists.get(key, after)
        moved = [at for at, pair in enumerate(zip(before, after, strict=True)) if len({*pair}) > 1]
        if len(moved) < 3:
            continue
        was, now = (items[moved[0] : moved[-1] + 1] for items in (before, after))
        by_hand = now in (was[1:] + was[:1], was[-1:] + was[:-1]) or now == was[::-1]
        still_neighbours = len({*pairwise(was)} & {*pairwise(now)})
        if not by_hand and 2 * still_neighbours <= len(was):
            return True
    return False


def _of_series(series: list[list[bytes]]) -> list[bytes]:
    lengths = [len(values) for values in series]
    parallel = len(set(lengths)) < len(lengths)
    return [_joined(values if parallel else sorted(values)) for values in series]


def _line(text: str, order: Order) -> _Part:
    is_value = len(text) <= 30 and not _WORD.search(MONEY.sub("", text))
    if order == "words":
        text = "\t".join(map(_sorted_words, text.split("\t")))
    return _Part(xxh3_64_digest(text.encode()), "", is_value)


def _sorted_words(cell: str) -> str:
    items = _LIST_MARKS.split(cell.rstrip("."))
    figures = [item for item in items if not any(map(str.isalpha, item))]
    if 0 < len(figures) < len(items):  # as in "Ann: 3, Bo: 5"
        items = re.split("[,;·•|] ", cell.rstrip("."))
    elif len(items) < 3 and ", " not in cell:
        items = _WORD_AND_FIGURES.findall(cell)
    return " ".join(sorted(items))


def _sorted(parts: list[_Part], lists: dict[bytes, list[bytes]], rank: int = 0) -> bytes:
    """Siblings, of which a heading takes along those that follow it, and a value its label."""
    for leader in _LEADERS[rank:]:
        rank += 1
        starts = [at for at, part in enumerate(parts) if part.tag == leader]
        if len(starts) < 2:
            continue
        sizes = {end - start for start, end in pairwise(starts)}
        # What follows the last of several like items is not its own.
        last = starts[-1] + sizes.pop() if len(sizes) == 1 and len(starts) > 2 else len(parts)
        groups = [parts[start:end] for start, end in pairwise([*starts, last])]
        items = _note([_sorted(group, lists, rank) for group in groups], lists)
        ends = (_sorted(each, lists, rank) for each in (parts[: starts[0]], parts[last:]))
        return _joined([items, *ends])
    labelled: list[list[bytes]] = []
    for part in parts:
        if labelled and part.is_value and part.tag not in _ITEMS:
            labelled[-1].append(part.digest)
        else:
            labelled.append([part.digest])
    return _note(list(map(_joined, labelled)), lists)


def _note(items: list[bytes], lists: dict[bytes, list[bytes]]) -> bytes:
    digest = _joined(sorted(items))
    lists[digest] = items
    return digest


def _joined(digests: Sequence[bytes]) -> bytes:
    return xxh3_64_digest(b"".join(digests))
