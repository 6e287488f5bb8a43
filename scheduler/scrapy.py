"""The Scrapy add-on. Its one public name is `Addon`:

ADDONS = {"scheduler.scrapy.Addon": 0}

The spider's start requests become pages of the crawl, and are then made whenever they are due.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import suppress
from datetime import datetime
from functools import partial
from heapq import heappop, heappush
from typing import Any, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.robotstxt import RobotsTxtMiddleware
from scrapy.exceptions import CloseSpider, IgnoreRequest
from scrapy.http import Response
from scrapy.settings import BaseSettings

from scheduler.actions.add import add
from scheduler.actions.tickets.answers import CheckedAnswer, parse_answers
from scheduler.actions.tickets.exchange import next_tickets, record
from scheduler.errors import InputError, RecrawlError
from scheduler.inputs.named_pages import read_sources
from scheduler.live.tickets.answers import DISALLOWED
from scheduler.results.errors import StoreError, public_errors
from scheduler.results.stored import StoredCrawl
from scheduler.results.tickets import DEFAULT_LIFE, MOST_TICKETS, Ticket
from scheduler.urls import try_normalise

__all__ = ["Addon"]

log = logging.getLogger("recrawl")

_TICKET = "recrawl_ticket"
_AHEAD = 1.0  # a ticket that waited longer for its host would keep other hosts' pages out
_TICKETS_A_CONNECTION = 4
# A call costs more than a request does, so tickets come in batches unless there is a backlog.
_SHORTEST_REST, _USUAL_REST, _LONGEST_REST = 0.05, 0.5, 5.0


class Addon:
    """Has a spider fetch what recrawl finds due, and tells recrawl what it got."""

    def update_settings(self, settings: BaseSettings) -> None:
        # Nearer to the spider than Scrapy's own, and past its retries, redirects and decompression.
        settings["SPIDER_MIDDLEWARES"][_DueRequests] = 950
        settings["DOWNLOADER_MIDDLEWARES"][_ResponseNotes] = 540
        settings.set("ROBOTSTXT_OBEY", True, "addon")


class _DueRequests:
    """The spider middleware, which puts requests for tickets in the place of the start requests."""

    def __init__(self, crawler: Crawler) -> None:
        settings = crawler.settings
        db, options = settings.get("RECRAWL_DB"), settings.getdict("RECRAWL_OPTIONS")
        self._crawl = StoredCrawl(db and str(db), options.pop("config", None), options)
        self._crawl.settings_over({})  # a bad option fails the start
        self._crawler = crawler
        self._most = min(
            _TICKETS_A_CONNECTION * settings.getint("CONCURRENT_REQUESTS"), MOST_TICKETS
        )
        self._starts: dict[str, Request] = {}  # by URL, for their callbacks, headers and meta
        self._out: dict[str, float] = {}  # when each ticket without an answer expires
        self._waiting: list[tuple[float, str, Ticket]] = []  # for their turns
        self._answers: list[CheckedAnswer] = []
        self._news, self._arrived = asyncio.Event(), asyncio.Event()
        self._exchanging: asyncio.Task[None] | None = None
        self._closing = self._backlog = False
        crawler.signals.connect(self._close, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        async for first in start:
            is_page = isinstance(first, Request) and first.method == "GET"
            if is_page and (url := try_normalise(first.url)):
                self._starts[url] = first
            else:
                yield first
        self._exchanging = exchanging = asyncio.create_task(self._exchange())
        exchanging.add_done_callback(lambda _: self._arrived.set())
        while not exchanging.done():
            self._arrived.clear()
            wait = self._waiting[0][0] - time.time() if self._waiting else None
            if wait is not None and wait <= 0:
                yield self._request(heappop(self._waiting)[2])
            else:
                await _wait_for(self._arrived, wait)
        if isinstance(error := exchanging.exception(), RecrawlError):
            log.error("%s", error)
            raise CloseSpider("recrawl_error")
        exchanging.result()

    def _request(self, ticket: Ticket) -> Request:
        first = self._starts.get(ticket["url"]) or Request(ticket["url"])
        request = first.replace(dont_filter=True)
        request.headers.update(ticket["headers"])
        # recrawl tries again by itself, within the budget.
        request.meta.update({_TICKET: ticket["ticket"], "dont_retry": True, "dont_cache": True})
        return request

    def note(self, request: Request, **answer: object) -> None:
        """The ticket leaves the request, whose meta a spider may pass on to others."""
        if ticket := request.meta.pop(_TICKET, None):
            self._out.pop(ticket, None)
            try:
                self._answers += parse_answers([{"ticket": ticket, **answer}], files=False)
            except RecrawlError:  # no odd response may cost the others their answers
                odd = {"ticket": ticket, "error": "the answer is not valid HTTP"}
                self._answers += parse_answers([odd], files=False)
            self._news.set()

    async def _exchange(self) -> None:
        """Until the spider closes. It asks the less often, the longer there has been nothing."""
        with public_errors():
            if self._starts:
                named = await asyncio.to_thread(read_sources, list(self._starts))
                await asyncio.to_thread(partial(add, self._crawl, named))
            await self._take_tickets()
        busy_at = time.monotonic()
        while not self._closing:
            await asyncio.sleep(_SHORTEST_REST if self._backlog else _USUAL_REST)
            await _wait_for(self._news, min((time.monotonic() - busy_at) / 4, _LONGEST_REST))
            self._news.clear()
            if await _tried(self._record()) + await _tried(self._take_tickets()):
                busy_at = time.monotonic()

    async def _take_tickets(self) -> int:
        now = time.time()
        self._out = {ticket: expires for ticket, expires in self._out.items() if expires > now}
        if self._closing or (room := self._most - len(self._out)) <= 0:
            return 0
        tickets = await next_tickets(self._crawl, room, ahead=_AHEAD)
        self._backlog = len(tickets) == room
        for ticket in tickets:
            turn = datetime.fromisoformat(ticket["not_before"]).timestamp()
            self._out[ticket["ticket"]] = turn + DEFAULT_LIFE
            heappush(self._waiting, (turn, ticket["ticket"], ticket))
        self._arrived.set()
        return len(tickets)

    async def _record(self) -> int:
        if not (count := len(self._answers)):
            return 0
        for recorded in await record(self._crawl, self._answers[:count]):
            if self._crawler.stats:
                self._crawler.stats.inc_value(f"recrawl/{recorded['verdict']}")
        del self._answers[:count]
        return count

    async def _close(self) -> None:
        self._closing = True
        self._news.set()
        try:
            try:
                if self._exchanging:
                    await asyncio.wait([self._exchanging])
                await self._record()
            finally:
                await asyncio.to_thread(self._crawl.close)
        except RecrawlError as error:
            log.error("%s", error)


class _ResponseNotes:
    """The downloader middleware, which notes how each request for a ticket ended."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_request(self, request: Request) -> None:
        """Of the requests that wait together for a robots.txt, Scrapy checks only the first two."""
        robots = self._crawler.get_downloader_middleware(RobotsTxtMiddleware)
        if robots and _TICKET in request.meta:
            await robots.process_request(request)

    def process_response(self, request: Request, response: Response) -> Response:
        headers = {name: response.headers.getlist(name) for name in response.headers}
        answer = {"status": response.status, "headers": headers, "body": response.body}
        self._note(request, url=response.url, **answer)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        # Not the exception's text, which can quote a proxy's password.
        by_robots = isinstance(exception, IgnoreRequest) and "robots.txt" in str(exception)
        self._note(request, error=DISALLOWED if by_robots else type(exception).__name__)

    def _note(self, request: Request, **answer: object) -> None:
        if _TICKET in request.meta and (due := self._crawler.get_spider_middleware(_DueRequests)):
            due.note(request, **answer)


async def _tried(exchange: Awaitable[int]) -> int:
    """The database or an A/B test may be in the way for a while. A broken policy stays broken."""
    try:
        return await exchange
    except (StoreError, InputError) as error:
        log.warning("will try again: %s", error)
        return 0


async def _wait_for(event: asyncio.Event, seconds: float | None) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
