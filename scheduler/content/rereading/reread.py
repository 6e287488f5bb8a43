"""Make a page's sketch, and read a later body of the page by it.

Where two sources have the same tags in the same order, the parser builds the same tree. If each
token that differs is markup that means the same, or text that no choice rested on, every choice
goes as before, and the new text is the old with those words exchanged. Anything else is read in
full.
"""

import html
import re
from itertools import compress, count
from operator import ne
from typing import NamedTuple

from scheduler.content.compare_rules import CompareRules
from scheduler.content.decoding import kind_of
from scheduler.content.markup import PageText, html_text
from scheduler.content.nesting import is_pathological, is_small, may_outgrow_small
from scheduler.content.page.breaks import mark_breaks, within_a_line
from scheduler.content.page.grounds import noting_grounds
from scheduler.content.page.nodes import visible_size
from scheduler.content.page.spelling import TICKS
from scheduler.content.reading import (
    MARKUP,
    Reading,
    compared_lines,
    page_reading,
    read,
    source_of,
)
from scheduler.content.rereading.meanings import MarkupMeanings, leave_the_same_traces
from scheduler.content.rereading.sketch import Sketch
from scheduler.content.rereading.tokens import (
    UnlikeError,
    chunk_sizes,
    differing_tokens,
    head_tokens,
)

# More differences would take longer than a full reading.
_FEW_TOKENS, _BYTES_FOR_A_TOKEN, _MOST_EDITS = 30, 400, 40
_SPACE = " \t\n"
_NOT_PLAIN = re.compile(rf"[\0-\x08\x0b-\x1f{TICKS}]")
_NUMBERED = re.compile(r"&#(?:[xX][\da-fA-F]+|\d+)")
# Any part of the word, since it may go on in the next token.
_OF_COOKIE = re.compile(r"[Cc]ookie|\A(?:o?o?k)?i?e|[Cc](?:oo?k?i?)?\Z|\A[oki]+\Z")
_MAY_LEAVE_TRACES = re.compile(rb"[=<]|ld\+json|target")


class Rereading(NamedTuple):
    """A body as `read` would give it, and how its text differs from the sketched one."""

    reading: Reading
    sketch: Sketch
    lost_lines: tuple[str, ...]  # those that gave way to others, as far as that is known


def may_sketch(rules: CompareRules) -> bool:
    """A user's selector may look at anything."""
    return rules.compare != "bytes" and not (rules.select or rules.exclude)


def read_and_sketch(
    body: bytes, content_type: str | None, rules: CompareRules
) -> tuple[Reading, Sketch | None]:
    kind = kind_of(body, content_type)
    if kind not in MARKUP or not may_sketch(rules):
        return read(body, content_type, rules), None
    source = source_of(body, content_type, kind)
    with noting_grounds() as grounds:
        page = html_text(source, rules, None)
    text = compared_lines(page.text, rules)
    reading = page_reading(body, kind, source, page, text, rules)
    if not grounds.are_known:
        return reading, None
    _, head = head_tokens(source)
    return reading, Sketch(
        rules=rules.number(),
        head=head,
        slack=grounds.slack,
        chunks=chunk_sizes(source, head),
        values=sorted(grounds.values),
        small=is_small(mark_breaks(source).source),
        titled=page.titled,
        recoded_from=None if source == body else content_type or "",
        lines=page.text,
        text=None if text == page.text else text,
        examined="\n".join(sorted(set(map(_single_spaced, grounds.examined)))),
        outside=_single_spaced(grounds.outside),
        parts=sorted(grounds.parts),
    )


def reread(
    sketch: Sketch, old_body: bytes, body: bytes, content_type: str | None, rules: CompareRules
) -> Rereading | None:
    """Read `body` by the sketch of `old_body`; None if that cannot tell."""
    kind = kind_of(body, content_type)
    if kind not in MARKUP:
        return None
    old, source = old_body, source_of(body, content_type, kind)
    if (old_type := sketch.recoded_from) is not None:
        old = source_of(old, old_type or None, kind_of(old, old_type))
    try:
        new = _follow(sketch, old, source)
    except UnlikeError:
        return None
    text, lost = _compared_after_edits(sketch, new.lines, rules)
    new = new._replace(
        recoded_from=None if source == body else content_type or "",
        text=None if text == new.lines else text,
    )
    page = PageText(new.lines, new.titled)
    return Rereading(page_reading(body, kind, source, page, text, rules), new, lost)


