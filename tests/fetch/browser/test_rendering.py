"""Pages in a real Chromium. For the guard, 127.0.0.1 is called public and 127.0.0.2 private."""

import asyncio
import json
import re
from contextlib import asynccontextmanager
from pathlib import Path

import psutil
import pytest
from aiohttp import web

from scheduler import Crawler, InputError
from scheduler.fetch.browser import chromium, further
from scheduler.fetch.browser.transport import BrowserTransport
from scheduler.fetch.http import HttpTransport
from scheduler.fetch.transport import Request
from scheduler.settings import make_settings
from tests.chromium import find_chromium
from tests.live.crawling import answer, crawling, pages, until_states
from tests.live.watching import until_events
from tests.raw_server import RawServer, response
from tests.site import Site, until
from tests.unserved import NOWHERE

SHOW = "const show = (text) => document.querySelector('#app').append(text + ';');"


def shell(script, markup=""):
    return (
        f"<!doctype html><title>App</title><main><div id=app></div></main>{markup}"
        f"<script type=module>{SHOW}{script}</script>"
    )


def shown(reply):
    assert not reply.fault, reply.detail
    return re.search('<div id="app">(.*?)</div>', reply.body.decode())[1]


def script(text, **headers):
    return lambda _: web.Response(text=text, content_type="text/javascript", headers=headers)


@asynccontextmanager
async def rendering(**options):
    settings = make_settings({"browser": find_chromium(), "timeout": 60} | options)
    async with HttpTransport(settings) as plain, BrowserTransport(plain, settings) as transport:
        yield lambda url: transport.send(Request(url, private_ok=True, render=True))


def descendants():
    return [
        p for p in psutil.Process().children(recursive=True) if re.match("chrom|node", p.name())
    ]


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def test_an_edit_that_only_a_script_shows_is_reported():
    find_chromium()
    page = shell(
        "show(await (await fetch('/data')).text()); fetch('/banned').catch(() => {})",
        "<img src=/a.png><video src=/a.mp4></video><iframe hidden src=/frame></iframe>"
        "<style>@font-face{font-family:f;src:url(/a.woff)}body{font-family:f}</style>",
    )

    def with_etag(request):
        status = 304 if request.headers.get("If-None-Match") else 200
        return web.Response(
            text=page, status=status, content_type="text/html", headers={"ETag": '"1"'}
        )

    served = {"/app": with_etag, "/plain": with_etag, "/data": b"The fee is low"}
    async with Site(served | {"/robots.txt": b"User-agent: *\nDisallow: /banned"}) as site:
        app, plain = site.url("/app"), site.url("/plain")
        rules = [{"match": "*/app", "render": True}]
        async with crawling(app, plain, rules=rules, budget="4/s", timeout=60) as crawler:
            await until(lambda: site.hits("/data"), 90)
            await until_states({app: "ok", plain: "ok"})
            site.pages["/data"] = b"The fee is high"
            await until_events(crawler, app, "added", "changed")
            assert "The fee is high" in await crawler.text(app)
            started = descendants()
        status = await crawler.status()
        await crawler.close()

    assert {hit.path for hit in site.log} == {*served, "/robots.txt"}
    # The render that the stop cut short may have gone uncounted.
    assert 0 <= len(site.hits("/data")) - status["requests"]["rendering"] <= 1
    assert status["requests"]["total"] <= len(site.log) - len(site.hits("/data")) + 2
    (warning,) = [w["message"] for w in status["warnings"] if w["code"] == "empty-shells"]
    assert plain in warning and app not in warning and "render = true" in warning
    assert "empty shell" in pages()[plain]["detail"]
    assert started
    await until(lambda: not any(map(alive, started)), 5)


