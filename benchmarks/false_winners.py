"""How often `ab`'s statistics name a winner, in virtual time through the real planner.

    python -m benchmarks.false_winners [--tests 400] [CASE...]

In an A/A test every winner is false. The last cases have a real difference, and show the power.
"""

import argparse
from typing import NamedTuple

import numpy as np

from scheduler.lab import simulator
from scheduler.lab.worlds import gamma_world
from scheduler.measure.design import PROBE_SHARE
from scheduler.measure.verdict import ArmsVerdict, PairedProbes, judge, smallest_detectable
from scheduler.settings import Settings


class Case(NamedTuple):
    """The cycle is one second, and a page changes once a cycle on average."""

    policies: tuple[str, ...] = ("uniform", "uniform")
    pages: int = 40
    cycles: float = 30
    probe_share: float = PROBE_SHARE
    order: str = "random"  # in fixed order, two uniform arms would make the very same visits
    bulk: float = 0.0
    failures: float = 0.0
    metric: str = "freshness"


CASES = {
    "uniform": Case(),
    "learning": Case(("optimal", "optimal")),
    "abandoning": Case(("optimal-point", "optimal-point")),
    "dense": Case(("proportional", "proportional"), probe_share=0.8),
    "bursts": Case(probe_share=0.8, bulk=0.9),
    "few-pages": Case(("nutch", "nutch"), pages=5, cycles=150, probe_share=0.5),
    "three-arms": Case(("uniform",) * 3),
    "failures": Case(failures=0.02),
    "age": Case(metric="age"),
    "uniform-proportional": Case(("uniform", "proportional"), pages=200, order="fixed"),
    "uniform-optimal": Case(("uniform", "optimal"), pages=200, order="fixed"),
}


def run_test(case: Case, seed: int) -> tuple[ArmsVerdict, PairedProbes]:
    world = gamma_world(case.pages, 1.0, 2.0, seed=seed, bulk=case.bulk)
    settings = Settings(
        budget=float(case.pages),
        host_delay=0,
        probe_share=case.probe_share,
        order=case.order,
        seed=seed,
    )
    warmup = case.cycles / 3
    blind = set(case.policies) == {"uniform"}  # it uses no rates, so it need not learn them
    run = simulator.run(
        world, settings, (warmup, case.cycles), policies=case.policies, known_rates=blind
    )
    rows = np.array(run.probes, dtype=float).reshape(-1, len(case.policies), 7)
    _, time, page, _, fresh, age_low, age_high = rows.transpose(2, 0, 1)
    fresh[np.random.default_rng(seed).random(len(fresh)) < case.failures] = np.nan
    probes = PairedProbes(time[:, 0], page[:, 0].astype(np.int64), fresh, age_low, age_high)
    verdict = judge(probes, metric=case.metric, warmup=warmup, duration=case.cycles, cycle=1.0)
    return verdict, PairedProbes._make(part[probes.elapsed >= warmup] for part in probes)


def naive_winner(probes: PairedProbes) -> bool:
    """McNemar's test on the first two arms, which takes probes to be independent."""
    differences = probes.fresh[:, 1] - probes.fresh[:, 0]
    return abs(np.nansum(differences)) > 1.96 * np.sqrt(np.nansum(differences**2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=400)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    arguments = parser.parse_args()
    print("case                  winners  if independent  difference  half-width  detectable")
    for name in arguments.cases or CASES:
        case = CASES[name]
        results = [run_test(case, seed) for seed in range(arguments.tests)]
        winners = np.mean([verdict.winner is not None for verdict, _ in results])
        naive = np.mean([naive_winner(probes) for _, probes in results])
        mean, low, high = np.mean(
            [verdict.differences[case.metric][0].interval for verdict, _ in results], axis=0
        )
        detectable = smallest_detectable(
            probes=np.mean([len(probes.page) for _, probes in results]),
            pages=case.pages,
            cycles=case.cycles * 2 / 3,
            arms=len(case.policies),
        )
        print(
            f"{name:<21} {winners:7.1%} {naive:15.1%} {mean:+11.4f} {(high - low) / 2:11.4f} "
            f"{detectable:11.4f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
