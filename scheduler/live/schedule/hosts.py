"""The hosts of a run: their names and ids, and what has yet to be written down about them."""

import logging
from collections import Counter
from collections.abc import Iterator

from scheduler.core.hosts import LONGEST_PAUSE
from scheduler.core.planner import Planner
from scheduler.detect.host_notes import HostNotes
from scheduler.live.clock import Clock
from scheduler.live.threads import in_background
from scheduler.settings import Settings
from scheduler.units import format_duration, format_rate
from store.database import Database
from store.pages import ensure_host
from store.rows import Host, HostUpdate
from store.run import loading
from store.run.writer import Writer

log = logging.getLogger("recrawl")

_PAUSE_WORTH_TELLING = 1.0


class HostBook:
    """A `host` here is the planner's index, and a `host_id` the database's."""

    def __init__(
        self, db: Database, writer: Writer, settings: Settings, planner: Planner, clock: Clock
    ) -> None:
        self._db, self._writer, self._settings = db, writer, settings
        self._planner, self._clock = planner, clock
        self.by_name: dict[str, int] = {}
        self.by_id: dict[int, int] = {}
        self.ids: list[int] = []
        self._memories: list[HostNotes] = []
        self._crawl_delays: dict[int, dict[str, float]] = {}  # by host and origin
        self._requests: Counter[int] = Counter()
        self._errors: Counter[int] = Counter()
        self._pauses_told: dict[int, float] = {}

    def memory(self, host: int) -> HostNotes:
        return self._memories[host]

    def enter(self, row: Host) -> int:
        """Take up a stored host, which an earlier run or another worker may have just visited."""
        hosts, host = self._planner.hosts, self.by_id.get(row.id)
        if host is None:
            own = self._settings.for_host(row.name)
            host = self._planner.add_host(own.delay, own.concurrency)
            self.by_id[row.id] = self.by_name[row.name] = host
            self.ids.append(row.id)
            self._memories.append(HostNotes(row.name))
        self._memories[host].load(row.notes)
        if row.paused_until:
            hosts.pause(host, min(row.paused_until, self._clock.now() + LONGEST_PAUSE))
        return host

    async def look_up(self, name: str) -> int:
        """A host that no tracked page is on, met in a redirect or a source."""
        db = self._db
        (row,) = await in_background(lambda: loading.load_hosts(db, [ensure_host(db, name)]))
        return self.by_id[row.id] if row.id in self.by_id else self.enter(row)

    def set_crawl_delay(self, host: int, origin: str, seconds: float | None, since: float) -> None:
        """Obey a robots.txt that was read at `since`. One host may have two: http and https."""
        hosts, memory = self._planner.hosts, self._memories[host]
        if seconds or host in self._crawl_delays:
            self._crawl_delays.setdefault(host, {})[origin] = min(seconds or 0.0, LONGEST_PAUSE)
        own = self._settings.for_host(memory.name).delay
        chosen = self._settings.host_delay if own is None else own
        delay = max([chosen, *self._crawl_delays.get(host, {}).values()])
        if delay != hosts.delay[host]:
            hosts.set_delay(host, delay, since)
            if delay > chosen:
                log.info(
                    "%s asks for %s between requests (Crawl-delay), so it allows %s, and a round "
                    "of its %s pages takes %s; the rest of the budget goes to other hosts",
                    memory.name,
                    format_duration(delay),
                    format_rate(1 / delay),
                    f"{memory.pages:,}",
                    format_duration(delay * memory.pages),
                )
        self._writer.submit(HostUpdate(self.ids[host], delay=delay))

    def count(self, host: int, failed: bool) -> None:
        self._requests[host] += 1
        if failed:
            self._errors[host] += 1

    def note_pause(self, host: int, cause: str) -> None:
        until = self._planner.hosts.paused_until[host]
        left = until - self._clock.now()
        if left > 0 and until != self._pauses_told.get(host):
            self._pauses_told[host] = until
            self._writer.submit(HostUpdate(self.ids[host], paused_until=until))
            if round(left, 1) >= _PAUSE_WORTH_TELLING:
                name = self._memories[host].name
                log.warning("%s is paused for %s: %s", name, format_duration(left), cause)

    def unsaved_notes(self, host: int) -> HostUpdate:
        memory = self._memories[host]
        memory.dirty = False
        return HostUpdate(self.ids[host], notes=memory.dump())

    def unsaved_counts(self) -> Iterator[HostUpdate]:
        requests, errors = self._requests, self._errors
        self._requests, self._errors = Counter(), Counter()
        return (HostUpdate(self.ids[host], count, errors[host]) for host, count in requests.items())
