"""How far the webhook and each alert have come in the change feed, and what went wrong."""

import time
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from scheduler.results.types import StatusWarning
from scheduler.results.values import counted
from scheduler.units import DAY, format_time
from store.database import Database
from store.facts import get_fact, set_fact
from store.reads.events import last_event_id

WEBHOOK_FACT = "webhook"
_TARGETS_FACT = "targets"  # those of the latest run: {the fact with its cursor: its name}
_SKIPS_SHOWN_FOR = 7 * DAY


class TargetCursor(NamedTuple):
    """A target's place in the change feed, and its latest troubles. It is stored as a fact."""

    after: int  # the last id that was delivered or skipped
    error: str | None = None  # why the next one is not delivered
    skipped: int = 0  # changes that were refused for good; the rest describes the last of them
    skipped_id: int = 0
    skipped_at: float = 0.0
    skipped_for: str = ""

    @property
    def lately_skipped(self) -> int:
        return self.skipped if time.time() < self.skipped_at + _SKIPS_SHOWN_FOR else 0

    def skipping(self, changes: int, last_id: int, cause: str) -> "TargetCursor":
        skipped = self.lately_skipped + changes
        return TargetCursor(last_id, None, skipped, last_id, time.time(), cause)


def load_cursor(db: Database, fact: str) -> TargetCursor:
    """A new target starts with the changes still to come."""
    if stored := get_fact(db, fact):
        return TargetCursor(**stored)
    cursor = TargetCursor(last_event_id(db))
    save_cursor(db, fact, cursor)
    return cursor


def save_cursor(db: Database, fact: str, cursor: TargetCursor) -> None:
    set_fact(db, fact, cursor._asdict())


def register_targets(db: Database, names: Mapping[str, str]) -> None:
    """Give each a cursor, and have `status` speak of these alone. `names` are by fact."""
    for fact in names:
        load_cursor(db, fact)
    if get_fact(db, _TARGETS_FACT, {}) != names:
        set_fact(db, _TARGETS_FACT, dict(names))


def delivery_warnings(db: Database) -> Iterator[StatusWarning]:
    for fact, name in get_fact(db, _TARGETS_FACT, {}).items():
        cursor = TargetCursor(**get_fact(db, fact))
        kind, who = ("webhook", "The webhook") if fact == WEBHOOK_FACT else ("alert", f"The {name}")
        if cursor.error:
            waiting = counted(last_event_id(db) - cursor.after, "change")
            yield {
                "code": f"{kind}-failing",
                "message": f"{who} is failing ({cursor.error}), with {waiting} waiting to be sent.",
            }
        if cursor.lately_skipped:
            yield {
                "code": f"{kind}-skipped",
                "message": f"{who} was refused for good ({cursor.skipped_for}), and skipped "
                f"{counted(cursor.skipped, 'change')}: the last was id {cursor.skipped_id}, at "
                f"{format_time(cursor.skipped_at)}. `recrawl changes` still lists them.",
            }
