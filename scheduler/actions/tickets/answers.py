"""Reading what another crawler says of a ticket, from Python, JSON or a file of JSON Lines."""

import base64
import codecs
import io
import json
import math
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from scheduler.content.decoding import kind_of
from scheduler.detect.comparison import GOOD_STATUSES
from scheduler.errors import InputError
from scheduler.inputs.cells import parse_date
from scheduler.inputs.json_lines import NOT_AN_OBJECT, values_by_line
from scheduler.inputs.text_files import display_name, open_bytes, read_lines
from scheduler.urls import try_normalise
from store.logs import hash_mark
from store.tickets.rows import AnswerRow

_TICKET = re.compile(r"[0-9a-f]{24}")
_CONTENT = ("body", "body_base64", "body_file")
_LARGEST_FILE, _LONGEST_LINE = 2**29, 64_000_000
_MEDIA = {"html": "text/html", "json": "application/json"}
_LONGEST_HEADERS, _LONGEST_ERROR = 200_000, 200
_BATCH_LINES, _BATCH_BYTES = 500, 16_000_000
_NOT_SECONDS = 1e11  # as seconds, the year 5138


class CheckedAnswer(NamedTuple):
    """A checked answer, with its ticket as the client spelt it."""

    ticket: str
    row: AnswerRow

    def within(self, max_size: int) -> AnswerRow:
        """A body that is too large fails the visit, as in a run."""
        if len(self.row.body or b"") <= max_size:
            return self.row
        return self.row._replace(body=None, error=f"the body is larger than {max_size:,} bytes")


def parse_answers(given: Iterable[object], *, files: bool) -> list[CheckedAnswer]:
    """All or none. Without `files`, nothing that is given can have a file read."""
    answers = []
    for number, one in enumerate(given, 1):
        try:
            answers.append(_parse(one, files=files))
        except InputError as error:
            raise InputError(f"answer {number}: {error}") from None
    return answers


def read_answers(path: str) -> Iterator[tuple[list[CheckedAnswer], list[str]]]:
    """Batches, each with what is wrong with its other lines. A pipe's come as they are written."""
    answers: list[CheckedAnswer] = []
    problems: list[str] = []
    size, name = 0, display_name(path)
    try:
        for number, values in values_by_line(_lines(path), json.loads, _LONGEST_LINE):
            for given in values:
                try:
                    if given is None:
                        raise InputError(NOT_AN_OBJECT)
                    answers.append(_parse(given, files=True))
                    size += len(answers[-1].row.body or b"")
                except InputError as error:
                    problems.append(f"{name}, line {number}: {error}")
            is_full = len(answers) + len(problems) >= _BATCH_LINES or size >= _BATCH_BYTES
            if (is_full or not values) and (answers or problems):
                yield answers, problems
                answers, problems, size = [], [], 0
    except InputError:  # the file breaks off, and what came before is good
        yield answers, problems
        raise
    if answers or problems:
        yield answers, problems


def _lines(path: str) -> Iterator[tuple[int, str]]:
    """An empty one stands for a wait. Answers that sat in a buffer meanwhile could expire there."""
    if path != "-" or sys.stdin.seekable():
        with open_bytes(path) as stream:
            yield from read_lines(stream, display_name(path), sys.maxsize, _LONGEST_LINE)
        return
    utf8 = codecs.getincrementaldecoder("utf-8-sig")("replace")
    decoder, number, line = io.IncrementalNewlineDecoder(utf8, translate=True), 1, io.StringIO()
    while chunk := os.read(sys.stdin.fileno(), 2**16):
        *ends, start = decoder.decode(chunk).split("\n")
        for end in ends:
            if text := (line.getvalue() + end).strip("\ufeff"):
                yield number, text
            number, line = number + 1, io.StringIO()
        line.write(start)
        yield number, ""
        if line.tell() > _LONGEST_LINE:
            raise InputError(
                f"standard input, line {number}: longer than {_LONGEST_LINE:,} characters; "
                "put a large body in a file, and name that as body_file"
            )
    yield number, line.getvalue()


