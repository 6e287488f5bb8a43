"""What a form answers with."""

from collections.abc import Sequence
from typing import NamedTuple

from multidict import MultiDict

Form = MultiDict[str]


class FormOutcome(NamedTuple):
    """What an action did, in words. The script shows it in place, and a plain form as a page."""

    headline: str
    detail: str = ""
    lines: Sequence[str] = ()
    onward: str | None = None  # the view to go to
    troubled: bool = False  # so it stays in sight
    done: bool = True  # nothing is left to do with what was typed
