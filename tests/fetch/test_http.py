import asyncio
import gzip
import socket
import threading
import tracemalloc
import zlib
from contextlib import AsyncExitStack

import brotli
import pytest

from scheduler.errors import InputError
from scheduler.fetch import connections
from scheduler.fetch.compression import zstd
from scheduler.fetch.http import HttpTransport
from scheduler.fetch.reply import DROPPED, Fault, redirect_target, retry_after
from scheduler.fetch.transport import Request
from scheduler.settings import make_settings
from tests.raw_server import Proxy, RawServer, drip, response, then_close
from tests.site import until

TEXT = b"".join(b"line %d\n" % number for number in range(2000))
PACKERS = {
    "gzip": gzip.compress,
    "X-GZIP": lambda data: gzip.compress(data[:99]) + gzip.compress(data[99:]),
    "deflate": zlib.compress,
    "Deflate": lambda data: zlib.compress(data, wbits=-15),
    "br": lambda data: brotli.compress(data, quality=1),
    "zstd": zstd.compress,
    "deflate, gzip": lambda data: gzip.compress(zlib.compress(data)),
}


def packed(body, encoding):
    return response(body, b"Content-Encoding: " + encoding.encode())


def get(transport, url, **options):
    return transport.send(Request(url, **{"private_ok": True} | options))


async def fetch(answer, settings=None, **options):
    async with (
        RawServer({"/": answer}) as server,
        HttpTransport(make_settings(settings or {})) as transport,
    ):
        reply = await get(transport, server.url(), **options)
    assert len(server.heads) == 1
    return reply


@pytest.mark.parametrize("encoding", PACKERS)
async def test_compressed_bodies(encoding):
    body = PACKERS[encoding](TEXT)
    assert (await fetch(packed(body, encoding), max_size=len(TEXT))).body == TEXT
    assert (await fetch(packed(body[:-5], encoding))).fault is Fault.BROKEN
    assert (await fetch(packed(b"not so", encoding))).fault is Fault.BROKEN
    assert (await fetch(packed(body, encoding), max_size=len(TEXT) - 1)).fault is Fault.TOO_LARGE


@pytest.mark.parametrize("encoding", ["gzip", "deflate", "br", "zstd"])
async def test_a_bomb_is_refused_in_bounded_memory(encoding):
    answer = packed(PACKERS[encoding](bytes(30_000_000)), encoding)
    tracemalloc.start()
    try:
        assert (await fetch(answer, max_size=1_000_000)).fault is Fault.TOO_LARGE
        assert tracemalloc.get_traced_memory()[1] < 8_000_000
    finally:
        tracemalloc.stop()


async def test_truncation():
    for answer in (response(TEXT), packed(gzip.compress(TEXT), "gzip"), packed(TEXT, "UTF-8")):
        assert (await fetch(answer, max_size=100, truncate=True)).body == TEXT[:100]


CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
FAULTS = {
    "short": (then_close(response(b"abc", length=9)), Fault.BROKEN),
    "no last chunk": (then_close(CHUNKED + b"3\r\nabc\r\n"), Fault.BROKEN),
    "bad chunk": (then_close(CHUNKED + b"zz\r\n"), Fault.BROKEN),
    "partial": (response(b"abc", status=206), Fault.BROKEN),
    "no status": (response(status=101), Fault.BROKEN),
    "not http": (then_close(b"SSH-2.0\r\n\r\n"), Fault.BROKEN),
    "huge header": (response(b"", b"A: " + b"a" * 70_000), Fault.BROKEN),
    "two lengths": (response(b"abc", b"Content-Length: 2"), Fault.BROKEN),
    "proxy's refusal": (response(status=407), Fault.CONNECTION),
    "hangs up": (then_close(b""), Fault.CONNECTION),
    "declared too large": (response(b"", length=10**12), Fault.TOO_LARGE),
    "too large": (then_close(b"HTTP/1.1 200 OK\r\n\r\n" + TEXT), Fault.TOO_LARGE),
}


@pytest.mark.parametrize("name", FAULTS)
async def test_a_fault_is_a_value_after_one_request(name):
    answer, fault = FAULTS[name]
    reply = await fetch(answer, max_size=1000)
    assert (reply.fault, reply.status, reply.body) == (fault, 0, b"")
    assert reply.detail not in ("", DROPPED)


async def test_a_drip_meets_the_deadline():
    assert (await fetch(drip, {"timeout": "500ms"})).fault is Fault.TIMEOUT


async def test_an_error_keeps_its_status_without_its_body():
    reply = await fetch(then_close(response(b"a", b"Retry-After: 7", status=429, length=9)))
    assert (reply.status, retry_after(reply.headers, 0)) == (429, 7)


async def test_names_that_never_resolve_hold_up_no_other(monkeypatch):
    asked, over, real = [], threading.Event(), socket.getaddrinfo

    def look_up(name, *more):
        if name == "localhost":
            return real("127.0.0.1", *more)
        asked.append(name)
        over.wait()
        raise socket.gaierror

    async with RawServer() as server, HttpTransport(make_settings({})) as transport:
        monkeypatch.setattr(socket, "getaddrinfo", look_up)
        stuck = asyncio.gather(*(get(transport, f"http://{n}.invalid/") for n in range(40)))
        try:
            await until(lambda: len(asked) == 40)
            assert (
                await get(transport, server.url().replace("127.0.0.1", "localhost"))
            ).status == 404
        finally:
            over.set()
            replies = await stuck
    assert {reply.detail for reply in replies} == {"the host's name does not resolve"}


async def test_a_refused_connection():
    async with RawServer() as server:
        pass
    async with HttpTransport(make_settings({})) as transport:
        reply = await get(transport, server.url())
    assert (reply.fault, reply.detail) == (Fault.CONNECTION, "connection refused")


