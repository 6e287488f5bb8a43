"""What the views of an A/B test, a simulation and the demo have in common."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from scheduler.views import wording
from scheduler.views.charts import comparisons
from scheduler.views.inputs import PairDifference
from scheduler.views.rendering import Answer, Panel, TableView, Tile

POINTS_AXIS = "Difference in freshness (percentage points)"


class ComparisonView(NamedTuple):
    """A page that sets policies side by side: for a simulation, the demo or an A/B test."""

    title: str
    answer: Answer
    tiles: Sequence[Tile]
    panels: Sequence[Panel]
    tables: Sequence[TableView]
    facts: Mapping[str, str]
    notices: Sequence[str] = ()
    progress: float | None = None  # the share of its time that an unfinished test has run


def difference_panel(differences: Sequence[PairDifference], caption: str, beside: int) -> Panel:
    chart = comparisons.differences(differences, POINTS_AXIS, height_for=beside)
    return Panel("differences", "Is the difference real?", caption, chart)


def difference_table(differences: Sequence[PairDifference]) -> TableView:
    return TableView(
        "Differences",
        "In percentage points of freshness. Above zero, the policy named first is fresher.",
        ["Policies", "Difference", "95% interval"],
        [
            [f"{row.b} − {row.a}", wording.points(row.difference, signed=True), _interval(row)]
            for row in differences
        ],
    )


def _interval(row: PairDifference) -> str:
    ends = [wording.points(end, signed=True) for end in (row.low, row.high)]
    return wording.UNKNOWN if wording.UNKNOWN in ends else " to ".join(ends)
