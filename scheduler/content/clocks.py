"""Know a clock, in any language, by its telling the time."""

import re

from scheduler.units import DAY, HOUR, MINUTE

_TIME = re.compile(r":(?<=\d:)([0-5]\d)(?::([0-5]\d))?(?!\d)")
_FULL_TIME = re.compile(r"(?<![\d:])([0-2]?\d):([0-5]\d)(?::([0-5]\d)([.,]\d)?)?(?!\d)")
_ZONE_STEP = 15 * MINUTE  # every time zone is a multiple of this from UTC
_SLACK = 2.0


def shows_time(text: str, now: float) -> bool:
    """Whether `text` holds the time of day, in any zone. Quick, and often wrongly true."""
    return any(_is_near(int(match[1]) * MINUTE, now, 2 * MINUTE) for match in _TIME.finditer(text))


def kept_time(old: str, new: str, then: float, last_seen: float, now: float) -> bool:
    """Whether a value that read `old` from `then` to `last_seen`, and `new` at `now`, is a clock.

    Both readings must be right, in one zone. Times such as 10:00 and 10:30 are what people write
    by hand, so they prove nothing; nor do fractions of a second, which two fetches can test.
    """
    first, second = _FULL_TIME.search(old), _FULL_TIME.search(new)
    if not first or not second or first[4]:
        return False
    if not any(int(match[2]) % 5 or int(match[3] or 0) for match in (first, second)):
        return False
    slack = _SLACK + (0 if first[3] else MINUTE)
    drift = _seconds(second) - _seconds(first) - (now - then)
    return (
        last_seen - then <= slack
        and _is_near(_seconds(second), now, slack)
        and abs((drift + DAY / 4) % (DAY / 2) - DAY / 4) <= slack  # it may count 12 hours
    )


def _seconds(match: re.Match[str]) -> float:
    return int(match[1]) * HOUR + int(match[2]) * MINUTE + int(match[3] or 0)


def _is_near(shown: float, now: float, slack: float) -> bool:
    return abs((now - shown + _ZONE_STEP / 2) % _ZONE_STEP - _ZONE_STEP / 2) <= slack
