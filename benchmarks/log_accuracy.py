"""`plan`'s figures for an imported log, against the truth: python -m benchmarks.log_accuracy

A simulated crawler writes the log. "Then" is the true freshness that `optimal` gets on the same
budget, over as many cycles again, once it has had as long to learn.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scheduler.actions.import_log import import_logs
from scheduler.core.sorting import order_of
from scheduler.lab import simulator
from scheduler.lab.worlds import Events, SyntheticWorld, World, deal_hosts, gamma_rates
from scheduler.results.plan import crawl_pages
from scheduler.results.stored import StoredCrawl
from scheduler.settings import make_settings
from scheduler.units import DAY

START = 1_700_000_000


class Figures(NamedTuple):
    budget: float  # as `plan` has it, over the true one
    said: float
    true: float
    could: float
    then: float


def log_lines(world: World, visits: Events, duration: float) -> Iterator[str]:
    """A page's hash is the number of its changes so far."""
    changes = world.changes(0, duration)
    page, time = Events.join(changes, visits)
    order = order_of(time, within=page)
    is_change = order < len(changes.page)
    seen = order[~is_change]
    version = is_change.cumsum()[~is_change]
    yield "url,time,hash\n"
    for row in np.argsort(time[seen]).tolist():
        number = page[seen[row]]
        url = f"https://site-{world.host[number]}.example/{number}"
        yield f"{url},{START + time[seen[row]]:.3f},v{version[row]}\n"


def figures(world: World, policy: str, order: str, cycles: int) -> Figures:
    duration, visits = cycles * DAY, []
    settings = make_settings({"host_delay": 0, "probe_share": 0, "seed": 1})
    theirs = settings.model_copy(update={"policy": policy, "order": order})
    logged = simulator.run(
        world, theirs, (0, duration), on_copies=lambda _, copies: visits.append(copies)
    )
    then = simulator.run(world, settings, (duration, 2 * duration))
    with tempfile.TemporaryDirectory() as folder, StoredCrawl(f"{folder}/crawl.db") as crawl:
        log = Path(folder, "log.csv")
        log.write_text("".join(log_lines(world, Events.join(*visits), duration)))
        import_logs(crawl, [log])
        plan = crawl_pages(crawl.db, crawl.settings()).log
    return Figures(
        plan["budget_per_day"] / (logged.arms[0].requests / cycles),
        plan["freshness"],
        logged.arms[0].truth.freshness,
        plan["possible_freshness"],
        then.arms[0].truth.freshness,
    )


def make_world(pages: int, ratio: float, spread: float, bulk: float = 0.0) -> World:
    rates = gamma_rates(pages, ratio / DAY, spread, seed=1)
    return SyntheticWorld(rates, seed=1, host=deal_hosts(pages, 5), bulk=bulk)


def main() -> None:
    print("| r, δ, bulk | The log's schedule | Cycles | Budget | Said | True | Could | Then |")
    print("|---" * 8 + "|")
    shapes = ((0.1, 2, 0), (1, 2, 0), (3, 2, 0), (0.3, 2, 0.5))
    cases = [(shape, "uniform", "fixed", cycles) for shape in shapes for cycles in (5, 30)]
    for shape, policy, order, cycles in [*cases, ((1, 2, 0), "nutch", "purely-random", 30)]:
        row = figures(make_world(1000, *shape), policy, order, cycles)
        cells = " | ".join(f"{value:.3f}" for value in row)
        print(f"| {shape} | {policy}, {order} | {cycles} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
