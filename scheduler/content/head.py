"""What a page says about itself: where it forwards to, its canonical URL, and `noindex`.

This runs on every full reply, so nothing is parsed unless `may_instruct` finds a reason.
"""

import codecs
import re
from collections.abc import Iterator, Mapping

from selectolax.lexbor import LexborHTMLParser, LexborNode

from scheduler.content.decoding import as_utf8, kind_of
from scheduler.content.links import link_resolver
from scheduler.content.nesting import is_pathological
from scheduler.urls import try_normalise

_READ_WHOLE, _LONGEST_HEAD = 32_768, 500_000
_LARGEST_FRAME_SHELL = 12_000
# A page with more to say, or a longer wait, is content with a timer, such as a session's.
_LONGEST_NOTICE, _LONGEST_WAIT = 300, 10
_MAY_REFRESH = re.compile(rb"""http-equiv\s*=\s*["']?refresh""").search
_MAY_SAY_NOINDEX = re.compile(rb"<meta\s[^<>]{0,500}no(?:index|ne)\b").search
# As the HTML standard's "shared declarative refresh steps" read it.
_REFRESH = re.compile(
    r"""(?is)\s*(?=[\d.])(\d{0,9})(?:\.[\d.]*)?(?=[\s;,])\s*[;,]?\s*(?:url\s*=\s*)?"""
    r"""(?:"([^"]*)|'([^']*)|(.*))"""
)
_HIDDEN = re.compile(r"(?i)display\s*:\s*none|visibility\s*:\s*hidden")
_HEADER_LINK = re.compile(r"<([^<>]*)>([^<]*)")
_CANONICAL = re.compile(r"""(?i);\s*rel\s*=\s*(?:"[^"]*?\b)?canonical\b""")
_CANONICAL_TAG = re.compile(rb"(?i)<link\s(?=[^<>]*?canonical)[^<>]*")
_RULES_WITH_VALUES = ("max-snippet", "max-image-preview", "max-video-preview", "unavailable_after")


def may_instruct(body: bytes, headers: Mapping[str, str]) -> bool:
    """False if neither `forwarding_target` nor `says_noindex` can find anything."""
    if "Refresh" in headers or "X-Robots-Tag" in headers:
        return True
    if not body:  # as with a 304
        return False
    lowered = _start_of(body).lower()
    last = lowered.rfind(b"<meta")
    end = lowered.find(b"</", last) if last >= 0 else 0
    metas = lowered if end < 0 else lowered[:end]
    return bool(_MAY_REFRESH(metas) or _MAY_SAY_NOINDEX(metas)) or _may_frame(body, lowered)


def forwarding_target(body: bytes, headers: Mapping[str, str], url: str) -> str | None:
    """Where a page sends its visitor by a refresh, or what it shows in its only frame."""
    start = _start_of(body)
    lowered, header = start.lower(), headers.get("Refresh")
    may_frame = _may_frame(body, lowered)
    if not (header or may_frame or _MAY_REFRESH(lowered)):
        return None
    if (tree := _parse(start, headers)) is None and (body or not header):
        return None
    tree = tree or LexborHTMLParser("")
    resolve = link_resolver(tree, start, headers.get("Content-Type"), url)
    selector = 'meta[http-equiv="refresh" i]'
    if_no_scripts = [node.attributes.get("content") for node in tree.css(f"noscript {selector}")]
    refreshes = [header, *(node.attributes.get("content") for node in tree.css(selector))]
    tree.strip_tags(["script", "style", "noscript", "noframes", "template"])
    frames = [node.attributes.get("src") for node in _shown_frames(tree)]
    tree.strip_tags(["iframe"])
    text = _text_of(tree)
    tree.strip_tags(["nav", "header", "footer", "aside"])  # a notice may come in the site's layout
    says_little = len(body) <= _READ_WHOLE and len(_text_of(tree)) <= _LONGEST_NOTICE

    for written in refreshes:
        if (refresh := _REFRESH.match(written or "")) and (link := "".join(refresh.groups("")[1:])):
            wait = int(refresh[1] or 0)
            at_once = wait == 0 and written not in if_no_scripts
            if at_once or (says_little and wait <= _LONGEST_WAIT):
                return _elsewhere(resolve(link), url)
    targets = [target for source in frames if source and (target := resolve(source))]
    return _elsewhere(targets[0], url) if may_frame and len(targets) == 1 and not text else None


