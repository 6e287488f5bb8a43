"""Posts each change to a receiver: in order, at least once, and signed as Standard Webhooks are.

It reads the stored feed like any other follower, so a dead receiver never holds up the crawl.
"""

import asyncio
import base64
import hmac
import json
import logging
import random
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import aiohttp
from yarl import URL

from scheduler.errors import InputError
from scheduler.fetch.proxies import Proxies, basic_authorization
from scheduler.fetch.tls import TrustedCertificates
from scheduler.results.changes import POLL_INTERVAL, CursorPassedError, read_changes
from scheduler.results.types import Change
from scheduler.results.warnings import WEBHOOK_FACT
from scheduler.settings import Settings
from scheduler.units import format_duration, format_time
from scheduler.urls import BadUrlError, host_of, split_credentials
from store.database import Database
from store.errors import TransientStoreError
from store.facts import get_fact, set_fact
from store.reads.events import last_event_id

FIRST_BACKOFF = 0.5
LONGEST_BACKOFF = 300.0
_LONGEST_RETRY_AFTER = 3600.0
_SAVE_EVERY = 1.0  # seconds; after a crash, at most this much is sent again
_SECRET_PREFIX = "whsec_"
# Padded, or as long as a key of 16 bytes. Hexadecimal text is valid base64 too, by accident.
_BARE_BASE64 = re.compile(r"(?![0-9a-fA-F]*$)(?:[A-Za-z0-9+/]+={1,2}|[A-Za-z0-9+/]{22,})")

log = logging.getLogger("recrawl")


class _Receiver(NamedTuple):
    """Where the webhook's messages go, by which route, and the keys that sign them."""

    url: URL
    headers: dict[str, str]
    route: dict[str, Any]  # aiohttp's own choice of a proxy would also send logins from ~/.netrc
    keys: list[bytes]


class _Message(NamedTuple):
    """One POST to the webhook, with the place in the change feed that it reaches."""

    cursor: int  # once it is delivered
    id: str  # the same in each attempt, so that a receiver can drop repeats
    body: bytes


class _Refusal(NamedTuple):
    """Why a message was not delivered, and how long the receiver asked to be left alone."""

    cause: str  # never holds the URL, which is why no exception's own text is used
    retry_after: float = 0.0


def check_webhook(settings: Settings) -> None:
    """Refuse a URL or secret that can never work, before a run changes anything."""
    if settings.webhook is not None:
        _receiver(settings)


async def start_cursor(db: Database) -> int:
    """The last id delivered. A crawl's first webhook starts with the changes still to come."""

    def load() -> int:
        if cursor := get_fact(db, WEBHOOK_FACT):
            return int(cursor["after"])
        after = last_event_id(db)
        set_fact(db, WEBHOOK_FACT, {"after": after, "error": None})
        return after

    return await asyncio.to_thread(load)


async def deliver_changes(db: Database, settings: Settings) -> None:
    """Runs until cancelled. Of several workers, only one may run it at a time."""
    receiver = _receiver(settings)
    if not receiver.keys:
        log.warning("webhook: messages are not signed; set RECRAWL_WEBHOOK_SECRET to sign them")
    async with aiohttp.ClientSession(
        timeout=aiohttp.ClientTimeout(total=settings.timeout),
        cookie_jar=aiohttp.DummyCookieJar(),
    ) as session:
        while True:
            try:
                await _Courier(db, session, receiver, await start_cursor(db)).run()
            except TransientStoreError:
                await asyncio.sleep(1)


