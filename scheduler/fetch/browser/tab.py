"""One render: a fresh tab is given the page, and read once it has come to rest."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from multidict import CIMultiDict
from playwright.async_api import Browser, Error, Page, Route

from scheduler.fetch.browser.further import FurtherRequests
from scheduler.fetch.reply import Fault, Reply, Validators, failure
from scheduler.fetch.transport import Submission
from scheduler.settings import Settings
from scheduler.urls import try_normalise

_IN_PAGE = Path(__file__).with_name("in_page.js").read_text()
_QUIET = 0.3  # seconds without a request, an edit or a short timer, after which a page is at rest
_RESTLESS = 5.0  # after so long, only requests are waited for: a clock or a carousel never rests
_POLL = 0.1
_WAITING_SHARE = 0.8  # of the timeout; the rest is for reading the page
_STATIC = ("script", "stylesheet")
_FETCHED = (*_STATIC, "xhr", "fetch")  # and so no image, font, medium, frame or beacon
_METHODS = ("GET", "HEAD", "POST")
_FRAMING = ("content-encoding", "content-length", "transfer-encoding", "content-disposition")
_OF_THE_SHELL = (*_FRAMING, "content-type", "etag", "last-modified", "refresh")


async def render_in_tab(browser: Browser, further: FurtherRequests, settings: Settings) -> Reply:
    """After an exception the tab is still open, and the browser should not be used again."""
    page, deadline = further.page, time.monotonic() + _WAITING_SHARE * settings.timeout
    context = await browser.new_context(
        user_agent=settings.user_agent, service_workers="block", accept_downloads=False
    )
    context.set_default_timeout(0)
    await context.add_init_script(_IN_PAGE)
    for name, _, value in (pair.partition("=") for pair in further.request.cookies.split("; ")):
        with suppress(Error):  # the browser may think less of a cookie than the server did
            if name:
                await context.add_cookies([{"name": name, "value": value, "url": page.url}])
    tab = _Tab(await context.new_page(), further)
    await context.route("**/*", tab.answer)
    try:
        html = await tab.load(deadline, settings.max_size)
    finally:
        await tab.end_requests()
    await context.close()

    headers = CIMultiDict(
        pair for pair in page.headers.items() if pair[0].lower() not in _OF_THE_SHELL
    )
    # The shell's validators say nothing of what its scripts fetch.
    reply = page._replace(headers=headers, body=b"", validators=Validators(None, None))
    if tab.left_for:  # as a redirect, it meets robots.txt, the guard and the budget
        headers["Location"] = tab.left_for
        return reply._replace(status=302)
    if further.trouble:
        return failure(page.url, Fault.BROKEN, further.trouble)
    if len(body := html.encode(errors="replace")) > settings.max_size:
        detail = f"the rendered page is larger than {settings.max_size:,} bytes"
        return failure(page.url, Fault.TOO_LARGE, detail)
    headers["Content-Type"] = "text/html; charset=utf-8"
    return reply._replace(body=body)


class _Tab:
    """Answers the requests of one page in the browser, and sees when it has come to rest."""

    def __init__(self, page: Page, further: FurtherRequests) -> None:
        self._page, self._further = page, further
        self._pending: dict[asyncio.Task[Any], str] = {}
        self._busy_at = time.monotonic()
        self._served = self._ended = False
        self.left_for: str | None = None  # where a script sent the tab

    async def load(self, deadline: float, max_size: int) -> str:
        """The page's markup at rest, cut just past `max_size`."""
        await self._page.goto(self._further.page.url, wait_until="commit")
        restless = 0.0  # counted in polls, which a busy machine slows as it slows the page
        while not self.left_for and not self._further.trouble:
            await asyncio.sleep(_POLL)
            try:
                still: float | None = await self._page.evaluate("__recrawl.stillFor()")
                now = time.monotonic()
                if now > deadline:
                    unparsed = await self._page.evaluate("document.readyState") == "loading"
                    for url in self._pending.values():
                        if unparsed or self._further.is_own(url):
                            self._further.note_trouble(url, "no answer in time")
                elif self._pending or still is None:
                    continue
                elif min(still, now - self._busy_at) < _QUIET and restless < _RESTLESS:
                    restless += _POLL
                    continue
                return str(await self._page.evaluate("n => __recrawl.markup(n)", max_size + 1))
            except Error as error:
                if "context was destroyed" not in error.message:  # as it is by a reload
                    raise
        return ""

    async def answer(self, route: Route) -> None:
        with suppress(Error):  # the page may be gone, or no longer want it
            if (reply := None if self._ended else await self._reply_to(route)) and reply.status:
                await route.fulfill(status=reply.status, headers=_headers(reply), body=reply.body)
            else:
                await route.abort("aborted")

    async def end_requests(self) -> None:
        self._ended = True
        for task in self._pending:
            task.cancel()
        await asyncio.gather(*self._pending, return_exceptions=True)

    async def _reply_to(self, route: Route) -> Reply | None:
        asked, further = route.request, self._further
        url = try_normalise(asked.url)
        if url is None or asked.method not in _METHODS:
            return None
        if asked.is_navigation_request():
            try:
                if asked.frame != self._page.main_frame or asked.method != "GET":
                    return None
            except Error:  # a new window has no frame yet
                return None
            if not self._served:
                self._served = True
                return further.page
            if url != further.page.url:
                self.left_for = url
                return None
        elif asked.resource_type not in _FETCHED:
            return None

        async def fetch() -> Reply:
            submission = Submission(asked.method, await asked.all_headers(), asked.post_data_buffer)
            return await further.fetch(url, submission, static=asked.resource_type in _STATIC)

        task = asyncio.create_task(fetch())
        self._pending[task] = url
        await asyncio.wait([task])
        del self._pending[task]
        self._busy_at = time.monotonic()
        return None if task.cancelled() else task.result()


def _headers(reply: Reply) -> dict[str, str]:
    headers: dict[str, str] = {}
    for name, value in reply.headers.items():
        if (name := name.lower()) not in (*_FRAMING, "location") and value.isprintable():
            joint = "\n" if name == "set-cookie" else ", "
            headers[name] = headers[name] + joint + value if name in headers else value
    # Where this is absent, Playwright would let any page read the reply.
    headers.setdefault("access-control-allow-origin", "none")
    headers.setdefault("content-type", "text/html")
    return headers
