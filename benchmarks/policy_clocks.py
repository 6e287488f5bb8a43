"""`optimal`'s staleness ÷ uniform's exact figure on made-up sites that publish on a schedule.

Each has 150 pages and runs for 60 cycles, less the first 13. No visit learns a date. On the last
three, each page has a period and an hour of its own.
"""

import argparse
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np

from benchmarks.policy_traces import Site, score
from scheduler.lab.worlds import Events, Trace
from scheduler.units import DAY, HOUR

PAGES, CYCLES = 150, 60


class Schedule(NamedTuple):
    hours: tuple[float, ...]
    days: tuple[int, ...] = tuple(range(7))  # of the week, from time 0
    jitter: float = 0.1  # hours, as a standard deviation
    shift: float = 0.0  # hours, from halfway on
    # The beta distribution of a page's chance to change in a publication. Without it, nine pages
    # in ten always do.
    chances: tuple[float, float] | None = None
    background: float = 0.01  # other changes of a page in a cycle
    cycle: float = DAY


SCHEDULES = {
    "daily": Schedule((14.3,)),
    "daily, uneven pages": Schedule((5.6,), chances=(0.4, 0.8)),
    "daily, give or take an hour": Schedule((20,), jitter=1.2, chances=(0.6, 0.4)),
    "three hours later from halfway": Schedule((7,), shift=3, chances=(0.8, 0.3)),
    "weekdays": Schedule((16.2,), days=(0, 1, 2, 5, 6), chances=(0.8, 0.3)),
    "three times a day": Schedule((2, 9.5, 19), chances=(0.3, 1.2)),
    "weekly; weekly cycle": Schedule((9,), days=(3,), chances=(0.8, 0.5), cycle=7 * DAY),
    "weekdays; weekly cycle": Schedule((11,), (1, 2, 3, 4, 5), chances=(0.3, 2), cycle=7 * DAY),
}


class Periods(NamedTuple):
    shortest: float  # in days
    longest: float
    regular: float = 1.0  # the share of the pages; the rest change as often, but at random
    jitter: float = 0.01  # of the period, as a standard deviation


PERIODS = {
    "each page every 1.5 to 5 days": Periods(1.5, 5),
    "half of them so, give or take 3%": Periods(1.5, 5, regular=0.5, jitter=0.03),
    "none of them so": Periods(1.5, 5, regular=0),
}


def periodic_world(periods: Periods, pages: int, end: float, seed: int = 0) -> Trace:
    """The regular pages come first."""
    random, changes = np.random.default_rng(seed), []
    for page, period in enumerate(DAY * np.exp(random.uniform(*np.log(periods[:2]), pages))):
        beats = np.arange(end // period + 1) + random.random()
        times = period * (beats + random.normal(0, periods.jitter, len(beats)))
        if page >= periods.regular * pages:
            times = random.random(random.poisson(end / period)) * end
        times = times[(times > 0) & (times < end)]
        changes.append(Events(np.full(len(times), page), times))
    return Trace(pages, Events.join(*changes), end=end)


def scheduled_world(schedule: Schedule, pages: int, end: float, seed: int = 0) -> Trace:
    random = np.random.default_rng(seed)
    chance = random.beta(*schedule.chances, pages) if schedule.chances else np.arange(pages) % 10
    days = np.flatnonzero(np.isin(np.arange(end // DAY) % 7, schedule.days)) * DAY
    times = (days[:, None] + np.multiply(schedule.hours, HOUR)).ravel()
    times += (
        random.normal(0, schedule.jitter, len(times)) + schedule.shift * (times > end / 2)
    ) * HOUR
    when, page = np.nonzero(random.random((len(times), pages)) < chance)
    others = random.poisson(schedule.background * pages * end / schedule.cycle)
    background = Events(random.integers(pages, size=others), random.random(others) * end)
    names = [f"data/{number:04}.json" for number in range(pages)]
    return Trace(pages, Events.join(Events(page, times[when]), background), end=end, names=names)


def report(name: str, world: Trace, cycle: float) -> list[float]:
    site = Site(world, cycle, CYCLES * cycle)
    ratios = [score(site, "optimal", mode).ratio for mode in ("steady", "saved")]
    print(f"| {name} | {ratios[0]:.2f} | {ratios[1]:.2f} |", flush=True)
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    print("| Schedule | Steady | Saved up |\n|---|---|---|")
    rows = [
        report(name, scheduled_world(one, PAGES, CYCLES * one.cycle, seed), one.cycle)
        for name, one in SCHEDULES.items()
    ]
    print("| Mean |", " | ".join(f"{geometric_mean(one):.2f}" for one in np.transpose(rows)), "|")
    for name, periods in PERIODS.items():
        report(name, periodic_world(periods, PAGES, CYCLES * DAY, seed), DAY)


if __name__ == "__main__":
    main()
