"""Know a clock, in any format and language, by its telling the time of two requests."""

import re
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from scheduler.content.vocabulary import DATE, MONEY
from scheduler.units import DAY, HOUR, MINUTE

_ZONE_STEP = 15 * MINUTE  # every time zone is a multiple of this from UTC
_ZONES = np.arange(-12 * HOUR, 14 * HOUR + 1, _ZONE_STEP)
_SLACK = 3.0
_LONGEST_LINE = 1000
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)

_MINUTES = re.compile(r":(?<=\d:)([0-5]\d)(?::([0-5]\d))?(?!\d)")
_COLON_TIME = re.compile(r"(?<![\d:])([0-2]?\d):([0-5]\d)(?::([0-5]\d)([.,]\d)?)?(?!\d)")
_TIME = re.compile(
    r"(?:(?<![\d:.])|(?<=\d{8}))([0-2]?\d) ?"
    r"(?:[:h時时시] ?|\.(?=\d\d(?:\.\d\d\b| Uhr))|(?<=\d\d)(?=\d{4}Z?\b))"
    r"([0-5]\d)(?:(?:[:.m分분] ?)?([0-5]\d)(?:[.,]\d+)?)?(?!\d)(?i: ?[ap]\.?m\b)?"
)
_OTHER_TIMES = (b"0h00", b"0.00.00", b"0.00 Uhr", *(f"0{sign}".encode() for sign in "時时시"))
_EPOCH = re.compile(r"(?<![\d.])(\d{10})(?:\d{3}|\d{6}|\d{9}|\.\d+)?(?!\d)")
_DATE = re.compile(rf"(?<!\w){DATE}|(?<!\d)20\d{{6}}(?!\d)")
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_UNITS = {1.0: "se[ckg]", MINUTE: "min", HOUR: "h|stund", DAY: "d|tag|jour"}
_AGE_SIGNS = (" ago", "vor ", "il y a ", "hace ")
_AGE = re.compile(
    r"(?:\b(?=\d+ \w+ ago)|(?<=vor )|(?<=il y a )|(?<=hace ))(\d{1,4}) "
    rf"(?:{'|'.join(f'({unit})' for unit in _UNITS.values())})\w*",
    re.I,
)
# Each match of _EPOCH, _TIME, _DATE or _AGE holds one of these.
_PART_OF_A_TIME = re.compile(
    r"\d(?: ?[:h時时시.年년]|[-/]\d|\d{5}|(?<= \d)\d{3}|(?i: \w+ ago|(?<=[rae] \d)))"
)

_Match = re.Match[str]


def shows_time(text: str, now: float) -> bool:
    """Whether `text` holds the time of day, in any zone. Quick, and often wrongly true."""
    return any(_is_near(int(at[1]) * MINUTE, now, 2 * MINUTE) for at in _MINUTES.finditer(text))


def may_follow_time(text: str, now: float) -> bool:
    """Whether `text` may hold a clock, today's date or an age. Quick, and often wrongly true."""
    if shows_time(text, now) or str(int(now))[:4] in text:
        return True
    if any(sign in text for sign in _AGE_SIGNS) and _AGE.search(text):
        return True
    shapes = text.encode().translate(_DIGITS_AS_ZERO)
    if any(shape in shapes for shape in _OTHER_TIMES):
        return True
    year = str(1970 + int(now / (365.2425 * DAY)))
    near = {text[max(0, at.start() - 24) : at.end() + 8] for at in re.finditer(year, text)}
    return len(near) > 20 or any(_has_today(part, now) for part in near)


def may_tell_time(line: str) -> bool:
    """Whether `follows_time` could find anything in the line. Quick, and often wrongly true."""
    return _PART_OF_A_TIME.search(line) is not None


def kept_time(old: str, new: str, then: float, last_seen: float, now: float) -> bool:
    """Whether a value that read `old` from `then` to `last_seen`, and `new` at `now`, is a clock.

    Fractions of a second prove nothing, since two fetches can test them.
    """
    first, second = _COLON_TIME.search(old), _COLON_TIME.search(new)
    if not first or not second or first[4]:
        return False
    stood_still = last_seen - then > _SLACK + (0 if first[3] else MINUTE)
    return not stood_still and _is_clock(first, second, then, now)


