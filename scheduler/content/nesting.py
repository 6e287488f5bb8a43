"""Markup that would cost a conforming HTML parser quadratic time or memory, and its text."""

import html
import re
from collections import Counter

import numpy as np

_MAX_DEPTH = 1000
_MAX_ATTRIBUTES = 1000
_MAX_REOPENED = 500_000

# Every branch also matches at the end of the input, so that no position is scanned twice.
_MARKUP = re.compile(
    r"""<(?:!--.*?(?:-->|\Z)
        |(script|style)[\s/>].*?(?:</\1[^>]*+>?|\Z)
        |(/?)([a-z][^\s/>]*+)([^>=]*+(?:=\s*+(?:"[^"]*+"?|'[^']*+'?)?[^>=]*+)*+)>?
        |[!?/][^>]*+>?)""",
    re.S | re.I | re.X | re.A,
)
_QUOTED = re.compile(r"""=\s*+(?:"[^"]*+"|'[^']*+')""")
_LONG_NUMBER = re.compile(r"&#[0-9]{100,};?")  # int() refuses very many digits
_SEPARATORS = re.compile(r"[\s/]+")
_NEVER_NESTED = re.compile(
    "area|base|br|col|embed|hr|img|input|link|meta|param|source|track|wbr"
    "|p|td|th|tr|tbody|thead|tfoot|option"
)
_SHAPES = re.compile("path|circle|rect|line|polyline|polygon|ellipse|use|stop")
_FORMATTING = re.compile("a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u")


def is_pathological(source: bytes) -> bool:
    """Whether the tree would be too deep or too large to build. It errs towards yes."""
    if len(source) < 200_000:
        tags = np.count_nonzero(np.frombuffer(source, np.uint8) == ord("<"))
        if tags <= 1500 or (tags <= 4000 and source.count(b"</") >= 0.4 * tags):
            return False
    unclosed: Counter[str] = Counter()
    depth = formatting = reopened = 0
    last_item = ""
    for match in _MARKUP.finditer(source.decode()):
        _, closing, name, attributes = match.groups()
        if not name:
            continue
        if len(attributes) > 2 * _MAX_ATTRIBUTES and _count(attributes) > _MAX_ATTRIBUTES:
            return True
        name = name.lower()
        reopened += formatting  # each block gets its own copy of every unclosed <b> and the like
        if _NEVER_NESTED.fullmatch(name) or (attributes[-1:] == "/" and _SHAPES.fullmatch(name)):
            step = 0
        elif closing:
            step = -1 if unclosed[name] else 0
        elif name in ("li", "dd", "dt"):
            step = 0 if unclosed[name] and last_item == name[0] else 1  # it closes its sibling
            last_item = name[0]
        else:
            step = 1
        unclosed[name] += step
        depth += step
        if step and _FORMATTING.fullmatch(name):
            formatting += step
        if formatting <= 8:
            reopened = max(0, reopened - 8)
        if depth > _MAX_DEPTH or reopened > _MAX_REOPENED:
            return True
    return False


def flat_text(source: bytes) -> str:
    """All the text, without building a tree."""
    text = source.decode().replace("\r", "\n")  # as a parser does
    return html.unescape(_LONG_NUMBER.sub("\ufffd", _MARKUP.sub(lambda _: "", text)))


def _count(attributes: str) -> int:
    return len(_SEPARATORS.findall(_QUOTED.sub(" ", attributes)))
