import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

from scheduler.views.rendering import link
from tests.chromium import find_chromium
from tests.story import Story
from tests.views.crawls import dashboard

QUIET = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--disable-site-isolation-trials",  # which would start a process for each test's server
)
PATIENCE_MS = 60_000
TOKEN = "a token for the tests of the browser"


# Not for the whole session: Playwright holds this thread's event loop while it is open.
@pytest.fixture(scope="module")
def shared_tab():
    """A new tab costs as much as most tests. Each has its own origin, since it has its own port."""
    path = find_chromium()
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=path, args=QUIET).new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.faults, page.urls = [], []
        page.on("console", lambda message: page.faults.append(message.text))
        page.on("pageerror", lambda error: page.faults.append(error))
        page.on("dialog", lambda dialog: (page.faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: page.urls.append(request.url))
        yield page


@pytest.fixture
def tab(shared_tab):
    """Fails the test on a console error, a dialog, or a request beyond the first one's origin."""
    page = shared_tab
    page.set_viewport_size({"width": 1280, "height": 800})
    page.faults, page.urls = [], (urls := [])
    yield page
    page.goto("about:blank")
    page.context.clear_cookies()
    assert not page.faults
    home = urls[0] if urls[0].startswith("file:") else "/".join(urls[0].split("/")[:3]) + "/"
    assert [url for url in urls if not url.startswith((home, "data:"))] == []


@pytest.fixture
def recent(empty):
    """A crawl whose story began an hour ago."""
    story = Story(empty)
    story.now = time.time() - 3600
    return story


@pytest.fixture
def serve(tab):
    """Starts the dashboard of a database, and gives a function that opens one of its views."""
    with ExitStack() as stack:

        def start(target="recrawl.db", *, writable=False):
            home = stack.enter_context(dashboard(target, token=TOKEN if writable else None))
            if writable:
                tab.request.post(home + "login", form={"token": TOKEN})
            return lambda path="", **query: tab.goto(home + link(path, **query))

        yield start
        tab.goto("about:blank")


class Web(ThreadingHTTPServer):
    """A site in a thread. `pages` maps a path to its body, or to a status and a Location."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Page)
        self.pages, self.url = {}, f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,)).start()

    def stop(self):
        self.shutdown()
        self.server_close()


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        page = self.server.pages.get(self.path, (404, ""))
        status, location = (200, "") if isinstance(page, bytes) else page
        self.send_response(status)
        self.send_header(*("Location", location) if location else ("Content-Type", "text/html"))
        self.end_headers()
        self.wfile.write(page if status == 200 else b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def web():
    site = Web()
    yield site
    site.stop()
