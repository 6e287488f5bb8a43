import csv
import random
import resource
from pathlib import Path

import pytest

from store.pages import remove_pages
from store.run.retention import Retention
from tests.live.crawling import answer, crawling, until_more
from tests.results.warcs import verified_records
from tests.site import Site
from tests.story import A, B, C, html


def test_the_archive_has_each_version_once_and_revisits_for_the_rest(story, cli):
    one, two = html("one"), html("two")
    story.sees(A, one)
    story.sees_no_change(A)
    story.sees_no_change(A, one)
    story.sees_no_change(A, one + b"<!-- nonce -->")
    story.loses(A, "failing")
    story.sees(A, two)
    story.sees(A, one)
    story.sees(B, two)
    story.sees_no_change(B)
    story.add(C)
    story.sees("https://a.test/removed", html("private"))
    remove_pages(story.db, ["https://a.test/removed"])

    assert "2 pages in 2 responses and 6 revisits" in cli("export", "--warc", "a.warc.gz").err

    records = verified_records("a.warc.gz")
    assert [(r.fields["WARC-Target-URI"], r.kind, r.payload) for r in records] == [
        (A, "response", one),
        (A, "server-not-modified", one),
        (A, "identical-payload-digest", one),
        (A, "same-content", one),
        (A, "response", two),
        (A, "identical-payload-digest", one),
        (B, "identical-payload-digest", two),
        (B, "server-not-modified", two),
    ]
    assert records[1].fields["WARC-Date"] == "2023-11-14T22:14:20.000000Z"
    assert Path("a.warc.gz").read_bytes().startswith(b"\x1f\x8b")


@pytest.mark.parametrize("body", [b"", b"\r\n\r\nWARC/1.1\r\n\xff\0"])
def test_headers_describe_the_stored_bytes(local_story, cli, body):
    headers = [
        ("Content-Encoding", "gzip"),
        ("transfer-encoding", "chunked"),
        ("Content-Length", "3"),
        ("ETag", '"\udcff"'),
        ("X-Note", "a\r\nInjected: b"),
    ]
    local_story.sees(A, body, "application/pdf", headers)
    cli("export", "--warc", "a.warc")

    (record,) = verified_records("a.warc")
    assert record.payload == body
    assert record.http == {
        "Content-Type": "application/pdf",
        "ETag": '"%FF"',
        "X-Note": "a%0D%0AInjected: b",
        "Content-Length": str(len(body)),
    }
    assert Path("a.warc").read_bytes().startswith(b"WARC/1.1\r\n")


def test_visits_to_a_version_that_is_no_longer_kept_are_left_out(local_story, cli):
    local_story.keep = Retention(keep_versions=1)
    for text in ("old", "new"):
        local_story.sees(A, html(text))
        local_story.sees_no_change(A)
    Path("piped.warc").write_bytes(cli("export", "--warc", "-").raw)
    assert [record.payload for record in verified_records("piped.warc")] == [html("new")] * 2


def test_the_trace_has_every_page_that_was_seen_and_can_be_replayed(story, cli):
    story.keep = Retention(keep_visits=1)
    story.add(A, weight=3)
    story.sees(A, html("a"))
    story.sees(C, html("c"))
    story.sees(A, html("b"))
    story.sees(A, html("c"))
    story.add(B)

    cli("export", "--trace", "t.csv")
    cli("export", "--trace", "t.csv.gz")

    assert list(csv.reader(Path("t.csv").read_text().splitlines())) == [
        ["page", "time", "host", "weight"],
        [A, "120.0", "a.test", "3.0"],
        [A, "180.0", "a.test", "3.0"],
        [C, "", "b.test:8443", "1.0"],
    ]
    flags = ("--policy", "uniform", "--budget", "1/day", "--duration", "240s", "--warmup", "0")
    (result,) = cli("simulate", "--trace", "t.csv.gz", *flags, "--json").json["results"]
    # Unvisited, the page of weight 3 is stale for the second half.
    assert result["freshness"] == pytest.approx(1 - 0.75 * 0.5)


@pytest.mark.parametrize(
    "name", ["recrawl.db", "./recrawl.db-wal", "link", "hard", "other.db", ".", "no/such", ""]
)
def test_an_export_never_replaces_a_database(local_story, cli, name):
    local_story.sees(A, html("a"))
    Path("link").symlink_to("recrawl.db")
    Path("hard").hardlink_to("recrawl.db")
    Path("other.db").write_bytes(Path("recrawl.db").read_bytes())
    before = sorted(Path().iterdir())

    cli("export", "--warc", "fine.warc", "--trace", name, status=2)

    assert sorted(Path().iterdir()) == before
    assert cli("show", A).raw == html("a")


def test_a_full_disk_leaves_the_earlier_export(local_story, recrawl):
    local_story.sees(A, random.Random(1).randbytes(300_000), "application/pdf")
    Path("a.warc").write_text("earlier")
    before = sorted(Path().iterdir())

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    done = recrawl("export", "--warc", "a.warc", status=1, preexec_fn=small_disk)

    assert done.stderr.startswith("recrawl: cannot write a.warc") and done.stderr.count("\n") == 1
    assert (Path("a.warc").read_text(), sorted(Path().iterdir())) == ("earlier", before)


async def test_the_target_of_a_redirected_page_is_the_url_that_gave_the_body(recrawl):
    site = Site({"/old": answer(302, Location="/new"), "/new": "<p>Here</p>"})
    async with site, crawling(site.url("/old")):
        await until_more(site, "/new", 4)
    recrawl("export", "--warc", "crawl.warc")
    records = verified_records("crawl.warc")
    assert [record.kind for record in records[:2]] == ["response", "identical-payload-digest"]
    assert {(r.fields["WARC-Target-URI"], r.fields["Recrawl-Page-URI"]) for r in records} == {
        (site.url("/new"), site.url("/old"))
    }
