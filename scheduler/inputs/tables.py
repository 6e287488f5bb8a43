"""The one reader of the tables that users bring: URL lists, rates and traces.

with open_table("trace.csv.gz", ("page", "time"), optional=("host",)) as table:
    for line, (page, time, host) in table:
        seconds = table.time(time, line, "time") if time else None
"""

import csv
import io
import logging
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice, tee
from typing import NamedTuple

from scheduler.errors import InputError
from scheduler.inputs.cells import (
    decimal_mark,
    has_year_last,
    parse_date,
    parse_number,
    shows_day_first,
)
from scheduler.inputs.text_files import FileName, display_name, open_bytes, read_lines
from scheduler.urls import without_password

log = logging.getLogger("recrawl")

Line = tuple[int, str]  # its number and its text

MAX_LINES = 100_000_000
_HEADER_WITHIN = 100  # lines that are not blank
_SAMPLE_LINES, _SAMPLE_SIZE = 2000, 2_000_000
_LINES_IN_A_CELL = 50
_SEPARATORS = ("\t", ";", ",", "|")
_SPACES = " "
_BLANK = ' \t,;|"\u00a0'
_COMMENTS = ("#", '"#', "```")
_SUMS = ("total", "totals", "grandtotal", "sum")
_OTHER_NAMES = {  # as `_key` writes them, the likeliest first
    "url": ("urls", "uri", "pageurl", "loc", "link", "links", "address", "page", "website"),
    "page": ("url", "pageid", "pageurl", "pages"),
    "time": (
        "times",
        "timeseconds",
        "timeutc",
        "timestamp",
        "datetime",
        "changedat",
        "date",
        "fetchedat",
        "crawledat",
        "visitedat",
    ),
    "fetched_at": (
        "fetchtime",
        "crawledat",
        "crawltime",
        "visitedat",
        "checkedat",
        "timestamp",
        "datetime",
        "time",
        "timeutc",
        "timeseconds",
        "ts",
        "date",
    ),
    "status": ("statuscode", "httpstatus", "responsecode", "code"),
    "changed": ("haschanged", "ischanged"),
    "hash": (
        "contenthash",
        "bodyhash",
        "digest",
        "checksum",
        "fingerprint",
        "sha256",
        "sha1",
        "md5",
    ),
    "weight": ("weights",),
    "tags": ("tag",),
    "select": ("selector", "cssselector"),
    "host": ("hostname",),
    "change_rate_per_day": ("changesperday", "rateperday", "changerateday"),
}


class _Header(NamedTuple):
    """The line that names a table's columns, and what it says of the rows below."""

    line: int
    text: str
    separator: str | None  # None: one column, so commas are part of the value
    keys: list[str]
    positions: list[int | None]  # of the columns asked for

    def all_known(self) -> bool:
        return len(set(self.positions) - {None}) == len(self.keys)


@contextmanager
def open_table(
    path: FileName,
    columns: Sequence[str],
    *,
    optional: Sequence[str] = (),
    texts: Sequence[str] = (),
) -> Iterator["Table"]:
    """A table whose header names `columns`, in a file or (`-`) on standard input."""
    with open_bytes(path) as stream:
        yield Table(stream, display_name(path), columns, optional=optional, texts=texts)


