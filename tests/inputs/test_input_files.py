import gzip
import json
from pathlib import Path

import pytest

from scheduler import Crawler
from scheduler.inputs.named_pages import read_sources
from tests.live.crawling import DB, pages

WEIGHTS = {"https://example.com/caf%C3%A9": 1.5, "https://example.org/a,b": 2.0}
CSV = 'url,weight\nhttps://example.com/café,1.5\n"https://example.org/a,b",2\n'
LIST = "https://example.com/café\nhttps://example.org/a,b\n"
SITEMAP = "".join(f"<url><loc><![CDATA[{url}]]></loc></url>\n" for url in LIST.split())
SEMICOLONS = "Notes;URL;Weight\nx;https://example.com/café;1,5\n;https://example.org/a,b;2,0\n"


def weights():
    return {url: page["weight"] for url, page in pages().items()}


async def add(content):
    Path("input").write_bytes(content)
    async with Crawler(DB) as crawler:
        return await crawler.add("input")


def saved_in_every_way(text):
    yield text.encode("utf-8-sig")
    yield text.replace("\n", "\r\n").encode("utf-16")
    yield text.replace("\n", "\r").encode("cp1252")
    yield gzip.compress(("\n \n" + text.replace("\n", "\n\n")).encode())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CSV, WEIGHTS),
        ("My pages, by weight\n\n" + SEMICOLONS + ";;\n# the end", WEIGHTS),
        (SEMICOLONS.replace(";", "\t").replace("URL", "Url"), WEIGHTS),
        ("# My pages\n" + LIST, dict.fromkeys(WEIGHTS, 1.0)),
        ("My pages\nURL\n" + LIST, dict.fromkeys(WEIGHTS, 1.0)),
        (f"<urlset>\n{SITEMAP}</urlset>", dict.fromkeys(WEIGHTS, 1.0)),
    ],
    ids=["csv", "semicolons", "tabs", "list", "list with header", "sitemap"],
)
async def test_every_spelling_gives_the_same_pages(text, expected):
    for content in saved_in_every_way(text):
        result = await add(content)
        assert (result.added + result.known, result.problems) == (2, ())
        assert weights() == expected


async def test_urls_are_normalised_and_importing_twice_changes_nothing():
    lines = ["example.com/a", "HTTPS://EXAMPLE.com:443/a#top", "https://bücher.example/?q=a b"]
    content = "\n".join(lines).encode()
    first = await add(content)
    before = pages()
    second = await add(content)
    assert [(first.added, first.known), (second.added, second.known)] == [(2, 1), (0, 3)]
    assert list(before) == ["https://example.com/a", "https://xn--bcher-kva.example/?q=a%20b"]
    assert pages() == before


def test_good_lines_are_added_and_each_bad_one_is_named(recrawl):
    bad = (
        "\nno \x1b[31m URL,1\nexample.com/b,-1\nexample.com/c,NaN\nhttp://ann:secret@example.net,1"
    )
    done = recrawl("add", "-", "--feed", "example.com/feed", "--json", input=CSV + bad)
    assert json.loads(done.stdout) == {"added": 3, "known": 0, "rejected": 3, "sources": 1}
    *problems, login = done.stderr.splitlines()
    assert [line.split(":")[0] for line in problems] == [
        f"standard input, line {n}" for n in (5, 6, 7)
    ]
    assert '[hosts."example.net"]' in login
    assert "\x1b" not in done.stderr
    assert "secret" not in done.stderr

    done = recrawl("remove", "EXAMPLE.com/feed", "http://example.net", "example.com/x", "--json")
    assert json.loads(done.stdout) == {"removed": 1, "unknown": 1, "rejected": 0, "sources": 1}
    assert weights() == WEIGHTS


def test_no_good_line_is_one_line_of_error_and_no_database(recrawl):
    Path("urls.txt").write_text("# none\njunk\nmore junk\n")
    done = recrawl("add", "urls.txt", status=2)
    assert done.stderr.startswith("recrawl: urls.txt, line 2: 'junk' is not a URL")
    assert done.stderr.count("\n") == 1
    assert list(Path().iterdir()) == [Path("urls.txt")]


def test_a_selector_in_the_first_column_is_no_comment(tmp_path):
    rows = ["select,url", "#main,https://a.test/1", "# old,https://a.test/2", "#a note"]
    (file := tmp_path / "urls.csv").write_text("\n".join(rows))
    named = read_sources([file])
    assert [(page.url, page.selector) for page in named.pages.values()] == [
        ("https://a.test/1", "#main")
    ]
    assert not named.problems
