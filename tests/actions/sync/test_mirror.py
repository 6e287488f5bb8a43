import asyncio
import itertools
import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from threading import Event

import pytest
import yaml

from scheduler import Crawler, InputError
from scheduler.actions.sync import mirror
from scheduler.results.stored import StoredCrawl
from store.pages import remove_pages
from tests.pdfs import pdf
from tests.site import until
from tests.story import A, B, C, html

ONE, TWO, THREE = "a.test/one.md", "a.test/two.md", "b.test+8443/three.md"
OUT = Path("out")
MANIFEST = OUT / ".recrawl/manifest.jsonl"


def files(root=OUT):
    found = (path for path in root.rglob("*") if path.is_file() and ".recrawl" not in path.parts)
    return {str(path.relative_to(root)): path.read_bytes() for path in found}


def inodes():
    return {str(path.relative_to(OUT)): path.stat().st_ino for path in OUT.rglob("*.*")}


@pytest.fixture
def sync(cli):
    def run(*flags):
        return {name: n for name, n in cli("sync", OUT, "--json", *flags).json.items() if n}

    return run


def test_the_folder_mirrors_the_crawl(story, sync, cli):
    for url in (A, B, C):
        story.sees(url, b"<title>Fees</title>" + html("Five euros"))
    story.add("https://a.test/new")
    assert cli("sync", OUT).out == "out: 3 written, 0 removed, 0 unchanged.\n"
    front = f'url: "{A}"\ntitle: "Fees"\nchanged: "2023-11-14T22:13:20.000Z"'
    assert files()[ONE].decode() == f"---\n{front}\n---\n\nFive euros\n"

    before = inodes()
    story.sees_no_change(A)
    story.loses(C, "failing")
    assert (sync(), inodes()) == ({"unchanged": 3}, before)
    story.sees(B, html("Six euros"))
    assert sync() == {"written": 1, "unchanged": 2}
    assert [name for name in files() if inodes()[name] != before[name]] == [TWO]

    story.loses(C, "gone")
    cli("remove", B)
    (OUT / ONE).unlink()
    assert sync() == {"written": 1, "removed": 2}
    assert (list(files()), (OUT / THREE).parent.exists()) == ([ONE], False)
    cli("remove", A)
    assert (sync(), files()) == ({"removed": 1}, {})


def test_any_title_stays_in_the_front_matter(local_story, sync):
    title = 'a: "b" \\ --- #\x7f\x9b\ufffe 🙂'
    local_story.sees(A, f"<meta charset=utf-8><title>{title}</title>".encode() + html("Text"))
    sync()
    assert yaml.safe_load(files()[ONE].split(b"\n---\n")[0])["title"] == title


def test_formats_and_rules(local_story, sync, cli):
    page, image = html("<b>Bold</b> *", "<i>Ad</i>"), b"GIF89a"
    local_story.sees(A + ".html", page)
    local_story.sees(B + ".gif", image, "image/gif")
    local_story.sees(C + ".pdf", pdf("A report"), "application/pdf")
    assert sync() == {"written": 2, "without_text": 1}
    assert files()["a.test/one.html.md"].endswith(b"\n**Bold** \\*\n\n*Ad*\n")
    Path("recrawl.toml").write_text('[hosts."a.test"]\nexclude = "i"')
    assert sync() == {"written": 1, "unchanged": 1, "without_text": 1}
    assert sync("--format", "text") == {"written": 2, "removed": 2, "without_text": 1}
    assert files()["a.test/one.html.txt"].endswith(b"---\n\nBold *\n")
    sync("--format", "raw")
    raw = {
        "a.test/one.html": page,
        "a.test/two.gif": image,
        "b.test+8443/three.pdf": pdf("A report"),
    }
    assert files() == raw
    assert "choose from" in cli("sync", OUT, "--format", "html", status=2).err
    assert "name another folder" in cli("sync", "recrawl.db", status=2).err


def test_files_that_it_did_not_write_stay(local_story, sync):
    for url in (A, B, C):
        local_story.sees(url, html("Text"))
    (OUT / "a.test").mkdir(parents=True)
    mine = {ONE: b"mine", "a.test/notes.md": b"notes"}
    for name, content in mine.items():
        (OUT / name).write_bytes(content)
    assert list(sync()["skipped"]) == [A]
    for name in (TWO, THREE):
        (OUT / name).write_bytes(mine.setdefault(name, b"edited"))
    local_story.sees(B, html("New text"))
    local_story.loses(C, "gone")
    assert (list(sync()["skipped"]), files()) == ([A, B, C], mine)
    (OUT / ONE).unlink()
    local_story.loses(B, "gone")
    assert sync()["written"] == 1
    assert files().keys() == mine.keys()


