"""Reads another crawler's log, as CSV or JSON Lines, a batch of fetches at a time."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from struct import Struct
from typing import NamedTuple

import numpy as np

from scheduler.errors import InputError
from scheduler.inputs.cells import parse_date, parse_number
from scheduler.inputs.json_lines import NOT_AN_OBJECT, values_by_line
from scheduler.inputs.tables import MAX_LINES, Table, column_positions, is_date, quoted
from scheduler.inputs.text_files import (
    FileName,
    display_name,
    encoding_of,
    open_bytes,
    read_lines,
)
from scheduler.units import DAY
from scheduler.urls import BadUrlError, host_of, normalise
from store.logs.fetches import FETCH, Fetches, Told, hash_mark
from store.rows import NewPage

_REQUIRED, _OPTIONAL, _MARKS = (
    ("url", "fetched_at"),
    ("date", "status", "changed"),
    ("hash", "etag"),
)
_COLUMNS = (*_REQUIRED, *_OPTIONAL, *_MARKS)
_TELLING = ("changed", *_MARKS)
_BATCH_ROWS, _BATCH_PAGES = 2_000_000, 200_000
_MOST_NAMED = 1000  # bad rows
_PATIENCE = 10_000  # rows, after which a file that is mostly bad is refused
_BEFORE_THE_WEB = 662_688_000.0  # 1991

_ROW = np.dtype([("page", "<i4"), ("fetch", FETCH)])
_pack_row = Struct("<idB8s").pack
_EMPTY = frozenset(("", "-", "null", "NULL", "None", "nan", "NaN", "N/A", "n/a", "NA", "\\N"))
_VERDICTS = {
    word: told
    for told, words in (
        (Told.CHANGED, "true t yes y 1 1.0 1,0 changed wahr vrai verdadero"),
        (Told.SAME, "false f no n 0 0.0 0,0 unchanged same falsch faux falso"),
        (Told.NOTHING, "first new unknown"),
    )
    for word in words.split()
}
_STATUS_WORDS = dict(ok=200, success=200, fetched=200, error=0, failed=0, timeout=0)  # noqa: C408
_STATUS = re.compile(r"(-?\d{1,5}(?:[.,]\d+)?(?:[eE]\+?0?\d)?)(?:\s+\D.*)?").fullmatch
_GONE = (301, 308, 404, 410)
_JSON_START = re.compile(r'^\ufeff?[\s\[]*\{\s*["\'}]', re.MULTILINE).search
_STAMP = re.compile(r"((?:19|20)\d{6})(?:(\d{6})(\d{3})?)?").fullmatch  # as in CDX and Heritrix
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[.,\d]*(?:Z|[+-][\d:]+)?").fullmatch
_PAST_THE_HOUR = re.compile(
    r"(?<![\d+-])(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?![\d:])"
).search
_COLON_AFTER_YEAR = re.compile(r"(?<=/\d{4}):")  # as web servers log it

Cells = list[str]  # in the order of `_COLUMNS`


class LogBatch(NamedTuple):
    """Some of a log's fetches. Their pages are numbered by their places in `pages`."""

    pages: list[NewPage]
    fetches: Fetches


