"""How a visit comes by a permit for each request after its first, and what each one costs."""

from contextlib import AbstractContextManager, nullcontext

from scheduler.live.schedule.dispatcher import Dispatcher
from scheduler.records import ALL_ARMS, Permit, Purpose


class HostLostError(Exception):
    """This worker's lease on the visited page's host has run out."""


class HostUnavailableError(Exception):
    """A request cannot be sent to its host in reasonable time; the message says why."""


class HeldPermits:
    """The permits of one visit, or of one read of robots.txt or a source.

    A permit is a turn on a host and a payment. They are held apart, since a visit that has to wait
    gives up its turn and keeps what it has paid. `close` gives back whatever was not used.
    """

    __slots__ = (
        "_arm",
        "_borrowed",
        "_check",
        "_dispatcher",
        "_home",
        "_payments",
        "_schedule",
        "_turn",
        "free",
    )

    def __init__(
        self, dispatcher: Dispatcher, first: Permit | None = None, *, free: bool = False
    ) -> None:
        """A visit starts with its `first`."""
        self._dispatcher, self._schedule = dispatcher, dispatcher.schedule
        self._arm = first.arm if first else ALL_ARMS
        # The visited page's host. A source's document may be on another worker's.
        self._home = first.host if first and first.purpose is not Purpose.READ else None
        # A first copy costs nothing, whatever its hops. Nor does a check, even its tests for noise.
        self.free = not first.paid if first else free
        self._check = first is not None and first.purpose is Purpose.CHECK
        self._turn = first  # its host is checked out
        self._payments = [first] if first else []
        self._borrowed = False  # the turn is on another worker's host

    async def take(self, host: int) -> Permit:
        """The permit for a request that goes to the host now. Follow this with `release`."""
        planner, clock, _, hosts, membership = self._schedule
        while True:
            pause = planner.paused_until(host) - (now := clock.now())
            if (turn := self._turn) and turn.host == host and planner.hosts.honours_turn(host, now):
                paid = (self._payments[0] if self._payments else turn).paid
                if stored := self._dispatcher.write_ahead.before_request(host, paid=paid):
                    await stored
                if not membership.holds(hosts.ids[host]):
                    await self._borrow(host)
                permit = self._payments.pop(0) if self._payments else turn
                self._turn = None
                return permit if permit.host == host else permit._replace(host=host)
            self.give_up_turn()
            if pause > self._dispatcher.longest_pause:
                raise HostUnavailableError(f"{hosts.notes[host].name} is paused")
            await self._ask(host, paid=not (self.free or self._check or self._payments))

    def release(self, permit: Permit, started: float) -> None:
        """The request that was sent at `started` has ended."""
        planner, clock, _, hosts, membership = self._schedule
        now = clock.now()
        planner.release(permit, now, now - started)
        self._dispatcher.write_ahead.after_request(permit.host)
        self._dispatcher.wake()
        if self._borrowed:
            self._borrowed = False
            membership.give_back(hosts.ids[permit.host])

    async def prepay(self, requests: int) -> None:
        """Pay for a visit's next requests now, so that the budget puts no gaps between them."""
        assert self._home is not None
        while requests > len(self._payments) and not self._check:
            await self._ask(self._home, paid=True)
            self.give_up_turn()

    def waiting(self) -> AbstractContextManager[None]:
        """Meanwhile a visit leaves its connection to other hosts' visits."""
        return nullcontext() if self._home is None else self._dispatcher.waiting(self._home)

    def give_up_turn(self) -> None:
        if self._turn:
            self._schedule.planner.release(self._turn, self._schedule.clock.now())
            self._turn = None

    def close(self) -> None:
        self.give_up_turn()
        while self._payments:
            self._schedule.planner.refund(self._payments.pop())

    async def _ask(self, host: int, *, paid: bool) -> None:
        with self.waiting():
            self._turn = await self._dispatcher.ask(host, self._arm, paid=paid)
        if paid:
            self._payments.append(self._turn)

    async def _borrow(self, host: int) -> None:
        schedule = self._schedule
        if host != self._home and await schedule.membership.borrow(schedule.hosts.ids[host]):
            self._borrowed = True
            return
        self.give_up_turn()
        if host == self._home:
            raise HostLostError
        raise HostUnavailableError("another worker has the host")