def follows_time(old: str, new: str, then: float, now: float) -> bool:
    """Whether two lines differ only in values that moved as the time did between two requests."""
    if max(len(old), len(new)) > _LONGEST_LINE:
        return False
    kinds: tuple[tuple[re.Pattern[str], Callable[[_Match, _Match, float, float], bool]], ...] = (
        (_EPOCH, _is_epoch),
        (_TIME, _is_clock),
        (_DATE, _is_calendar),
        (_AGE, _is_age),
    )
    for pattern, tracks in kinds:
        before, after = list(pattern.finditer(old)), list(pattern.finditer(new))
        for first, second in zip(before[::-1], after[::-1], strict=False):
            beside = first.string[max(0, first.start() - 4) : first.end() + 4]
            if not MONEY.search(beside) and tracks(first, second, then, now):
                old = f"{old[: first.start()]} {old[first.end() :]}"
                new = f"{new[: second.start()]} {new[second.end() :]}"
    return old == new


def _is_clock(first: _Match, second: _Match, then: float, now: float) -> bool:
    """Both readings must be right in one zone, or be today's to the second and equally far off.

    Times such as 10:00 and 10:30 are what people write by hand, so they prove nothing.
    """
    if not any(int(match[2]) % 5 or int(match[3] or 0) for match in (first, second)):
        return False
    slack = _SLACK + (0 if first[3] else MINUTE)
    drift = _seconds(second) - _seconds(first) - (now - then)
    if abs((drift + DAY / 4) % (DAY / 2) - DAY / 4) > slack:  # it may count 12 hours
        return False
    if _is_near(_seconds(second), now, slack):
        return True
    return bool(first[3]) and _has_today(second.string, now)


def _is_epoch(first: _Match, second: _Match, then: float, now: float) -> bool:
    behind = now - int(second[1])
    return abs(behind) <= DAY and abs(then - int(first[1]) - behind) <= _SLACK


def _is_calendar(first: _Match, second: _Match, then: float, now: float) -> bool:
    return bool((_zones_of(first[0], then) & _zones_of(second[0], now)).any())


def _is_age(first: _Match, second: _Match, then: float, now: float) -> bool:
    """An age that has grown by about the time between the requests."""
    old_unit, unit = ([*_UNITS][(match.lastindex or 2) - 2] for match in (first, second))
    grown = int(second[1]) * unit - int(first[1]) * old_unit
    return 0 < grown <= 2 * (now - then) and abs(grown - (now - then)) <= unit


def _has_today(text: str, now: float) -> bool:
    return any(_zones_of(date[0], now).any() for date in _DATE.finditer(text))


def _zones_of(date: str, time: float) -> NDArray[np.bool_]:
    """For each time zone, whether this is the date there. A month's name counts if it is known."""
    names = re.findall(r"[^\W\d_]+", date.lower())
    months = [_MONTHS.index(name[:3]) + 1 for name in names[-1:] if name[:3] in _MONTHS]
    numbers = [date[:4], date[4:6], date[6:]] if date.isdecimal() else re.findall(r"\d+", date)
    given = sorted([*(int(number) % 100 for number in numbers), *months])
    days = (time + _ZONES) // DAY
    right = []
    for day in range(int(days[0]), int(days[-1]) + 1):
        year, month, of_month = map(int, str(np.datetime64(day, "D")).rsplit("-", 2))
        if given in (sorted((year % 100, month, of_month)), sorted((year % 100, of_month))):
            right.append(day)
    return np.isin(days, right)


def _seconds(match: _Match) -> float:
    return int(match[1]) * HOUR + int(match[2]) * MINUTE + int(match[3] or 0)


def _is_near(shown: float, now: float, slack: float) -> bool:
    return abs((now - shown + _ZONE_STEP / 2) % _ZONE_STEP - _ZONE_STEP / 2) <= slack
