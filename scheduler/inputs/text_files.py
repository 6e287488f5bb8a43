"""Users' files as text, whatever saved them."""

import codecs
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, Any

from scheduler.errors import InputError

FileName = str | PathLike[str]

MAX_LINE = 1_000_000  # characters
MAX_TEXT = 10_000_000  # characters of a file that is read whole
GZIP_MAGIC = b"\x1f\x8b"

_HEAD = 65536
_BOMS = (  # UTF-32's little-endian mark starts with UTF-16's, so it goes first
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a spreadsheet or zip archive; save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Office file; save it as CSV",
    b"SQLite format 3": "a database, not text; name a database with --db",
    b"%PDF-": "a PDF, not text; save it as plain text",
    b"{\\rtf": "rich text; save it as plain text",
    b"BZh9": "compressed with bzip2; unpack it, or use gzip",
    b"\xfd7zXZ": "compressed with xz; unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it, or use gzip",
}


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# A file that is plain ASCII for a long while may still turn out to be from Windows.
OR_WINDOWS_1252 = "recrawl-windows"
codecs.register_error(OR_WINDOWS_1252, _as_windows_1252)


def display_name(path: FileName) -> str:
    return "standard input" if path == "-" else str(path)


def read_text(path: FileName) -> str:
    """A whole file, with `\\n` for every line end. `-` is standard input."""
    name = display_name(path)
    with open_bytes(path) as stream:
        text = _as_text(stream, name).read(MAX_TEXT + 1)
    if len(text) > MAX_TEXT:
        raise InputError(f"{name} is longer than {MAX_TEXT:,} characters; is it the right file?")
    return text.rstrip("\x1a")


def read_lines(stream: io.BufferedReader, name: str, most: int) -> Iterator[tuple[int, str]]:
    """Each line that is not empty, without its end, and its number."""
    read_line = _as_text(stream, name).readline
    number = 0
    while line := read_line(MAX_LINE + 1):
        number += 1
        if number > most:
            raise InputError(f"{name} has over {most:,} lines; split it")
        if line == "\n":
            continue
        if len(line) > MAX_LINE:
            raise InputError(
                f"{name}, line {number}: longer than {MAX_LINE:,} characters; is it the right file?"
            )
        # Joined files have a byte-order mark in the middle, and DOS ends files with Ctrl-Z.
        yield number, line.strip("\n\ufeff\x1a")


@contextmanager
def open_bytes(path: FileName) -> Iterator[io.BufferedReader]:
    """A file's bytes, unpacked if they are gzip. `peek` shows the first 64 kB."""
    name = display_name(path)
    with ExitStack() as stack:
        try:
            raw = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
        except FileNotFoundError:
            raise InputError(f"{name}: no such file; check the name") from None
        except IsADirectoryError:
            raise InputError(f"{name} is a folder; name a file") from None
        except (OSError, ValueError) as error:
            raise InputError(f"{name} cannot be opened ({_cause(error)}); check it") from None
        yield unpacked(raw, name)


def unpacked(raw: IO[bytes], name: str, *, limit: int | None = None) -> io.BufferedReader:
    """The same for an open stream, which is refused where it unpacks to over `limit` bytes."""
    stream: io.BufferedReader = io.BufferedReader(_Checked(raw, name, limit), _HEAD)
    for _ in range(2):  # a server may gzip a .gz file
        if stream.peek().startswith(GZIP_MAGIC):
            stream = io.BufferedReader(_Checked(gzip.GzipFile(fileobj=stream), name, limit), _HEAD)
    return stream


def wide_or_marked_encoding(head: bytes) -> str | None:
    """The encoding that a byte-order mark names, or UTF-16 where it shows without one."""
    for mark, encoding in _BOMS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0:400:2], head[1:400:2]
    if odd.count(0) > len(odd) / 2 and not even.count(0):
        return "utf-16-le"
    if even.count(0) > len(even) / 2 and not odd.count(0):
        return "utf-16-be"
    return None


def _as_text(stream: io.BufferedReader, name: str) -> io.TextIOWrapper:
    head = stream.peek()
    for magic, what in _NOT_TEXT.items():
        if head.startswith(magic):
            raise InputError(f"{name} is {what}")
    encoding = wide_or_marked_encoding(head)
    if encoding is None:
        if b"\0" in head:
            raise InputError(f"{name} is not text; save it as CSV or plain text")
        encoding = _narrow_encoding(head)
    errors = OR_WINDOWS_1252 if encoding.startswith("utf-8") else "replace"
    return io.TextIOWrapper(stream, encoding, errors)


def _narrow_encoding(head: bytes) -> str:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        # Detection goes wrong on a few accents, so it is asked only about whole foreign words.
        if len(re.findall(rb"[\x80-\xff]{4,}", head)) >= 3:
            from charset_normalizer import from_bytes

            if guess := from_bytes(head[: head.rfind(b"\n") + 1] or head).best():
                return guess.encoding
    return "utf-8"


def _cause(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error)


class _Checked(io.RawIOBase):
    """Fills each read, even from a pipe, and turns faults into messages."""

    def __init__(self, source: IO[bytes] | gzip.GzipFile, name: str, limit: int | None) -> None:
        self._source, self._name, self._limit = source, name, limit
        self._size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._source.read(len(buffer))
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise InputError(f"{self._name} is damaged or cut-off gzip; get it again") from None
        except OSError as error:
            raise InputError(f"{self._name} cannot be read ({_cause(error)}); check it") from None
        self._size += len(data)
        if self._limit is not None and self._size > self._limit:
            raise InputError(f"{self._name} is larger than {self._limit / 2**20:g} MiB; split it")
        buffer[: len(data)] = data
        return len(data)
