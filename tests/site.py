"""A scriptable web site on loopback, which logs what it is asked."""

import asyncio
import inspect
import time
from contextlib import asynccontextmanager
from typing import NamedTuple

from aiohttp import web


class Hit(NamedTuple):
    time: float  # monotonic, on arrival
    path: str
    headers: object


def html(text):
    return f"<!doctype html><html><body><main><p>{text}</p></main></body></html>"


class Site:
    """`pages` maps a raw path to HTML text, bytes, a status, or a function of the request.

    A function may be async, and returns any of those or an aiohttp response. Other paths are 404.
    """

    def __init__(self, pages=None, ssl=None):
        self.pages = dict(pages or {})
        self.log = []
        self._ssl = ssl

    async def __aenter__(self):
        self._runner = web.ServerRunner(web.Server(self._answer), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self._ssl).start()
        self.host = f"127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def url(self, path="/"):
        return f"{'https' if self._ssl else 'http'}://{self.host}{path}"

    def urls(self):
        return [self.url(path) for path in self.pages if path != "/robots.txt"]

    def hits(self, path):
        return [hit for hit in self.log if hit.path == path]

    async def _answer(self, request):
        self.log.append(Hit(time.monotonic(), request.raw_path, request.headers))
        page = self.pages.get(request.raw_path, 404)
        if callable(page):
            page = page(request)
            if inspect.isawaitable(page):
                page = await page
        if isinstance(page, int):
            return web.Response(status=page)
        if isinstance(page, bytes):
            return web.Response(body=page)
        if isinstance(page, str):
            return web.Response(text=page, content_type="text/html")
        return page


async def until(condition, timeout=30):
    """Wait for a function, plain or async, to return something true."""
    async with asyncio.timeout(timeout):
        while True:
            result = condition()
            if result := await result if inspect.isawaitable(result) else result:
                return result
            await asyncio.sleep(0.02)


@asynccontextmanager
async def running(crawler):
    """Run a Crawler for the length of the block. If the run fails, so does the block."""
    async with asyncio.TaskGroup() as group:
        group.create_task(crawler.run())
        try:
            yield crawler
        finally:
            await asyncio.sleep(0)
            crawler.stop()
