"""The visible text of an HTML page, one line for each block."""

import html
import re
from collections.abc import Sequence
from typing import NamedTuple

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode, SelectolaxError

from scheduler.content.breaks import BREAK, mark_breaks
from scheduler.content.main_content import ancestors, drop_code, find_content
from scheduler.content.nesting import flat_text, is_pathological
from scheduler.content.pieces import pieces
from scheduler.errors import InputError
from scheduler.setting_types import PageSettings
from scheduler.settings import Settings

_INDENT = "\x1f"  # a space that is not collapsed
_EMPTY_RAW_TAG = re.compile(rb"<(script|style|title|textarea|iframe)\b[^<>]*/>")
_SPACES = re.compile("  +")
_INDENTATION = re.compile(r"\n[ \t]+")


class MainHtml(NamedTuple):
    """A page's title, and the markup of its main content."""

    title: str
    html: str


def html_text(
    source: bytes,
    *,
    main_only: bool,
    select: Sequence[str] = (),
    exclude: Sequence[str] = (),
    xhtml: bool = False,
    left_out: list[str] | None = None,
) -> str:
    """The title and the text of UTF-8 `source`. What is set aside is described in `left_out`."""
    if xhtml:
        source = _EMPTY_RAW_TAG.sub(b"", source)  # as HTML, <script/> would swallow the page
    marked = b"".join(map(mark_breaks, pieces(source, b"<")))
    if is_pathological(marked):
        return _lines(flat_text(marked))
    tree = LexborHTMLParser(marked, options=LexborDocumentOptions.WO_EVENTS)
    body = tree.body
    if body is None:  # a frameset
        return _lines(flat_text(marked))
    title_node = tree.head and tree.head.css_first("title")
    title = title_node.text_lexbor() if title_node else ""

    selected = _outermost(tree.css(",".join(select))) if select else []
    for selector in exclude:
        for node in tree.css(selector):
            if node.tag != "html":  # the root cannot be taken out
                node.decompose(recursive=False)
    if selected:
        roots, title = selected, ""
        for root in roots:
            drop_code(root)
    else:
        # Selectors that match nothing leave it unclear where the content is.
        roots = find_content(body, marked, title, main_only and not select, left_out)
    for root in roots:
        _keep_layout(root)
    return _lines(BREAK.join([title, *(root.text_lexbor() for root in roots)]))


def content_html(
    source: bytes, select: Sequence[str], exclude: Sequence[str], *, xhtml: bool
) -> MainHtml:
    if xhtml:
        source = _EMPTY_RAW_TAG.sub(b"", source)
    tree = None if is_pathological(source) else LexborHTMLParser(source)
    if tree is None or tree.body is None:
        lines = _lines(flat_text(mark_breaks(source))).split("\n")
        return MainHtml("", "".join(f"<p>{html.escape(line)}</p>" for line in lines))
    title_node = tree.head and tree.head.css_first("title")
    title = " ".join(title_node.text_lexbor().split()) if title_node else ""
    roots = _outermost(tree.css(",".join(select))) if select else []
    for node in tree.css(",".join(exclude)) if exclude else ():
        if node.tag != "html":
            node.decompose(recursive=False)
    for root in roots:
        drop_code(root)
    roots = roots or find_content(tree.body, source, title, not select, None)
    return MainHtml(title, "\n".join(root.html or "" for root in roots))


def check_selectors(settings: Settings) -> None:
    """Refuse a `select` or `exclude` of any host or rule that is not a CSS selector."""
    tables: list[tuple[str, PageSettings]] = [(f"hosts.{n}.", t) for n, t in settings.hosts.items()]
    tables += [(f"rule {number}: ", rule) for number, rule in enumerate(settings.rules, 1)]
    for where, table in tables:
        for key, selectors in (("select", table.select), ("exclude", table.exclude)):
            for selector in selectors:
                check_selector(selector, where + key)


def check_selector(selector: str, where: str) -> None:
    tree = LexborHTMLParser("<p>")
    try:
        tree.css(selector)
        tree.css(f"{selector},p")  # an unclosed bracket passes when alone
    except (SelectolaxError, UnicodeError):
        raise InputError(
            f"{where}: {selector!r} is not a CSS selector;"
            " write it like 'main', '#content' or 'div.price'"
        ) from None


def _outermost(nodes: list[LexborNode]) -> list[LexborNode]:
    chosen: dict[int, LexborNode] = {}
    for node in nodes:
        if not any(parent.mem_id in chosen for parent in ancestors(node)):
            chosen[node.mem_id] = node
    return list(chosen.values())


def _keep_layout(root: LexborNode) -> None:
    """In preformatted text, line breaks and indentation are content."""
    for node in reversed(root.css("pre")):
        text = "\n" + node.text_lexbor()
        if node.first_child is None:
            continue
        text = _INDENTATION.sub(lambda match: "\n" + _INDENT * (len(match[0]) - 1), text)
        while (child := node.first_child) is not None:
            child.decompose(recursive=False)
        node.insert_child(text.replace("\n", BREAK))


def _lines(text: str) -> str:
    return "\n".join(filter(None, map(_tidy, pieces(text, BREAK))))


def _tidy(text: str) -> str:
    for space in "\n\t\r\xa0":
        text = text.replace(space, " ")
    for invisible in "\xad\u200b\ufeff":
        text = text.replace(invisible, "")
    text = "\n".join([line.strip(" ") for line in filter(str.strip, text.split(BREAK))])
    return (_SPACES.sub(" ", text) if "  " in text else text).replace(_INDENT, " ")
