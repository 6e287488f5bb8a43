"""Reading the URLs, files and sources that a user names, with no database and no network."""

import io
import json
import os
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from scheduler.errors import InputError
from scheduler.inputs.scope import Scope, folder_of, scope_options
from scheduler.inputs.sitemaps import is_json, is_markup, read_json_feed, read_xml
from scheduler.inputs.tables import Table, quoted
from scheduler.inputs.text_files import FileName, display_name, open_bytes
from scheduler.setting_types import MAX_WEIGHT, tidy_tags
from scheduler.units import parse_duration
from scheduler.urls import (
    MAX_URL,
    BadUrlError,
    host_of,
    normalise,
    split_credentials,
    try_normalise,
)
from store.rows import NewPage
from store.sources import NewSource

MAX_PAGES = 5_000_000  # at once
_RULE_COLUMNS = ("every", "tags", "select")
_MAX_NAMED = 10_000  # bad lines
_MAX_COUNT = 10**9  # fits the database's integers

# "urls.txt" would pass for a site, so a mistyped file name would be crawled.
_FILE_ENDING = re.compile(
    r"(?i)[^/]*\.(txt|text|[ct]sv|tab|dat|data|lst|list|urls?|links|log|out|xml|rss|atom|rdf|opml"
    r"|md|rst|html?|jsonl?|ya?ml|toml|gz|bz2|zst|zip|xlsx?|ods|db|sqlite3?|bak|tmp|file)(/|$)"
)
_SECOND_CELL = re.compile(r"\t|[,;]\s|[,;](?:[-+]?[\d.]+|[^/?&= ]*+ [^/?&=]*+)?$|[,;]\"?https?://")


@dataclass
class NamedPages:
    """The pages and sources that a user named, read and checked. Logins are never stored."""

    pages: dict[str, NewPage] = field(default_factory=dict)  # by URL
    sources: list[NewSource] = field(default_factory=list)
    repeats: int = 0
    rejected: int = 0
    left_out: int = 0  # by --include or --exclude
    problems: list[str] = field(default_factory=list)  # a line for each rejection, to be shown
    credentials: dict[str, tuple[str, str]] = field(default_factory=dict, repr=False)  # by host

    def messages(self) -> list[str]:
        unnamed = self.rejected - len(self.problems)
        return self.problems + [f"and {unnamed:,} more bad lines"] * (unnamed > 0)


def read_sources(
    given: Iterable[FileName],
    *,
    sitemaps: Iterable[str] = (),
    feeds: Iterable[str] = (),
    sites: Iterable[str] = (),
    depth: int | None = None,
    max_pages: int | None = None,
    weight: float | None = None,
    every: str | None = None,
    tags: Iterable[str] = (),
    select: str | None = None,
    sections: Iterable[str] = (),
    include: Iterable[str] = (),
    exclude: Iterable[str] = (),
    strip_params: Iterable[str] = (),
    drop_unlisted: bool | None = None,
    urls_only: bool = False,
) -> NamedPages:
    """Read URLs, files and `-`. InputError if something was named and none of it is any good.

    With `urls_only`, for text that came over the network, no file is opened or even looked for.
    """
    followed = [("sitemap", url) for url in sitemaps]
    followed += [("feed", url) for url in feeds] + [("site", url) for url in sites]
    followed += [("section", url) for url in sections]
    scope = scope_options(include, exclude, strip_params)
    if drop_unlisted is not None:
        scope["drop_unlisted"] = drop_unlisted
    _check_options({kind for kind, _ in followed}, depth, max_pages, weight, drop_unlisted)
    own = _OwnValues(weight).with_cells(every, ",".join(tags) or None, select)
    if followed and own != _OwnValues(weight):
        raise InputError(
            "--every, --tag and --select are for the pages that you name; "
            "for those that a source brings, write a [[rules]] table in recrawl.toml"
        )
    reader = _Gatherer(own, scope, urls_only)
    named = reader.named
    for kind, text in followed:
        try:
            if not urls_only and _is_file(text):
                raise BadUrlError("is not a URL; give a file without the flag")
            url = reader.url(text)
        except BadUrlError as error:
            raise InputError(f"--{kind} {quoted(text)} {error}") from None
        source = NewSource(url, host_of(url), kind, None, max_pages, weight, json.dumps(scope))
        if kind in ("site", "section"):
            folder = {"folder": folder_of(url) if kind == "section" else None}
            source = source._replace(kind="site", depth=depth, scope=json.dumps(scope | folder))
        named.sources.append(source)
    files = []
    for item in given:
        if urls_only or (isinstance(item, str) and not _is_file(item)):
            reader.page(str(item), own)
            continue
        files.append(display_name(item))
        with open_bytes(item) as stream:
            reader.file(stream, files[-1])
    if not named.pages and not named.sources:
        if named.left_out:
            raise InputError(
                "--include and --exclude leave none of these pages; check the patterns"
            )
        if named.problems:
            others = f" ({named.rejected - 1:,} more like it, and no good one)"
            raise InputError(named.problems[0] + others * (named.rejected > 1))
        if files:
            raise InputError(f"{files[0]} holds no URLs; write one a line")
    return named


