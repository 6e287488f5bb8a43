"""Reading a page by its sketch gives what a full reading gives, or declines."""

import random
from collections import Counter
from pathlib import Path

import pytest

from scheduler.content.noise.line_changes import displaced_lines
from scheduler.content.reading import CompareRules, read
from scheduler.content.rereading.reread import read_and_sketch, reread
from scheduler.content.rereading.sketch import Sketch
from tests.content.varied_pages import VariedPages

DOCS = Path("/usr/share/doc/python3.11/html/library")
HTML = "text/html; charset=utf-8"
MAIN = CompareRules()
RULES = [
    *[MAIN] * 4,
    CompareRules("text"),
    CompareRules(watch=("links", "images")),
    CompareRules(ignore=(r"amber\s\w+",)),
]
PROSE = "The parcel leaves our depot on the day after you order it, and is insured in full. " * 6
PAGE = f"""<!doctype html><html><head><title>Delivery</title><meta name="csrf" content="t0k3n">
<link rel="stylesheet" href="/site.1a2b.css"><script nonce="n0nce">start(1000)</script></head>
<body><nav class="css-aaa"><a href="/?sid=11">Home</a></nav><main><h1>Delivery</h1>
<p class="css-bbb" style="color:red">{PROSE}</p><p>It costs <b>$4.50</b> a parcel.</p>
<input type="hidden" value="f0rm"><svg><path d="M1 1"/></svg><p>Views: 12</p><p>In stock</p>
<div class="promo">Half price</div></main><aside>Fresh news</aside><p>In stock</p>
<!-- took 12 ms --></body></html>"""


def short_way(old, new, rules=MAIN, content_type=HTML, encoding="utf-8"):
    """Whether the sketch would do. If so, its result is checked."""
    old, new = old.encode(encoding), new.encode(encoding)
    _, sketch = read_and_sketch(old, content_type, rules)
    result = reread(Sketch.unpack(sketch.pack(), rules.number()), old, new, content_type, rules)
    assert result is None or result[0][:4] == read(new, content_type, rules)[:4]
    return result is not None


def test_on_varied_pages_each_result_is_that_of_a_full_reading():
    seen = Counter()
    for seed in range(150):
        chance = random.Random(seed)
        pages, rules = VariedPages(chance), chance.choice(RULES)
        page = pages.page()
        reading, sketch = read_and_sketch(page.encode(), HTML, rules)
        assert reading[:4] == read(page.encode(), HTML, rules)[:4]
        for _ in range(80 if sketch else 0):
            new = pages.changed(page)
            result = reread(sketch, page.encode(), new.encode(), HTML, rules)
            if result and new != page:
                assert result[0][:4] == read(new.encode(), HTML, rules)[:4], (seed, page, new)
                seen[result[0].text == reading.text] += 1
                replaced = displaced_lines(reading.text, result.reading.text)
                assert sorted(result.replaced) == sorted(replaced)
                page, reading, sketch = new, result.reading, result.sketch
    assert min(seen[True], seen[False]) > 150


NOISE_AND_EDITS = {
    "t0k3n": "other",
    "1a2b": "99ffee",
    "n0nce": "x",
    "start(1000)": "start(1 < 2)",
    "</head>": '<script src="/more.js"></script></head>',
    "css-aaa": "css-z",
    "css-bbb": "css-long-one",
    "color:red": "color:blue",
    "sid=11": "sid=12",
    "f0rm": "n3w",
    "M1 1": "M2 2",
    "12 ms": "7 ms",
    "Views: 12": "Views: 1,300",
    "$4.50": "$14.75",
    " a parcel.": " a caf&eacute;&nbsp;table.",
    "Fresh news": "Other news",
}


@pytest.mark.parametrize(("encoding", "more"), [("utf-8", "é"), ("cp1252", "é"), ("utf-16", "語")])
def test_tokens_asset_hashes_class_names_and_edits_all_at_once_take_the_short_way(encoding, more):
    old = new = PAGE.replace("depot", more)
    for was, now in NOISE_AND_EDITS.items():
        new = new.replace(was, now)
    assert short_way(old, new, content_type=f"text/html; charset={encoding}", encoding=encoding)


@pytest.mark.parametrize(
    ("was", "now"),
    [
        ("css-bbb", "promo"),
        ("color:red", "white-space:pre"),
        ("<main>", "<main hidden>"),
        ("Half price", "Half price " * 60),
        ("<h1>Delivery", "<h1>Promo"),
        ("<title>Delivery", "<title>Returns"),
        ("Fresh news", "Fresh news " * 900),  # <main> is no longer believed
        ("Fresh news", "We use cookies"),
        ("In stock</p>\n<div", "Sold out</p>\n<div"),  # the same words stand outside the content
        ("<p>Views", "<p>New.</p><p>Views"),
        ("start(1000)", "<!-- <script>"),
        ("took 12 ms", "-->Sold out<!--"),
        ('value="f0rm"', 'value="f0rm'),
        ("</head>", '<script type="application/ld+json">{"price": 5}</script></head>'),
        ("</html>", "</html>Sold out"),
    ],
)
def test_what_could_alter_a_choice_is_read_in_full(was, now):
    assert was in PAGE
    assert not short_way(PAGE, PAGE.replace(was, now))


@pytest.mark.parametrize("was", [b"t0k3n", b"12 ms", b"css-aaa", b"parcel"])
def test_bytes_that_are_not_the_declared_utf8_are_read_in_full(was):
    _, sketch = read_and_sketch(old := PAGE.encode(), HTML, MAIN)
    assert reread(sketch, old, old.replace(was, was + b"e"), HTML, MAIN)
    assert reread(sketch, old, old.replace(was, was + b"\xe9"), HTML, MAIN) is None


def test_a_link_counts_where_links_are_watched():
    old, new = (PAGE.replace("<b>", f'<a href="/{name}">it</a><b>') for name in ("one", "two"))
    assert short_way(old, new)
    assert not short_way(old, new, CompareRules(watch=("links",)))


def test_a_page_that_grows_too_large_for_its_nesting_is_read_in_full():
    deep = PAGE.replace("<main>", "<main>" + "<span>" * 1100)
    assert short_way(deep, deep.replace("f0rm", "x" * 1000))
    assert not short_way(deep, deep.replace("f0rm", "x" * 200_000))


def test_selectors_other_rules_and_other_formats_have_no_use_for_a_sketch():
    assert read_and_sketch(PAGE.encode(), HTML, CompareRules(select=(".css-bbb",)))[1] is None
    packed = read_and_sketch(PAGE.encode(), HTML, MAIN)[1].pack()
    assert Sketch.unpack(packed, CompareRules("text").number()) is None
    assert Sketch.unpack(b"\0" + packed[1:], MAIN.number()) is None


@pytest.mark.skipif(not DOCS.is_dir(), reason="Debian's python3.11-doc is not installed")
def test_most_edits_to_the_words_of_real_pages_take_the_short_way():
    chance, taken = random.Random(0), []
    files = sorted(file for file in DOCS.glob("*.html") if file.stat().st_size < 40_000)
    for file in chance.sample(files, 15):
        page = file.read_text()
        places = [at for at in range(len(page)) if page.startswith(" the ", at)]
        for at in chance.sample(places, min(len(places), 4)):
            taken.append(short_way(page, f"{page[:at]} not{page[at:]}"))
    assert sum(taken) > 0.6 * len(taken) > 20
