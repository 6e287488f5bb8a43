"""Stored values as JSON has them: None for what is unknown or infinite."""

import math

from scheduler.units import DAY, format_time

_YEAR_10000 = 253_402_300_800


def finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def per_day(per_second: float | None) -> float | None:
    """Rounded to 12 digits, so that a budget of 5000/day comes back as 5000."""
    return None if per_second is None else finite(float(f"{per_second * DAY:.12g}"))


def iso_time(epoch: float | None) -> str | None:
    return format_time(epoch) if epoch is not None and 0 <= epoch < _YEAR_10000 else None


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def cause_alone(url: str, error: str) -> str:
    """A source's error names the document at fault, which is most often the source itself."""
    return error.removeprefix(f"{url}: ")
