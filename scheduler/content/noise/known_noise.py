"""Text that is known to change by itself: relative times, counters, clocks and trace ids.

A date, time, number or hash is never masked for its shape alone. It needs a label that says what
it is, and outside prose, where "founded 10 years ago" is content.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from scheduler.content import vocabulary as v
from scheduler.content.pieces import pieces

_LONGEST_LINE, _LONGEST_WITHOUT_DIGIT = 2000, 120
_NEITHER_DIGIT_NOR_BREAK = bytes(set(range(256)) - set(b"0123456789\n"))
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_REACH = 36  # characters between a value's digits and the far end of its key
_PROSE_END = re.compile(r"[.!?。][\"”’')]*$")
_SEPARATOR = re.compile(r"[|·•—–()\[\]‹›]|[.!?;] | - ")
_POSTED = re.compile(rf"\b(?:{v.POSTED})(?: by(?: \S+){{1,3}})?[:,]? $", re.I)
_SUBJECT = re.compile(r" ?(?:I|We|You|He|She|It|They|The|This) [a-z]")
_BYLINE = re.compile(r",? (?:by|in|from|via|on|at|to|von|par|por)\b")

_COUNT = r"\d+(?:[.,'’ \u202f]\d{3})*(?:[.,]\d+)?(?: ?(?:[km]|万|тыс\.?))?"
# A phrase stands alone between these, so "10 views per month" and "up to 4 visitors" stay.
_OPEN = r"(?:^|(?<=^ )|(?<=[|·•—–(\[\"{])|(?<=[|·•—–,.;#-] )|(?<=› ))"
_CLOSE = r"(?=$|[)\]}]|[.,;!](?: |$)| ?[|·•—–]| - | ‹)"
_STAMP = rf"(?:{v.STAMP}|\d{{10,13}}(?:\.\d+)?)"
_ID = r"(?:(?=[\w+/=-]*\d)[\w+/=-]{6,}|[a-f]{6,}\b)"
_IS = r"\"?(?: {0,20}[:=#：] {0,20}| {1,20})\"?"


class _NoisePattern(NamedTuple):
    """One way in which pages write a value that changes by itself."""

    label: str
    keys: frozenset[str]  # a line without one of these words is not searched
    source: str  # the group "it" is masked, or else the whole match
    allowed: Callable[[re.Match[str]], bool] = lambda _: True
    sign: str = ""  # a far cheaper pattern that the line must also hold, for keys that are common


def _any(words: frozenset[str]) -> str:
    return "(?:" + "|".join(sorted(words, key=lambda word: (-len(word), word))) + ")"


def _outside_prose(match: re.Match[str]) -> bool:
    line = match.string
    rest = line[: match.start()] + line[match.end() :]
    sentence = _PROSE_END.search(line) and (len(rest.split()) > 3 or line.endswith("。"))
    return not sentence and len(rest) <= 120


def _is_stamp(match: re.Match[str]) -> bool:
    """Whether a relative time dates something, and is not part of what a sentence says."""
    line, start, end = match.string, match.start(), match.end()
    head = _SEPARATOR.split(line[max(0, start - 200) : start])[-1]
    tail = _SEPARATOR.split(line[end : end + 200])[0]
    words_after = len(tail.strip(" .!,").split())
    if _POSTED.search(head):
        return not words_after or (words_after <= 4 and bool(_BYLINE.match(tail)))
    if not head.strip() and not words_after:
        return True
    if _PROSE_END.search(tail) or _SUBJECT.match(head):
        return False
    if line.startswith((". ", "! ", "? "), end + len(tail)):
        return False
    return len(head) <= 120 and (words_after <= 2 or bool(_BYLINE.match(tail)))


def _ago(units: str, before: frozenset[str], after: frozenset[str]) -> str:
    roughly = "(?:(?:about|over|almost|(?:less|more) than) )?"
    span = rf"{roughly}(?:\d+ ?|(?:{v.SMALL_NUMBERS}) )(?:{units})\.?"
    spans = rf"{span}(?:,? {span})?"
    return rf"(?<!\w)(?:(?:{_any(before)}|il y a) {spans}|{spans} {_any(after)})(?!\w)"


_BEFORE = v.AGO_BEFORE | v.AMBIGUOUS_BEFORE
_AFTER = v.AGO_AFTER | v.AMBIGUOUS_AFTER
_AGO_KEYS = _BEFORE | _AFTER | {"y"}
_AGO = _ago(f"{v.SHORT_UNITS}|{v.LONG_UNITS}", _BEFORE, _AFTER)
_LATELY = rf"\b(?:{v.POSTED}):? (?P<it>{v.LATELY})(?=\.?$| ?[|·•—–)])"
_UNSPACED = "\0"  # the key of scripts that put no spaces between words
_UNSPACED_SIGNS = (
    "前",
    "전",
    "ที่แล้ว",
    "刚刚",
    "阅",
    "閱",
    "览",
    "覽",
    "量",
    "数",
    "視",
    "时间",
    "時刻",
)
_COUNTED = _any(v.COUNTED)
_TIME_OR_DATE = r"\d(?:[:/.-]\d|\d{3}| \d\d:)"

_PATTERNS = (
    _NoisePattern("relative time", _AGO_KEYS, _AGO, _is_stamp),
    _NoisePattern("relative time", v.JUST_NOW_KEYS, rf"\b(?:{v.JUST_NOW})\b", _is_stamp),
    _NoisePattern("relative time", v.LATELY_KEYS, _LATELY),
    _NoisePattern(
        "relative time",
        frozenset({_UNSPACED}),
        r"(?<!\d)\d+ ?(?:秒钟?|分[钟鐘]?|小[时時]|時間|天|日|週間|周|[个個かヶ]月"
        r"|초|분|시간|일|주|개월|วินาที|นาที|ชั่วโมง|วัน) ?(?:前|전|ที่แล้ว)(?!\w)|刚刚(?!\w)",
        _outside_prose,
    ),
    _NoisePattern(
        "counter",
        v.COUNTED,
        rf"{_OPEN}{_COUNT} (?:page |total |unique )?{_COUNTED}(?: today| so far| online)?{_CLOSE}",
    ),
    _NoisePattern(
        "counter",
        v.COUNTED,
        rf"(?:{_OPEN}|you are )(?:page |total |unique )?{_COUNTED}"
        rf"(?: count| counter| number| no\.| today| online)?{_IS}(?P<it>{_COUNT}){_CLOSE}",
    ),
    _NoisePattern(
        "counter",
        v.words("viewed visited accessed"),
        rf"(?:{_OPEN}|been )(?:viewed|visited|accessed) (?P<it>{_COUNT} times?)\b",
        sign=r"ed \d",
    ),
    _NoisePattern(
        "counter",
        v.words("online viewing watching"),
        rf"{_OPEN}(?P<it>{_COUNT}) (?:people|users|members|guests|others) (?:are )?"
        r"(?:online|viewing|watching)\b",
    ),
    _NoisePattern(
        "counter",
        frozenset({_UNSPACED}),
        rf"(?<!\w)(?:(?:{v.COUNTED_UNSPACED})[:：]? ?{_COUNT}次?"
        rf"|{_COUNT} ?次?(?:{v.COUNTED_UNSPACED}))(?!\w)",
    ),
    _NoisePattern(
        "trace id",
        v.TRACED | {"nonce"} | {f"{w}{j}id" for w in v.TRACED for j in ("", "-", "_")},
        rf"\b(?:{_any(v.TRACED)}[ _-]?(?:id|token)|trace|nonce){_IS}(?P<it>{_ID})",
    ),
    _NoisePattern(
        "clock",
        v.NOW_KEYS,
        rf"\b(?:{v.NOW_LABELS}){_IS}(?P<it>{_STAMP}|{v.DATE})",
        _outside_prose,
        _TIME_OR_DATE,
    ),
    _NoisePattern(
        "clock",
        v.MADE_KEYS,
        rf"(?:{_OPEN}|page (?:was )?)(?:{v.MADE_LABELS})(?:[ _]?(?:at|on|am|um|le|à|el|em))?{_IS}"
        rf"(?P<it>(?={v.DATE}|\d\d?:\d\d:|\d{{10}}){_STAMP})",  # not "Served at 12:30"
    ),
    _NoisePattern(
        "clock",
        frozenset({_UNSPACED}),
        rf"(?:当前时间|服务器时间|現在時刻)[:：]? ?(?P<it>{_STAMP})",
    ),
    _NoisePattern(
        "timer",
        v.MADE_KEYS,
        rf"\b(?:{v.MADE_LABELS}) (?:in|en|за) (?P<it>\d+(?:[.,]\d+)? ?(?:ms|µs)|\d+[.,]\d+ ?s\w*)",
    ),
    _NoisePattern(
        "weather",
        v.WEATHER,
        rf"{_OPEN}(?:current |local |today's )?{_any(v.WEATHER)}\b"
        r"(?P<it>[^|·•$€£]{0,50}?\d ?°[^|·•$€£.]{0,40}?)(?=$|\.| ?[|·•])",
        _outside_prose,
    ),
)  # fmt: skip

# Each key as it may stand between two spaces, so that one set operation finds the candidates.
_SPELLINGS = {
    (lead + cased + tail): key
    for key in frozenset().union(*(pattern.keys for pattern in _PATTERNS))
    for cased in (key, key.capitalize(), key.upper(), key.title().replace("Id", "ID"))
    for lead, tails in (("", ("", *".,;!)", ").")), ("(", ("",)), ('"', ('"',)), ('{"', ('"',)))
    for tail in tails
}
_SPELT = frozenset(_SPELLINGS)
_KEYS_WITHOUT_DIGIT = _AGO_KEYS | v.JUST_NOW_KEYS | v.LATELY_KEYS | v.TRACED


# A hint at a shortcut, in the words of the reader's system. A sentence about one is content.
_KEY_HINT = re.compile(r"(?:⌘|C(?:trl|TRL|md))[ +]{0,3}(?=[A-Za-z/]?(?:$|[)\t]))", re.M)
_LONGEST_HINTED_LINE = 60


def is_relative_time(text: str) -> bool:
    return len(text) <= 60 and bool(_compiled(f"{_AGO}|{v.JUST_NOW}").fullmatch(text))


def mask_known_noise(text: str, left_out: list[str] | None = None) -> str:
    """`text` with a placeholder such as ‹counter› for each value that changes by itself.

    Each line is masked as it would be alone.
    """
    if any(key in text for key in ("⌘", "Ctrl", "CTRL", "Cmd")):
        text = _KEY_HINT.sub(_hint_for_any_system, text)
    return "".join([_mask_piece(piece, left_out) for piece in pieces(text, "\n")])


def _hint_for_any_system(match: re.Match[str]) -> str:
    before = match.string[max(0, match.start() - _LONGEST_HINTED_LINE) : match.start()]
    label = before.rpartition("\n")[2]
    if len(label) == _LONGEST_HINTED_LINE or "\t" in label or len(label.split()) > 5:
        return match[0]
    return "‹key›"


def _mask_piece(text: str, left_out: list[str] | None) -> str:
    lines = text.split("\n")
    digits = text.encode().translate(None, _NEITHER_DIGIT_NOR_BREAK).split(b"\n")
    # Only "an hour ago" and its like have no digit, and they stand in short lines.
    searched = {
        number: line if len(line) <= _LONGEST_WITHOUT_DIGIT else _near_digits(line, digits[number])
        for number, line in enumerate(lines)
        if len(line) <= (_LONGEST_LINE if digits[number] else _LONGEST_WITHOUT_DIGIT)
    }
    found = _SPELT.intersection(_words(" ".join(searched.values())))
    foreign = "".join([part for part in searched.values() if not part.isascii()])
    signs = [sign for sign in _UNSPACED_SIGNS if sign in foreign]
    hits = {n for sign in (*found, *signs) for n, part in searched.items() if sign in part}
    for number in sorted(hits):
        line = lines[number]
        keys = {_SPELLINGS[spelling] for spelling in found.intersection(_words(searched[number]))}
        if any(sign in searched[number] for sign in signs):
            keys.add(_UNSPACED)
        if not digits[number] and line.isascii():
            keys &= _KEYS_WITHOUT_DIGIT
        for pattern in _PATTERNS if keys else ():
            if not pattern.keys.isdisjoint(keys):
                lines[number] = _mask_line(lines[number], pattern, left_out)
    return "\n".join(lines) if found or signs else text


def _near_digits(line: str, digits: bytes) -> str:
    """The parts of a long line in which a key could stand beside its value."""
    if len(digits) * _REACH > len(line):
        return line
    marked, parts, at = line.encode("ascii", "replace").translate(_DIGITS_AS_ZERO), [], 0
    while (at := marked.find(b"0", at)) >= 0:
        last = marked.rfind(b"0", at, at + _REACH)
        parts.append(line[max(at - _REACH, 0) : last + _REACH])
        at = last + 1
    return " ".join(parts)


def _words(text: str) -> list[str]:
    return text.replace("=", " ").replace(":", " ").split()


def _mask_line(line: str, pattern: _NoisePattern, left_out: list[str] | None) -> str:
    if pattern.sign and not _compiled(pattern.sign).search(line):
        return line
    # A label may stand in the cell before its value, and a cell's edge parts a stamp from the rest.
    seen = line.replace("\t", "|" if pattern.allowed is _is_stamp else " ")
    for match in reversed(list(_compiled(pattern.source).finditer(seen))):
        if pattern.allowed(match):
            start, end = match.span("it" if match.re.groupindex else 0)
            if left_out is not None:
                left_out.append(f"{pattern.label}: {match[0]}")
            line = f"{line[:start]}‹{pattern.label}›{line[end:]}"
    return line


@cache
def _compiled(source: str) -> re.Pattern[str]:
    return re.compile(source, re.I)
