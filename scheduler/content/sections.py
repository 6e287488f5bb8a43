"""Cut a page's Markdown into sections whose ids outlast edits to the rest of the page."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b
from itertools import accumulate

from xxhash import xxh3_64_intdigest

_LONGEST = 2000  # characters; about 500 tokens
_HEADING = re.compile(r"(#{1,6}) (.*)")
_FENCE = re.compile(r"`{3,}(?=[^`]*$)")
_LINK = re.compile(r"(?<!\\)!?\[((?:\\.|[^\\\[\]])*+)\]\((?:\\.|\([^\s()]*\)|[^\s()])*+\)")


@dataclass(frozen=True, slots=True, kw_only=True)
class Section:
    """A part of a page that is small enough to embed: the text under a heading, or some of it."""

    id: str  # follows from the URL, `path` and `markdown`
    heading: str  # empty above the page's first
    path: tuple[str, ...]  # the headings above the text, outermost first, ending with `heading`
    markdown: str


def split_sections(url: str, markdown: str) -> list[Section]:
    """In the page's order. Text that a page repeats under the same headings comes once."""
    sections = {}
    for path, blocks in _under_headings(markdown):
        for text in _parts(blocks):
            name = blake2b(json.dumps([url, path, text]).encode(), digest_size=16).hexdigest()
            heading = path[-1] if path else ""
            sections[name] = Section(id=name, heading=heading, path=path, markdown=text)
    return list(sections.values())


def _under_headings(markdown: str) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    above: dict[int, str] = {}
    blocks: list[str] = []
    for block in _blocks(markdown):
        if heading := _HEADING.match(block):
            level = len(heading[1])
            # A heading with only subheadings under it lives on in their paths.
            if len(blocks) > 1 or not above or level <= max(above):
                yield tuple(above.values()), blocks
            above = {outer: text for outer, text in above.items() if outer < level}
            above[level], blocks = _LINK.sub(r"\1", heading[2][:_LONGEST]).strip(), []
        blocks += _divided(block)
    yield tuple(above.values()), blocks


def _blocks(markdown: str) -> Iterator[str]:
    """The shortest runs of lines that can stand alone. Code, a table or a list item is one."""
    block: list[str] = []
    fence = None
    for line in markdown.split("\n"):
        if fence:
            fence = None if line == fence else fence
        else:
            if block and line[:1] not in ("", " ") and not line[0] == block[-1][0] == "|":
                yield "".join(block)
                block = []
            fence = opened[0] if (opened := _FENCE.match(line)) else None
        block.append(line + "\n")
    yield "".join(block)


def _divided(block: str) -> list[str]:
    """Long code or a long table as several, each with its fences or its header."""
    lines = [line + "\n" for line in block.rstrip("\n").split("\n")]
    is_code = _FENCE.match(lines[0])
    head, rest, foot = (
        (lines[:1], lines[1:-1], lines[-1]) if is_code else (lines[:2], lines[2:], "")
    )
    top = "".join(head)
    if len(block) <= _LONGEST or len(top) > _LONGEST / 2 or not (is_code or block[0] == "|"):
        return [block]
    return [f"{top}{part}\n{foot}\n" for part in _parts(rest)]


def _parts(blocks: list[str]) -> Iterator[str]:
    """Long text is cut before the block with the lowest hash, which an edit seldom moves."""
    starts = [0, *accumulate(map(len, blocks))]
    ranks = [xxh3_64_intdigest(block[:40].encode(errors="replace")) for block in blocks]
    waiting = [(0, len(blocks))]
    while waiting:
        first, end = waiting.pop()
        size, low, high = starts[end] - starts[first], starts[first], starts[end]
        margin = max(_LONGEST // 10, size // 50)  # no crumbs, and no cut after cut at one end
        cuts = [at for at in range(first + 1, end) if low + margin <= starts[at] <= high - margin]
        if size > _LONGEST and cuts:
            cut = min(cuts, key=lambda at: (ranks[at], abs(2 * at - first - end)))
            waiting += [(cut, end), (first, cut)]
        elif text := "".join(blocks[first:end]).strip("\n").rstrip():
            yield text
