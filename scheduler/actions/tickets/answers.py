"""Reading what another crawler says of a ticket, from Python, JSON or a file of JSON Lines."""

import base64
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

from scheduler.detect.comparison import GOOD_STATUSES
from scheduler.errors import InputError
from scheduler.inputs.cells import parse_date
from scheduler.inputs.text_files import MAX_LINE, display_name, open_bytes, read_lines
from scheduler.urls import try_normalise
from store.logs import hash_mark
from store.tickets.rows import AnswerRow

_TICKET = re.compile(r"[0-9a-f]{24}")
_CONTENT = ("body", "body_base64", "body_file")
_LARGEST_FILE = 2**29
_LONGEST_HEADERS, _LONGEST_ERROR = 200_000, 200
_BATCH_LINES, _BATCH_BYTES = 500, 16_000_000
_IN_MILLISECONDS = 1e11  # as seconds, the year 5138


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
    size = 0
    for number, line in _lines(path):
        if line and line.strip():
            try:
                answers.append(_parse(_json(line), files=True))
                size += len(answers[-1].row.body or b"")
            except InputError as error:
                problems.append(f"{display_name(path)}, line {number}: {error}")
        if line is None or len(answers) + len(problems) >= _BATCH_LINES or size >= _BATCH_BYTES:
            yield answers, problems
            answers, problems, size = [], [], 0
    yield answers, problems


def _lines(path: str) -> Iterator[tuple[int, str | None]]:
    """None stands for a wait. Answers that sat in a buffer meanwhile could expire there."""
    if path != "-" or sys.stdin.seekable():
        with open_bytes(path) as stream:
            yield from read_lines(stream, display_name(path), sys.maxsize)
        return
    number, rest = 0, b""
    while chunk := os.read(sys.stdin.fileno(), 2**16):
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            yield (number := number + 1), line.decode("utf-8-sig", "replace")
        yield number, None
        if len(rest) > MAX_LINE:
            raise InputError(
                f"standard input, line {number + 1}: longer than {MAX_LINE:,} characters; "
                "put a large body in a file, and name that as body_file"
            )
    yield number + 1, rest.decode("utf-8-sig", "replace")


def _json(line: str) -> object:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        raise InputError("is not JSON; write each answer as one object on one line") from None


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
        time=_time(fields.get("time", time.time())),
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
    return seconds / 1000 if seconds > _IN_MILLISECONDS else seconds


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
    """Text is stored as UTF-8, and then the `headers` are made to say so."""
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
    for place, (name, media) in enumerate(headers):
        if name.lower() == "content-type":
            headers[place] = name, f"{media.partition(';')[0]}; charset=utf-8"
    return value.encode(errors="replace")


def _read_file(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise InputError(f"body_file {path}: no such file; check the name")
        if path.stat().st_size > _LARGEST_FILE:
            raise InputError(f"body_file {path} is over {_LARGEST_FILE >> 20} MiB; give its hash")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"body_file {path} cannot be read ({error.strerror})") from None
