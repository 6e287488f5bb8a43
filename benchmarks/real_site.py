"""Crawl a real site while it is edited: nginx on loopback, serving Python's documentation.

What the crawler reports is checked against the edits, and what it sent against nginx's own log.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from benchmarks.mock_crawl import COMMAND, judge
from benchmarks.nginx import PAGES, free_port

BUDGET, HOST_DELAY, MAX_INTERVAL = 25, 0.01, 45
EDITS = {  # what is replaced in the main content, and by what
    "one digit": (r"(>[^<>&]* )(\d)", lambda m: m[1] + str((int(m[2]) + 1) % 10)),
    "one word": (r"(>[^<>&]* )the ", r"\1any "),
    "a new paragraph": (r"</h1>", "</h1><p>This page is under review.</p>"),
    "a paragraph less": (r"<p>[A-Z][^<]+</p>", ""),
}
NON_EDITS = {  # what is replaced anywhere in the file
    "the footer": (r"Please donate\.", "Please give."),
    "a script's address": (r"doctools\.js", "doctools.js?v=9f8e7d"),
    "only the date": (r"\A", ""),
}


class Request(NamedTuple):
    start: float
    status: int
    path: str


def copy_site(root: Path) -> list[str]:
    paths = sorted(str(file.relative_to(PAGES.parent)) for file in PAGES.parent.rglob("*.html"))
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(PAGES.parent / path, root / path)
    return paths


def start_nginx(folder: Path, host: str) -> "subprocess.Popen[bytes]":
    program = shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin")
    if not program or not PAGES.is_dir():
        sys.exit("install Debian's nginx-light and python3.11-doc first")
    uses = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        f"""daemon off; master_process off; pid nginx.pid; events {{}}
        http {{ default_type text/html; {" ".join(f"{use}_temp_path {use};" for use in uses)}
            log_format timed '$msec $request_time $status $uri'; access_log access.log timed;
            server {{ listen {host}; root {folder / "site"}; }} }}"""
    )
    return subprocess.Popen([program, "-p", str(folder), "-e", "error.log", "-c", "nginx.conf"])


def read_log(folder: Path) -> list[Request]:
    log = folder / "access.log"
    lines = log.read_text().split("\n")[:-1] if log.exists() else []
    rows = map(str.split, lines)
    return sorted(
        Request(float(a) - float(b), int(status), path[1:]) for a, b, status, path in rows
    )


def rewrite(file: Path, kind: str) -> bool:
    old = file.read_text()
    if kind in EDITS:
        start, end = old.index('role="main"'), old.index('class="sphinxsidebar"')
        content, done = re.subn(*EDITS[kind], old[start:end], count=1)
        new = old[:start] + content + old[end:]
    else:
        new, done = re.subn(*NON_EDITS[kind], old, count=1)
    if done:
        file.with_suffix(".new").write_text(new)
        file.with_suffix(".new").replace(file)
    return bool(done)


def edit_site(root: Path, paths: list[str], each: int, seconds: float) -> dict[str, str]:
    waiting = random.Random(0).sample(paths, len(paths))
    kinds, done = [*EDITS, *NON_EDITS] * each, {}
    for kind in kinds:
        while not rewrite(root / (path := waiting.pop()), kind):
            pass
        done[path] = kind
        time.sleep(seconds / len(kinds))
    return done


def check(log: list[Request], feed: list[dict[str, str]], touched: dict[str, str]) -> bool:
    edited = Counter(path for path, kind in touched.items() if kind in EDITS)
    events = Counter(e["url"].split("/", 3)[3] for e in feed if e["kind"] != "added")
    seen, paid = {"robots.txt"}, []
    for request in log:
        if request.path in seen and request.path != "robots.txt":
            paid.append(request)
        seen.add(request.path)
    still = [request.status for request in paid if request.path not in touched]
    share = still.count(304) / len(still)
    gap = min(later.start - earlier.start for earlier, later in pairwise(log))
    ahead = max(n - BUDGET * (request.start - log[0].start) for n, request in enumerate(paid, 1))
    pace = (len(paid) - 1) / (paid[-1].start - paid[0].start)
    return all(
        [
            judge(f"{(events & edited).total()} of {len(edited)} edits reported", edited <= events),
            judge(
                f"{(events - edited).total()} other events, with {len(touched) - len(edited)} files"
                f" rewritten outside their content and {len(seen) - 1 - len(touched)} left alone",
                events <= edited,
            ),
            # The rest are probes and audits, which are unconditional on purpose.
            judge(f"{share:.1%} of {len(still)} revisits to those cost a 304", share >= 0.85),
            judge(
                f"Least gap {gap * 1000:.0f} ms, host delay {HOST_DELAY * 1000:.0f} ms",
                gap >= HOST_DELAY - 0.001,  # the log counts whole milliseconds
            ),
            judge(
                f"{pace:.2f} requests/s of {BUDGET}, at most {max(ahead, 0):.0f} ahead",
                ahead <= 1 and pace <= 1.01 * BUDGET,
            ),
        ]
    )


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int, default=10, help="files for each kind of edit")
    each, host = parser.parse_args().edits, f"127.0.0.1:{free_port()}"
    own = {k: v for k, v in os.environ.items() if not k.startswith("RECRAWL_")}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths = copy_site(folder / "site")
        (folder / "urls.txt").write_text("".join(f"http://{host}/{path}\n" for path in paths))
        flags = f"--budget {BUDGET}/s --host-delay {HOST_DELAY}s --max-interval {MAX_INTERVAL}s"
        where = {"cwd": folder, "env": own | {"no_proxy": "127.0.0.1"}}
        with (
            start_nginx(folder, host) as server,
            subprocess.Popen(
                [*COMMAND, "run", "urls.txt", *flags.split(), "--duration", "10m"], **where
            ) as crawler,
        ):
            try:
                while len({request.path for request in read_log(folder)}) <= len(paths):
                    if crawler.poll() is not None:
                        sys.exit("the crawl ended before every page had a copy")
                    time.sleep(1)
                touched = edit_site(folder / "site", paths, each, 30)
                time.sleep(MAX_INTERVAL + 15)
            finally:
                crawler.terminate()
                crawler.wait()
                server.terminate()
        feed = subprocess.check_output([*COMMAND, "changes"], **where).splitlines()
        return check(read_log(folder), [json.loads(line) for line in feed], touched)


if __name__ == "__main__":
    sys.exit(not main())
