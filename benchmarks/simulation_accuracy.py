"""In virtual time: are the closed forms met, and does the probes' interval hold the truth?"""

import numpy as np

from benchmarks.mock_crawl import judge, run_checks
from scheduler.api.simulation import simulate
from scheduler.lab import simulator
from scheduler.lab.worlds import gamma_world
from scheduler.measure.freshness import measured_freshness
from scheduler.model import closed_forms
from scheduler.settings import Settings
from scheduler.units import DAY


def agrees(ratio: float, spread: float, policy: str, order: str) -> bool:
    (result,) = simulate(
        policies=[policy],
        pages=1000,
        mean_rate=ratio / DAY,
        spread=spread,
        order=order,
        known_rates=True,
        duration="100d",
        warmup="20d",
        seeds=3,
    ).results
    if spread:
        freshness = closed_forms.gamma_freshness(ratio, spread, policy)
        age = closed_forms.gamma_age(ratio, spread, policy)
    else:
        freshness, age = closed_forms.freshness(ratio, order), closed_forms.age(ratio, order)
    off, age_off = result.freshness - freshness, result.age / DAY / age - 1
    return judge(
        f"r {ratio:<3} spread {spread:<3} {policy:12} {order:13} "
        f"freshness {off:+.4f} (0.005), age {age_off:+.1%} (3%)",
        abs(off) <= 0.005 and abs(age_off) <= 0.03,
    )


def closed_form_checks() -> bool:
    cases = [(0, "uniform", order) for order in ("fixed", "random", "purely-random")]
    cases += [(1, "uniform", "fixed"), (2, "uniform", "fixed"), (0.5, "proportional", "fixed")]
    results = [agrees(ratio, *case) for ratio in (0.3, 1, 3) for case in cases]
    return all(results)


def covers(name: str, runs: int, *, known_rates: bool = False, **chosen: object) -> bool:
    held, errors, neglected = 0, [], []
    for seed in range(runs):
        world = gamma_world(100, 3 / DAY, 1.5, hosts=5, seed=seed)
        settings = Settings(**{"host_delay": 0, "probe_share": 0.1, "seed": seed} | chosen)
        visits = np.zeros(world.pages)
        result = simulator.run(
            world,
            settings,
            (0, 20 * DAY),
            known_rates=known_rates,
            on_copies=lambda _, copies, visits=visits: np.add.at(visits, copies.page, 1),
        )
        fresh = [probe.fresh for probe in result.probes]
        measured = measured_freshness(*(fresh.count(each) for each in (True, False, None)))
        true = result.arms[0].truth.freshness
        held += measured.low <= true <= measured.high
        errors.append(measured.freshness - true)
        neglected.append(np.mean(visits < 5))
    return judge(
        f"{name}: held in {held / runs:.1%} of {runs} runs (92% to 98%), mean error "
        f"{np.mean(errors):+.4f}, {np.mean(neglected):.0%} of pages under a quarter of their share",
        0.92 <= held / runs <= 0.98,
    )


def coverage_checks() -> bool:
    return (
        covers("uniform", 400, policy="uniform")
        & covers("optimal", 400)
        & covers("optimal, known rates", 400, known_rates=True)
        & covers("uniform, hosts at their caps", 400, policy="uniform", host_delay=DAY / 20)
    )


if __name__ == "__main__":
    run_checks(__doc__, {"closed-forms": closed_form_checks, "coverage": coverage_checks})
