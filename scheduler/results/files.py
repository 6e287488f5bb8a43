"""Files that appear whole or not at all."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from scheduler.errors import InputError, RecrawlError

STDOUT = "-"
_SQLITE_MAGIC = b"SQLite format 3\0"
_SQLITE_COMPANIONS = ("", "-wal", "-shm", "-journal", "-lock")


def check_output(name: str, database: Path | None) -> None:
    """Refuse a name that cannot be written, or whose writing would destroy a database."""
    if name == STDOUT:
        return
    path = Path(name)
    if path.is_dir() or name.endswith(os.sep):
        raise InputError(f"{name!r} is not a file's name; name the file to write")
    if not path.parent.is_dir():
        raise InputError(f"the folder of {name} does not exist; create it first")
    ours = [f"{database.resolve()}{end}" for end in _SQLITE_COMPANIONS] if database else []
    if str(path.resolve()) in ours or _is_sqlite(path):
        raise InputError(f"writing {name} would destroy a database; name another file")


@contextmanager
def whole_file(name: str, database: Path | None) -> Iterator[BinaryIO]:
    """A file that takes this name only once the block has ended well. `-` is standard output."""
    check_output(name, database)
    if name == STDOUT:
        yield sys.stdout.buffer
        return
    path = Path(name)
    if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()
    partial = path.with_name(f".{path.name[:50]}.{secrets.token_hex(4)}.partial")
    try:
        file = partial.open("xb")
    except OSError as error:
        raise InputError(f"cannot write {name}: {error.strerror}; name another file") from None
    try:
        with file:
            if path.exists():
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise RecrawlError(
            f"cannot write {name}: {error.strerror}; check the disk and its free space"
        ) from None
    finally:
        partial.unlink(missing_ok=True)


def _is_sqlite(path: Path) -> bool:
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(len(_SQLITE_MAGIC)) == _SQLITE_MAGIC
