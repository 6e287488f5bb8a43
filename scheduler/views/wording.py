"""Figures as a reader wants them. None and NaN are unknown, and are shown as a dash."""

import math
import re
from datetime import UTC, datetime

from scheduler.units import DAY, HOUR, MINUTE

UNKNOWN = "–"

_YEAR = 365.25 * DAY
_UNITS = (("year", _YEAR), ("day", DAY), ("hour", HOUR), ("minute", MINUTE), ("second", 1.0))
_SHORT = {"second": "s", "minute": "min", "hour": "h"}


def percent(share: float | None) -> str:
    if share is None or math.isnan(share):
        return UNKNOWN
    return f"{100 * share:.1f}%"


def percent_range(low: float | None, high: float | None) -> str:
    return UNKNOWN if UNKNOWN in (ends := (percent(low), percent(high))) else " to ".join(ends)


def points(difference: float | None, *, signed: bool = False) -> str:
    """A difference of two shares, in percentage points."""
    if difference is None or not math.isfinite(difference):
        return UNKNOWN
    digits = 1 if abs(difference) >= 0.01 else 2
    return f"{100 * difference:{'+' if signed else ''}.{digits}f}".replace("-", "−")


def number(value: float | None) -> str:
    """Whole where it is large, else three digits."""
    if value is None or not math.isfinite(value):
        return UNKNOWN
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


def count(amount: float, noun: str) -> str:
    shown = number(amount)
    plural = noun[:-1] + "ies" if noun.endswith(("py", "cy")) else noun + "s"
    return f"{shown} {noun if shown == '1' else plural}"


def duration(seconds: float | None) -> str:
    if seconds is None or math.isnan(seconds):
        return UNKNOWN
    if math.isinf(seconds):
        return "unbounded"
    name, size = _unit(seconds)
    return count(_two_digits(seconds / size), name)


def duration_range(low: float | None, high: float | None) -> str:
    if low is None or high is None or not math.isfinite(low + high):
        return UNKNOWN
    if duration(low) == duration(high):
        return duration(high)
    if not low or _unit(low) == _unit(high):
        return f"{number(_two_digits(low / _unit(high)[1]))} to {duration(high)}"
    return f"{duration(low)} to {duration(high)}"


def brief(durations: str) -> str:
    """The same text with short units, for where room is tight."""
    return re.sub(r"(second|minute|hour)s?", lambda unit: _SHORT[unit[1]], durations)


def pace(per_day: float | None, by_second: bool | None = None) -> str:
    """Requests over time. Figures that are to be compared should be given one `by_second`."""
    if per_day is None or not math.isfinite(per_day):
        return UNKNOWN
    if reads_by_second(per_day) if by_second is None else by_second:
        return f"{number(per_day / DAY)}/s"
    return f"{number(per_day)}/day"


def reads_by_second(per_day: float) -> bool:
    """Whether this budget was more likely written like 2/s than like 100000/day."""
    per_second = per_day / DAY
    is_round = math.isclose(per_second, round(per_second, 1))
    return per_second >= 100 or (per_second >= 1 and is_round)


def every(per_day: float | None) -> str:
    """A page's rate as the mean time between two of its events."""
    if per_day is None or math.isnan(per_day):
        return UNKNOWN
    return "never" if per_day == 0 else f"every {duration(DAY / per_day).removeprefix('1 ')}"


def moment(epoch: float) -> str:
    return f"{datetime.fromtimestamp(epoch, UTC):%Y-%m-%d %H:%M:%S}"


def relative(seconds_ahead: float) -> str:
    distance = abs(seconds_ahead)
    if distance < 1:
        return "now"
    size = _unit(distance)[1]
    text = duration(round(distance / size) * size)
    return f"in {text}" if seconds_ahead > 0 else f"{text} ago"


def host_trouble(reason: str) -> str:
    return "refusing the pace" if "HTTP 429" in reason else "down"


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def sentence(text: str) -> str:
    """A message that was written for a terminal, with a capital and a full stop."""
    first = text.split(" ", 1)[0]
    start = text[:1].upper() if first.rstrip(",:;").isalpha() else text[:1]
    return start + text[1:] + ("" if text.endswith((".", "?")) else ".")


def _unit(seconds: float) -> tuple[str, float]:
    return next((unit for unit in _UNITS if seconds >= 0.995 * unit[1]), _UNITS[-1])


def _two_digits(value: float) -> float:
    return round(value) if value >= 10 else float(f"{value:.2g}")
