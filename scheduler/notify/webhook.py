"""The webhook: each change as a POST of JSON, signed as Standard Webhooks are."""

import asyncio
import base64
import hmac
import json
import logging
import re
import time
from typing import Any, NamedTuple

import aiohttp
from yarl import URL

from scheduler.errors import InputError
from scheduler.fetch.proxies import Proxies, basic_authorization
from scheduler.fetch.tls import TrustedCertificates
from scheduler.notify.courier import Parcel, Refusal
from scheduler.results.changes import CursorPassedError, read_changes
from scheduler.results.deliveries import WEBHOOK_FACT
from scheduler.results.types import Change
from scheduler.settings import Settings
from scheduler.units import format_time
from scheduler.urls import BadUrlError, host_of, split_credentials
from store.database import Database

# These refuse one message. After any other answer, such as a 401 or a 404, the next would fare no
# better, so all wait until the receiver is mended.
_BAD_MESSAGE = (400, 406, 409, 413, 415, 422)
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


class _Post(NamedTuple):
    """One POST to the webhook."""

    id: str  # the same in each attempt, so that a receiver can drop repeats
    body: bytes


def check_webhook(settings: Settings) -> None:
    """Refuse a URL or secret that can never work, before a run changes anything."""
    if settings.webhook is not None:
        _receiver(settings)


class WebhookTarget:
    """Makes a signed POST of each change. Close it after use."""

    name, fact, tries = "webhook", WEBHOOK_FACT, 3
    grace = 1.0  # short, since a receiver knows a repeat by its id

    def __init__(self, settings: Settings) -> None:
        self._receiver, self._timeout = _receiver(settings), settings.timeout
        self._session: aiohttp.ClientSession | None = None

    async def due(self, db: Database, after: int, *, hurry: bool) -> list[Parcel[_Post]]:
        return await asyncio.to_thread(_next_posts, db, after)

    async def send(self, content: _Post) -> Refusal | None:
        url, headers, route, keys = self._receiver
        now = str(int(time.time()))
        headers = headers | {"webhook-id": content.id, "webhook-timestamp": now}
        if keys:
            signed = f"{content.id}.{now}.".encode() + content.body
            headers["webhook-signature"] = " ".join(
                "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
                for key in keys
            )
        try:
            async with self._open().post(
                url, data=content.body, headers=headers, allow_redirects=False, **route
            ) as response:
                status, retry_after = response.status, response.headers.get("Retry-After", "")
        except TimeoutError:
            return Refusal("the receiver timed out")
        except aiohttp.ClientSSLError:
            return Refusal("TLS failed")
        except aiohttp.ClientConnectorError:
            return Refusal("cannot connect to the receiver")
        except (aiohttp.ClientError, OSError):
            return Refusal("the receiver gave no proper answer")
        if 200 <= status < 300:
            return None
        return Refusal.of_status(status, retry_after, lasting=status in _BAD_MESSAGE)

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _open(self) -> aiohttp.ClientSession:
        if self._session is None:
            if not self._receiver.keys:
                log.warning(
                    "webhook: messages are not signed; set RECRAWL_WEBHOOK_SECRET to sign them"
                )
            self._session = aiohttp.ClientSession(
                timeout=aiohttp.ClientTimeout(total=self._timeout),
                cookie_jar=aiohttp.DummyCookieJar(),
            )
        return self._session


def _next_posts(db: Database, after: int) -> list[Parcel[_Post]]:
    try:
        return [_post_of(change) for change in read_changes(db, after=after)]
    except CursorPassedError as error:
        first, last = after + 1, error.resume_after
        log.warning(
            "webhook: retention dropped changes %d to %d before they were sent", first, last
        )
        body = _body("feed.gap", time.time(), {"first_id": first, "last_id": last})
        return [Parcel(last, _Post(f"gap_{first}_{last}", body), last - after)]


def _post_of(change: Change) -> Parcel[_Post]:
    when = change.time.timestamp()
    # With its time, the id differs from those of other crawls that post to the same receiver.
    name = f"msg_{change.id}_{round(when * 1e6)}"
    return Parcel(change.id, _Post(name, _body(f"page.{change.kind}", when, change.to_json())))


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
