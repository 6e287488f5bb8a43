"""CSS selectors for the elements around some text of a page, for a person to choose from."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from scheduler.content.decoding import as_utf8, kind_of
from scheduler.content.nesting import is_pathological

# A name with a long number in it is most often made anew for each item or each build.
_LASTING_NAME = re.compile(r"(?!.*\d{3})[A-Za-z_][\w-]{0,60}", re.ASCII).fullmatch
_UNSEEN = ("script", "style", "template")
_DEEPEST = 100


def selectors_around(body: bytes, content_type: str | None, line: str, part: str) -> list[str]:
    """From the innermost element that holds `part` of the `line`, outwards."""
    if kind_of(body, content_type) not in ("html", "xhtml"):
        return []
    source = as_utf8(body, content_type)
    if is_pathological(source) or (root := LexborHTMLParser(source).body) is None:
        return []
    path = _down_to(root, line)
    path += _down_to(path[-1], part) if path else []
    return list(dict.fromkeys(filter(None, map(_selector, reversed(path)))))


def _down_to(node: LexborNode, text: str) -> list[LexborNode]:
    wanted, path = _squeezed(text), list[LexborNode]()
    while wanted and len(path) < _DEEPEST:
        children = (each for each in node.iter() if each.tag not in _UNSEEN)
        holder = next((each for each in children if wanted in _squeezed(each.text())), None)
        if holder is None:
            break
        path.append(node := holder)
    return path


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _selector(node: LexborNode) -> str | None:
    if _LASTING_NAME(name := node.attrs.get("id") or ""):
        return f"#{name}"
    classes = [*filter(_LASTING_NAME, (node.attrs.get("class") or "").split())][:2]
    return (
        ".".join([node.tag or "", *classes]) if classes and _LASTING_NAME(node.tag or "") else None
    )
