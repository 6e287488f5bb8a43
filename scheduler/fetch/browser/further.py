"""The requests that a page makes while it is rendered. They go through the plain transport."""

import asyncio
import re
import time
from collections import OrderedDict

from scheduler.fetch.reply import DROPPED, Fault, Reply, failure, redirect_target
from scheduler.fetch.transport import Request, Submission, Transport
from scheduler.globs import Glob
from scheduler.settings import Settings
from scheduler.urls import host_of, origin_of

MOST_REQUESTS = 300
_AT_ONCE = 6
_MOST_HOPS = 10
_SIZES_IN_ALL = 10  # times the limit of one body
_CACHE_SIZE = 50_000_000
_MAX_AGE = re.compile(r"(?<![\w-])max-age=(\d{1,10})")
_NOT_SHARED = re.compile(r"no-cache|no-store|private")
_FOR_ONE_ORIGIN = ("authorization", "cookie")
# The transport sets these itself, and it takes only whole bodies.
_NOT_PASSED = ("accept-encoding", "connection", "content-length", "host", "range", "user-agent")


class ScriptCache:
    """Keeps scripts and style sheets from one render to the next, for as long as they say."""

    def __init__(self) -> None:
        self._kept: OrderedDict[Request, tuple[float, Reply]] = OrderedDict()
        self._size = 0

    def get(self, key: Request) -> Reply | None:
        until, reply = self._kept.get(key, (0.0, None))
        return reply if time.monotonic() < until else None

    def put(self, key: Request, reply: Reply) -> None:
        control, age = reply.headers.get("Cache-Control", "").lower(), reply.headers.get("Age", "")
        life = _MAX_AGE.search(control)
        if reply.status != 200 or not life or _NOT_SHARED.search(control):
            return
        if "Set-Cookie" in reply.headers:
            return
        self._drop(key)
        seconds = int(life[1]) - (int(age[:10]) if age.isdecimal() else 0)
        self._kept[key] = (time.monotonic() + seconds, reply)
        self._size += _weight(reply)
        while self._size > _CACHE_SIZE:
            self._drop(next(iter(self._kept)))

    def _drop(self, key: Request) -> None:
        if kept := self._kept.pop(key, None):
            self._size -= _weight(kept[1])


class FurtherRequests:
    """Makes and counts the requests of one render, within its limits and those of its page."""

    def __init__(
        self,
        plain: Transport,
        cache: ScriptCache,
        settings: Settings,
        request: Request,
        page: Reply,
    ) -> None:
        self.request, self.page = request, page
        self.sent = 0
        self.trouble: str | None = None  # why the page cannot be trusted to be whole
        self._plain, self._cache = plain, cache
        self._skipped = [Glob(pattern) for pattern in settings.browser_skip]
        self._bytes_left = _SIZES_IN_ALL * settings.max_size
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def fetch(self, url: str, submission: Submission, *, static: bool) -> Reply:
        """Redirects are followed here, since the browser would follow them past the guard."""
        own = self.is_own(url)
        headers = {k: v for k, v in submission.headers.items() if k not in _NOT_PASSED}
        submission = submission._replace(headers=headers)
        reply = self.page
        private_ok = self.request.private_ok
        for _ in range(_MOST_HOPS):
            private_ok = private_ok and reply.private
            credentials = self.request.credentials and origin_of(url) == origin_of(self.page.url)
            key = Request(url, private_ok=private_ok, credentials=credentials)
            kept = self._cache.get(key) if static else None
            reply = kept or await self._send(key, submission)
            if static and not kept:
                self._cache.put(key, reply)
            if not (target := redirect_target(reply)):
                break
            if reply.status in (301, 302, 303):
                submission = submission._replace(method="GET", body=None)
            if origin_of(target) != origin_of(url):
                headers = {k: v for k, v in headers.items() if k not in _FOR_ONE_ORIGIN}
                submission = submission._replace(headers=headers)
            url = target
        else:
            reply = failure(url, Fault.REDIRECTS, "the redirects loop, or are too many")
        failed = reply.fault not in (None, Fault.REFUSED, Fault.DISALLOWED)
        if own and (failed or reply.status == 429 or reply.status >= 500):
            self.note_trouble(url, reply.detail or f"HTTP {reply.status}")
        return reply

    def is_own(self, url: str) -> bool:
        """Whether it is on the page's site, and so likely to bring content and not advertising."""
        return _site(url) == _site(self.page.url)

    def note_trouble(self, url: str, cause: str) -> None:
        where = url.partition("?")[0][:200]  # a query may hold a token
        self.trouble = self.trouble or f"its request to {where} failed ({cause}); see browser_skip"

    async def _send(self, request: Request, submission: Submission) -> Reply:
        url, allows = request.url, self.request.allows
        if any(glob.matches(url) for glob in self._skipped) or (allows and not allows(url)):
            return failure(url, Fault.DISALLOWED, "it is left out")
        headers = dict(submission.headers)
        cookies = headers.pop("cookie", "")
        request = request._replace(cookies=cookies, submission=submission._replace(headers=headers))
        async with self._turns:
            for _ in range(2):
                if self.sent >= MOST_REQUESTS or self._bytes_left < 0:
                    return failure(url, Fault.TOO_LARGE, "the page asks for too much")
                self.sent += 1
                reply = await self._plain.send(request)
                self.sent -= reply.fault is Fault.REFUSED
                self._bytes_left -= len(reply.body)
                if reply.detail != DROPPED:
                    break
        return reply


def _weight(reply: Reply) -> int:
    return len(reply.body) + 2000


def _site(url: str) -> str:
    """The last two labels of the name, or three as in example.co.uk; an address as a whole."""
    host = host_of(url)
    labels = host.partition(":")[0].split(".")
    if len(labels) < 3 or labels[-1].isdecimal():
        return host
    return ".".join(labels[-3 if len(labels[-1]) == 2 and len(labels[-2]) <= 3 else -2 :])
