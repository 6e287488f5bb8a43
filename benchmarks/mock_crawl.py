"""`recrawl run` against `recrawl mock`, each in its own process, for the live benchmarks."""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

COMMAND = (sys.executable, "-m", "scheduler.cli")


@dataclass
class Crawl:
    """One that has ended, with its mock still serving. Times are seconds on the mock's clock."""

    folder: Path
    truth_url: str
    urls: list[str]
    log: list[dict[str, str]]

    @property
    def start(self) -> float:
        return float(self.log[0]["elapsed_s"])

    @property
    def end(self) -> float:
        return float(self.log[-1]["elapsed_s"])

    def truth(self, since: float, until: float | None = None) -> dict[str, Any]:
        query = f"?since={since}&until={until or self.end}&blocks=1"
        with build_opener(ProxyHandler({})).open(self.truth_url + query, timeout=60) as reply:
            return json.load(reply)

    def recrawl(self, flags: str) -> str:
        return _recrawl(self.folder, flags)


def crawl(
    mock_flags: str | list[str], run_flags: str, duration: float
) -> AbstractContextManager[Crawl]:
    flags = f"run urls.txt --host-delay 0 --find-sitemaps off --duration {duration}s {run_flags}"
    return crawled_by(lambda folder: _recrawl(folder, flags), mock_flags, duration)


@contextmanager
def crawled_by(
    crawler: Callable[[Path], object], mock_flags: str | list[str], duration: float
) -> Iterator[Crawl]:
    """`crawler` is given a folder with the mock's urls.txt."""
    flags = mock_flags.split() if isinstance(mock_flags, str) else mock_flags
    files = ("--urls", "urls.txt", "--log", "log.csv", "--duration", f"{duration + 300}s")
    with (
        tempfile.TemporaryDirectory() as name,
        subprocess.Popen(
            [*COMMAND, "mock", *flags, *files], cwd=name, stderr=subprocess.PIPE, text=True
        ) as mock,
    ):
        try:
            folder, greeting = Path(name), mock.stderr.readline()
            if not greeting.startswith("Serving"):
                sys.exit(greeting)
            crawler(folder)
            log = list(csv.DictReader((folder / "log.csv").read_text().splitlines()))
            yield Crawl(
                folder, greeting.split()[-1], (folder / "urls.txt").read_text().split(), log
            )
        finally:
            mock.terminate()


def _recrawl(folder: Path, flags: str) -> str:
    return output_of([*COMMAND, *flags.split()], folder)


def output_of(command: list[str], folder: Path) -> str:
    own = {k: v for k, v in os.environ.items() if not k.startswith("RECRAWL_")}
    done = subprocess.run(
        command,
        cwd=folder,
        env=own | {"no_proxy": "127.0.0.1"},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def judge(figures: str, passed: bool) -> bool:
    print(f"{figures}: {'pass' if passed else 'MISS'} (load {os.getloadavg()[0]:.1f})", flush=True)
    return passed


def run_checks(description: str, checks: dict[str, Callable[[], bool]]) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", choices=checks)
    only = parser.parse_args().only
    results = [check() for name, check in checks.items() if only in (None, name)]
    sys.exit(not all(results))
