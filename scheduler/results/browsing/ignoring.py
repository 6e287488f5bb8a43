"""From a line of a diff to a rule that ignores it, and what would be compared under that rule.

Text is given as a sample, in which `#` stands for a number and `*` for any text within the line.
Unlike a regular expression, a sample is easy to edit, and none can take long to match.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise, takewhile
from typing import NamedTuple

from scheduler.content.locating import selectors_around
from scheduler.errors import InputError
from scheduler.results.browsing.words import WORD, equal_words
from scheduler.results.diff import Diff, diff_page
from scheduler.results.pages import load_version, look_up
from scheduler.results.text import compared_text
from scheduler.results.unified import unified
from scheduler.setting_types import StoredRule
from scheduler.settings import Settings
from store.database import Database

LONGEST_SAMPLE = 500

_NUMBER = r"\d++(?:[.,:]\d++)*+"
_MASKED = re.compile(r"‹\w+›")
_SAMPLE_PART = re.compile(r"\\[*#\\]|.", re.DOTALL)
_WORDS_AROUND = 4
_SHORT_LINE = 60  # characters; it is proposed whole
_NEIGHBOURS = 20


class Proposal(NamedTuple):
    """Two ways to ignore a line: by its text, or by one of the elements around it."""

    sample: str
    selectors: list[str]
    rewritten: bool  # no text of it stays, so a sample would miss the next change


class RuleTrial(NamedTuple):
    """What a further rule would do to one of a page's changes."""

    left_out: list[str]  # a diff from what is compared today, in the version that loses more
    remaining: list[str]  # the change's diff under the rule
    compared: str  # the later version under the rule


def propose(db: Database, diff: Diff, place: int) -> Proposal:
    """For the line of the diff at `place`."""
    lines = diff["lines"]
    if not 0 <= place < len(lines) or lines[place][0] not in "+-":
        raise InputError("that line is no longer part of the change; choose it again in the diff")
    sign, line = lines[place][0], lines[place][1:]
    own = WORD.findall(line)
    near = [
        WORD.findall(other[1:])
        for side in (lines[place::-1], lines[place:])
        for other in takewhile(lambda other: other[0] in "+-", side[:_NEIGHBOURS])
        if other[0] != sign
    ]
    twin = max(near, key=lambda other: len(set(own).intersection(other)), default=[])
    pairs = equal_words(own, twin)
    rewritten = not any(own[place].isalnum() for place, _ in pairs)
    sample = _sample_of(line, own, []) if rewritten else _sample_of(line, twin, pairs)
    kept = {place for place, _ in pairs}
    part = next((word for place, word in enumerate(own) if place not in kept), "")
    number = diff["after" if sign == "+" else "before"]["number"]
    version = load_version(db, look_up(db, diff["url"])[0], number)
    plain = max(_MASKED.split(line), key=len)
    selectors = selectors_around(
        version.body, version.content_type, plain, "" if rewritten else part
    )
    return Proposal(sample, selectors, rewritten)


def pattern_of(sample: str) -> str:
    """The regular expression for the `ignore` key."""
    if len(sample) > LONGEST_SAMPLE:
        raise InputError(f"the text is over {LONGEST_SAMPLE} characters; put * for its middle")
    stretches = [""]
    for part in _SAMPLE_PART.findall(sample.strip()):
        if part == "*":
            stretches.append("")
        else:
            stretches[-1] += (
                _NUMBER if part == "#" else part if part == " " else re.escape(part[-1])
            )
    if not "".join(stretches).strip():
        raise InputError("give some of the text to ignore, like: Seen by # people")
    first, *rest = stretches
    middle = "".join(f"(?>.*?{stretch})" for stretch in rest if stretch)
    return (first or "^") + middle + (".*" if rest and not rest[-1] else "")


def sample_in(pattern: str) -> str | None:
    """The sample that `pattern_of` made this from, or None if it was written by hand."""
    spelt = {_NUMBER: "#", "(?>.*?": "*", ".*": "*", ")": "", "^": ""}
    parts = re.findall("|".join([*map(re.escape, spelt), r"\\?."]), pattern)
    sample = "".join(spelt.get(part, part if part[-1] in "*#\\" else part[-1]) for part in parts)
    with suppress(InputError):
        return sample if pattern_of(sample) == pattern else None
    return None


def try_rule(db: Database, diff: Diff, settings: Settings, table: Mapping[str, str]) -> RuleTrial:
    """`table` is the rule as it would be stored."""
    url, before, after = diff["url"], diff["before"]["number"], diff["after"]["number"]
    rules = (*settings.rules, StoredRule.model_validate(table))
    ruled = settings.model_copy(update={"rules": rules})
    losses, texts = [], []
    for number in (after, before):
        now, then = (compared_text(db, url, each, version=number) for each in (settings, ruled))
        losses.append(unified(now.split("\n"), then.split("\n") if then else [], 1))
        texts.append(then)
    remaining = diff_page(db, url, ruled, version=after, against=before, context=1)["lines"]
    return RuleTrial(max(losses, key=len), remaining, texts[0])


def _sample_of(line: str, twin: list[str], pairs: list[tuple[int, int]]) -> str:
    """The line with a wildcard wherever its twin differs, or without `pairs`, for each number."""
    words = list(WORD.finditer(line))
    if not pairs:
        pairs = [(n, n) for n, word in enumerate(words) if not re.fullmatch(_NUMBER, word[0])]
    ends = [0, *(word.end() for word in words)]
    starts = [*(word.start() for word in words), len(line)]
    parts: list[str] = []
    wild: list[int] = []
    for (last, twin_last), (place, twin_place) in pairwise(
        [(-1, -1), *pairs, (len(words), len(twin))]
    ):
        own, other = [w[0] for w in words[last + 1 : place]], twin[twin_last + 1 : twin_place]
        gap = line[ends[last + 1] : starts[place]]
        if own or other:
            wild.append(len(parts))
            numbers = len(own) == len(other) == 1 and re.fullmatch(
                f"({_NUMBER} )+", f"{own[0]} {other[0]} "
            )
            gap = re.sub(r"\S(.*\S)?", "#" if numbers else "*", gap) if own and other else "*"
        word = line[starts[place] : ends[place + 1]] if place < len(words) else ""
        parts.append(gap + _MASKED.sub("*", re.sub(r"[*#\\]", r"\\\g<0>", word)))
    first, last = (wild[0], wild[-1]) if wild else (0, 2 * _WORDS_AROUND)
    is_long = len(line) > _SHORT_LINE  # not by words, since in Chinese each letter is one
    if is_long and len(parts) > 4 * _WORDS_AROUND:
        parts = parts[max(first - _WORDS_AROUND, 0) : last + _WORDS_AROUND]
    if is_long and len(parts) > 6 * _WORDS_AROUND:
        parts = [*parts[: 2 * _WORDS_AROUND], "*", *parts[-2 * _WORDS_AROUND :]]
    return "".join(parts).replace("\t", " ").strip()
