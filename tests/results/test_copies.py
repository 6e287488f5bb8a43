"""`show` and `diff`."""

import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from store.facts import set_fact
from store.pages import remove_pages
from store.run.retention import Retention
from tests.command import COMMAND
from tests.story import A, B, html

ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b31m\u202e"


def test_show_gives_any_kept_version_byte_for_byte(story, cli):
    bodies = [b"first", bytes(range(256)), b"\r\n\xff no final newline"]
    story.keep = Retention(keep_versions=2)
    for body in bodies:
        story.sees(A, body, "application/octet-stream")

    assert cli("show", A).raw == bodies[2]
    assert cli("show", A, "--version", 2).raw == bodies[1]
    for number in (1, 4, 0, -1, 10**30):
        assert "kept: 2 to 3" in cli("show", A, "--version", number, status=2).err
    assert "is not text" in cli("show", A, "--text", status=2).err
    remove_pages(story.db, [A])
    story.add(B)
    assert cli("show", A).raw == bodies[2]


@pytest.mark.parametrize(
    "spelling",
    ["bücher.example/a b", "HTTPS://me:pw@BÜCHER.example:443/x/../a%20b#top"],
)
def test_a_url_is_read_as_add_reads_it(local_story, cli, spelling):
    local_story.sees("https://xn--bcher-kva.example/a%20b", b"found")
    assert cli("show", spelling).raw == b"found"


def test_the_text_follows_the_rules_that_the_crawl_compares_by(local_story, cli):
    body = html("Café", "Code 7").decode().encode("cp1252")
    local_story.sees(A, body, "text/html; charset=windows-1252")

    assert cli("show", A, "--text").out == "Café\nCode 7\n"
    set_fact(local_story.db, "settings", {"compare": "text"})
    assert cli("show", A, "--text").out == "Menu\nCafé\nCode 7\n"
    Path("recrawl.toml").write_text('[hosts."a.test"]\nignore = "Code .*"')
    assert cli("show", A, "--text").out == "Menu\nCafé\n"


def test_diff_shows_the_last_change_or_an_earlier_one(story, cli):
    story.sees(A, html("Terms", "Price 10", "End"))
    assert "has not changed" in cli("diff", A, status=2).err
    story.sees(A, html("Terms", "Price 12", "End"))
    story.sees(A, html("Terms", "Price 12", "End", "--- <b>more</b>"))

    assert cli("diff", A, "--version", 2).out.splitlines() == [
        f"--- {A}\t2023-11-14T22:13:20.000Z (version 1)",
        f"+++ {A}\t2023-11-14T22:14:20.000Z (version 2)",
        "@@ -1,3 +1,3 @@",
        " Terms",
        "-Price 10",
        "+Price 12",
        " End",
    ]
    assert cli("diff", A, "--json", "--context", 0).json["lines"] == ["@@ -3,0 +4 @@", "+--- more"]


def test_diff_says_why_it_has_no_lines(local_story, cli):
    local_story.keep = Retention(keep_versions=2)
    for body in (b"%PDF-1", b"%PDF-22", b"%PDF-333"):
        local_story.sees(A, body, "application/pdf")
    local_story.sees(B, html("same"))
    local_story.sees(B, html("same") + b"<!-- x -->")

    assert "from 7 to 8 bytes" in cli("diff", A).out
    assert "version 1 of" in cli("diff", A, "--version", 2, status=2).err
    assert "only the bytes differ" in cli("diff", B).out


def test_a_change_of_line_ends_shows_where_bytes_are_compared(local_story, cli):
    set_fact(local_story.db, "settings", {"compare": "bytes"})
    local_story.sees(A, b"one\ntwo", "text/plain")
    local_story.sees(A, b"one\r\ntwo", "text/plain")
    assert cli("diff", A).out.split("\n")[3:5] == ["-one", "+one\\r"]


@pytest.mark.parametrize(
    "command",
    [
        ("show", A),
        ("show", A, "--text"),
        ("diff", A),
        ("diff", A, "--json"),
        ("explain", B),
        ("pages",),
        ("pages", "--csv"),
        ("pages", "--json"),
    ],
)
def test_escapes_reach_a_terminal_as_text(local_story, cli, monkeypatch, command):
    local_story.sees(A, b"plain", "text/plain")
    local_story.sees(A, f"a{ESCAPES}[bold]z".encode(), "text/plain")
    local_story.loses(B, "failing", f"a{ESCAPES}[bold]z")
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)

    out = cli(*command).out

    assert "]0;title" in out and "[bold]z" in out
    assert not set(out) & set("\x1b\x07\x9b\u202e")


def test_show_tells_a_real_terminal_from_a_pipe(local_story, recrawl):
    body = f"a{ESCAPES}z".encode()
    local_story.sees(A, body, "text/plain")
    assert recrawl("show", A, text=False).stdout == body

    screen, terminal = pty.openpty()
    try:
        subprocess.run([*COMMAND, "show", A], stdout=terminal, check=True, timeout=150)
        assert os.read(screen, 1000) == rb"a\x1b]0;title\x07\x1b[2J\x9b31m\u202ez" + b"\r\n"
    finally:
        os.close(screen)
        os.close(terminal)