async def test_a_page_gets_its_scripts_data_cookies_and_time():
    async def echo(request):
        return f"{await request.text()} {request.cookies['id']} {request.headers['X-Key']}".encode()

    first = shell(
        "document.cookie = 'id=7'; show(window.library);"
        "show(await (await fetch('/hop', {method: 'POST', body: 'asked'})).text());"
        "const old = new XMLHttpRequest(); old.open('GET', '/none'); old.send();"
        "old.onload = () => setTimeout(() => show('late'), 1200);"
        "document.querySelector('x-a').attachShadow({mode: 'open'}).innerHTML = '<b><slot></b>'",
        "<x-a>slotted</x-a><noscript>Enable it</noscript><script src=/library.js></script>",
    )
    async with Site() as site, Site() as other:
        other.pages["/library.js"] = script("library = 'é'", **{"Cache-Control": "max-age=600"})
        site.pages = {
            "/": first,
            "/library.js": answer(302, Location=other.url("/library.js")),
            "/hop": answer(307, Location="/echo"),
            "/echo": echo,
            "/leaves": shell("location.href = '/next'"),
            "/restless": shell("show('read'); setInterval(() => document.title = Date.now(), 20)"),
            "/file": b"%PDF-",
        }
        async with rendering(hosts={site.host: {"headers": {"X-Key": "secret"}}}) as render:
            reply, again = await render(site.url()), await render(site.url())
            leaves, file = await render(site.url("/leaves")), await render(site.url("/file"))
            assert shown(await render(site.url("/restless"))) == "read;"

    assert shown(reply) == shown(again) == "é;asked 7 secret;late;"
    assert b"<x-a><b><slot>slotted" in reply.body and b"Enable it" not in reply.body
    assert (reply.further, again.further) == (5, 4)
    assert "X-Key" not in other.log[0].headers and "Cookie" not in site.hits("/")[1].headers
    assert (leaves.status, leaves.headers["Location"]) == (302, site.url("/next"))
    assert file.body == b"%PDF-"


async def test_a_page_whose_own_data_fails_is_no_copy(monkeypatch):
    monkeypatch.setattr(further, "MOST_REQUESTS", 10)
    async with Site({"/ad": 503}) as other, Site({"/data?key=1": 503, "/count": 500}) as site:
        ads = f"await Promise.allSettled([fetch('{other.url('/ad')}'), fetch('/count')]);"
        site.pages["/ads"] = shell(ads + "show('fine')")
        site.pages["/broken"] = shell("await fetch('/data?key=1'); show('Could not load')")
        site.pages["/greedy"] = shell("for (let n = 0; n < 30; n++) fetch('/many')")
        async with rendering(browser_skip="*/count") as render:
            assert shown(await render(site.url("/ads"))) == "fine;"
            broken, greedy = await render(site.url("/broken")), await render(site.url("/greedy"))
    assert f"its request to {site.url('/data')} failed (HTTP 503)" in broken.detail
    assert "asks for too much" in greedy.detail and len(site.hits("/many")) <= 10
    assert other.hits("/ad") and not site.hits("/count")