class LogReader:
    """Turns logs into batches of fetches, and keeps count of the good rows and the bad."""

    def __init__(self, now: float) -> None:
        self.rows = self.rejected = 0
        self._told: set[Told] = set()
        self._problems: list[str] = []
        self._latest = now + DAY  # a time without a zone may be ahead of UTC
        self._pages: dict[str, int] = {}  # by URL as it was logged, and by its normal form
        self._urls: list[str] = []
        self._packed = bytearray()
        self._hours: dict[str, float] = {}

    def messages(self) -> list[str]:
        unnamed = self.rejected - len(self._problems)
        silent = Told.NOTHING in self._told and self._told <= {Told.NOTHING, Told.FAILED, Told.GONE}
        return [
            *self._problems,
            *[f"and {unnamed:,} more bad rows"] * (unnamed > 0),
            *["no row has a value for hash, etag or changed, so these teach no rates"] * silent,
        ]

    def batches(self, paths: Iterable[FileName]) -> Iterator[LogBatch]:
        """InputError for a file that cannot be read, or if no file has a good row."""
        name = ""
        for path in paths:
            name = display_name(path)
            with open_bytes(path) as stream:
                yield from self._read(stream, name)
        if self._urls:
            yield self._take_batch()
        if not self.rows and self._problems:
            others = f" ({self.rejected - 1:,} more bad rows, and no good one)"
            raise InputError(self._problems[0] + others * (self.rejected > 1))
        if not self.rows:
            raise InputError(f"{name} has no rows" if name else "name a log to import")

    def _read(self, stream: io.BufferedReader, name: str) -> Iterator[LogBatch]:
        head = stream.peek()
        rows: Table | _JsonLines
        if _JSON_START(head[:4096].decode(encoding_of(head) or "utf-8", "replace")):
            rows = _JsonLines(stream, name, self._reject)
        else:
            rows = Table(
                stream, name, _REQUIRED, optional=_OPTIONAL, texts=_MARKS, on_bad_row=self._reject
            )
        self._hours, count = {}, 0
        for count, (line, cells) in enumerate(rows, 1):
            try:
                self._keep(rows, line, cells)
            except InputError as error:
                self._reject(error)
            if count == _PATIENCE:
                _require_telling_column(rows)
            if len(self._pages) >= _BATCH_PAGES or len(self._packed) >= _BATCH_ROWS * _ROW.itemsize:
                yield self._take_batch()
        if count and self.rows:
            _require_telling_column(rows)

    def _keep(self, rows: "Table | _JsonLines", line: int, cells: Cells) -> None:
        url, moment, date, status, changed, digest, etag = cells
        page = self._pages.get(url)
        try:
            normal = url if page is not None else normalise(url)
        except BadUrlError as error:
            raise rows.error(line, f"url {quoted(url)} {error}") from None
        time = self._time(rows, line, moment, date)
        try:
            told, mark = _what_it_tells(status, changed, digest, etag)
        except ValueError as error:
            raise rows.error(line, str(error)) from None
        if told is Told.NOTHING and status in _EMPTY and rows.has("status"):
            told = Told.FAILED  # no answer came
        if page is None:
            page = self._pages[url] = self._pages.setdefault(normal, len(self._urls))
            if page == len(self._urls):
                self._urls.append(normal)
        self._packed += _pack_row(page, round(time * 1000) / 1000, told, mark)
        self._told.add(told)
        self.rows += 1

    def _time(self, rows: "Table | _JsonLines", line: int, text: str, date: str) -> float:
        column = "fetched_at"
        if text in _EMPTY:
            raise rows.error(line, "the time is missing; write it like 2025-01-31T12:00:00Z")
        if date and ":" in text[:3]:  # the day and the time of day have a column each
            text, column = f"{date} {text}", "date"
        if _ISO(text):
            time = rows.time(text, line, column)
        elif stamp := _STAMP(text):
            iso = f"{stamp[1]}T{stamp[2] or '000000'}.{stamp[3] or 0}"
            try:
                time = parse_date(iso)
            except ValueError as error:
                raise rows.error(line, f"the time {quoted(text)} {error}") from None
        elif is_date(text):
            time = self._spelt_time(rows, line, _COLON_AFTER_YEAR.sub(" ", text), column)
        else:
            time = rows.time(text, line, column)
            if time >= 1000 * _BEFORE_THE_WEB and re.search(r"\d[.,]\d{,6}E\+", text):
                raise rows.error(line, f"a spreadsheet has rounded the time {quoted(text)}")
            for _ in ("milliseconds", "microseconds", "nanoseconds"):
                time /= 1000 if time >= 1000 * _BEFORE_THE_WEB else 1
        if not _BEFORE_THE_WEB <= time <= self._latest:
            when = "before 1991" if time < _BEFORE_THE_WEB else "in the future"
            raise rows.error(
                line,
                f"the time {quoted(text)} is {when}; write it like 2025-01-31T12:00:00Z, "
                "or as seconds since 1970",
            )
        return time

    def _spelt_time(self, rows: "Table | _JsonLines", line: int, text: str, column: str) -> float:
        """Other spellings than ISO's are slow to parse, so each hour is parsed only once."""
        hour, seconds = text, 0.0
        if clock := _PAST_THE_HOUR(text):
            hour = f"{text[: clock.end(1)]}:00:00{text[clock.end() :]}"
            seconds = 60 * int(clock[2]) + float(clock[3] or 0)
        if hour not in self._hours:
            if len(self._hours) >= _BATCH_PAGES:
                self._hours.clear()
            self._hours[hour] = rows.time(text, line, column) - seconds
        return self._hours[hour] + seconds

    def _reject(self, problem: InputError) -> None:
        self.rejected += 1
        if self.rejected <= _MOST_NAMED:
            self._problems.append(str(problem))
        elif self.rejected > max(_PATIENCE, self.rows):
            raise InputError(f"{self._problems[0]} (over {_PATIENCE:,} rows are bad)")

    def _take_batch(self) -> LogBatch:
        urls, rows = self._urls, np.frombuffer(self._packed, _ROW)
        self._pages, self._urls, self._packed = {}, [], bytearray()
        # In order of URL, a transaction rewrites only a small part of their index.
        order = sorted(range(len(urls)), key=urls.__getitem__)
        page = np.argsort(order)[rows["page"]]
        pages = [NewPage(urls[place], host_of(urls[place]), found=False) for place in order]
        return LogBatch(pages, Fetches(page, rows["fetch"]).of(np.argsort(page)))


