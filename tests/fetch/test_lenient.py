import asyncio

import pytest

from scheduler.fetch.http import HttpTransport
from scheduler.fetch.transport import Request
from scheduler.settings import Settings
from tests.raw_server import RawServer, response

OK, FIVE, CHUNKS = b"HTTP/1.1 200 OK\r\n", b"Content-Length: 5\r\n", b"5\r\nhello\r\n0\r\n\r\n"
END = b"ETag: one\r\n\r\n"
CHUNKED = b"Transfer-Encoding: chunked\r\n"
ODDITIES = {
    "two equal lengths": OK + FIVE + FIVE + END + b"hello",
    "a list of equal lengths": OK + b"Content-Length: 5, 5\r\n" + END + b"hello",
    "a length that is no number": OK + b"Content-Length: five\r\n" + END + b"hello",
    "a negative length": OK + b"Content-Length: -1\r\n" + END + b"hello",
    "a length and chunks": OK + b"Content-Length: 2\r\n" + CHUNKED + END + CHUNKS,
    "chunked twice": OK + CHUNKED + CHUNKED + END + CHUNKS,
    "identity": OK + b"Transfer-Encoding: identity\r\n" + FIVE + END + b"hello",
    "bytes after the body": OK + FIVE + END + b"hello<!-- cached -->",
    "a space before the colon": OK + b"Content-Length : 5\r\n" + END + b"hello",
    "a space in a name": OK + b"X Powered By: a\r\n" + FIVE + END + b"hello",
    "no name": OK + b": a\r\n" + FIVE + END + b"hello",
    "no colon": OK + b"Warning from the script\r\n" + FIVE + END + b"hello",
    "a name that is not ASCII": OK + b"X-\xe9: a\r\n" + FIVE + END + b"hello",
    "a control character": OK + b"X: a\x01b\r\n" + FIVE + END + b"hello",
    "a folded line": OK + FIVE + b"ETag:\r\n one\r\n\r\nhello",
    "bare line feeds": (OK + FIVE + END).replace(b"\r", b"") + b"hello",
    "blank lines first": b"\r\n\r\n" + OK + FIVE + END + b"hello",
    "a byte-order mark first": b"\xef\xbb\xbf" + OK + FIVE + END + b"hello",
    "lower case, and no reason": b"http/1.1  200\r\n" + FIVE + END + b"hello",
    "another version": b"HTTP/2 200\r\n" + FIVE + END + b"hello",
    "early hints": b"HTTP/1.1 103 Early Hints\r\nA b: c\r\n\r\n" + OK + FIVE * 2 + END + b"hello",
}


@pytest.mark.parametrize("piece", [1000, 7])
@pytest.mark.parametrize("name", ODDITIES)
async def test_what_browsers_accept_is_fetched(name, piece):
    async def answer(_, writer):
        for start in range(0, len(ODDITIES[name]), piece):
            writer.write(ODDITIES[name][start : start + piece])
            await asyncio.sleep(0.001)

    async with RawServer({"/": answer}) as server, HttpTransport(Settings()) as transport:
        reply = await transport.send(Request(server.url(), private_ok=True))
    assert (reply.status, reply.body, reply.validators.etag) == (200, b"hello", b"one")
    assert len(server.heads) == 1


async def test_stray_bytes_never_become_the_next_answer():
    pages = {"/304": response(b"stale", status=304), "/a": response(b"a") + response(b"stray")}
    async with RawServer(pages) as server, HttpTransport(Settings()) as transport:
        replies = [await transport.send(Request(server.url(p), None, True)) for p in [*pages] * 2]
    assert [(reply.status, reply.body) for reply in replies] == [(304, b""), (200, b"a")] * 2
