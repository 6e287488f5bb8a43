"""HTTPS, proxies and credentials."""

import asyncio
import socket
import ssl
from base64 import b64encode
from pathlib import Path

import pytest
import trustme
from aiohttp import web

from scheduler.fetch import connections
from scheduler.fetch.resolver import Resolver
from tests.live.crawling import DB, answer, crawling, events, pages, until_states
from tests.live.watching import explained, until_visits
from tests.raw_server import Proxy
from tests.site import Site, html

PAGE = html("The page")


@pytest.fixture
def tls(monkeypatch, tmp_path):
    """Makes a server's context, with a certificate from an authority that the crawler trusts."""
    trusted = trustme.CA()
    trusted.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))

    def context(name="127.0.0.1", authority=trusted):
        made = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert(name).configure_cert(made)
        return made

    return context


def basic(login):
    return "Basic " + b64encode(login.encode()).decode()


async def test_https_needs_a_trusted_certificate_for_the_right_name(tls):
    contexts = (tls(), tls("other.example"), tls(authority=trustme.CA()))
    good, misnamed, unknown = (Site({"/": PAGE}, context) for context in contexts)
    async with good, misnamed, unknown, crawling(good.host, misnamed.url(), unknown.url()):
        await until_states({good.url(): "ok", misnamed.url(): "failing", unknown.url(): "failing"})
    assert misnamed.log == unknown.log == []
    assert all("TLS certificate" in pages()[site.url()]["detail"] for site in (misnamed, unknown))


async def test_proxies_come_from_the_environment(tls, monkeypatch):
    plain, secure, direct = Site({"/a%2Fb": PAGE}), Site({"/": PAGE}, tls()), Site({"/": PAGE})
    async with plain, secure, direct, Proxy() as proxy:
        for name in ("http_proxy", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://ann:p%40ss@{proxy.host}")
        monkeypatch.setenv("no_proxy", direct.host)
        urls = plain.urls() + secure.urls() + direct.urls()
        async with crawling(urls):
            await until_states(dict.fromkeys(urls, "ok"))
    asked = {head.split()[1].decode() for head in proxy.heads}
    assert asked == {plain.url("/robots.txt"), plain.url("/a%2Fb"), secure.host}
    assert all(basic("ann:p@ss").encode() in head for head in proxy.heads)
    assert not any("Proxy-Authorization" in hit.headers for hit in secure.log + direct.log)


async def test_credentials_reach_their_host_and_nothing_else(recrawl, monkeypatch):
    def needs(name, value):
        return lambda request: PAGE if request.headers.get(name) == value else 401

    by_url = Site({"/": needs("Authorization", basic("ann:url-secret")), "/broken": 500})
    by_file = Site({"/": needs("X-Key", "env-secret"), "/near": answer(302, Location="/")})
    async with by_url, by_file, Site({"/": PAGE}) as other:
        for site in (by_url, by_file):
            site.pages["/far"] = answer(302, Location=other.url())
        monkeypatch.setenv("API_KEY", "env-secret")
        Path("recrawl.toml").write_text(
            f'[hosts."{by_file.host}"]\nusername = "bob"\npassword = "file-secret"\n'
            'headers = { X-Key = "${API_KEY}" }\n'
        )
        logins = [url.replace("//", "//ann:url-secret@") for url in by_url.urls()]
        lines = [*logins, *by_file.urls(), "http://ann:url-secret@bad host/"]
        Path("urls.txt").write_text("\n".join(lines))
        flags = ["--budget", "30/s", "--host-delay", "0", "--duration", "2s"]
        done = await asyncio.to_thread(recrawl, "run", "urls.txt", *flags)

    states = {url: page["state"] for url, page in pages().items()}
    assert states == dict.fromkeys(by_url.urls() + by_file.urls(), "ok") | {
        by_url.url("/broken"): "failing"
    }
    assert by_file.log[-1].headers["Authorization"] == basic("bob:file-secret")
    assert not any({"Authorization", "X-Key"} & set(hit.headers) for hit in other.log)
    assert "line 7" in done.stderr
    written = (done.stdout + done.stderr).encode()
    written += b"".join(path.read_bytes() for path in Path().glob(f"{DB}*"))
    for secret in ("-secret", basic("ann:url-secret"), basic("bob:file-secret")):
        assert secret.encode() not in written


@pytest.mark.parametrize("broken", ["name does not resolve", "TLS certificate"])
async def test_a_dns_or_tls_outage_is_neither_unchanged_nor_gone(broken, tls, monkeypatch):
    down, name = False, "shop.example"
    context, wrong = tls(name), tls("other.example")

    async def resolve(_, host, port=0, family=0):
        if down and "resolve" in broken:
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        address = {"host": "127.0.0.1", "port": port, "family": socket.AF_INET}
        return [address | {"hostname": host, "proto": 0, "flags": socket.AI_NUMERICHOST}]

    def page(_):
        response = web.Response(text=PAGE, content_type="text/html")
        response.force_close()  # so that each visit looks the name up and shakes hands
        return response

    context.sni_callback = lambda sock, *_: setattr(sock, "context", wrong) if down else None
    monkeypatch.setattr(Resolver, "resolve", resolve)
    monkeypatch.setattr(connections, "_DNS_CACHE", 0)
    async with Site({"/": page}, context) as site:
        url = site.url().replace("127.0.0.1", name)
        async with crawling(url) as crawler:
            await until_visits([url], 1)
            down = True
            await until_states({url: "failing"})
            await until_visits([url], 6)
            assert broken in pages()[url]["detail"]
            latest = sorted(explained(url)["history"], key=lambda visit: visit["time"])[-6:]
            assert {visit["verdict"] for visit in latest} == {"failed"}
            assert await crawler.body(url) == PAGE.encode()
            down = False
            await until_states({url: "ok"})
            assert await events(crawler, url) == ["added"]
