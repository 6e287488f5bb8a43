import gzip
import io
import json
import tracemalloc
from pathlib import Path

import pytest

from scheduler.content.links import links_of
from scheduler.errors import InputError
from scheduler.inputs import sitemaps
from scheduler.inputs.sitemaps import parse_listing

HERE = "https://example.com/maps/a.xml"


def urls(body):
    body = body.encode() if isinstance(body, str) else body
    return [
        page.url.removeprefix("https://example.com") for page in parse_listing(body, HERE).pages
    ]


def urlset(*paths):
    entries = "".join(f"<url><loc>https://example.com{path}</loc></url>\n" for path in paths)
    return f"<urlset>\n{entries}</urlset>"


def test_the_public_suite(shared):
    for case in json.loads((shared / "formats/index.json").read_text())["sitemaps"]:
        listing = parse_listing((shared / "formats" / case["file"]).read_bytes(), HERE)
        found = {
            "url_count": len(listing.pages),
            "urls": [page.url for page in listing.pages],
            "lastmod_epoch": [page.lastmod for page in listing.pages],
            "sitemap_count": len(listing.sitemaps),
        }
        expected = {key: case[key] for key in found if case.get(key) is not None}
        departs = case["file"] == "feeds/feed.rss"  # by a guid that says that it is no link
        if departs:
            expected["urls"].remove("https://www.example.com/guid.html")
            expected["url_count"] -= 1
        assert {key: found[key] for key in expected} == expected, case["file"]
        assert set(case.get("contains", ())) <= {child.url for child in listing.sitemaps}
        assert listing.size > 0
        assert len(listing.problems) == departs