class _Courier:
    """Posts the change feed to the webhook in order, retrying until each message is taken."""

    def __init__(
        self, db: Database, session: aiohttp.ClientSession, receiver: _Receiver, after: int
    ) -> None:
        self._db, self._session, self._receiver = db, session, receiver
        self._after = after
        self._error: str | None = None
        self._saved: dict[str, Any] | None = None
        self._saved_at = time.monotonic()

    async def run(self) -> None:
        try:
            while True:
                messages = await asyncio.to_thread(_next_messages, self._db, self._after)
                for message in messages:
                    await self._deliver(message)
                    if time.monotonic() - self._saved_at > _SAVE_EVERY:
                        await self._save()
                if not messages:
                    await self._save()
                    await asyncio.sleep(POLL_INTERVAL)
        except asyncio.CancelledError:
            with suppress(TransientStoreError):
                await self._save()
            raise

    async def _deliver(self, message: _Message) -> None:
        backoffs = _backoffs()
        while refusal := await self._post(message):
            wait = max(next(backoffs), refusal.retry_after)
            log.warning("webhook: %s; trying again in %s", refusal.cause, format_duration(wait))
            self._error = refusal.cause
            await self._save()
            await asyncio.sleep(wait)
        if self._error:
            log.info("webhook: delivering again")
        self._after, self._error = message.cursor, None

    async def _post(self, message: _Message) -> _Refusal | None:
        url, headers, route, keys = self._receiver
        now = str(int(time.time()))
        headers = headers | {"webhook-id": message.id, "webhook-timestamp": now}
        if keys:
            signed = f"{message.id}.{now}.".encode() + message.body
            headers["webhook-signature"] = " ".join(
                "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
                for key in keys
            )
        try:
            async with self._session.post(
                url, data=message.body, headers=headers, allow_redirects=False, **route
            ) as response:
                status, retry_after = response.status, response.headers.get("Retry-After", "")
        except TimeoutError:
            return _Refusal("the receiver timed out")
        except aiohttp.ClientSSLError:
            return _Refusal("TLS failed")
        except aiohttp.ClientConnectorError:
            return _Refusal("cannot connect to the receiver")
        except (aiohttp.ClientError, OSError):
            return _Refusal("the receiver gave no proper answer")
        if 200 <= status < 300:
            return None
        wait = min(float(retry_after), _LONGEST_RETRY_AFTER) if retry_after.isdecimal() else 0.0
        return _Refusal(f"the receiver answered {status}", wait)

    async def _save(self) -> None:
        cursor = {"after": self._after, "error": self._error}
        if cursor != self._saved:
            await asyncio.to_thread(set_fact, self._db, WEBHOOK_FACT, cursor)
        self._saved, self._saved_at = cursor, time.monotonic()


def _backoffs() -> Iterator[float]:
    wait = FIRST_BACKOFF
    while True:
        yield wait * random.uniform(0.8, 1.0)
        wait = min(2 * wait, LONGEST_BACKOFF)


def _next_messages(db: Database, after: int) -> list[_Message]:
    try:
        return [_change_message(change) for change in read_changes(db, after=after)]
    except CursorPassedError as error:
        first, last = after + 1, error.resume_after
        log.warning(
            "webhook: retention dropped changes %d to %d before they were sent", first, last
        )
        body = _body("feed.gap", time.time(), {"first_id": first, "last_id": last})
        return [_Message(last, f"gap_{first}_{last}", body)]


def _change_message(change: Change) -> _Message:
    when = change.time.timestamp()
    # With its time, the id differs from those of other crawls that post to the same receiver.
    name = f"msg_{change.id}_{round(when * 1e6)}"
    return _Message(change.id, name, _body(f"page.{change.kind}", when, change.to_json()))


def _body(kind: str, when: float, data: object) -> bytes:
    return json.dumps({"type": kind, "timestamp": format_time(when), "data": data}).encode()


def _receiver(settings: Settings) -> _Receiver:
    assert settings.webhook is not None
    try:
        url, credentials = split_credentials(settings.webhook.get_secret_value())
    except BadUrlError as error:
        raise InputError(f"the webhook {error}") from None
    headers = {"Content-Type": "application/json", "User-Agent": settings.user_agent}
    if credentials:
        headers["Authorization"] = basic_authorization(*credentials)
    target = URL(url, encoded=True)
    route = proxy.route(target, headers) if (proxy := Proxies().for_url(target)) else {}
    route["ssl"] = TrustedCertificates(settings).for_host(host_of(url))
    secret = settings.webhook_secret.get_secret_value() if settings.webhook_secret else ""
    return _Receiver(target, headers, route, _keys(secret) if secret else [])


def _keys(secret: str) -> list[bytes]:
    """Bare base64 has two readings, as text and as Standard Webhooks has it, so both sign."""
    key = _from_base64(secret.removeprefix(_SECRET_PREFIX))
    if not secret.startswith(_SECRET_PREFIX):
        text = secret.encode(errors="surrogateescape")
        return [text, key] if key and _BARE_BASE64.fullmatch(secret.strip()) else [text]
    if not key:
        raise InputError(
            f"the webhook's secret is not base64 after {_SECRET_PREFIX}; copy it again"
        )
    return [key]


def _from_base64(text: str) -> bytes:
    text = text.strip().rstrip("=")
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        return b""
