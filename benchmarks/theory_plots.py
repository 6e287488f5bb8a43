"""Draw the plots of docs/theory.md.

python -m benchmarks.theory_plots [FOLDER]
"""

import argparse
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from scheduler.model import closed_forms as forms
from scheduler.model.allocation import allocate, demand_at

# Okabe and Ito's colours, with a dash of its own for each.
STYLES = [
    {"color": "#0072B2", "linestyle": "-"},
    {"color": "#D55E00", "linestyle": "--"},
    {"color": "#009E73", "linestyle": "-."},
]
LOOK = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "font.size": 10,
    "svg.fonttype": "none",
    "svg.hashsalt": "recrawl",
}


def two_panels():
    figure = Figure(figsize=(8.6, 3.3), layout="constrained")
    return figure, *figure.subplots(1, 2)


def orders():
    figure, left, right = two_panels()
    ratio = np.geomspace(0.01, 100, 120)
    for order, style in zip(("fixed", "random", "purely-random"), STYLES, strict=True):
        left.plot(ratio, forms.freshness(ratio, order), label=order, **style)
        right.plot(ratio, forms.age(ratio, order), **style)
    for axes, label in ((left, "Freshness"), (right, "Age (cycles)")):
        axes.set(xscale="log", xlabel="r (changes for each visit)", ylabel=label, ylim=(0, 1))
        axes.xaxis.set_major_formatter("{x:g}")
    left.legend()
    return figure


def spreads():
    figure, left, right = two_panels()
    spread = np.linspace(0, 3, 301)
    for policy, style in zip(("uniform", "proportional"), STYLES, strict=False):
        left.plot(spread, forms.gamma_freshness(1, spread, policy), label=policy, **style)
        right.plot(spread, forms.gamma_age(1, spread, policy), **style)
    label = "Spread δ of the change rates, at r = 1"
    left.set(xlabel=label, ylabel="Freshness", ylim=(0.6, 0.9))
    right.set(xlabel=label, ylabel="Age (cycles)", ylim=(0, 0.6))
    right.text(1, 0.5, "infinite from δ = 1", color=STYLES[1]["color"])
    left.legend()
    return figure


def optimum():
    figure, left, right = two_panels()
    five = np.arange(1.0, 6)
    for axes, objective, style in zip((left, right), ("freshness", "age"), STYLES, strict=False):
        found = allocate(five, 5, objective=objective)
        rate = np.linspace(0, 6, 1200)
        curve = demand_at(rate, found.threshold, objective=objective)
        axes.plot(rate, curve, color=style["color"], label=f"optimal for {objective}")
        axes.plot(five, found.visit_rate, "o", color="black", clip_on=False, label="five pages")
        axes.set(xlabel="Change rate λ (a day)", ylabel="Visit rate f (a day)", ylim=(0, 1.5))
        axes.legend(loc="lower left", bbox_to_anchor=(0.12, 0))
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", nargs="?", type=Path, default=Path(__file__).parents[1] / "docs/img"
    )
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context(LOOK):
        for draw in (orders, spreads, optimum):
            path = folder / f"theory-{draw.__name__}.svg"
            draw().savefig(path, metadata={"Date": None, "Creator": None})
            print(path)


if __name__ == "__main__":
    main()
