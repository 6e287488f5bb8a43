"""Sitemaps, their indexes, RSS, Atom and text lists, told apart by their bytes."""

import io
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from typing import NamedTuple

from lxml import etree
from w3lib.encoding import html_body_declared_encoding

from scheduler.errors import InputError
from scheduler.inputs.cells import parse_date
from scheduler.inputs.tables import quoted
from scheduler.inputs.text_files import as_text, encoding_of, read_lines, unpacked
from scheduler.units import DAY
from scheduler.urls import BadUrlError, normalise

MAX_SIZE = 50 * 2**20  # unpacked, as the sitemap protocol has it
MAX_ENTRIES = 1_000_000
_MAX_TAGS = 4_000_000
_MAX_ELEMENT_SIZE = 4_000_000
_MAX_PROBLEMS = 1000
_CHUNK = 65536

_ENTRY_OF = {
    "urlset": "url",
    "sitemapindex": "sitemap",
    "rss": "item",
    "rdf": "item",
    "feed": "entry",
}
_LINKS = ("loc", "link", "guid", "id", "")  # the best first; "" is the entry's own text
_DATES = ("lastmod", "updated", "modified", "pubdate", "date", "published")
_FIELDS = frozenset(_LINKS + _DATES)
_START = re.compile(
    r"<!--.*?(?:-->|\Z)|<(?P<html>!doctype\s+html|html)\b"
    rf"|<(?:[\w.-]{{1,40}}:)?(?P<root>{'|'.join(_ENTRY_OF)})[\s>/]",
    re.IGNORECASE | re.DOTALL,
)
# Real sitemaps have bare ampersands, which a recovering parser would drop from the URL. They pass
# through it as another character, and so does the start of every entity but XML's own five.
_STRAY_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\d{2,7}|#x[\da-fA-F]{2,6});)")
_AMPERSAND = "\ue026"
_ENTITY = re.compile(rf"{_AMPERSAND}[\w.-]+;")
_NOT_STREAMABLE = ("replacement", "iso2022_jp")  # no codec, and one that fails on broken input
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class ListedUrl(NamedTuple):
    """A URL in a sitemap or feed, with the time of its last change if that is given."""

    url: str
    lastmod: float | None = None


@dataclass
class Listing:
    """The pages and sitemaps that one document lists, and what was wrong with it."""

    name: str
    pages: list[ListedUrl] = field(default_factory=list)
    sitemaps: list[ListedUrl] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def reject(self, line: int | None, message: str) -> None:
        if len(self.problems) >= _MAX_PROBLEMS and len(self.problems) > self.size:
            raise InputError(f"{self.problems[0]} (and most other entries are bad too)")
        self.problems.append(f"{self.name}, line {line}: {message}")

    def accept(self, entry: ListedUrl, *, is_sitemap: bool = False) -> None:
        if self.size >= MAX_ENTRIES:
            raise InputError(f"{self.name} lists over {MAX_ENTRIES:,} URLs; split it")
        (self.sitemaps if is_sitemap else self.pages).append(entry)

    @property
    def size(self) -> int:
        return len(self.pages) + len(self.sitemaps)


def is_markup(head: bytes) -> bool:
    text = head.decode(_encoding(head), "replace").lstrip("\ufeff \t\r\n")
    return text.startswith("<") and not re.match(r"(?i)<https?://", text)


def parse_listing(body: bytes, url: str) -> Listing:
    """What a fetched document lists. InputError if it is no listing, or is past a limit."""
    measured = unpacked(io.BytesIO(body), url, limit=MAX_SIZE)
    while measured.read(2**20):  # to refuse a bomb is far quicker than to parse it
        pass
    stream = unpacked(io.BytesIO(body), url)
    if is_markup(stream.peek()):
        return read_xml(stream, url, base=url)
    listing = Listing(url)
    for line, text in read_lines(stream, url, 2 * MAX_ENTRIES):
        text = text.strip()
        if text[:8].lower().startswith(("http://", "https://")):
            try:
                listing.accept(ListedUrl(normalise(text)))
            except BadUrlError as error:
                listing.reject(line, f"{quoted(text)} {error}")
        elif text and not text.startswith("#"):
            listing.reject(line, f"{quoted(text)} is not a whole http or https URL")
    if listing.problems and not listing.pages:
        raise _no_listing(url)
    return listing


def read_xml(stream: io.BufferedReader, name: str, base: str | None = None) -> Listing:
    """The same for XML in an open stream. Relative links are resolved against `base`."""
    body = stream.read(MAX_SIZE + 1)
    if len(body) > MAX_SIZE:
        raise InputError(f"{name} is larger than {MAX_SIZE // 2**20} MiB; split it")
    if body.count(b"<") > _MAX_TAGS:
        raise InputError(f"{name} has over {_MAX_TAGS:,} tags; split it")
    chunks = _text_chunks(body)
    head = next(chunks, "")
    start = next((match for match in _START.finditer(head) if match.lastgroup), None)
    if start is None or start["html"]:
        raise _no_listing(name)
    reader = _ListingParser(Listing(name), _ENTRY_OF[start["root"].lower()], base)
    # All before the root goes, and with it any DTD. Its line ends stay, for the line numbers.
    reader.feed("\n" * head.count("\n", 0, start.start()) + head[start.start() :])
    for chunk in chunks:
        reader.feed(chunk)
    if not reader.ended:
        reader.listing.problems.append(f"{name} is cut off or malformed, so URLs may be missing")
    return reader.listing


