"""Results go to stdout, and everything else to stderr."""

import json
import math
import re
import sys

# Control characters other than tab and newline, and those that reorder text.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Text from the web, with nothing left in it that a terminal would act on."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def print_json(value: object) -> None:
    """One line of plain JSON, with null for what is infinite or unknown."""
    print(json.dumps(_finite(value), allow_nan=False))


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def _finite(value: object) -> object:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return value
