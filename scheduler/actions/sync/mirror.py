"""`sync`: a file for each page with a live copy."""

import json
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from xxhash import xxh3_64_hexdigest

from scheduler.actions.sync.folder import NotOursError, SyncedFolder, synced_folder
from scheduler.actions.sync.paths import RAW_SUFFIXES, page_path
from scheduler.content.markup import check_selectors
from scheduler.content.reading import CompareRules
from scheduler.errors import InputError, UnreadableError
from scheduler.results.documents import content_of, title_of
from scheduler.results.stored import StoredCrawl
from scheduler.rules import RuleBook
from scheduler.setting_table import VERSION
from scheduler.units import format_time
from store.bodies import read_version
from store.database import Database
from store.errors import TransientStoreError
from store.reads.copies import LiveCopy, edit_marks, live_copies
from store.rows import CRAWL_ARM, Version

_SUFFIXES = {"markdown": ".md", "text": ".txt", "raw": None}
_POLL_INTERVAL = 0.5
_REST_A_PAGE = 0.0005  # a pass looks at every page, so a large folder gets fewer of them
_NOT_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")

log = logging.getLogger("recrawl")


@dataclass(slots=True, kw_only=True)
class Synced:
    """What one pass of `sync` did, in numbers of pages."""

    written: int = 0
    removed: int = 0
    unchanged: int = 0
    without_text: int = 0  # images and scans, which get a file only in the format "raw"
    skipped: dict[str, str] = field(default_factory=dict)  # the reason, by URL


def sync(
    crawl: StoredCrawl, directory: str, form: str, *, follow: bool, stop: Event
) -> Iterator[Synced]:
    """One pass, and with `follow` another whenever the crawl has news, until `stop` is set."""
    if form not in _SUFFIXES:
        raise InputError(f"{form!r} is not a format; choose from {', '.join(_SUFFIXES)}")
    if not directory:
        raise InputError("the folder has no name; give one, or . for this one")
    db, seen = crawl.with_pages(or_removed=True), None
    settings_seen, book = crawl.settings_mark(), RuleBook(crawl.settings())
    with synced_folder(Path(directory)) as folder:
        while not stop.is_set():
            try:
                if follow and (mark := crawl.settings_mark()) != settings_seen:
                    book, settings_seen, seen = _edited_rules(crawl) or book, mark, None
                if (marks := edit_marks(db)) != seen:
                    done = _one_pass(db, book, folder, form, stop)
                    seen = marks
                    yield done
            except TransientStoreError:
                if not follow:  # a follower outlasts a restart of the database's server
                    raise
            if not follow:
                return
            stop.wait(_POLL_INTERVAL + _REST_A_PAGE * len(folder.pages))


def _edited_rules(crawl: StoredCrawl) -> RuleBook | None:
    try:
        check_selectors(settings := crawl.settings())
    except InputError as error:
        log.warning("An edit is not taken up, and the old rules stand: %s.", error)
        return None
    return RuleBook(settings)


def _one_pass(db: Database, book: RuleBook, folder: SyncedFolder, form: str, stop: Event) -> Synced:
    done, gone = Synced(), set(folder.pages)
    try:
        for copy in live_copies(db):
            if stop.is_set():
                return done
            gone.discard(copy.page.url)
            try:
                _update(db, copy, CompareRules.of(book.for_page(copy.page)), folder, form, done)
            except (NotOursError, UnreadableError) as error:
                done.skipped[copy.page.url] = str(error)
        for url in gone:
            _drop(folder, url, done)
    finally:
        folder.save()
    return done


def _update(
    db: Database, copy: LiveCopy, rules: CompareRules, folder: SyncedFolder, form: str, done: Synced
) -> None:
    url = copy.page.url
    source = xxh3_64_hexdigest(
        f"{VERSION} {form} {rules.number()} {copy.time} ".encode() + copy.body_hash
    )
    written = False
    if not folder.is_current(url, source):
        version = read_version(db, CRAWL_ARM, copy.page.id, copy.page.version)
        if version is None:  # a run has replaced it meanwhile, which the next pass will see
            return
        path, content = _file_for(copy, version, rules, form)
        if url in folder.pages and folder.pages[url].path != path:
            _drop(folder, url, done)
        written = folder.put(url, source, path, content)
    if written:
        done.written += 1
    elif folder.pages[url].path is None:
        done.without_text += 1
    else:
        done.unchanged += 1


def _drop(folder: SyncedFolder, url: str, done: Synced) -> None:
    try:
        done.removed += folder.drop(url)
    except NotOursError as error:
        done.skipped[url] = str(error)


def _file_for(
    copy: LiveCopy, version: Version, rules: CompareRules, form: str
) -> tuple[str | None, bytes]:
    url, suffix = copy.page.url, _SUFFIXES[form]
    if suffix is None:
        media = (version.content_type or "").partition(";")[0].strip().lower()
        return page_path(url, RAW_SUFFIXES.get(media, RAW_SUFFIXES[""]), raw=True), version.body
    content = content_of(version, url, rules, plain=form == "text")
    if content is None:
        return None, b""
    facts = {"url": url, "title": title_of(version), "changed": format_time(copy.time)}
    front = "".join(f"{name}: {_quoted(value)}\n" for name, value in facts.items())
    return page_path(url, suffix), f"---\n{front}---\n\n{content}\n".encode(errors="replace")


def _quoted(text: str) -> str:
    """JSON's strings are YAML's, but for a few characters."""
    quoted = json.dumps(text, ensure_ascii=False)
    return _NOT_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", quoted)
