"""A loopback server that answers with any bytes at all, and a forward proxy."""

import asyncio
from contextlib import suppress

from yarl import URL


def response(body=b"", *headers, status=200, length=None):
    lines = [b"HTTP/1.1 %d X" % status, b"Content-Length: %d" % (length or len(body)), *headers]
    return b"\r\n".join(lines) + b"\r\n\r\n" + body


class RawServer:
    """`pages` maps a path to the bytes of an answer, or to `async f(head, writer)`.

    After a function, the connection is closed. `heads` holds each request as it arrived.
    """

    def __init__(self, pages=None, address="127.0.0.1"):
        self.pages = dict(pages or {})
        self._address = address
        self.heads = []
        self.connections = 0
        self.open = set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._connected, self._address, 0)
        self.host = f"{self._address}:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for task in self.open:
            task.cancel()
        await asyncio.gather(*self.open)

    def url(self, path="/"):
        return f"http://{self.host}{path}"

    def hits(self, path):
        return [head for head in self.heads if head.split()[1] == path.encode()]

    async def _connected(self, reader, writer):
        self.connections += 1
        self.open.add(task := asyncio.current_task())
        try:
            with suppress(OSError, EOFError, asyncio.CancelledError):
                await self._serve(reader, writer)
        finally:
            writer.close()
            self.open.discard(task)

    async def _serve(self, reader, writer):
        while True:
            self.heads.append(head := await reader.readuntil(b"\r\n\r\n"))
            page = self.pages.get(head.split()[1].decode(), response(status=404))
            if callable(page):
                return await page(head, writer)
            writer.write(page)


def then_close(data):
    async def answer(_, writer):
        writer.write(data)

    return answer


async def drip(_, writer):
    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
    while True:
        writer.write(b"x")
        await writer.drain()
        await asyncio.sleep(0.02)


class Proxy(RawServer):
    """Passes each connection on to the loopback port that its first request names."""

    async def _serve(self, reader, writer):
        self.heads.append(head := await reader.readuntil(b"\r\n\r\n"))
        method, target, _ = head.split(b" ", 2)
        url = URL(("//" if method == b"CONNECT" else "") + target.decode())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", url.port)
        if method == b"CONNECT":
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            lines = head.replace(target, url.raw_path_qs.encode(), 1).split(b"\r\n")[:-2]
            kept = [line for line in lines if not line.startswith(b"Proxy-")]
            far_writer.write(b"\r\n".join([*kept, b"Connection: close", b"", b""]))
        await asyncio.gather(_pipe(reader, far_writer), _pipe(far_reader, writer))


async def _pipe(reader, writer):
    try:
        while data := await reader.read(65536):
            writer.write(data)
    finally:
        writer.close()
