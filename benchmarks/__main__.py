"""`make bench`: the benchmarks of speed and size, one after another. It takes about an hour.

Each can also run alone, as can those of freshness that docs/performance.md names.
"""

import subprocess
import sys

_SPEED = (
    "visit_cost",
    "copying",
    "allocation",
    "simulation_speed",
    "views_at_scale",
    "million",
    "importing",
    "soak",
    "rendering",
)

failed = []
for name in _SPEED:
    print(f"\n== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"missed a target or failed: {', '.join(failed)}" if failed else 0)
