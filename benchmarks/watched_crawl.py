"""A crawl in a process of its own, which prints a line of JSON about itself each second."""

import asyncio
import gc
import json
import sys
import time

import psutil

from scheduler import Crawler, Progress
from scheduler.cli.tuning import tuned_process

_HEARTBEAT = 0.005


async def main(options: dict[str, object]) -> None:
    me = psutil.Process()
    longest_stall, printed = 0.0, -1.0
    longest_collection = collecting_since = 0.0

    async def watch_the_loop() -> None:
        nonlocal longest_stall
        while True:
            before = time.monotonic()
            await asyncio.sleep(_HEARTBEAT)
            longest_stall = max(longest_stall, time.monotonic() - before - _HEARTBEAT)

    def time_collection(phase: str, _: object) -> None:
        nonlocal longest_collection, collecting_since
        if phase == "start":
            collecting_since = time.monotonic()
        else:
            longest_collection = max(longest_collection, time.monotonic() - collecting_since)

    def report(progress: Progress) -> None:
        nonlocal longest_stall, longest_collection, printed
        if progress.elapsed_s >= printed + 1:
            line = {
                "time": time.time(),
                "requests": progress.requests,
                "errors": progress.errors,
                "changes": progress.changes,
                "planned": progress.predicted is not None,
                "cpu": time.process_time(),
                "memory": me.memory_info().rss,
                "stall": longest_stall,
                "collection": longest_collection,
            }
            print(json.dumps(line), flush=True)
            longest_stall, longest_collection, printed = 0.0, 0.0, progress.elapsed_s

    duration = options.pop("duration")
    gc.callbacks.append(time_collection)
    watcher = asyncio.create_task(watch_the_loop())
    async with Crawler(**options) as crawler:
        await crawler.run(duration=duration, on_progress=report)
    watcher.cancel()


if __name__ == "__main__":
    with tuned_process():  # as `recrawl run` does
        asyncio.run(main(json.loads(sys.argv[1])))
