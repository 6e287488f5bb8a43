"""Charts that set policies side by side: one row for each, with a dot and its interval."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from markupsafe import Markup

from scheduler.views.charts import canvas, scales
from scheduler.views.charts.style import BLUE, INK, MUTED, Chart, Key, Pen
from scheduler.views.inputs import PairDifference

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CLEAR = Pen(BLUE, mark="dot")
_UNCLEAR = Pen(MUTED, mark="ring")
_TRUE = Pen(INK, mark="ring")
_ROW_HEIGHT = 46
_MARGIN = 24


class ScoreRow(NamedTuple):
    """One policy's row in a chart of freshness: its value, its interval and the truth."""

    label: str
    value: float
    low: float | None
    high: float | None
    true: float | None = None


def scores(rows: Sequence[ScoreRow], what: str, *, height_for: int = 0) -> Chart:
    """`what` names the dots. `height_for` is the number of rows in the chart beside this one."""

    def paint(axes: Axes) -> None:
        for place, row in enumerate(rows):
            _paint_row(axes, place, row.label, (row.value, row.low, row.high), _CLEAR)
            if row.true is not None:
                canvas.dots(axes, [row.true], [place], _TRUE, 12)
        known = [value for row in rows for value in row[1:] if value is not None]
        axes.set_xlim(*scales.share_limits(known))
        scales.percent_axis(axes.xaxis, "Copies that are fresh")

    bounded = any(row.low is not None for row in rows)
    legend = [Key(f"{what}, with a 95% interval" if bounded else what, _CLEAR)]
    if any(row.true is not None for row in rows):
        legend.append(Key("True", _TRUE))
    return Chart(_draw(paint, "Freshness of each policy", len(rows), height_for), legend)


def differences(
    rows: Sequence[PairDifference], label: str, *, scale: float = 100.0, height_for: int = 0
) -> Chart:
    """Differences times `scale`, on an axis named `label`."""

    def paint(axes: Axes) -> None:
        ends = [0.0]
        for place, row in enumerate(rows):
            value, low, high = (None if part is None else part * scale for part in row[2:])
            assert value is not None
            _paint_row(axes, place, f"{row.b} − {row.a}", (value, low, high), _pen(row))
            ends += [part for part in (value, low, high) if part is not None]
            # In pieces, since one line would run through the rows' names.
            axes.vlines(0, place - 0.14, place + 0.3, color=INK, linewidth=1)
        margin = 0.1 * (max(ends) - min(ends)) or 1.0
        axes.set_xlim(min(ends) - margin, max(ends) + margin)
        scales.linear_axis(axes.xaxis, label)

    keys = (Key("Clearly not zero", _CLEAR), Key("Could be chance", _UNCLEAR))
    legend = [key for key in keys if any(_pen(row) == key.pen for row in rows)]
    legend.append(Key("No difference", Pen(INK, mark="tick")))
    return Chart(_draw(paint, "Differences between policies", len(rows), height_for), legend)


def is_clear(row: PairDifference) -> bool:
    """Whether the interval leaves out zero."""
    return row.low is not None and row.high is not None and (row.low > 0 or row.high < 0)


def _pen(row: PairDifference) -> Pen:
    return _CLEAR if is_clear(row) else _UNCLEAR


def _paint_row(
    axes: Axes, place: int, label: str, value: tuple[float, float | None, float | None], pen: Pen
) -> None:
    middle, low, high = value
    # Above its row and not beside it, so that long names leave a phone room for the data.
    axes.text(0, place - 0.24, label, color=INK, transform=axes.get_yaxis_transform())
    if low is not None and high is not None:
        axes.hlines(place, low, high, color=pen.colour, alpha=0.45, linewidth=4)
    canvas.dots(axes, [middle], [place], pen, 7.5)


def _draw(paint: Callable[[Axes], None], label: str, rows: int, height_for: int) -> Markup:
    def paint_rows(axes: Axes) -> None:
        paint(axes)
        axes.set_yticks(range(rows), [""] * rows)
        axes.set_ylim(rows - 0.5, -0.6)

    height = 64 + _ROW_HEIGHT * max(rows, min(height_for, rows + 2))
    return canvas.draw(paint_rows, label, height=height, left=_MARGIN)
