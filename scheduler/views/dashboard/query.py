"""Reading the parameters in a view's address."""

from collections.abc import Mapping
from typing import NamedTuple, TypeVar

from scheduler.errors import InputError
from scheduler.units import parse_duration
from scheduler.views.wording import count, number

T = TypeVar("T")
Query = Mapping[str, str]

ROWS = 50


class Paging(NamedTuple):
    """The part of a long list that is shown, and the links to its neighbours."""

    total: int
    offset: int
    words: str
    previous: Query | None
    next: Query | None


def since_of(query: Query) -> float | None:
    return parse_duration(query["since"]) if query.get("since") else None


def whole_number(query: Query, name: str) -> int | None:
    text = query.get(name, "")
    if not text:
        return None
    if not (text.isascii() and text.isdigit() and len(text) <= 18 and int(text)):
        raise InputError(f"`{name}` should be a whole number from 1")
    return int(text)


def texts(query: Query, *names: str) -> dict[str, str]:
    return {name: query.get(name, "").strip() for name in names}


def choice(query: Query, name: str, options: Mapping[str, T]) -> T:
    """The option under the empty key, if there is one, is the default."""
    if (given := query.get(name, "")) not in options:
        raise InputError(f"`{name}` should be one of {', '.join(filter(None, options))}")
    return options[given]


def paging(query: Query, total: int, noun: str, kept: Query) -> Paging:
    last = max(1, -(-total // ROWS))
    part = min(whole_number(query, "part") or 1, last)
    offset = (part - 1) * ROWS
    shown = f"{number(offset + 1)} to {number(min(offset + ROWS, total))} of " * (last > 1)
    return Paging(
        total,
        offset,
        shown + count(total, noun),
        {**kept, "part": str(part - 1)} if part > 1 else None,
        {**kept, "part": str(part + 1)} if part < last else None,
    )
