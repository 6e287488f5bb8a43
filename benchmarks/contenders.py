"""One contender of `visit_cost`, in a process of its own: NAME URL_FILE SECONDS SITE.

Each keeps 50 requests in flight, and prints its CPU time for a request after a warm-up.
"""

import asyncio
import itertools
import json
import sys
import time
from functools import partial
from pathlib import Path

from benchmarks.nginx import edit

IN_FLIGHT = 50
_WARM_UP = 2.0
# Pages are tested for noise in the first rounds, and again after eight changes in a row. From the
# sixth round on, each new version also pushes an old one out.
_FIRST_ROUND, _LAST_ROUND_IF_CHANGING = 5, 7
# Counted in requests and not in time, so that under any load a page is new at each visit, and yet
# the same when it is fetched again at once. Otherwise its words would be learnt as noise.
_REQUESTS_TO_AN_EDIT = 250


class Meter:
    def __init__(self, seconds: float) -> None:
        self._seconds, self.warm_up = seconds, _WARM_UP
        self._first: float | None = None
        self._start: tuple[float, float, int] | None = None
        self._count = 0
        self.result: dict[str, float] = {}

    def tick(self) -> None:
        self._count += 1
        self.note(self._count)

    def note(self, requests: int, *, last: bool = False) -> None:
        now = time.monotonic()
        self._first = self._first or now
        if self._start is None:
            if now >= self._first + self.warm_up:
                self._start = now, time.process_time(), requests
        elif not self.result and (last or now >= self._start[0] + self._seconds):
            done = requests - self._start[2]
            cpu = time.process_time() - self._start[1]
            self.result = {"cpu": cpu / done, "rate": done / (now - self._start[0])}


def text_hash(body: bytes) -> int:
    import xxhash
    from selectolax.lexbor import LexborHTMLParser

    return xxhash.xxh3_64_intdigest(LexborHTMLParser(body.decode()).text().encode())


async def bare(urls: list[str], meter: Meter) -> None:
    import aiohttp

    queue = itertools.cycle(urls)

    async def fetch(session: aiohttp.ClientSession) -> None:
        while not meter.result:
            async with session.get(next(queue), raise_for_status=True) as response:
                await response.read()
            meter.tick()

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(fetch(session) for _ in range(IN_FLIGHT)))


async def recrawl(urls: list[str], meter: Meter, site: Path, compare: str = "main") -> None:
    from scheduler import Crawler, Progress
    from scheduler.cli.tuning import tuned_process

    marks: list[Progress] = []
    edited_at, meter.warm_up = [0], 0
    changing = "/edited/" in urls[0] or "/grown/" in urls[0]

    def watch(progress: Progress) -> None:
        if progress.requests >= edited_at[-1] + _REQUESTS_TO_AN_EDIT:
            edit(site, len(edited_at))
            edited_at.append(progress.requests)
        rounds = progress.requests / len(urls)
        if rounds >= _FIRST_ROUND and not meter.result:
            marks.append(progress)
            meter.note(progress.requests, last=changing and rounds >= _LAST_ROUND_IF_CHANGING)
        if meter.result:
            crawler.stop()

    # More than one core can spend, so that it runs flat out as the others do.
    options = {
        "budget": "3000/s" if "/still/" in urls[0] or compare == "bytes" else "1500/s",
        "compare": compare,
        "host_delay": 0,
        "concurrency": IN_FLIGHT,
    }
    async with Crawler("crawl.db", **options) as crawler:
        with tuned_process():  # as `recrawl run` does
            await crawler.run(urls, duration="15m", on_progress=watch)
        recent = await crawler.status(since=marks[-1].elapsed_s - marks[0].elapsed_s)
    requests = recent["requests"]
    meter.result["changed"] = recent["changes"] / (requests["visits"] + requests["probes"])
    meter.result["not_modified"] = requests["not_modified"] / requests["total"]


def scrapy(urls: list[str], meter: Meter) -> None:
    from scrapy import Request, Spider
    from scrapy.crawler import CrawlerProcess

    queue = itertools.cycle(urls)

    class Pages(Spider):
        name = "pages"

        async def start(self):
            for _ in range(IN_FLIGHT):
                yield Request(next(queue), dont_filter=True)

        def parse(self, response):
            text_hash(response.body)
            meter.tick()
            if not meter.result:
                yield Request(next(queue), dont_filter=True)

    process = CrawlerProcess(
        {
            "CONCURRENT_REQUESTS": IN_FLIGHT,
            "CONCURRENT_REQUESTS_PER_DOMAIN": IN_FLIGHT,
            "DOWNLOAD_DELAY": 0,
            "LOG_LEVEL": "ERROR",
            "REMOTE_CONTROL_ENABLED": False,
            "TELNETCONSOLE_ENABLED": False,
        }
    )
    process.crawl(Pages)
    process.start()


async def crawlee(urls: list[str], meter: Meter) -> None:
    from crawlee import ConcurrencySettings
    from crawlee.crawlers import HttpCrawler
    from crawlee.storage_clients import MemoryStorageClient

    crawler = HttpCrawler(
        configure_logging=False,
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(
            IN_FLIGHT, IN_FLIGHT, desired_concurrency=IN_FLIGHT
        ),
    )

    @crawler.router.default_handler
    async def handle(context) -> None:
        text_hash(await context.http_response.read())
        meter.tick()
        if meter.result:
            crawler.stop()

    await crawler.add_requests(
        [f"{url}?{lap}" for lap in range(10) for url in urls],
        batch_size=10 * len(urls),
        wait_for_all_requests_to_be_added=True,
    )
    await crawler.run()


def main() -> None:
    name, url_file, seconds, site = sys.argv[1:]
    bytes(8_000_000)  # makes glibc keep its heap between parses, which recrawl also sees to
    meter = Meter(float(seconds))
    contender = {
        "bare": bare,
        "recrawl": partial(recrawl, site=Path(site)),
        "recrawl-bytes": partial(recrawl, site=Path(site), compare="bytes"),
        "scrapy": scrapy,
        "crawlee": crawlee,
    }[name]
    if running := contender(Path(url_file).read_text().split(), meter):
        asyncio.run(running)
    print(json.dumps(meter.result))


if __name__ == "__main__":
    main()
