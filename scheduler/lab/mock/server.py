"""The mock web server: a world behind real HTTP, with one port for each host."""

import asyncio
import functools
import math
import os
import random
import socket
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Any, NamedTuple, Self

from aiohttp import web

from scheduler.errors import InputError, RecrawlError
from scheduler.lab.mock import pages
from scheduler.lab.mock.habits import Habits
from scheduler.lab.mock.history import RequestHistory
from scheduler.lab.mock.site import MockSite
from scheduler.lab.truth import Truth
from scheduler.lab.worlds import World
from scheduler.units import format_time

TRUTH_PATH = "/_mock/truth"
LOG_LENGTH = 100_000
MAX_BLOCKS = 10_000


class ServedRequest(NamedTuple):
    """A request that the mock answered, as its log has it."""

    time: float  # of its arrival, in seconds since the start
    host: int
    path: str
    page: int | None
    status: int
    conditional: bool


class Mock:
    """A web server whose pages change as a world says, and which knows how fresh a crawl is.

    Serves while inside `async with`. Times are seconds since `started_at`.

    The truth is that of one client, which keeps the latest real page that it was sent. Errors,
    soft 404s and false 304s refresh nothing.
    """

    def __init__(
        self,
        world: World,
        habits: Habits | None = None,
        *,
        seed: int = 0,
        bind: str = "127.0.0.1",
        name: str | None = None,
        port: int = 0,
    ) -> None:
        """Hosts take the ports from `port` on, or any free ones. `name` stands in their URLs."""
        if not 0 <= port <= 65536 - world.hosts:
            raise InputError(f"port: {world.hosts} hosts from port {port} on do not fit in 1-65535")
        self.world, self.habits = world, habits or Habits()
        self.site = MockSite(world, self.habits, seed)
        self.log: deque[ServedRequest] = deque(maxlen=LOG_LENGTH)
        self.statuses: Counter[int] = Counter()
        self.on_request: Callable[[ServedRequest], None] | None = None
        self._history = RequestHistory(world)
        self._bind, self._port = bind, port
        self._name = name or {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(bind, bind)
        self._random = random.Random(f"latency/{seed}")
        self._started = self._stopped = math.inf
        self._cleanup = AsyncExitStack()

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            listeners = [
                stack.enter_context(self._listen(host)) for host in range(self.world.hosts)
            ]
            name = f"[{self._name}]" if ":" in self._name else self._name
            self.site.origins = [f"http://{name}:{each.getsockname()[1]}" for each in listeners]
            self._started, self.site.started_at = time.monotonic(), time.time()
            for host, listener in enumerate(listeners):
                server = web.Server(functools.partial(self._handle, host), access_log=None)
                runner = web.ServerRunner(server, shutdown_timeout=0.1)
                await runner.setup()
                stack.push_async_callback(runner.cleanup)
                await web.SockSite(runner, listener, backlog=1024).start()
            stack.callback(asyncio.create_task(self._keep_up()).cancel)
            self._cleanup = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._stopped = time.monotonic()
        await self._cleanup.aclose()

    @property
    def started_at(self) -> float:
        """Seconds since the epoch."""
        return self.site.started_at

    @property
    def urls(self) -> list[str]:
        return [self.url(page) for page in range(self.world.pages)]

    @property
    def truth_url(self) -> str:
        return self.site.origins[0] + TRUTH_PATH

    def url(self, page: int) -> str:
        return self.site.origins[int(self.world.host[page])] + pages.path(page)

    def now(self) -> float:
        return min(time.monotonic(), self._stopped) - self._started

    def edit(self, page: int) -> None:
        """Change a page now, on top of its world's changes."""
        now = self.now()
        self.site.edit(page, now)
        self._history.note_edit(now, page)

    def truth(self, since: float = 0.0, until: float = math.inf, *, blocks: int = 1) -> Truth:
        return self._history.window(*self._clip(since, until), blocks).truth

    def summary(
        self, since: float = 0.0, until: float = math.inf, *, blocks: int = 60
    ) -> dict[str, Any]:
        """The truth as plain JSON. Each point of `series` is the mean from `start` to `end`."""
        window = self._history.window(*self._clip(since, until), blocks)
        truth, edges = window.truth, window.truth.edges.tolist()
        times = [format_time(self.started_at + edge) for edge in edges]
        means = zip(truth.block_freshness.tolist(), truth.block_age.tolist(), strict=True)
        return {
            "started": format_time(self.started_at),
            "pages": self.world.pages,
            "hosts": self.world.hosts,
            "since_s": edges[0],
            "until_s": edges[-1],
            "freshness": _known(truth.freshness),
            "age_s": _known(truth.age),
            "requests": window.requests,
            "statuses": {str(status): count for status, count in sorted(self.statuses.items())},
            "series": [
                {"start": start, "end": end, "freshness": _known(freshness), "age_s": _known(age)}
                for start, end, (freshness, age) in zip(times[:-1], times[1:], means, strict=True)
            ],
        }

    def _clip(self, since: float, until: float) -> tuple[float, float]:
        until = max(0.0, min(until, self.now()))
        return min(max(0.0, since), until), until

    def _listen(self, host: int) -> socket.socket:
        port = self._port and self._port + host
        family = socket.AF_INET6 if ":" in self._bind else socket.AF_INET
        try:
            return socket.create_server((self._bind, port), family=family)
        except OSError as error:
            cause = os.strerror(code) if (code := error.errno or 0) > 0 else "no such address"
            raise RecrawlError(
                f"cannot listen on {self._bind}, port {port or 'any'}: {cause}; "
                "try another --bind or --port, or fewer --hosts"
            ) from None

    async def _keep_up(self) -> None:
        while True:
            await asyncio.sleep(1)
            self.site.catch_up(self.now())
            self._history.tidy(self.now())

    async def _handle(self, host: int, request: web.BaseRequest) -> web.Response:
        if request.method not in ("GET", "HEAD"):
            return web.Response(status=405, headers={"Allow": "GET, HEAD"})
        if request.path == TRUTH_PATH:
            return self._tell_truth(request)
        now = arrived = self.now()
        if self.habits.latency:
            await asyncio.sleep(self.habits.latency * (0.5 + self._random.random()))
            now = self.now()
        asked = request.headers
        answer = self.site.answer(host, request.path, asked, now)
        copied = answer.current and request.method == "GET"
        self._history.note_request(now, answer.page if copied else None)
        self.statuses[answer.status] += 1
        conditional = "If-None-Match" in asked or "If-Modified-Since" in asked
        entry = ServedRequest(
            arrived, host, request.rel_url.raw_path[:200], answer.page, answer.status, conditional
        )
        self.log.append(entry)
        if self.on_request:
            self.on_request(entry)
        return web.Response(status=answer.status, headers=answer.headers, body=answer.body)

    def _tell_truth(self, request: web.BaseRequest) -> web.Response:
        try:
            since = float(request.query.get("since", 0))
            until = float(request.query.get("until", math.inf))
            blocks = int(request.query.get("blocks", 60))
            usable = since <= until and 1 <= blocks <= MAX_BLOCKS
        except ValueError:
            usable = False
        if not usable:
            remedy = f"give since <= until in seconds from the start, and 1 to {MAX_BLOCKS} blocks"
            return web.json_response({"error": remedy}, status=400)
        return web.json_response(self.summary(since, until, blocks=blocks))


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value
