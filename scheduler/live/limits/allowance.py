"""A semaphore whose takers want different amounts, and may also ask without waiting."""

import asyncio
from collections import deque


class Allowance:
    """An amount that is lent out in parts, in order of asking. A lone taker may exceed it."""

    def __init__(self, size: int) -> None:
        self._size, self._lent = size, 0
        self._line: deque[tuple[int, asyncio.Future[None]]] = deque()

    def try_take(self, amount: int, held: int = 0) -> bool:
        """One who has `held` some already need not wait in line for more."""
        if (self._line and not held) or not self._fits(amount, held):
            return False
        self._lent += amount
        return True

    async def take(self, amount: int) -> None:
        waiter: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._line.append((amount, waiter))
        self._serve()
        try:
            await waiter
        except asyncio.CancelledError:
            self.give_back(0 if waiter.cancelled() else amount)
            raise

    def give_back(self, amount: int) -> None:
        """A negative amount is taken, whether or not there is room for it."""
        self._lent -= amount
        self._serve()

    def _fits(self, amount: int, held: int = 0) -> bool:
        return self._lent + amount <= self._size or self._lent == held

    def _serve(self) -> None:
        while self._line:
            amount, waiter = self._line[0]
            if not waiter.cancelled():
                if not self._fits(amount):
                    return
                self._lent += amount
                waiter.set_result(None)
            self._line.popleft()


class TryLaterError(Exception):
    """A request was broken off to leave room for others, and is to be sent again in its turn."""
