"""Numbers and times as tables spell them. A ValueError's message continues "the value ..."."""

import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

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
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[ T]+(.*))?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})(?:,? +(.*))?")
_NAMED_MONTH_FORMATS = ("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")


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
    try:
        moment = _moment(text.strip()[:100])
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except _AmbiguousDateError:
        raise ValueError("may have the day or the month first; write it like 2025-01-31") from None
    except (ValueError, OverflowError):
        raise ValueError("is not a time; write seconds, or like 2025-01-31T12:00:00Z") from None


class _AmbiguousDateError(ValueError):
    pass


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


def _moment(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        pass
    if match := _YEAR_FIRST.fullmatch(text.upper()):
        return _on_day(int(match[1]), int(match[2]), int(match[3]), match[4])
    if match := _YEAR_LAST.fullmatch(text.upper()):
        day, month = int(match[1]), int(match[3])
        if match[2] != "." and day != month and max(day, month) <= 12:
            raise _AmbiguousDateError
        if month > 12:
            day, month = month, day
        return _on_day(int(match[4]), month, day, match[5])
    for spelling in _NAMED_MONTH_FORMATS:
        try:
            return datetime.strptime(text, spelling)
        except ValueError:
            continue
    if re.search(r"(?i)\b[ap]m\b", text):  # the parser of e-mail dates would take it for a zone
        raise ValueError(text)
    return parsedate_to_datetime(text)


def _on_day(year: int, month: int, day: int, clock: str | None) -> datetime:
    clock = re.sub(r" *(UTC|GMT)$", "Z", clock or "00:00")
    if match := re.fullmatch(r"(\d\d?)(:[\d:.]+) *([AP])M", clock):
        clock = f"{int(match[1]) % 12 + 12 * (match[3] == 'P')}{match[2]}"
    clock = re.sub(r"^(\d):", r"0\1:", clock).replace(" ", "")
    return datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T{clock}")