CLEAN = urlset("/é?a=1&amp;b=2")
SPELLINGS = {
    "utf-16": CLEAN.encode("utf-16"),
    "declared": b'<?xml version="1.0" encoding="macintosh"?>' + CLEAN.encode("macintosh"),
    "wrongly declared": b'<?xml version="1.0" encoding="utf-16"?>' + CLEAN.encode("cp1252"),
    "gzip twice": gzip.compress(gzip.compress(CLEAN.encode())),
    "bare ampersand": CLEAN.replace("&amp;", "&"),
    "numeric": CLEAN.replace("&amp;", "&#38;").replace("é", "&#xe9;"),
    "cdata": urlset("/<![CDATA[é?a=1&b=2]]>"),
    "junk first": "\n<b>Warning</b>\n<?xml version='1.0'?><!-- <feed> -->" + CLEAN + "<p>bye",
    "upper case": CLEAN.replace("url", "URL").replace("loc", "Loc"),
    "prefix": CLEAN.replace("<", "<s:").replace("<s:/", "</s:"),
    "image": CLEAN.replace("<loc>", "<i:image><i:loc>https://example.com/i</i:loc></i:image><loc>"),
    "json feed": '{"version": "https://jsonfeed.org/version/1", "items": [{"url": "/é?a=1&b=2"}]}',
    "after a <br>": "<rss><title>a<br></title><item><link>/é?a=1&amp;b=2</link></item></rss>",
    "within a <br>": "<rss><item><title><br><br></title><link>/é?a=1&amp;b=2</link></item></rss>",
    "after stray end tags": "<feed></p></b></i><entry><link href='/é?a=1&amp;b=2'/></entry></feed>",
    "text": "\ufeffhttps://example.com/é?a=1&b=2\r\n\r\n",
    "rss 1.0": "<rdf:RDF><item><title>&nbsp;\x0b</title><link>/é?a=1&b=2</link></item></rdf:RDF>",
    "atom": '<feed xml:base="/x/"><entry><link rel="edit" href="e"/><link href="../é?a=1&amp;b=2"/>'
    "<source><link href='s'/></source></entry></feed>",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_same_page(name):
    assert urls(SPELLINGS[name]) == ["/%C3%A9?a=1&b=2"]


def test_an_entity_that_straddles_two_reads():
    for padding in range(65536 - 55, 65536 - 35):
        assert urls(CLEAN.replace("\n", " " * padding, 1)) == ["/%C3%A9?a=1&b=2"]


def test_entities_are_never_expanded():
    Path("secret").write_text("leaked")
    dtd = f'<!DOCTYPE urlset [<!ENTITY a "b"><!ENTITY f SYSTEM "{Path("secret").resolve()}">]>\n'
    listing = parse_listing((dtd + urlset("/&a;", "/&f;", "/good")).encode(), HERE)
    assert [page.url for page in listing.pages] == ["https://example.com/good"]
    assert [problem.split(": ")[0][-6:] for problem in listing.problems] == ["line 3", "line 4"]


def test_a_cut_off_sitemap_gives_no_cut_off_url():
    listing = parse_listing(urlset("/a", "/long-name").encode()[:-27], HERE)
    assert [page.url for page in listing.pages] == ["https://example.com/a"]
    assert "cut off" in listing.problems[0]


def test_an_unclosed_tag_loses_no_entry():
    items = "".join(f"<item><link>/{n}?a&amp;b</link><p><br></p></item>" for n in range(500))
    assert urls(f"<rss><channel>{items}</channel></rss>") == [f"/{n}?a&b" for n in range(500)]


def test_a_feed_that_nests_past_the_parsers_limit_says_so():
    items = "".join(f"<item><link>/{n}</link><p><br></p></item>" for n in range(3000))
    listing = parse_listing(f"<rss>{items}</rss>".encode(), HERE)
    assert len(listing.pages) == 3000 or "malformed" in listing.problems[0]


@pytest.mark.parametrize(
    ("loc", "path"),
    [
        ("about.html", "/maps/about.html"),
        ("docs.old/a", "/maps/docs.old/a"),
        ("news", "/maps/news"),
        ("/a", "/a"),
        ("?page=2", "/maps/a.xml?page=2"),
        ("example.com/a", "/a"),
        ("<![CDATA[/a?b&amp;c]]>", "/a?b&amp;c"),
    ],
)
def test_a_relative_loc_stays_on_the_sitemaps_host(loc, path):
    assert urls(f"<urlset><url><loc>{loc}</loc></url></urlset>") == [path]


def test_a_relative_loc_in_a_file_is_rejected():
    body = b"<urlset><url><loc>about.html</loc></url><url><loc>a.org/b</loc></url></urlset>"
    listing = sitemaps.read_xml(io.BufferedReader(io.BytesIO(body)), "map.xml")
    assert [page.url for page in listing.pages] == ["https://a.org/b"]
    assert "'about.html' is relative" in listing.problems[0]


def test_a_guid_is_a_link_unless_it_says_not():
    flags = ["", 'isPermaLink="true"', 'isPermaLink="false"', "ispermalink='False'"]
    items = [f"<item><guid {f}>https://example.com/{n}</guid></item>" for n, f in enumerate(flags)]
    assert urls(f"<rss>{''.join(items)}</rss>") == ["/0", "/1"]


def test_a_json_feed():
    items = [
        {"id": 1, "url": "/a", "date_published": "2020-01-01", "date_modified": "2024-01-02"},
        {"id": "https://example.com/b", "external_url": "https://elsewhere.example/"},
        {"id": "c", "url": None},
        "junk",
    ]
    body = json.dumps({"version": "https://jsonfeed.org/version/1.1", "items": items}).encode()
    listing = parse_listing(body, HERE)
    assert listing.pages == [("https://example.com/a", 1704153600), ("https://example.com/b", None)]
    assert listing.problems == [f"{HERE}, item {n}: it has no URL" for n in (3, 4)]
    with pytest.raises(InputError, match="cut off"):
        parse_listing(body[:-3], HERE)


@pytest.mark.parametrize(
    ("start", "encoding", "charset"),
    [
        ("", "koi8-r", "koi8-r"),
        ('<?xml version="1.0" encoding="utf-8"?>', "shift_jis", "Shift_JIS"),
        ('<?xml version="1.0" encoding="windows-1251"?>', "cp1251", None),
        ("\ufeff", "utf-8", "koi8-r"),
    ],
)
def test_the_charset_of_a_feed(start, encoding, charset):
    body = f"{start}<rss><item><link>/д</link></item></rss>".encode(encoding)
    listing = parse_listing(body, HERE, "text/xml" + f"; charset={charset}" * bool(charset))
    assert listing.pages[0].url == "https://example.com/%D0%B4"


@pytest.mark.parametrize(
    ("encoding", "query"), [("utf-8", "%D0%B4"), ("cp1251", "%E4"), ("cp1252", "%26%231076%3B")]
)
def test_the_query_of_a_link_is_in_its_pages_encoding(encoding, query):
    found = links_of(b'<a href="/&#1076;?q=&#1076;">', f"text/html; charset={encoding}", HERE)
    assert found == [f"https://example.com/%D0%B4?q={query}"]


@pytest.mark.parametrize(
    ("date", "seconds"),
    [
        ("2024-01-02", 1704153600),
        ("2024-01-02T01:00+01:00", 1704153600),
        ("9999-01-01", None),
        ("x", None),
    ],
)
def test_lastmod(date, seconds):
    body = CLEAN.replace("</loc>", f"</loc><lastmod>{date}</lastmod>").encode()
    assert parse_listing(body, HERE).pages[0].lastmod == seconds


@pytest.mark.parametrize(
    "body", [b"<!DOCTYPE html><p>a <feed >", b"Not found", b'{"a": 1}', b"\0\0\0\1"]
)
def test_other_things_are_refused(body):
    with pytest.raises(InputError):
        parse_listing(body, HERE)


def test_a_gzip_bomb_is_refused_in_bounded_memory():
    bomb = gzip.compress(b"<urlset>") + gzip.compress(b" " * 2**22) * 250
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="larger than 50 MiB"):
            parse_listing(bomb, HERE)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_too_many_entries_or_too_large_an_element(monkeypatch):
    monkeypatch.setattr(sitemaps, "MAX_ENTRIES", 2)
    with pytest.raises(InputError, match="over 2 URLs"):
        urls(urlset("/a", "/b", "/c"))
    with pytest.raises(InputError, match="over 4 lines"):
        urls("\n" * 5)
    with pytest.raises(InputError, match="tags"):
        urls("<urlset>" + "<a/>" * 4_000_000)
    with pytest.raises(InputError, match="too large"):
        urls(urlset("/" + "a" * 5_000_000))


def test_links():
    page = """<base href="/b/"><a href="x#1">.</a><a href="x#2"><area href=" /é ">
        <a href="no" rel="ugc nofollow"><a href="mailto:a@b"><a href="i.PNG?v=1"><a href="d.pdf">
        <!-- <a href="hidden"> --><script>"<a href=script>"</script><a href="//files.zip"><a>"""
    assert links_of(page.encode("cp1252"), "text/html; charset=latin1", HERE) == [
        *(f"https://example.com{path}" for path in ("/b/x", "/%C3%A9", "/b/d.pdf")),
        "https://files.zip/",
    ]


def test_pages_whose_links_are_not_followed():
    link = b"<a href=/a>"
    assert (
        links_of(b'<meta name="ROBOTS" content="noindex,nofollow">' + link, "text/html", HERE) == []
    )
    assert links_of(
        b'<meta name="robots" content="max-image-preview:none">' + link, "text/html", HERE
    )
    assert links_of(link, "text/plain", HERE) == []
    with pytest.raises(InputError, match="nested"):
        links_of(b"<div>" * 40_000 + link, "text/html", HERE)
