"""CPU for one exchange, against a bare aiohttp GET: python -m benchmarks.fetch_cost"""

import asyncio
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from statistics import median

import aiohttp

from benchmarks.nginx import addresses, nginx
from scheduler.fetch.http import HttpTransport
from scheduler.fetch.transport import Request
from scheduler.settings import Settings

ROUNDS, REQUESTS, IN_FLIGHT, HOSTS = 9, 2000, 20, 10


async def cost(request: Callable[[str], Awaitable[int]], urls: list[str], status: int) -> float:
    queue = iter(urls)

    async def work() -> None:
        for url in queue:
            assert await request(url) == status

    started = time.process_time()
    await asyncio.gather(*(work() for _ in range(IN_FLIGHT)))
    return (time.process_time() - started) / len(urls)


async def compare(hosts: list[str]) -> None:
    urls = [f"http://{hosts[n % len(hosts)]}/still/{n}" for n in range(REQUESTS)]
    async with aiohttp.ClientSession() as session, HttpTransport(Settings()) as transport:
        validators = (await transport.send(Request(urls[0], private_ok=True))).validators

        async def bare(url: str) -> int:
            async with session.get(url) as response:
                await response.read()
            return response.status

        async def whole(url: str) -> int:
            return (await transport.send(Request(url, private_ok=True))).status

        async def conditional(url: str) -> int:
            return (await transport.send(Request(url, validators, private_ok=True))).status

        cases = {"bare": (bare, 200), "200": (whole, 200), "304": (conditional, 304)}
        rounds = [
            {name: await cost(request, urls, status) for name, (request, status) in cases.items()}
            for _ in range(ROUNDS)
        ]
    for name in cases:
        ratio = median(costs[name] / costs["bare"] for costs in rounds)
        print(f"{name:5} {median(costs[name] for costs in rounds) * 1e6:4.0f} µs  {ratio:.2f} ×")


def main() -> None:
    hosts = addresses(HOSTS)
    with tempfile.TemporaryDirectory() as folder, nginx(Path(folder), hosts):
        asyncio.run(compare(hosts))


if __name__ == "__main__":
    main()
