"""What a page's head says of it, without the cost of reading the rest."""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

from scheduler.content.decoding import as_utf8
from scheduler.content.nesting import is_pathological

_END = re.compile(rb"</head\s*>", re.IGNORECASE)
_TITLE = re.compile(rb"<title", re.IGNORECASE)
_SIZE_WITHOUT_END = 65_536


class PageHead(NamedTuple):
    """A page's title, and the address that it gives its relative links."""

    title: str = ""
    base: str | None = None


def read_head(body: bytes, content_type: str | None) -> PageHead:
    size = end.end() if (end := _END.search(body)) else _SIZE_WITHOUT_END
    head = _read(body[:size], content_type)
    # A page that is streamed sends its title late, in the body.
    return _read(body, content_type) if not head.title and _TITLE.search(body, size) else head


def _read(start: bytes, content_type: str | None) -> PageHead:
    source = as_utf8(start, content_type)
    if is_pathological(source):
        return PageHead()
    tree = LexborHTMLParser(source)
    title, base = tree.css_first("title:not(svg *)"), tree.css_first("base[href]")
    return PageHead(
        " ".join(title.text().split()) if title else "", base.attrs.get("href") if base else None
    )
