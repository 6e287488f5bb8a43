"""Tell a page's content from its boilerplate: menus, footers, banners and widgets.

A name is only ever a hint. `id="cookies"` may be a clause of a privacy policy and `class="menu"` a
restaurant's, so each rule also looks at the element, and in doubt the text stays.
"""

import re
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from scheduler.content.page.breaks import MarkedSource
from scheduler.content.page.frame import find_frame
from scheduler.content.page.grounds import is_less, remove, text_of
from scheduler.content.page.nodes import (
    AncestorCount,
    is_links,
    link_size,
    outermost,
    plain_text,
    visible_size,
)
from scheduler.content.page.placing import MAIN, is_hidden, pull_in_panels
from scheduler.content.pieces import pieces
from scheduler.content.vocabulary import MONEY, words

_MAIN_SHARE = 0.2  # a <main> with less of the page's text than this is not believed
_MOST_NESTED = 3  # a candidate within more of its kind stays, so no text is measured very often
_SIDE_MENU_LINKS = 8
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
_TOKEN = re.compile(r"(?=\D*\d)(?:(?=.*[a-f])[\da-f-]{4,200}|[\w+/=-]{24,200})")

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
    return is_links(node, text, 2, 0.6)


def _is_footer(node: LexborNode, text: str) -> bool:
    return len(text) <= 2000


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
_NOTICES = _hints(
    ("cookie banner", "cookie cookies cookiebar consent gdpr onetrust", _is_notice),
    ("promotion", "promo promos ad ads advert advertisement sponsored newsletter", _is_promo),
)
_SURROUNDINGS = _hints(
    ("menu", "nav navbar navigation menu breadcrumb breadcrumbs header sidebar", _is_links),
    ("footer", "footer", _is_footer),
)
_HINT_WORDS = frozenset(_WIDGETS | _NOTICES | _SURROUNDINGS)


