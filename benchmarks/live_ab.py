"""`recrawl ab` over HTTP against the mock: does it find that uniform beats proportional?

python -m benchmarks.live_ab [--seed N]
"""

import argparse
import asyncio
import json
import sys
import tempfile
from pathlib import Path

from scheduler.lab.mock import Habits, Mock
from scheduler.lab.worlds import gamma_world

PAGES, CYCLE, CYCLES = 800, 6.0, 40


async def measure(seed: int) -> dict:
    world = gamma_world(PAGES, 1 / CYCLE, 2.0, hosts=5, seed=seed)
    with tempfile.TemporaryDirectory() as folder:
        async with Mock(world, Habits(validators="etag")) as mock:
            Path(folder, "urls.txt").write_text("\n".join(mock.urls))
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "scheduler.cli", "ab", "urls.txt", "--json"),
                *("--policy", "uniform,proportional", "--host-delay", "0", "--seed", str(seed)),
                *("--budget", f"{PAGES / CYCLE}/s", "--duration", f"{CYCLES * CYCLE}s"),
                cwd=folder,
                stdout=asyncio.subprocess.PIPE,
            )
            output, _ = await process.communicate()
            return json.loads(output) | {"served": mock.statuses.total()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    result = asyncio.run(measure(parser.parse_args().seed))
    print(result["verdict"], *result["warnings"], sep="\n")
    for arm in result["arms"]:
        print(f"{arm['name']:<13} freshness {arm['measured']:.3f}, {arm['requests']:,} requests")
    fewest, most = sorted(arm["requests"] for arm in result["arms"])
    print(f"The arms differ by {1 - fewest / most:.2%}; the mock served {result['served']:,}.")
    sys.exit(result["winner"] != "uniform" or fewest < 0.97 * most)


if __name__ == "__main__":
    main()
