"""True freshness over real HTTP: a Scrapy spider that recrawl schedules, against two others.

300 Poisson pages on 10 hosts (mean 0.04/s, spread 2) are crawled at 20 requests a second, by
`recrawl run`, by the spider with the add-on, and by the same spider going round in turn. Each has
its own mock with the same changes, and they run at the same time. The first four cycles are left
out. The spider that goes round spends nothing on probes.
"""

import argparse
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path

from benchmarks.mock_crawl import Crawl, crawl, crawled_by, judge, output_of

PAGES, BUDGET = 300, 20
WARMUP = 4 * PAGES / BUDGET
MOST_BEHIND = 0.02

SPIDER = f"""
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
            await asyncio.sleep(began + number / {BUDGET} - time.monotonic())
            yield scrapy.Request(url, dont_filter=True)

    def parse(self, response):
        yield {{"title": response.css("title::text").get()}}
"""
ADDON = {
    "ADDONS": {"scheduler.scrapy.Addon": 0},
    "RECRAWL_OPTIONS": {"budget": f"{BUDGET}/s", "host_delay": 0},
}


def crawled(way: str, world: str, duration: float) -> AbstractContextManager[Crawl]:
    if way == "run":
        return crawl(world, f"--budget {BUDGET}/s", duration)
    command = [sys.executable, "-m", "scrapy", "runspider", "titles.py", "-L", "WARNING"]
    command += ["-s", f"CLOSESPIDER_TIMEOUT={duration}"]
    command += ["-s", "TELNETCONSOLE_ENABLED=0", "-s", "REMOTE_CONTROL_ENABLED=0"]
    if way == "in turn":
        command += ["-a", "in_turn=yes"]
    else:
        command += [f"--set={name}={json.dumps(value)}" for name, value in ADDON.items()]

    def run_spider(folder: Path) -> None:
        (folder / "titles.py").write_text(SPIDER)
        output_of(command, folder)

    return crawled_by(run_spider, world, duration)


def measure(way: str, duration: float, seed: int) -> tuple[float, float]:
    """Freshness and pace, over a stretch of the mock's time that is the same for all."""
    world = f"--pages {PAGES} --hosts 10 --mean-rate 0.04/s --spread 2 --seed {seed}"
    with crawled(way, world, duration) as done:
        freshness = done.truth(WARMUP, duration)["freshness"]
        if way != "in turn":
            found = json.loads(done.recrawl(f"status --json --since {duration - WARMUP}s"))
            shown = "{measured:.3f} ({low:.3f} to {high:.3f})".format(**found["freshness"])
            print(f"seed {seed}, {way}: true {freshness:.3f}, measured by probes {shown}")
    requests = sum(WARMUP <= float(row["elapsed_s"]) < duration for row in done.log)
    return freshness, requests / (duration - WARMUP)


def check(duration: float, seed: int) -> bool:
    with ThreadPoolExecutor() as pool:
        ways = pool.map(lambda way: measure(way, duration, seed), ("run", "add-on", "in turn"))
    (run, _), (addon, pace), (in_turn, _) = figures = list(ways)
    return judge(
        f"seed {seed}: run {run:.3f}, add-on {addon:.3f}, in turn {in_turn:.3f}, at "
        f"{', '.join(f'{rate:.2f}' for _, rate in figures)} requests a second",
        addon >= run - MOST_BEHIND and addon > in_turn and pace <= 1.01 * BUDGET,
    )


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", type=float, default=240, help="in seconds, for each seed")
    parser.add_argument("--seed", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    results = [check(options.duration, seed) for seed in options.seed]
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())