def _check_options(
    kinds: set[str],
    depth: int | None,
    max_pages: int | None,
    weight: float | None,
    drop_unlisted: bool | None,
) -> None:
    if drop_unlisted and "feed" in kinds:
        raise InputError(
            "--drop-unlisted does not go with --feed, whose older entries always leave"
        )
    if drop_unlisted and not kinds:
        raise InputError("--drop-unlisted applies to a source; add --sitemap, --site or --section")
    if weight is not None and not 0 <= weight <= MAX_WEIGHT:
        raise InputError(f"--weight is {weight:g}; give a number from 0 to {MAX_WEIGHT:g}")
    if depth is not None and not kinds & {"site", "section"}:
        raise InputError("--depth applies to a site; add --site URL")
    if max_pages is not None and not kinds:
        raise InputError("--max-pages applies to a source; add --site, --sitemap or --feed")
    for name, value, least in (("depth", depth, 0), ("max-pages", max_pages, 1)):
        if value is not None and not least <= value <= _MAX_COUNT:
            raise InputError(f"--{name} is {value}; give a number from {least} to {_MAX_COUNT:,}")


def _is_file(text: str) -> bool:
    if "://" in text or not text.strip():
        return False
    if text == "-" or (os.path.exists(text) and not Path(text).is_dir()):  # noqa: PTH110
        return True
    return (try_normalise(text) is None and "@" not in text) or bool(_FILE_ENDING.match(text))


class _OwnValues(NamedTuple):
    """What a page is added with. None leaves a known page's as it is; 0 or "" clears it."""

    weight: float | None = None
    every: float | None = None
    tags: str | None = None
    selector: str | None = None

    def with_cells(self, every: str | None, tags: str | None, select: str | None) -> "_OwnValues":
        """None stands for no such column. An empty cell clears, unless a flag gave a value."""
        return _OwnValues(
            self.weight,
            self.every if every is None else _sure_interval(every) or self.every or 0.0,
            self.tags if tags is None else ",".join(tidy_tags([tags, self.tags or ""])),
            self.selector if select is None else select.strip() or self.selector or "",
        )


def _sure_interval(text: str) -> float:
    try:
        return 0.0 if text.strip().lower() in ("", "none") else parse_duration(text)
    except InputError as error:
        raise InputError(f"every: {error}") from None


