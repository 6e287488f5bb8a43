"""One Chromium process: started when needed, cut off from the network, and replaced if need be."""

import asyncio
import logging
import os
import signal
from contextlib import suppress

from playwright.async_api import Browser, Playwright, async_playwright

from scheduler.fetch.browser.further import FurtherRequests, ScriptCache
from scheduler.fetch.browser.tab import render_in_tab
from scheduler.fetch.reply import Fault, Reply, failure
from scheduler.fetch.transport import Request, Transport
from scheduler.settings import Settings
from scheduler.units import format_duration

# The browser opens no connection: recrawl makes a page's requests for it. What gets past that
# (WebSockets, shared workers, prefetches, Chromium's own services) is sent to a proxy whose name,
# like every other, does not resolve.
FLAGS = (
    "--proxy-server=http://nowhere.invalid",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",  # its name in the headless shell
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-gpu",
    "--no-first-run",
)
_ENVIRONMENT = ("PATH", "HOME", "TMPDIR", "TEMP", "LD_LIBRARY_PATH", "SYSTEMROOT")  # no secrets
_RENDERS_IN_A_LIFE = 200  # a browser and its driver both grow with use
_TIME_TO_START, _TIME_TO_END = 60.0, 5.0

log = logging.getLogger("recrawl")


class Chromium:
    """Renders one page at a time, in a browser that it starts, watches and replaces."""

    def __init__(
        self, program: str, settings: Settings, plain: Transport, cache: ScriptCache
    ) -> None:
        self._program, self._settings, self._plain, self._cache = program, settings, plain, cache
        self._driver: asyncio.Task[Playwright] | None = None
        self._browser: Browser | None = None
        self._pid: int | None = None
        self._renders_left = 0

    async def render(self, request: Request, page: Reply) -> Reply:
        """What the page, which was fetched for this request, becomes once its scripts have run."""
        settings = self._settings
        try:
            browser = await self._ready()
        except Exception as error:
            sandbox = "sandbox" in str(error).lower() and _sandboxed(settings)
            remedy = "; its sandbox is at fault, see browser_sandbox" if sandbox else ""
            return failure(request.url, Fault.BROKEN, f"the browser did not start{remedy}")
        further = FurtherRequests(self._plain, self._cache, settings, request, page)
        renders_left, self._renders_left = self._renders_left - 1, 0  # unless it ends well
        try:
            async with asyncio.timeout(settings.timeout):
                reply = await render_in_tab(browser, further, settings)
            self._renders_left = renders_left
        except TimeoutError:
            detail = f"the browser did not finish within {format_duration(settings.timeout)}"
            reply = failure(request.url, Fault.BROKEN, detail)
        except Exception:  # Playwright raises a bare Exception when its driver has died
            log.debug("the browser failed on %s", request.url, exc_info=True)
            reply = failure(request.url, Fault.BROKEN, "the browser crashed")
        if not self._renders_left:
            await self.close()
        return reply._replace(further=further.sent)

    async def close(self) -> None:
        """A browser that hangs would not close when asked, and it holds nothing worth keeping."""
        browser, self._browser = self._browser, None
        pid, self._pid = self._pid, None
        if pid and browser and browser.is_connected():
            with suppress(OSError):
                if hasattr(os, "killpg"):
                    os.killpg(pid, signal.SIGKILL)  # Playwright gives it a group of its own
                else:
                    os.kill(pid, signal.SIGTERM)
        if self._driver:
            with suppress(Exception):
                async with asyncio.timeout(_TIME_TO_END):
                    driver = await asyncio.shield(self._driver)
                    await driver.stop()  # this also deletes the browser's profile
            self._driver = None

    async def _ready(self) -> Browser:
        if self._renders_left and self._browser and self._browser.is_connected():
            return self._browser
        await self.close()
        async with asyncio.timeout(_TIME_TO_START):
            # Shielded, since a start that is cancelled would leave its process beyond reach.
            self._driver = asyncio.create_task(async_playwright().start())
            browser = await (await asyncio.shield(self._driver)).chromium.launch(
                executable_path=self._program,
                args=FLAGS,
                env={name: os.environ[name] for name in _ENVIRONMENT if name in os.environ},
                chromium_sandbox=_sandboxed(self._settings),
                handle_sigint=False,
            )
            self._browser = browser
            session = await browser.new_browser_cdp_session()
            processes = (await session.send("SystemInfo.getProcessInfo"))["processInfo"]
        self._pid = next(process["id"] for process in processes if process["type"] == "browser")
        self._renders_left = _RENDERS_IN_A_LIFE
        return browser


def _sandboxed(settings: Settings) -> bool:
    """Chromium will not start as root with its sandbox."""
    return settings.browser_sandbox and not (hasattr(os, "geteuid") and os.geteuid() == 0)
