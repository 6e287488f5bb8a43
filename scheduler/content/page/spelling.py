"""Write into a page's tree, as text, what a reader sees and the parser's text would lose."""

import re
from collections.abc import Sequence

from selectolax.lexbor import LexborNode

from scheduler.content.noise.known_noise import is_relative_time
from scheduler.content.page.breaks import CELL, KEEP_BLANKS, MarkedSource
from scheduler.content.page.grounds import text_of, value_of
from scheduler.content.page.nodes import outermost, plain_text, set_text
from scheduler.setting_types import Watched

_TRAILING_BLANKS = re.compile(r"(?<![ \t])[ \t]++(?=[\n\f]|\Z)")
PREFORMATTED_STYLE = re.compile(r"white-space\s*:\s*(?:pre|pre-wrap|break-spaces)\s*(?:[;!]|$)")
_ICON = re.compile(r"(?<![a-z])(?:check|checkmark|tick|yes|no|cross|times|xmark|minus)(?![a-z])")
TICKS = "✓✔✅☑✗✘❌"
_MOST_COLUMNS = 50
_TRACKING = re.compile(
    r"(?i)(?:utm_\w+|mc_[ce]id|_ga|_gl|_hs\w+|__hs\w+|hsctatracking|mkt_tok|(?:pk|mtm|vero|oly)_\w+"
    r"|(?:g|d|fb|ms|tw|tt|y|ir)cl(?:k|ick)?id|[gw]braid|gad_source|srsltid|igshid|li_fat_id|ref_src"
    r"|(?:php|j|asp)?sess(?:ion)?_?id)(?:=|$)"
)
_SESSION_IN_PATH = re.compile(r"(?i);jsessionid=[^/]*")


def spell_out(root: LexborNode, page: MarkedSource, watch: Sequence[Watched]) -> None:
    if page.may_hold("time"):
        for node in outermost(root.css("time")):
            if is_relative_time(plain_text(node)):  # a stamp, even within a sentence
                set_text(node, "‹relative time›")
    if page.may_hold("td"):
        _spell_cells(root, page)
    if "images" in watch:
        for image in root.css("img"):
            source = value_of(image, "data-src") or value_of(image, "src")
            source = "" if source.startswith("data:") else untracked(source)
            image.insert_after(f" [{value_of(image, 'alt') or 'image'}]({source}) ")
    if "links" in watch:
        for link in root.css("a[href],area[href]"):
            link.insert_child(f" <{untracked(value_of(link, 'href'))}>")
    _keep_layout(root, page)


def spell_ticks(root: LexborNode, text: str) -> bool:
    """In a grid that is no table, let empty cells count before a tick. Gives whether any does."""
    if text.isascii() or not any(tick in text for tick in TICKS):
        return False
    found = False
    for cell in root.css("div+div,span+span,li+li"):
        only = cell.first_child
        if only is None or not only.is_text_node or only.next is not None:
            continue
        if (tick := plain_text(only)) and tick in TICKS:
            while (cell := cell.prev) is not None and _is_blank(cell):  # type: ignore[assignment]
                if cell.is_element_node:
                    only.insert_before(CELL)
                    found = True
    return found


def untracked(url: str) -> str:
    """A link as written, less the parameters that only say who followed it."""
    rest, hash_sign, fragment = url.strip().partition("#")
    path, _, query = rest.partition("?")
    kept = "&".join(part for part in query.split("&") if part and not _TRACKING.match(part))
    if path.endswith("/email-protection"):  # Cloudflare scrambles the address anew each time
        return path
    return f"{_SESSION_IN_PATH.sub('', path)}{'?' if kept else ''}{kept}{hash_sign}{fragment}"


def _is_blank(node: LexborNode) -> bool:
    only = node.first_child if node.is_element_node else node
    if only is not None and node.is_element_node and only.next is not None:
        return False
    return only is None or (only.is_text_node and not plain_text(only))


def _spell_cells(root: LexborNode, page: MarkedSource) -> None:
    """A cell that spans columns takes their places, and one with only an icon says which."""
    pictures = [tag for tag in ("img", "svg", "input") if page.may_hold(tag)]
    wanted = ["[colspan]"] if page.may_set("colspan") else []
    for node in root.css(",".join([*wanted, *pictures, "i:empty", "span:empty"])):
        if node.tag in ("td", "th"):
            span = (node.attrs.get("colspan") or "")[:3]
            node.insert_child(CELL * (min(int(span), _MOST_COLUMNS) - 1 if span.isdecimal() else 0))
        elif _is_alone_in_cell(node) and (label := _label_of(node)):
            node.insert_after(label)


def _is_alone_in_cell(node: LexborNode) -> bool:
    for _ in range(3):  # it may be wrapped
        parent = node.parent
        if parent is None:
            return False
        for side in ("prev", "next"):
            other = getattr(node, side)
            if other is not None and not (_is_blank(other) and getattr(other, side) is None):
                return False
        if parent.tag == "td":
            return True
        node = parent
    return False


def _label_of(icon: LexborNode) -> str:
    if icon.tag == "input":
        return "☑" if "checked" in icon.attrs else ""
    if label := value_of(icon, "alt") or value_of(icon, "aria-label") or value_of(icon, "title"):
        return label
    named = _ICON.search(f"{value_of(icon, 'class')} {value_of(icon, 'src')[-40:]}".lower())
    return f"[{named[0]}]" if named else "[icon]" if icon.tag in ("img", "svg") else ""


def _keep_layout(root: LexborNode, page: MarkedSource) -> None:
    """In preformatted text, line breaks and spaces are content, except at the end of a line."""
    wanted = [tag for tag in ("pre", "textarea") if page.may_hold(tag)]
    wanted += ["[style*=white-space]"] if page.may_set("style") else []
    nodes = root.css(",".join(wanted)) if wanted else []
    for node in outermost([node for node in nodes if _is_preformatted(node)]):
        text = text_of(node)
        if CELL not in text:
            set_text(node, _TRAILING_BLANKS.sub("", text).translate(KEEP_BLANKS))


def _is_preformatted(node: LexborNode) -> bool:
    style = node.attrs.get("style") or ""
    return node.tag in ("pre", "textarea") or bool(PREFORMATTED_STYLE.search(style))
