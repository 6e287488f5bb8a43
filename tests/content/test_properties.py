"""No body, however odd, crashes the fingerprint, and edits to real pages are seen."""

import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from scheduler.content.noise.clocks import kept_time, shows_time
from scheduler.content.noise.differences import find_masks
from scheduler.content.noise.masks import apply_masks
from scheduler.content.reading import CompareRules, read

DOCS = Path("/usr/share/doc/python3.11/html")
seeded = settings(derandomize=True, deadline=None, max_examples=400, database=None)

TAGS = "html head body main nav header footer aside article pre p div table td svg select template"
TAGS += " frameset title script iframe h1 a b plaintext noscript math"
ATTRIBUTES = ["", " hidden", " role=main", " role", " class", " class=promo", " id=weather", "/"]
SCRAPS = [
    *(f"<{tag}{attribute}>" for tag in TAGS.split() for attribute in ATTRIBUTES),
    *(f"</{tag}>" for tag in TAGS.split()),
    *["<", "<!--", "&#xD800;", "&#0;", "\0", "\f", "\n", " ", '"', "{", "[", "]", "1e999", "é"],
    *["3 minutes ago", "Views: 1", "12:00:01", "<meta charset=utf-16>", "Some words here"] * 9,
]
bodies = st.one_of(
    st.binary(),
    st.lists(st.sampled_from(SCRAPS), max_size=40).map(lambda parts: "".join(parts).encode()),
    st.tuples(st.sampled_from([b"\xff\xfe", b"\xef\xbb\xbf", b"\0\0\xfe\xff"]), st.binary()).map(
        b"".join
    ),
)
content_types = st.one_of(
    st.just("text/html"),
    st.sampled_from([None, "application/json", "application/xhtml+xml", "text/xml", "text/plain"]),
    st.sampled_from(
        ["utf-16", "utf-32", "gbk", "iso-2022-jp", "utf-7", "cp037", "hex", "\udcff"]
    ).map("text/html;charset={}".format),
    st.text(),
)
rules = st.sampled_from(
    [
        CompareRules(),
        CompareRules("text"),
        CompareRules(select=("*",), exclude=("p", "pre")),
        CompareRules(exclude=("*",)),
        CompareRules(select=("pre", "script"), ignore=(r"\d*",)),
    ]
)


@seeded
@given(bodies, content_types, rules)
def test_any_body_has_one_fingerprint(body, content_type, rules):
    described = []
    first, second = read(body, content_type, rules), read(body, content_type, rules, described)
    assert first.digest() == second.digest()


lines = st.lists(
    st.sampled_from(["a", "b ", " ", "\n", "7", "12", "-", "10:31:07", "$", "é", "\0", "(", "."])
).map("".join)


@seeded
@given(st.lists(lines, min_size=2, max_size=4))
def test_a_learnt_mask_fits_every_text_and_spares_the_rest(variations):
    stable = "A paragraph that stays just as it is, in every one of the texts, at some length."
    texts = [f"Title\n{stable}\n{variation}" for variation in variations]
    masks = find_masks(texts, lambda _: True)
    for text in texts:
        assert all(mask.values(text) for mask in masks)
        assert stable in apply_masks(text, masks)
        assert not kept_time(text, text, 0, 0, 3600) or not shows_time(text, 3600)


@pytest.mark.skipif(not DOCS.is_dir(), reason="Debian's python3.11-doc is not installed")
def test_an_edit_anywhere_in_the_content_of_a_real_page_is_seen():
    chance = random.Random(0)
    files = sorted(file for file in DOCS.rglob("*.html") if file.stat().st_size < 60_000)
    edits = 0
    for file in chance.sample(files, 40):
        tree = LexborHTMLParser(file.read_bytes())
        main = tree.css_first("[role=main]")
        nodes = [
            node
            for node in main.traverse(include_text=True)
            if node.is_text_node
            and node.text().strip()
            and node.parent.tag not in ("script", "style")
        ]
        last = read(tree.html.encode(), "text/html", CompareRules()).digest()
        for node in chance.sample(nodes, min(len(nodes), 10)):
            old = node.text()
            place = chance.choice([i for i, char in enumerate(old) if not char.isspace()])
            node.replace_with(old[:place] + ("8" if old[place] == "7" else "7") + old[place + 1 :])
            new = read(tree.html.encode(), "text/html", CompareRules()).digest()
            assert new != last, (file, old)
            last, edits = new, edits + 1
    assert edits > 300
