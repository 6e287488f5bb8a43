"""The connections that a polite crawl opens over HTTPS, as its server counts them.

Each host has 100 pages, and closes a connection that has idled for five seconds, as Apache does.
After the first pass the copies are given random ages, so that the plan is not in the hosts' order.
"""

import argparse
import asyncio
import logging
import os
import socket
import sqlite3
import ssl
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch
from weakref import WeakSet

import trustme
from aiohttp import web

from benchmarks.rows_simulated import MOST_CONNECTIONS, PAGES_A_HOST
from scheduler import Crawler
from scheduler.core import rows

HOST_DELAY = 1.0  # the default


class Hit(NamedTuple):
    time: float
    port: int
    is_page: bool
    new_connection: bool


async def serve(hosts: int, folder: Path, log: list[Hit]) -> tuple[web.ServerRunner, list[str]]:
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(str(folder / "ca.pem"))
    os.environ["SSL_CERT_FILE"] = str(folder / "ca.pem")
    connections: WeakSet[object] = WeakSet()

    async def answer(request: web.BaseRequest) -> web.Response:
        is_page, is_new = request.path.startswith("/page/"), request.task not in connections
        log.append(Hit(time.monotonic(), request.url.port or 0, is_page, is_new))
        connections.add(request.task)
        return web.Response(text=f"The page at {request.path}", status=200 if is_page else 404)

    runner, urls = web.ServerRunner(web.Server(answer, keepalive_timeout=5)), []
    await runner.setup()
    for _ in range(hosts):
        listener = socket.create_server(("127.0.0.1", 0))
        await web.SockSite(runner, listener, ssl_context=context).start()
        port = listener.getsockname()[1]
        urls += [f"https://127.0.0.1:{port}/page/{page}" for page in range(PAGES_A_HOST)]
    return runner, urls


async def steady_run(db: Path, pace: float, seconds: float, log: list[Hit], label: str) -> bool:
    with closing(sqlite3.connect(db)) as connection, connection:
        [[pages]] = connection.execute("SELECT count(*) FROM copies")
        connection.execute(
            "UPDATE copies SET checked_at = ? - abs(random() % 1000000) * ?",
            (time.time(), pages / pace / 1e6),
        )
    log.clear()
    began = time.monotonic()
    async with Crawler(db, budget=f"{pace}/s", host_delay=HOST_DELAY) as crawler:
        await crawler.run(duration=seconds)
    by_host = defaultdict(list)
    for hit in log:
        by_host[hit.port].append(hit.time)
    least_gap = min(b - a for times in by_host.values() for a, b in pairwise(times))
    visits, opened = sum(hit.is_page for hit in log), sum(hit.new_connection for hit in log)
    ahead = sum(n > 1 + pace * (hit.time - began) for n, hit in enumerate(log, 1))
    print(
        f"{label}: {opened} connections for {visits} visits ({opened / visits:.2f}); "
        f"{len(log) / seconds / pace:.1%} of the budget spent, {ahead} requests ahead of it; "
        f"least gap on a host {least_gap:.3f} s",
        flush=True,
    )
    return opened <= MOST_CONNECTIONS * visits and least_gap >= HOST_DELAY and not ahead


async def measure(folder: Path, hosts: int, pace: float, seconds: float) -> bool:
    log: list[Hit] = []
    runner, urls = await serve(hosts, folder, log)
    db = folder / "recrawl.db"
    try:
        async with Crawler(db, host_delay=0, max_rate="2000/s", host_concurrency=1) as crawler:
            await crawler.run(urls, once=True)
        passed = await steady_run(db, pace, seconds, log, "in rows")
        with patch.object(rows, "LONGEST_ROW", 1):
            await steady_run(db, pace, seconds / 4, log, "without rows")
    finally:
        await runner.cleanup()
    return passed


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=100)
    parser.add_argument("--pace", type=float, default=5.0, help="requests a second")
    parser.add_argument("--seconds", type=float, default=240.0)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        return asyncio.run(measure(Path(folder), options.hosts, options.pace, options.seconds))


if __name__ == "__main__":
    sys.exit(not main())
