"""Record a release: `python -m tests.releases.record`, at its commit. It needs PostgreSQL.

This crawls the pages of `web.py` for about half a minute, and writes to `recorded/<version>/`:

    sqlite.sql.xz, postgresql.sql.xz     the crawl's database, of each kind
    sqlite.json.xz, postgresql.json.xz   what the release printed about it, and when
    interface.txt                        all that a program could rely on, one fact a line

Commit the folder and never edit it. The tests beside this file find it by themselves. First teach
`web.py` and `make_crawl` any new kind of stored state, and `interface.py` any new output.
"""

import asyncio
import json
import lzma
import os
import re
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import chdir, closing
from pathlib import Path

from scheduler import Crawler
from tests.postgres import Server
from tests.releases import interface, stored, web
from tests.releases.driving import in_background, printed, wait_for

DB = "crawl.db"


async def crawl_through_the_stages(site):
    options = {"budget": "80/s", "policy": "uniform", "probe_share": 0.15, "keep_visits": 12}
    async with Crawler(DB, host_delay=0, webhook=f"{site.url}/hook", **options) as crawler:
        await crawler.add(web.PAGES, weight=2)
        await crawler.add(
            sitemaps=[f"{web.NEWS}/sitemap.xml", f"{web.NEWS}/missing.xml"],
            feeds=[f"{web.NEWS}/feed.xml"],
            sites=[f"{web.WIKI}/"],
        )
        run = asyncio.create_task(crawler.run())
        for site.stage in range(web.LAST_STAGE + 1):
            site.receiving = site.stage < web.LAST_STAGE - 1  # which leaves events unsent
            await asyncio.sleep(4)
        crawler.stop()
        await run


def make_crawl(site):
    asyncio.run(crawl_through_the_stages(site))
    printed("remove", web.REMOVED, "--db", DB)
    policies = ("--policy", "uniform,proportional", "--budget", "30/s", "--duration", "3s")
    printed("ab", *web.TRIAL_PAGES, *policies, "--db", DB)
    before = site.hits.total()
    with in_background(*stored.UNFINISHED_TEST, "--db", DB):
        wait_for(lambda: site.hits.total() > before + 100)
    # Only a slow budget has a reserve.
    printed("run", "--budget", "600/hour", "--duration", "1s", "--db", DB)


def save(folder, kind, target, dump):
    printed("add", web.NEW, "--db", target)
    answers = {question: stored.answer(question, target) for question in stored.questions(target)}
    said = json.dumps({"time": time.time(), "answers": answers}, indent=1)
    for name, text in ((f"{kind}.sql.xz", dump()), (f"{kind}.json.xz", said)):
        (folder / name).write_bytes(lzma.compress(text.encode()))


def dump_sqlite():
    with closing(sqlite3.connect(DB)) as connection:
        return "\n".join(["PRAGMA journal_mode=WAL;", *connection.iterdump()])


def dump_postgresql(server, url):
    command = [server.programs / "pg_dump", "--no-owner", "--no-privileges", "--inserts", url]
    dump = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return re.sub(r"(?m)^(\\(un)?restrict |--|SET ).*\n", "", dump)


def main():
    for name in list(os.environ):
        if name.startswith("RECRAWL_") or name.lower().endswith("_proxy"):
            del os.environ[name]
    version = printed("--version").decode().split()[-1]
    if (stored.RECORDED / version).exists():
        raise SystemExit(f"{version} is recorded already; raise the version first")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), web.Web(stage=0) as site:
        os.environ.update(site.environment)
        (folder := Path("recorded")).mkdir()
        make_crawl(site)
        with Server() as server:
            url = server.create_database()
            printed("db", "copy", DB, url)
            printed("run", "--duration", "2s", "--db", url)  # for the tables that workers share
            save(folder, "postgresql", url, lambda: dump_postgresql(server, url))
        save(folder, "sqlite", DB, dump_sqlite)
        shutil.copytree(folder, stored.RECORDED / version)
    interface.record(version)


if __name__ == "__main__":
    main()
