"""Which pages a user means: by URL, host, pattern or tag, or all of them."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from scheduler.errors import InputError
from scheduler.globs import Glob
from scheduler.results.stored import StoredCrawl
from scheduler.rules import RuleBook
from scheduler.setting_types import tidy_tags
from scheduler.urls import BadUrlError, host_of, normalise, try_normalise, without_password
from store.database import Database
from store.reads.matching import UrlFilter, urls_passing
from store.reads.pages import PageFilter, PageRow, page_rows, rows_by_url

OneOrMany = str | Iterable[str] | None
UrlTest = Callable[[set[str]], set[str]]  # gives those of some stored pages' URLs that pass


class Selection(NamedTuple):
    """Some pages of a crawl. Its parts narrow each other; of several globs or tags, one will do."""

    urls: tuple[str, ...] = ()
    host: str | None = None
    match: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    all: bool = False

    @classmethod
    def of(
        cls,
        urls: OneOrMany = None,
        host: str | None = None,
        match: OneOrMany = None,
        tag: OneOrMany = None,
        every_page: bool = False,
    ) -> "Selection":
        return cls(_several(urls), host, _several(match), _several(tag), every_page)


def select_pages(db: Database, selection: Selection, rules: RuleBook) -> list[PageRow]:
    """The tracked pages that are meant. Meaning none is an error, since it is most often a slip."""
    if selection == Selection():
        raise InputError("name some pages: URLs, --host, --match, --tag or --all")
    host = None if selection.host is None else normal_host(selection.host)
    wanted = PageFilter(host=host, urls=url_filter(rules, selection.match, selection.tags))
    if selection.urls:
        urls = list(dict.fromkeys(map(normal_url, selection.urls)))
        named = rows_by_url(db, urls)
        for url in urls:
            if url not in named or not named[url].tracked:
                raise InputError(f"{url} is not tracked; `recrawl pages --search TEXT` finds pages")
        if wanted != PageFilter():
            named = rows_by_url(db, urls, wanted)
        pages = [named[url] for url in urls if url in named]
    else:
        pages = list(page_rows(db, wanted))
    if not pages:
        raise InputError("no tracked page is selected; `recrawl pages` lists them")
    return pages


def url_filter(rules: RuleBook, match: OneOrMany = None, tag: OneOrMany = None) -> UrlFilter:
    """Patterns and tags, as the store looks for them."""
    tags = tidy_tags(_several(tag))
    if tag and not tags:
        raise InputError("the tag is empty; name one, like --tag docs")
    giving = [rule.match for rule in rules.rules if not set(rule.tags).isdisjoint(tags)]
    return UrlFilter(tuple(Glob(text).pattern for text in _several(match)), tags, tuple(giving))


def url_test(crawl: StoredCrawl, match: OneOrMany, tag: OneOrMany) -> UrlTest | None:
    """For events, whose pages may have been removed. None if neither is given."""
    if not match and not tag:
        return None
    wanted = url_filter(RuleBook(crawl.settings()), match, tag)
    globs = [Glob(pattern) for pattern in wanted.patterns]

    def passing(urls: set[str]) -> set[str]:
        if globs:
            urls = {url for url in urls if any(glob.matches(url) for glob in globs)}
        if wanted.tags:
            urls = urls_passing(crawl.db, list(urls), wanted._replace(patterns=()))
        return urls

    return passing


def tags_of(db: Database, rules: RuleBook, urls: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """The tags of stored pages, by their normal URLs."""
    return {url: rules.for_page(row).tags for url, row in rows_by_url(db, list(urls)).items()}


def normal_url(text: str) -> str:
    try:
        return normalise(text)
    except BadUrlError as error:
        raise InputError(f"{without_password(text)[:200]!r} {error}") from None


def normal_host(text: str) -> str:
    url = try_normalise(text if "//" in text else f"https://{text}")
    if url is None:
        raise InputError(f"{without_password(text)!r} is not a host; write it like example.com")
    return host_of(url)


def _several(given: OneOrMany) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())
