"""Users' files as text, whatever saved them."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, Any

from scheduler.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

FileName = str | PathLike[str]

MAX_LINE = 1_000_000  # characters
MAX_TEXT = 10_000_000  # characters of a file that is read whole
GZIP_MAGIC = b"\x1f\x8b"

_HEAD = 65536
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_FOREIGN_WORD = re.compile(rb"[\x80-\xff]{4,}")
_NOT_TEXT = {
    b"PK\x03\x04": "a spreadsheet or zip archive; save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Office file; save it as CSV",
    b"SQLite format 3": "a database, not text; name a database with --db",
    b"%PDF-": "a PDF, not text; save it as plain text",
    b"{\\rtf": "rich text; save it as plain text",
}
# Only for the user's own files, since some of these let a small file claim much memory.
_PACKINGS: dict[str, tuple[bytes, Callable[[IO[bytes]], io.BufferedIOBase]]] = {
    "bzip2": (rb"BZh\d1AY&SY", bz2.BZ2File),
    "xz": (rb"\xfd7zXZ", lzma.LZMAFile),
    "zstd": (rb"\x28\xb5\x2f\xfd", zstd.ZstdFile),
}


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# A file that is plain ASCII for a long while may still turn out to be from Windows.
_OR_WINDOWS_1252 = "recrawl-windows"
codecs.register_error(_OR_WINDOWS_1252, _as_windows_1252)


def display_name(path: FileName) -> str:
    return "standard input" if path == "-" else str(path)


def read_text(path: FileName) -> str:
    """A whole file, with `\\n` for every line end. `-` is standard input."""
    name = display_name(path)
    with open_bytes(path) as stream:
        text = _text_file(stream, name).read(MAX_TEXT + 1)
    if len(text) > MAX_TEXT:
        raise InputError(f"{name} is longer than {MAX_TEXT:,} characters; is it the right file?")
    return text.rstrip("\x1a")


def read_lines(
    stream: io.BufferedReader, name: str, most: int, longest: int = MAX_LINE
) -> Iterator[tuple[int, str]]:
    """Each line that is not empty, without its end, and its number."""
    read_line = _text_file(stream, name).readline
    number = 0
    while line := read_line(longest + 1):
        number += 1
        if number > most:
            raise InputError(f"{name} has over {most:,} lines; split it")
        if line == "\n":
            continue
        if len(line) > longest:
            raise InputError(
                f"{name}, line {number}: longer than {longest:,} characters; is it the right file?"
            )
        # Joined files have a byte-order mark in the middle, and DOS ends files with Ctrl-Z.
        yield number, line.strip("\n\ufeff\x1a")


@contextmanager
def open_bytes(path: FileName) -> Iterator[io.BufferedReader]:
    """A file's bytes, unpacked if they are compressed. `peek` shows the first 64 kB."""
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
        stream = unpacked(raw, name)
        for packing, (magic, unpack) in _PACKINGS.items():
            if re.match(magic, stream.peek()):
                checked = _CheckedStream(unpack(stream), name, None, packing)
                stream = io.BufferedReader(checked, _HEAD)
        yield stream


def unpacked(raw: IO[bytes], name: str, *, limit: int | None = None) -> io.BufferedReader:
    """An open stream, unpacked if it is gzip, and refused where that is over `limit` bytes."""
    stream: io.BufferedReader = io.BufferedReader(_CheckedStream(raw, name, limit), _HEAD)
    for _ in range(2):  # a server may gzip a .gz file
        if stream.peek().startswith(GZIP_MAGIC):
            stream = io.BufferedReader(
                _CheckedStream(gzip.GzipFile(fileobj=stream), name, limit), _HEAD
            )
    return stream


def encoding_of(head: bytes) -> str | None:
    """The encoding of a file that starts so, or None if it is not text.

    UTF-8 and Windows-1252 need no guess, and a few accents would mislead one.
    """
    wide = b"\0" in head
    if not wide:
        head = head[: head.rfind(b"\n") + 1] or head
        if (
            len(_FOREIGN_WORD.findall(head)) < 3
            or "\ufffd" not in head.decode(errors="replace")[:-1]
        ):
            return "utf-8-sig"
    from charset_normalizer import from_bytes

    guess = from_bytes(head, cp_isolation=_WIDE if wide else None).best()
    return guess.encoding if guess else None if wide else "utf-8-sig"


def as_text(stream: IO[bytes], encoding: str) -> io.TextIOWrapper:
    errors = _OR_WINDOWS_1252 if encoding.startswith("utf-8") else "replace"
    return io.TextIOWrapper(stream, encoding, errors)


def _text_file(stream: io.BufferedReader, name: str) -> io.TextIOWrapper:
    head = stream.peek()
    for magic, what in _NOT_TEXT.items():
        if head.startswith(magic):
            raise InputError(f"{name} is {what}")
    if (encoding := encoding_of(head)) is None:
        raise InputError(f"{name} is not text; save it as CSV or plain text")
    return as_text(stream, encoding)


def _cause(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error)


class _CheckedStream(io.RawIOBase):
    """A stream that fills each read, even from a pipe, and turns faults into messages."""

    def __init__(
        self,
        source: IO[bytes] | io.BufferedIOBase,
        name: str,
        limit: int | None,
        packing: str = "gzip",
    ) -> None:
        self._source, self._name, self._limit, self._packing = source, name, limit, packing
        self._size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._source.read(len(buffer))
        except (gzip.BadGzipFile, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError):
            damage = f"{self._name} is damaged or cut-off {self._packing}"
            raise InputError(f"{damage}; get it again") from None
        except OSError as error:
            raise InputError(f"{self._name} cannot be read ({_cause(error)}); check it") from None
        self._size += len(data)
        if self._limit is not None and self._size > self._limit:
            raise InputError(f"{self._name} is larger than {self._limit / 2**20:g} MiB; split it")
        buffer[: len(data)] = data
        return len(data)
