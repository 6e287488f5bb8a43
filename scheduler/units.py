"""Durations, rates, sizes and times, as people write them. Inside, all is seconds and bytes."""

import math
import re
from datetime import UTC, datetime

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
_BYTES = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_QUANTITY = re.compile(rf"({_NUMBER})\s*([a-z]*)")
_RATE = re.compile(rf"({_NUMBER})\s*/\s*({_NUMBER})?\s*([a-z]+)")


def parse_duration(text: str) -> float:
    """Seconds in `500ms`, `30s`, `10m`, `2h`, `7d` or `0`."""
    if match := _QUANTITY.fullmatch(text.strip().lower()):
        number, unit = float(match[1]), match[2]
        if number == 0 and not unit:
            return 0.0
        if unit in _SECONDS and math.isfinite(seconds := number * _SECONDS[unit]):
            return seconds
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
    """Three digits or so, in a form that `parse_duration` reads."""
    if math.isinf(seconds):
        return "forever"
    for unit, size in (("d", DAY), ("h", HOUR), ("m", MINUTE), ("s", 1.0)):
        if abs(seconds) >= size:
            return _short(seconds / size) + unit
    return _short(seconds * 1000) + "ms" if seconds else "0s"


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
