"""What it costs to import a log of a million rows, twice: python -m benchmarks.importing [URL]

URL is that of an empty PostgreSQL database, in which only the first log is then tried.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime
from email.utils import formatdate
from pathlib import Path

from xxhash import xxh3_128, xxh3_128_hexdigest

ROWS, HOSTS = 1_000_000, 1000
MOST_SECONDS, MOST_MEGABYTES = 60, 500
START, DAY = 1_700_000_000, 86_400


def as_csv(url: str, moment: float, digest: str) -> str:
    return f"{url},{datetime.fromtimestamp(moment, UTC).isoformat()},200,{digest}\n"


def as_json(url: str, moment: float, digest: str) -> str:
    row = {"url": url, "time": formatdate(moment, usegmt=True), "status": 200, "hash": digest}
    return json.dumps(row) + "\n"


def write_log(path: Path, pages: int, line: Callable[[str, float, str], str]) -> None:
    """Each page is fetched daily, and changes every few days. The rows are in no order of time."""
    draw = random.Random(1).random
    with path.open("w") as file:
        file.write("url,time,status,hash\n" * (line is as_csv))
        for row in range(ROWS):
            day, page = divmod(row * 7919 % ROWS, pages)
            url = f"https://www.site-{page % HOSTS}.example/articles/{page}"
            digest = xxh3_128_hexdigest(f"{page} {day // (1 + page % 23)}".encode())
            file.write(line(url, START + (day + page / pages) * DAY + draw(), digest))


def measure(name: str, folder: str, *arguments: str) -> tuple[bool, dict]:
    began = time.monotonic()
    command = [sys.executable, "-m", "scheduler.cli", *arguments, "--json"]
    child = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE)
    printed = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    assert child.returncode == 0
    seconds, megabytes = time.monotonic() - began, usage.ru_maxrss / 1024
    cpu = usage.ru_utime + usage.ru_stime
    print(f"{name:36} {seconds:5.1f} s, {cpu:5.1f} s of CPU, {megabytes:4.0f} MB", flush=True)
    return seconds <= MOST_SECONDS and megabytes <= MOST_MEGABYTES, json.loads(printed)


def contents(folder: str) -> bytes:
    digest = xxh3_128()
    for path in Path(folder).glob("recrawl.db"):
        with path.open("rb") as file:
            while block := file.read(2**20):
                digest.update(block)
    return digest.digest()


def main() -> None:
    db, met = [f"--db={url}" for url in sys.argv[1:]], True
    logs = [(30_000, as_csv), (30_000, as_json), (1000, as_csv), (500_000, as_csv), (ROWS, as_csv)]
    for pages, line in logs[: 1 if db else None]:
        with tempfile.TemporaryDirectory() as folder:
            write_log(Path(folder, "log"), pages, line)
            name = f"{pages:,} pages, {'CSV' if line is as_csv else 'JSON Lines'}"
            in_time, first = measure(name, folder, "import", "log", *db)
            before = contents(folder)
            again, second = measure("  a second time", folder, "import", "log", *db)
            assert (first["imported"], second["imported"]) == (ROWS, 0)
            assert contents(folder) == before, "the second import changed the file"
            met &= in_time and again
    sys.exit(0 if met else "missed the target")


if __name__ == "__main__":
    main()