def _require_telling_column(rows: "Table | _JsonLines") -> None:
    if not any(map(rows.has, _TELLING)):
        raise InputError(
            f"{rows.name} does not say when pages changed; it needs a column named hash, etag "
            "or changed"
        )


def _what_it_tells(status: str, changed: str, digest: str, etag: str) -> tuple[Told, bytes]:
    if (by_status := _told_by_status(status)) is not None:
        return by_status, b""
    if digest not in _EMPTY:
        return Told.HASH, hash_mark(digest)
    if changed not in _EMPTY:
        if (told := _VERDICTS.get(changed.lower())) is None:
            raise ValueError(f"changed is {quoted(changed)}; write true or false")
        return told, b""
    if etag not in _EMPTY:  # the same content, whether or not it was compressed
        return Told.ETAG, hash_mark(etag.removeprefix("W/").strip('"').removesuffix("-gzip"))
    return Told.NOTHING, b""


@lru_cache(1000)
def _told_by_status(text: str) -> Told | None:
    """None for a fetch that brought the page. Crawlers log a failure as 0 or a negative number."""
    if text in _EMPTY:
        return None
    status = (
        float(number[1].replace(",", "."))
        if (number := _STATUS(text))
        else _STATUS_WORDS.get(text.lower())
    )
    if status is None:
        raise ValueError(f"status is {quoted(text)}; write an HTTP status, or 0 for no answer")
    if status == 304:
        return Told.SAME
    return None if 200 <= status < 300 else Told.GONE if status in _GONE else Told.FAILED


class _JsonLines:
    """A log with a JSON object on each line, read as if it were a table."""

    def __init__(
        self, stream: io.BufferedReader, name: str, on_bad_row: Callable[[InputError], None]
    ) -> None:
        self.name, self._stream, self._on_bad_row = name, stream, on_bad_row
        self._positions: dict[tuple[str, ...], list[int | None]] = {}  # by an object's keys
        self._seen: set[str] = set()

    def has(self, column: str) -> bool:
        """In any row so far."""
        return column in self._seen

    def __iter__(self) -> Iterator[tuple[int, Cells]]:
        # Numbers stay text, as in a table, so that a long one loses no digit.
        decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).decode
        for line, values in values_by_line(read_lines(self._stream, self.name, MAX_LINES), decode):
            for one in values:
                if isinstance(one, dict):
                    yield line, self._cells(one)
                else:
                    self._on_bad_row(self.error(line, NOT_AN_OBJECT))

    def _cells(self, fields: dict[str, object]) -> Cells:
        if (positions := self._positions.get(keys := tuple(fields))) is None:
            if len(self._positions) >= _MOST_NAMED:
                self._positions.clear()
            positions = self._positions[keys] = column_positions(_COLUMNS, keys)
            self._seen.update(
                c for c, at in zip(_COLUMNS, positions, strict=True) if at is not None
            )
        values = [None if at is None else fields[keys[at]] for at in positions]
        return ["" if value is None else str(value).strip() for value in values]

    def time(self, text: str, line: int, column: str) -> float:
        try:
            return parse_date(text) if is_date(text) else parse_number(text)
        except ValueError as error:
            raise self.error(line, f"{column} {quoted(text)} {error}") from None

    def error(self, line: int, message: str) -> InputError:
        return InputError(f"{self.name}, line {line}: {message}")