class _ListingParser:
    """Reads XML into a listing, keeping only the path to the current element."""

    def __init__(self, listing: Listing, entry_name: str, base: str | None) -> None:
        self.listing = listing
        self.ended = False
        self._entry_name, self._base = entry_name, base
        self._parser = etree.XMLPullParser(
            ("start", "end"),
            recover=True,
            resolve_entities=False,
            no_network=True,
            remove_comments=True,
            remove_pis=True,
        )
        self._entry: etree._Element | None = None
        self._fields: dict[str, str] = {}
        self._bases: list[str | None] = [base]
        self._unparsed = 0
        self._latest_date = time.time() + DAY

    def feed(self, text: str) -> None:
        if self.ended:
            return
        self._unparsed += len(text)
        try:
            self._parser.feed(_NOT_IN_XML.sub("\ufffd", _STRAY_AMPERSAND.sub(_AMPERSAND, text)))
        except etree.XMLSyntaxError:
            raise InputError(f"{self.listing.name} is not readable XML; check it") from None
        for event, element in self._parser.read_events():
            self._unparsed = 0
            if event == "start":
                self._start(element)
            else:
                self._end(element)
        if self._unparsed > _MAX_ELEMENT_SIZE:
            raise InputError(f"{self.listing.name} has an element that is too large; check it")

    def _start(self, element: etree._Element) -> None:
        base = self._bases[-1]
        if own := element.get("{http://www.w3.org/XML/1998/namespace}base"):
            base = self._resolve(own, base, element)
        self._bases.append(base)
        if _name(element) != self._entry_name:
            return
        # An unclosed tag nests the entries that follow, so a new one ends the last.
        if self._entry is not None and self._entry.tag == element.tag:
            self._finish(self._entry)
        if self._entry is None:
            self._entry, self._fields, self._base = element, {}, base

    def _end(self, element: etree._Element) -> None:
        base = self._bases.pop()
        parent = element.getparent()
        if element is self._entry:
            self._finish(element)
        elif parent is not None and parent is self._entry and (name := _name(element)) in _FIELDS:
            value = element.get("href") if name == "link" else None
            if value is None or element.get("rel", "alternate") == "alternate":
                value = (value or element.text or "").strip()
                if value and name not in self._fields:
                    self._fields[name] = value
                    self._base = base if name == "link" else self._base
        if parent is None:
            self.ended = True
        else:
            element.clear()
            while element.getprevious() is not None:
                del parent[0]

    def _finish(self, entry: etree._Element) -> None:
        self._entry = None
        fields = self._fields
        fields[""] = (entry.text or "").strip()
        for name in _LINKS:
            text = fields.get(name, "")
            if text.startswith(("http://", "https://")) or (text and name in ("loc", "link")):
                if url := self._resolve(text, self._base, entry):
                    is_sitemap = self._entry_name == "sitemap"
                    self.listing.accept(ListedUrl(url, self._lastmod()), is_sitemap=is_sitemap)
                return
        self.listing.reject(entry.sourceline, "an entry has no URL")

    def _resolve(self, text: str, base: str | None, where: etree._Element) -> str | None:
        plain = text.replace(_AMPERSAND, "&")
        try:
            if _ENTITY.search(text) or "\ufffd" in text:
                raise BadUrlError("holds an entity or a bad character; write the URL out")
            if self._entry_name in ("url", "sitemap") and not plain.startswith(("/", ".")):
                base = None  # the protocol has no relative URLs, so this one lacks its scheme
            return normalise(plain, base)
        except BadUrlError as error:
            self.listing.reject(where.sourceline, f"{quoted(plain)} {error}")
            return None

    def _lastmod(self) -> float | None:
        for name in _DATES:
            if name in self._fields and (date := _date(self._fields[name][:100])):
                return date if 0 < date < self._latest_date else None
        return None


def _name(element: etree._Element) -> str:
    """Without its namespace, which sites get wrong too often to be of use."""
    return str(element.tag).rpartition("}")[2].rpartition(":")[2].lower()


def _date(text: str) -> float | None:
    try:
        if text[:4].isdigit():
            return parse_date(text)
        parts = parsedate_tz(text) if re.search(r"([+-]\d{4}|[A-Z]{1,3})$", text) else None
        return float(mktime_tz(parts)) if parts else None
    except (ValueError, OverflowError):
        return None


def _encoding(head: bytes) -> str:
    declaration = re.match(rb"\s*(<\?xml[^>]*>)", head)
    declared = declaration and html_body_declared_encoding(declaration[1])
    if declared and declared not in _NOT_STREAMABLE:
        return declared
    return encoding_of(head) or "utf-8"


def _text_chunks(body: bytes) -> Iterator[str]:
    """The text in parts, none of which ends inside an entity."""
    stream, held = as_text(io.BytesIO(body), _encoding(body[:_CHUNK])), ""
    while more := stream.read(_CHUNK):
        text = held + more
        cut = text.rfind("&", -12)
        text, held = (text, "") if cut < 0 else (text[:cut], text[cut:])
        yield text
    yield held


def _no_listing(name: str) -> InputError:
    return InputError(f"{name} is not a sitemap, a feed or a list of URLs; check that it is one")
