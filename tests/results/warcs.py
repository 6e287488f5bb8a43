"""Reads an archive with FastWARC, which shares no code with the library that wrote it."""

import base64
import hashlib
import re
from pathlib import Path
from typing import NamedTuple

from fastwarc.warc import ArchiveIterator


class Record(NamedTuple):
    fields: dict
    http: dict
    payload: bytes  # for a revisit, that of the record it refers to

    @property
    def kind(self):
        return re.split("[:/]", self.fields.get("WARC-Profile", self.fields["WARC-Type"]))[-1]


def verified_records(path):
    """All but the warcinfo record, after checking every digest and reference."""
    records = {}
    with Path(path).open("rb") as file:
        for record in ArchiveIterator(file, parse_http=False):
            fields = dict(record.headers.astuples())
            assert record.headers.status_line == "WARC/1.1"
            assert record.verify_block_digest()
            assert fields["WARC-Record-ID"] not in records
            assert (fields["WARC-Type"] == "warcinfo") == (not records)
            if record.is_http:
                record.parse_http()
            http = dict(record.http_headers.astuples()) if record.is_http else {}
            if fields["WARC-Type"] == "response":
                assert record.verify_payload_digest()
            payload = record.reader.read()
            if fields["WARC-Type"] == "revisit":
                original = records[fields["WARC-Refers-To"]]
                assert (original.kind, payload) == ("response", b"")
                assert fields["WARC-Refers-To-Target-URI"] == original.fields["WARC-Target-URI"]
                assert fields["WARC-Refers-To-Date"] == original.fields["WARC-Date"]
                payload = original.payload
            if records:
                digest = base64.b32encode(hashlib.sha1(payload).digest()).decode()
                assert fields["WARC-Payload-Digest"] == f"sha1:{digest}"
            records[fields["WARC-Record-ID"]] = Record(fields, http, payload)
    return list(records.values())[1:]