class Table:
    """A user's table, which yields each row once as its line number and the cells asked for.

    An absent cell is `""`. With `is_value`, which knows a value of the first column, the header
    may be missing; each line is then that one cell. A row with too many cells is refused, or
    handed to `on_bad_row`. The columns in `texts` are optional too, and never hold numbers.
    """

    def __init__(
        self,
        stream: io.BufferedReader,
        name: str,
        columns: Sequence[str],
        *,
        optional: Sequence[str] = (),
        texts: Sequence[str] = (),
        is_value: Callable[[str], bool] | None = None,
        on_bad_row: Callable[[InputError], None] | None = None,
        max_lines: int = MAX_LINES,
    ) -> None:
        self.name = name
        self._columns = (*columns, *optional, *texts)
        self._required, self._first_text = len(columns), len(columns) + len(optional)
        self._on_bad_row = on_bad_row
        lines = (item for item in read_lines(stream, name, max_lines) if item[1].strip(_BLANK))
        sample = list(_first(lines))
        header = self._find_header(sample[:_HEADER_WITHIN], is_value)
        if header is None and is_value is None:
            raise self._no_header(sample[:_HEADER_WITHIN])
        self.has_header = header is not None
        self._header = header or _Header(0, "", None, [""], [0] + [None] * len(self._columns[1:]))
        self._sample = list(self._rows(sample))
        self._lines: Iterator[Line] = chain(self._sample, self._rows(lines))
        self._mark = self._find_decimal_mark()
        self._orders: dict[bool, int] = {}  # a line that shows the day first, and one the month
        self._relies_on_order = False

    def has(self, column: str) -> bool:
        return self._header.positions[self._columns.index(column)] is not None

    def heading(self, column: str) -> str:
        """What the file calls a column, in lower case and without punctuation."""
        position = self._header.positions[self._columns.index(column)]
        return "" if position is None else self._header.keys[position]

    def first_lines(self) -> list[str]:
        return [text for _, text in self._sample]

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        separator, width = self._header.separator, len(self._header.keys)
        picks = [width if position is None else position for position in self._header.positions]
        padding = [""] * (width + 1)
        line, row = 0, [""]
        while item := next(self._lines, None):
            line, text = item
            if separator in _SEPARATORS and text.count('"') % 2:
                cells = self._split_over_lines(text, separator)
            else:
                cells = _split(text, separator)
            if cells is None:
                self._bad_row(line, 'a cell opens with " and never closes; add or drop one')
                continue
            if len(cells) > width and "".join(cells[width:]).strip():
                self._bad_row(
                    line,
                    f"{len(cells)} cells, but the header has {width}; "
                    f"put quotes around a value that holds {separator!r}",
                )
                continue
            cells += padding
            row = [cells[pick].strip() for pick in picks]
            yield line, row
        if _key(row[0]) in _SUMS and self._on_bad_row is None:
            raise self.error(line, f"{quoted(row[0])} looks like a row of sums; delete it")
        self._name_unused_columns()

    def number(self, text: str, line: int, column: str) -> float:
        """A cell as a finite number that is not negative."""
        try:
            number = float(text) if self._mark == "." or text.isdigit() else math.nan
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            if not text:
                raise self.error(line, f"{column} is empty; give a number")
            try:
                number = parse_number(text, self._mark)
            except ValueError as error:
                raise self.error(line, f"{column} {quoted(text)} {error}") from None
        if number < 0:
            raise self.error(line, f"{column} {quoted(text)} is negative; give 0 or more")
        return number

    def time(self, text: str, line: int, column: str) -> float:
        """A cell as seconds: a number that is not negative, or a date (UTC unless it says)."""
        if not is_date(text):
            return self.number(text, line, column)
        try:
            return parse_date(text, self._day_first(text, line, column))
        except ValueError as error:
            raise self.error(line, f"{column} {quoted(text)} {error}") from None

    def error(self, line: int, message: str) -> InputError:
        return InputError(f"{self.name}, line {line}: {message}")

    def _day_first(self, text: str, line: int, column: str) -> bool | None:
        """The order of a date like 01/02/2025, as it shows or else as the file's others do."""
        if not has_year_last(text):
            return None
        if (order := shows_day_first(text)) is not None:
            self._orders.setdefault(order, line)
        elif not self._relies_on_order:
            self._relies_on_order = True
            if not self._orders:
                self._look_ahead_for_order(column)
        if self._relies_on_order and len(self._orders) > 1:
            raise ValueError(
                f"is unclear, as line {self._orders[True]} has the day first and line "
                f"{self._orders[False]} the month; write dates like 2025-01-31"
            )
        return next(iter(self._orders), None) if order is None else order

    def _look_ahead_for_order(self, column: str) -> None:
        position = self._header.positions[self._columns.index(column)] or 0
        self._lines, ahead = tee(self._lines)
        for line, text in ahead:
            cell = "".join(_split(text, self._header.separator)[position : position + 1])
            if (order := shows_day_first(cell.strip())) is not None:
                self._orders[order] = line
                return

    def _name_unused_columns(self) -> None:
        _, text, separator, keys, positions = self._header
        headings = _split(text.strip(" ").lstrip("#"), separator)
        unused = [
            quoted(headings[i].strip()) for i, k in enumerate(keys) if k and i not in positions
        ]
        if unused:
            named = ", ".join(unused[:10]) + f" and {len(unused) - 10:,} more" * (len(unused) > 10)
            which = f"columns {named} are" if len(unused) > 1 else f"column {named} is"
            log.warning(
                "%s: the %s not used; those that count are %s",
                self.name,
                which,
                ", ".join(self._columns),
            )

    def _rows(self, lines: Iterable[Line]) -> Iterator[Line]:
        """What lies below the header, less comments and the headers of files joined to this one."""
        for line, text in lines:
            if (
                line > self._header.line
                and text != self._header.text
                and not self._is_comment(text)
            ):
                yield line, text

    def _is_comment(self, text: str) -> bool:
        """Where the first column holds such texts as `#main`, a full row is none."""
        if not text.lstrip().startswith(_COMMENTS):
            return False
        _, _, separator, keys, positions = self._header
        if 0 not in positions[self._first_text :] or re.match(r'[\s"]*#[\s#]', text):
            return True
        return len(_split(text, separator)) != len(keys)

    def _find_header(
        self, lines: list[Line], is_value: Callable[[str], bool] | None
    ) -> _Header | None:
        commented = None
        values = 0
        for line, text in lines:
            header = self._as_header(line, text)
            if header and text.lstrip().startswith("#"):  # as numpy writes it, or just a comment
                if not values and header.all_known():
                    commented = header
            elif header:
                # One line that looks like a value may be a title, if a full header follows.
                return header if not values or header.separator else commented
            elif is_value and is_value(text) and (values := values + 1) > 1:
                break
        return commented

    def _as_header(self, line: int, text: str) -> _Header | None:
        present: list[str | None] = [s for s in _SEPARATORS if s in text]
        for separator in (*(present or [None]), _SPACES):
            keys = [_key(cell) for cell in _split(text.strip(" ").lstrip("#"), separator)]
            header = _Header(
                line, text, separator, keys, [_position(c, keys) for c in self._columns]
            )
            if None in header.positions[: self._required]:
                continue
            if separator == _SPACES and not header.all_known():
                continue
            for column, position in zip(self._columns, header.positions, strict=True):
                if position is not None and keys.count(keys[position]) > 1:
                    raise self.error(line, f"two columns are named {column}; rename one")
            return header
        return None

    def _no_header(self, lines: list[Line]) -> InputError:
        required = self._columns[: self._required]
        wanted = ",".join(required)
        if not lines:
            return InputError(f"{self.name} is empty; it needs the header {wanted} and some rows")
        for line, text in lines:
            keys = [_key(cell) for cell in re.split("[\t;,|]", text)]
            missing = [column for column in required if _position(column, keys) is None]
            if 0 < len(missing) < len(required):
                return self.error(line, f"no column is named {missing[0]}; it needs {wanted}")
        return self.error(lines[0][0], f"no header; start with the line {wanted}")

    def _find_decimal_mark(self) -> str | None:
        separator, positions = self._header.separator, self._header.positions[: self._first_text]
        rows = [_split(text, separator) for text in self.first_lines()]
        cells = [row[i] for row in rows for i in positions[1:] if i is not None and i < len(row)]
        if mark := decimal_mark(cells):
            return mark
        # Semicolons separate the columns where commas are decimal marks, so there 1.234 is unsure.
        unsure = separator == ";" or any("," in cell and not is_date(cell) for cell in cells)
        return None if unsure else "."

    def _split_over_lines(self, text: str, separator: str) -> list[str] | None:
        """A quoted cell may span lines, but a stray quote must not swallow the rows below it."""
        self._lines, ahead = tee(self._lines)
        lines = chain([text], ("\n" + more for _, more in islice(ahead, _LINES_IN_A_CELL)))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
        except csv.Error:
            return None
        for _ in range(reader.line_num - 1):
            next(self._lines)
        return cells

    def _bad_row(self, line: int, message: str) -> None:
        error = self.error(line, message)
        if self._on_bad_row is None:
            raise error
        self._on_bad_row(error)


