"""Markup that would cost a conforming HTML parser quadratic time or memory, and its text."""

import html
import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

_MAX_DEPTH = 1000
_MAX_ATTRIBUTES = 1000
_MAX_REOPENED = 500_000
_SMALL_SIZE, _FEW_TAGS, _MOST_TAGS = 200_000, 1500, 4000
_LONGEST_MARK = 6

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
    if is_small(source):
        return False
    unclosed: Counter[str] = Counter()
    depth = formatting = reopened = 0
    last_item = ""
    for match in _MARKUP.finditer(source.decode()):
        _, closing, name, attributes = match.groups()
        if not name:
            continue
        if has_too_many_attributes(attributes):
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


def is_small(source: bytes) -> bool:
    """Whether no nesting could make its tree dear."""
    if len(source) >= _SMALL_SIZE:
        return False
    tags = int(np.count_nonzero(np.frombuffer(source, np.uint8) == ord("<")))
    return tags <= _FEW_TAGS or (tags <= _MOST_TAGS and source.count(b"</") >= 0.4 * tags)


def may_outgrow_small(size: int, exchanged: Iterable[tuple[bytes, bytes]]) -> bool:
    """Whether a source that was small with its breaks marked may not be, with these new parts."""
    return size + _LONGEST_MARK * _MOST_TAGS >= _SMALL_SIZE or any(
        old.count(sign) != new.count(sign) for old, new in exchanged for sign in (b"<", b"</")
    )


def flat_text(source: bytes) -> str:
    """All the text, without building a tree."""
    text = source.decode().replace("\r", "\n")  # as a parser does
    return html.unescape(_LONG_NUMBER.sub("\ufffd", _MARKUP.sub(lambda _: "", text)))


def has_too_many_attributes(attributes: str) -> bool:
    if len(attributes) <= 2 * _MAX_ATTRIBUTES:
        return False
    return len(_SEPARATORS.findall(_QUOTED.sub(" ", attributes))) > _MAX_ATTRIBUTES
