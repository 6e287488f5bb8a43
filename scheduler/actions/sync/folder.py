"""A folder in which recrawl replaces and deletes its own files, and no others.

A file is recrawl's while it holds the very bytes that the manifest records. A journal names each
file before it is put in place, so that after a kill the next sync knows it too.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from filelock import FileLock, Timeout
from xxhash import xxh3_128_hexdigest

from scheduler.errors import InputError, RecrawlError

STATE = ".recrawl"


class NotOursError(InputError):
    """Something that recrawl did not write is at a page's path, and is left as it is."""


class MirroredPage(NamedTuple):
    """A line of the manifest: a page, the file written for it, and what that was made from."""

    url: str
    path: str | None  # None for a page that has no text
    digest: str | None
    source: str


@contextmanager
def synced_folder(root: Path) -> Iterator["SyncedFolder"]:
    """Create the folder if need be, and keep other syncs out of it."""
    state = root / STATE
    try:
        state.mkdir(parents=True, exist_ok=True)
        if any(path.is_symlink() for path in (state, *state.iterdir())):
            raise InputError(f"{state} is or holds a symbolic link; remove the link")
        lock = FileLock(state / "lock", blocking=False, thread_local=False)
        lock.acquire()
    except Timeout:
        raise InputError(f"another sync is writing to {root}; stop it first") from None
    except OSError as error:
        raise InputError(f"cannot write to {root}: {error.strerror}; name another folder") from None
    try:
        yield SyncedFolder(root)
    except OSError as error:
        raise RecrawlError(
            f"cannot write {error.filename or root}: {error.strerror}; "
            "check its permissions and the disk's free space"
        ) from None
    finally:
        lock.release()


class SyncedFolder:
    """The files that recrawl has written in one folder, by the URLs of their pages."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._manifest, self._journal = root / STATE / "manifest.jsonl", root / STATE / "journal"
        self.pages = {page.url: page for page in self._read(self._manifest)}
        self._unsaved = self._journal.exists()
        for page in self._read(self._journal):
            with suppress(NotOursError):
                if page.path and self._digest_at(page.path) == page.digest:
                    self.pages[page.url] = page
        self.save()
        if not (ignored := root / STATE / ".gitignore").exists():
            self._replace(ignored, b"journal\nlock\npartial\n")

    def is_current(self, url: str, source: str) -> bool:
        page = self.pages.get(url)
        if page is None or page.source != source:
            return False
        return page.path is None or (self._root / page.path).exists()

    def put(self, url: str, source: str, path: str | None, content: bytes) -> bool:
        """Give a page this file, or none. Returns whether it had to be written."""
        page = MirroredPage(url, path, xxh3_128_hexdigest(content) if path else None, source)
        old, written = self.pages.get(url), False
        if path is not None and (found := self._digest_at(path)) != page.digest:
            if found is not None and not (old and (old.path, old.digest) == (path, found)):
                raise NotOursError(
                    f"{path} is not as recrawl wrote it; delete it to have it synced"
                )
            with self._journal.open("ab") as journal:
                journal.write(_line(page))
            self._replace(self._root / path, content)
            written = True
        self.pages[url], self._unsaved = page, True
        return written

    def drop(self, url: str) -> bool:
        """Forget a page. Returns whether it had a file, which is now deleted."""
        page, found = self.pages[url], None
        try:
            if page.path and (found := self._digest_at(page.path)):
                if found != page.digest:
                    raise NotOursError(f"{page.path} is not as recrawl wrote it, so it stays")
                (self._root / page.path).unlink()
        except NotOursError:
            self._forget(url)
            raise
        self._forget(url)
        with suppress(OSError):  # at the first that is not empty
            for folder in PurePosixPath(page.path or "").parents[:-1]:
                (self._root / folder).rmdir()
        return found is not None

    def save(self) -> None:
        if self._unsaved:
            self._replace(self._manifest, b"".join(map(_line, sorted(self.pages.values()))))
            self._journal.unlink(missing_ok=True)
            self._unsaved = False

    def _forget(self, url: str) -> None:
        del self.pages[url]
        self._unsaved = True

    def _digest_at(self, path: str) -> str | None:
        """None where there is room for a file. Links are never followed."""
        place, names = self._root, path.split("/")
        for depth, name in enumerate(names, 1):
            place /= name
            if not os.path.lexists(place):
                return None
            if place.is_symlink() or not (
                place.is_dir() if depth < len(names) else place.is_file()
            ):
                raise NotOursError(f"{'/'.join(names[:depth])} is in the way; move it")
        return xxh3_128_hexdigest(place.read_bytes())

    def _replace(self, file: Path, content: bytes) -> None:
        partial = self._root / STATE / "partial"
        with partial.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        file.parent.mkdir(parents=True, exist_ok=True)
        partial.replace(file)

    def _read(self, file: Path) -> Iterator[MirroredPage]:
        """The manifest may have come through git, so its paths are checked."""
        lines = file.read_bytes().split(b"\n") if file.exists() else []
        for number, line in enumerate(lines[:-1], 1):  # a kill may have cut the last one short
            try:
                page = MirroredPage(**json.loads(line))
                names = [] if page.path is None else page.path.split("/")
                if any(name[:1] in ("", ".") or set(name) & set("\\:\0") for name in names):
                    raise ValueError
            except (ValueError, TypeError, AttributeError):
                raise InputError(
                    f"line {number} of {file} is damaged; restore the file, or delete that line"
                ) from None
            yield page


def _line(page: MirroredPage) -> bytes:
    return json.dumps(page._asdict()).encode() + b"\n"
