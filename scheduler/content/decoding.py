"""What kind of thing a body is, and which characters its bytes stand for."""

import codecs
import re
from collections.abc import Iterator
from typing import Literal

Kind = Literal["html", "xhtml", "xml", "json", "text", "binary"]

_BOMS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_ANY_BOM = tuple(bom for bom, _ in _BOMS)
_MAGIC = (b"%PDF-", b"\x89PNG", b"GIF87a", b"GIF89a", b"\xff\xd8\xff", b"PK\x03\x04", b"\x1f\x8b")
_HTML_START = re.compile(
    rb"\s*<(?:!doctype\s+html|!--|(?:html|head|body|title|meta|main|div|p|h1|table)[\s>])", re.I
)
_CHARSET = re.compile(r"""charset\s*=\s*["']?\s*([\w.:-]{1,40})""", re.I | re.A)
_DECLARED = re.compile(
    rb"""<(?:meta\s[^<>]{0,200}?charset|\?xml\s[^<>]{0,80}?encoding)\s*=\s*["']?\s*([\w.:-]{1,40})""",
    re.I,
)
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.S)
# Python also has codecs, such as rot13 and idna, that no page may choose.
_WEB_CODECS = re.compile(r"utf-(?:8|16|32)|cp\d|iso8859|iso2022|koi8|mac-|gb|big5|euc|shift_jis")
_LABELS = {"x-sjis": "cp932", "windows-31j": "cp932", "windows-874": "cp874", "x-gbk": "gb18030"}
# Browsers read each of these as its superset.
_SUPERSETS = {
    "ascii": "cp1252",
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "tis-620": "cp874",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")
_SAMPLE = 64_000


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
    if media or (b"\0" in start and not body.startswith(_ANY_BOM)):
        return "binary"
    return "json" if start.lstrip().startswith((b"{", b"[")) else "text"


def decode(body: bytes, content_type: str | None) -> str:
    """By BOM, header, declaration in the document, then detection.

    A byte that the encoding does not allow is spelt out, not dropped, so an edit to it still shows.
    """
    return _decode(body, content_type)[0]


def as_utf8(body: bytes, content_type: str | None) -> bytes:
    """What `decode` gives, in UTF-8. For most pages that is the body itself."""
    text, is_utf8 = _decode(body, content_type)
    return body if is_utf8 else text.encode()


def _decode(body: bytes, content_type: str | None) -> tuple[str, bool]:
    if body.startswith(_ANY_BOM):
        codec = next(codec for bom, codec in _BOMS if body.startswith(bom))
        return body.decode(codec, "backslashreplace"), False
    claimed = None
    for codec in _claims(body, content_type):
        claimed = claimed or codec
        try:
            return body.decode(codec), codec == "utf-8"
        except UnicodeError:
            continue
    try:
        return body.decode(), True
    except UnicodeError:
        if claimed in (None, "utf-8"):
            claimed = _detect(body[:_SAMPLE] if not body[:_SAMPLE].isascii() else body[-_SAMPLE:])
        return body.decode(claimed, "backslashreplace"), False


def _claims(body: bytes, content_type: str | None) -> Iterator[str]:
    if (match := _CHARSET.search(content_type or "")) and (codec := _codec(match[1])):
        yield {"utf-16": "utf-16-le", "utf-32": "utf-32-le"}.get(codec, codec)
    declared = _DECLARED.search(_COMMENT.sub(b"", body[:4096]))
    if declared and (codec := _codec(declared[1].decode())):
        # A declaration that could be read as ASCII is not in UTF-16, whatever it says.
        yield "utf-8" if codec.startswith("utf-") else codec


def _codec(label: str) -> str | None:
    try:
        name = codecs.lookup(_LABELS.get(label.lower(), label)).name
    except LookupError:
        return None
    name = _SUPERSETS.get(name, name)
    return name if _WEB_CODECS.match(name) else None


def _detect(sample: bytes) -> str:
    as_utf8 = sample.decode(errors="replace")
    broken = as_utf8.count("\ufffd")
    if len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) > 2 * broken:
        return "utf-8"  # with a few stray bytes
    runs = _HIGH_RUN.findall(sample)
    # Lone accented letters are too little for a detector to tell the Latin code pages apart.
    if sum(map(len, runs)) <= 1.3 * len(runs):
        return "cp1252"
    from charset_normalizer import from_bytes

    best = from_bytes(sample, preemptive_behaviour=False).best()
    return (best and _codec(best.encoding)) or "cp1252"
