"""Work beside the event loop, and tasks that end together."""

import asyncio
import os
import sys
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any, TypeVar

_HANDOVER = 0.0002

T = TypeVar("T")
_Inbox = SimpleQueue[Callable[[], None]]

# Starting a thread blocks the event loop until the thread runs, so a few are kept.
_MOST_IDLE = 8
_idle: list[_Inbox] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def in_background(work: Callable[[], T]) -> Awaitable[T]:
    """Like `asyncio.to_thread`, but the program may end without waiting for it.

    So Ctrl-C is prompt even while a million pages are replanned. Not for work that must finish.
    """
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=[inbox], name="recrawl-work", daemon=True).start()
    inbox.put(run)
    return asyncio.wrap_future(future)


def _serve(inbox: _Inbox) -> None:
    while True:
        inbox.get()()
        if len(_idle) >= _MOST_IDLE:
            return
        _idle.append(inbox)


@contextmanager
def quick_handovers() -> Iterator[None]:
    """Have a busy thread give the interpreter's lock back sooner than the usual 5 ms.

    The event loop lets go of the lock at each socket call, and would wait that long every time.
    """
    usual = sys.getswitchinterval()
    sys.setswitchinterval(min(usual, _HANDOVER))
    try:
        yield
    finally:
        if usual > _HANDOVER:
            sys.setswitchinterval(usual)


async def until_first_ends(work: Iterable[Coroutine[Any, Any, object]]) -> object:
    """Run all until one returns or fails, then cancel the rest. Errors are raised as they are."""
    tasks = [asyncio.create_task(one) for one in work]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    results = [task.result() for task in tasks if task in ended]
    return results[0]
