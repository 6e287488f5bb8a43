"""Is a trace that the mock serves over HTTP kept as fresh as its simulation says?"""

import argparse
import sys
from pathlib import Path

from benchmarks.mock_crawl import crawl, judge
from scheduler.api.simulation import simulate
from scheduler.lab.traces import read_trace
from scheduler.units import parse_duration


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("--cycle", type=parse_duration, default="7d", help="in the trace's time")
    parser.add_argument("--duration", type=parse_duration, default="730d")
    parser.add_argument("--warmup", type=parse_duration, default="90d")
    parser.add_argument("--save-up", type=float, default=0, help="cycles")
    parser.add_argument("--budget", type=float, default=150, help="real requests a second")
    options = parser.parse_args()

    pages = read_trace(options.trace).pages
    speed = options.cycle * options.budget / pages
    saved = options.save_up * options.cycle
    (simulated,) = simulate(
        policies=["optimal"],
        trace=options.trace,
        budget=pages / options.cycle,
        duration=options.duration,
        warmup=options.warmup,
        save_up=saved,
        max_rate=2 * pages / options.cycle,
    ).results
    mock = ["--trace", str(options.trace.resolve()), "--speed", str(speed)]
    run = f"--budget {options.budget}/s --max-rate {2 * options.budget}/s --probe-share 0"
    with crawl(mock, f"{run} --save-up {saved / speed}s", options.duration / speed) as done:
        live = done.truth(options.warmup / speed, options.duration / speed)["freshness"]
    return judge(
        f"{options.trace.name} at {speed:,.0f} times the speed: live {live:.4f}, "
        f"simulated {simulated.freshness:.4f} (within 0.02)",
        abs(live - simulated.freshness) <= 0.02,
    )


if __name__ == "__main__":
    sys.exit(not main())
