"""False alarms and caught edits on pairs of consecutive polls of real pages, served over HTTP.

ARCHIVE is a tar file with `index.json`, which gives each pair's number, document and label, and
`N-before.html` and `N-after.html` for each. Sites are sorted by name; the detector was developed on
the first, third and so on, and the others are held out.
"""

import argparse
import asyncio
import json
import re
import sys
import tarfile
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from aiohttp import web

from benchmarks.mock_crawl import judge
from benchmarks.nginx import addresses
from scheduler import Crawler
from scheduler.content.head import forwarding_target
from scheduler.content.reading import CompareRules, read
from scheduler.content.rereading.reread import read_and_sketch, reread

_MOST_ALARMS, _LEAST_CAUGHT = 0.035, 0.97
_REFRESH = re.compile(rb"""(?i)http-equiv(?=\s*=\s*["']?refresh)""")
_HTML = "text/html; charset=utf-8"
_ROUNDS_AFTER = 6  # enough for a reply that is held back as suspect to be believed


class Pair(NamedTuple):
    number: int
    site: str
    changed: bool
    polls: tuple[bytes, bytes]


def load(archive: Path) -> list[Pair]:
    with tarfile.open(archive) as tar:
        files = {Path(m.name).name: tar.extractfile(m).read() for m in tar if m.isfile()}
    # Real pages forward to real hosts, and the crawler would follow them there.
    files = {name: _REFRESH.sub(b"data-equiv", body) for name, body in files.items()}
    for name, body in files.items():
        if forwarding_target(body, {"Content-Type": "text/html"}, "http://127.0.0.1/"):
            sys.exit(f"{name} would lead the crawler away from loopback")
    return [
        Pair(
            each["pair"],
            each["document"].partition("/")[0],
            each["label"] == "changed",
            (files[f"{each['pair']}-before.html"], files[f"{each['pair']}-after.html"]),
        )
        for each in json.loads(files["index.json"])["pairs"]
    ]


async def reported(pairs: list[Pair], *, together: bool) -> set[int]:
    """Crawl each pair's first poll, swap in the second, and give the pairs with a change."""
    keys = [pair.site if together else pair.number for pair in pairs]
    hosts = dict(zip(dict.fromkeys(keys), addresses(len(set(keys))), strict=True))
    urls = {f"http://{hosts[key]}/{p.number}": p for key, p in zip(keys, pairs, strict=True)}
    poll, hits = 0, Counter()

    async def answer(request: web.BaseRequest) -> web.Response:
        if (pair := urls.get(str(request.url))) is None:
            return web.Response(status=404)
        hits[pair.number] += 1
        headers = {"ETag": f'"{poll}"', "Content-Type": _HTML}
        if request.headers.get("If-None-Match") == headers["ETag"]:
            return web.Response(status=304, headers=headers)
        return web.Response(body=pair.polls[poll], headers=headers)

    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    for host in hosts.values():
        address, port = host.split(":")
        await web.TCPSite(runner, address, int(port)).start()
    options = {"budget": "200/s", "policy": "uniform", "host_delay": 0, "seed": 1}
    with tempfile.TemporaryDirectory() as folder:
        async with Crawler(f"{folder}/crawl.db", **options) as crawler:
            await crawler.add(list(urls))
            for poll in (0, 1):
                hits.clear()
                wanted = _ROUNDS_AFTER if poll else 2
                run = asyncio.create_task(crawler.run(duration="20m"))
                # A page's next request shows that its visit has ended, and is not lost by the stop.
                while len(hits) < len(pairs) or min(hits.values()) < wanted:
                    if run.done():
                        sys.exit(f"the crawl ended before it had seen every page: {run.result()}")
                    await asyncio.sleep(0.2)
                crawler.stop()
                await run
            changes = [change async for change in crawler.changes()]
    await runner.cleanup()
    return {urls[change.url].number for change in changes if change.kind == "changed"}


def report(name: str, pairs: list[Pair], found: set[int]) -> tuple[float, float]:
    same, changed = ({p.number for p in pairs if p.changed == label} for label in (False, True))
    alarms, missed = sorted(same & found), sorted(changed - found)
    shares = len(alarms) / len(same), 1 - len(missed) / len(changed)
    print(f"  {name}: alarms on {len(alarms)} of {len(same)} ({shares[0]:.1%}): {alarms}")
    print(f"  {name}: missed {len(missed)} of {len(changed)} ({1 - shares[1]:.1%}): {missed}")
    return shares


def check_sketches(pairs: list[Pair]) -> bool:
    """Read each later poll by the sketch of the earlier one, and check it by a full reading."""
    rules, short, wrong, seconds = CompareRules(), Counter(), [], Counter()
    for pair in pairs:
        _, sketch = read_and_sketch(pair.polls[0], _HTML, rules)
        began = time.process_time()
        if sketch and (result := reread(sketch, *pair.polls, _HTML, rules)):
            reread_at = time.process_time()
            if result[0][:4] != read(pair.polls[1], _HTML, rules)[:4]:
                wrong.append(pair.number)
            seconds.update(short=reread_at - began, full=time.process_time() - reread_at)
            short[pair.changed] += 1
    for label, changed in (("same", False), ("changed", True)):
        count = sum(pair.changed == changed for pair in pairs)
        print(f'Read by a sketch: {short[changed]} of {count} "{label}" pairs')
    print(f"  in {seconds['short'] / seconds['full']:.0%} of the time of their full readings")
    return judge(f"results unlike a full reading's: {wrong}", not wrong)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path, metavar="ARCHIVE")
    parser.add_argument("--development", action="store_true", help="leave out the held-out sites")
    options = parser.parse_args()
    pairs = load(options.archive)
    seen = sorted({pair.site for pair in pairs}, key=str.lower)[::2]
    development = [pair for pair in pairs if pair.site in seen]
    pairs = development if options.development else pairs
    passed = check_sketches(pairs)
    for way, together in (("A host for each site", True), ("A host for each pair", False)):
        print(way)
        found = asyncio.run(reported(pairs, together=together))
        if not options.development:
            report("development", development, found)
            report("held out", [pair for pair in pairs if pair.site not in seen], found)
        alarms, caught = report("all", pairs, found)
        passed &= judge(f"alarms {alarms:.1%} (at most {_MOST_ALARMS:.1%})", alarms <= _MOST_ALARMS)
        passed &= judge(
            f"caught {caught:.1%} (at least {_LEAST_CAUGHT:.0%})", caught >= _LEAST_CAUGHT
        )
    return passed


if __name__ == "__main__":
    sys.exit(not main())
