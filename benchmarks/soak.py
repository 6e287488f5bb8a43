"""Memory and database size over half a million visits."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.mock_crawl import judge
from benchmarks.nginx import addresses, nginx

_PAGES, _HOSTS, _STEPS = 1000, 20, 10
_LEVEL = 1.05  # the most growth, over the last three tenths, that counts as none


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visits", type=int, default=500_000)
    visits = parser.parse_args().visits
    hosts, rows = addresses(_HOSTS), []
    kinds = ("lively", "lively", "slow", "still")
    with tempfile.TemporaryDirectory() as name, nginx(folder := Path(name), hosts):
        urls = [f"http://{hosts[n % _HOSTS]}/{kinds[n // _HOSTS % 4]}/{n}" for n in range(_PAGES)]
        db = folder / "soak.db"
        subprocess.run(
            [sys.executable, "-m", "scheduler.cli", "add", "--db", db, *urls], check=True
        )
        # The feed is the slowest thing to fill, so it is kept to a length that this run exceeds.
        settings = {"db": str(db), "budget": "1200/s", "host_delay": 0, "duration": "1h"}
        settings["keep_events"] = visits // 20
        command = [sys.executable, "-m", "benchmarks.watched_crawl", json.dumps(settings)]
        print(
            f"{'visits':>10}{'changes':>10}{'memory MB':>11}{'database MB':>13}{'its log MB':>12}"
        )
        with subprocess.Popen(command, stdout=subprocess.PIPE) as crawl:
            try:
                for line in map(json.loads, crawl.stdout):
                    if line["requests"] >= visits * (len(rows) + 1) / _STEPS:
                        size, log = (Path(f"{db}{end}").stat().st_size for end in ("", "-wal"))
                        rows.append((line["memory"], size))
                        print(
                            f"{line['requests']:10,}{line['changes']:10,}"
                            f"{line['memory'] / 1e6:11.1f}{size / 1e6:13.1f}{log / 1e6:12.1f}",
                            flush=True,
                        )
                        if len(rows) == _STEPS:
                            break
            finally:
                crawl.terminate()
    passed = True
    for what, before, after in zip(("memory", "database"), rows[-4], rows[-1], strict=True):
        growth = f"{what} grew {after / before - 1:.1%} over the last three tenths"
        passed &= judge(growth, after <= _LEVEL * before)
    return passed


if __name__ == "__main__":
    sys.exit(not main())
