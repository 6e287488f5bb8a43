"""Numbers and times as tables spell them. A ValueError's message continues "the value ..."."""

import math
import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, datetime

from dateutil.parser import parse

_SPACERS = re.compile(r"(?<=\d)[ '’\u00a0\u202f\u2009](?=\d{3}(?!\d))")
_TO_ASCII = {0x2212: "-"} | {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # wide
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234: a thousand, or one and a bit
_WITH_MARK = {
    mark: re.compile(
        rf"[+-]?(?:\d*|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}})"
        rf"(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_DAY_FIRST = re.compile(r"\d\d?\.\d\d?\.\d{4}")
_YEAR_LAST = re.compile(r"(\d\d?)([/-])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
_NO_BREAK = dict.fromkeys(map(ord, "\u00a0\u2007\u202f"), " ")
_YEAR_FIRST = re.compile(r"\d{4}\D\d\d?\D\d")
# The zones of RFC 5322, in hours. Any other name is refused.
_ZONES = dict(UT=0, EDT=-4, EST=-5, CDT=-5, CST=-6, MDT=-6, MST=-7, PDT=-7, PST=-8)  # noqa: C408


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that these cells show, if they show one and agree."""
    shown: set[str] = set()
    for cell in cells:
        if len(readings := _readings(_plain(cell))) == 1:
            shown.update(readings)
    return shown.pop() if len(shown) == 1 else None


def parse_number(text: str, mark: str | None = ".") -> float:
    """A finite number. `mark` is the file's decimal mark, which settles the likes of 1,234."""
    text = _plain(text)
    if _EITHER.fullmatch(text):
        if mark is None:
            raise ValueError(
                "may have a decimal or a thousands mark; drop the mark or add a final 0"
            )
        number = _readings(text)[mark]
    elif readings := _readings(text):
        number = next(iter(readings.values()))
    else:
        raise ValueError("is not a number; write it like 2 or 0.5")
    if not math.isfinite(number):
        raise ValueError("is too large; write a finite number")
    return number


def page_name(text: str) -> str:
    """One spelling for the names that look the same."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", text).translate(_NO_BREAK).strip(" \u200b\ufeff")


def has_year_last(text: str) -> bool:
    return _YEAR_LAST.match(text) is not None


def shows_day_first(text: str) -> bool | None:
    """True for 14/03/2025, False for 3/14/2025, and None for a date that shows no order."""
    if not (date := _YEAR_LAST.match(text)):
        return None
    first, second = int(date[1]), int(date[3])
    if first <= 12 < second:
        return False
    return True if second <= 12 < first and len(date[4]) == 4 else None  # or a year is first


def parse_date(text: str, day_first: bool | None = None) -> float:
    """Seconds since the epoch, from ISO 8601 or a spelling that has one reading. UTC by default.

    `day_first` is the file's order, which settles the likes of 01/02/2025.
    """
    text = text.strip()[:100]
    try:
        moment = datetime.fromisoformat(text)  # far quicker, and sitemaps hold millions
    except ValueError:
        moment = _spelt_otherwise(text, day_first)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _spelt_otherwise(text: str, day_first: bool | None) -> datetime:
    try:
        moments = _moments(text, day_first)
        agree = len(set(moments)) == 1
    except (ValueError, ArithmeticError):
        raise ValueError("is not a time; write seconds, or like 2025-01-31T12:00:00Z") from None
    if not agree:
        raise ValueError(
            "may have the day or the month first, or lacks one; write it like 2025-01-31"
        )
    return moments[0]


def _plain(text: str) -> str:
    return _SPACERS.sub("", text.strip().translate(_TO_ASCII))


def _readings(text: str) -> dict[str, float]:
    """The number, for each decimal mark under which the text is one."""
    readings = {}
    for mark, group in (".,", ",."):
        if _WITH_MARK[mark].fullmatch(text):
            try:
                readings[mark] = float(text.replace(group, "").replace(mark, "."))
            except ValueError:
                continue
    return readings


def _moments(text: str, day_first: bool | None) -> list[datetime]:
    """The readings of a date. They differ if its order is unclear, or if a part is missing."""
    text = re.sub(r"(GMT|UTC)(?=[+-])", "", text)  # dateutil would reverse the offset
    if day_first is not None and has_year_last(text):
        return [parse(text, dayfirst=day_first, tzinfos=_offset)]
    if _YEAR_FIRST.match(text) or _DAY_FIRST.match(text):
        return [parse(text, dayfirst=not text[:4].isdigit(), tzinfos=_offset)]
    return [
        parse(text, default=datetime(2000, 1, 1), tzinfos=_offset),
        parse(text, default=datetime(2004, 3, 3), dayfirst=True, yearfirst=True, tzinfos=_offset),
    ]


def _offset(zone: str | None, offset: int | None) -> int:
    if zone and offset is None and zone not in _ZONES:
        raise ValueError(zone)
    return offset if offset is not None else 3600 * _ZONES.get(zone or "", 0)
