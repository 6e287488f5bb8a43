"""Settings of the whole process that keep a crawl's event loop prompt and its memory small.

Only the commands apply them: a program that uses the Python API owns its process.
"""

import ctypes
import gc
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_HANDOVER = 0.0002
_FROZEN_BY_PYTHON, _MANY_OBJECTS, _MOST_FREEZES = 5000, 20_000, 20
# Above the swing of the requests in flight and the writer's queue, whose objects need no collector.
_THRESHOLDS = (5000, 2, 2)
_OPEN_FILES = 10_240  # the most that macOS grants
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


@contextmanager
def tuned_process() -> Iterator[None]:
    _tune_allocator()
    _allow_more_files()
    with _quick_handovers(), _short_collections():
        yield


def _tune_allocator() -> None:
    """Keep small blocks between parses, which halves their cost, and give large arrays back."""
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, 8_000_000)
        mallopt(_M_MMAP_THRESHOLD, 900_000)


def _allow_more_files() -> None:
    """Each connection is an open file, and macOS starts a process with room for 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        if soft != resource.RLIM_INFINITY and soft < wanted:
            with suppress(ValueError, OSError):  # the crawl then fits within what it has
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


@contextmanager
def _quick_handovers() -> Iterator[None]:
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


@contextmanager
def _short_collections() -> Iterator[None]:
    """Spare the garbage collector what lives long: the libraries now, and the hosts later.

    A full pass stops the loop for up to a microsecond for each object that it walks.
    """
    # Python 3.12 freezes a few itself. Many mean that the program or another crawl sees to this.
    if gc.get_freeze_count() > _FROZEN_BY_PYTHON or not (usual := gc.get_threshold())[0]:
        yield
        return
    # Frozen objects are still freed by their reference counts, but those in cycles are not. A
    # limit on the freezes keeps that from becoming a leak.
    freezes_left = _MOST_FREEZES

    def freeze_many_survivors(phase: str, info: dict[str, int]) -> None:
        nonlocal freezes_left
        after_full_pass = phase == "stop" and info["generation"] == 2
        if after_full_pass and freezes_left and len(gc.get_objects()) > _MANY_OBJECTS:
            freezes_left -= 1
            gc.freeze()

    gc.freeze()
    gc.set_threshold(*_THRESHOLDS)
    gc.callbacks.append(freeze_many_survivors)
    try:
        yield
    finally:
        gc.callbacks.remove(freeze_many_survivors)
        gc.set_threshold(*usual)
        gc.unfreeze()
