"""A running crawl of ten million pages on one machine: its memory, its restart and `status`.

It is no part of `make bench`. The database is built in FOLDER, and used again if it is there.
"""

import argparse
import sqlite3
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.million import COPIED, PAGES_A_HOST, add_options, add_visits, recrawl, show, watch
from benchmarks.mock_crawl import judge
from benchmarks.nginx import addresses, free_port, nginx

_HOSTS_A_SERVER = 5000
_NOTES = '{"etag":3,"last_modified":3,"tests":2}'


def build(db: Path, hosts: list[str], options: argparse.Namespace) -> None:
    """One page is really crawled. SQL makes the others like it, far sooner than `add`.

    One in a hundred is gone, since a plan takes more memory once it has to leave pages out.
    """
    partial = db.with_suffix(".partial")
    partial.unlink(missing_ok=True)
    recrawl("run", f"http://{hosts[0]}/still/0", "--db", partial, "--duration", "2s")
    cycle, count = len(hosts) * PAGES_A_HOST / options.pace, len(hosts)
    with closing(sqlite3.connect(partial, isolation_level=None)) as connection:
        connection.executescript("""
            PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -2000000;
            BEGIN;
        """)
        connection.executemany(
            "INSERT INTO hosts (name, notes) VALUES (?, ?)", [(one, _NOTES) for one in hosts[1:]]
        )
        connection.executescript(f"""
            WITH RECURSIVE paths(n) AS
                (SELECT 0 UNION ALL SELECT n + 1 FROM paths WHERE n + 1 < {PAGES_A_HOST})
            INSERT OR IGNORE INTO pages (id, url, host_id, weight, private_ok, added_at, revision)
                SELECT n * {count} + id, 'http://' || name || '/still/' || n, id, 1, 1, 0, 1
                FROM paths CROSS JOIN hosts;
            INSERT OR REPLACE INTO copies
                    (arm, page_id, tracked, {COPIED}, visits, interval, checked_at)
                SELECT 0, pages.id, 1, {COPIED}, {options.visits + 1}, {cycle},
                    {time.time()} - {cycle} * (pages.id * 7919 % 10007) / 10007
                FROM (SELECT * FROM copies LIMIT 1) CROSS JOIN pages NOT INDEXED;
            INSERT OR IGNORE INTO versions (arm, page_id, number, time, body_hash, content_type,
                    headers)
                SELECT 0, pages.id, 1, time, body_hash, content_type, '[]'
                FROM (SELECT * FROM versions LIMIT 1) CROSS JOIN pages NOT INDEXED;
            UPDATE copies SET state = 'gone', next_visit = 4e9 WHERE page_id % 101 = 0;
        """)
        add_visits(connection, cycle, options.visits)
    partial.rename(db)


def port_of(db: Path) -> int:
    with closing(sqlite3.connect(db)) as connection:
        return int(connection.execute("SELECT name FROM hosts").fetchone()[0].split(":")[1])


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    add_options(parser, hosts=100_000, visits=4)
    parser.add_argument(
        "--starts", type=int, default=2, help="of the crawl; only the first ever has to relearn"
    )
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    db = options.folder / f"{options.hosts * PAGES_A_HOST}.db"
    hosts = addresses(options.hosts, port_of(db) if db.exists() else free_port())
    with ExitStack() as stack:
        for first in range(0, len(hosts), _HOSTS_A_SERVER):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            served = hosts[first : first + _HOSTS_A_SERVER]
            stack.enter_context(nginx(folder, served, rules=options.rules))
        if not db.exists():
            build(db, hosts, options)
        runs = {f"start {n + 1}": watch(db, options) for n in range(options.starts)}
    show(runs)
    met = []
    for name, run in runs.items():
        for what, got, most in (("memory (MB)", run.memory, 6000), ("status (s)", run.status, 3)):
            met.append(judge(f"{name}: {what} {got:.2f} (at most {most})", got <= most))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
