"""Sitemaps, their indexes, RSS, Atom, JSON Feed and text lists, told apart by their bytes."""

import io
import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from typing import NamedTuple

from lxml import etree
from w3lib.encoding import html_body_declared_encoding, http_content_type_encoding, read_bom

from scheduler.errors import InputError
from scheduler.inputs.cells import parse_date
from scheduler.inputs.tables import quoted
from scheduler.inputs.text_files import GZIP_MAGIC, as_text, encoding_of, read_lines, unpacked
from scheduler.units import DAY
from scheduler.urls import BadUrlError, host_of, normalise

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
# The best first. "" is the entry's own text, and a link is lost where an unclosed tag holds it.
_LINKS = ("loc", "link", "guid", "lost link", "id", "")
_TEXTS = ("title", "description", "summary", "encoded", "category", "creator")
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
_NAMED = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}
_ENTITY = re.compile(rf"{_AMPERSAND}[\w.-]+;")
# After its first error the parser drops even those five, but still reads numbered characters.
_NUMBERED = {f"&{name};": f"&#000000{ord(c)};" for name, c in _NAMED.items()}
_DEEPEST = 2000  # the parser gives up soon after
_SPARE_LEVELS = 200  # each stray end tag closes one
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
    cut_off: bool = False

    def reject(self, number: int | None, message: str, unit: str = "line") -> None:
        if len(self.problems) >= _MAX_PROBLEMS and len(self.problems) > self.size:
            raise InputError(f"{self.problems[0]} (and most other entries are bad too)")
        self.problems.append(f"{self.name}, {unit} {number}: {message}")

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


def is_json(head: bytes) -> bool:
    return re.match(rb'(?:\xef\xbb\xbf)?\s*{\s*"', head) is not None


def parse_listing(body: bytes, url: str, content_type: str | None = None) -> Listing:
    """What a fetched document lists. InputError if it is no listing, or is past a limit."""
    measured = unpacked(io.BytesIO(body), url, limit=MAX_SIZE)
    while measured.read(2**20):  # to refuse a bomb is far quicker than to parse it
        pass
    stream = unpacked(io.BytesIO(body), url)
    if is_markup(stream.peek()):
        charset = None if body.startswith(GZIP_MAGIC) else http_content_type_encoding(content_type)
        return read_xml(stream, url, url, charset)
    if is_json(stream.peek()):
        return read_json_feed(stream, url, url)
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


def read_json_feed(stream: io.BufferedReader, name: str, base: str | None = None) -> Listing:
    """The same for a JSON Feed in an open stream. Relative links are resolved against `base`."""
    body = _whole(stream, name)
    if body.count(b"{") + body.count(b"[") > _MAX_TAGS:
        raise InputError(f"{name} has over {_MAX_TAGS:,} objects; split it")
    try:
        feed = json.loads(body.decode("utf-8-sig", "replace"), strict=False)
    except (ValueError, RecursionError):
        raise InputError(f"{name} is cut off or malformed JSON; check it") from None
    if "jsonfeed.org" not in str(feed.get("version")) or not isinstance(feed.get("items"), list):
        raise _no_listing(name)
    listing = Listing(name)
    for number, item in enumerate(feed["items"], 1):
        given = item.items() if isinstance(item, dict) else ()
        fields = {key: value for key, value in given if isinstance(value, str)}
        own_id = fields.get("id", "")
        if not (text := fields.get("url") or own_id * own_id.startswith(("http://", "https://"))):
            listing.reject(number, "it has no URL", "item")
            continue
        lastmod = _first_date(fields, ("date_modified", "date_published"))
        try:
            listing.accept(ListedUrl(normalise(text, base), lastmod))
        except BadUrlError as error:
            listing.reject(number, f"{quoted(text)} {error}", "item")
    return listing


def _whole(stream: io.BufferedReader, name: str) -> bytes:
    body = stream.read(MAX_SIZE + 1)
    if len(body) > MAX_SIZE:
        raise InputError(f"{name} is larger than {MAX_SIZE // 2**20} MiB; split it")
    return body


def read_xml(
    stream: io.BufferedReader, name: str, base: str | None = None, charset: str | None = None
) -> Listing:
    """The same for XML, which a server may have sent with a `charset`."""
    body = _whole(stream, name)
    if body.count(b"<") > _MAX_TAGS:
        raise InputError(f"{name} has over {_MAX_TAGS:,} tags; split it")
    chunks = _text_chunks(body, charset)
    head = next(chunks, "")
    start = next((match for match in _START.finditer(head) if match.lastgroup), None)
    if start is None or start["html"]:
        raise _no_listing(name)
    reader = _ListingParser(Listing(name), start["root"].lower(), base)
    # All before the root goes, and with it any DTD. Its line ends stay, for the line numbers.
    reader.feed("\n" * head.count("\n", 0, start.start()) + head[start.start() :])
    for chunk in chunks:
        reader.feed(chunk)
    if not reader.close():
        reader.listing.cut_off = True
        reader.listing.problems.append(f"{name} is cut off or malformed, so URLs may be missing")
    return reader.listing