@pytest.mark.parametrize("link", ["a.test", ONE])
def test_links_are_not_followed(local_story, sync, link):
    local_story.sees(A, html("Text"))
    sync()
    shutil.copytree(OUT, "outside")
    before = files(Path("outside"))
    (OUT / link).rename("moved")
    (OUT / link).symlink_to(Path("outside", link).resolve())
    local_story.sees(A, html("New text"))
    assert "in the way" in sync()["skipped"][A]
    local_story.loses(A, "gone")
    assert "in the way" in sync()["skipped"][A]
    assert files(Path("outside")) == before


@pytest.mark.parametrize("path", ["../recrawl.db", "/tmp/x", ".git/config", 7])
def test_a_manifest_cannot_lead_outside(local_story, sync, cli, path):
    local_story.sees(A, html("Text"))
    sync()
    MANIFEST.write_text(json.dumps(json.loads(MANIFEST.read_text()) | {"path": path}) + "\n")
    assert "line 1 of" in cli("sync", OUT, status=2).err


def test_a_lost_manifest_is_made_again(local_story, sync):
    local_story.sees(A, html("Text"))
    sync()
    manifest = MANIFEST.read_bytes()
    shutil.rmtree(MANIFEST.parent)
    assert (sync(), MANIFEST.read_bytes()) == ({"unchanged": 1}, manifest)


def sync_and_die(step):
    """In a forked child, end without any tidying just before that step. Returns whether it did."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9
    steps = itertools.count()

    def or_die(call):
        return lambda *given, **more: os._exit(9) if next(steps) == step else call(*given, **more)

    try:
        for name in ("fsync", "replace", "unlink", "rmdir"):
            setattr(os, name, or_die(getattr(os, name)))
        list(mirror.sync(StoredCrawl(), str(OUT), "markdown", follow=False, stop=Event()))
    finally:
        os._exit(0)


def test_a_kill_at_any_step_leaves_whole_files_that_the_next_sync_knows(local_story, sync, cli):
    for step in itertools.count():
        new, old = f"https://new.test/{step}", f"https://old{step}.test/"
        local_story.sees(old, html("Text."))
        local_story.sees(A, html("First."))
        assert "skipped" not in sync()
        local_story.sees(A, html("Second."))
        local_story.sees(new, html("Text."))
        local_story.loses(old, "gone")
        killed = sync_and_die(step)
        assert all(content.endswith(b".\n") for content in files().values())
        # What the killed sync wrote is out of date by the next.
        local_story.sees(A, html("Third."))
        local_story.loses(new, "gone")
        assert "skipped" not in sync()
        assert list(files()) == [ONE] and files()[ONE].endswith(b"Third.\n")
        if not killed:
            break
    assert step >= 8


async def test_following(local_story):
    local_story.sees(A, html("Text"))
    async with Crawler() as crawler:
        follower = asyncio.create_task(crawler.sync(OUT, follow=True))
        await until((OUT / ONE).exists)
        with pytest.raises(InputError, match="another sync"):
            await crawler.sync(OUT)
        local_story.sees(B, html("Text"))
        await until((OUT / TWO).exists)
        await crawler.remove(A)
        await until(lambda: not (OUT / ONE).exists())
        follower.cancel()
        with suppress(asyncio.CancelledError):
            await follower
        assert (await crawler.sync(OUT)).unchanged == 1


async def test_following_takes_up_edited_rules_and_outlasts_broken_ones(local_story, caplog):
    local_story.sees(A, html("<b>Kept</b>", "<i>Dropped</i>"))
    async with Crawler() as crawler:
        follower = asyncio.create_task(crawler.sync(OUT, follow=True))
        await until((OUT / ONE).exists)
        Path("recrawl.toml").write_text("[[rules]")
        await until(lambda: "the old rules stand" in caplog.text)
        Path("recrawl.toml").write_text('[[rules]]\nmatch = "*"\nexclude = "i"')
        await until(lambda: files()[ONE].endswith(b"**Kept**\n"))
        local_story.sees(A, html("Stored without an event"), announced=False)
        await until(lambda: files()[ONE].endswith(b"without an event\n"))
        follower.cancel()
        with suppress(asyncio.CancelledError):
            await follower


@pytest.mark.parametrize("reason", ["removed", "unlisted"])
def test_a_page_that_leaves_the_crawl_loses_its_file_and_sections(local_story, sync, cli, reason):
    local_story.sees(A, html("Text"))
    sync()
    remove_pages(local_story.db, [A], announce=reason)
    assert (sync(), files()) == ({"removed": 1}, {})
    local_story.add(A)
    assert sync() == {"written": 1}
    first, gone, back = cli("changes", "--sections").rows
    (section,) = first["sections"]["added"]
    assert (gone["reason"], gone["sections"]["removed"]) == (reason, [section["id"]])
    assert back["sections"] == first["sections"]
