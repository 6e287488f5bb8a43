"""Each fault gets one line and status 2 (which the `cli` fixture checks), and changes nothing."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.story import A, B, html

COMMANDS = [
    ("status",),
    ("pages",),
    ("changes",),
    ("changes", "--follow"),
    ("show", A),
    ("diff", A),
    ("explain", A),
    ("export", "--warc", "out.warc"),
    ("export", "--trace", "out.csv"),
]


def files():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_what_is_not_a_crawl(cli, command):
    Path("notes.txt").write_text("not a database\n" * 100)
    Path("empty.db").touch()
    with closing(sqlite3.connect("other.db")) as other:
        other.execute("CREATE TABLE pages (id)")
    before = files()

    assert "no crawl in recrawl.db" in cli(*command, status=2).err
    assert "no crawl in empty.db" in cli(*command, "--db", "empty.db", status=2).err
    assert "not a database" in cli(*command, "--db", "notes.txt", status=2).err
    assert "other program" in cli(*command, "--db", "other.db", status=2).err
    assert "missing.toml" in cli(*command, "--config", "missing.toml", status=2).err
    assert "--bogus" in cli(*command, "--bogus", status=2).err
    assert files() == before


def test_a_server_without_a_crawl_stays_without(cli, postgres_url):
    for command in COMMANDS:
        assert "no crawl" in cli(*command, "--db", postgres_url, status=2).err


def test_a_crawl_without_pages(story, cli):
    for command in COMMANDS:
        assert "has no pages" in cli(*command, status=2).err
    assert not list(Path().glob("*out*"))


def test_a_crawl_without_copies(story, cli):
    story.add(A)
    story.loses(B, "failing", "timeout")
    for command in (("show", A), ("show", A, "--text"), ("diff", A), *COMMANDS[-2:]):
        assert "copy yet" in cli(*command, status=2).err
    assert "(failing: timeout)" in cli("show", B, status=2).err
    assert not list(Path().glob("*out*"))


@pytest.mark.parametrize("command", ["show", "diff", "explain"])
def test_a_url_that_is_not_in_the_crawl(local_story, cli, command):
    local_story.sees(A, html("a"))
    for url, cause in [
        ("https://me:hunter2@a.test/other", "https://a.test/other is not in this crawl"),
        ("ftp://me:hunter2@a.test/", "not an http or https URL"),
        ("\x1b[2J", "not a URL"),
        ("", "not a URL"),
        ("https://a.test/\udcff", "a.test"),
    ]:
        error = cli(command, url, status=2).err
        assert cause in error and "hunter2" not in error and "\x1b" not in error


def test_bad_values(local_story, cli):
    local_story.sees(A, html("a"))
    for line, cause in {
        "status --since soon": "not a duration",
        "status --since 0": "above 0",
        "pages --state fine": "choose from new, ok",
        "pages --sort size": "choose from id, url",
        "pages --host a..b:x": "not a host",
        "pages --limit -1": "--limit",
        "pages --json --csv": "choose one",
        "changes --after last": "--after",
        "changes --after -1": "last id",
        f"diff {A} --context -1": "--context",
        "export": "--warc FILE or --trace FILE",
        "export --warc x --trace ./x": "same file",
    }.items():
        assert cause in cli(*line.split(), status=2).err
