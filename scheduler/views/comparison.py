"""What the views of an A/B test, a simulation and the demo have in common."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from scheduler.views import wording
from scheduler.views.charts import comparisons
from scheduler.views.inputs import Difference
from scheduler.views.rendering import Answer, Panel, Table, Tile

POINTS_AXIS = "Difference in freshness (percentage points)"


class Comparison(NamedTuple):
    title: str
    answer: Answer
    tiles: Sequence[Tile]
    panels: Sequence[Panel]
    tables: Sequence[Table]
    facts: Mapping[str, str]
    notices: Sequence[str] = ()


def difference_panel(differences: Sequence[Difference], caption: str, beside: int) -> Panel:
    chart = comparisons.differences(differences, POINTS_AXIS, height_for=beside)
    return Panel("differences", "Is the difference real?", caption, chart)


def difference_table(differences: Sequence[Difference]) -> Table:
    return Table(
        "Differences",
        "In percentage points of freshness. Above zero, the policy named first is fresher.",
        ["Policies", "Difference", "95% interval"],
        [
            [f"{row.b} − {row.a}", wording.points(row.difference, signed=True), _interval(row)]
            for row in differences
        ],
    )


def _interval(row: Difference) -> str:
    ends = [wording.points(end, signed=True) for end in (row.low, row.high)]
    return wording.UNKNOWN if wording.UNKNOWN in ends else " to ".join(ends)
