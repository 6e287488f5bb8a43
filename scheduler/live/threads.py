"""Work beside the event loop, and tasks that end together."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import Future
from functools import cache
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
_Inbox = SimpleQueue[Callable[[], None] | None]

# Starting a thread blocks the event loop until the thread runs, so a few are kept.
_MOST_IDLE = 8
_idle: list[_Inbox] = []


def in_background(work: Callable[[], T]) -> Awaitable[T]:
    """Like `asyncio.to_thread`, but the program may end without waiting for it.

    So Ctrl-C is prompt even while a million pages are replanned. Not for work that must finish.
    """
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=[inbox], name="recrawl-work", daemon=True).start()
    return _submit(inbox, work)


class WorkThread:
    """Background work in order, on one thread, so that each job reuses the last one's memory."""

    def __init__(self, name: str = "recrawl-plan") -> None:
        self._inbox: _Inbox = SimpleQueue()
        threading.Thread(target=_drain, args=[self._inbox], name=name, daemon=True).start()

    def run(self, work: Callable[[], T]) -> Awaitable[T]:
        return _submit(self._inbox, work)

    def close(self) -> None:
        self._inbox.put(None)


def in_size_lane(size: int, work: Callable[[], T]) -> Awaitable[T]:
    """Background work on a body. It waits only behind bodies of up to four times its size.

    Each lane is one thread, so the work under way takes little more memory than its largest part.
    """
    return _lane(size.bit_length() // 2).run(work)


@cache
def _lane(_number: int) -> WorkThread:
    return WorkThread("recrawl-read")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
    os.register_at_fork(after_in_child=_lane.cache_clear)


def _submit(inbox: _Inbox, work: Callable[[], T]) -> Awaitable[T]:
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

    inbox.put(run)
    return asyncio.wrap_future(future)


def _do_next(inbox: _Inbox) -> bool:
    if job := inbox.get():
        job()
    return job is not None


def _drain(inbox: _Inbox) -> None:
    while _do_next(inbox):
        pass


def _serve(inbox: _Inbox) -> None:
    while _do_next(inbox):
        if len(_idle) >= _MOST_IDLE:
            return
        _idle.append(inbox)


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
