"""From a function that paints on axes to SVG that a strict content security policy accepts."""

from __future__ import annotations

import io
import logging
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from lxml import etree
from markupsafe import Markup
from numpy.typing import ArrayLike

from scheduler.views.charts.style import GRID, MUTED, Pen

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NARROW = 420
WIDE = 900
FONT_SIZE = 14.5  # at phone width; style.css makes it smaller where the chart is scaled up

_POINTS_PER_INCH = 72
_XLINK = "{http://www.w3.org/1999/xlink}href"
_STYLE = {
    "svg.fonttype": "none",
    "font.size": FONT_SIZE,
    "text.parse_math": False,
    "text.color": MUTED,
    "axes.labelcolor": MUTED,
    "axes.labelpad": 7,
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": GRID,
    "xtick.color": MUTED,
    "xtick.major.width": 0.6,
    "xtick.major.pad": 7,
    "ytick.color": MUTED,
    "ytick.major.size": 0,
    "ytick.major.pad": 6,
    "lines.dash_capstyle": "butt",
    "lines.solid_capstyle": "round",
}
# Matplotlib's settings are global, and the dashboard answers from several threads.
_drawing = threading.Lock()


def draw(
    paint: Callable[[Axes], None],
    label: str,
    *,
    width: int = NARROW,
    height: int = 270,
    left: int = 68,
) -> Markup:
    """`label` is what a screen reader says, and must be unique in its page."""
    # Its notices about font caches and unwritable homes are nothing a user needs to act on.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    from matplotlib import style
    from matplotlib.figure import Figure

    right, top, bottom = 30, 10, 52
    # The salt keeps the ids of one chart's clip paths apart from another's.
    with _drawing, style.context(["default", {**_STYLE, "svg.hashsalt": f"{label} {width}"}]):
        figure = Figure(figsize=(width / _POINTS_PER_INCH, height / _POINTS_PER_INCH))
        axes = figure.add_axes(
            (left / width, bottom / height, 1 - (left + right) / width, 1 - (top + bottom) / height)
        )
        # Placing labels by hand spares Matplotlib from measuring every tick.
        axes.xaxis.set_label_coords(0.5, -35 / (height - top - bottom))
        axes.yaxis.set_label_coords(-(left - 15) / (width - left - right), 0.5)
        paint(axes)
        out = io.BytesIO()
        figure.savefig(out, format="svg", transparent=True)
    return _inline(out.getvalue(), label)


def line(axes: Axes, x: ArrayLike, y: ArrayLike, pen: Pen, width: float = 1.8) -> None:
    style = (0, pen.dashes) if pen.dashes else "solid"
    axes.plot(x, y, color=pen.colour, linestyle=style, linewidth=width)


def dots(axes: Axes, x: ArrayLike, y: ArrayLike, pen: Pen, size: float = 6) -> None:
    axes.plot(
        x,
        y,
        "o",
        color=pen.colour,
        markersize=size,
        markerfacecolor="none" if pen.mark == "ring" else pen.colour,
        markeredgewidth=1.5 if pen.mark == "ring" else 0,
        clip_on=False,
        zorder=4,
    )


def _inline(document: bytes, label: str) -> Markup:
    """Turn styles into attributes, since the policy forbids inline styles, and drop the rest."""
    svg = etree.fromstring(document, etree.XMLParser(remove_blank_text=True, remove_comments=True))
    etree.strip_elements(svg, "{*}metadata", "{*}style")
    for element in svg.iter():
        for declaration in str(element.attrib.pop("style", "")).split(";"):
            name, _, value = (part.strip() for part in declaration.partition(":"))
            if name and not name.startswith("font"):
                element.set(name, value)
        if _XLINK in element.attrib:
            element.set("href", element.attrib.pop(_XLINK))
    for group in svg.iter("{*}g"):
        group.attrib.pop("id", "")
    del svg.attrib["width"], svg.attrib["height"]
    svg.attrib.update({"role": "img", "aria-label": label, "font-size": str(FONT_SIZE)})
    etree.cleanup_namespaces(svg)
    return Markup(etree.tostring(svg, encoding="unicode"))
