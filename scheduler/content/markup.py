"""The visible text of an HTML page, one line for each block."""

import html
import re
from typing import NamedTuple

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode, SelectolaxError

from scheduler.content.compare_rules import CompareRules
from scheduler.content.nesting import flat_text, is_pathological
from scheduler.content.noise.outline import Outline, outline_of_lines, outline_of_tree
from scheduler.content.page.breaks import BREAK, MarkedSource, lines_of, mark_breaks
from scheduler.content.page.grounds import current_grounds
from scheduler.content.page.main_content import Pruner
from scheduler.content.page.nodes import AncestorCount, outermost, plain_text
from scheduler.content.page.offers import spell_microdata, stated_offers
from scheduler.content.page.placing import place_parts
from scheduler.content.page.spelling import spell_out, spell_ticks
from scheduler.errors import InputError
from scheduler.setting_types import PageSettings
from scheduler.settings import Settings

_EMPTY_RAW_TAG = re.compile(rb"<(script|style|title|textarea|iframe)\b[^<>]*/>")


class PageText(NamedTuple):
    """The lines of a page that are compared, before any noise in them is masked."""

    text: str
    titled: bool = False  # the first line is the page's title
    unmatched: tuple[str, ...] = ()  # the selectors of `select` that found nothing


class MainHtml(NamedTuple):
    """A page's title, and the markup of its main content."""

    title: str
    html: str


class _Content(NamedTuple):
    """The parts of a parsed page that count."""

    title: str
    roots: list[LexborNode]
    offers: list[str]
    unmatched: tuple[str, ...]


def without_empty_raw_tags(xhtml: bytes) -> bytes:
    """Read as HTML, <script/> would swallow the page."""
    return _EMPTY_RAW_TAG.sub(b"", xhtml)


def html_text(source: bytes, rules: CompareRules, left_out: list[str] | None) -> PageText:
    """The title and the text of UTF-8 `source`. What is set aside is described in `left_out`."""
    page = mark_breaks(source)
    if (content := _spelt_out(page, rules, left_out)) is None:
        return PageText(lines_of(flat_text(page.source)))
    texts = []
    for root in content.roots:
        text = root.text_lexbor()
        texts.append(root.text_lexbor() if spell_ticks(root, text) else text)
    text = lines_of(BREAK.join([content.title, *texts, *content.offers]))
    if grounds := current_grounds():
        grounds.outside, grounds.whole = _text_outside(content.roots), True
    return PageText(text, bool(content.title), content.unmatched)


def html_outline(source: bytes, rules: CompareRules) -> Outline:
    """The same text, with how its lines nest. This costs a walk over the whole tree."""
    page = mark_breaks(source)
    if (content := _spelt_out(page, rules, None)) is None:
        return outline_of_lines(lines_of(flat_text(page.source)))
    for root in content.roots:
        spell_ticks(root, root.text_lexbor())
    return outline_of_tree([content.title, *content.roots, *content.offers])


def content_html(source: bytes, rules: CompareRules) -> MainHtml:
    page = mark_breaks(source)
    rules = rules._replace(compare="main")
    content = _content_of(page._replace(source=source), rules, None, for_reader=True)
    if content is None:
        lines = lines_of(flat_text(page.source)).split("\n")
        return MainHtml("", "".join(f"<p>{html.escape(line)}</p>" for line in lines))
    return MainHtml(content.title, "\n".join(root.html or "" for root in content.roots))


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


def _spelt_out(
    page: MarkedSource, rules: CompareRules, left_out: list[str] | None
) -> _Content | None:
    content = _content_of(page, rules, left_out, for_reader=False)
    for root in content.roots if content else ():
        spell_microdata(root, page)
        spell_out(root, page, rules.watch)
    return content


def _content_of(
    page: MarkedSource, rules: CompareRules, left_out: list[str] | None, *, for_reader: bool
) -> _Content | None:
    """None where no tree is built, and for a frameset."""
    if is_pathological(page.source):
        return None
    tree = LexborHTMLParser(page.source, options=LexborDocumentOptions.WO_EVENTS)
    document, body = tree.root, tree.body
    if document is None or body is None:
        return None
    place_parts(body, page)
    titles = _titles(tree) if page.may_hold("title") else []
    title = plain_text(titles[0]) if titles else ""

    unmatched = tuple(selector for selector in rules.select if tree.css_first(selector) is None)
    selected = outermost(tree.css(",".join(rules.select))) if rules.select else []
    for node in tree.css(",".join(rules.exclude)) if rules.exclude else ():
        if node.tag != "html":  # the root cannot be taken out
            node.decompose(recursive=False)
    if selected:
        for root in selected:
            _drop_code(root)
        return _Content(title if for_reader else "", selected, [], unmatched)

    offers = stated_offers(document, page)
    for node in titles:
        node.decompose(recursive=False)
    _drop_code(body)
    pruner = Pruner(body, page, title, left_out)
    # Selectors that match nothing leave it unclear where the content is.
    if rules.compare == "text" or (rules.select and not for_reader):
        return _Content(title, pruner.all_text(), offers, unmatched)
    return _Content(title, pruner.main_content(keep_widgets=for_reader), offers, unmatched)


def _text_outside(roots: list[LexborNode]) -> str:
    """This takes the roots out of their tree."""
    body = roots[0].parser.body
    if body is None or roots[0].tag == "body":
        return ""
    for root in roots:
        root.decompose(recursive=False)
    return body.text_lexbor()


def _titles(tree: LexborHTMLParser) -> list[LexborNode]:
    """A page that is streamed may have its title anywhere."""
    in_drawing = AncestorCount(lambda parent: parent.tag == "svg")
    return [node for node in tree.tags("title") if not in_drawing(node)]


def _drop_code(root: LexborNode) -> None:
    for node in root.css("script,style,iframe"):
        if node.mem_id != root.mem_id:  # someone who selects a script wants its text
            node.decompose(recursive=False)
