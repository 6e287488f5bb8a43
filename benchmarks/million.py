"""A running crawl of a million pages with history, against one a tenth of its size."""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from benchmarks.mock_crawl import judge
from benchmarks.nginx import addresses, nginx

_RECRAWL = (sys.executable, "-m", "scheduler.cli")
PAGES_A_HOST = 100
COPIED = "state, etag, last_modified, seen_hash, fingerprint, rules, version, notes"


_LABELS = (
    "first request after (s)",
    "history learnt after (s)",
    "CPU until then (s)",
    "peak memory (MB)",
    "longest stall of the loop (ms)",
    "longest garbage collection (ms)",
    "slowest of three statuses (s)",
    "its CPU (s)",
    "CPU for a visit (µs)",
    "requests a second",
)


class Figures(NamedTuple):
    """Of one start of a crawl, in the order of the labels."""

    first_request: float
    first_plan: float
    start_cpu: float
    memory: float
    stall: float
    collection: float
    status: float
    status_cpu: float
    visit_cpu: float
    pace: float


def recrawl(*arguments: object) -> tuple[float, float]:
    """The command's wall and CPU time."""
    started = time.monotonic()
    command = [*_RECRAWL, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.monotonic() - started, usage.ru_utime + usage.ru_stime


def give_history(db: Path, cycle: float, visits: int) -> None:
    """Every page gets the first page's real copy, and a history."""
    columns = ", ".join(f"first.{name}" for name in COPIED.split(", "))
    with closing(sqlite3.connect(db)) as connection:
        connection.executescript(f"""
            PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
            UPDATE copies SET ({COPIED}) = ({columns}), visits = {visits + 1}, interval = {cycle},
                checked_at = {time.time()} - {cycle} * (copies.page_id * 7919 % 10007) / 10007
                FROM (SELECT * FROM copies WHERE page_id = 1) AS first;
            INSERT OR IGNORE INTO versions (arm, page_id, number, time, body_hash, content_type,
                    headers)
                SELECT 0, pages.id, 1, time, body_hash, content_type, headers
                FROM pages, (SELECT * FROM versions WHERE page_id = 1);
        """)
        add_visits(connection, cycle, visits)


def add_visits(connection: sqlite3.Connection, cycle: float, visits: int) -> None:
    """A cycle apart, at one of five rates. The database is then ready to be crawled."""
    connection.executescript(f"""
            DELETE FROM visits;
            WITH RECURSIVE steps(n) AS
                (SELECT 1 UNION ALL SELECT n + 1 FROM steps WHERE n < {visits})
            INSERT INTO visits (arm, page_id, number, time, verdict, gap, status, probe)
                SELECT 0, page_id, n + 1, checked_at - ({visits} - n) * {cycle},
                    iif(abs(random()) % 100 < (page_id % 5) * (page_id % 5) * 5,
                        'changed', 'unchanged'), {cycle}, 200, 0
                FROM copies NOT INDEXED CROSS JOIN steps;
            DELETE FROM learning_pieces; DELETE FROM learning;
            PRAGMA journal_mode = WAL;
        """)


def measure(
    folder: Path, hosts: list[str], options: argparse.Namespace
) -> tuple[float, Figures, Figures]:
    """The CPU time of `add`, a start that has to relearn, and the start after a kill of that."""
    pages = len(hosts) * PAGES_A_HOST
    db, listing = folder / f"{pages}.db", folder / "urls.txt"
    urls = [f"http://{host}/still/{n}" for n in range(PAGES_A_HOST) for host in hosts]
    recrawl("run", urls[0], "--db", db, "--duration", "2s")
    listing.write_text("\n".join(urls))
    _, add_cpu = recrawl("add", listing, "--db", db)
    give_history(db, pages / options.pace, options.visits)
    return add_cpu, watch(db, options), watch(db, options, seconds=options.seconds / 5)


def watch(db: Path, options: argparse.Namespace, seconds: float | None = None) -> Figures:
    """Crawl until all is learnt and stored, and for `seconds` at least. Then kill the crawl."""
    settings = {"db": str(db), "budget": f"{options.pace}/s", "host_delay": 0.1, "duration": "2h"}
    command = [sys.executable, "-m", "benchmarks.watched_crawl", json.dumps(settings)]
    started, lines, steady = time.time(), [], []
    with subprocess.Popen(command, stdout=subprocess.PIPE) as crawl:
        try:
            for line in map(json.loads, crawl.stdout):
                lines.append(line)
                if line["planned"]:
                    steady.append(line)
                    over = line["time"] > steady[0]["time"] + (seconds or options.seconds)
                    if over and _has_stored_learning(db):
                        break
            status, status_cpu = max(recrawl("status", "--db", db) for _ in range(3))
            report = Path(f"/proc/{crawl.pid}/status").read_text()
        finally:
            crawl.terminate()
    first, last = steady[len(steady) // 5], steady[-1]
    requests = last["requests"] - first["requests"]
    assert last["errors"] <= last["requests"] / 20, "too many requests failed"
    return Figures(
        first_request=next(line["time"] for line in lines if line["requests"]) - started,
        first_plan=steady[0]["time"] - started,
        start_cpu=steady[0]["cpu"],
        memory=int(report.split("VmHWM:")[1].split()[0]) * 1024 / 1e6,
        stall=max(line["stall"] for line in lines if line["requests"]) * 1e3,
        collection=max(line["collection"] for line in lines if line["requests"]) * 1e3,
        status=status,
        status_cpu=status_cpu,
        visit_cpu=(last["cpu"] - first["cpu"]) / requests * 1e6,
        pace=requests / (last["time"] - first["time"]),
    )


def _has_stored_learning(db: Path) -> bool:
    with closing(sqlite3.connect(db)) as connection:
        return bool(connection.execute("SELECT count(digest) FROM learning").fetchone()[0])


def add_options(parser: argparse.ArgumentParser, *, hosts: int, visits: int) -> None:
    parser.add_argument("--hosts", type=int, default=hosts, help="of 100 pages each")
    parser.add_argument("--visits", type=int, default=visits, help="in each page's history")
    parser.add_argument("--rules", type=int, default=20, help="in each host's robots.txt")
    parser.add_argument("--pace", type=float, default=278, help="requests a second")
    parser.add_argument("--seconds", type=float, default=150, help="of steady crawling")


def show(runs: dict[str, Figures]) -> None:
    print(" " * 32 + "".join(f"{name:>12}" for name in runs))
    for label, *values in zip(_LABELS, *runs.values(), strict=True):
        print(f"{label:32}" + "".join(f"{value:12,.1f}" for value in values))


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser, hosts=10_000, visits=10)
    options = parser.parse_args()
    hosts = addresses(options.hosts)
    with tempfile.TemporaryDirectory() as name, nginx(Path(name), hosts, rules=options.rules):
        small_add, small, small_again = measure(Path(name), hosts[: len(hosts) // 10], options)
        large_add, large, again = measure(Path(name), hosts, options)

    few, many = f"{len(hosts) * 10:,}", f"{len(hosts) * 100:,}"
    show({few: small, "restarted": small_again, many: large, " restarted": again})
    print(f"add took {small_add:.1f} s and {large_add:.1f} s of CPU time")
    targets = (
        ("memory (MB)", max(large.memory, again.memory), 1000),
        ("first request (s)", max(large.first_request, again.first_request), 20),
        ("all that was learnt, after a restart (s)", again.first_plan, 15),
        ("stall (ms)", max(large.stall, again.stall), 100),
        ("status (s)", max(large.status, again.status), 2),
        ("growth of CPU for a visit", large.visit_cpu / small.visit_cpu, 1.3),
        ("growth of CPU for adding a page", large_add / small_add / 10, 1.3),
    )
    met = [judge(f"{what} {got:.2f} (at most {most})", got <= most) for what, got, most in targets]
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
