"""Ten times the page is at most about ten times the work, whatever its shape.

Work is counted, not timed: a unit for each Python call, and for each character or node that a
question to the tree goes over.
"""

import random
import sys

import pytest
from selectolax.lexbor import LexborHTMLParser, LexborNode

from scheduler.content import markup
from scheduler.content.reading import CompareRules
from scheduler.content.rereading.reread import read_and_sketch, reread

WRAPPERS = [
    "nav", "aside", "header", "footer", "article", "main", "pre", "li", "form", "time", "span",
    "div role=main", "div hidden", "div class=promo", "div class=menu", "div class=footer",
    "span class=views", "div class=cookie-banner", "template id=t", "div style='display:none'",
]  # fmt: skip
LEAVES = [
    "<p>We tried the method {n} times, and it worked.</p>",
    "<a href=/{n}>Reply</a> <a href=/q>Quote</a>",
    "<table><tr><td><img src=a><td colspan=2>{n}<td>✓</table>",
    "<h1>Post {n}</h1>{n} minutes ago",
    "<button aria-controls=p{n}>Accept cookies</button><div id=p{n} hidden>a{n}</div>",
    "<template id=B{n}></template><div hidden id=S{n}>x</div><script>f('B{n}','S{n}')</script>",
]
WHOLE_SUBTREE = {"text_lexbor", "text", "css", "css_first", "clone", "template_fragments", "tags"}


class Counted:
    """Stands for the tree or a node, and charges each search with the size of what it covers."""

    work = 0

    def __init__(self, real):
        self.real = real

    def __getattr__(self, name):
        found = getattr(self.real, name)
        if not callable(found):
            return counted(found)

        def call(*arguments, **options):
            if name in WHOLE_SUBTREE:
                Counted.work += len(self.real.html or "") // 10
            arguments = [getattr(each, "real", each) for each in arguments]
            result = found(*arguments, **options)
            return list(map(counted, result)) if name == "iter" else counted(result)

        return call


def counted(value):
    if isinstance(value, list):
        return list(map(counted, value))
    return Counted(value) if isinstance(value, LexborNode | LexborHTMLParser) else value


def work_of(page, rules):
    def count(*_):
        Counted.work += 1

    Counted.work = 0
    sys.setprofile(count)
    try:
        reading, sketch = read_and_sketch(body := page.encode(), "text/html", rules)
        reading.digest()
        if sketch:
            reread(sketch, body, body.replace(b"href=/q", b"href=/other"), "text/html", rules)
    finally:
        sys.setprofile(None)
    return Counted.work


@pytest.mark.parametrize("seed", range(60))
def test_work_grows_with_size(seed, monkeypatch):
    monkeypatch.setattr(
        markup, "LexborHTMLParser", lambda *a, **k: Counted(LexborHTMLParser(*a, **k))
    )
    chance = random.Random(seed)
    tags = [WRAPPERS[seed % len(WRAPPERS)], *chance.sample(WRAPPERS, chance.randrange(2))]
    leaf, frame = (
        chance.choice(LEAVES),
        chance.choice(["<main>{}</main>", "{}", "{}<main>x</main>"]),
    )
    opening = "".join(f"<{tag}>" for tag in tags)
    closing = "".join(f"</{tag.split()[0]}>" for tag in reversed(tags))
    rules = chance.choice(
        [CompareRules(), CompareRules("unordered", watch=("links",)), CompareRules(select=("div",))]
    )

    def page(size):
        parts = [opening + leaf.format(n=n) for n in range(size)]
        nested = seed // len(WRAPPERS) == 1
        return frame.format("".join(parts) + closing * size if nested else closing.join(parts))

    work_of(page(15), rules)  # fills the caches
    assert work_of(page(150), rules) <= 15 * work_of(page(15), rules)
