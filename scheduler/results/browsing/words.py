"""Which words of a diff's lines have changed."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from scheduler.results.unified import equal_items

# Scripts without spaces between words are compared letter by letter.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_ACCENTS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff\u200c\u200d\ufe0f"
_THAI_ACCENTS = "\u0e31\u0e34-\u0e3a\u0e47-\u0e4e"
WORD = re.compile(
    rf"‹\w+›|\d+(?:[.,:]\d+)+|(?:[^\W{_UNSPACED}]|[{_ACCENTS}])+|\S[{_ACCENTS}{_THAI_ACCENTS}]*"
)
_LEAST_KEPT = 0.25  # of a line's words; fewer are in common by chance
_LONGEST_EDIT = 20_000
_BRACKETS = {"-": "[-{}-]", "+": "{{+{}+}}"}


class Phrase(NamedTuple):
    """A stretch of a line that has either changed or stayed."""

    text: str
    changed: bool = False


class DiffLine(NamedTuple):
    """A line of a diff, cut where its words begin or cease to differ from the other side's."""

    sign: str
    phrases: list[Phrase]

    @property
    def text(self) -> str:
        return "".join(phrase.text for phrase in self.phrases)

    def bracketed(self) -> str:
        """With its changed words marked as by `git diff --word-diff`."""
        return self.sign + "".join(
            _BRACKETS[self.sign].format(text) if changed else text for text, changed in self.phrases
        )

    def folded(self, around: int, longest_edit: int = _LONGEST_EDIT) -> "DiffLine":
        """With every edit, but only about so many characters on each side of it."""
        edited, last = any(phrase.changed for phrase in self.phrases), len(self.phrases) - 1
        phrases = []
        for place, (text, changed) in enumerate(self.phrases):
            if changed or (not edited and self.sign != " "):
                head = tail = longest_edit // 2
            else:
                head, tail = (
                    around * (place > 0 or not edited),
                    around * (place < last or not edited),
                )
            phrases.append(Phrase(_without_middle(text, head, tail), changed))
        return self._replace(phrases=phrases)


def marked(lines: list[str]) -> list[DiffLine]:
    """The lines of a unified diff. Where some replace others, however many, words are marked."""
    result: list[DiffLine] = []
    for _, group in groupby(lines, lambda line: line[:1] in "+-"):
        block = list(group)
        old, new = ([line[1:] for line in block if line[:1] == sign] for sign in "-+")
        if old and new:
            pairs = equal_words(WORD.findall("\n".join(old)), WORD.findall("\n".join(new)))
            result += _side("-", old, {pair[0] for pair in pairs})
            result += _side("+", new, {pair[1] for pair in pairs})
        else:
            result += [DiffLine(line[:1], [Phrase(line[1:])]) for line in block]
    return result


def equal_words(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The places of those that stay. Words are paired first, or a full stop would pull them off."""

    def paired(here: list[int], there: list[int]) -> list[tuple[int, int]]:
        pairs = equal_items([old[n] for n in here], [new[n] for n in there])
        return [(here[a], there[b]) for a, b in pairs]

    def signs(words: list[str], start: int, end: int) -> list[int]:
        return [n for n in range(start + 1, end) if not words[n][0].isalnum()]

    found = paired(*([n for n, w in enumerate(side) if w[0].isalnum()] for side in (old, new)))
    for (a, b), (next_a, next_b) in pairwise([(-1, -1), *found, (len(old), len(new))]):
        if next_a - a > 1 < next_b - b:
            found += paired(signs(old, a, next_a), signs(new, b, next_b))
    return sorted(found)


def _side(sign: str, lines: list[str], kept: set[int]) -> Iterator[DiffLine]:
    """`kept` counts the words through all the lines."""
    first = 0
    for line in lines:
        spans = [word.span() for word in WORD.finditer(line)]
        stays = [place in kept for place in range(first, first + len(spans))]
        first += len(spans)
        if sum(stays) < _LEAST_KEPT * len(stays):
            stays = [False] * len(stays)
        phrases, at = [], 0
        for stayed, run in groupby(range(len(spans)), stays.__getitem__):
            if not stayed:
                places = list(run)
                start, end = spans[places[0]][0], spans[places[-1]][1]
                phrases += [Phrase(line[at:start]), Phrase(line[start:end], changed=True)]
                at = end
        yield DiffLine(sign, [each for each in (*phrases, Phrase(line[at:])) if each.text])


def _without_middle(text: str, head: int, tail: int) -> str:
    if len(text) <= 1.25 * (head + tail):
        return text
    # At a space, if there is one near.
    start = re.sub(r"(?<= )\S{1,15}\Z", "", text[:head])
    end = re.sub(r"\A\S{1,15}(?= )", "", text[len(text) - tail :])
    return f"{start}…{end}"
