"""One read of one document: its request, and what it has shown so far."""

import time
from dataclasses import dataclass, field
from typing import NamedTuple

import xxhash

from scheduler.fetch.reply import Fault, Reply, own_status, retry_after
from scheduler.fetch.transport import Request
from scheduler.live.sources.documents import Document
from scheduler.live.visit.gateway import Gateway
from scheduler.live.visit.permits import HeldPermits
from scheduler.records import Routine
from store.sources import Source

_PASSING = (Fault.TIMEOUT, Fault.CONNECTION, Fault.BROKEN, Fault.NO_ROBOTS)


class BadReplyError(Exception):
    """A source's document could not be fetched."""

    def __init__(self, url: str, reply: Reply) -> None:
        super().__init__(f"{url}: {reply.detail or f'HTTP {reply.status}'}")
        self.passing = reply.fault in _PASSING or reply.status == 429 or reply.status >= 500


@dataclass(slots=True)
class DocumentNews:
    """What one read of a document showed. Pages are by id."""

    dated: list[int] = field(default_factory=list)
    moves: list[tuple[int, float]] = field(default_factory=list)
    dropped: list[int] = field(default_factory=list)  # it lists them no longer
    redated: list[str] = field(default_factory=list)  # the sitemaps whose dates in it moved
    found: int = 0  # new pages
    failed: bool = False
    routine: Routine | None = None


class DocumentRead(NamedTuple):
    """One read of one document, while it is under way."""

    source: Source
    url: str
    document: Document
    gateway: Gateway
    permits: HeldPermits | None  # None in a source's first read, which is free
    news: DocumentNews

    async def send(self, request: Request, usual_error: int | None = None) -> Reply:
        if self.permits:
            return await self.gateway.fetch(request, self.permits, own_status=usual_error)
        return await self.gateway.get(request, paid=False)

    async def fetch_other(self, url: str, *, private_ok: bool) -> Reply:
        """A further request, which is paid for unless the read is free."""
        request = Request(url, private_ok=private_ok)
        return await self.gateway.get(request, paid=self.permits is not None)

    async def fetch(self, max_size: int | None) -> Reply | None:
        """None if the document is as it was when it was last read."""
        url, document = self.url, self.document
        validators = document.validators()
        request = Request(url, validators, document.private_ok, max_size, optional=document.guessed)
        usual_error = own_status((document.error or "").removeprefix(f"{url}: "), document.failures)
        document.wait, asked_at = None, time.monotonic()
        reply = await self.send(request, usual_error)
        if reply.status == usual_error and (wait := retry_after(reply.headers, time.time())):
            # Its host may not be paused. The planner counts from the permit, a moment earlier.
            document.wait = wait + time.monotonic() - asked_at + 1
        if reply.status == 304 and validators:
            return None
        if not 200 <= reply.status < 300:
            raise BadReplyError(url, reply)
        if xxhash.xxh3_64_hexdigest(reply.body) != document.digest:
            return reply
        self.keep(reply)
        return None

    def keep(self, reply: Reply) -> None:
        """Only once all that the reply says is stored, or else a read cut short would lose it."""
        self.document.digest = xxhash.xxh3_64_hexdigest(reply.body)
        if reply.url == self.url:
            self.document.keep_validators(reply.validators)
