"""How the lines of a text nest, which says what an item is where the order of items is ignored."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from scheduler.content.page.breaks import BREAK, lines_of
from scheduler.content.page.nodes import plain_text

CLOSE = ""
_MARK = "\x1e"
_MARKED = re.compile(rf"{_MARK}(\d+){_MARK}")
_BEFORE_TEXT = re.compile(r"[\s\x1c-\x1f\xad\u200b\ufeff]*")
_LETTER = re.compile(r"[^\W\d_]")
_XML_START = re.compile(r"<([^\s/>?!]+)[^<]*(?<!/)>[^<]*")


class Outline(NamedTuple):
    """A text, and the elements that its lines lie in."""

    text: str
    # A name opens an element, CLOSE ends it, and a number takes so many lines as one piece.
    steps: Sequence[str | int]
    links: frozenset[str] = frozenset()  # the lines that begin with a link


def outline_of_lines(text: str) -> Outline:
    return Outline(text, [1] * (text.count("\n") + 1))


def outline_of_xml(text: str) -> Outline:
    """Of a document that has a line break between each two tags that touch."""
    steps: list[str | int] = []
    for line in text.split("\n"):
        if start := _XML_START.fullmatch(line):
            steps += [f"<{start[1]}>", 1]
        else:
            steps += [1, CLOSE] if line.count("</") > line.count("<") - line.count("</") else [1]
    return Outline(text, steps)


def outline_of_tree(parts: Sequence[LexborNode | str]) -> Outline:
    """Each piece of text is marked with its step, and a line belongs to its first mark."""
    steps: list[str | int] = []
    texts, in_link, open_links = [], set(), [False]
    for step in (step for part in parts for step in _walk(part)):
        if isinstance(step, str):
            steps.append(step)
            if step == CLOSE:
                open_links.pop()
            else:
                open_links.append(step == "a" or open_links[-1])
            continue
        text = step[0].replace(_MARK, "")
        start = _BEFORE_TEXT.match(text).end()  # type: ignore[union-attr]
        if start < len(text):
            text = f"{text[:start]}{_MARK}{len(steps)}{_MARK}{text[start:]}"
            if open_links[-1]:
                in_link.add(len(steps))
            steps.append(0)
        texts.append(text)

    lines, links, counts, at = [], set(), [0] * len(steps), 0
    for line in filter(None, lines_of("".join(texts)).split("\n")):
        first = _MARKED.search(line)
        at = int(first[1]) if first else at
        counts[at] += 1
        lines.append(_MARKED.sub("", line))
        if at in in_link:
            links.add(lines[-1])
    steps = [count or step for step, count in zip(steps, counts, strict=True) if step != 0 or count]
    return Outline("\n".join(lines), steps, frozenset(links))


def _walk(root: LexborNode | str) -> Iterator[str | tuple[str]]:
    """The steps of a tree, with each text in a tuple."""
    yield (BREAK,)
    if isinstance(root, str):
        yield (root,)
        return
    waiting: list[LexborNode | None] = [root]
    while waiting:
        node = waiting.pop()
        if node is None:
            yield CLOSE
        elif node.is_text_node:
            yield (node.text_content or "",)
        elif node.is_element_node:
            yield node.tag or "?"
            waiting.append(None)
            waiting += reversed(_with_inline_items_sorted(list(node.iter(include_text=True))))


def _with_inline_items_sorted(children: list[LexborNode]) -> list[LexborNode]:
    """Like links or labels side by side, with no words between them, are items within one line."""
    places = [at for at, child in enumerate(children) if child.is_element_node]
    items = [children[at] for at in places]
    if len(items) < 2 or items[0].tag not in ("a", "span", "button", "label"):
        return children
    kinds = {(item.tag, item.attrs.get("class")) for item in items}
    between = [child.text_content or "" for child in children[places[0] : places[-1]]]
    if len(kinds) > 1 or any(map(str.isalnum, "".join(between))):
        return children
    if any(child.first_child for item in items for child in item.iter() if child.tag == item.tag):
        return children
    if all(_LETTER.search(plain_text(item)) for item in items):
        for at, item in zip(places, sorted(items, key=plain_text), strict=True):
            children[at] = item
    return children
