"""One transaction's worth of a run's results, and the statements that store it."""

import math
from collections.abc import Iterable

from sqlalchemy import Connection, func

from store import counters, departures
from store.accounts import Debit, debit
from store.bodies import Compressor
from store.bulk import Bulk, bulk_insert, bulk_update, columns_of
from store.checks import store_answers
from store.pages import add_within
from store.rows import (
    CRAWL_ARM,
    CheckAnswer,
    Copy,
    Estimate,
    HostUpdate,
    Move,
    Period,
    Probe,
    RobotsFile,
    VisitRecord,
)
from store.run import retention
from store.run.retention import Retention
from store.schema import bodies, copies, events, hosts, probes, robots, versions, visits
from store.tickets.rows import FilledOrder, TicketRow
from store.tickets.serving import store_tickets

Item = (
    VisitRecord
    | Move
    | Estimate
    | Probe
    | Period
    | HostUpdate
    | RobotsFile
    | Debit
    | CheckAnswer
    | TicketRow
    | FilledOrder
)

# Setting `state` rewrites its index entry even when it stays the same, so it is set apart.
_UPDATE_COPIES = bulk_update(copies, *Copy._fields[1:], "next_visit")
_UPDATE_STATES = Bulk(
    columns_of(copies, "arm", "page_id", "state"),
    lambda batch, _: (
        copies.update()
        .where(copies.c.arm == batch.c.arm, copies.c.page_id == batch.c.page_id)
        .where(copies.c.state != batch.c.state)
        .values(state=batch.c.state)
    ),
)
_UPDATE_ESTIMATES = bulk_update(copies, "rate", "interval", "period", "next_visit")
_UPDATE_HOSTS = Bulk(
    columns_of(hosts, "id", *HostUpdate._fields[1:]),
    lambda batch, _: (
        hosts.update()
        .where(hosts.c.id == batch.c.id)
        .values(
            requests=hosts.c.requests + batch.c.requests,
            errors=hosts.c.errors + batch.c.errors,
            delay=func.coalesce(batch.c.delay, hosts.c.delay),
            paused_until=func.nullif(func.coalesce(batch.c.paused_until, hosts.c.paused_until), 0),
            notes=func.coalesce(batch.c.notes, hosts.c.notes),
            asked_at=func.coalesce(batch.c.asked_at, hosts.c.asked_at),
            failing_since=func.nullif(
                func.coalesce(batch.c.failing_since, hosts.c.failing_since), 0
            ),
            failure=func.coalesce(batch.c.failure, hosts.c.failure),
        )
    ),
)
_INSERT_VISITS = bulk_insert(visits)
_INSERT_BODIES = bulk_insert(bodies, "hash", "size", "data", on_conflict="skip")
_INSERT_VERSIONS = bulk_insert(versions)
_INSERT_EVENTS = bulk_insert(events)
_INSERT_PROBES = bulk_insert(probes, on_conflict="skip")
_REPLACE_ROBOTS = bulk_insert(robots, on_conflict="replace")