def _first(lines: Iterator[Line]) -> Iterator[Line]:
    size = 0
    for item in islice(lines, _SAMPLE_LINES):
        yield item
        if (size := size + len(item[1])) > _SAMPLE_SIZE:
            return


def is_date(text: str) -> bool:
    """Whether `Table.time` takes this cell for a date, and not for seconds."""
    return not text.isdigit() and _DATE_LIKE.search(text) is not None


_DATE_LIKE = re.compile(r"\d[-/:T]\d|\d\.\d\d?\.\d{4}|\d{4}\.\d\d?\.\d|[A-Za-z]{3}.{0,12}\d{4}")


def quoted(text: str) -> str:
    """A cell for a message: short, and without a password."""
    text = without_password(text)
    return repr(text if len(text) <= 80 else text[:77] + "...")


def _split(text: str, separator: str | None) -> list[str]:
    if separator is None:
        text = text.strip()
        in_quotes = len(text) > 1 and text[0] == text[-1] == '"'
        return [text[1:-1].replace('""', '"') if in_quotes else text]
    if separator == _SPACES:
        return text.split()
    if '"' in text and text.count('"') % 2 == 0:
        try:
            return next(csv.reader([text], delimiter=separator, skipinitialspace=True))
        except csv.Error:
            pass
    return text.split(separator)


def _key(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.casefold())


def column_positions(columns: Iterable[str], headings: Iterable[str]) -> list[int | None]:
    """Where each column is among the headings, under any name and spelling that a table allows."""
    keys = [_key(heading) for heading in headings]
    return [_position(column, keys) for column in columns]


def _position(column: str, keys: list[str]) -> int | None:
    names = (_key(column), *_OTHER_NAMES.get(column, ()))
    return next((keys.index(name) for name in names if name in keys), None)