def canonical_of(body: bytes, headers: Mapping[str, str], url: str) -> str | None:
    """The one URL that a page prefers for itself (RFC 6596), by a header or a tag in its head."""
    named = {
        try_normalise(link, url)
        for value in _values(headers, "link")
        for link, parameters in _HEADER_LINK.findall(value)
        if _CANONICAL.search(parameters)
    }
    start = _start_of(body)
    tags = _CANONICAL_TAG.findall(start)
    if tags and all(f'"{url}"'.encode() in tag for tag in tags):
        named.add(url)  # as most pages say
    elif tags and (tree := _parse(start, headers)):
        resolve = link_resolver(tree, start, headers.get("Content-Type"), url)
        for node in tree.css('head link[rel~="canonical" i][href]'):
            named.add(resolve(node.attributes.get("href") or ""))
    return named.pop() if len(named) == 1 else None


def says_noindex(body: bytes, headers: Mapping[str, str], token: str) -> bool:
    """Whether a page asks all crawlers, or the one with this product token, not to index it."""
    if any(_forbids(value, token) for value in _values(headers, "x-robots-tag")):
        return True
    start = _start_of(body)
    if not _MAY_SAY_NOINDEX(start.lower()) or (tree := _parse(start, headers)) is None:
        return False
    return any(
        (node.attributes.get("name") or "").strip().lower() in ("robots", token)
        and _forbids(node.attributes.get("content") or "", token)
        for node in tree.css("meta[name]")
    )


def _forbids(rules: str, token: str) -> bool:
    """`otherbot: noindex, nofollow` addresses all that follows to that crawler."""
    ours = True
    for rule in re.split("[,;]", rules.lower()):
        name, colon, rest = (part.strip() for part in rule.partition(":"))
        if colon and (name in _RULES_WITH_VALUES or " " in name):
            rule = name
        elif colon:
            ours, rule = name in (token, "robots", "*"), rest
        if ours and not {"noindex", "none"}.isdisjoint(rule.split()):
            return True
    return False


def _start_of(body: bytes) -> bytes:
    """A small page whole, and at least the head of a large one, in bytes that ASCII can match."""
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        body = codecs.BOM_UTF8 + as_utf8(body[:_LONGEST_HEAD], None)
    if len(body) <= _READ_WHOLE:
        return body
    return body[: max(body.find(b"</head", 0, _LONGEST_HEAD), 0) or _READ_WHOLE]


def _may_frame(body: bytes, lowered: bytes) -> bool:
    return b"<frameset" in lowered or (len(body) <= _LARGEST_FRAME_SHELL and b"<iframe" in lowered)


def _parse(start: bytes, headers: Mapping[str, str]) -> LexborHTMLParser | None:
    content_type = headers.get("Content-Type")
    if kind_of(start, content_type) not in ("html", "xhtml"):
        return None
    source = as_utf8(start, content_type)
    return None if is_pathological(source) else LexborHTMLParser(source)


def _text_of(tree: LexborHTMLParser) -> str:
    return " ".join(tree.body.text().split()) if tree.body else ""


def _shown_frames(tree: LexborHTMLParser) -> list[LexborNode]:
    for frameset in reversed(tree.css("frameset")):
        given = frameset.attributes
        sizes = [size.strip() for size in (given.get("rows") or given.get("cols") or "").split(",")]
        no_room = ("0", "0%", "1", "*") if "100%" in sizes else ("0", "0%", "1")
        frames = [node for node in frameset.iter() if node.tag in ("frame", "frameset")]
        for frame, size in zip(frames, sizes, strict=False):
            if size in no_room:
                frame.decompose()
    return [frame for frame in tree.css("frame, iframe") if _is_shown(frame)]


def _is_shown(frame: LexborNode) -> bool:
    given = frame.attributes
    sizes = ((given.get(side) or "").removesuffix("px") for side in ("width", "height"))
    too_small = not {"0", "1"}.isdisjoint(sizes)
    return not (too_small or "hidden" in given or _HIDDEN.search(given.get("style") or ""))


def _elsewhere(target: str | None, url: str) -> str | None:
    return None if target == url else target


def _values(headers: Mapping[str, str], name: str) -> Iterator[str]:
    return (value for key, value in headers.items() if key.lower() == name)