class WriteBatch:
    """The items of one transaction, sorted by kind.

    Where several concern one row, the outcome is as if they were written in turn.
    """

    def __init__(self, items: Iterable[Item]) -> None:
        self.records: list[VisitRecord] = []
        self.moves: list[Move] = []
        self.probes: list[Probe] = []
        self.periods: list[Period] = []
        self._latest: dict[tuple[int, int], VisitRecord] = {}
        self._estimates: dict[tuple[int, int], Estimate] = {}
        self._next_visits: dict[tuple[int, int], float | None] = {}
        self._hosts: dict[int, HostUpdate] = {}
        self._answers: list[CheckAnswer] = []
        self._tickets: dict[str, TicketRow] = {}
        self._filled: list[FilledOrder] = []
        self._debits: dict[int, Debit] = {}
        self._robots: dict[str, RobotsFile] = {}
        for item in items:
            self._add(item)

    def _add(self, item: Item) -> None:
        if isinstance(item, VisitRecord):
            self.records.append(item)
            self._latest[item.arm, item.page_id] = item
            self._next_visits[item.arm, item.page_id] = item.next_visit
        elif isinstance(item, Estimate):
            self._estimates[item.arm, item.page_id] = item
            self._next_visits[item.arm, item.page_id] = item.next_visit
        elif isinstance(item, HostUpdate):
            earlier = self._hosts.get(item.host_id)
            self._hosts[item.host_id] = _in_turn(earlier, item) if earlier else item
        elif isinstance(item, Move):
            self.moves.append(item)
            self._add(item.record)
        elif isinstance(item, Probe):
            self.probes.append(item)
        elif isinstance(item, Period):
            self.periods.append(item)
        elif isinstance(item, CheckAnswer):
            self._answers.append(item)
        elif isinstance(item, TicketRow):
            self._tickets[item.id] = item
        elif isinstance(item, FilledOrder):
            self._filled.append(item)
        elif isinstance(item, Debit):
            before = self._debits[item.arm].requests if item.arm in self._debits else 0
            self._debits[item.arm] = item._replace(requests=before + item.requests)
        else:
            self._robots[item.origin] = item

    def store(self, connection: Connection, packed: dict[bytes, bytes], keep: Retention) -> None:
        """`packed` has each new body, compressed. Locks are taken in the order that `add` uses."""
        if self.moves:
            new = [move.page for move in self.moves]
            add_within(connection, new, self.moves[0].record.time, retrack=False, reweigh=False)
        self._store_copies(connection)
        self._store_visits(connection, keep.keep_visits)
        self._store_versions(connection, packed, keep.keep_versions)
        _UPDATE_HOSTS.run(connection, [self._hosts[key] for key in sorted(self._hosts)])
        _REPLACE_ROBOTS.run(connection, list(self._robots.values()))
        _INSERT_PROBES.run(connection, self.probes)
        retention.insert_periods(connection, self.periods)
        store_answers(connection, self._answers)
        store_tickets(connection, self._tickets.values(), self._filled)
        for taken in self._debits.values():
            debit(connection, taken)
        # Last, since every other writer of events waits from here until the commit.
        self._store_events(connection, keep.keep_events)

    def _store_copies(self, connection: Connection) -> None:
        latest = self._latest.items()
        _UPDATE_COPIES.run(
            connection, [(*key, *r.copy[1:], _finite(r.next_visit)) for key, r in latest]
        )
        _UPDATE_STATES.run(connection, [(*key, r.copy.state) for key, r in latest])
        estimates, due = self._estimates.items(), self._next_visits
        _UPDATE_ESTIMATES.run(
            connection, [(*one[:4], one.period, _finite(due[key])) for key, one in estimates]
        )

    def _store_visits(self, connection: Connection, keep: int) -> None:
        rows = [
            (
                r.arm,
                r.page_id,
                r.copy.visits,
                r.time,
                r.verdict,
                r.gap,
                r.change_age,
                r.status,
                r.probe,
                r.copy.seen_hash and r.copy.seen_hash[:8],
                r.quiet,
            )
            for r in self.records
        ]
        _INSERT_VISITS.run(connection, rows)
        retention.prune_visits(connection, [row[:3] for row in rows], keep)

    def _store_versions(
        self, connection: Connection, packed: dict[bytes, bytes], keep: int
    ) -> None:
        new = [(record, record.version) for record in self.records if record.version]
        sizes = {version.body_hash: len(version.body) for _, version in new}
        _INSERT_BODIES.run(connection, [(key, sizes[key], packed[key]) for key in sorted(sizes)])
        rows = [(r.arm, r.page_id, r.copy.version, r.time, v.body_hash, *v[2:]) for r, v in new]
        _INSERT_VERSIONS.run(connection, rows)
        retention.prune_versions(connection, [row[:3] for row in rows], keep)

    def _store_events(self, connection: Connection, keep: int | None) -> None:
        new = [record for record in self.records if record.event and record.arm == CRAWL_ARM]
        if not new:
            return
        # A visit may end after its page's `gone` event, and must not bring it back into an index.
        counters.current(connection, "event", lock=True)
        left = departures.departed(connection, {record.page_id for record in new})
        new = [record for record in new if record.page_id not in left]
        last_id = counters.advance(connection, "event", len(new))
        rows = [
            (
                event_id,
                record.time,
                record.page_id,
                record.event,
                _version_in_event(record),
                record.copy.detail if record.event == "moved" else None,
                record.reason,
            )
            for event_id, record in enumerate(new, last_id - len(new) + 1)
        ]
        _INSERT_EVENTS.run(connection, rows)
        retention.prune_events(connection, last_id, len(new), keep)


def record_of(item: Item) -> VisitRecord | None:
    if isinstance(item, VisitRecord):
        return item
    return item.record if isinstance(item, Move) else None


def pack_bodies(items: Iterable[Item], compressor: Compressor) -> dict[bytes, bytes]:
    new = (record.version for item in items if (record := record_of(item)) and record.version)
    by_hash = {version.body_hash: version.body for version in new}
    return {key: compressor.compress(body) for key, body in by_hash.items()}


def _version_in_event(record: VisitRecord) -> int | None:
    """A change that is known only by another crawler's hash brings no version."""
    by_hash = record.copy.rules is None and not record.version
    return None if by_hash and record.event in ("added", "changed") else record.copy.version or None


def _in_turn(first: HostUpdate, second: HostUpdate) -> HostUpdate:
    return HostUpdate(
        first.host_id,
        first.requests + second.requests,
        first.errors + second.errors,
        first.delay if second.delay is None else second.delay,
        first.paused_until if second.paused_until is None else second.paused_until,
        first.notes if second.notes is None else second.notes,
        first.asked_at if second.asked_at is None else second.asked_at,
        first.failing_since if second.failing_since is None else second.failing_since,
        first.failure if second.failure is None else second.failure,
    )


def _finite(time: float | None) -> float | None:
    return time if time is not None and time < math.inf else None
