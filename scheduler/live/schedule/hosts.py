"""The hosts of a run. A `host` is the planner's index, and a `host_id` the database's."""

import logging

from scheduler.core.hosts import LONGEST_PAUSE, SHORT_DELAY
from scheduler.core.planner import Planner
from scheduler.detect.host_notes import HostNotes
from scheduler.live.clock import Clock
from scheduler.live.threads import in_background
from scheduler.records import HostHealth
from scheduler.results.values import counted
from scheduler.settings import Settings
from scheduler.units import format_duration, format_rate
from store.pages import ensure_host
from store.rows import Host, HostUpdate
from store.run import loading
from store.run.writer import Writer

log = logging.getLogger("recrawl")

_PAUSE_WORTH_TELLING = 1.0


class HostTable:
    """Each host's name, id and notes; it passes delays and pauses to the planner and the store."""

    def __init__(
        self,
        planner: Planner,
        clock: Clock,
        writer: Writer,
        settings: Settings,
        *,
        thrifty: bool = False,
    ) -> None:
        """A `thrifty` run makes one of a host's first tests for noise, and leaves the rest."""
        self._thrifty = thrifty
        self._planner, self._clock, self._writer, self._settings = planner, clock, writer, settings
        self.by_name: dict[str, int] = {}
        self.by_id: dict[int, int] = {}
        self.ids: list[int] = []
        self.notes: list[HostNotes] = []
        self._crawl_delays: dict[int, dict[str, float]] = {}  # by host and origin
        self._delays_untold: set[int] = set()
        self._pauses_told: dict[int, float] = {}
        self._failing_since: dict[int, float] = {}

    def enter(self, row: Host) -> int:
        """Take up a stored host, which an earlier run or another worker may have just visited."""
        host = self.by_id.get(row.id)
        if host is None:
            own = self._settings.for_host(row.name)
            host = self._planner.add_host(own.delay, own.concurrency)
            self.by_id[row.id] = self.by_name[row.name] = host
            self.ids.append(row.id)
            self.notes.append(HostNotes(row.name, thrifty=self._thrifty))
        self.notes[host].load(row.notes)
        self._failing_since.pop(host, None)
        if row.failing_since:
            self._failing_since[host] = row.failing_since
        now = self._clock.now()
        # A request was cut off by a kill, or the clock has been set back. Store what holds now,
        # or else every short run would begin the wait again.
        ahead = max((row.asked_at or now) - now, 0.0)
        until = row.paused_until and min(row.paused_until - ahead, now + LONGEST_PAUSE)
        if ahead:
            self._writer.submit(HostUpdate(row.id, paused_until=until, asked_at=now))
        if until:
            self._planner.put_off(host, until, pause=True)
        return host

    def wait_after_others(self, host: int, row: Host, quiet_since: float) -> None:
        """Keep the delay after the last request of another run, which was before `quiet_since`."""
        delay = max(row.delay or 0.0, self.delay(host))
        if row.asked_at is not None and (row.delay or 0.0) > SHORT_DELAY:
            self._planner.put_off(host, min(row.asked_at, self._clock.now()) + delay)
        elif row.requests or row.delay is not None:
            self._planner.put_off(host, quiet_since + delay)
            if delay > SHORT_DELAY:
                self._writer.submit(HostUpdate(row.id, delay=delay, asked_at=quiet_since))
        else:  # under a long delay, a request would have left its record
            self._planner.put_off(host, quiet_since + min(delay, SHORT_DELAY))

    async def find(self, name: str) -> int:
        """A host that no tracked page is on, met in a redirect or a source, is stored first."""
        if name in self.by_name:
            return self.by_name[name]
        db = self._writer.db
        (row,) = await in_background(lambda: loading.load_hosts(db, [ensure_host(db, name)]))
        return self.by_id[row.id] if row.id in self.by_id else self.enter(row)

    def delay(self, host: int) -> float:
        """Between requests: what the user chose, or what robots.txt asks for if that is longer."""
        return max([self._chosen_delay(host), *self._crawl_delays.get(host, {}).values()])

    def _chosen_delay(self, host: int) -> float:
        own = self._settings.for_host(self.notes[host].name).delay
        return self._settings.host_delay if own is None else own

    def set_crawl_delay(self, host: int, origin: str, seconds: float | None, since: float) -> None:
        """Obey a robots.txt that was read at `since`. One host may have two: http and https."""
        before = self.delay(host)
        if seconds or host in self._crawl_delays:
            self._crawl_delays.setdefault(host, {})[origin] = min(seconds or 0.0, LONGEST_PAUSE)
        if (delay := self.delay(host)) != before:
            self._planner.set_delay(host, delay, since)
            self._delays_untold.add(host)
        self._writer.submit(HostUpdate(self.ids[host], delay=delay))

    def tell_crawl_delays(self) -> None:
        """Call this when no pages are being added, so that a round counts them all."""
        for host in [host for host in self._delays_untold if self.notes[host].pages]:
            self._delays_untold.remove(host)
            notes, delay = self.notes[host], self.delay(host)
            if delay > self._chosen_delay(host):
                log.info(
                    "%s asks for %s between requests (Crawl-delay), so it allows %s, and a round "
                    "of its %s takes %s; the rest of the budget goes to other hosts",
                    notes.name,
                    format_duration(delay),
                    format_rate(1 / delay),
                    counted(notes.pages, "page"),
                    format_duration(delay * notes.pages),
                )

    def note_answer(self, host: int) -> None:
        self._planner.note_health(host, HostHealth.FINE, self._clock.now())
        if self._failing_since.pop(host, None):
            self._writer.submit(HostUpdate(self.ids[host], failing_since=0))

    def note_trouble(
        self, host: int, health: HostHealth, cause: str, retry_after: float | None = None
    ) -> None:
        """Tell the planner, and store the cause. If the host is paused, tell the user."""
        now = self._clock.now()
        since = self._failing_since.setdefault(host, now)
        self._writer.submit(HostUpdate(self.ids[host], failing_since=since, failure=cause))
        self._planner.note_health(host, health, now, retry_after)
        until = self._planner.paused_until(host)
        if until > now and until != self._pauses_told.get(host):
            self._pauses_told[host] = until
            self._writer.submit(HostUpdate(self.ids[host], paused_until=until, asked_at=now))
            if round(until - now, 1) >= _PAUSE_WORTH_TELLING:
                name = self.notes[host].name
                log.warning("%s is paused for %s: %s", name, format_duration(until - now), cause)

    def unsaved_notes(self, host: int) -> HostUpdate:
        self.notes[host].dirty = False
        return HostUpdate(self.ids[host], notes=self.notes[host].dump())
