"""One HTTP exchange: exactly one request, whose faults are values and not exceptions."""

import asyncio
import os
import re
import socket
import ssl
from typing import Any, Self

import aiohttp
from aiohttp.helpers import is_ip_address
from aiohttp.http import HttpProcessingError
from multidict import CIMultiDict
from yarl import URL

from scheduler.errors import InputError
from scheduler.fetch import compression
from scheduler.fetch.connections import Exchange, Pool, current, socket_allowance
from scheduler.fetch.proxies import Proxies, basic_authorization
from scheduler.fetch.reply import DROPPED, Fault, Reply, Validators, failure
from scheduler.fetch.tls import TrustedCertificates
from scheduler.fetch.transport import Request
from scheduler.settings import HostSettings, Settings
from scheduler.units import format_duration
from scheduler.urls import host_of

_LOOKUP_TIMEOUT = 5.0  # after this, the request itself waits for the rest of the look-up
_MAX_HEADER = 65536
_MAX_HEADERS = 256
_MAX_VALIDATOR = 4096  # servers refuse requests with much longer lines
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class HttpTransport:
    """The transport that makes plain HTTP requests, with aiohttp."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._host_headers = {
            name: headers
            for name, host in settings.hosts.items()
            if (headers := _headers_of(name, host))
        }
        self._proxies = Proxies() or None
        self._certificates = TrustedCertificates(settings)
        self._closers: set[str] = set()  # hosts that have dropped a kept connection

    async def __aenter__(self) -> Self:
        busy, idle = socket_allowance(self._settings.concurrency)
        self._sockets = asyncio.Semaphore(busy)
        self._pool = Pool(idle, ssl=self._certificates.default)
        self._session = aiohttp.ClientSession(
            connector=self._pool,
            headers={
                "User-Agent": self._settings.user_agent,
                "Accept-Encoding": compression.ACCEPTED,
            },
            timeout=aiohttp.ClientTimeout(total=self._settings.timeout, ceil_threshold=60),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            middlewares=(_never_resend,),
            max_line_size=_MAX_HEADER,
            max_field_size=_MAX_HEADER,
            max_headers=_MAX_HEADERS,
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def addresses_of(self, url: str) -> list[str]:
        try:
            target = _target(url)
            name = target.raw_host or ""
            if self._proxies and self._proxies.for_url(target):
                return await self._proxies.addresses_of(name)
            if is_ip_address(name):
                return [name]
            async with asyncio.timeout(min(self._settings.timeout, _LOOKUP_TIMEOUT)):
                return await self._pool.addresses_of(name, target.port or 0)
        except (OSError, ValueError):
            return []

    async def send(self, request: Request) -> Reply:
        url, validators, private_ok, _, _, credentials, cookies, script = request[:8]
        host = host_of(url)
        headers = CIMultiDict(self._host_headers.get(host, ()) if credentials else ())
        if script:
            headers.extend({k: v for k, v in script.headers.items() if k not in headers})
        if cookies:
            headers["Cookie"] = "; ".join([*headers.getall("Cookie", ()), cookies])
        raw_headers = _add_validators(headers, validators) if validators else b""
        private_ok = private_ok or self._settings.allow_private
        exchange = Exchange(private_ok, host not in self._closers, raw_headers, request.more_follow)
        if not exchange.keep_alive:
            headers["Connection"] = "close"
        token = current.set(exchange)
        try:
            target = _target(url)
            route: dict[str, Any] = {}
            private = None
            if self._proxies and (proxy := self._proxies.for_url(target)):
                private = await self._proxies.leads_to_private(target.raw_host or "")
                if private and not exchange.private_ok:
                    return _refused(url)
                exchange.private_ok = True  # the connection is to the user's own proxy
                route = proxy.route(target, headers)
            route["ssl"] = self._certificates.for_host(host)
            async with (
                self._sockets,
                self._session.request(
                    script.method if script else "GET",
                    target,
                    headers=headers,
                    data=script.body if script else None,
                    allow_redirects=False,
                    **route,
                ) as response,
            ):
                if response.status == 407:  # never the site's own word on the page
                    return failure(url, Fault.CONNECTION, "the proxy answered 407")
                body = await _body(response, request, request.max_size or self._settings.max_size)
        except _BadBodyError as error:
            return failure(url, error.fault, error.detail)
        except _DisconnectedError:
            if not exchange.reused:
                return failure(url, Fault.CONNECTION, "the server closed the connection")
            self._closers.add(host)
            return failure(url, Fault.CONNECTION, DROPPED)
        except TimeoutError:
            detail = f"no whole answer within {format_duration(self._settings.timeout)}"
            return failure(url, Fault.TIMEOUT, detail)
        except (aiohttp.ClientError, HttpProcessingError, OSError, ValueError) as error:
            return _refused(url) if exchange.refused else failure(url, *_explain(error))
        finally:
            current.reset(token)
        received = response.headers
        return Reply(
            url,
            response.status,
            received,
            body,
            Validators(_raw(received.get("ETag")), _raw(received.get("Last-Modified"))),
            private=exchange.private if private is None else private,
        )


class _DisconnectedError(Exception):
    """The server closed the connection before it answered."""


class _BadBodyError(Exception):
    """The body of an answer cannot be used."""

    def __init__(self, fault: Fault, detail: str) -> None:
        self.fault, self.detail = fault, detail


async def _never_resend(
    request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """On these errors aiohttp would ask again at once, outside politeness and the budget."""
    try:
        return await handler(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError, ConnectionResetError):
        raise _DisconnectedError from None


async def _body(response: aiohttp.ClientResponse, request: Request, limit: int) -> bytes:
    status = response.status
    if status == 304:
        return b""
    if status < 200:
        raise _BadBodyError(Fault.BROKEN, f"the answer has the status {status}")
    if status == 206:
        raise _BadBodyError(Fault.BROKEN, "the server sent only a part of the body")
    try:
        return await _whole_body(response, request, limit)
    except (_BadBodyError, aiohttp.ClientError, HttpProcessingError, OSError):
        if 200 <= status < 300:
            raise
        return b""  # a redirect or a 429 means the same without its body


async def _whole_body(response: aiohttp.ClientResponse, request: Request, limit: int) -> bytes:
    truncate, on_size = request.truncate, request.on_size
    encoding = ",".join(response.headers.getall("Content-Encoding", ()))
    # What does not compress grows a little.
    raw_limit = limit + limit // 100 + 1000 if encoding else limit
    if not truncate and (response.content_length or 0) > raw_limit:
        raise _too_large(limit)
    content, chunks, size = response.content, [], 0
    while size <= raw_limit and (chunk := await content.readany()):
        chunks.append(chunk)
        size += len(chunk)
        if size > raw_limit and not truncate:
            raise _too_large(limit)
        if on_size:
            on_size(size, raw_limit if encoding else response.content_length or limit)
    body = b"".join(chunks)
    if encoding and body:
        try:
            if size > 1_000_000:
                body = await asyncio.to_thread(
                    compression.decompress, body, encoding, limit, whole=size <= raw_limit
                )
            else:
                body = compression.decompress(body, encoding, limit, whole=size <= raw_limit)
        except compression.UndecodableError as error:
            raise _BadBodyError(Fault.BROKEN, str(error)) from None
    if len(body) > limit and not truncate:
        raise _too_large(limit)
    if on_size and encoding:
        on_size(len(body), len(body))
    return body[:limit]


def _too_large(limit: int) -> _BadBodyError:
    return _BadBodyError(Fault.TOO_LARGE, f"the body is larger than {limit:,} bytes")


def _refused(url: str) -> Reply:
    return failure(url, Fault.REFUSED, "a public host named a private address; see --allow-private")


def _explain(error: Exception) -> tuple[Fault, str]:
    """Never the error's own text, which can quote headers and so credentials."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        reason = getattr(error.certificate_error, "verify_message", None) or "not trusted"
        return Fault.CONNECTION, f"bad TLS certificate: {reason}"
    if isinstance(error, aiohttp.ClientSSLError | ssl.SSLError):
        return Fault.CONNECTION, "the TLS handshake failed"
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return Fault.CONNECTION, f"the proxy answered {error.status}"
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return Fault.CONNECTION, "the proxy cannot be reached"
    if isinstance(error, aiohttp.ClientConnectorDNSError | socket.gaierror):
        return Fault.CONNECTION, "the host's name does not resolve"
    if isinstance(error, aiohttp.ClientPayloadError):
        return Fault.BROKEN, "the body is cut off"
    if isinstance(error, OSError) and error.errno and error.errno > 0:
        return Fault.CONNECTION, os.strerror(error.errno).lower()
    if isinstance(error, OSError | aiohttp.ClientConnectionError):
        return Fault.CONNECTION, "the connection failed"
    if isinstance(error, ValueError):
        return Fault.BROKEN, "the URL cannot be requested"
    return Fault.BROKEN, "the answer is not valid HTTP, or its headers are too large"


