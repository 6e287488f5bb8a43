"""Settings of the whole process that keep a crawl's event loop prompt and its memory small."""

import ctypes
import gc
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from scheduler.one_thread import one_blas_thread

_HANDOVER = 0.0002
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


@contextmanager
def tuned_process() -> Iterator[None]:
    _tune_allocator()
    with _quick_handovers(), _short_collections(), one_blas_thread():
        yield


def _tune_allocator() -> None:
    """Keep small blocks between parses, which halves their cost, and give large arrays back."""
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, 8_000_000)
        mallopt(_M_MMAP_THRESHOLD, 900_000)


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
    """Spare the garbage collector all that exists now, such as the libraries: 70 ms a pass."""
    ours = not gc.get_freeze_count()
    if ours:
        gc.freeze()
    try:
        yield
    finally:
        if ours:
            gc.unfreeze()
