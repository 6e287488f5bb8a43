"""`serve` and `run --serve` as processes."""

import json
import re
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.request
from asyncio import to_thread

import pytest

from scheduler.cli.commands.reading.serve import serving
from scheduler.errors import InputError
from scheduler.views.dashboard.listening import Address, allowed_names, parse_address
from tests.command import COMMAND
from tests.site import Site, html, until


def get(url, **headers):
    with urllib.request.urlopen(urllib.request.Request(url, headers=headers), timeout=90) as reply:
        return json.load(reply)


def announced_url(process):
    return next(match[0] for line in process.stderr if (match := re.search(r"http://\S+", line)))


def wait_until_closed(url):
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", int(url.split(":")[2].strip("/")))):
                return
        time.sleep(0.05)
    pytest.fail("the dashboard still listens")


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("8080", ("127.0.0.1", 8080)),
        (":0", ("127.0.0.1", 0)),
        ("0.0.0.0:80", ("0.0.0.0", 80)),
        ("[::1]:81", ("::1", 81)),
        ("http://LocalHost:82/", ("localhost", 82)),
    ],
)
def test_addresses(text, address):
    assert parse_address(text) == address


@pytest.mark.parametrize("text", ["", "localhost", "a:65536", "a:-1", "::1:80", "a b:80", "٨٠"])
def test_bad_addresses(text):
    with pytest.raises(InputError, match=r"like 127\.0\.0\.1:8080"):
        parse_address(text)


def test_further_names():
    names = allowed_names(Address("box", 1), ["A.lan:80, b_1", "c."])
    assert names == {"localhost", "box", "a.lan", "b_1", "c"}
    with pytest.raises(InputError, match="is not a host name"):
        allowed_names(Address("box", 1), ["*"])


def test_a_port_in_use_is_refused_before_anything_is_made(recrawl, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = recrawl("run", f"http://127.0.0.1:{port}/", "--serve", port, status=2)
    assert done.stderr.count("\n") == 1
    assert f"127.0.0.1:{port}: the port is in use" in done.stderr
    assert not list(tmp_path.iterdir())


def test_the_child_serves_for_the_length_of_the_block(crawl, tmp_path, monkeypatch):
    (tmp_path / "store.py").write_text("raise SystemExit('the user’s own module')", "utf-8")
    monkeypatch.setenv("RECRAWL_ALLOW_HOST", "dashboard,other")
    with serving("recrawl.db", "0") as url:
        assert get(url + "api/status", Host="dashboard:8080")["pages"] == 60
        with pytest.raises(urllib.error.HTTPError, match="403"):
            get(url + "api/status", Host="stranger")
    wait_until_closed(url)


async def test_the_dashboard_of_a_run_ends_when_the_run_is_killed():

    async def has_fetched():
        try:
            status = await to_thread(get, url + "api/status")
        except urllib.error.HTTPError as error:
            assert error.code == 503  # the database is not there yet
            return False
        return status["running"] and status["states"]["ok"] == 1

    async with Site({"/": html("Hello")}) as site:
        command = [*COMMAND, "run", site.url(), "--serve", "0", "--host-delay", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
            try:
                url = await to_thread(announced_url, run)
                await until(has_fetched, timeout=120)
            finally:
                run.kill()
    wait_until_closed(url)


def test_serve_shows_an_ended_crawl_and_stops_cleanly(crawl):
    command = [*COMMAND, "serve", "localhost:0", "--allow-host", "box"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = announced_url(server)
            assert get(url + "healthz", Host="box") == {"ok": True, "running": False}
        finally:
            server.send_signal(signal.SIGTERM)
        assert (server.stderr.read(), server.wait()) == ("", 0)
