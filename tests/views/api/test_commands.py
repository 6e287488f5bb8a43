"""The commands that serve, as processes with a token."""

import asyncio
import os
import re
import socket
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import pytest

from scheduler.views.dashboard import server
from tests.command import COMMAND
from tests.site import Site, html, until
from tests.unserved import NOWHERE
from tests.views.api.client import TOKEN, Api

QUICK = ("--host-delay", "0", "--max-rate", "50/s")


@asynccontextmanager
async def command(*words):
    """Yields a client of its server. It must stop cleanly, and leave the token in no file."""
    log = Path("log")
    with log.open("w") as output:
        process = await asyncio.create_subprocess_exec(
            *COMMAND,
            *words,
            env=os.environ | {"RECRAWL_TOKEN": TOKEN},
            stdout=output,
            stderr=output,
        )

    def address():
        assert process.returncode is None, log.read_text()
        return re.search(r"is at (\S+)\n", log.read_text())

    try:
        async with aiohttp.ClientSession((await until(address, 120))[1]) as client:

            async def is_running():
                return (await (await client.get("/healthz")).json()).get("running")

            await until(is_running, 120)
            yield Api(client)
    finally:
        if process.returncode is None:
            process.terminate()
        status = await process.wait()
    assert status == 0, log.read_text()
    assert not [file for file in Path().iterdir() if TOKEN.encode() in file.read_bytes()]


async def test_a_run_on_a_missing_crawl_waits_for_pages(target):
    async with (
        Site({"/": html("It costs ten euros.")}) as site,
        command("run", "--db", target, "--serve", "0", *QUICK) as api,
    ):
        await api.send("get", "/api/pages", 401, headers={})
        await api.post("/api/add", urls=[site.url()])

        async def has_a_copy():
            return (await api.get("/api/pages", state="ok"))["total"]

        await until(has_a_copy, 120)
        site.pages["/"] = html("It is sold out for good.")
        assert (await api.post("/api/check", all=True))["pages"][0]["verdict"] == "changed"
    assert "has no pages yet" in Path("log").read_text()


async def test_an_ab_test_serves_too():
    async with Site({f"/{n}": html(n) for n in range(4)}) as site:
        words = ("ab", *site.urls(), "--policy", "uniform,optimal", "--serve", "0")
        async with command(*words, "--allow-host", "box", *QUICK) as api:
            await api.send("get", "/api/status", 401, headers={"Host": "box"})
            assert (await api.get("/api/status"))["running"]


def test_only_a_port_in_the_flag_stops_an_ab_test(cli, monkeypatch):
    async def ran(*_, **__):
        sys.exit(0)

    monkeypatch.setattr("scheduler.actions.ab_test.run_test", ran)
    words = ("ab", NOWHERE, "--policy", "uniform,optimal")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setenv("RECRAWL_SERVE", port := str(taken.getsockname()[1]))
        assert "the port is in use" in cli(*words, "--serve", port, status=2).err
        assert not Path("recrawl.db").exists()
        assert "the port is in use" in cli(*words).err
    assert "`recrawl serve`" in cli("ab", "--show", "last", "--serve", "0", status=2).err


def test_serve_makes_a_missing_crawl_only_with_a_token(cli, monkeypatch):
    monkeypatch.setattr(server, "serve", lambda *_: None)
    monkeypatch.setenv("RECRAWL_TOKEN", "")
    cli("serve", "0", status=2)
    assert not Path("recrawl.db").exists()
    monkeypatch.setenv("RECRAWL_TOKEN", "brief\n")
    cli("run", status=2)  # which nobody could add pages to
    assert "short enough to guess" in cli("serve", "0").err
    assert Path("recrawl.db").exists()


@pytest.mark.parametrize("token", [" ", "two\nlines", "sésame"])
def test_a_token_that_no_header_can_carry_is_refused(cli, monkeypatch, token):
    monkeypatch.setenv("RECRAWL_TOKEN", token)
    for words in (("serve", "0"), ("run", "--serve", "0")):
        assert "should be one line of ASCII" in cli(*words, status=2).err
