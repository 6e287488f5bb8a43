"""Numbers and times as tables spell them. A ValueError's message continues "the value ..."."""

import math
import re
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


def parse_date(text: str) -> float:
    """Seconds since the epoch, from ISO 8601 or a spelling that has one reading. UTC by default."""
    text = text.strip()[:100]
    try:
        moment = datetime.fromisoformat(text)  # far quicker, and sitemaps hold millions
    except ValueError:
        moment = _spelt_otherwise(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _spelt_otherwise(text: str) -> datetime:
    try:
        moments = _moments(text)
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


def _moments(text: str) -> list[datetime]:
    """The readings of a date. They differ if its order is unclear, or if a part is missing."""
    text = re.sub(r"(GMT|UTC)(?=[+-])", "", text)  # dateutil would reverse the offset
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
