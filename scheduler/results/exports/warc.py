"""The stored versions and visits as a WARC 1.1 archive (ISO 28500:2017)."""

import io
import json
import string
from collections import Counter
from datetime import UTC, datetime
from typing import BinaryIO, NamedTuple
from urllib.parse import quote

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from scheduler.records import Verdict
from scheduler.results.pages import require_copies
from scheduler.settings import PRODUCT_TOKEN, VERSION
from store.bodies import read_version
from store.database import Database
from store.reads.history import VersionRow, VisitRow, read_history, repeated_bodies
from store.reads.pages import PageRow, page_rows
from store.rows import CRAWL_ARM, Version

IDENTICAL = "http://netpreserve.org/warc/1.1/revisit/identical-payload-digest"
NOT_MODIFIED = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"
# Neither standard profile is true of a reply that differed by noise alone, and was not stored.
SAME_CONTENT = "urn:recrawl:revisit:same-content"

# Bodies are stored decoded, so these no longer describe them.
_TRANSPORT_HEADERS = frozenset({"content-encoding", "transfer-encoding", "content-length"})
_HEADER_SAFE = string.punctuation + " \t"


class WarcSummary(NamedTuple):
    """What went into an exported web archive."""

    pages: int
    responses: int
    revisits: int


class _Original(NamedTuple):
    """A response record, as revisit records refer to it."""

    id: str
    url: str
    date: str
    digest: str


def write_warc(db: Database, file: BinaryIO, *, name: str, compress: bool = False) -> WarcSummary:
    """Page by page, in order of time. Each record is a gzip member of its own if compressed."""
    require_copies(db)
    archive = _Archive(file, name, compress, repeated_bodies(db))
    pages = sum(_write_page(db, archive, page) for page in page_rows(db) if page.version)
    return WarcSummary(pages, archive.written["response"], archive.written["revisit"])


def _write_page(db: Database, archive: "_Archive", page: PageRow) -> bool:
    history = read_history(db, page.id)
    unchanged = [visit for visit in history.visits if visit.verdict == Verdict.UNCHANGED]
    current: tuple[Version, _Original] | None = None
    version_times = {version.time for version in history.versions}
    written = False
    # Visits from before the oldest kept version have nothing to refer to, and are left out.
    rows: list[VersionRow | VisitRow] = [*history.versions, *unchanged]
    for row in sorted(rows, key=lambda row: row.time):
        if isinstance(row, VersionRow):
            version = read_version(db, CRAWL_ARM, page.id, row.number)  # a run may have pruned it
            current = version and (version, archive.add_version(page.url, row.time, version))
            written |= current is not None
        elif current and row.time not in version_times:
            archive.add_visit(page.url, row, *current)
    return written


class _Archive:
    """Writes a crawl's versions and visits as WARC records."""

    def __init__(self, file: BinaryIO, name: str, compress: bool, repeated: set[bytes]) -> None:
        self._writer = WARCWriter(file, gzip=compress, warc_version="1.1")
        self._repeated = repeated
        self._originals: dict[bytes, _Original] = {}  # of repeated bodies only, to bound memory
        self.written: Counter[str] = Counter()
        info = self._writer.create_warcinfo_record(
            _header_text(name),
            {
                "software": f"{PRODUCT_TOKEN}/{VERSION}",
                "format": "WARC File Format 1.1",
                "robots": "obey",
                "description": "Bodies are stored with their Content-Encoding undone.",
            },
        )
        self._info_id = info.rec_headers["WARC-Record-ID"]
        self._writer.write_record(info)

    def add_version(self, page: str, time: float, version: Version) -> _Original:
        url, http, fields = (
            version.url or page,
            _http_headers(version),
            self._fields(page, time, version),
        )
        if original := self._originals.get(version.body_hash):
            self._revisit(url, fields, IDENTICAL, original, http)
            return original
        record = self._writer.create_warc_record(
            url,
            "response",
            payload=io.BytesIO(version.body),
            length=len(version.body),
            http_headers=http,
            warc_headers_dict=fields,
        )
        self._writer.write_record(record)
        self.written["response"] += 1
        written = record.rec_headers
        original = _Original(
            written["WARC-Record-ID"], url, written["WARC-Date"], written["WARC-Payload-Digest"]
        )
        if version.body_hash in self._repeated:
            self._originals[version.body_hash] = original
        return original

    def add_visit(self, page: str, visit: VisitRow, version: Version, original: _Original) -> None:
        if visit.status == 304:
            profile = NOT_MODIFIED
        elif visit.seen_hash and version.body_hash.startswith(visit.seen_hash):
            profile = IDENTICAL
        else:
            profile = SAME_CONTENT
        # This reply's own headers were not stored, so the record has no block.
        fields = self._fields(page, visit.time, version)
        self._revisit(version.url or page, fields, profile, original, None)

    def _revisit(
        self,
        url: str,
        fields: dict[str, str],
        profile: str,
        original: _Original,
        http: StatusAndHeaders | None,
    ) -> None:
        fields = fields | {
            "WARC-Profile": profile,
            "WARC-Refers-To": original.id,
            "WARC-Refers-To-Target-URI": original.url,
            "WARC-Refers-To-Date": original.date,
            "WARC-Payload-Digest": original.digest,
        }
        record = self._writer.create_warc_record(
            url, "revisit", http_headers=http, warc_headers_dict=fields
        )
        if http is None:
            record.content_type = None
        self._writer.write_record(record)
        self.written["revisit"] += 1

    def _fields(self, page: str, time: float, version: Version) -> dict[str, str]:
        date = datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        fields = {"WARC-Date": date, "WARC-Warcinfo-ID": self._info_id}
        return fields | {"Recrawl-Page-URI": page} if version.url else fields


def _http_headers(version: Version) -> StatusAndHeaders:
    headers = [
        (_header_text(name), _header_text(value))
        for name, value in json.loads(version.headers)
        if name.lower() not in _TRANSPORT_HEADERS
    ]
    headers.append(("Content-Length", str(len(version.body))))
    return StatusAndHeaders("200 OK", headers, protocol="HTTP/1.1")


def _header_text(text: str) -> str:
    return quote(text, safe=_HEADER_SAFE, errors="surrogateescape")