@pytest.mark.parametrize("etag", [b'W/"a b"', b'"\xff\xfe"', '"é"'.encode()])
@pytest.mark.parametrize("path", ["/a%2Fb&c%26?d=%7e[]", "/a?"])
async def test_validators_and_urls_go_out_byte_for_byte_and_cookies_never(etag, path):
    headers = (b"ETag: " + etag, b"Last-Modified: yesterday", b"Set-Cookie: a=b")
    server = RawServer({path: response(b"", *headers)})
    async with server, HttpTransport(make_settings({})) as transport:
        reply = await get(transport, server.url(path))
        await get(transport, server.url(path), validators=reply.validators)
        await get(transport, server.url(path))
    first, second, third = server.hits(path)
    added = set(second.split(b"\r\n")) - set(first.split(b"\r\n"))
    assert added == {b"If-None-Match: " + etag, b"If-Modified-Since: yesterday"}
    assert third == first
    assert server.connections == 1


async def test_a_dropped_connection_is_reported_once_and_not_resent():
    server = RawServer({"/": response(), "/drop": then_close(b"")})
    async with server, HttpTransport(make_settings({})) as transport:
        details = [(await get(transport, server.url(p))).detail for p in ["/", "/drop"] * 2]
    assert details == ["", DROPPED, "", "the server closed the connection"]
    assert len(server.heads) == 4


async def test_idle_connections_are_bounded(monkeypatch):
    monkeypatch.setattr(connections, "MAX_IDLE", 3)
    async with AsyncExitStack() as stack, HttpTransport(make_settings({})) as transport:
        servers = [await stack.enter_async_context(RawServer()) for _ in range(8)]
        for server in servers * 2:
            assert (await get(transport, server.url())).status == 404
        await until(lambda: [len(server.open) for server in servers] == [1] * 3 + [0] * 5)


async def test_private_addresses_are_refused_before_connecting_and_when_pooled():
    async with RawServer() as server, HttpTransport(make_settings({})) as transport:
        for url in (server.url(), server.url().replace("127.0.0.1", "localhost")):
            assert (await get(transport, url, private_ok=False)).fault is Fault.REFUSED
        assert server.connections == 0
        assert (await get(transport, server.url())).private
        assert (await get(transport, server.url(), private_ok=False)).fault is Fault.REFUSED
    assert len(server.heads) == 1
    assert (await fetch(response(), {"allow_private": True}, private_ok=False)).status == 200


async def test_a_public_address(monkeypatch):
    monkeypatch.setattr("scheduler.fetch.addresses.is_private", lambda _: False)
    reply = await fetch(response(), private_ok=False)
    assert (reply.status, reply.private) == (200, False)


async def test_a_proxy_is_no_way_round_the_guard(monkeypatch):
    async with RawServer() as server, Proxy() as proxy:
        monkeypatch.setenv("http_proxy", proxy.host)
        async with HttpTransport(make_settings({})) as transport:
            assert (await get(transport, server.url(), private_ok=False)).fault is Fault.REFUSED
            assert (await get(transport, server.url())).private
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        async with HttpTransport(make_settings({})) as transport:
            await get(transport, server.url())
    assert (len(proxy.heads), len(server.heads)) == (1, 2)


async def test_headers_go_to_their_own_host_only():
    async with RawServer() as ours, RawServer() as other:
        table = {"username": "ann", "password": "pw", "headers": {"X-Key": "k", "user-agent": "b"}}
        async with HttpTransport(make_settings({"hosts": {ours.host: table}})) as transport:
            await get(transport, ours.url())
            await get(transport, ours.url(), credentials=False)
            await get(transport, other.url())
    lines = set(ours.heads[0].lower().split(b"\r\n"))
    assert {b"authorization: basic yw5uonb3", b"x-key: k", b"user-agent: b"} <= lines
    for head in (ours.heads[1], other.heads[0]):
        assert b"Authorization" not in head
        assert b"X-Key" not in head
        assert b"User-Agent: recrawl/" in head


def test_bad_settings_are_refused_without_their_secrets(monkeypatch):
    with pytest.raises(InputError, match="headers") as header:
        HttpTransport(make_settings({"hosts": {"a": {"headers": {"Key": "secret\nB: c"}}}}))
    monkeypatch.setenv("https_proxy", "socks5://a:secret@127.0.0.1:1")
    with pytest.raises(InputError, match="https_proxy") as proxy:
        HttpTransport(make_settings({}))
    assert "secret" not in f"{header.value} {proxy.value}"


@pytest.mark.parametrize(
    ("location", "path"),
    [
        (b"b%26c#d", "/b%26c"),
        (b"/\xe9 \xc3\xa9", "/%E9%20%C3%A9"),
        (b"ftp://a/", None),
        (b"", None),
    ],
)
async def test_redirect_targets(location, path):
    reply = await fetch(response(b"", b"Location: " + location, status=302))
    assert redirect_target(reply) == (path and reply.url[:-1] + path)


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "120"}, 120),
        ({"Retry-After": "9" * 400}, 86400),
        ({"Retry-After": "Thu, 01 Jan 1970 00:20:00 GMT"}, 200),
        ({"Retry-After": "Thu, 01 Jan 1970 00:00:09 GMT"}, 0),
        ({"Retry-After": "Thu, 01 Jan 1970 00:00:09 GMT", "Date": "1 Jan 1970 00:00:04 GMT"}, 5),
        *(({"Retry-After": junk}, None) for junk in ("-5", "nan", "soon")),
        ({}, None),
    ],
)
def test_retry_after(headers, seconds):
    assert retry_after(headers, 1000) == seconds
