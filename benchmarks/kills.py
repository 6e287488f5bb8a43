"""Kills a crawl a thousand times, and holds the feed, the delays and the budget against the server.

Each life is a fork of this process, which has done its imports; every third runs with `--once`.
Most are killed within a quarter of a second of their first request, and the rest while starting.
"""

import argparse
import asyncio
import gc
import logging
import multiprocessing
import os
import random
import socket
import sys
import tempfile
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import Any

from aiohttp import web

from scheduler import Change, Crawler
from scheduler.results.changes import read_changes
from store.database import open_database

DELAYS = (2.5, 0.3, 0.0)  # each host's Crawl-delay
PAGES = 3  # on each host
BUDGET = 15.0
EDITED_EVERY = 2.0

fork = multiprocessing.get_context("fork")


def text(path: str, edition: int) -> str:
    word = "".join("abcdefghij"[int(digit)] for digit in str(edition))
    return f"The page at {path} is long enough to be one, and is in the edition named {word}."


def serve(listeners: list[socket.socket], log: Path, requests: Any, edition: Any) -> None:
    hosts = [listener.getsockname()[1] for listener in listeners]

    async def answer(request: web.BaseRequest) -> web.Response:
        host = hosts.index(request.url.port)
        print(time.time(), host, file=lines, flush=True)
        requests.value += 1
        if request.path == "/robots.txt":
            return web.Response(text=f"User-agent: *\nCrawl-delay: {DELAYS[host]}\n")
        return web.Response(text=text(request.path, edition.value))

    async def listen() -> None:
        await (runner := web.ServerRunner(web.Server(answer))).setup()
        for listener in listeners:
            await web.SockSite(runner, listener).start()
        await asyncio.Event().wait()

    logging.disable()  # of connections that were cut
    with log.open("w") as lines:
        asyncio.run(listen())


def live(db: str, urls: list[str], once: bool) -> None:
    async def crawl() -> None:
        async with Crawler(db, budget=f"{BUDGET}/s", host_delay=0) as crawler:
            await crawler.run(urls, once=once)

    logging.disable(logging.WARNING)
    asyncio.run(crawl())


def feed(db: str, after: int) -> list[Change]:
    changes: list[Change] = []
    with open_database(db, create=False) as database:
        while more := read_changes(database, after=after + len(changes)):
            changes += more
    return changes


async def stale_pages(db: str, urls: list[str], changes: list[Change], edition: int) -> int:
    """Those for which the latest event does not lead to what the server has."""
    latest = {change.url: change.version for change in changes}
    async with Crawler(db) as crawler:
        bodies = [(await crawler.body(url, version=latest[url])).decode() for url in urls]
    return sum(
        b != text(url[url.rindex("/") :], edition) for url, b in zip(urls, bodies, strict=True)
    )


async def check_all(db: str) -> None:
    async with Crawler(db) as crawler:
        await crawler.check(all=True)


def kill_loop(db: str, kills: int, seed: int, requests: Any, edition: Any) -> list[Change]:
    """Gives the events as a reader saw them, just before each kill."""
    draws, seen, began, killed = random.Random(seed), list[Change](), time.time(), 0
    while killed < kills:
        edition.value = int((time.time() - began) / EDITED_EVERY)
        life = fork.Process(target=live, args=(db, [], draws.random() < 1 / 3))
        before, waits = requests.value, draws.random() < 0.8
        life.start()
        while waits and requests.value == before and life.is_alive():
            time.sleep(0.002)
        time.sleep(draws.uniform(0, 0.25) * draws.random())
        seen += feed(db, len(seen))
        life.kill()
        life.join()
        if life.exitcode and life.exitcode > 0:
            sys.exit("a run failed")
        killed += life.exitcode != 0
        print(f"{killed} kills", end="\r", file=sys.stderr)
    return seen


def measure(folder: Path, kills: int, seed: int) -> dict[str, int]:
    """Counts of what went wrong."""
    db, log = str(folder / "recrawl.db"), folder / "log"
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in DELAYS]
    ports = [listener.getsockname()[1] for listener in listeners]
    urls = [f"http://127.0.0.1:{port}/{page}" for port in ports for page in range(PAGES)]
    requests, edition = fork.RawValue("q"), fork.RawValue("q")
    server = fork.Process(target=serve, args=(listeners, log, requests, edition), daemon=True)
    server.start()
    try:
        began = time.time()
        live(db, urls, once=True)  # here, so that the forks find every cache warm
        free = requests.value
        gc.freeze()  # or each fork's collector would copy all of this process's memory
        seen = kill_loop(db, kills, seed, requests, edition)
        until_check = requests.value
        asyncio.run(check_all(db))
    finally:
        server.kill()
    changes, versions = feed(db, 0), Counter[str]()
    hits = [(float(at), int(host)) for at, host in map(str.split, log.read_text().splitlines())]
    skipped = 0
    for change in changes:
        skipped += change.version != versions[change.url] + 1
        versions[change.url] = change.version or 0
    breaches = 0
    for host, delay in enumerate(DELAYS):
        gaps = [b - a for a, b in pairwise(at for at, asked in hits if asked == host)]
        breaches += sum(gap < delay for gap in gaps)
        print(f"Crawl-delay {delay}: {len(gaps) + 1:,} requests, least gap {min(gaps):.3f} s")
    paid = [at - began for at, _ in hits[free:until_check]]
    print(f"{len(changes):,} events; {len(paid):,} paid requests in {paid[-1]:.0f} s")
    return {
        "events lost after a reader saw them": len(set(seen) - set(changes)),
        "versions without an event": skipped,
        "pages that the feed leaves stale": asyncio.run(
            stale_pages(db, urls, changes, edition.value)
        ),
        "delays breached": breaches,
        "requests ahead of the budget": sum(n > BUDGET * at for n, at in enumerate(paid, 1)),
    }


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="for the moments of the kills")
    options = parser.parse_args()
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):  # each life would load them, and has no TLS
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory() as folder:
        faults = measure(Path(folder), options.kills, options.seed)
    for name, count in faults.items():
        print(f"{name}: {count}")
    return not any(faults.values())


if __name__ == "__main__":
    sys.exit(not main())