class _Gatherer:
    """Gathers URLs and the contents of files into one `NamedPages`."""

    def __init__(self, own: _OwnValues, scope: dict[str, Any], urls_only: bool) -> None:
        self.named = NamedPages()
        self._scope, self._stored_scope = Scope(scope) if scope else None, json.dumps(scope)
        self._own, self._urls_only = own, urls_only

    def url(self, text: str) -> str:
        if self._urls_only and "://" not in text and _FILE_ENDING.match(text):
            raise BadUrlError("looks like a file's name; give URLs, which start with https://")
        if "@" not in text:
            return normalise(text)
        url, login = split_credentials(text)
        if login:
            self.named.credentials[host_of(url)] = login
        return url

    def page(self, text: str, own: _OwnValues, table: Table | None = None, line: int = 0) -> None:
        try:
            self._keep(self.url(text), own)
        except BadUrlError as error:
            message = f"{quoted(text)} {error}"
            self._reject(table.error(line, message) if table else message)

    def file(self, stream: io.BufferedReader, name: str) -> None:
        if not (is_markup(head := stream.peek()) or is_json(head)):
            self._table(stream, name)
            return
        listing = read_json_feed(stream, name) if is_json(head) else read_xml(stream, name)
        for url, lastmod in listing.pages:
            self._keep(url, self._own, lastmod)
        for url, _ in listing.sitemaps:
            self.named.sources.append(
                NewSource(
                    url, host_of(url), "sitemap", weight=self._own.weight, scope=self._stored_scope
                )
            )
        for problem in listing.problems:
            self._reject(problem)

    def _table(self, stream: io.BufferedReader, name: str) -> None:
        table = Table(
            stream,
            name,
            ["url"],
            optional=["weight"],
            texts=_RULE_COLUMNS,
            is_value=_is_url,
            on_bad_row=self._reject,
            max_lines=2 * MAX_PAGES,
        )
        if not table.has_header:
            _refuse_unnamed_columns(table)
        present = [table.has(column) for column in _RULE_COLUMNS]
        ruled = any(present)
        for line, (text, weight, *cells) in table:
            try:
                own = self._own
                if ruled:
                    given = (c if there else None for c, there in zip(cells, present, strict=True))
                    own = _with_cells(own, table, line, *given)
                if weight:
                    own = _OwnValues(table.number(weight, line, "weight"), *own[1:])
                if own.weight is not None and own.weight > MAX_WEIGHT:
                    raise table.error(line, f"weight {quoted(weight)} is over {MAX_WEIGHT:g}")
            except InputError as error:
                self._reject(error)
            else:
                self.page(text, own, table, line)

    def _keep(self, url: str, own: _OwnValues, lastmod: float | None = None) -> None:
        if self._scope and not self._scope.takes(url := self._scope.respelt(url)):
            self.named.left_out += 1
            return
        pages, (weight, every, tags, selector) = self.named.pages, own
        if earlier := pages.get(url):
            self.named.repeats += 1
            weight = earlier.weight if weight is None else weight
            lastmod = lastmod or earlier.lastmod
            every, selector = every or earlier.every, selector or earlier.selector
            tags = ",".join(tidy_tags([tags, earlier.tags or ""])) if tags else earlier.tags
        elif len(pages) >= MAX_PAGES:
            raise InputError(f"that is over {MAX_PAGES:,} pages at once; add them in parts")
        host = sys.intern(host_of(url))
        pages[url] = NewPage(url, host, weight, True, lastmod, every, tags, selector, found=False)

    def _reject(self, problem: object) -> None:
        named = self.named
        named.rejected += 1
        if named.rejected <= _MAX_NAMED:
            named.problems.append(str(problem))
        elif named.rejected > len(named.pages) + named.repeats:
            raise InputError(f"{named.problems[0]} (over {_MAX_NAMED:,} lines are bad)")


def _with_cells(own: _OwnValues, table: Table, line: int, *cells: str | None) -> _OwnValues:
    try:
        return own.with_cells(*cells)
    except InputError as error:
        raise table.error(line, str(error)) from None


def _is_url(text: str) -> bool:
    return try_normalise(text) is not None


def _refuse_unnamed_columns(table: Table) -> None:
    """URLs may hold commas, so `https://example.com/a,2` alone has two readings."""
    lines = [line[:MAX_URL].strip(" ") for line in table.first_lines()[:100] if "://" in line]
    with_cells = sum(bool(_SECOND_CELL.search(line)) for line in lines)
    if with_cells >= 2 and with_cells > 0.75 * len(lines):
        raise InputError(
            f"{table.name} seems to have several columns, but none is named url; start it with a "
            "line like url,weight (or just url, if each line is one URL)"
        )
