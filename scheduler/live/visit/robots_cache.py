"""Each origin's robots.txt: read once, kept in the database, and reread within a day (RFC 9309)."""

import asyncio
from collections.abc import Awaitable, Callable
from itertools import islice
from typing import NamedTuple

from scheduler.fetch.reply import Fault, Reply, failure, is_throttling
from scheduler.fetch.robots import Rules
from scheduler.live.schedule.state import Schedule
from scheduler.live.threads import in_background
from scheduler.records import HostHealth
from scheduler.units import HOUR, MINUTE
from scheduler.urls import host_of, origin_of
from store.rows import RobotsFile
from store.run.loading import load_robots
from store.run.writer import Writer

_LIFETIME_CYCLES = 100
_SHORTEST_LIFETIME, _LONGEST_LIFETIME = MINUTE, 23.5 * HOUR
_RETRY_SHARE = 1 / 24  # of the lifetime, while an old copy stands in
_LOADED_AT_ONCE = 500
_PARSED_IN_PLACE = 10_000  # bytes

# Given the URL, and whether the request is a reread, which the budget pays for.
Fetch = Callable[[str, bool], Awaitable[Reply]]


class _CachedRules(NamedTuple):
    """One origin's rules, and how long they stand."""

    rules: Rules
    expires: float
    inherited: bool  # from an earlier run


class RobotsCache:
    """Holds each origin's robots.txt rules, and has the file read when they are missing or old."""

    def __init__(self, schedule: Schedule, writer: Writer, user_agent: str) -> None:
        self._planner, self._clock, _, self._hosts, _ = schedule
        self._writer, self._user_agent = writer, user_agent
        self._entries: dict[str, _CachedRules] = {}
        self._asked: set[str] = set()  # origins that failed to give a first one
        self._reading: dict[str, asyncio.Task[Rules | Reply]] = {}
        self._loading = asyncio.Lock()
        self._wanted: set[str] = set()
        self._loaded: dict[str, RobotsFile | None] = {}
        self._no_rules = Rules(b"", user_agent)

    def current(self, url: str) -> Rules | None:
        entry = self._entries.get(origin_of(url))
        if entry is None or entry.expires <= self._clock.now():
            return None
        # Whoever lifts a ban and starts the crawl again should not have to wait a day.
        return None if entry.inherited and not entry.rules.allows(url) else entry.rules

    def is_known_to_disallow(self, url: str) -> bool:
        """By the rules that are held, however old. None are read for this."""
        entry = self._entries.get(origin_of(url))
        return entry is not None and not entry.rules.allows(url)

    def time_left(self, url: str) -> float:
        """Until the rules for the URL are next read."""
        entry = self._entries.get(origin_of(url))
        return max(entry.expires - self._clock.now(), 0.0) if entry else self._lifetime()

    async def read(self, url: str, fetch: Fetch) -> Rules | Reply:
        """Visits that need the same file at the same time share one request."""
        origin = origin_of(url)
        if origin not in self._reading:
            task = self._reading[origin] = asyncio.create_task(self._read(url, origin, fetch))
            task.add_done_callback(lambda _: self._reading.pop(origin))
        return await asyncio.shield(self._reading[origin])

    async def close(self) -> None:
        tasks = list(self._reading.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _lifetime(self) -> float:
        lifetime = _LIFETIME_CYCLES * self._planner.cycle
        return min(max(lifetime, _SHORTEST_LIFETIME), _LONGEST_LIFETIME)

    async def _read(self, url: str, origin: str, fetch: Fetch) -> Rules | Reply:
        host = await self._hosts.find(host_of(url))
        if origin not in self._entries and origin not in self._asked:
            if stored := await self._load(origin):
                await self._adopt(host, stored, inherited=True)
            if rules := self.current(url):
                return rules

        old = self._entries.get(origin)
        reply = await fetch(f"{origin}/robots.txt", old is not None or origin in self._asked)
        now = self._clock.now()
        if reply.fault is Fault.REFUSED and reply.url == f"{origin}/robots.txt":
            return reply  # the host itself is out of bounds, which says nothing about its rules
        body = _rules_in(reply)
        if body is not None:
            self._asked.discard(origin)
            self._writer.submit(file := RobotsFile(origin, now, body))
            return await self._adopt(host, file, inherited=False)
        if old:
            self._entries[origin] = _CachedRules(
                old.rules, now + _RETRY_SHARE * self._lifetime(), False
            )
            return old.rules
        self._asked.add(origin)
        cause = f"robots.txt cannot be read ({reply.detail or f'HTTP {reply.status}'})"
        self._hosts.note_trouble(host, HostHealth.UNUSABLE, cause)
        return failure(url, Fault.NO_ROBOTS, cause)

    async def _load(self, origin: str) -> RobotsFile | None:
        """A restart meets many hosts at once, so one query serves all that are waiting."""
        self._wanted.add(origin)
        async with self._loading:
            if origin not in self._loaded:
                origins = [origin, *islice(self._wanted, _LOADED_AT_ONCE)]
                found = await in_background(lambda: load_robots(self._writer.db, origins))
                self._wanted.difference_update(origins)
                self._loaded.update({one: found.get(one) for one in origins})
            self._wanted.discard(origin)
            return self._loaded.pop(origin)

    async def _adopt(self, host: int, file: RobotsFile, *, inherited: bool) -> Rules:
        if not file.body:
            rules = self._no_rules
        elif len(file.body) <= _PARSED_IN_PLACE:
            rules = Rules(file.body, self._user_agent)
        else:
            rules = await in_background(lambda: Rules(file.body, self._user_agent))
        if (fetched_at := min(file.fetched_at, self._clock.now())) < file.fetched_at:
            self._writer.submit(file._replace(fetched_at=fetched_at))  # the clock has been set back
        self._entries[file.origin] = _CachedRules(rules, fetched_at + self._lifetime(), inherited)
        self._hosts.set_crawl_delay(host, file.origin, rules.crawl_delay, fetched_at)
        return rules


def _rules_in(reply: Reply) -> bytes | None:
    """The file; empty where there is none (RFC 9309, 2.3.1.3); None if unreachable (2.3.1.4)."""
    if 200 <= reply.status < 300:
        return reply.body
    if reply.fault in (Fault.REDIRECTS, Fault.REFUSED) or (
        300 <= reply.status < 500 and not is_throttling(reply)
    ):
        return b""
    return None