def _parse(given: object, *, files: bool) -> CheckedAnswer:
    """Other fields are passed over, so that a fetcher may just add to the ticket that it got."""
    if not isinstance(given, Mapping):
        raise InputError(
            'should be an object, like {"ticket": "...", "status": 200, "hash": "..."}'
        )
    fields = {str(key).lower(): value for key, value in given.items() if value is not None}
    if "body_file" in fields and not files:
        raise InputError("body_file is not taken here; send the body as body or body_base64")
    ticket, error = _text(fields, "ticket"), _text(fields, "error")
    if not ticket:
        raise InputError("has no ticket")
    status = 0 if error and "status" not in fields else _status(fields.get("status"))
    headers, body, mark = _headers(fields.get("headers", {})), None, None
    if status in GOOD_STATUSES and not error:
        body = _body(fields, headers)
        if body is None and not (mark := _text(fields, "hash")):
            raise InputError(f"has the status {status}, so it needs a hash or a body")
    row = AnswerRow(
        ticket_id=ticket if _TICKET.fullmatch(ticket) else "",
        time=_time(fields.get("time", fields.get("fetched_at", time.time()))),
        status=status,
        headers=json.dumps(headers),
        body=body,
        hash=hash_mark(mark) if mark else None,
        url=try_normalise(_text(fields, "url")),
        error="".join(filter(str.isprintable, " ".join(error.split())))[:_LONGEST_ERROR] or None,
    )
    return CheckedAnswer(ticket, row)


def _text(fields: Mapping[str, Any], name: str) -> str:
    value = fields.get(name, "")
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise InputError(f"{name} should be text")
    return str(value).strip().encode(errors="replace").decode()


def _status(value: object) -> int:
    if not re.fullmatch(r"(0|[1-9][0-9][0-9])(\.0)?", text := str(value).strip()):
        raise InputError("status should be the HTTP status, or 0 if there was no response")
    return int(float(text))


def _time(value: object) -> float:
    if isinstance(value, datetime):
        return value.timestamp()
    text = str(value)
    try:
        seconds = float(text) if re.fullmatch(r"[0-9.]+", text) else parse_date(text)
    except ValueError:
        seconds = math.nan
    if not math.isfinite(seconds):
        raise InputError("time should be seconds since 1970, or like 2025-01-31T12:00:00Z")
    for _ in ("milliseconds", "microseconds", "nanoseconds"):
        seconds /= 1000 if seconds > _NOT_SECONDS else 1
    return seconds


def _headers(given: Any) -> list[tuple[str, str]]:
    """By name, each with a value or a list of them; or as pairs. Cookies are never stored."""
    pairs = list(given.items()) if isinstance(given, Mapping) else given
    if not isinstance(pairs, list | tuple) or not all(
        isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs
    ):
        raise InputError('headers should be an object, like {"ETag": "..."}')
    headers = [
        (_header_text(name), _header_text(value))
        for name, values in pairs
        for value in (values if isinstance(values, list | tuple) else [values])
        if value is not None and not _header_text(name).lower().startswith("set-cookie")
    ]
    if sum(len(name) + len(value) + 4 for name, value in headers) > _LONGEST_HEADERS:
        raise InputError(f"headers are over {_LONGEST_HEADERS:,} characters long")
    return headers


def _header_text(value: object) -> str:
    text = value.decode("latin-1") if isinstance(value, bytes) else str(value)
    return re.sub("[\0\r\n\ud800-\udfff]", " ", text).strip()


def _body(fields: Mapping[str, Any], headers: list[tuple[str, str]]) -> bytes | None:
    """Text is stored as UTF-8, and the `headers` are made to say so, whatever the page declares."""
    if len(named := [name for name in _CONTENT if name in fields]) > 1:
        raise InputError(f"has both {named[0]} and {named[1]}; give one")
    if not named:
        return None
    value = fields[named[0]]
    if named == ["body"] and isinstance(value, bytes | bytearray):
        return bytes(value)
    if named == ["body_file"] and isinstance(value, str | os.PathLike):
        return _read_file(Path(value))
    if not isinstance(value, str):
        raise InputError(f"{named[0]} should be text")
    if named == ["body_base64"]:
        try:
            return base64.b64decode("".join(value.split()), validate=True)
        except ValueError:
            raise InputError("body_base64 is not base64") from None
    body = value.encode(errors="replace")
    types = [given for name, given in headers if name.lower() == "content-type"]
    media = types[0].partition(";")[0] if types else _MEDIA.get(kind_of(body, None), "text/plain")
    headers[:] = [header for header in headers if header[0].lower() != "content-type"]
    headers.append(("Content-Type", f"{media}; charset=utf-8"))
    return body


def _read_file(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise InputError(f"body_file {path}: no such file; check the name")
        if path.stat().st_size > _LARGEST_FILE:
            raise InputError(f"body_file {path} is over {_LARGEST_FILE >> 20} MiB; give its hash")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"body_file {path} cannot be read ({error.strerror})") from None
