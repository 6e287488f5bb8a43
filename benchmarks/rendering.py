"""A crawl's memory over 500 renders, and the processes that are left afterwards."""

import argparse
import asyncio
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from statistics import mean

import psutil
from aiohttp import web
from aiohttp.test_utils import TestServer

from benchmarks.mock_crawl import judge
from scheduler import Crawler

_PAGES, _STEPS = 20, 10
_LEVEL = 1.1  # the most growth, from the second and third tenths to the last two, that is none
_SHELL = """<!doctype html><title>App</title><main></main><script type=module>
const rows = await (await fetch("/data")).json();
document.querySelector("main").innerHTML = rows.map((row) => `<p>${row}</p>`).join("");
</script>"""


async def measure(renders: int, folder: Path) -> bool:
    me, seen, done = psutil.Process(), set(), 0
    samples = [[] for _ in range(_STEPS)]

    async def serve(request: web.Request) -> web.Response:
        nonlocal done
        if request.path != "/data":
            return web.Response(text=_SHELL, content_type="text/html")
        # At the same point of every fifth render. PSS counts shared pages once.
        if done % 5 == 0 and done < renders:
            children, memory = me.children(recursive=True), 0
            seen.update(children)
            for child in children:
                with suppress(psutil.Error):
                    memory += child.memory_full_info().pss
            samples[done * _STEPS // renders].append((me.memory_info().rss / 1e6, memory / 1e6))
        done += 1
        if done > renders:
            crawler.stop()
        return web.json_response([f"Row {row} of the table." for row in range(200)])

    app = web.Application()
    app.router.add_get("/{path:.*}", serve)
    options = {"budget": "20/s", "host_delay": 0, "host_concurrency": 1, "timeout": 120}
    rules = [{"match": "*", "render": True}]
    async with (
        TestServer(app) as server,
        Crawler(folder / "a.db", rules=rules, **options) as crawler,
    ):
        await crawler.run([str(server.make_url(f"/{page}")) for page in range(_PAGES)])
        errors = (await crawler.status())["requests"]["errors"]

    print(f"{'renders':>8}{'recrawl MB':>12}{'browser MB':>12}")
    totals = []
    for step, taken in enumerate(samples, 1):
        own, browser = (mean(column) for column in zip(*taken, strict=True))
        totals.append(own + browser)
        print(f"{step * renders // _STEPS:>8}{own:>12.0f}{browser:>12.0f}")
    await asyncio.sleep(1)
    left = [p for p in seen if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]
    growth = sum(totals[-2:]) / sum(totals[1:3])
    print(f"{errors} failed visits; growth {growth:.3f}; {len(left)} of {len(seen)} processes left")
    return judge("memory is level, and no process is left", growth <= _LEVEL and not left)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--renders", type=int, default=500)
    with tempfile.TemporaryDirectory() as folder:
        return asyncio.run(measure(parser.parse_args().renders, Path(folder)))


if __name__ == "__main__":
    sys.exit(not main())
