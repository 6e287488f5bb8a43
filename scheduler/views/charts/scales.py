"""Axes with units, and few enough ticks for a phone."""

from __future__ import annotations

import math
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from scheduler.units import DAY, HOUR, MINUTE
from scheduler.views.wording import reads_by_second

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis


class Unit(NamedTuple):
    """A unit of time for an axis."""

    name: str
    seconds: float

    @property
    def each(self) -> str:
        return "an hour" if self.name == "hour" else f"a {self.name}"


_UNITS = (Unit("day", DAY), Unit("hour", HOUR), Unit("minute", MINUTE), Unit("second", 1.0))
_CLOCK_STEPS = (
    *(1, 2, 5, 10, 15, 30),
    *(MINUTE * count for count in (1, 2, 5, 10, 15, 30)),
    *(HOUR * count for count in (1, 2, 3, 6, 12)),
    *(DAY * count for count in (1, 2, 4, 7, 14, 28, 56, 91, 182, 365, 730, 3650)),
)
_LABEL_WIDTH = 80  # room for "12:30:45" and a gap


def rate_unit(per_second: float) -> Unit:
    """The longest unit of time in which one page's rate is still a small number."""
    return next((unit for unit in _UNITS if per_second * unit.seconds < 50), _UNITS[-1])


def budget_unit(per_second: float) -> Unit:
    return _UNITS[-1] if reads_by_second(per_second * DAY) else _UNITS[0]


def time_unit(seconds: float) -> Unit:
    return next((unit for unit in _UNITS if seconds >= 3 * unit.seconds), _UNITS[-1])


def short_number(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.4g}{suffix}"
    return f"{value:.4g}".replace("e-0", "e-").replace("-", "−")


def linear_axis(axis: Axis, label: str, *, whole: bool = False) -> None:
    from matplotlib.ticker import MaxNLocator

    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole))
    axis.set_major_formatter(lambda value, _: short_number(round(value, 10) + 0.0))
    axis.set_label_text(label)


def percent_axis(axis: Axis, label: str) -> None:
    linear_axis(axis, label)
    axis.set_major_formatter(lambda value, _: f"{round(100 * value, 4) + 0.0:g}%")


def share_limits(*values: ArrayLike) -> tuple[float, float]:
    """Limits around shares, at least five points apart so that noise does not look like news."""
    known = np.concatenate([np.asarray(part, dtype=float).ravel() for part in values])
    known = known[np.isfinite(known)]
    if not known.size:
        return 0.0, 1.0
    low, high = float(known.min()), float(known.max())
    margin = max(0.025, 0.12 * (high - low))
    return max(0.0, low - margin), min(1.004, high + margin)


def log_axis(axis: Axis, low: float, high: float, label: str) -> None:
    """For values that were plotted as their log10, between the logs `low` and `high`."""
    decades = range(math.floor(low), math.ceil(high) + 1)
    for digits in ((1, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
        ticks = [power + math.log10(digit) for power in decades for digit in digits]
        ticks = [tick for tick in ticks if low <= tick <= high]
        if len(ticks) <= 6 and (len(digits) < 5 or high - low < 0.7):
            break
    ticks = ticks[:: math.ceil(len(ticks) / 6) or 1]
    axis.set_ticks(ticks, [short_number(float(f"{10**tick:.2g}")) for tick in ticks])
    axis.set_label_text(f"{label} (log scale)")


def clock_axis(axes: Axes, start: float, end: float) -> None:
    """An x axis of times since the epoch."""
    end = max(end, start + 1)
    room = axes.get_position().width * axes.figure.bbox.width / axes.figure.dpi * 72
    least = (end - start) * _LABEL_WIDTH / min(room, 8 * _LABEL_WIDTH)
    step = next((step for step in _CLOCK_STEPS if step >= least), least)
    ticks = np.arange(math.ceil(start / step), math.floor(end / step) + 1) * float(step)
    axes.set_xlim(start, end)
    axes.set_xticks(ticks, [_clock_label(tick, step) for tick in ticks])
    axes.set_xlabel(f"Time (UTC), from {datetime.fromtimestamp(start, UTC):%Y-%m-%d}")


def elapsed_axis(axes: Axes, end: float) -> None:
    """An x axis of seconds since the start."""
    from matplotlib.ticker import MaxNLocator

    unit = time_unit(end)
    ticks = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, end / unit.seconds)
    axes.set_xticks([tick * unit.seconds for tick in ticks], [short_number(t) for t in ticks])
    axes.set_xlim(0, end)
    axes.set_xlabel(f"Time since the start ({unit.name}s)")


def _clock_label(time: float, step: float) -> str:
    moment = datetime.fromtimestamp(time, UTC)
    if step < MINUTE:
        return f"{moment:%H:%M:%S}"
    if step < DAY and time % DAY:
        return f"{moment:%H:%M}"
    return f"{moment.day} {moment:%b}" if step < 91 * DAY else f"{moment:%b %Y}"