async def test_a_public_page_cannot_reach_a_private_address(monkeypatch):
    monkeypatch.setattr("scheduler.fetch.addresses.is_private", lambda ip: ip != "127.0.0.1")
    packets = []

    class Listener(asyncio.DatagramProtocol):
        def datagram_received(self, data, _):
            packets.append(data)

    try:
        udp, _ = await asyncio.get_running_loop().create_datagram_endpoint(
            Listener, ("127.0.0.2", 0)
        )
    except OSError:
        pytest.skip("this system has only one loopback address")
    reply = response(b"inside", b"Access-Control-Allow-Origin: *")
    async with RawServer({"/x": reply}, "127.0.0.2") as inside, Site() as public:
        url, stun = inside.url("/x"), f"stun:127.0.0.2:{udp.get_extra_info('sockname')[1]}"
        public.pages["/hop"] = answer(302, Location=url)
        public.pages["/worker.js"] = script(f"fetch('{url}')")
        public.pages["/"] = shell(
            f"new WebSocket('{url.replace('http', 'ws')}'); window.open('{url}');"
            f"new Worker('/worker.js'); new SharedWorker('/worker.js');"
            f"navigator.sendBeacon('{url}');"
            f"new SharedWorker(URL.createObjectURL(new Blob([`fetch('{url}')`])));"
            f"const peer = new RTCPeerConnection({{iceServers: [{{urls: '{stun}'}}]}});"
            "peer.createDataChannel('a'); peer.setLocalDescription(); setTimeout(() => {}, 1500);"
            f"for (const to of ['{url}', '/hop'])"
            "  show(await fetch(to).then((reply) => reply.text(), () => 'refused'));",
            f"<script src={url}></script><iframe src={url}></iframe><link rel=prefetch href={url}>",
        )
        async with rendering() as render:
            assert shown(await render(public.url())) == "refused;refused;"
        assert not inside.heads and not packets
        async with rendering(allow_private=True) as render:
            assert shown(await render(public.url())) == "inside;inside;"
    udp.close()


async def test_the_browser_itself_looks_up_no_name_and_opens_no_connection(monkeypatch):
    log = Path("net.json").resolve()
    monkeypatch.setattr(chromium, "FLAGS", (*chromium.FLAGS, f"--log-net-log={log}"))
    closing = chromium.Chromium.close

    async def close_gently(self):  # so that the log is written out
        if self._browser:
            await self._browser.close()
        await closing(self)

    monkeypatch.setattr(chromium.Chromium, "close", close_gently)
    async with (
        Site({"/": shell("setTimeout(() => show('done'), 2500)")}) as site,
        rendering() as render,
    ):
        assert shown(await render(site.url())) == "done;"
    logged = json.loads(log.read_text())
    names = {number: name for name, number in logged["constants"]["logEventTypes"].items()}
    outward = {
        "TCP_CONNECT_ATTEMPT",
        "UDP_BYTES_SENT",
        "HOST_RESOLVER_SYSTEM_TASK",
        "DNS_TRANSACTION",
    }
    assert outward <= set(names.values()) and logged["events"]
    assert not outward & {names[event["type"]] for event in logged["events"]}


@pytest.mark.parametrize("trouble", ["loop", "kill", "stop", "driver"])
async def test_a_browser_in_trouble_fails_one_visit_and_is_replaced(trouble):
    arrived, troubled = asyncio.Event(), asyncio.Event()

    async def wait(_):
        arrived.set()
        await troubled.wait()
        return b""

    bad = shell("await fetch('/wait');" + "while (true);" * (trouble == "loop"))
    async with Site({"/bad": bad, "/wait": wait, "/good": shell("show('good')")}) as site:
        async with rendering(timeout=8) as render:
            failing = asyncio.create_task(render(site.url("/bad")))
            await arrived.wait()
            started = descendants()
            driver, browser = started[:2]
            if trouble != "loop":
                {"kill": browser.kill, "stop": browser.suspend, "driver": driver.kill}[trouble]()
            troubled.set()
            if trouble == "stop":  # meanwhile, another browser carries on
                assert shown(await render(site.url("/good"))) == "good;"
            assert re.match("the browser (crashed|did not finish)", (await failing).detail)
            await until(lambda: not any(map(alive, started)), 10)
            assert shown(await render(site.url("/good"))) == "good;"
        assert not [process for process in descendants() if alive(process)]


async def test_a_rule_that_needs_a_missing_browser_is_refused(monkeypatch):
    rules = [{"match": "*", "render": True}]
    with pytest.raises(InputError, match="nowhere is not a program"):
        await Crawler(rules=rules, browser="nowhere").run(NOWHERE)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="needs Chromium or Chrome"):
        await Crawler(rules=rules).run(NOWHERE)
    assert await Crawler(rules=rules).add(NOWHERE)  # only a run needs it