def _follow(sketch: Sketch, old: bytes, new: bytes) -> Sketch:
    meanings = MarkupMeanings(frozenset(sketch.values), frozenset(sketch.parts))
    chunks: list[int] = []
    seen: set[tuple[bytes, bytes]] = set()
    edits, most = 0, _FEW_TOKENS + len(new) // _BYTES_FOR_A_TOKEN
    old_head, head = old[: sketch.head], sketch.head
    if not new.startswith(old[: head + len(b"\n</head>")]):
        tokens, head = head_tokens(new)
        if not meanings.alike_heads(head_tokens(old_head)[0], tokens):
            raise UnlikeError
        seen.add((old_head, new[:head]))
    for before, after, is_text in differing_tokens(
        old[sketch.head :], sketch.chunks, new[head:], chunks
    ):
        if is_text:
            sketch, edits = _edited(sketch, before, after), edits + 1
        elif (before, after) not in seen and not meanings.alike(before, after):
            raise UnlikeError
        seen.add((before, after))
        if len(seen) > most or edits > _MOST_EDITS:
            raise UnlikeError
    gone, come = (b">".join([pair[side] for pair in seen]) for side in (0, 1))
    if _MAY_LEAVE_TRACES.search(gone + come) and not leave_the_same_traces(gone, come):
        raise UnlikeError
    if sketch.small and may_outgrow_small(len(new), seen):
        marked = mark_breaks(new).source
        if is_pathological(marked):
            raise UnlikeError
        sketch = sketch._replace(small=is_small(marked))
    return sketch._replace(head=head, chunks=chunks)


def _edited(sketch: Sketch, old_token: bytes, new_token: bytes) -> Sketch:
    """With one run of text exchanged. It must be found in one place, and in no other."""
    old, new = _parsed(old_token), _parsed(new_token)
    (old_edges, was), (edges, now) = _in_a_line(old), _in_a_line(new)
    spaced = _single_spaced(old)
    moved = max(abs(len(new) - len(old)), abs(visible_size(new) - visible_size(old)))
    if (
        old_edges != edges
        or _OF_COOKIE.findall(old) != _OF_COOKIE.findall(new)
        or spaced in sketch.examined
        or (moved and moved >= sketch.slack)
    ):
        raise UnlikeError
    lines, outside, slack = sketch.lines, sketch.outside, sketch.slack - moved
    if spaced not in outside and _is_once_in(lines, was):
        return sketch._replace(lines=lines.replace(was, now), slack=slack)
    if was not in lines and _is_once_in(outside, spaced):
        return sketch._replace(outside=outside.replace(spaced, _single_spaced(new)), slack=slack)
    raise UnlikeError


def _parsed(token: bytes) -> str:
    written = token.decode().replace("\r\n", "\n")
    # The parser keeps some odd characters that `unescape` drops.
    if not all(len(code) < 12 and html.unescape(code) for code in _NUMBERED.findall(written)):
        raise UnlikeError
    text = html.unescape(written)
    if "<" in written or _NOT_PLAIN.search(text):
        raise UnlikeError
    return text


def _in_a_line(text: str) -> tuple[object, str]:
    """How it joins its neighbours, and the words that it becomes."""
    padded = within_a_line(f"|{text}|")[1:-1]
    if not padded.strip():
        raise UnlikeError
    indent = len(text) - len(text.lstrip(_SPACE))  # which the parser may drop
    return (indent, padded[0] == " ", padded[-1] == " "), padded.strip(" ")


def _is_once_in(text: str, part: str) -> bool:
    return (at := text.find(part)) >= 0 and text.find(part, at + 1) < 0


def _single_spaced(text: str) -> str:
    return " ".join(text.split())


def _compared_after_edits(
    old: Sketch, lines: str, rules: CompareRules
) -> tuple[str, tuple[str, ...]]:
    if lines == old.lines:
        return old.compared, ()
    if rules.ignore:  # a pattern may span lines
        return compared_lines(lines, rules), ()
    before, after = old.lines.split("\n"), lines.split("\n")
    edited = list(compress(count(), map(ne, before, after)))
    masked = compared_lines("\n".join([after[at] for at in edited]), rules).split("\n")
    result, lost = before if old.text is None else old.text.split("\n"), []
    for at, line in zip(edited, masked, strict=True):
        if line != result[at]:
            lost.append(result[at])
            result[at] = line
    return "\n".join(result), tuple(lost)
