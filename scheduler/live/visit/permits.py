"""How a visit comes by all that each of its requests needs, and what each one costs."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from scheduler.core.hosts import SHORT_DELAY
from scheduler.live.limits.big_bodies import BodyClaim
from scheduler.live.limits.slots import Slot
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
        "body",
        "free",
        "slot",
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
        self.slot = Slot(dispatcher.slots, given=first is not None)
        self.body = BodyClaim(dispatcher.big_bodies, first)

    async def take(self, host: int, url: str) -> Permit:
        """The permit for a request that goes to the host now. Follow this with `release`.

        Raises TryLaterError if the look-up of its address was cut short.
        """
        planner, clock, _, hosts, membership = self._schedule
        ceiling, slot = self._dispatcher.addresses, self.slot
        addresses: list[str] | None = None if ceiling.applies_to(host) else []
        if not self.body.try_reserve():
            self.give_up_turn()
            with self.waiting(keep_place=self.body.usual_size > 0):  # else its small pages go on
                await self.body.wait()
        if slot.was_cut and planner.hosts.delay[host] <= SHORT_DELAY:
            await self._wait_for_lane()  # before paying again, or quick hosts would go short
        while True:
            turn = self._turn
            if not (turn and turn.host == host and planner.hosts.honours_turn(host, clock.now())):
                await self._take_turn(host)
            elif not slot.try_begin(host):
                await self._wait_for_lane()
            elif addresses is None:
                addresses = await slot.unless_cut(ceiling.limited_addresses(url))
                if not ceiling.try_call(addresses, host):
                    with self.waiting():
                        await ceiling.wait_for_call(addresses, host)
            elif not (self._borrowed or membership.holds(hosts.ids[host])):
                await self._borrow(host)  # meanwhile it may become this worker's, with a new wait
            else:
                paid = (self._payments[0] if self._payments else turn).paid
                if stored := self._dispatcher.write_ahead.before_request(host, paid=paid):
                    await stored
                if wait := ceiling.book_sending(addresses, host):
                    await asyncio.sleep(wait)
                if self._borrowed or membership.holds(hosts.ids[host]):
                    permit = self._payments.pop(0) if self._payments else turn
                    self._turn = None
                    return permit if permit.host == host else permit._replace(host=host)

    def release(self, permit: Permit, started: float) -> None:
        """The request that was sent at `started` has ended."""
        now = self._schedule.clock.now()
        self._schedule.planner.release(permit, now, now - started)
        self._dispatcher.write_ahead.after_request(permit.host)
        self._dispatcher.wake()
        self._give_back(permit.host)
        if self._home is None:  # what follows may well need a slot for requests of its own
            self.slot.leave()

    async def prepay(self, requests: int) -> None:
        """Pay for a visit's next requests now, so that the budget puts no gaps between them."""
        assert self._home is not None
        while requests > len(self._payments) and not self._check:
            await self._ask(self._home, paid=True)
            self.give_up_turn()

    @contextmanager
    def waiting(self, *, keep_place: bool = True) -> Iterator[None]:
        """Meanwhile its slot is left to other hosts, and a visit keeps its place on its own."""
        planner, home = self._schedule.planner, self._home if keep_place else None
        self.slot.leave()
        if home is not None:
            planner.set_waiting(home, True)
        try:
            yield
        finally:
            self.slot.set_occupied(self._home is not None)
            if home is not None:
                planner.set_waiting(home, False)

    def give_up_turn(self) -> None:
        if self._turn:
            self._schedule.planner.release(self._turn, self._schedule.clock.now())
            self._give_back(self._turn.host)
            self._turn = None

    def close(self) -> None:
        self.give_up_turn()
        while self._payments:
            self._schedule.planner.refund(self._payments.pop())
        self.body.close()
        self.slot.close()

    async def _take_turn(self, host: int) -> None:
        planner, clock, _, hosts, _ = self._schedule
        self.give_up_turn()
        if planner.paused_until(host) - clock.now() > self._dispatcher.longest_pause:
            raise HostUnavailableError(f"{hosts.notes[host].name} is paused")
        await self._ask(host, paid=not (self.free or self._check or self._payments))

    async def _ask(self, host: int, *, paid: bool) -> None:
        with self.waiting():
            self._turn = await self._dispatcher.ask(host, self._arm, paid=paid)
        if paid:
            self._payments.append(self._turn)

    async def _wait_for_lane(self) -> None:
        self.give_up_turn()  # one who has a place in the lane may need it
        with self.waiting():
            await self.slot.wait_for_lane()

    async def _borrow(self, host: int) -> None:
        schedule = self._schedule
        if host != self._home and await schedule.membership.borrow(schedule.hosts.ids[host]):
            self._borrowed = True
            return
        self.give_up_turn()
        if host == self._home:
            raise HostLostError
        raise HostUnavailableError("another worker has the host")

    def _give_back(self, host: int) -> None:
        """End a loan, once its lender can read any pause that the host asked for."""
        if self._borrowed:
            self._borrowed = False
            membership, host_id = self._schedule.membership, self._schedule.hosts.ids[host]
            stored = self._dispatcher.write_ahead.all_stored()
            stored.add_done_callback(lambda _: membership.give_back(host_id))