class _ListingParser:
    """Reads XML into a listing, keeping only the path to the current element."""

    def __init__(self, listing: Listing, root: str, base: str | None) -> None:
        self.listing = listing
        self.ended = False
        self._entry_name, self._base = _ENTRY_OF[root], base
        self._end_of_root = re.compile(rf"</(?:[\w.-]{{1,40}}:)?(?i:{root})\s{{0,9}}>").search
        self._tail = ""
        self._parser = etree.XMLPullParser(
            ("start", "end"),
            recover=True,
            resolve_entities=False,
            no_network=True,
            remove_comments=True,
            remove_pis=True,
            huge_tree=True,  # unclosed tags nest
        )
        self._parser.feed("<spare>" * _SPARE_LEVELS)
        self._entry: etree._Element | None = None
        self._fields: dict[str, str] = {}
        self._bases: list[str | None] = [base]
        self._unparsed = 0

    def feed(self, text: str) -> None:
        self._unparsed += len(text)
        self._tail = self._tail[-60:] + text
        self.ended = self.ended or self._end_of_root(self._tail) is not None
        text = _NOT_IN_XML.sub("\ufffd", _STRAY_AMPERSAND.sub(_AMPERSAND, text))
        for named, numbered in _NUMBERED.items():
            text = text.replace(named, numbered)
        try:
            self._parser.feed(text)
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

    def close(self) -> bool:
        """Whether the whole document was read."""
        stuck = self._unparsed > _CHUNK or len(self._bases) > _DEEPEST
        if self.ended and not stuck and self._entry is not None:
            self._finish(self._entry)
        return self.ended and not stuck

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
        elif self._entry is not None and (name := _name(element)) in _FIELDS:
            if parent is not self._entry:
                name = "lost link" if name == "link" and self._is_in_a_text(element) else ""
            if name and name not in self._fields and (value := _value(element, name)):
                self._fields[name] = value
                self._base = base if name == "link" else self._base
        if parent is not None:
            element.clear()
            while element.getprevious() is not None:
                del parent[0]

    def _is_in_a_text(self, element: etree._Element) -> bool:
        holders = [each for each in element.iterancestors() if each.getparent() is self._entry]
        return any(_name(holder) in _TEXTS for holder in holders)

    def _finish(self, entry: etree._Element) -> None:
        self._entry = None
        fields = self._fields
        fields[""] = (entry.text or "").strip()
        for name in _LINKS:
            text = fields.get(name, "")
            if text.startswith(("http://", "https://")) or (
                text and name in ("loc", "link", "lost link")
            ):
                if url := self._resolve(text, self._base, entry):
                    is_sitemap = self._entry_name == "sitemap"
                    self.listing.accept(
                        ListedUrl(url, _first_date(fields, _DATES)), is_sitemap=is_sitemap
                    )
                return
        self.listing.reject(entry.sourceline, "an entry has no URL")

    def _resolve(self, text: str, base: str | None, where: etree._Element) -> str | None:
        plain = text.replace(_AMPERSAND, "&").replace(_NUMBERED["&amp;"], "&amp;")  # in CDATA
        try:
            if _ENTITY.search(text) or "\ufffd" in text:
                raise BadUrlError("holds an entity or a bad character; write the URL out")
            if _lacks_only_its_scheme(plain, base):
                base = None
            elif base is None and not re.match(r"(?i)[a-z]+:|//", plain):
                raise BadUrlError("is relative, and the file has no address; write the URL whole")
            return normalise(plain, base)
        except BadUrlError as error:
            self.listing.reject(where.sourceline, f"{quoted(plain)} {error}")
            return None


def _value(element: etree._Element, name: str) -> str:
    """Empty for a link to something other than the entry's page, and for an id that is no link."""
    if name == "guid":
        flags = {key.lower(): value.strip().lower() for key, value in element.items()}
        if flags.get("ispermalink") == "false":
            return ""
    if name.endswith("link") and (href := element.get("href")) is not None:
        return href.strip() if element.get("rel", "alternate") == "alternate" else ""
    return (element.text or "").strip()


def _lacks_only_its_scheme(text: str, base: str | None) -> bool:
    """`example.com/a` does on that host, or in a file. Anything else is a relative URL."""
    if "://" in text:
        return False
    first, slash, _ = text.lower().partition("/")
    if base is None:
        return first.startswith("www.") or bool(slash and "." in first.strip("."))
    return first.removeprefix("www.") == host_of(base).removeprefix("www.")


def _first_date(fields: dict[str, str], names: tuple[str, ...]) -> float | None:
    for name in names:
        if name in fields and (date := _date(fields[name][:100])):
            return date if 0 < date < time.time() + DAY else None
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


def _encoding(head: bytes, charset: str | None = None) -> str:
    """A byte-order mark outranks the server's charset, and that the declaration (RFC 7303, 3.2)."""
    declaration = re.match(rb"\s*(<\?xml[^>]*>)", head)
    declared = charset or (declaration and html_body_declared_encoding(declaration[1]))
    if declared and declared not in _NOT_STREAMABLE and not read_bom(head)[0]:
        return declared
    return encoding_of(head) or "utf-8"


def _text_chunks(body: bytes, charset: str | None) -> Iterator[str]:
    """The text in parts, none of which ends inside an entity."""
    stream, held = as_text(io.BytesIO(body), _encoding(body[:_CHUNK], charset)), ""
    while more := stream.read(_CHUNK):
        text = held + more
        cut = text.rfind("&", -12)
        text, held = (text, "") if cut < 0 else (text[:cut], text[cut:])
        yield text
    yield held


def _no_listing(name: str) -> InputError:
    return InputError(f"{name} is not a sitemap, a feed or a list of URLs; check that it is one")
