"""Learnt noise: a value of a known shape, between two stretches of text that stay."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

from scheduler.content.vocabulary import STAMP

Shape = Literal["number", "token", "clock", "words", "block"]

ANY_FIGURE = "\0"  # in a context, stands for any token with a digit
TOKEN = r"[0-9A-Za-z]++(?:[-_:.,/+=]++[0-9A-Za-z]++)*+=*+"
LONGEST_WORDS = 100
_LONGEST_TEXT = 1_000_000  # a search of more could stall the event loop, even from a thread
_EDGE = "(?<![0-9A-Za-z])"
_VALUES: dict[Shape, str] = {
    "number": _EDGE + r"[-+]?\d++(?:[.,:/-]\d++)*+",
    "token": rf"(?<![\w+/-])[-_+/]*+{TOKEN}[-_+/]*",
    "clock": _EDGE + STAMP,
    "words": rf"[^\n]{{1,{LONGEST_WORDS}}}?",
    "block": r"[^\n]++",  # and as many more lines as the mask allows
}


class Mask(NamedTuple):
    """A value that is left out of the comparison, known by its shape and the text around it."""

    shape: Shape
    before: str  # a line break stands for the start or end of a line
    after: str
    places: int = 1  # it applies only where it matches exactly this often
    lines: int = 1  # the most that the value may have

    def spans(self, text: str) -> list[tuple[int, int]]:
        if len(text) > _LONGEST_TEXT:
            return []
        matches = _compiled(self.shape, self.before, self.after, self.lines).finditer(f"\n{text}\n")
        return [(match.start(1) - 1, match.end(1) - 1) for match in matches]

    def values(self, text: str) -> list[str]:
        spans = self.spans(text)
        return [text[start:end] for start, end in spans] if len(spans) == self.places else []

    def __str__(self) -> str:
        shown = f"{self.before}‹{self.shape}›{self.after}".replace(ANY_FIGURE, "#")
        return shown.strip("\n").replace("\n", " ⏎ ")


def apply_masks(text: str, masks: Iterable[Mask], *, keep_lines: bool = False) -> str:
    """Every mask is matched against the text as given, so their order does not matter."""
    found = [
        (start, end, mask.shape)
        for mask in masks
        if len(spans := mask.spans(text)) == mask.places
        for start, end in spans
    ]
    parts, position = [], 0
    for start, end, shape in sorted(found):
        if start >= position:
            parts += [text[position:start], f"‹{shape}›"]
        if keep_lines:
            parts.append("\n" * text.count("\n", max(start, position), end))
        position = max(position, end)
    return "".join([*parts, text[position:]])


@lru_cache(maxsize=4096)
def _compiled(shape: Shape, before: str, after: str, lines: int) -> re.Pattern[str]:
    def literal(text: str) -> str:
        # The blanks between cells, and in preformatted text, may have been learnt as one space.
        pattern = r"[ \t]++".join(map(re.escape, re.split("[ \t]+", text)))
        return pattern.replace("\\\n", r"\n\t*+")

    def context(text: str) -> str:
        return f"{_EDGE}{TOKEN}".join(map(literal, text.split(ANY_FIGURE)))

    value, end = _VALUES[shape], context(after)
    if shape == "block":
        value, end = rf"{value}(?:\n{value}){{0,{lines - 1}}}?", r"\n\Z" if after == "\n" else end
    start = r"(?<![ \t])" if before.startswith((" ", "\t")) else ""
    return re.compile(f"{start}{context(before)}({value})(?={end})")
