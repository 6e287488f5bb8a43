"""Bounds the bytes of the big bodies that are being fetched, or wait to be read.

A page that is known to be big waits for room before it is asked for. One that turns out big when
there is no room is broken off, since a server would not wait for long in the middle of an answer.
After two such first copies in a row, a host's next one is expected to be big too.
"""

from scheduler.live.limits.allowance import Allowance, TryLaterError
from scheduler.records import Permit, Purpose

BIG = 1_000_000  # smaller bodies are bounded by the slots
IN_HAND = 64_000_000
_A_RUN = 2


class BigBodies:
    """The room for big bodies, and the sizes of those that this run has met."""

    def __init__(self) -> None:
        self.room = Allowance(IN_HAND)
        self.sizes: dict[str, int] = {}  # by URL
        self.first_copies: dict[int, tuple[int, int]] = {}  # by host: big ones in a row, and a size


class BodyClaim:
    """The room that one visit or read holds, from before its request until it has ended."""

    def __init__(self, bodies: BigBodies, permit: Permit | None) -> None:
        """Others may be waiting for a fetch that has no permit of its own, so it never waits."""
        self._first_on = permit.host if permit and permit.purpose is Purpose.FIRST else None
        self._counted = False  # among its host's big first copies
        self._bodies, self._held, self._wanted = bodies, 0, 0
        self._assured = self._settled = permit is None  # an assured one is never broken off

    def expect(self, url: str) -> None:
        if not self._settled:
            self._wanted = self._bodies.sizes.get(url, 0) or self.usual_size

    @property
    def usual_size(self) -> int:
        """Above 0 for a first copy on a host whose first copies are all turning out big."""
        if self._first_on is None:
            return 0
        in_a_row, size = self._bodies.first_copies.get(self._first_on, (0, 0))
        return size if in_a_row >= _A_RUN else 0

    def try_reserve(self) -> bool:
        """If there is no room for what is expected, `wait`."""
        if self._wanted and self._bodies.room.try_take(self._wanted):
            self._held, self._wanted, self._assured = self._wanted, 0, True
        return not self._wanted

    async def wait(self) -> None:
        await self._bodies.room.take(self._wanted)
        self._held, self._wanted, self._assured = self._wanted, 0, True

    def grow(self, size: int, at_most: int) -> None:
        """So many bytes have come. Raises TryLaterError if there is no room for them."""
        if size <= BIG or size <= self._held:
            return
        if self._assured:
            self._hold(size)
        elif self._bodies.room.try_take(size - self._held, self._held):
            self._held = size
        else:
            self.close()
            self._wanted = at_most
            self._note_first_copy(at_most)
            raise TryLaterError

    def settle(self, url: str, size: int) -> None:
        """The body has come. Further requests never wait, since others may wait for them."""
        if not self._settled:
            self._assured = self._settled = True
            self._hold(size if size > BIG else 0)
            if size > BIG:
                self._bodies.sizes[url] = size
            elif size:
                self._bodies.sizes.pop(url, None)
            self._note_first_copy(size)

    def close(self) -> None:
        self._hold(0)

    def _note_first_copy(self, size: int) -> None:
        if (host := self._first_on) is not None:
            in_a_row, _ = self._bodies.first_copies.pop(host, (0, 0))
            if size > BIG:
                self._bodies.first_copies[host] = in_a_row + (not self._counted), size
            self._counted = True

    def _hold(self, size: int) -> None:
        if size != self._held:
            self._bodies.room.give_back(self._held - size)
            self._held = size
