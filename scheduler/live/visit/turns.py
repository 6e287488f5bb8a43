"""Keep the pages of a host from all paying for the same noise test at once."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext, suppress
from weakref import WeakValueDictionary


class QuestionTurns:
    """Lets the visits that raise the same question about noise ask it one after another."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[tuple[str, ...], asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def in_turn(
        self,
        question: tuple[str, ...],
        patience: float,
        waiting: Callable[[], AbstractContextManager[None]],
    ) -> AsyncIterator[None]:
        """A page that waits is not being visited, so none waits longer than `patience`.

        Within `waiting` it gives up its connection, since the page that it waits for may need that.
        """
        lock, held = self._locks.setdefault(question, asyncio.Lock()), False
        try:
            with suppress(TimeoutError), waiting() if lock.locked() else nullcontext():
                async with asyncio.timeout(patience):
                    held = await lock.acquire()
            yield
        finally:
            if held:
                lock.release()
