"""What kind of thing a body is, and which characters its bytes stand for."""

import codecs
import re
from contextlib import suppress
from typing import Literal

from w3lib.encoding import html_to_unicode

Kind = Literal["html", "xhtml", "xml", "json", "text", "binary"]

_UTF32_BOMS = (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)
_WIDE_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, *_UTF32_BOMS)
_MAGIC = (b"%PDF-", b"\x89PNG", b"GIF87a", b"GIF89a", b"\xff\xd8\xff", b"PK\x03\x04", b"\x1f\x8b")
_SAYS_UTF8 = re.compile(r"text/html; ?charset=utf-8", re.I).fullmatch
_HTML_START = re.compile(
    rb"\s*<(?:!doctype\s+html|!--|(?:html|head|body|title|meta|main|div|p|h1|table)[\s>])", re.I
)


def kind_of(body: bytes, content_type: str | None) -> Kind:
    media = (content_type or "").partition(";")[0].strip().lower()
    if body.startswith(_MAGIC):
        return "binary"
    if media == "text/html":
        return "html"
    if media == "application/xhtml+xml":
        return "xhtml"
    if media.endswith(("/json", "+json")):
        return "json"
    if media.endswith(("/xml", "+xml")):
        return "xml"
    if media.startswith("text/") or media.endswith(("javascript", "yaml", "toml", "ndjson")):
        return "text"
    if media not in ("", "application/octet-stream", "application/unknown", "*/*"):
        return "binary"
    start = body[:1024].removeprefix(codecs.BOM_UTF8)
    if _HTML_START.match(start):
        return "html"
    if media or (b"\0" in start and not body.startswith(_WIDE_BOMS)):
        return "binary"
    return "json" if start.lstrip().startswith((b"{", b"[")) else "text"


def decode(body: bytes, content_type: str | None) -> str:
    """The characters that a browser would read."""
    if body.startswith(_UTF32_BOMS):  # browsers lack it, but a stored copy may be in it
        return body.decode("utf-32", "backslashreplace")
    encoding, text = html_to_unicode(content_type, body)
    if "\ufffd" not in text:
        return text
    # Bytes that mean nothing in that encoding are spelt out, or an edit to them would be missed.
    encoding = "ascii" if encoding == "replacement" else encoding
    return body.decode(encoding, "backslashreplace").removeprefix("\ufeff")


def is_sent_as_utf8(body: bytes, content_type: str | None) -> bool:
    """Whether it is HTML that needs no recoding, provided that its bytes are valid."""
    return bool(content_type and _SAYS_UTF8(content_type)) and not body.startswith(codecs.BOM_UTF8)


def as_utf8(body: bytes, content_type: str | None) -> bytes:
    if is_sent_as_utf8(body, content_type):
        with suppress(UnicodeDecodeError):
            if body.isascii() or body.decode():
                return body
    return decode(body, content_type).encode()
