import asyncio
import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.command import COMMAND
from tests.site import Site, html

FLAGS = ("--budget", "20/s", "--host-delay", "0", "--duration", "2s")


async def test_json_logs_end_with_the_runs_figures_and_name_bad_lines(recrawl):
    async with Site({"/": html("Hello.")}) as site:
        Path("urls.txt").write_text(f"{site.url()}\nnonsense\n")
        done = await asyncio.to_thread(recrawl, "run", "urls.txt", *FLAGS, "--log-format", "json")
    lines = [json.loads(line) for line in done.stderr.splitlines()]
    assert done.stdout == ""
    assert (lines[0]["level"], "line 2" in lines[0]["message"]) == ("warning", True)
    assert (lines[-1]["copies"], lines[-1]["requests"]) == (1, len(site.log))


async def test_a_sitemap_named_as_a_page_gets_a_hint(recrawl):
    async with Site({"/sitemap.xml": b"<urlset/>"}) as site:
        done = await asyncio.to_thread(recrawl, "run", *site.urls(), "--duration", "200ms")
    assert "recrawl add --sitemap" in done.stderr


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([*COMMAND, *arguments], stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        try:
            while chunk := os.read(ours, 65536):
                shown += chunk
        except OSError:  # Linux's way of saying that the other end has closed
            pass
    os.close(ours)
    return shown.decode()


async def test_a_terminal_gets_a_live_display():
    async with Site({"/": html("Hello.")}) as site:
        shown = await asyncio.to_thread(on_a_terminal, "run", site.url(), *FLAGS)
    assert shown.count("Ctrl-C stops") > 1
    assert "1 of 1 pages copied" in shown.rpartition("stopped after")[2]


def under_signal_handling(*lines, before="pass"):
    """Run the lines in a process of their own, in which a clean stop sets `stopped`."""
    code = f"""
import asyncio, signal, time
from scheduler.cli.signals import stopping_on_signals

async def main():
    stopped = asyncio.Event()
    with stopping_on_signals(stopped.set):
        {"; ".join(lines)}

{before}
asyncio.run(main())
"""
    return subprocess.run([sys.executable, "-c", code], stdout=subprocess.PIPE, timeout=60)


@pytest.mark.parametrize(("pause", "status"), [(0, 0), (0.5, -signal.SIGTERM)])
def test_a_second_signal_ends_it_at_once_unless_it_is_an_echo(pause, status):
    ended = under_signal_handling(
        "signal.raise_signal(signal.SIGTERM)",
        f"time.sleep({pause})",
        "signal.raise_signal(signal.SIGTERM)",
        "await stopped.wait()",
    )
    assert ended.returncode == status


@pytest.mark.parametrize(("inherited", "stops"), [("SIG_DFL", True), ("SIG_IGN", False)])
def test_a_hang_up_stops_it_cleanly_unless_it_runs_under_nohup(inherited, stops):
    ended = under_signal_handling(
        "signal.raise_signal(signal.SIGHUP)",
        "await asyncio.sleep(0.05)",
        "print(stopped.is_set())",
        before=f"signal.signal(signal.SIGHUP, signal.{inherited})",
    )
    assert (ended.returncode, ended.stdout.decode().strip()) == (0, str(stops))


def test_status_loads_neither_numpy_nor_the_html_parser():
    code = "import sys, scheduler.results.status, scheduler.cli.readable; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "sqlalchemy" in loaded
    assert not loaded & {"aiohttp", "numpy", "selectolax"}


def test_help_cuts_no_summary_short(recrawl):
    commands = recrawl("--help").stdout.partition("Commands:")[2]
    assert "simulate" in commands and "..." not in commands


def test_help_imports_no_heavy_library():
    code = (
        "import sys; from scheduler.cli.main import app;"
        "app(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "typer" in loaded
    assert not loaded & {"aiohttp", "alembic", "matplotlib", "numpy", "pydantic", "sqlalchemy"}
