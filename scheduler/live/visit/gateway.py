"""Polite requests: each one, redirect hops included, obeys robots.txt and holds a permit."""

from scheduler.fetch import robots
from scheduler.fetch.reply import (
    DROPPED,
    REDIRECTS,
    Fault,
    Reply,
    failure,
    is_throttling,
    retry_after,
)
from scheduler.fetch.transport import Request, Transport
from scheduler.live.limits.allowance import TryLaterError
from scheduler.live.schedule.dispatcher import Dispatcher
from scheduler.live.statistics import RunCounts
from scheduler.live.visit.permits import HeldPermits, HostUnavailableError
from scheduler.live.visit.redirects import RedirectChain
from scheduler.live.visit.robots_cache import RobotsCache
from scheduler.records import HostHealth
from scheduler.urls import host_of

_NO_FILE = (404, 410)
_HOST_FAULTS = (Fault.TIMEOUT, Fault.CONNECTION)


class Gateway:
    """Sends all of a run's requests through its transport, and follows their redirects."""

    def __init__(
        self, transport: Transport, dispatcher: Dispatcher, cache: RobotsCache, counts: RunCounts
    ) -> None:
        self._transport, self._dispatcher, self._counts = transport, dispatcher, counts
        self._schedule = dispatcher.schedule
        self.robots = cache
        self._serving: set[int] = set()  # hosts that have served a page since their last trouble

    @property
    def cycle(self) -> float:
        return self._schedule.planner.cycle

    async def fetch(
        self,
        request: Request,
        permits: HeldPermits,
        *,
        for_robots: bool = False,
        own_status: int | None = None,
    ) -> Reply:
        """The reply at the end of the request's redirects.

        `own_status` is an error that this page keeps giving, and that need not be the host's.
        """
        url, chain = request.url, RedirectChain(request, in_pages=not for_robots)
        permits.body.expect(url)
        while True:
            request = chain.request
            if not for_robots:
                rules = self.robots.current(request.url) or await self._read_rules(request, permits)
                if isinstance(rules, Reply):
                    return chain.ending_in(rules)
                if not rules.allows(request.url):
                    ban = failure(request.url, Fault.DISALLOWED, "robots.txt disallows it")
                    return chain.ending_in(ban)
            reply = await self._send(request, permits, for_robots, own_status)
            if reply.detail == DROPPED:
                reply = await self._send(request, permits, for_robots, own_status)
            if last := chain.follow(reply):
                permits.body.settle(url, len(last.body))
                return last

    async def get(self, request: Request, *, paid: bool, for_robots: bool = False) -> Reply:
        """Fetch something that is not a visit, such as a source, on permits of its own."""
        permits = HeldPermits(self._dispatcher, free=not paid)
        try:
            return await self.fetch(request, permits, for_robots=for_robots)
        finally:
            permits.close()

    async def rules(self, url: str, *, private_ok: bool) -> robots.Rules | Reply:
        """The robots.txt that governs the URL, or the failure to read it."""
        request, permits = Request(url, private_ok=private_ok), HeldPermits(self._dispatcher)
        return self.robots.current(url) or await self._read_rules(request, permits)

    async def _read_rules(self, request: Request, permits: HeldPermits) -> robots.Rules | Reply:
        async def fetch(url: str, reread: bool) -> Reply:
            file = Request(
                url, None, request.private_ok, robots.MAX_SIZE, truncate=True, optional=True
            )
            return await self.get(file, paid=reread, for_robots=True)

        permits.give_up_turn()
        with permits.waiting():
            return await self.robots.read(request.url, fetch)

    async def _send(
        self, request: Request, permits: HeldPermits, for_robots: bool, own_status: int | None
    ) -> Reply:
        while True:
            try:
                return await self._try_to_send(request, permits, for_robots, own_status)
            except TryLaterError:
                continue

    async def _try_to_send(
        self, request: Request, permits: HeldPermits, for_robots: bool, own_status: int | None
    ) -> Reply:
        """One request, on one permit."""
        host = await self._schedule.hosts.find(host_of(request.url))
        try:
            permit = await permits.take(host, request.url)
        except HostUnavailableError as error:
            return failure(request.url, Fault.CONNECTION, str(error))
        started, reply = self._schedule.clock.now(), None
        more_follow = self._schedule.planner.permits.rows.more_follow(host)
        request = request._replace(on_size=permits.body.grow, more_follow=more_follow)
        try:
            reply = await permits.slot.unless_cut(self._transport.send(request))
            permits.slot.note_answer()
        finally:
            permits.release(permit, started)
            if reply is None:
                self._counts.request(permit, 0, failed=False)
            elif reply.fault is not Fault.REFUSED:
                fine = 0 < reply.status < 400 or (request.optional and reply.status in _NO_FILE)
                self._counts.request(permit, reply.status, failed=not fine, rendering=reply.further)
        # While the host serves its other pages, one that always fails is not the host's trouble.
        if reply.status != own_status or host not in self._serving:
            self._note_health(host, reply, for_robots)
        return reply

    def _note_health(self, host: int, reply: Reply, for_robots: bool) -> None:
        _, clock, _, hosts, _ = self._schedule
        if is_throttling(reply):
            self._serving.discard(host)
            wait = retry_after(reply.headers, clock.now())
            hosts.note_trouble(host, HostHealth.THROTTLED, f"HTTP {reply.status}", wait)
        elif reply.status >= 500 or (reply.fault in _HOST_FAULTS and reply.detail != DROPPED):
            self._serving.discard(host)
            hosts.note_trouble(host, HostHealth.FAILED, reply.detail or f"HTTP {reply.status}")
        elif reply.status:
            hosts.note_answer(host)
            if not for_robots and reply.status not in REDIRECTS:
                self._serving.add(host)
