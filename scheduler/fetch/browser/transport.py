"""The transport for crawls in which some pages are rendered. Playwright is loaded on first use."""

import asyncio
import os
import shutil
from importlib.util import find_spec
from typing import TYPE_CHECKING, Self

from scheduler.errors import InputError
from scheduler.fetch.reply import Fault, Reply, failure
from scheduler.fetch.transport import Request, Transport
from scheduler.settings import Settings

if TYPE_CHECKING:
    from scheduler.fetch.browser.chromium import Chromium

PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "chrome")
_HTML = ("text/html", "application/xhtml+xml")
_MOST_BROWSERS = 4


class BrowserTransport:
    """Renders the pages whose requests ask for it, and leaves all fetching to a plain transport.

    Each browser renders one page at a time, so one that hangs or crashes costs one visit.
    """

    def __init__(self, plain: Transport, settings: Settings) -> None:
        self._plain, self._settings = plain, settings
        self._browsers: list[Chromium] = []
        self._idle: asyncio.LifoQueue[Chromium] = asyncio.LifoQueue()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(browser.close() for browser in self._browsers))

    async def addresses_of(self, url: str) -> list[str]:
        return await self._plain.addresses_of(url)

    async def send(self, request: Request) -> Reply:
        reply = await self._plain.send(request)
        if not request.render or reply.status != 200:
            return reply
        if not reply.headers.get("Content-Type", "text/html").lower().startswith(_HTML):
            return reply
        try:
            self._browsers = self._browsers or self._make_browsers()
        except InputError as error:  # a rule was added during the run
            return failure(request.url, Fault.BROKEN, str(error))
        browser = await self._idle.get()
        try:
            return await browser.render(request, reply)
        finally:
            self._idle.put_nowait(browser)

    def _make_browsers(self) -> "list[Chromium]":
        program = _find_program(self._settings)
        from scheduler.fetch.browser.chromium import Chromium
        from scheduler.fetch.browser.further import ScriptCache

        count, cache = min(max(os.cpu_count() or 1, 2), _MOST_BROWSERS), ScriptCache()
        browsers = [Chromium(program, self._settings, self._plain, cache) for _ in range(count)]
        for browser in browsers:
            self._idle.put_nowait(browser)
        return browsers


def check_browser(settings: Settings) -> None:
    """Refuse rules that ask for a browser where there is none."""
    if any(table.render for table in (*settings.rules, *settings.hosts.values())):
        _find_program(settings)


def _find_program(settings: Settings) -> str:
    if not find_spec("playwright"):
        raise InputError("render = true needs the extra `browser`; pip install 'recrawl[browser]'")
    names = [os.path.expanduser(settings.browser)] if settings.browser else PROGRAMS  # noqa: PTH111
    if program := next(filter(None, map(shutil.which, names)), None):
        return program
    if settings.browser:
        raise InputError(f"browser: {settings.browser} is not a program; name Chromium or Chrome")
    raise InputError(
        "render = true needs Chromium or Chrome; install one, or name it in RECRAWL_BROWSER"
    )
