"""True freshness over real HTTP: a Scrapy spider that recrawl schedules, against two others.

300 Poisson pages on 10 hosts (mean 0.04/s, spread 2) are crawled at 20 requests a second, by
`recrawl run`, by the spider with the add-on, and by the same spider going round in turn. Each has
its own mock with the same changes, and they run at the same time. The first four cycles are left
out. The spider that goes round spends nothing on probes.

The six processes need most of a core. On a busy machine, `--slower 4` plays the same worlds with
all times four times as long.
"""

import argparse
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path

from benchmarks.mock_crawl import Crawl, crawl, crawled_by, judge, output_of

PAGES, BUDGET = 300, 20
WARMUP, DURATION = 4 * PAGES / BUDGET, 16 * PAGES / BUDGET
MOST_BEHIND = 0.02

SPIDER = """
import asyncio, itertools, pathlib, time
import scrapy

class Titles(scrapy.Spider):
    name = "titles"
    start_urls = pathlib.Path("urls.txt").read_text().split()
    in_turn = False

    async def start(self):
        for url in self.start_urls:
            yield scrapy.Request(url, dont_filter=True)
        began = time.monotonic()
        for number, url in enumerate(itertools.cycle(self.start_urls if self.in_turn else ())):
            await asyncio.sleep(began + number / float(self.budget) - time.monotonic())
            yield scrapy.Request(url, dont_filter=True)

    def parse(self, response):
        yield {"title": response.css("title::text").get()}
"""


def crawled(way: str, seed: int, slower: float) -> AbstractContextManager[Crawl]:
    world = f"--pages {PAGES} --hosts 10 --mean-rate {0.04 / slower}/s --spread 2 --seed {seed}"
    budget, duration = BUDGET / slower, DURATION * slower
    if way == "run":
        return crawl(world, f"--budget {budget}/s", duration)
    command = [sys.executable, "-m", "scrapy", "runspider", "titles.py", "-L", "WARNING"]
    command += ["-s", f"CLOSESPIDER_TIMEOUT={duration}"]
    command += ["-s", "TELNETCONSOLE_ENABLED=0", "-s", "REMOTE_CONTROL_ENABLED=0"]
    if way == "in turn":
        command += ["-a", "in_turn=yes", "-a", f"budget={budget}"]
    else:
        command += ["-s", "ADDONS=" + json.dumps({"scheduler.scrapy.Addon": 0})]
        options = {"budget": f"{budget}/s", "host_delay": 0}
        command += ["-s", "RECRAWL_OPTIONS=" + json.dumps(options)]

    def run_spider(folder: Path) -> None:
        (folder / "titles.py").write_text(SPIDER)
        output_of(command, folder)

    return crawled_by(run_spider, world, duration)


def measure(way: str, seed: int, slower: float) -> tuple[float, float]:
    """Freshness and pace, over a stretch of the mock's time that is the same for all."""
    start, end = WARMUP * slower, DURATION * slower
    with crawled(way, seed, slower) as done:
        freshness = done.truth(start, end)["freshness"]
        if way != "in turn":
            found = json.loads(done.recrawl(f"status --json --since {end - start}s"))
            shown = "{measured:.3f} ({low:.3f} to {high:.3f})".format(**found["freshness"])
            print(f"seed {seed}, {way}: true {freshness:.3f}, measured by probes {shown}")
    requests = sum(start <= float(row["elapsed_s"]) < end for row in done.log)
    return freshness, requests / (end - start)


def check(seed: int, slower: float) -> bool:
    with ThreadPoolExecutor() as pool:
        ways = pool.map(lambda way: measure(way, seed, slower), ("run", "add-on", "in turn"))
    (run, _), (addon, pace), (in_turn, _) = figures = list(ways)
    return judge(
        f"seed {seed}: run {run:.3f}, add-on {addon:.3f}, in turn {in_turn:.3f}, at "
        f"{', '.join(f'{rate:.2f}' for _, rate in figures)} requests a second",
        addon >= run - MOST_BEHIND and addon > in_turn and pace <= 1.01 * BUDGET / slower,
    )


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slower", type=float, default=1, help="stretches all times by this")
    parser.add_argument("--seed", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    results = [check(seed, options.slower) for seed in options.seed]
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())
