"""Make a page's sketch, and read a later body of the page by it.

Where two sources have the same tags in the same order, the parser builds the same tree. If each
token that differs is markup that means the same, or text that no choice rested on, every choice
goes as before, and the new text is the old with those words exchanged. Anything else is read in
full.
"""

import html
import re
from typing import NamedTuple

from scheduler.content.compare_rules import CompareRules
from scheduler.content.decoding import Kind, is_sent_as_utf8, kind_of
from scheduler.content.markup import PageText, html_text
from scheduler.content.nesting import is_pathological, is_small, may_outgrow_small
from scheduler.content.noise.line_changes import displaced_lines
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
    """A body as `read` would give it, with its sketch."""

    reading: Reading
    sketch: Sketch
    replaced: list[str]  # the compared lines of the old text that have given way to others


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


def text_sketch(reading: Reading, rules: CompareRules) -> Sketch:
    """One that costs nothing to make. It can give the text again, but follow no difference."""
    return Sketch(rules.number(), reading.titled, reading.text or "")


def recalled(sketch: Sketch, body: bytes, content_type: str | None, rules: CompareRules) -> Reading:
    """The reading of a page that is known to have the sketch's text."""
    kind = kind_of(body, content_type)
    return _reading_by(sketch, body, kind, source_of(body, content_type, kind), rules)


def _reading_by(
    sketch: Sketch, body: bytes, kind: Kind, source: bytes, rules: CompareRules
) -> Reading:
    page = PageText(sketch.lines, sketch.titled)
    return page_reading(body, kind, source, page, sketch.compared, rules)


def reread(
    sketch: Sketch, old_body: bytes, body: bytes, content_type: str | None, rules: CompareRules
) -> Rereading | None:
    """Read `body` by the sketch of `old_body`; None if that cannot tell."""
    kind = kind_of(body, content_type)
    if kind not in MARKUP or not sketch.chunks:
        return None
    old, source = old_body, body
    if (old_type := sketch.recoded_from) is not None:
        old = source_of(old, old_type or None, kind_of(old, old_type))
    # What is the same as before is valid, so most often only the differences need to be decoded.
    if old_type is not None or not is_sent_as_utf8(body, content_type):
        source = source_of(body, content_type, kind)
    following = _Following(sketch)
    try:
        following.follow(old, source)
    except (UnlikeError, UnicodeDecodeError):
        return None
    text, replaced = following.compared(rules)
    new = following.sketch(text, None if source == body else content_type or "")
    return Rereading(_reading_by(new, body, kind, source, rules), new, replaced)


class _Following:
    """A sketch on its way from one source to the next."""

    __slots__ = ("_chunks", "_edited", "_head", "_lines", "_old", "_outside", "_slack", "_small")

    def __init__(self, old: Sketch) -> None:
        self._old, self._head, self._small = old, old.head, old.small
        self._lines, self._outside, self._slack = old.lines, old.outside, old.slack
        self._chunks: list[int] = []
        self._edited: dict[int, str] = {}  # lines, by their numbers

    def follow(self, old: bytes, new: bytes) -> None:
        sketch, start = self._old, self._head
        meanings = MarkupMeanings(frozenset(sketch.values), frozenset(sketch.parts))
        seen: set[tuple[bytes, bytes]] = set()
        edits, most = 0, _FEW_TOKENS + len(new) // _BYTES_FOR_A_TOKEN
        if not new.startswith(old[: start + len(b"\n</head>")]):
            tokens, self._head = head_tokens(new)
            if not meanings.alike_heads(head_tokens(old[:start])[0], tokens):
                raise UnlikeError
            seen.add((old[:start], new[: self._head]))
        for before, after, is_text in differing_tokens(
            old, start, sketch.chunks, new, self._head, self._chunks
        ):
            if is_text:
                self._exchange(_parsed(before), _parsed(after))
                edits += 1
            elif (before, after) not in seen and not meanings.alike(before, after):
                raise UnlikeError
            seen.add((before, after))
            if len(seen) > most or edits > _MOST_EDITS:
                raise UnlikeError
        gone, come = map(b">".join, zip(*seen, strict=True)) if seen else (b"", b"")
        come.decode()  # which raises if the new source is not UTF-8 after all
        if _MAY_LEAVE_TRACES.search(gone + come) and not leave_the_same_traces(gone, come):
            raise UnlikeError
        if sketch.small and may_outgrow_small(len(new), seen):
            marked = mark_breaks(new).source
            if is_pathological(marked):
                raise UnlikeError
            self._small = is_small(marked)

    def sketch(self, text: str, recoded_from: str | None) -> Sketch:
        old = self._old
        return Sketch(
            rules=old.rules,
            titled=old.titled,
            lines=self._lines,
            text=None if text == self._lines else text,
            recoded_from=recoded_from,
            head=self._head,
            chunks=self._chunks,
            small=self._small,
            slack=self._slack,
            values=old.values,
            parts=old.parts,
            examined=old.examined,
            outside=self._outside,
        )

    def _exchange(self, old: str, new: str) -> None:
        """One run of text for another. It must be found in one place, and in no other."""
        (old_edges, was), (edges, now) = _in_a_line(old), _in_a_line(new)
        spaced, lines, outside = _single_spaced(old), self._lines, self._outside
        moved = max(abs(len(new) - len(old)), abs(visible_size(new) - visible_size(old)))
        if (
            old_edges != edges
            or _traces_of_cookie(old) != _traces_of_cookie(new)
            or spaced in self._old.examined
            or (moved and moved >= self._slack)
        ):
            raise UnlikeError
        self._slack -= moved
        if spaced not in outside and (at := _only_place(lines, was)) is not None:
            before, after = lines[:at], lines[at + len(was) :]
            line = before.rpartition("\n")[2] + now + after.partition("\n")[0]
            self._lines, self._edited[before.count("\n")] = before + now + after, line
        elif was not in lines and _only_place(outside, spaced) is not None:
            self._outside = outside.replace(spaced, _single_spaced(new))
        else:
            raise UnlikeError

    def compared(self, rules: CompareRules) -> tuple[str, list[str]]:
        """The new text as it is compared, and the lines of the old that were replaced."""
        old, edited = self._old, self._edited
        if not edited:
            return old.compared, []
        if rules.ignore:  # a pattern may span lines
            text = compared_lines(self._lines, rules)
            return text, displaced_lines(old.compared, text)
        masked = compared_lines("\n".join(edited.values()), rules).split("\n")
        result, replaced = old.compared.split("\n", max(edited) + 1), []
        for number, line in zip(edited, masked, strict=True):
            if line != result[number]:
                replaced.append(result[number])
                result[number] = line
        return "\n".join(result), replaced


def _parsed(token: bytes) -> str:
    written = token.decode().replace("\r\n", "\n")
    for code in _NUMBERED.findall(written):
        if len(code) >= 12 or not html.unescape(code):  # which drops some that the parser keeps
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


def _traces_of_cookie(text: str) -> list[str]:
    """Between its ends, only the whole word counts."""
    has_word = len(text) <= 2 * len("cookie") or "ookie" in text
    return _OF_COOKIE.findall(text if has_word else f"{text[:6]} {text[-6:]}")


def _only_place(text: str, part: str) -> int | None:
    return at if (at := text.find(part)) >= 0 and text.find(part, at + 1) < 0 else None


def _single_spaced(text: str) -> str:
    return " ".join(text.split())
