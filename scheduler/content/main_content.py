"""Tell a page's content from its boilerplate: menus, footers, banners and widgets.

A name is only ever a hint. `id="cookies"` may be a clause of a privacy policy and `class="menu"` a
restaurant's, so each rule also looks at the element, and in doubt the text stays.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from scheduler.content.pieces import pieces
from scheduler.content.vocabulary import MONEY, words

_MAIN_SHARE = 0.2  # a <main> with less of the page's text than this is not believed
_LANDMARKS = {
    "nav": "menu",
    "navigation": "menu",
    "search": "menu",
    "header": "header",
    "banner": "header",
    "footer": "footer",
    "contentinfo": "footer",
    "aside": "sidebar",
    "complementary": "sidebar",
}
_INLINE = words("a b em i small span strong td th time")
_TIME = re.compile(r"\d:\d\d(?::\d\d)?")
_DIGIT = re.compile(r"\d")
_NAMES = re.compile(rb"""=(?:(?<=class=)|(?<=\sid=))["']?+([^"'<>]{0,200}+)""")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_HIDDEN = "[hidden],[style*=none]"
_UNDISPLAYED = re.compile(r"display\s*:\s*none")

# Words that may stand beside a hint in a name: "cookie-banner" is one, "cookie-recipe" is not.
_FILLERS = words(
    "area banner bar block bottom box container count counter current dialog global id info inner"
    " js law left live main message modal notice now outer overlay page popup primary right sdk"
    " signup site slot time top unit widget wrap wrapper"
)


def _is_short_figure(node: LexborNode, text: str) -> bool:
    return len(text) <= 80 and bool(_DIGIT.search(text)) and not MONEY.search(text)


def _is_clock(node: LexborNode, text: str) -> bool:
    return len(text) <= 80 and len(_TIME.findall(text)) == 1  # two times are opening hours


def _is_weather(node: LexborNode, text: str) -> bool:
    return len(text) <= 200 and not MONEY.search(text) and node.tag != "section"


def _is_notice(node: LexborNode, text: str) -> bool:
    if node.tag in _INLINE or len(text) > 1000:
        return False
    headed = node.tag == "section" or node.css_first("h2,h3,h4") is not None
    return not headed or node.css_first("button") is not None


def _is_promo(node: LexborNode, text: str) -> bool:
    by_class = node.attrs.get("class") is not None
    return node.tag not in _INLINE and len(text) <= 500 and (by_class or _is_notice(node, text))


def _is_links(node: LexborNode, text: str) -> bool:
    return len(node.css("a")) > 1 and _link_size(node) >= 0.6 * _size(text) and not _inside(node)


def _is_footer(node: LexborNode, text: str) -> bool:
    return len(text) <= 2000 and not _inside(node)


class _Hint(NamedTuple):
    """What a word in a class or id suggests, and the check that the element bears it out."""

    label: str
    fits: Callable[[LexborNode, str], bool]


def _hints(*rows: tuple[str, str, Callable[[LexborNode, str], bool]]) -> dict[str, _Hint]:
    return {word: _Hint(label, fits) for label, names, fits in rows for word in names.split()}


_WIDGETS = _hints(
    ("clock", "clock servertime", _is_clock),
    ("weather", "weather wetter meteo", _is_weather),
    ("counter", "views viewcount pageviews hits hitcounter visitors", _is_short_figure),
    ("relative time", "timeago", _is_short_figure),
)
_BANNERS = _WIDGETS | _hints(
    ("cookie banner", "cookie cookies cookiebar consent gdpr onetrust", _is_notice),
    ("promotion", "promo promos ad ads advert advertisement sponsored newsletter", _is_promo),
)
_SURROUNDINGS = _BANNERS | _hints(
    ("menu", "nav navbar navigation menu breadcrumb breadcrumbs header sidebar", _is_links),
    ("footer", "footer", _is_footer),
)


def find_content(
    body: LexborNode, source: bytes, title: str, main_only: bool, left_out: list[str] | None
) -> list[LexborNode]:
    """Take the boilerplate out of the tree, and give the elements that hold the content."""
    drop_code(body)
    pruner = _Pruner(body, source, title, left_out)
    if not main_only:
        pruner.drop_named(body, _WIDGETS)
        return [body]

    mains = [n for n in body.css("main,[role=main]") if not any(map(_is_main, ancestors(n)))]
    main_text = "".join(main.text_lexbor() for main in mains)
    if not mains or 3 * len(main_text.strip()) < len(body.text_lexbor().strip()):
        size = _size(main_text)
        everything = body.clone()
        pruner.drop_landmarks(has_main=size > 0)
        pruner.drop_named(body, _SURROUNDINGS)
        remaining = _size(body.text_lexbor())
        if not remaining:
            if left_out:
                left_out.clear()
            return [everything]
        if size < _MAIN_SHARE * remaining:
            return [body]

    if left_out is not None:
        left_out.append("everything outside the page's main element")
    for main in mains:
        for menu in main.css("nav"):
            if _size(menu.text_lexbor()) < _size(main_text) / 2:  # else it is the content
                pruner.drop(menu, "menu")
        pruner.drop_named(main, _BANNERS)
    return mains


def drop_code(root: LexborNode) -> None:
    for node in root.css("script,style,iframe"):
        if node.mem_id != root.mem_id:  # someone who selects a script wants its text
            node.decompose(recursive=False)


def ancestors(node: LexborNode) -> Iterator[LexborNode]:
    parent = node.parent
    while parent is not None and parent.is_element_node:
        yield parent
        parent = parent.parent


class _Pruner:
    """Takes boilerplate out of one page's tree, and notes what it took."""

    def __init__(
        self, body: LexborNode, source: bytes, title: str, left_out: list[str] | None
    ) -> None:
        self._body = body
        self._title = title
        self._left_out = left_out
        # One scan of the source is cheaper than a selector for each hint.
        names = {name for piece in pieces(source, b"<") for name in _NAMES.findall(piece)}
        self._hinted = sorted(set().union(*map(_hints_in, names)))

    def drop(self, node: LexborNode, label: str) -> None:
        if self._left_out is not None and (text := " ".join(node.text_lexbor().split())):
            self._left_out.append(f"{label}: {text if len(text) <= 60 else text[:59] + '…'}")
        node.decompose(recursive=False)

    def drop_landmarks(self, *, has_main: bool) -> None:
        half = _size(self._body.text_lexbor()) / 2
        sidebars = has_main or self._body.css_first("article") is not None
        for node in self._body.css("nav,header,footer,aside,[role]"):
            label = _LANDMARKS.get(node.attrs.get("role") or node.tag or "")
            if not label or (label == "sidebar" and not sidebars) or self._holds_content(node):
                continue
            prose = _size(node.text_lexbor()) - _link_size(node)
            # An unclosed <nav> swallows the rest of the page.
            if not _inside(node) and (has_main or prose < max(half, 200)):
                self.drop(node, label)

    def drop_named(self, root: LexborNode, hints: dict[str, _Hint]) -> None:
        for node in root.css(_HIDDEN):
            if "hidden" in node.attrs or _UNDISPLAYED.search(node.attrs.get("style") or ""):
                text = node.text_lexbor().strip()
                # Longer hidden text is a closed tab or panel, which a click shows.
                if len(text) <= 80 and not MONEY.search(text) and not self._holds_content(node):
                    self.drop(node, "hidden text")
        for word in self._hinted:
            hint = hints.get(word)
            if hint is None or (word in _BANNERS and self._is_about(word)):
                continue
            for node in root.css(f"[class*={word} i],[id*={word} i]"):
                if (
                    word in _hints_of(node)
                    and hint.fits(node, " ".join(node.text_lexbor().split()))
                    and not self._holds_content(node)
                ):
                    self.drop(node, hint.label)

    def _is_about(self, word: str) -> bool:
        heading = self._body.css_first("h1")
        subject = f"{self._title} {heading.text_lexbor() if heading else ''}".lower()
        return re.search(rf"\b{word.removesuffix('s')}s?\b", subject) is not None

    def _holds_content(self, node: LexborNode) -> bool:
        return node.css_first("body,main,[role=main],article,h1") is not None


def _hints_of(node: LexborNode) -> tuple[str, ...]:
    return _hints_in(f"{node.attrs.get('class') or ''} {node.id or ''}"[:200].encode())


@lru_cache(maxsize=20_000)
def _hints_in(names: bytes) -> tuple[str, ...]:
    """The hints among an attribute's names, where they have only fillers beside them."""
    found: list[str] = []
    for name in names.decode(errors="ignore").split():
        parts = {part.lower() for part in _WORD.findall(name)} - _FILLERS
        if parts <= _SURROUNDINGS.keys():
            found += parts
    return tuple(found)


def _is_main(node: LexborNode) -> bool:
    return node.tag == "main" or node.attrs.get("role") == "main"


def _inside(node: LexborNode) -> bool:
    """Whether it belongs to some content, as an article's own footer does."""
    return any(_is_main(p) or p.tag in ("article", "section") for p in ancestors(node))


def _size(text: str) -> int:
    """Roughly the number of visible characters."""
    return len(text.encode(errors="replace").translate(None, b" \t\r\n\f"))


def _link_size(node: LexborNode) -> int:
    return sum(_size(link.text_lexbor()) for link in node.css("a"))
