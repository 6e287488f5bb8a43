"""Politeness: when each host may next be asked for something."""

from array import array
from collections.abc import Callable

import numpy as np

from scheduler.core.snapshot import Floats
from scheduler.units import DAY, HOUR, MINUTE

LONGEST_PAUSE = DAY
SHORT_DELAY = 2.0  # a wait that is not worth the trouble of avoiding
_PATIENCE = 30.0  # with a host's pauses, for whoever waits for a visit
_FAILURES_BEFORE_PAUSE = 3
_LATENCY_MEMORY = 0.9


class Hosts:
    """Each host's delay, pause and requests in flight.

    A host is checked out for each request and checked in after it. The delay runs from the end of
    one response to the start of the next request, so it holds in the server's log whichever of
    the two the server records.
    """

    def __init__(self) -> None:
        self.delay = array("d")
        self.free = array("i")  # how many more requests may be in flight
        self.ready_at = array("d")
        self.paused_until = array("d")
        self.latency = array("d")
        self.lead = 0.0  # while turns are booked ahead: a host that is ready so soon counts as free
        self.places_kept: dict[int, int] = {}  # visits that are waiting for another turn
        self._concurrency = array("i")
        self._failures = array("i")  # in a row
        self._pauses = array("i")  # in a row
        self._down_since: dict[int, float] = {}
        self._waiting: dict[int, set[Callable[[int], None]]] = {}

    def __len__(self) -> int:
        return len(self.delay)

    def add(self, delay: float, concurrency: int) -> int:
        self.delay.append(delay)
        self._concurrency.append(concurrency)
        self.free.append(1 if delay else concurrency)
        self.ready_at.append(-np.inf)
        self.paused_until.append(-np.inf)
        for column in (self.latency, self._failures, self._pauses):
            column.append(0)
        return len(self.delay) - 1

    def set_delay(self, host: int, delay: float, now: float) -> None:
        old = self.delay[host]
        self.free[host] += (self._concurrency[host] - 1) * (bool(old) - bool(delay))
        self.delay[host] = delay
        if delay > old:
            self.wait_until(host, now + delay)

    def wait_until(self, host: int, time: float) -> None:
        self.ready_at[host] = max(self.ready_at[host], time)

    def pause(self, host: int, until: float) -> None:
        self.paused_until[host] = max(self.paused_until[host], until)
        self.wait_until(host, until)

    def on_check_in(self, host: int, callback: Callable[[int], None]) -> None:
        self._waiting.setdefault(host, set()).add(callback)

    def check_in(self, host: int, now: float, took: float | None = 0.0) -> None:
        """`took` is the request's duration, or None if nothing was sent after all."""
        self.free[host] += 1
        if took is not None:
            if (ready := now + self.delay[host]) > self.ready_at[host]:
                self.ready_at[host] = ready
            if took:
                known = self.latency[host] or took
                self.latency[host] = _LATENCY_MEMORY * known + (1 - _LATENCY_MEMORY) * took
        if self._waiting:
            self._call_back(host)

    def keep_place(self, host: int) -> None:
        """A visit that waits, for robots.txt or on a redirect, keeps new visits from piling up."""
        self.places_kept[host] = self.places_kept.get(host, 0) + 1

    def leave_place(self, host: int) -> None:
        self.places_kept[host] -= 1
        if not self.places_kept[host]:
            del self.places_kept[host]
        self._call_back(host)

    def cancel(self, callback: Callable[[int], None]) -> None:
        for callbacks in self._waiting.values():
            callbacks.discard(callback)

    def _call_back(self, host: int) -> None:
        for callback in self._waiting.pop(host, ()):
            callback(host)

    def answered(self, host: int) -> None:
        self._failures[host] = self._pauses[host] = 0
        if self._down_since:
            self._down_since.pop(host, None)

    def is_down(self, host: int, now: float) -> bool:
        """Whether it is paused, and its pauses since it last answered are too long to wait out."""
        return self.paused_until[host] > max(now, self._down_since.get(host, now) + _PATIENCE)

    def honours_turn(self, host: int, now: float) -> bool:
        """Whether a turn that is checked out still holds. A delay may have been set since."""
        return self.free[host] >= 0 and self.ready_at[host] <= now

    def in_flight(self) -> int:
        most = np.where(np.array(self.delay) > 0, 1, np.array(self._concurrency))
        return int(most.sum() - np.sum(self.free))

    def failed(self, host: int, now: float, cycle: float) -> None:
        """One failure may be the page's fault. Several in a row are the host's."""
        self._failures[host] += 1
        if self._failures[host] >= _FAILURES_BEFORE_PAUSE:
            self.back_off(host, now, cycle)

    def back_off(self, host: int, now: float, cycle: float) -> None:
        first = max(self.delay[host], min(cycle / 64, MINUTE))
        self._escalate(host, now, first, max(first, min(cycle / 2, 6 * HOUR)))

    def throttled(self, host: int, now: float, cycle: float, retry_after: float | None) -> None:
        """The host said 429 or 503. Its patience runs in real seconds, however short the cycle."""
        if retry_after:
            self._down_since.setdefault(host, now)
            self.pause(host, now + min(retry_after, LONGEST_PAUSE))
        else:
            first = max(2 * self.delay[host], 1.0, min(cycle / 16, MINUTE))
            self._escalate(host, now, first, max(4 * first, min(cycle / 2, 6 * HOUR)))

    def _escalate(self, host: int, now: float, first: float, longest: float) -> None:
        # Requests that were already in flight when a pause began do not lengthen it.
        if now >= self.paused_until[host]:
            self._down_since.setdefault(host, now)
            pause = first * 2.0 ** min(self._pauses[host], 30)
            self.pause(host, now + min(pause, longest, LONGEST_PAUSE))
            self._pauses[host] += 1

    def caps(self) -> Floats:
        """The most requests a second that each host's delay allows."""
        delay = np.array(self.delay)
        with np.errstate(divide="ignore"):
            return np.where(delay > 0, 1 / (delay + np.array(self.latency)), np.inf)
