"""Whatever the bytes, a reader gives normal URLs and finite numbers, or refuses in one line."""

import gzip
import io
import math
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from scheduler.content.links import links_of
from scheduler.errors import InputError
from scheduler.fetch.reply import retry_after
from scheduler.fetch.robots import Rules
from scheduler.inputs.named_pages import read_sources
from scheduler.inputs.sitemaps import parse_listing
from scheduler.inputs.tables import Table
from scheduler.inputs.text_files import unpacked
from scheduler.urls import normalise

HERE = "https://example.com/"
seeded = settings(
    derandomize=True,
    max_examples=150,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


@st.composite
def files(draw, starts, words):
    """Text made of a format's own words, saved in some way, and perhaps damaged."""
    parts = draw(st.lists(st.sampled_from(words) | st.text(max_size=2), max_size=30))
    text = draw(st.sampled_from(starts)) + "".join(parts)
    data = text.encode(draw(st.sampled_from(["utf-8", "utf-8", "utf-16", "cp1252"])), "replace")
    if draw(st.integers(0, 5)) == 5:
        data = gzip.compress(data, mtime=0)
    if draw(st.integers(0, 3)) == 3:
        cut = draw(st.integers(0, len(data)))
        data = data[:cut] + draw(st.binary(max_size=4)) + data[cut + 2 :]
    return data


CELLS = [*'\n\n\r,;\t"#.-:/ 019', HERE, "a.example", "u:p@", "1,234", "nan", "1e999", "2024-01-31"]
TAGS = ["url", "loc", "lastmod", "sitemap", "item", "entry", "link", "urlset", "pubDate", "x:y"]
XML = [f"<{slash}{tag}>" for tag in TAGS for slash in ("", "/")]
XML += [
    f"<url><loc>{HERE}",
    "</loc></url>",
    "&a;",
    "&#00;",
    "<![CDATA[",
    "]]>",
    "<!--",
    "0000-01-01",
]
XML += ["<link href='", "<a xml:base='", "'/>", "Mon, 99 Jan 99999 00:00 +9999", HERE]
ROOTS = ["<urlset>", "<sitemapindex>", "<rss>", "<feed>", "<?xml encoding='hex'?><feed>", ""]


def refused_in_one_line(error):
    assert "\n" not in str(error)


@seeded
@given(files(["url,weight\n", "URL;Weight\n", ""], CELLS) | files(ROOTS, XML))
def test_files_of_pages(data):
    Path("input").write_bytes(data)
    try:
        batch = read_sources(["input"])
    except InputError as error:
        return refused_in_one_line(error)
    for page in batch.pages.values():
        assert normalise(page.url) == page.url
        assert page.weight is None or 0 <= page.weight < math.inf


@seeded
@given(files(["page,time\n", "time\tpage\n", "page;time\na;"], [*CELLS, " PM", "Jan ", "T", "Z"]))
def test_tables(data):
    try:
        table = Table(unpacked(io.BytesIO(data), "t"), "t", ("page", "time"))
        for line, (_, time) in table:
            assert not time or math.isfinite(table.time(time, line, "time"))
    except InputError as error:
        refused_in_one_line(error)


@seeded
@given(files(ROOTS, XML))
def test_sitemaps_and_feeds(data):
    try:
        listing = parse_listing(data, HERE)
    except InputError as error:
        return refused_in_one_line(error)
    for url, lastmod in listing.pages + listing.sitemaps:
        assert normalise(url) == url
        assert lastmod is None or lastmod > 0


@seeded
@given(files(["", "<base href="], ["<a href=", "<meta name=robots ", *"<>\"'/:.#?&", HERE, "//["]))
def test_links(data):
    assert all(normalise(link) == link for link in links_of(data, "text/html", HERE))


ROBOTS = ["\nUser-agent:", "\nDisallow:", "\nAllow:", "\nCrawl-delay:", "\nSitemap:", *"/*$%#9. ["]


@seeded
@given(files(["", "User-agent: *\nDisallow: /"], ROBOTS))
def test_robots(data):
    rules = Rules(data, "recrawl")
    assert rules.allows(HERE + "robots.txt")
    assert rules.allows(HERE + "/[%zz*$?") in (True, False)
    assert rules.crawl_delay is None or 0 <= rules.crawl_delay < math.inf


@seeded
@given(st.lists(st.sampled_from(["Mon, ", "31 ", "Jan ", "9999", "00:00:00 ", "GMT", *"-+.e٣²9 "])))
def test_retry_after(parts):
    seconds = retry_after({"Retry-After": "".join(parts)}, 1e9)
    assert seconds is None or 0 <= seconds <= 86400