class Pruner:
    """Takes the boilerplate out of one page's tree, and notes what it took."""

    def __init__(
        self, body: LexborNode, page: MarkedSource, title: str, left_out: list[str] | None
    ) -> None:
        self._body, self._page, self._title, self._left_out = body, page, title, left_out
        # An article's own footer or list of links belongs to it.
        self._inside = AncestorCount(lambda n: _is_main(n) or n.tag in ("article", "section"))

    def all_text(self) -> list[LexborNode]:
        """The body, less only what changes by itself."""
        self._drop_named([self._body], _WIDGETS)
        return [self._body]

    def main_content(self, *, keep_widgets: bool) -> list[LexborNode]:
        """The elements that hold the content."""
        body, banners = self._body, _NOTICES if keep_widgets else _NOTICES | _WIDGETS
        mains = outermost(body.css(MAIN))
        if mains:
            pull_in_panels(mains, body, self._page)
        texts, whole = [main.text_lexbor() for main in mains], body.text_lexbor()
        size = sum(map(visible_size, texts))
        if not size or is_less(size, _MAIN_SHARE * visible_size(whole)):
            everything = body.clone()
            frame = find_frame(body, whole, is_main=False)
            self._drop_landmarks(has_main=size > 0)
            for node, label in frame:
                if not self._holds_content(node):
                    self._drop(node, label)
            self._drop_named([body], banners | _SURROUNDINGS)
            remaining = visible_size(body.text_lexbor())
            if not remaining:
                if self._left_out:
                    self._left_out.clear()
                return [everything]
            if not size or is_less(size, _MAIN_SHARE * remaining):
                return [body]

        if self._left_out is not None:
            self._left_out.append("everything outside the page's main element")
        menus = ",".join(tag for tag in ("nav", "aside") if self._page.may_hold(tag))
        for main, text in zip(mains, texts, strict=True):
            parts = find_frame(main, text, is_main=True)
            found = outermost(main.css(menus), _MOST_NESTED) if menus else []
            parts += [(node, "menu") for node in found if self._is_menu(node)]
            for node, label in parts:
                if is_less(visible_size(text_of(node)), size / 2):  # else it is the content
                    self._drop(node, label)
        self._drop_named(mains, banners)
        return mains

    def _drop(self, node: LexborNode, label: str) -> None:
        if self._left_out is not None and (text := plain_text(node)):
            self._left_out.append(f"{label}: {text if len(text) <= 60 else text[:59] + '…'}")
        remove(node)

    def _is_menu(self, node: LexborNode) -> bool:
        return node.tag == "nav" or is_links(node, text_of(node), _SIDE_MENU_LINKS, 0.8)

    def _drop_landmarks(self, *, has_main: bool) -> None:
        half = visible_size(self._body.text_lexbor()) / 2
        sidebars = has_main or self._body.css_first("article") is not None
        found = self._body.css("nav,header,footer,aside,[role]")
        for node in outermost([node for node in found if _landmark(node)], _MOST_NESTED):
            label = _landmark(node)
            if self._inside(node) or self._holds_content(node):
                continue
            if label == "sidebar" and not (sidebars or self._is_menu(node)):
                continue
            # An unclosed <nav> swallows the rest of the page.
            if has_main or is_less(visible_size(text_of(node)) - link_size(node), max(half, 200)):
                self._drop(node, label)

    def _drop_named(self, roots: list[LexborNode], hints: dict[str, _Hint]) -> None:
        hidden = "[hidden],[style*=none]" if self._page.may_set("style") else "[hidden]"
        for node in _find(roots, hidden, is_hidden):
            # Other hidden text is a closed tab or panel, which a click shows.
            if not (node.id or "role" in node.attrs) and _TOKEN.fullmatch(plain_text(node)):
                self._drop(node, "hidden text")
        for word in self._hinted:
            hint = hints.get(word)
            if hint is None or (word not in _SURROUNDINGS and self._is_about(word)):
                continue
            selector = f"[class*={word} i],[id*={word} i]"
            for node in _find(roots, selector, lambda n, word=word: word in _hints_of(n)):  # type: ignore[misc]
                if (
                    not (word in _SURROUNDINGS and self._inside(node))
                    and hint.fits(node, plain_text(node))
                    and not self._holds_content(node)
                ):
                    self._drop(node, hint.label)

    @cached_property
    def _hinted(self) -> list[str]:
        """One scan of the source is cheaper than a selector for each hint."""
        return hints_in_source(self._page.source)

    def _is_about(self, word: str) -> bool:
        heading = self._body.css_first("h1")
        subject = f"{self._title} {text_of(heading) if heading else ''}".lower()
        return re.search(rf"\b{word.removesuffix('s')}s?\b", subject) is not None

    def _holds_content(self, node: LexborNode) -> bool:
        return node.css_first("body,main,[role=main],article,h1") is not None


def _find(
    roots: list[LexborNode], selector: str, test: Callable[[LexborNode], bool]
) -> list[LexborNode]:
    found = [node for root in roots for node in root.css(selector) if test(node)]
    return outermost(found, _MOST_NESTED)


def _landmark(node: LexborNode) -> str:
    return _LANDMARKS.get(node.attrs.get("role") or node.tag or "", "")


def hints_in_source(source: bytes) -> list[str]:
    names = set[bytes]().union(*map(_NAMES.findall, pieces(source, b"<")))
    return sorted(set().union(*map(_hints_in, names)))


def hints_in_names(classes: str | None, id_: str | None) -> frozenset[str]:
    return frozenset(_hints_in(f"{classes or ''} {id_ or ''}"[:200].encode()))


def _hints_of(node: LexborNode) -> frozenset[str]:
    return hints_in_names(node.attrs.get("class"), node.id)


@lru_cache(maxsize=20_000)
def _hints_in(names: bytes) -> tuple[str, ...]:
    """The hints among an attribute's names, where they have only fillers beside them."""
    found: list[str] = []
    for name in names.decode(errors="ignore").split():
        parts = {part.lower() for part in _WORD.findall(name)} - _FILLERS
        if parts <= _HINT_WORDS:
            found += parts
    return tuple(found)


def _is_main(node: LexborNode) -> bool:
    return node.tag == "main" or node.attrs.get("role") == "main"