def _target(url: str) -> URL:
    target = URL(url, encoded=True)
    if url.endswith("?") and not target.raw_query_string:  # yarl would drop an empty query
        return target.with_path(target.raw_path + "?", encoded=True)
    return target


def _add_validators(headers: CIMultiDict[str], validators: Validators) -> bytes:
    """Returns the header lines of those that aiohttp cannot send, since they are not UTF-8."""
    lines = b""
    for name, value in zip(("If-None-Match", "If-Modified-Since"), validators, strict=True):
        try:
            if value:
                headers[name] = value.decode()
        except UnicodeDecodeError:
            lines += b"%s: %s\r\n" % (name.encode(), value)
    return lines


def _raw(value: str | None) -> bytes | None:
    if not value or len(value) > _MAX_VALIDATOR or _CONTROL.search(value):
        return None
    return value.encode("utf-8", "surrogateescape")


def _headers_of(name: str, host: HostSettings) -> CIMultiDict[str]:
    headers = CIMultiDict((key, value.get_secret_value()) for key, value in host.headers.items())
    for key, value in headers.items():
        if not _HEADER_NAME.fullmatch(key) or _CONTROL.search(value):
            raise InputError(
                f"hosts.{name}.headers: a name or value is not valid in HTTP; "
                "look for a space or colon in a name, or a line break in a value"
            )
    if host.username is not None or host.password is not None:
        password = host.password.get_secret_value() if host.password else ""
        headers.setdefault("Authorization", basic_authorization(host.username or "", password))
    return headers
