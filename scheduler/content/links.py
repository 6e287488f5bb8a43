"""The links of a page that a crawler is meant to follow."""

import re
from collections.abc import Callable
from functools import cache
from urllib.parse import quote

from selectolax.lexbor import LexborHTMLParser
from w3lib.encoding import html_to_unicode

from scheduler.content.decoding import as_utf8, kind_of
from scheduler.content.nesting import is_pathological
from scheduler.errors import InputError
from scheduler.urls import try_normalise

_MAX_LINKS = 100_000
_NOT_A_PAGE = re.compile(
    r"(?i)\.(?:png|jpe?g|gif|webp|avif|svg|ico|bmp|tiff?|css|m?js|map|woff2?|ttf|otf|mp[34]|m4[av]"
    r"|mov|avi|mkv|webm|og[agv]|wav|flac|zip|gz|tgz|bz2|xz|zst|7z|rar|tar|iso|exe|msi|dmg|pkg|deb"
    r"|rpm|apk|jar|whl)$"
).search
_NOFOLLOW = re.compile(r"(?i)\b(?:nofollow|none)\b(?<!:none)").search


def links_of(body: bytes, content_type: str | None, url: str) -> list[str]:
    """Normal URLs, each once and in order, less nofollow links, media and downloads."""
    if kind_of(body, content_type) not in ("html", "xhtml"):
        return []
    source = as_utf8(body, content_type)
    if is_pathological(source):
        raise InputError(f"{url} is nested too deeply to read its links")
    tree = LexborHTMLParser(source)
    for meta in tree.css('meta[name="robots" i]'):
        if _NOFOLLOW(meta.attributes.get("content") or ""):
            return []
    resolve = link_resolver(tree, body, content_type, url)
    written = dict.fromkeys(
        attributes.get("href") or attributes.get("src")
        for node in tree.css("a[href], area[href], frame[src]")[:_MAX_LINKS]
        if not _NOFOLLOW((attributes := node.attributes).get("rel") or "")
    )
    links = dict.fromkeys(resolve(text) for text in written if text)
    return [link for link in links if link and not _NOT_A_PAGE(link.partition("?")[0])]


def link_resolver(
    tree: LexborHTMLParser, body: bytes, content_type: str | None, url: str
) -> Callable[[str], str | None]:
    """Makes normal URLs of a page's links. As in a browser, a query is in the page's encoding."""
    if (base := tree.css_first("base[href]")) is not None:
        url = try_normalise(base.attributes.get("href") or "", url) or url

    @cache
    def encoding() -> str:
        name = html_to_unicode(content_type, body)[0]
        return "utf-8" if name.startswith(("utf", "replacement")) else name

    def escape(match: re.Match[str]) -> str:
        return quote(match[0], safe="", encoding=encoding(), errors="xmlcharrefreplace")

    def resolve(text: str) -> str | None:
        path, mark, query = text.strip().partition("?")
        return try_normalise(path + mark + re.sub(r"[^\x00-\x7f]+", escape, query), url)

    return resolve
