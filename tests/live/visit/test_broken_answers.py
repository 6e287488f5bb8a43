import gzip

import brotli

from tests.live.crawling import crawling, events, pages, until_more, until_states
from tests.raw_server import RawServer, drip, response, then_close
from tests.site import html, until

HTML = b"Content-Type: text/html"
GOOD, OTHER = (html(text * 50).encode() for text in ("The good copy. ", "Another text. "))


async def test_a_partial_or_endless_body_never_replaces_a_copy():
    chunked = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    faults = {
        "/drip": drip,
        "/gzip-bomb": response(gzip.compress(bytes(11_000_000)), b"Content-Encoding: gzip"),
        "/brotli-bomb": response(
            brotli.compress(bytes(11_000_000), quality=1), b"Content-Encoding: br"
        ),
        "/short": then_close(response(OTHER, HTML, length=len(OTHER) + 1)),
        "/no-last-chunk": then_close(chunked + b"%x\r\n%s\r\n" % (len(OTHER), OTHER)),
        "/short-gzip": response(gzip.compress(OTHER)[:-12], HTML, b"Content-Encoding: gzip"),
        "/range": response(OTHER, HTML, status=206),
    }
    async with RawServer(dict.fromkeys([*faults, "/healthy"], response(GOOD, HTML))) as server:
        urls = [server.url(path) for path in faults]
        async with crawling(urls, server.url("/healthy"), timeout="1s") as crawler:
            await until_states(dict.fromkeys(urls, "ok"))
            server.pages |= faults
            await until_states(dict.fromkeys(urls, "failing"))
            for url in urls:
                assert await crawler.body(url) == GOOD
            assert "10,000,000 bytes" in pages()[server.url("/brotli-bomb")]["detail"]

            server.pages |= dict.fromkeys(faults, response(GOOD, HTML))
            await until_states(dict.fromkeys(urls, "ok"))
            for url in urls:
                assert await events(crawler, url) == ["added"]


async def test_a_12_kb_header_and_an_etag_that_is_not_utf8_are_fetched_normally():
    async def page(head, writer):
        headers = (HTML, b'ETag: "\xff\xe9"', b"X-Policy: " + b"a" * 12_000, b"Connection: close")
        known = b'If-None-Match: "\xff\xe9"\r\n' in head
        writer.write(response(b"" if known else GOOD, *headers, status=304 if known else 200))

    async def revalidated():
        return (await crawler.status())["requests"]["not_modified"]

    async with RawServer({"/": page}) as server, crawling(server.url()) as crawler:
        await until(revalidated)
        assert await crawler.body(server.url()) == GOOD
        assert (await crawler.status())["requests"]["errors"] == 0


async def test_every_request_that_a_server_sees_is_counted_though_it_drops_connections():
    answers = {"/": then_close(response(GOOD, HTML)), "/hangs-up": then_close(b"")}
    async with RawServer(answers) as server:
        async with crawling(server.url(), server.url("/hangs-up")) as crawler:
            await until_more(server, "/hangs-up", 3)
            await until_more(server, "/", 5)
        assert (await crawler.status())["requests"]["total"] >= len(server.heads)
        await crawler.close()
    assert pages()[server.url()]["state"] == "ok"
