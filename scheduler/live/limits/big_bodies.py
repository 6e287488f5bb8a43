"""Bounds the bytes of the big bodies that are being fetched, or wait to be read.

A page that is known to be big waits for room before it is asked for. One that turns out big when
there is no room is broken off, since a server would not wait for long in the middle of an answer.
"""

from scheduler.live.limits.allowance import Allowance, TryLaterError

BIG = 1_000_000  # smaller bodies are bounded by the slots
IN_HAND = 64_000_000


class BigBodies:
    """The room for big bodies, and the sizes of those that this run has met."""

    def __init__(self) -> None:
        self.room = Allowance(IN_HAND)
        self.sizes: dict[str, int] = {}  # by URL


class BodyClaim:
    """The room that one visit or read holds, from before its request until it has ended."""

    __slots__ = ("_assured", "_bodies", "_held", "_settled", "_wanted")

    def __init__(self, bodies: BigBodies, *, exempt: bool) -> None:
        """A fetch that others may be waiting for is `exempt`: it counts, but never waits."""
        self._bodies, self._held, self._wanted = bodies, 0, 0
        self._assured = self._settled = exempt  # an assured one is never broken off

    def expect(self, url: str) -> None:
        if not self._settled:
            self._wanted = self._bodies.sizes.get(url, 0)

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

    def close(self) -> None:
        self._hold(0)

    def _hold(self, size: int) -> None:
        if size != self._held:
            self._bodies.room.give_back(self._held - size)
            self._held = size
