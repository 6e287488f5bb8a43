"""Polite requests: each one, redirect hops included, obeys robots.txt, its host and the budget."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal

from scheduler.core.planner import ALL_ARMS, Planner
from scheduler.fetch import robots
from scheduler.fetch.reply import (
    DROPPED,
    REDIRECTS,
    Fault,
    Reply,
    Validators,
    failure,
    redirect_target,
    retry_after,
)
from scheduler.fetch.transport import Request, Transport
from scheduler.live.clock import Clock
from scheduler.live.cluster.membership import Membership
from scheduler.live.schedule.dispatcher import Dispatcher
from scheduler.live.schedule.hosts import HostBook
from scheduler.live.schedule.reserve import Reserve
from scheduler.live.tally import Tally
from scheduler.live.visit.robots_cache import RobotsCache
from scheduler.records import Purpose, Visit
from scheduler.settings import Settings
from scheduler.urls import host_of, origin_of

_MAX_HOPS = 10
_LASTING = (301, 308)
_THROTTLING = (429, 503)
_HOST_FAULTS = (Fault.TIMEOUT, Fault.CONNECTION)


class HostLostError(Exception):
    """This worker's lease on the visited page's host has run out."""


@dataclass(slots=True)
class Trip:
    """The requests of one visit or errand, and how each is paid for."""

    arm: int
    home: int | None  # the visited page's host
    free: bool  # a first copy costs nothing, whatever its hops
    turn: Visit | None = None  # checked out, and not yet used
    prepaid: Visit | None = None  # charged, and not yet used
    credit: tuple[Visit, ...] = ()  # the same, for the requests after that
    borrowed: bool = False  # the turn is on another worker's host
    patient: bool = False  # no visit waits for it, so it never makes the reserve grow


class Gateway:
    def __init__(
        self,
        settings: Settings,
        transport: Transport,
        planner: Planner,
        dispatcher: Dispatcher,
        hosts: HostBook,
        rules: RobotsCache,
        membership: Membership,
        tally: Tally,
        clock: Clock,
        reserve: Reserve,
    ) -> None:
        self._settings, self._transport, self._planner = settings, transport, planner
        self._dispatcher, self._hosts, self._rules = dispatcher, hosts, rules
        self._membership, self._tally, self._clock = membership, tally, clock
        self._reserve = reserve

    @property
    def cycle(self) -> float:
        return self._planner.cycle

    async def get(
        self,
        url: str,
        *,
        paid: bool,
        private_ok: bool,
        validators: Validators | None = None,
        max_size: int | None = None,
    ) -> Reply:
        """Fetch something that is not a visit, such as a source."""
        return await self._errand(url, paid, validators, private_ok, max_size, "page")

    async def _errand(
        self,
        url: str,
        paid: bool,
        validators: Validators | None,
        private_ok: bool,
        max_size: int | None,
        purpose: Literal["page", "robots"],
    ) -> Reply:
        trip = Trip(ALL_ARMS, None, free=not paid, patient=purpose == "page")
        try:
            return await self.follow(trip, url, validators, private_ok, max_size, purpose)
        finally:
            self.finish(trip)
            self._dispatcher.wake()

    async def rules(self, url: str, *, private_ok: bool) -> robots.Rules | Reply:
        """The robots.txt that governs the URL, or the failure to read it."""
        trip = Trip(ALL_ARMS, None, free=True)
        return self._rules.current(url) or await self._read_rules(trip, url, private_ok)

    async def follow(
        self,
        trip: Trip,
        url: str,
        validators: Validators | None,
        private_ok: bool,
        max_size: int | None = None,
        purpose: Literal["page", "robots"] = "page",
    ) -> Reply:
        first, seen, moved_to, lasting = url, {url}, None, True
        while True:
            if purpose == "page" and (refusal := await self._refusal(trip, url, private_ok)):
                reply = refusal
                break
            trusted = url is first or _may_share_credentials(first, url)
            request = (trip, url, validators, private_ok, max_size, purpose == "robots", trusted)
            reply = await self._request(*request)
            if reply.detail == DROPPED:
                reply = await self._request(*request)
            if reply.status not in REDIRECTS:
                break
            target = redirect_target(reply)
            if target is None:
                return failure(url, Fault.REDIRECTS, "a redirect names no http or https URL")
            if target in seen or len(seen) > _MAX_HOPS:
                return failure(url, Fault.REDIRECTS, "the redirects loop, or are too many")
            seen.add(target)
            lasting = lasting and reply.status in _LASTING
            moved_to = target if lasting else moved_to
            # Validators belong to one URL: another could match them by chance.
            url, validators, private_ok = target, None, private_ok and reply.private
        return reply if moved_to is None else reply._replace(moved_to=moved_to)

    async def prepay(self, trip: Trip, requests: int) -> None:
        """Pay for a visit's next requests now, so that the budget puts no gaps between them."""
        assert trip.home is not None
        if self._reserve.in_use and requests > len(trip.credit):
            await self._draw(trip, trip.home, requests - len(trip.credit))
        for _ in range(requests - len(trip.credit)):
            with self._dispatcher.waiting(trip.home):
                trip.turn = await self._dispatcher.turn(trip.home, trip.arm, paid=True)
            trip.credit += (trip.turn,)
            self._give_back(trip)

    def waiting(self, trip: Trip) -> AbstractContextManager[None]:
        return self._dispatcher.waiting(trip.home)

    async def _draw(self, trip: Trip, host: int, requests: int) -> None:
        with self._dispatcher.waiting(trip.home):
            await self._reserve.draw(requests)
        paid = Visit(-1, host, trip.arm, Purpose.ERRAND, self._clock.now(), True)
        trip.credit += (paid,) * requests

    def finish(self, trip: Trip) -> None:
        """Give back whatever the trip did not use."""
        self._give_back(trip)
        if trip.prepaid:
            self._planner.refund(trip.prepaid)
            trip.prepaid = None
        for unused in trip.credit:
            self._planner.refund(unused)
        trip.credit = ()

    def _give_back(self, trip: Trip) -> None:
        if trip.turn:
            self._planner.hosts.check_in(trip.turn.host, self._clock.now(), None)
            trip.turn = None

    async def _refusal(self, trip: Trip, url: str, private_ok: bool) -> Reply | None:
        rules = self._rules.current(url) or await self._read_rules(trip, url, private_ok)
        if isinstance(rules, Reply):
            return rules
        if rules.allows(url):
            return None
        return failure(url, Fault.DISALLOWED, "robots.txt disallows it")

    async def _read_rules(self, trip: Trip, url: str, private_ok: bool) -> robots.Rules | Reply:
        async def fetch(robots_url: str, reread: bool) -> Reply:
            return await self._errand(
                robots_url, reread, None, private_ok, robots.MAX_SIZE, "robots"
            )

        self._give_back(trip)
        with self._dispatcher.waiting(trip.home):
            return await self._rules.read(url, fetch)

    async def _request(
        self,
        trip: Trip,
        url: str,
        validators: Validators | None,
        private_ok: bool,
        max_size: int | None,
        for_robots: bool,
        credentials: bool,
    ) -> Reply:
        name = host_of(url)
        host = self._hosts.by_name.get(name)
        if host is None:
            host = await self._hosts.look_up(name)
        if obstacle := await self._take_turn(trip, host):
            return failure(url, Fault.CONNECTION, obstacle)
        assert trip.turn is not None
        counted_as = trip.prepaid or trip.turn
        trip.turn = trip.prepaid = None
        started = self._clock.now()
        reply = None
        try:
            reply = await self._transport.send(
                Request(url, validators, private_ok, max_size, for_robots, credentials)
            )
        finally:
            now = self._clock.now()
            self._planner.hosts.check_in(host, now, now - started)
            self._dispatcher.wake()
            if trip.borrowed:
                trip.borrowed = False
                self._membership.give_back(self._hosts.ids[host])
            if reply is None or reply.fault is not Fault.REFUSED:
                # Having no robots.txt is no error.
                fine = (404, 410) if for_robots else ()
                failed = reply is not None and not (0 < reply.status < 400 or reply.status in fine)
                self._tally.request(counted_as, reply.status if reply else 0, failed)
                self._hosts.count(host, failed)
        self._heed(host, reply, now)
        return reply

    async def _take_turn(self, trip: Trip, host: int) -> str | None:
        """Have the host checked out for the trip, or say what stands in the way."""
        hosts, host_id = self._planner.hosts, self._hosts.ids[host]
        while True:
            pause = hosts.paused_until[host] - self._clock.now()
            if trip.turn and trip.turn.host == host and pause <= 0:
                if self._membership.holds(host_id):
                    return None
                if host != trip.home and await self._membership.borrow(host_id):
                    trip.borrowed = True
                    return None
                self._give_back(trip)
                if host == trip.home:
                    raise HostLostError
                return "another worker has the host"
            self._give_back(trip)
            if pause > self._settings.timeout:
                return f"{self._hosts.memory(host).name} is paused"
            unpaid = not (trip.free or trip.prepaid or trip.credit)
            if self._reserve.in_use and unpaid and (not trip.patient or self._reserve.covers(1)):
                await self._draw(trip, host, 1)
            if trip.credit and trip.prepaid is None:
                trip.prepaid, trip.credit = trip.credit[0], trip.credit[1:]
            with self._dispatcher.waiting(trip.home):
                paid = not trip.free and trip.prepaid is None
                trip.turn = await self._dispatcher.turn(host, trip.arm, paid=paid)
            if paid:
                trip.prepaid = trip.turn

    def _heed(self, host: int, reply: Reply, now: float) -> None:
        hosts = self._planner.hosts
        if reply.status in _THROTTLING:
            hosts.throttled(host, now, self.cycle, retry_after(reply.headers, now))
        elif reply.status >= 500 or (reply.fault in _HOST_FAULTS and reply.detail != DROPPED):
            hosts.failed(host, now, self.cycle)
        else:
            if reply.status:
                hosts.answered(host)
            return
        self._hosts.note_pause(host, reply.detail or f"HTTP {reply.status}")


def trip_for(visit: Visit) -> Trip:
    free = visit.purpose is Purpose.FIRST and not visit.paid
    return Trip(visit.arm, visit.host, free, turn=visit, prepaid=visit)


def _may_share_credentials(first: str, url: str) -> bool:
    """Within one origin, or up from http to https: never to another host, never into the clear."""
    return origin_of(url) == origin_of(first) or (
        host_of(url) == host_of(first) and url.startswith("https:")
    )
