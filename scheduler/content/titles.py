"""What a page's head says of it, without the cost of reading the rest."""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

from scheduler.content.decoding import as_utf8
from scheduler.content.nesting import is_pathological

_END = re.compile(rb"</head\s*>", re.IGNORECASE)
_SIZE_WITHOUT_END = 65_536


class PageHead(NamedTuple):
    """A page's title, and the address that it gives its relative links."""

    title: str = ""
    base: str | None = None


def read_head(body: bytes, content_type: str | None) -> PageHead:
    end = _END.search(body)
    source = as_utf8(body[: end.end() if end else _SIZE_WITHOUT_END], content_type)
    if is_pathological(source):
        return PageHead()
    tree = LexborHTMLParser(source)
    title, base = tree.css_first("title:not(svg *)"), tree.css_first("base[href]")
    return PageHead(
        " ".join(title.text().split()) if title else "", base.attrs.get("href") if base else None
    )
