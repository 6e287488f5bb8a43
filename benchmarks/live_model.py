"""Over real HTTP, does uniform meet the closed form, and keep the budget's pace?"""

import sys

from benchmarks.mock_crawl import crawl, judge
from scheduler.model import closed_forms

PAGES, BUDGET, SPREAD = 300, 200, 2
CYCLE = PAGES / BUDGET


def main() -> bool:
    world = f"--pages {PAGES} --mean-rate 1/{CYCLE}s --spread {SPREAD}"
    with crawl(world, f"--policy uniform --budget {BUDGET}/s --seed 0", 30 * CYCLE) as done:
        truth = done.truth(done.start + 4 * CYCLE)
    model = closed_forms.gamma_freshness(1, SPREAD, "uniform")
    pace = truth["requests"] / (truth["until_s"] - truth["since_s"]) / BUDGET
    return judge(
        f"True freshness {truth['freshness']:.4f}, closed form {model:.4f} (within 0.02)",
        abs(truth["freshness"] - model) <= 0.02,
    ) & judge(f"Pace {pace:.1%} of the budget (97% to 101%)", 0.97 <= pace <= 1.01)


if __name__ == "__main__":
    sys.exit(not main())
