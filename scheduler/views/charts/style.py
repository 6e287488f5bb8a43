"""How series look. The colours are Okabe and Ito's, which colour-blind readers can tell apart,
and lines that share a chart also differ in their dashes.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from markupsafe import Markup

# style.css swaps some of these by value for its dark theme.
INK = "#1c2530"
MUTED = "#5b6876"
GRID = "#e4e8ec"
BLUE = "#0072b2"
SKY = "#56b4e9"
ORANGE = "#e69f00"
VERMILION = "#d55e00"
GREEN = "#009e73"
PURPLE = "#cc79a7"


class Pen(NamedTuple):
    """The colour, dashes and mark that a line is drawn with."""

    colour: str
    dashes: tuple[float, ...] = ()
    mark: Literal["line", "dot", "ring", "tick", "block", "band"] = "line"


class Key(NamedTuple):
    """One entry of a chart's legend."""

    label: str
    pen: Pen


class Chart(NamedTuple):
    """A drawn chart and its legend, which is left to HTML, where it wraps and covers no data."""

    svg: Markup
    legend: Sequence[Key] = ()
    wide_svg: Markup | None = None  # the same chart for a full-width card


_POLICY_PENS = {
    "optimal": Pen(BLUE),
    "uniform": Pen(ORANGE, (4, 2)),
    "proportional": Pen(PURPLE, (1, 2)),
    "optimal-point": Pen(SKY, (6, 2, 1, 2)),
    "nutch": Pen(GREEN, (8, 2)),
    "stormcrawler": Pen(VERMILION, (2, 2)),
}


def policy_pen(policy: str) -> Pen:
    """A policy looks the same in every chart."""
    return _POLICY_PENS.get(policy, Pen(MUTED))


def distinct_pens(policies: Sequence[str]) -> list[Pen]:
    """A policy that comes again, as in an A/A test, borrows a pen that no other here has."""
    spare = (pen for name, pen in _POLICY_PENS.items() if name not in policies)
    return [
        next(spare, Pen(MUTED)) if policy in policies[:place] else policy_pen(policy)
        for place, policy in enumerate(policies)
    ]
