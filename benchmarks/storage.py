"""The store alone: CPU time to add, load and write, at two sizes of crawl.

python -m benchmarks.storage [--pages 100000 1000000] [--postgres]
"""

import argparse
import os
import random
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack

from sqlalchemy import text

from store.database import Database, open_database
from store.pages import add_pages
from store.rows import Copy, NewPage, Version, VisitRecord
from store.run import loading
from store.run.evidence import evidence_chunks
from store.run.writer import Writer

NOW = time.time()
HISTORY = 5
PAGES_A_HOST = 100
VISITS_A_BATCH = 200
HEADERS = '[["content-type", "text/html; charset=utf-8"], ["server", "nginx"]]' * 4


def cpu(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def new_pages(count: int) -> Iterator[NewPage]:
    """Grouped by host, as `recrawl add` hands them over."""
    for number in range(count):
        host = f"host{number // PAGES_A_HOST}.example"
        yield NewPage(f"https://{host}/articles/{number}.html", host)


def give_history(db: Database) -> None:
    with db.write() as connection:
        connection.execute(
            text(
                "UPDATE copies SET state = 'ok', etag = :hash, seen_hash = :hash, version = 1, "
                "fingerprint = :hash, rules = 1, visits = :visits, checked_at = :now, "
                "changed_at = :now, rate = 0.1, interval = 0.1, next_visit = :now"
            ),
            {"hash": os.urandom(16), "visits": HISTORY, "now": NOW},
        )
        numbers = " UNION ALL ".join(f"SELECT {n + 1} AS n" for n in range(HISTORY))
        connection.execute(
            text(
                "INSERT INTO visits (arm, page_id, number, time, verdict, gap, status, probe) "
                "SELECT 0, id, n, :now + n, 'unchanged', 1.1, 304, false "
                f"FROM pages CROSS JOIN ({numbers}) AS numbers ORDER BY id, n"
            ),
            {"now": NOW},
        )


def page_of_words(draw: random.Random) -> bytes:
    """30 kB that compress about fivefold, as HTML does."""
    words = [f"<{draw.randbytes(draw.randint(2, 9)).hex()}>" for _ in range(300)]
    return " ".join(draw.choices(words, k=4000)).encode()[:30_000]


def write_cost(db: Database, page_ids: list[int], body: bytes | None) -> float:
    """CPU seconds for each visit, beside a thread that wants the GIL as an event loop would."""
    records = []
    for page_id in page_ids:
        key = os.urandom(16)
        copy = Copy("ok", None, key, None, key, key, 1, 2, HISTORY + 1, 1, 0, NOW, NOW)
        version = Version(key, body, "text/html", HEADERS) if body else None
        verdict, event = ("changed", "changed") if body else ("unchanged", None)
        facts = NOW, NOW, verdict, 1.1, None, 200, False
        records.append(VisitRecord(0, page_id, 1, copy, *facts, version, event))

    done = threading.Event()
    rival_time = []

    def rival() -> None:
        while not done.wait(0.0005):
            sum(range(20_000))
        rival_time.append(time.thread_time())

    def write() -> None:
        thread = threading.Thread(target=rival)
        thread.start()
        with Writer(db) as writer:
            for start in range(0, len(records), VISITS_A_BATCH):
                for record in records[start : start + VISITS_A_BATCH]:
                    writer.submit(record)
                writer.flush()
        done.set()
        thread.join()

    return (cpu(write) - rival_time[0]) / len(records)


def measure(target: str, count: int) -> dict[str, str]:
    draw = random.Random(1)
    with open_database(target, create=True) as db:
        add = cpu(lambda: add_pages(db, new_pages(count), NOW))
        give_history(db)
        copies = cpu(lambda: sum(map(len, loading.copy_rows(db, 0))))
        evidence = cpu(lambda: sum(len(part.time) for part in evidence_chunks(db, 0)))
        chosen = draw.sample(range(1, count + 1), 30_000)
        unchanged = write_cost(db, chosen[:20_000], None)
        changed = write_cost(db, chosen[20_000:], page_of_words(draw))
    return {
        "add, a page": f"{add / count * 1e6:.1f} µs",
        "load all copies": f"{copies:.2f} s",
        f"load {HISTORY} visits of each": f"{evidence:.2f} s",
        "write a 304, at random": f"{unchanged * 1e6:.0f} µs",
        "write a changed 30 kB page": f"{changed * 1e6:.0f} µs",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--postgres", action="store_true", help="the server's CPU is not counted")
    options = parser.parse_args()
    for count in options.pages:
        with ExitStack() as stack:
            if options.postgres:
                from tests.postgres import Server

                target = stack.enter_context(Server()).create_database()
            else:
                target = stack.enter_context(tempfile.TemporaryDirectory()) + "/crawl.db"
            print(f"{count:,} pages")
            for name, figure in measure(target, count).items():
                print(f"  {name:<30}{figure:>10}", flush=True)


if __name__ == "__main__":
    main()
