"""Carries the change feed to one target: in order, at least once, and from a cursor of its own.

It reads the stored feed like any other follower, so a dead target holds up neither the crawl nor
another target. The webhook and each alert are such targets.
"""

import asyncio
import logging
import random
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Generic, NamedTuple, Protocol, TypeVar

from scheduler.results.changes import POLL_INTERVAL
from scheduler.results.deliveries import TargetCursor, load_cursor, save_cursor
from scheduler.results.values import counted
from scheduler.units import format_duration
from store.database import Database
from store.errors import TransientStoreError

FIRST_BACKOFF = 0.5
LONGEST_BACKOFF = 300.0
_LONGEST_RETRY_AFTER = 3600.0
_SAVE_EVERY = 1.0  # seconds; after a crash, at most this much is sent again

log = logging.getLogger("recrawl")

T = TypeVar("T")


class Parcel(NamedTuple, Generic[T]):
    """One message to a target, with the place in the change feed that it reaches."""

    cursor: int  # once it is delivered
    content: T | None  # None only moves the cursor, past changes that the target does not want
    changes: int = 1


class Refusal(NamedTuple):
    """Why a message was not delivered, and whether the same message could do better later."""

    cause: str  # never holds the URL, which is why no exception's own text is used
    lasting: bool = False
    retry_after: float = 0.0

    @classmethod
    def of_status(cls, status: int, retry_after: str, *, lasting: bool) -> "Refusal":
        wait = min(float(retry_after), _LONGEST_RETRY_AFTER) if retry_after.isdecimal() else 0.0
        return cls(f"the receiver answered {status}", lasting, wait)


class FeedTarget(Protocol[T]):
    """Somewhere that changes are sent to."""

    name: str  # for people, and free of secrets
    fact: str  # the name under which its cursor is stored
    tries: int  # of a message that meets a lasting refusal
    grace: float  # seconds that a stop waits for a message on its way, which would else go twice

    async def due(self, db: Database, after: int, *, hurry: bool) -> list[Parcel[T]]:
        """What to send now. In a `hurry`, nothing waits for further changes to join it."""

    async def send(self, content: T) -> Refusal | None: ...


class Courier(Generic[T]):
    """Sends a target what is due, tries again after a failure, and skips a lasting refusal."""

    def __init__(self, db: Database, target: FeedTarget[T], unhurried: asyncio.Event) -> None:
        self._db, self._target, self._unhurried = db, target, unhurried
        self._stopping = False
        self._cursor = self._saved = TargetCursor(0)
        self._saved_at = time.monotonic()
        self._backoffs = _backoffs()
        self._refusals = 0  # lasting ones, since a message was last taken

    async def run(self, *, follow: bool) -> None:
        """Unless following, it ends when it has caught up, or at a failure that may pass."""
        while True:
            try:
                self._cursor = self._saved = await asyncio.to_thread(
                    load_cursor, self._db, self._target.fact
                )
                return await self._carry(follow)
            except TransientStoreError:
                if not follow:
                    raise
                await asyncio.sleep(1)
            except asyncio.CancelledError:
                with suppress(TransientStoreError):
                    await self._save()
                raise

    async def _carry(self, follow: bool) -> None:
        name = self._target.name
        while True:
            parcels = await self._target.due(self._db, self._cursor.after, hurry=not follow)
            if refusal := await self._send_with_grace(parcels) if parcels else None:
                self._cursor = self._cursor._replace(error=refusal.cause)
                if not (follow or refusal.lasting):
                    log.warning("%s: %s; the next run tries again", name, refusal.cause)
                    return await self._save()
                wait = max(next(self._backoffs), refusal.retry_after)
                pause = format_duration(wait)
                log.warning("%s: %s; trying again in %s", name, refusal.cause, pause)
                await self._save()
                await asyncio.sleep(wait)
            elif not parcels:
                await self._save()
                if not follow:
                    return
                await asyncio.sleep(POLL_INTERVAL)

    async def _send_with_grace(self, parcels: list[Parcel[T]]) -> Refusal | None:
        sending = asyncio.create_task(self._send_all(parcels))
        try:
            return await asyncio.shield(sending)
        except asyncio.CancelledError:
            self._stopping = True
            grace = None if self._unhurried.is_set() else self._target.grace
            with suppress(TimeoutError, TransientStoreError):
                await asyncio.wait_for(sending, grace)
            raise

    async def _send_all(self, parcels: list[Parcel[T]]) -> Refusal | None:
        """Up to the first that has to be tried again."""
        name = self._target.name
        for parcel in parcels:
            if self._stopping:
                break
            refusal = None if parcel.content is None else await self._target.send(parcel.content)
            if refusal:
                self._refusals += refusal.lasting
                if not refusal.lasting or self._refusals < self._target.tries:
                    return refusal
                skipped = counted(parcel.changes, "change")
                log.warning(
                    "%s: %s; skipped %s, up to id %d", name, refusal.cause, skipped, parcel.cursor
                )
                self._cursor = self._cursor.skipping(parcel.changes, parcel.cursor, refusal.cause)
            elif parcel.content is not None:
                self._refusals = 0
                if self._cursor.error:
                    log.info("%s: delivering again", name)
            self._cursor = self._cursor._replace(after=parcel.cursor, error=None)
            self._backoffs = _backoffs()
            if time.monotonic() - self._saved_at > _SAVE_EVERY:
                await self._save()
        return None

    async def _save(self) -> None:
        if (cursor := self._cursor) != self._saved:
            await asyncio.to_thread(save_cursor, self._db, self._target.fact, cursor)
            self._saved, self._saved_at = cursor, time.monotonic()


def _backoffs() -> Iterator[float]:
    wait = FIRST_BACKOFF
    while True:
        yield wait * random.uniform(0.8, 1.0)
        wait = min(2 * wait, LONGEST_BACKOFF)
