"""The pages that each release crawls, and a receiver for its webhook.

The server is a proxy that answers for several hosts itself, so stored URLs do not hold its port.
Recorded databases hold these pages: add new ones, but never alter those that are here.
"""

import json
import random
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from zlib import crc32

SHOP, SOFT, STUCK, NEWS, WIKI, BUSY, TRIAL = (f"http://127.0.0.{n}" for n in range(2, 9))
LAST_STAGE = 4

NOISY = [f"{SHOP}/{name}" for name in ("token-a", "token-b", "clock", "shuffled", "alternating")]
PLAIN = ("plain", "terms", "latin", "data.json", "logo.png", "gone", "moved", "failing", "private")
REMOVED, NEW, EDITED = f"{SHOP}/removed", f"{SHOP}/new", f"{SHOP}/token-a"
PAGES = [
    *NOISY,
    *(f"{SHOP}/{name}" for name in PLAIN),
    *(f"{SOFT}/{name}" for name in ("apples", "pears", "plums", "home")),
    f"{STUCK}/terms",
    f"{WIKI}/parcels",
    f"{BUSY}/home",
    REMOVED,
]
TRIAL_PAGES = [f"{TRIAL}/{name}" for name in ("terms", "one", "two", "three", "four", "five")]

_ITEMS = [f"The {name} is in the window." for name in ("kettle", "lamp", "rug", "vase", "stool")]
_PROSE = "We pack each order by hand, and send it on the next working day. Returns are free."


def _html(title, *blocks):
    text = "".join(f"<p>{block}</p>" for block in blocks)
    return f"<!doctype html><title>{title}</title><nav>Menu</nav><main>{text}</main>"


class Web:
    """Pages change as `stage` rises to LAST_STAGE. `edited` makes one more edit, to EDITED."""

    def __init__(self, stage=LAST_STAGE):
        self.stage, self.edited, self.receiving = stage, False, True
        self.hits = Counter()
        self.messages = []  # the webhook's, as (headers, JSON)
        self._random = random.Random()

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.web = self
        self._server.handle_error = lambda *_: None  # a run that stops hangs up
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.environment = {"http_proxy": self.url, "no_proxy": "127.0.0.1"}
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, url):
        """The status, headers and body."""
        self.hits[url] += 1
        host, _, name = url.rpartition("/")
        if name == "robots.txt":
            rules = "User-agent: *\nDisallow: /private\n"
            return (200, {"Content-Type": "text/plain"}, rules) if host == SHOP else (404, {}, "")
        if host == BUSY and self.stage == LAST_STAGE:
            return 429, {"Retry-After": "86400"}, ""
        if self.stage and name in ("gone", "moved", "failing"):
            status = {"gone": 410, "moved": 301, "failing": 500}[name]
            return status, {"Location": f"{SHOP}/arrived"} if status == 301 else {}, ""
        if name == "missing.xml":
            return 404, {}, ""
        kind, body = self._document(host, name)
        headers = {"Content-Type": kind}
        if host == STUCK:
            headers["ETag"] = '"stuck"'
        elif name in ("terms", "plain", "sitemap.xml"):
            headers["ETag"] = f'"{crc32(body.encode()):x}"'
        if host == STUCK or name in ("latin", "feed.xml"):
            headers["Last-Modified"] = "Mon, 02 Mar 2020 09:00:00 GMT"
        return 200, headers, body

    def _document(self, host, name):
        match name:
            case "sitemap.xml":
                date = f"<lastmod>2020-03-0{self.stage + 1}</lastmod>"
                entry = f"<url><loc>{NEWS}/terms</loc>{date}</url>"
                return "application/xml", f"<urlset>{entry}</urlset>"
            case "feed.xml":
                item = f"<item><link>{NEWS}/story</link></item>"
                return "application/rss+xml", f"<rss><channel>{item}</channel></rss>"
            case "data.json":
                return "application/json", json.dumps({"open": True, "floors": min(self.stage, 1)})
            case "logo.png":
                return "image/png", b"\x89PNG\r\n\x1a\n" + bytes(range(256))
            case "latin":
                text = _html("Café", "Crème brûlée, à la carte.", _PROSE)
                return "text/html; charset=iso-8859-1", text.encode("latin-1")
        if host == SOFT and self.stage and name != "home":
            return "text/html", _html("Sorry", "Page not found")
        blocks = self._blocks(host, name)
        return "text/html; charset=utf-8", _html(name or "Index", *blocks, _PROSE)

    def _blocks(self, host, name):
        match name:
            case "":
                return ['<a href="/linked">A linked page</a>']
            case "terms":
                return [f"The fee is ${10 + self.stage}."]
            case "parcels":  # changes at once, as noise would, and proves to be content
                first = not self.stage and self.hits[f"{host}/{name}"] == 1
                return [f"We have {20 if first else 21} parcels waiting."]
            case "token-a" | "token-b":
                price = 6 if self.edited and f"{host}/{name}" == EDITED else 5
                token = self._random.getrandbits(48)
                return [f"It costs ${price}.", f"Your basket is q{token:012x} for this stay."]
            case "clock":
                return [f"Our town hall says {time.strftime('%H:%M:%S', time.gmtime(time.time()))}"]
            case "shuffled":
                return self._random.sample(_ITEMS, len(_ITEMS))
            case "alternating":
                turn = self.hits[f"{host}/{name}"] % 2
                return [("Come in and look around.", "Step inside, we are open.")[turn]]
        return [f"All about {name}."]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, headers, body = self.server.web.answer(self.path)
        if "ETag" in headers and headers["ETag"] == self.headers["If-None-Match"]:
            status, body = 304, b""
        self._send(status, headers, body.encode() if isinstance(body, str) else body)

    def do_POST(self):
        web, body = self.server.web, self.rfile.read(int(self.headers["Content-Length"]))
        if receiving := web.receiving:
            web.messages.append((dict(self.headers), json.loads(body)))
        self._send(200 if receiving else 503, {}, b"")

    def _send(self, status, headers, body):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def version_string(self):
        return "shop"

    def log_message(self, *_):
        pass
