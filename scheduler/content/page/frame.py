"""Find the menus, footers and notices that no tag or name marks, by where they stand.

Only the branches beside the path from the root to the page's heading are looked at, each as a
whole. A list of links is a menu above the heading, but below it may be what the page is for.
"""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborNode

from scheduler.content.page.grounds import is_less, text_of
from scheduler.content.page.nodes import ancestors, is_links, link_size, plain_text, visible_size
from scheduler.content.vocabulary import CONSENT, FOOTER_SIGNS, MONEY

_PROSE = 80  # characters of a paragraph that can stand for a missing heading
_ENOUGH_CONTENT = 300
_LONGEST_LABEL, _LONGEST_BAR, _LONGEST_FOOTER, _LONGEST_NOTICE = 40, 200, 600, 1500
_CONTENT_TAGS = frozenset({"p", "table", "pre", "article", "h2", "h3", "h4", "dl", "blockquote"})
_SIGN_UP = "input[type=email],input[name=email],input[type=password],input[type=search]"
_DIGIT = re.compile(r"\d")
_COOKIE = re.compile("[Cc]ookie")

Part = tuple[LexborNode, str]  # and what it is taken for


def find_frame(root: LexborNode, text: str, *, is_main: bool) -> list[Part]:
    """What surrounds the content of `root`, whose text is given. A main element has less of it."""
    heading = root.css_first("h1") or (None if is_main else _first_prose(root))
    if heading is None or is_less(len(text), _ENOUGH_CONTENT):
        return []
    path = [heading]
    for parent in ancestors(heading):
        if parent.mem_id == root.mem_id:
            break
        path.append(parent)
    above = [node for step in path for node in _beside(step, "prev")]  # the nearest first
    # Without an h1, what stands above may well be content: a list of releases, say.
    menus = [node for node in above if heading.tag == "h1" or not _DIGIT.search(text_of(node))]
    parts = list(_header(menus, 6 if is_main else 3))
    cookies = _COOKIE.search(text) is not None
    if is_main and not cookies:
        return parts
    below = [node for step in path for node in _beside(step, "next")]
    if cookies:
        parts += [(node, "cookie banner") for node in (*above, *below) if _asks_consent(node)]
    if not is_main:
        taken = {node.mem_id for node, _ in parts}
        parts += _footer([node for node in below if node.mem_id not in taken], visible_size(text))
    return parts


def _first_prose(root: LexborNode) -> LexborNode | None:
    starts = root.css("h2,p")[:50]
    return next((n for n in starts if n.tag == "h2" or len(plain_text(n)) >= _PROSE), None)


def _beside(node: LexborNode, side: str) -> Iterator[LexborNode]:
    while (node := getattr(node, side)) is not None:
        if node.is_element_node:
            yield node


def _header(above: list[LexborNode], least_links: int) -> Iterator[Part]:
    """Menus, and the bars with a link or a button that stand above one."""
    menu_below = False
    for node in above:
        if node.tag in _CONTENT_TAGS or not (text := plain_text(node)):
            continue
        links = len(node.css("a"))
        labels = len(text) <= _LONGEST_LABEL * links and not MONEY.search(text)
        if labels and is_links(node, text, least_links, 0.6):
            menu_below = True
            yield node, "menu"
        elif menu_below and len(text) <= _LONGEST_BAR and node.css_first("a,button") is not None:
            yield node, "announcement"
        else:
            menu_below |= node.css_first("nav") is not None


def _footer(below: list[LexborNode], page_size: int) -> Iterator[Part]:
    """The last branch that signs the page off, and the forms that wait below it to pop up."""
    forms: list[LexborNode] = []
    for node in reversed(below):
        if not (text := plain_text(node)):
            continue
        prose = visible_size(text) - link_size(node)
        signed = len({sign.lower() for sign in FOOTER_SIGNS.findall(text[-1000:])})
        signed = min(signed, len(node.css("a"))) + 2 * ("©" in text[-_LONGEST_BAR:])
        small = not (prose > _LONGEST_FOOTER or is_less(page_size / 4, prose) or MONEY.search(text))
        spelt_out = node.tag in _CONTENT_TAGS or node.css_first("table,img+figcaption") is not None
        shaped = len(text) <= _LONGEST_BAR or is_links(node, text, 3, 0.4)
        if node.tag == "footer" or (signed >= 2 and small and shaped and not spelt_out):
            if node.tag != "footer":  # which is judged as a landmark
                yield node, "footer"
            yield from ((form, "form") for form in forms)
            return
        found = [form for form in node.css("form") if form.css_first(_SIGN_UP) is not None]
        if not found and len(text) > _LONGEST_BAR and node.css_first("button") is None:
            return
        forms += found


def _asks_consent(node: LexborNode) -> bool:
    if node.tag in _CONTENT_TAGS or len(text := text_of(node)) > 4 * _LONGEST_NOTICE:
        return False
    if not _COOKIE.search(text) or visible_size(text) > _LONGEST_NOTICE:
        return False
    return any(CONSENT.match(plain_text(each)) for each in node.css("button,a,[role=button]"))
