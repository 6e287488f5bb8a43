"""Durations, rates, sizes and times, as people write them. Inside, all is seconds and bytes."""

import math
import re
from datetime import UTC, datetime
from itertools import pairwise

from scheduler.errors import InputError

MINUTE = 60.0
HOUR = 3600.0
DAY = 86400.0

_SECONDS = {
    name: seconds
    for names, seconds in (
        ("ms", 0.001),
        ("s sec secs second seconds", 1.0),
        ("m min mins minute minutes", MINUTE),
        ("h hr hrs hour hours", HOUR),
        ("d day days", DAY),
        ("w week weeks", 7 * DAY),
    )
    for name in names.split()
}
_SPOKEN = (("day", DAY), ("h", HOUR), ("min", MINUTE), ("s", 1.0))
_BYTES = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_QUANTITY = re.compile(rf"({_NUMBER})\s*([a-z]*)\s*")
_RATE = re.compile(rf"({_NUMBER})\s*/\s*({_NUMBER})?\s*([a-z]+)")


def parse_duration(text: str) -> float:
    """Seconds in `500ms`, `30s`, `10m`, `2h`, `7d`, `1h 30m` or `0`."""
    typed, seconds, last_size, at = text.strip().lower(), 0.0, math.inf, 0
    while match := _QUANTITY.match(typed, at):
        number, size, at = float(match[1]), _SECONDS.get(match[2], math.inf), match.end()
        if number == 0 and typed == match[1]:
            return 0.0
        if size >= last_size or not math.isfinite(seconds := seconds + number * size):
            break
        if at == len(typed):
            return seconds
        last_size = size
    raise InputError(f"{text!r} is not a duration; write it like 500ms, 30s, 10m, 2h or 7d")


def parse_rate(text: str) -> float:
    """Events a second in `100/s`, `60/min`, `5000/day` or `651/7d`."""
    if match := _RATE.fullmatch(text.strip().lower()):
        span = float(match[2] or 1) * _SECONDS.get(match[3], 0.0)
        if span > 0 and math.isfinite(rate := float(match[1]) / span):
            return rate
    raise InputError(f"{text!r} is not a rate; write it like 100/s, 60/min, 5000/day or 651/7d")


def parse_size(text: str) -> int:
    """Bytes in `500kB` or `10MB`."""
    match = _QUANTITY.fullmatch(text.strip().lower())
    if match and match[2] in _BYTES and math.isfinite(size := float(match[1]) * _BYTES[match[2]]):
        return round(size)
    raise InputError(f"{text!r} is not a size; write it like 500kB or 10MB")


def format_duration(seconds: float) -> str:
    """As a person would say it, like `1 min 5 s`, in a form that `parse_duration` reads."""
    if math.isinf(seconds):
        return "forever"
    if seconds < 0:
        return "-" + format_duration(-seconds)
    for (unit, size), (small_unit, small) in pairwise(_SPOKEN):
        if seconds >= size - (small / 2 if size > MINUTE else 0.05):
            whole, rest = divmod(round(seconds / small), round(size / small))
            first = f"{whole} {'days' if size == DAY and whole > 1 else unit}"
            return f"{first} {rest} {small_unit}" if rest and whole < 100 else first
    return f"{_short(seconds * 1000)} ms" if 0 < seconds < 0.9995 else f"{_short(seconds)} s"


def format_rate(per_second: float) -> str:
    """Three digits or so, in a form that `parse_rate` reads."""
    if math.isinf(per_second):
        return "unlimited"
    if per_second >= 1:
        return _short(per_second) + "/s"
    return _short(per_second * DAY) + "/day"


def format_time(epoch: float) -> str:
    """ISO 8601 in UTC, to the millisecond."""
    return datetime.fromtimestamp(epoch, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def _short(number: float) -> str:
    return f"{number:.0f}" if abs(number) >= 100 else f"{number:.3g}"
