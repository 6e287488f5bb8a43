"""Monotonic time that reads as UTC."""

import time

_SLEPT = 5.0


class Clock:
    """The time of a run, in seconds since the epoch, which never goes back.

    So setting the system's clock back cannot stall the pace, or make a gap negative.
    """

    def __init__(self) -> None:
        self._offset = time.time() - time.monotonic()

    def now(self) -> float:
        return time.monotonic() + self._offset

    def catch_up(self) -> float:
        """Skip over time that the machine spent asleep, and return how much that was."""
        missed = time.time() - self.now()
        if missed < _SLEPT:
            return 0.0
        self._offset += missed
        return missed
