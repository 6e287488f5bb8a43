"""Work beside the event loop, and tasks that end together."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import Future
from functools import cache
from itertools import count
from queue import PriorityQueue, SimpleQueue
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

T = TypeVar("T")
_Inbox = SimpleQueue[Callable[[], None] | None]
_Lane = PriorityQueue[tuple[int, int, Callable[[], None]]]

# Starting a thread blocks the event loop until the thread runs, so a few are kept.
_MOST_IDLE = 8
_idle: list[_Inbox] = []
_job_numbers = count()
_first_jobs: WeakKeyDictionary[Any, int] = WeakKeyDictionary()  # by task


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

    def __init__(self) -> None:
        self._inbox: _Inbox = SimpleQueue()
        threading.Thread(
            target=_drain, args=[self._inbox], name="recrawl-plan", daemon=True
        ).start()

    def run(self, work: Callable[[], T]) -> Awaitable[T]:
        return _submit(self._inbox, work)

    def close(self) -> None:
        self._inbox.put(None)


def in_size_lane(size: int, work: Callable[[], T]) -> Awaitable[T]:
    """Background work on a body. It waits only behind bodies of up to four times its size.

    Each lane is one thread, so the work under way takes little more memory than its largest part.
    The task that came first is served first, so that it ends and lets go of its body.
    """
    task, number = asyncio.current_task(), next(_job_numbers)
    job, result = _job(work)
    _lane(size.bit_length() // 2).put((_first_jobs.setdefault(task, number), number, job))
    return result


@cache
def _lane(_number: int) -> _Lane:
    def serve() -> None:
        while True:
            lane.get()[2]()

    lane: _Lane = PriorityQueue()
    threading.Thread(target=serve, name="recrawl-read", daemon=True).start()
    return lane


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
    os.register_at_fork(after_in_child=_lane.cache_clear)


def _submit(inbox: _Inbox, work: Callable[[], T]) -> Awaitable[T]:
    job, result = _job(work)
    inbox.put(job)
    return result


def _job(work: Callable[[], T]) -> tuple[Callable[[], None], Awaitable[T]]:
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

    return run, asyncio.wrap_future(future)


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
