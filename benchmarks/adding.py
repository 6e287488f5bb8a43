"""How `add` grows, and what it costs to refuse bad input: python -m benchmarks.adding"""

import gzip
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from itertools import repeat
from pathlib import Path

HOSTS = 10_000
MEGABYTE = 2**20


def url(number: int) -> str:
    return f"https://www.site-{number % HOSTS}.example/articles/{number * 7919 % 1_000_003}"


def sitemap(count: int) -> Iterable[str]:
    yield '<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n'
    for number in range(count):
        yield f"<url><loc>{url(number)}</loc><lastmod>2024-01-02</lastmod></url>\n"
    yield "</urlset>"


def measure(name: str, parts: Iterable[str], expected_status: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        with gzip.open(Path(folder, "input"), "wt", compresslevel=1) as file:
            file.writelines(parts)
        command = [sys.executable, "-m", "scheduler.cli", "add", "input"]
        child = subprocess.Popen(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        assert child.stdout
        said = child.stdout.read().decode().splitlines()[-1]
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    assert child.returncode == expected_status, said
    seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    print(f"{name:28} {seconds:5.1f} s of CPU {megabytes:5.0f} MB  {said[:70]}", flush=True)


def main() -> None:
    for count in (1, 100_000, 1_000_000):
        measure(f"a list of {count:,}", (url(number) + "\n" for number in range(count)), 0)
    measure("a sitemap of 50,000", sitemap(50_000), 0)
    measure("a line of 200 MB", repeat("a" * MEGABYTE, 200), 2)
    measure("200 MB of junk lines", repeat("junk\n" * (MEGABYTE // 5), 200), 2)
    measure("200 MB of blank lines", repeat("\n" * MEGABYTE, 200), 2)
    measure("a sitemap of 70 MB", sitemap(700_000), 2)
    measure("12 million XML elements", ["<urlset>", *repeat("<a/>" * (MEGABYTE // 4), 48)], 2)
    measure("a million attributes", ["<urlset><a", *(f' a{n}=""' for n in range(10**6)), "/>"], 2)
    measure("a million nested elements", ["<urlset>", "<a>" * 10**6], 2)


if __name__ == "__main__":
    main()
