"""Find what a server shuffles, and the blocks that it fills anew from a stock of its own."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from scheduler.content.noise.differences import skeleton
from scheduler.content.noise.masks import Mask
from scheduler.content.noise.ordering import Order
from scheduler.content.reading import Reading
from scheduler.content.vocabulary import MONEY

_WORDS = re.compile(r"\w+")
_QUOTES = ("“", "„", "«", "「")
_MOST_LINES, _MOST_BLOCKS, _CONTEXT = 60, 4, 48


def find_shuffle(readings: Sequence[Reading], masks: tuple[Mask, ...]) -> Order:
    """What was reordered, if the readings differ in nothing else."""
    texts = [reading.compared(masks) or "" for reading in readings]
    if len(set(texts)) == 1 or len({len(text) for text in texts}) > 1:
        return "kept"
    first, *others = (Counter(text.split("\n")) for text in texts)
    if any(_words_in(first - lines) != _words_in(lines - first) for lines in others):
        return "kept"
    orders: tuple[Order, ...] = ("lines", "words")
    return next((o for o in orders if len({r.digest(masks, o) for r in readings}) == 1), "kept")


def _words_in(lines: Counter[str]) -> list[str]:
    return sorted(_WORDS.findall(" ".join(lines.elements())))


def find_rotations(readings: Sequence[Reading], needed: int) -> list[Mask]:
    """Masks for blocks such as related links, in replies that came one straight after another."""
    texts = [reading.text or "" for reading in readings]
    links = frozenset().union(*(reading.links for reading in readings))
    masks = []
    for mask in _varying_blocks(texts, links):
        blocks = [values[0].split("\n") for text in texts if (values := mask.values(text))]
        if len(blocks) == len(texts) and _rotates(blocks, links, needed):
            masks.append(mask._replace(lines=max(map(len, blocks))))
    hidden = sum(len(mask.values(texts[-1])[0]) for mask in masks)
    return masks if len(masks) <= _MOST_BLOCKS and 2 * hidden <= len(texts[-1]) else []


def link_blocks(old: Reading, new: Reading) -> list[Mask]:
    """The blocks in which links gave way to other links, and which a test might show to rotate."""
    texts, masks = [old.text or "", new.text or ""], []
    for mask in _varying_blocks(texts, frozenset()) if new.is_page else ():
        before, after = ({*"\n".join(mask.values(text)).split("\n")} for text in texts)
        gone, come = before - after, after - before
        if min(len(gone), len(come)) > 1 and come & new.links and gone & old.links:
            masks.append(mask)
    return masks


def _varying_blocks(texts: Sequence[str], links: frozenset[str]) -> Iterator[Mask]:
    """Each stretch of the last text between two lines that all the texts have just once."""
    counts = [Counter(text.split("\n")) for text in texts]
    lines = texts[-1].split("\n")
    stays = [all(count[line] == 1 for count in counts) for line in lines]
    varies = [any(count[line] != counts[0][line] for count in counts) for line in lines]
    for at in range(1, len(lines) - 1):  # a link that happened to be drawn every time
        stays[at] &= not (lines[at] in links and varies[at - 1] and varies[at + 1])
    found = 0
    for fixed, places in groupby(range(len(lines)), stays.__getitem__):
        run = list(places)
        if fixed or not run[0] or len(run) > _MOST_LINES or not any(varies[at] for at in run):
            continue
        if (found := found + 1) > 4 * _MOST_BLOCKS:
            return
        before = skeleton(f"\n{lines[run[0] - 1]}\n")[-_CONTEXT:]
        after = skeleton("\n".join(["", *lines[run[-1] + 1 : run[-1] + 2]]))[:_CONTEXT]
        yield Mask("block", before, after or "\n", lines=_MOST_LINES)


def _rotates(blocks: list[list[str]], links: frozenset[str], needed: int) -> bool:
    """Whether the words are new each time, and are links or quotations, or come round again."""
    worded = [frozenset(map(skeleton, block)) for block in blocks]
    if sum(a != b for a, b in pairwise(worded)) < needed or len(set(worded)) < 3:
        return False
    if all(old[0] in new for old, new in pairwise(blocks)):
        return False  # a list of news, to which items are added
    lines = [line for block in blocks for line in block]
    drawn = [line for line in lines if any(line not in block for block in blocks)]
    if 4 * sum(line in links or line.startswith(_QUOTES) for line in drawn) >= len(drawn):
        return True
    returns = any(
        sum(present for present, _ in groupby(line in block for block in blocks)) > 1
        for line in set(drawn)
    )
    return returns and not MONEY.search("\n".join(lines))
